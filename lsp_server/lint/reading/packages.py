"""Follows a model into an installed package. Only the definitions that are used get read."""

from __future__ import annotations

import ast
import os
import re
from pathlib import Path

from msgspec.structs import replace

from lsp_server.lint.reading import installed, modules, paths, settings_files
from lsp_server.lint.reading.heap import PRETRAINED
from lsp_server.lint.reading.run import MAX_STEPS, CallFrame, Run
from lsp_server.lint.reading.values import (
    OPEN,
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Function,
    Imported,
    Name,
    Object,
    entries_of,
    text_of,
    truth,
)
from lsp_server.lint.script import load_script

#: Outside `models`, the files of transformers that hold layers. The rest is machinery, and large.
_LAYER_FILES = ("modeling_layers", "pytorch_utils", "activations")
#: What timm's `create_model` and `build_model_with_cfg` keep from a model's constructor.
_TIMM_OWN = (
    "pretrained",
    "checkpoint_path",
    "cache_dir",
    "scriptable",
    "exportable",
    "no_jit",
    "feature_cfg",
)
_ATTENTION = "transformers.ALL_ATTENTION_FUNCTIONS"
_SDPA = "transformers.sdpa"


class Packages:
    def __init__(self, run: Run) -> None:
        installed.refresh()
        self._run = run
        self.scopes: dict[Path, Object] = {}
        self.paths: set[Path] = set()
        """Those of the `Imported` values that are installed modules."""

    def imported(self, dotted: str, level: int, importer: Path) -> Imported | None:
        path = installed.module_path(dotted, level, importer)
        self.paths.update([path] if path else [])
        return Imported(path) if path else None

    def scope(self, module: Path) -> Object:
        if module not in self.scopes:
            self.paths.add(module)
            scope = self.scopes[module] = self._run.heap.new("scope")
            scope.slots.update(
                (name, Imported(module, name)) for name in installed.outline(module).definitions
            )
        return self.scopes[module]

    def member(self, module: Path, name: str) -> CodeValue:
        parts = module.with_suffix("").parts
        if "transformers" in parts and "models" not in parts[-3:] and parts[-1] not in _LAYER_FILES:
            return Name(f"transformers.{name}")
        home = installed.defining(module, name)
        value = self._define(home, name) if home else None
        if value is None or value == Imported(module, name):
            inner = self.imported(name, 1, module / "__init__.py") if module.suffix != ".py" else None
            return self.scope(inner.path) if inner else UNKNOWN
        return self._run.resolve(value) if isinstance(value, Imported) else value

    def _define(self, module: Path, name: str) -> CodeValue:
        run, scope, outline = self._run, self.scope(module), installed.outline(module)
        if scope.slots[name] == Imported(module, name) and run.steps < MAX_STEPS:
            scope.slots[name] = UNKNOWN
            outer = run.frame, run.trace, run.doubt
            run.frame, run.trace = CallFrame(outline.script, scope, ast.Pass()), None
            try:
                with run.heap.outside_branches():
                    run.execute(outline.definitions[name])
            finally:
                run.frame, run.trace, run.doubt = outer
            if isinstance(value := scope.slots[name], Object) and value.kind == "dict":
                # A registry is filled by statements that are not read.
                value.slots[OPEN] = UNKNOWN
        return scope.slots[name]

    def find(self, dotted: str) -> CodeValue | None:
        """The class or function of that full name."""
        top, *names = dotted.split(".")
        module = installed.package_folder(top) if names else None
        if module is None or dotted == PRETRAINED:
            return None
        if top == "transformers":
            return self._transformers_class(module, names[-1])
        for name in names[:-1]:
            if (inner := self.imported(name, 1, module / "__init__.py")) is None:
                return None
            module = inner.path
        found = self.member(module, names[-1])
        return found if isinstance(found, Function | Object) else None

    def call(self, dotted: str, call: CodeCall) -> CodeValue | None:
        """None if the name is nothing that makes or is part of a model."""
        run, (owner, _, last) = self._run, dotted.rpartition(".")
        if dotted.startswith("transformers.") and (value := self._call_transformers(owner, last, call)):
            return value
        if dotted in ("timm.create_model", "timm.models.create_model"):
            return self._timm_model(call)
        if dotted == "torchvision.models.get_model" and (name := text_of(call.get("name", 0))):
            return self.call(f"{owner}.{name.lower()}", replace(call, args=[], kwargs=_without(call, "name")))
        if dotted == modules.LAYER_GETTER:
            return modules.layer_getter(run, call) or UNKNOWN
        found = self.find(dotted)
        if isinstance(found, Function) and (run.trace or "nn.Module" in found.place.script.text):
            return run.apply(found, call)
        return run.apply(found, call) if isinstance(found, Object) and found.is_module else None

    def intercept(self, function: Function, call: CodeCall) -> CodeValue | None:
        """timm's builder, which is mostly about weights."""
        if getattr(function.node, "name", "") != "build_model_with_cfg":
            return None
        cls, config = call.get("model_cls", 0), call.get("model_cfg")
        if cls is None or call.more_kwargs or truth(call.get("features_only")) is not False:
            return UNKNOWN
        given = _without(call, "model_cfg", "kwargs_filter", *_TIMM_OWN)
        given = {key: value for key, value in given.items() if not key.startswith("pretrained")}
        return self._run.apply(
            cls, replace(call, args=[], kwargs=given | ({"cfg": config} if config else {}))
        )

    def _timm_model(self, call: CodeCall) -> CodeValue | None:
        folder = installed.package_folder("timm")
        name = (text_of(call.get("model_name", 0)) or "").removeprefix("timm/").partition(".")[0]
        if folder is None or not name.isidentifier():
            return None
        home = installed.declaring(folder / "models", name)
        given = _without(call, "model_name", *_TIMM_OWN)
        given = {key: value for key, value in given.items() if value != Const(None)}
        return (
            self._run.apply(self.member(home, name), replace(call, args=[], kwargs=given)) if home else None
        )

    def _transformers_class(self, package: Path, name: str) -> Object | None:
        if name.endswith(("Config", "Tokenizer", "TokenizerFast", "Processor")) or not name[:1].isupper():
            return None
        file = installed.modeling_file(package, name)
        found = self.member(file, name) if file else None
        return found if isinstance(found, Object) and found.is_module else None

    def _call_transformers(self, owner: str, method: str, call: CodeCall) -> CodeValue | None:
        if owner == _ATTENTION and method == "get_interface":
            return Name(_SDPA) if call.args[:1] == [Const("sdpa")] else UNKNOWN
        if f"{owner}.{method}" == _SDPA:
            return modules.attention(self._run, call)
        package = installed.package_folder("transformers")
        if method != "from_pretrained" or package is None:
            return None
        name = owner.rpartition(".")[2]
        if not (name.startswith("AutoModel") or self._transformers_class(package, name)):
            return None
        config = self._config(call)
        if name.startswith("AutoModel"):
            name = _auto_class(package, name, text_of(entries_of(config).get("model_type")) or "")
        cls = self._transformers_class(package, name)
        return cls and self.pretrained(cls, call, config)

    def pretrained(self, cls: Object, call: CodeCall, config: Object | None = None) -> CodeValue:
        run, config = self._run, config or self._config(call)
        asked = call.get("attn_implementation")
        if asked is None and call.get("output_attentions") is None:
            asked = Const("sdpa") if run.member(cls, "_supports_sdpa") == Const(True) else None
        config.slots["_attn_implementation"] = asked or UNKNOWN
        model = run.apply(cls, CodeCall(call.place, call.statement, [config]))
        return run.apply(
            run.attribute(model, "eval", ast.Constant(None)), CodeCall(call.place, call.statement)
        )

    def _config(self, call: CodeCall) -> Object:
        """From the model's folder, or from Hugging Face's cache if it has been downloaded."""
        run, source = self._run, call.get("pretrained_model_name_or_path", 0)
        folder, name = paths.locate(run, source), text_of(source) or ""
        files = [folder / "config.json"] if folder else []
        if re.fullmatch(r"[\w.-]+(/[\w.-]+)?", name):
            home = os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface")  # noqa: PTH111
            hub = Path(os.environ.get("HF_HUB_CACHE") or Path(home, "hub"))
            files += sorted(hub.glob(f"models--{name.replace('/', '--')}/snapshots/*/config.json"))
        overridden = call.more_kwargs or any(map(call.get, ("config", "subfolder", "trust_remote_code")))
        file = None if overridden else next(filter(None, map(load_script, files)), None)
        config = settings_files.settings_in(run, file, assumed=False) if file else UNKNOWN
        if not (isinstance(config, Object) and config.kind == "dict"):
            config = run.heap.new("dict")
            config.is_settings, config.slots[OPEN] = True, UNKNOWN
        config.slots.update(call.kwargs.items())
        return config


def _without(call: CodeCall, *names: str) -> dict[str, CodeValue]:
    return {key: value for key, value in call.kwargs.items() if key not in names}


def _auto_class(package: Path, auto: str, model_type: str) -> str:
    text = installed.source(package / "models/auto/modeling_auto.py").text
    mapping = re.search(rf"\nclass {re.escape(auto)}\(.*\n(?:    .*\n)*?    _model_mapping = (\w+)", text)
    table = mapping and re.search(rf"\n{mapping[1]}_NAMES = OrderedDict\((?s:.*?)\n\)", text)
    entry = table and re.search(rf'\(\s*"{re.escape(model_type)}",\s*"(\w+)"', table[0])
    return entry[1] if entry else ""
