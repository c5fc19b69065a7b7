"""Exports by tf2onnx, Keras, Optimum and Ultralytics, from Python or from a shell command."""

from __future__ import annotations

from pathlib import PurePath

from lsp_server.lint.reading import constants, paths, tflite
from lsp_server.lint.reading.facts import Command, OtherExport
from lsp_server.lint.reading.run import Run
from lsp_server.lint.reading.values import (
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Items,
    Object,
    assumed_in,
    int_of,
    is_none,
    text_of,
    truth,
)
from lsp_server.lint.script import Place

#: The position of `opset`.
_TF2ONNX = {"from_keras": 2, "from_function": 2, "from_graph_def": 4, "from_tflite": 3}
_OPTIMUM = ("main_export", "onnx_export_from_model")
_ULTRALYTICS = ("YOLO", "YOLOWorld", "YOLOE", "RTDETR", "FastSAM", "NAS")
TORCH_WRAPPERS = ("ultralytics.utils.export.torch2onnx", "ultralytics.utils.export.engine.torch2onnx")
#: Their parameters, with torch's name for each.
_AS_TORCH = {
    "model": "model",
    "im": "args",
    "output_file": "f",
    "opset": "opset_version",
    "input_names": "input_names",
    "output_names": "output_names",
    "dynamic": "dynamic_axes",
}


def _export(
    run: Run,
    call: CodeCall,
    tool: str,
    opset: tuple[str, int | None],
    dynamic: Place | None = None,
    model_format: str = "onnx",
) -> OtherExport:
    asked = call.get(*opset)
    export = OtherExport(
        call=call,
        tool=tool,
        format=model_format,
        opset=int_of(asked),
        opset_place=call.where(*opset),
        opset_known=is_none(asked) or int_of(asked) is not None,
        dynamic_input=dynamic,
    )
    run.add_export(export)
    return export


def as_torch_export(call: CodeCall) -> CodeCall:
    """The call of torch's TorchScript exporter that Ultralytics' `torch2onnx` makes."""
    inner = CodeCall(call.place, call.statement, kwargs={"dynamo": Const(False), "opset_version": Const(14)})
    for position, (own, name) in enumerate(_AS_TORCH.items()):
        if (value := call.get(own, position)) is not None:
            inner.kwargs[name], inner.key_places[name] = value, call.where(own, position)
    return inner


def _below(folder: CodeValue | None, name: str) -> CodeValue:
    text = text_of(folder)
    return Const(PurePath(text, name), None, assumed_in(folder)) if text else UNKNOWN


def call_function(run: Run, name: str, call: CodeCall) -> CodeValue | None:
    """None if the function exports nothing."""
    last = name.rpartition(".")[2]
    if name.startswith("tf2onnx.") and last in _TF2ONNX:
        signature = call.get("input_signature", 1) if _TF2ONNX[last] == 2 else None
        dynamic = tflite.open_size(call.get("model", 0) if last == "from_keras" else None, signature)
        export = _export(run, call, "tf2onnx", ("opset", _TF2ONNX[last]), dynamic)
        paths.link_argument(run, call, "output_path", None, writes=True, origin=export)
        return Items((run.result_of(export), UNKNOWN))
    if name.startswith("optimum.exporters.onnx") and last in _OPTIMUM:
        fixed = truth(call.get("no_dynamic_axes")) is not False
        opset = ("opset", 3 if last == "main_export" else 2)
        export = _export(run, call, "Optimum", opset, None if fixed else call.head)
        file = _below(call.get("output", 1), "model.onnx")
        paths.link(run, file, call, call.where("output", 1), writes=True, origin=export)
        return UNKNOWN
    if name.startswith("optimum.onnxruntime.") and last == "from_pretrained" and truth(call.get("export")):
        return run.result_of(_export(run, call, "Optimum", ("opset", None), call.head))
    return None


def call_method(run: Run, receiver: Object, name: str, call: CodeCall) -> CodeValue | None:
    origin = run.results.get(receiver)
    if name == "save_pretrained" and isinstance(origin, OtherExport):
        file = _below(call.get("save_directory", 0), "model.onnx")
        paths.link(run, file, call, call.where("save_directory", 0), writes=True, origin=origin)
        return UNKNOWN
    kind = receiver.kind
    if kind.startswith("ultralytics.") and kind.endswith(_ULTRALYTICS) and receiver.call:
        if name == "export":
            weights = UNKNOWN if receiver.is_open else receiver.call.get("model", 0)
            return _ultralytics(run, weights, call)
        if name == "train":
            # The export then goes beside the run's best weights.
            run.heap.escape(receiver)
        return UNKNOWN
    return None


def _ultralytics(run: Run, weights: CodeValue | None, call: CodeCall) -> CodeValue:
    asked = (text_of(call.get("format")) or "").lower()
    model_format = {"onnx": "onnx", "tflite": "tflite", "litert": "tflite"}.get(asked)
    if model_format is None:
        return UNKNOWN
    dynamic = call.where("dynamic") if model_format == "onnx" and truth(call.get("dynamic")) else None
    export = _export(run, call, "Ultralytics", ("opset", None), dynamic, model_format)
    # A quantized file's name differs from release to release.
    plain = all(truth(call.get(option)) is False for option in ("int8", "quantize"))
    source = PurePath(text_of(weights) or "")
    if not plain or source.suffix != ".pt":
        return UNKNOWN
    file = Const(str(source.with_suffix(f".{model_format}")), None, assumed_in(weights))
    paths.link(run, file, call, call.where("format"), writes=True, origin=export)
    return file


def keras_onnx(run: Run, model: CodeValue, call: CodeCall) -> OtherExport:
    """`model.export(path, format="onnx")`."""
    signature = call.get("input_signature", 3)
    dynamic = call.head if is_none(signature) else tflite.open_size(None, signature)
    return _export(run, call, "Keras", ("opset_version", None), dynamic)


def read_command(run: Run, command: Command, statement: Place) -> None:
    words = list(command.words)
    program = PurePath(words[0]).name
    call = CodeCall(command.place, statement)
    if program == "yolo" and "export" in words:
        pairs = (word.partition("=") for word in words)
        call.kwargs = {key: _literal(value) for key, equals, value in pairs if equals}
        _ultralytics(run, call.get("model"), call)
        return
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word.startswith("--"):
            key, equals, value = word[2:].partition("=")
            call.kwargs[key] = _literal(value if equals else following)
    if "tf2onnx.convert" in words[:4]:
        export = _export(run, call, "tf2onnx", ("opset", None))
        paths.link_argument(run, call, "output", None, writes=True, origin=export)
    elif program == "optimum-cli" and words[1:3] == ["export", "onnx"]:
        dynamic = None if "no-dynamic-axes" in call.kwargs else call.head
        export = _export(run, call, "Optimum", ("opset", None), dynamic)
        # The folder is its one positional argument, which people put last.
        if not words[-2].startswith("-") or "=" in words[-2]:
            file = _below(constants.string(words[-1]), "model.onnx")
            paths.link(run, file, call, call.head, writes=True, origin=export)


def _literal(word: str) -> CodeValue:
    if word.lower() in ("true", "false"):
        return Const(word.lower() == "true")
    return Const(int(word)) if word.isdecimal() and len(word) < 10 else constants.string(word)
