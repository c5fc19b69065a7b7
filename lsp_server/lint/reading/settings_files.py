"""Settings that a script loads from a YAML or JSON file in its project. Their values count as defaults."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from capability.project import is_in_project, project_root
from lsp_server.lint.reading import options, paths
from lsp_server.lint.reading.run import Run
from lsp_server.lint.reading.values import (
    OPEN,
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Function,
    Items,
    Object,
    text_of,
)
from lsp_server.lint.script import Script

_LOADERS = {
    *("yaml.load", "yaml.safe_load", "yaml.full_load", "yaml.unsafe_load"),
    *("json.load", "json.loads", "omegaconf.OmegaConf.load"),
}
_WRAPPERS = {
    "easydict.EasyDict",
    "munch.Munch",
    "munch.munchify",
    "addict.Dict",
    "omegaconf.OmegaConf.create",
}
_SUFFIXES = (".yaml", ".yml", ".json")
_LARGEST = 256 << 10
#: A few lines of YAML aliases can stand for billions of values.
_MOST_VALUES = 2000
_DEEPEST = 16


def call_function(run: Run, name: str, call: CodeCall) -> CodeValue | None:
    """None if the function loads no settings."""
    first = call.args[0] if call.args else None
    if name in _WRAPPERS and isinstance(first, Object) and first.is_settings:
        return first
    if name not in _LOADERS:
        return None
    is_path = name.startswith("omegaconf.") or isinstance(first, Object)
    return _load(run, paths.locate(run, first) if is_path else None)


def hydra_config(run: Run, function: Function) -> CodeValue | None:
    """What `@hydra.main` passes, without what its `defaults` list would merge in."""
    if "hydra.main" not in function.decorators or run.script.path is None:
        return None
    node = getattr(function.node, "decorator_list", ())[function.decorators.index("hydra.main")]
    made = run.evaluate(node) if isinstance(node, ast.Call) else None
    call = made.call if isinstance(made, Object) else None
    if call is None or (name := text_of(call.get("config_name", 1))) is None:
        return UNKNOWN
    folder = text_of(call.get("config_path", 0))
    file = name if name.endswith(_SUFFIXES) else f"{name}.yaml"
    return _load(run, run.script.path.absolute().parent / (folder or ".") / file)


def _load(run: Run, path: Path | None) -> CodeValue:
    script = run.script.path
    if path is None or script is None or path.suffix.lower() not in _SUFFIXES:
        return UNKNOWN
    file = run.load(path) if is_in_project(path, project_root(script)) else None
    return settings_in(run, file) if file else UNKNOWN


def settings_in(run: Run, file: Script, *, assumed: bool = True) -> CodeValue:
    name = f"{file.path.name}: " if assumed and file.path else None
    return _as_value(run, _parsed(file), name, iter(range(_MOST_VALUES, 0, -1)), 0)


@lru_cache(maxsize=16)
def _parsed(file: Script) -> object:
    import yaml

    if len(file.text) > _LARGEST or file.path is None:
        return ...
    try:
        return json.loads(file.text) if file.path.suffix.lower() == ".json" else yaml.safe_load(file.text)
    except (yaml.YAMLError, ValueError, RecursionError):
        return ...


def _as_value(run: Run, data: object, name: str | None, budget: Iterator[int], depth: int) -> CodeValue:
    if depth > _DEEPEST or not next(budget, 0):
        return UNKNOWN
    if isinstance(data, dict):
        lead = name and name + "." * bool(depth)
        made = options.new_settings(
            run,
            {
                key: _as_value(run, item, lead and lead + key, budget, depth + 1)
                for key, item in data.items()
                if isinstance(key, str)
            },
        )
        # Such a file often builds on others.
        made.slots[OPEN] = UNKNOWN
        return made
    if isinstance(data, list):
        items = tuple(_as_value(run, item, name, budget, depth + 1) for item in data[:64])
        return run.heap.new_list(Items(items, len(data) <= 64))
    if isinstance(data, str) and ("${" in data or data == "???" or "\0" in data):
        return UNKNOWN
    if not (data is None or isinstance(data, str | int | float)):
        return UNKNOWN
    return options.assume(run, name, Const(data)) if name else Const(data)
