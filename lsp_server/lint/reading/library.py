"""What calls into libraries mean: exports, loads, writes of files and shell commands."""

from __future__ import annotations

import ast
import re
import shlex
from dataclasses import replace
from pathlib import Path

from lsp_server.lint.parsing import SHELL, UNREAD
from lsp_server.lint.reading import (
    constants,
    modules,
    options,
    other_exporters,
    paths,
    settings_files,
    tensors,
    tflite,
    torch_onnx,
)
from lsp_server.lint.reading.facts import Command, Origin
from lsp_server.lint.reading.heap import PRETRAINED
from lsp_server.lint.reading.run import Run
from lsp_server.lint.reading.values import (
    GAP,
    ITEMS,
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Imported,
    Items,
    Name,
    Object,
    Tensor,
    int_of,
    items_of,
    text_of,
    truth,
)
from lsp_server.lint.script import Place, Span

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
    "onnxruntime.quantization.quantize_dynamic": ("model_output", 1),
    "onnxruntime.quantization.quantize_static": ("model_output", 1),
}
_KEEP_THE_MODEL = {
    *("onnx.load", "onnx.load_model", "onnx.load_from_string", "onnx.load_model_from_string"),
    *("onnxsim.simplify", "onnxslim.slim", "onnxoptimizer.optimize", "onnx.shape_inference.infer_shapes"),
}
#: A buffer's slot for the export that was written to it.
_CONTENTS = ("contents",)
_SHELLS = {
    *(f"subprocess.{name}" for name in ("run", "call", "check_call", "check_output", "Popen", "getoutput")),
    *("os.system", "os.popen"),
}
#: Libraries that do not change a model's mode or a converter's settings behind the caller's back.
_HARMLESS = ("builtins.", "torch.", "tensorflow.", "keras.", "onnx.", "logging.", "json.", "numpy.", "os.")
_TENSOR_FUNCTIONS = ("torch", "torch.Tensor", "torch.nn.functional", "torch.linalg", "torch.special")


def call_function(run: Run, name: str, call: CodeCall) -> CodeValue:
    if name in other_exporters.TORCH_WRAPPERS:
        name, call = "torch.onnx.export", other_exporters.as_torch_export(call)
    if name.startswith(("torch.", "litert_torch.")):
        return _call_torch(run, name, call)
    if name == "builtins.super":
        return modules.super_object(run)
    first = call.args[0] if call.args else None
    if name in ("builtins.int", "builtins.float", "builtins.bool") and isinstance(first, Tensor):
        return tensors.to_scalar(run, first, f"{name.removeprefix('builtins.')}()", call)
    if (value := constants.call_function(run, name, call)) is not None:
        return value
    if run.frame.origin is not None:
        # What a package does to files and processes is not the user's export.
        value = options.call_function(run, name, call) if name == "dataclasses.field" else None
        copied = first if name == "copy.deepcopy" and first and modules.is_module(first) else None
        return value or copied or run.packages.call(name, call) or _unknown_function(run, name, call)
    for read in (options.call_function, settings_files.call_function, other_exporters.call_function):
        if (value := read(run, name, call)) is not None:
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
    if (model := _same_model(run, name, first)) is not None:
        return model
    if name == "importlib.import_module" and (dotted := text_of(first)) and len(call.values) == 1:
        module = run.import_module(dotted)
        return run.resolve(module) if isinstance(module, Imported) else module
    if name in _SAVERS:
        _save(run, name, call)
    elif name in _LOADERS:
        paths.link_argument(run, call, *_LOADERS[name], writes=False)
    elif (value := run.packages.call(name, call)) is not None:
        return value
    elif not name.startswith(_HARMLESS):
        run.lose_track(call)
    made = run.heap.new(name, call)
    if name == "keras.Sequential":
        layers = call.get("layers", 0)
        made.slots[ITEMS] = items_of(layers) or Items((), complete=layers is None)
    return made


def _same_model(run: Run, name: str, given: CodeValue | None) -> CodeValue | None:
    """An export's result, after it is loaded from memory or tidied."""
    if isinstance(given, Object) and given.kind == "io.BytesIO":
        given = given.slots.get(_CONTENTS)
    if name not in _KEEP_THE_MODEL or not isinstance(given, Object) or given not in run.results:
        return None
    return Items((given, UNKNOWN)) if name == "onnxsim.simplify" else given


def _unknown_function(run: Run, name: str, call: CodeCall) -> CodeValue:
    if name == "builtins.setattr" and len(call.args) == 3:
        return _set_attribute(run, call)
    return UNKNOWN if name.startswith(_HARMLESS) else tensors.unfollowed(run, call)


def _call_torch(run: Run, name: str, call: CodeCall) -> CodeValue:
    package, _, last = name.rpartition(".")
    if name in modules.WRAPPERS:
        return modules.wrap(run, name, call)
    if name == "torch.autograd.Variable" and call.args:
        return call.args[0]
    if package == "torch.nn" and last[0].isupper():
        return modules.construct_layer(run, name, call)
    if name in torch_onnx.EXPORT_FUNCTIONS and run.frame.origin is None:
        export = torch_onnx.read_export(run, name, call)
        if last != "dynamo_export":
            paths.link_argument(run, call, "f", 2, writes=True, origin=export)
        result, buffer = run.result_of(export), call.get("f", 2)
        if isinstance(buffer, Object) and buffer.kind == "io.BytesIO":
            run.heap.write(buffer, _CONTENTS, result)
        return result
    if name == "torch.export.export" and run.frame.origin is None:
        return torch_onnx.read_program(run, call)
    if name == "litert_torch.convert":
        model, inputs = call.get("module", 0) or UNKNOWN, call.get("sample_args", 1)
        keywords = call.get("sample_kwargs", 2)
        forward = modules.trace(run, model, inputs, keywords, call, None, in_onnx_export=False)
        # A helper that has had the model may have quantized it in place.
        plain = isinstance(model, Object) and modules.is_module(model) and not model.is_open
        return run.result_of(tflite.litert_torch_convert(run, call, forward, plain=plain))
    if name in _LOADERS:
        paths.link_argument(run, call, *_LOADERS[name], writes=False)
    elif name == "torch.onnx.is_in_onnx_export" and run.trace is not None:
        return Const(run.trace.in_onnx_export)
    elif name == "torch.jit.is_scripting" and run.trace is not None:
        return Const(run.trace.scripted)
    elif name in ("torch.export.Dim", "torch.finfo", "torch.device"):
        return run.heap.new(name, call)
    elif package in _TENSOR_FUNCTIONS:
        return tensors.call_function(run, name, call)
    elif not name.startswith(("torch.nn.init.", "torch.optim.", "torch._C.")):
        return run.lose_track(call)
    return UNKNOWN


def call_method(run: Run, receiver: CodeValue, name: str, call: CodeCall) -> CodeValue:
    """A method that the user's code does not define."""
    if isinstance(receiver, Tensor):
        return tensors.call_method(run, receiver, name, call)
    if isinstance(receiver, Const):
        if name == "write_bytes" and call.args:
            _link_contents(run, receiver, call.args[0], call, call.head.receiver or call.head)
        elif name in ("open", "read_text"):
            return run.heap.new("builtins.open", CodeCall(call.place, call.statement, [receiver, *call.args]))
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
    if receiver in run.parsers:
        return options.call_parser(run, receiver, name, call)
    if name == "from_pretrained" and Name(PRETRAINED) in receiver.inherited:
        return run.packages.pretrained(receiver, call)
    if (value := other_exporters.call_method(run, receiver, name, call)) is not None:
        return value
    if (kind, name) == ("builtins.open", "read") or (receiver in run.results and name == "SerializeToString"):
        return receiver
    if kind == "io.BytesIO":
        return (
            receiver.slots.get(_CONTENTS, UNKNOWN) if name in ("getvalue", "getbuffer", "read") else UNKNOWN
        )
    if name == "convert" and tflite.converter_route(kind):
        return run.result_of(tflite.convert(run, receiver, call))
    if kind == "builtins.open" and name == "write" and receiver.call and call.args:
        _link_contents(run, receiver.call.get("file", 0), call.args[0], call, receiver.call.where("file", 0))
    elif receiver in run.results and name in ("save", "export"):
        keyword = "destination" if name == "save" else "path"
        paths.link_argument(run, call, keyword, 0, writes=True, origin=run.results[receiver])
    elif kind.endswith(("openvino.Core", "openvino.runtime.Core")) and name in (
        "read_model",
        "compile_model",
    ):
        paths.link_argument(run, call, "model", 0, writes=False)
    elif kind.endswith("get_ipython"):
        _ipython(run, name, call)
    elif not kind.startswith("keras."):
        run.heap.escape(receiver)
        run.lose_track(call)
    return UNKNOWN


def _keras_export(run: Run, model: CodeValue, call: CodeCall) -> CodeValue:
    to_tflite = text_of(call.get("format", 1)) == "litert"
    path = text_of(call.get("filepath", 0)) or ""
    is_keras = isinstance(model, Object) and model.kind.startswith("keras.")
    # Other libraries have an `export(format=...)` too, but take no path before it.
    if is_keras or path.endswith((".tflite", ".onnx")):
        origin: Origin = (tflite.keras_export if to_tflite else other_exporters.keras_onnx)(run, model, call)
        paths.link_argument(run, call, "filepath", 0, writes=True, origin=origin)
    return UNKNOWN


def _link_contents(
    run: Run, where: CodeValue | None, contents: CodeValue, call: CodeCall, place: Place
) -> None:
    origin = run.results.get(contents) if isinstance(contents, Object) else None
    if origin is not None or (text_of(where) or "").lower().endswith((".tflite", ".onnx")):
        paths.link(run, where, call, place, writes=True, origin=origin)


def _save(run: Run, name: str, call: CodeCall) -> None:
    model = call.get("proto", 0) if name.startswith("onnx.") else None
    origin = run.results.get(model) if isinstance(model, Object) else None
    link = paths.link_argument(run, call, *_SAVERS[name], writes=True, origin=origin)
    if not (link and isinstance(model, Object) and model.call and model.kind.startswith("onnx.load")):
        return
    whole = truth(model.call.get("load_external_data", 2) or Const(True))
    if whole and not model.is_open and truth(call.get("save_as_external_data")) is False:
        run.facts.links[-1] = replace(link, resaves=paths.locate(run, model.call.get("f", 0)))


def _change_folder(run: Run, where: CodeValue | None) -> CodeValue:
    old, new = text_of(run.process.slots.get("folder", Const("."))), text_of(where)
    known = old is not None and new is not None and not re.search(r"^[-~]|[${]", new)
    run.heap.write(run.process, "folder", Const(Path(old or "", new or "")) if known else UNKNOWN)
    return UNKNOWN


def _ipython(run: Run, method: str, call: CodeCall) -> None:
    """Magics, as JupyterLab and nbconvert rewrite them."""
    magic = text_of(call.get("magic_name", 0))
    if method in ("system", "getoutput"):
        _shell(run, call.get("cmd", 0), call.place)
    elif method == "run_line_magic" and magic == "cd":
        _change_folder(run, call.get("line", 1))


def _shell(run: Run, command: CodeValue | None, place: Place) -> CodeValue:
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
            if current:
                run.facts.commands.append(Command(tuple(current), place))
                other_exporters.read_command(run, run.facts.commands[-1], place)
            current = []
        else:
            current.append(word)
    return UNKNOWN


def _set_attribute(run: Run, call: CodeCall) -> CodeValue:
    owner, name, value = call.args
    if isinstance(name, Const) and isinstance(name.value, str) and isinstance(call.place.at, ast.expr):
        run.set_attribute(owner, name.value, value, call.place.at)
        return UNKNOWN
    return run.lose_track(call)


def _forget(run: Run, call: CodeCall) -> CodeValue:
    """A statement that could not be read may have changed whatever it names."""
    assert isinstance(call.place.at, ast.Call)
    for node, value in zip(call.place.at.args, call.args, strict=True):
        if isinstance(value, Const | Items):
            run.assign(node, UNKNOWN)
    return run.lose_track(call)


def finish(run: Run) -> None:
    """A converter that was handed on may yet convert again."""
    for assignment in run.facts.assignments:
        if assignment.converter is not None and assignment.converter.is_open:
            assignment.too_late_for = None
