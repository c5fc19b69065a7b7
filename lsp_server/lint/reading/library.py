"""What calls into libraries mean: exports, loads, writes of files and shell commands."""

from __future__ import annotations

import ast
import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from capability.report.locations import is_remote
from lsp_server.lint.parsing import SHELL, UNREAD
from lsp_server.lint.reading import constants, modules, tensors, tflite, torch_onnx
from lsp_server.lint.reading.facts import Command, Conversion, Link, TorchExport
from lsp_server.lint.reading.imports import project_roots
from lsp_server.lint.reading.values import (
    GAP,
    ITEMS,
    UNKNOWN,
    Call,
    Const,
    Items,
    Object,
    Tensor,
    Value,
    int_of,
    items_of,
    text_of,
)
from lsp_server.lint.script import Place, Span

if TYPE_CHECKING:
    from lsp_server.lint.reading.interpreter import Interpreter

#: The keyword and position of the path.
_LOADERS = {
    "onnx.load": ("f", 0),
    "onnx.load_model": ("f", 0),
    "onnx_ir.load": ("path", 0),
    "onnxruntime.InferenceSession": ("path_or_bytes", 0),
    "tensorflow.lite.Interpreter": ("model_path", 0),
    "ai_edge_litert.interpreter.Interpreter": ("model_path", 0),
    "tflite_runtime.interpreter.Interpreter": ("model_path", 0),
    "litert_torch.load": ("path", 0),
    "openvino.convert_model": ("input_model", 0),
    "cv2.dnn.readNetFromONNX": ("onnxFile", 0),
}
_SAVERS = {
    "onnx.save": ("f", 1),
    "onnx.save_model": ("f", 1),
    "onnx_ir.save": ("path", 1),
    "tf2onnx.convert.from_keras": ("output_path", None),
    "tf2onnx.convert.from_function": ("output_path", None),
    "onnxruntime.quantization.quantize_dynamic": ("model_output", 1),
    "onnxruntime.quantization.quantize_static": ("model_output", 1),
}
_SHELLS = {
    *(f"subprocess.{name}" for name in ("run", "call", "check_call", "check_output", "Popen", "getoutput")),
    *("os.system", "os.popen"),
}
#: Libraries that do not change a model's mode or a converter's settings behind the caller's back.
_HARMLESS = ("builtins.", "torch.", "tensorflow.", "keras.", "onnx.", "logging.", "json.", "numpy.", "os.")
_TENSOR_FUNCTIONS = ("torch", "torch.Tensor", "torch.nn.functional", "torch.linalg", "torch.special")
_EXPORTING = {"torch.onnx.is_in_onnx_export": True, "torch.jit.is_scripting": False}


def call_function(run: Interpreter, name: str, call: Call) -> Value:
    if name.startswith(("torch.", "litert_torch.")):
        return _call_torch(run, name, call)
    if name == "builtins.super":
        return modules.super_object(run)
    first = call.args[0] if call.args else None
    if name in ("builtins.int", "builtins.float", "builtins.bool") and isinstance(first, Tensor):
        return tensors.to_scalar(run, first, f"{name.removeprefix('builtins.')}()", call)
    if (value := constants.call_function(run, name, call)) is not None:
        return value
    if name == "copy.deepcopy" and first and modules.is_module(first):
        return first
    if name == "builtins.setattr" and len(call.args) == 3:
        return _set_attribute(run, call)
    if name == f"builtins.{UNREAD}":
        return _forget(run, call)
    if name == f"builtins.{SHELL}":
        line = call.place.span.line
        last = run.frame.script.whole_line(line + (int_of(call.args[1]) or 1) - 1)
        span = Span(line, run.frame.script.whole_line(line).column, last.line, last.end_column)
        return _shell(run, call.args[0], call.place.to(span))
    if name in _SHELLS:
        return _shell(run, call.get("args", 0), call.place)
    if name == "os.chdir":
        return _change_folder(run, first)
    if tflite.converter_route(name):
        return tflite.new_converter(run, name, call)
    if name in _LOADERS or name in _SAVERS:
        _link_argument(run, call, *(_LOADERS.get(name) or _SAVERS[name]), writes=name in _SAVERS)
    elif not name.startswith(_HARMLESS):
        run.lose_track(call)
    made = run.heap.new(name, call)
    if name == "keras.Sequential":
        layers = call.get("layers", 0)
        made.slots[ITEMS] = items_of(layers) or Items((), complete=layers is None)
    return made


def _call_torch(run: Interpreter, name: str, call: Call) -> Value:
    package, _, last = name.rpartition(".")
    if package == "torch.nn" and last[0].isupper():
        return modules.construct_layer(run, name, call)
    if name in torch_onnx.EXPORT_FUNCTIONS:
        export = torch_onnx.read_export(run, name, call)
        _link_argument(run, call, "f", 2, writes=True, origin=export)
        return _result(run, export)
    if name == "litert_torch.convert":
        model, inputs = call.get("module", 0) or UNKNOWN, call.get("sample_args", 1)
        uses = modules.trace(run, model, inputs, call.get("sample_kwargs", 2), call, None)
        # A helper that has had the model may have quantized it in place.
        plain = isinstance(model, Object) and modules.is_module(model) and not model.is_open
        return _result(run, tflite.litert_torch_convert(run, call, uses, plain=plain))
    if name in _LOADERS:
        _link_argument(run, call, *_LOADERS[name], writes=False)
    elif name in _EXPORTING and run.trace is not None:
        return Const(_EXPORTING[name])
    elif name in ("torch.export.export", "torch.export.Dim", "torch.finfo", "torch.device"):
        return run.heap.new(name, call)
    elif package in _TENSOR_FUNCTIONS:
        return tensors.call_function(run, name, call)
    elif not name.startswith(("torch.nn.init.", "torch.optim.")):
        return run.lose_track(call)
    return UNKNOWN


def call_method(run: Interpreter, receiver: Value, name: str, call: Call) -> Value:
    """A method that the user's code does not define."""
    if isinstance(receiver, Tensor):
        return tensors.call_method(run, receiver, name, call)
    if isinstance(receiver, Const):
        if name == "write_bytes" and call.args:
            _link_contents(run, receiver, call.args[0], call, _receiver_place(call))
        elif name == "open":
            return run.heap.new("builtins.open", Call(call.place, call.statement, [receiver, *call.args]))
        return constants.call_on_constant(run, receiver, name, call)
    if name == "export" and text_of(call.get("format", 1)) in ("litert", "onnx") and call.get("filepath", 0):
        return _keras_export(run, receiver, call)
    if not isinstance(receiver, Object):
        return run.lose_track(call)
    kind = receiver.kind
    if kind == "list" or (kind == "keras.Sequential" and name == "add"):
        return constants.call_on_list(run, receiver, name, call)
    if kind == "dict":
        return constants.call_on_dict(run, receiver, name, call)
    if modules.is_module(receiver):
        return modules.call_method(run, receiver, name, call)
    if name == "convert" and tflite.converter_route(kind):
        return _result(run, tflite.convert(run, receiver, call))
    if kind == "builtins.open" and name == "write" and receiver.call and call.args:
        _link_contents(run, receiver.call.get("file", 0), call.args[0], call, receiver.call.where("file", 0))
    elif receiver in run.results and name in ("save", "export"):
        keyword = "destination" if name == "save" else "path"
        _link_argument(run, call, keyword, 0, writes=True, origin=run.results[receiver])
    elif kind.endswith(("openvino.Core", "openvino.runtime.Core")) and name in (
        "read_model",
        "compile_model",
    ):
        _link_argument(run, call, "model", 0, writes=False)
    elif kind.endswith("get_ipython"):
        _ipython(run, name, call)
    elif not kind.startswith("keras."):
        run.heap.escape(receiver)
        run.lose_track(call)
    return UNKNOWN


def _keras_export(run: Interpreter, model: Value, call: Call) -> Value:
    to_tflite = text_of(call.get("format", 1)) == "litert"
    path = text_of(call.get("filepath", 0)) or ""
    is_keras = isinstance(model, Object) and model.kind.startswith("keras.")
    # Other libraries have an `export(format=...)` too, but take no path before it.
    if is_keras or path.endswith((".tflite", ".onnx")):
        origin = tflite.keras_export(run, model, call) if to_tflite else None
        _link_argument(run, call, "filepath", 0, writes=True, origin=origin)
    return UNKNOWN


def _result(run: Interpreter, origin: TorchExport | Conversion) -> Object:
    made = run.heap.new("export", origin.call)
    run.results[made] = origin
    return made


def _receiver_place(call: Call) -> Place:
    head = call.head
    return head.to(head.at.value) if isinstance(head.at, ast.Attribute) else head


def _link_argument(
    run: Interpreter,
    call: Call,
    keyword: str,
    position: int | None,
    *,
    writes: bool,
    origin: TorchExport | Conversion | None = None,
) -> None:
    if (path := _locate(run, call.get(keyword, position))) is not None:
        run.facts.links.append(Link(path, call, call.where(keyword, position), writes, origin))


def _link_contents(run: Interpreter, where: Value | None, contents: Value, call: Call, place: Place) -> None:
    origin = run.results.get(contents) if isinstance(contents, Object) else None
    path = _locate(run, where)
    if path is not None and (origin is not None or path.suffix.lower() in (".tflite", ".onnx")):
        run.facts.links.append(Link(path, call, place, True, origin))


def _locate(run: Interpreter, value: Value | None) -> Path | None:
    """A relative path is taken from the script's folder, or from its project's if the file is only there."""
    text, script = text_of(value), run.script.path
    if not text or GAP in text or is_remote(text):
        return None
    if Path(text).is_absolute():
        return Path(os.path.normpath(text))
    folder = text_of(run.process.slots.get("folder", Const(".")))
    if folder is None or script is None or is_remote(folder):
        return None
    bases = [script.absolute().parent, *([] if script.suffix.lower() == ".ipynb" else project_roots(script))]
    candidates = [Path(os.path.normpath(base / folder / text)) for base in bases]
    return next(filter(os.path.isfile, candidates), candidates[0])


def _change_folder(run: Interpreter, where: Value | None) -> Value:
    old, new = text_of(run.process.slots.get("folder", Const("."))), text_of(where)
    known = old is not None and new is not None and not re.search(r"^[-~]|[${]", new)
    run.heap.write(run.process, "folder", Const(Path(old or "", new or "")) if known else UNKNOWN)
    return UNKNOWN


def _ipython(run: Interpreter, method: str, call: Call) -> None:
    """Magics, as JupyterLab and nbconvert rewrite them."""
    magic = text_of(call.get("magic_name", 0))
    if method in ("system", "getoutput"):
        _shell(run, call.get("cmd", 0), call.place)
    elif method == "run_line_magic" and magic == "cd":
        _change_folder(run, call.get("line", 1))


def _shell(run: Interpreter, command: Value | None, place: Place) -> Value:
    items = items_of(command)
    if items is not None:
        words = [constants.as_text(value) for value in items.values] + [GAP] * (not items.complete)
    else:
        lexer = shlex.shlex(
            re.sub(r"\$?\{[^}]*\}|\$\w+", GAP, constants.as_text(command or UNKNOWN)),
            posix=True,
            punctuation_chars=True,
        )
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:
            return UNKNOWN
    current: list[str] = []
    for word in [*words, ";"]:
        if word in (";", "&&", "||", "|", "&"):
            run.facts.commands += [Command(tuple(current), place)] if current else []
            current = []
        else:
            current.append(word)
    return UNKNOWN


def _set_attribute(run: Interpreter, call: Call) -> Value:
    owner, name, value = call.args
    if isinstance(name, Const) and isinstance(name.value, str) and isinstance(call.place.at, ast.expr):
        run.set_attribute(owner, name.value, value, call.place.at)
        return UNKNOWN
    return run.lose_track(call)


def _forget(run: Interpreter, call: Call) -> Value:
    """A statement that could not be read may have changed whatever it names."""
    assert isinstance(call.place.at, ast.Call)
    for node, value in zip(call.place.at.args, call.args, strict=True):
        if isinstance(value, Const | Items):
            run.assign(node, UNKNOWN)
    return run.lose_track(call)


def finish(run: Interpreter) -> None:
    """A converter that was handed on may yet convert again."""
    for assignment in run.facts.assignments:
        if assignment.converter is not None and assignment.converter.is_open:
            assignment.too_late_for = None
