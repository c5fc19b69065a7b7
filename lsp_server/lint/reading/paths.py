"""From a path in a script to a file, and the links between calls and model files."""

from __future__ import annotations

import os
from pathlib import Path

from capability.report.locations import is_remote
from lsp_server.lint.reading.facts import Link, Origin
from lsp_server.lint.reading.run import Run
from lsp_server.lint.reading.values import GAP, CodeCall, CodeValue, Const, Object, assumed_in, text_of
from lsp_server.lint.script import Place


def _named(value: CodeValue | None) -> CodeValue | None:
    """An open file stands for its path."""
    if isinstance(value, Object) and value.kind == "builtins.open" and value.call:
        return value.call.get("file", 0)
    return value


def locate(run: Run, value: CodeValue | None) -> Path | None:
    """A relative path is taken from the script's folder, or from its project's if the file is only there."""
    text, script = text_of(_named(value)), run.script.path
    if not text or GAP in text or is_remote(text):
        return None
    if Path(text).is_absolute():
        return Path(os.path.normpath(text))
    folder = text_of(run.process.slots.get("folder", Const(".")))
    if folder is None or script is None or is_remote(folder):
        return None
    bases = run.folders[:1] if script.suffix.lower() == ".ipynb" else run.folders
    candidates = [Path(os.path.normpath(base / folder / text)) for base in bases]
    return next(filter(os.path.isfile, candidates), candidates[0])


def link(
    run: Run,
    where: CodeValue | None,
    call: CodeCall,
    place: Place,
    *,
    writes: bool,
    origin: Origin | None = None,
) -> Link | None:
    if (path := locate(run, where)) is None:
        return None
    run.facts.links.append(Link(path, call, place, writes, origin, assumed_in(_named(where))))
    return run.facts.links[-1]


def link_argument(
    run: Run,
    call: CodeCall,
    keyword: str,
    position: int | None,
    *,
    writes: bool,
    origin: Origin | None = None,
) -> Link | None:
    where, place = call.get(keyword, position), call.where(keyword, position)
    return link(run, where, call, place, writes=writes, origin=origin)
