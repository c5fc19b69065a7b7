"""Calls of `torch.onnx.export`."""

from __future__ import annotations

import dataclasses

from msgspec.structs import replace

from lsp_server.lint.reading import modules
from lsp_server.lint.reading.facts import Exporter, OtherExport, TorchExport
from lsp_server.lint.reading.heap import frozen_copy
from lsp_server.lint.reading.run import Run
from lsp_server.lint.reading.torch_calls import entries
from lsp_server.lint.reading.torch_version import OLDER_FUNCTIONS, installed_torch
from lsp_server.lint.reading.values import (
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Items,
    Name,
    Object,
    Tensor,
    int_of,
    is_none,
    truth,
)

EXPORT_FUNCTIONS = ("torch.onnx.export", "torch.onnx.utils.export", *OLDER_FUNCTIONS)


def _exporter(
    function: str, call: CodeCall, model: CodeValue | None, default: Exporter | None
) -> Exporter | None:
    if function != "torch.onnx.export":
        return "dynamo" if function == "torch.onnx.dynamo_export" else "legacy"
    if isinstance(model, Object) and model.kind == "torch.export.export":
        return "dynamo"
    flag = call.get("dynamo")
    if flag is None:
        # Only versions whose default was the legacy exporter take a fourth positional argument.
        return "legacy" if len(call.args) > 3 else default
    return ("dynamo" if flag.value is True else "legacy") if isinstance(flag, Const) else None


def forced_mode(call: CodeCall) -> bool | None:
    """The training mode that the legacy exporter puts the model in."""
    mode = call.get("training")
    if mode is None or mode == Name("torch.onnx.TrainingMode.EVAL"):
        return False
    return True if mode == Name("torch.onnx.TrainingMode.TRAINING") else None


def _has_own_translations(run: Run, call: CodeCall) -> bool:
    """Then a call need not export to its usual operator."""
    export_type = call.get("operator_export_type")
    return (
        not is_none(call.get("custom_translation_table"))
        or export_type not in (None, Name("torch.onnx.OperatorExportTypes.ONNX"))
        or any("register_custom_op_symbolic" in script.text for script in (run.script, *run.facts.imported))
    )


def read_export(run: Run, function: str, call: CodeCall) -> TorchExport:
    call = replace(call, kwargs={name: frozen_copy(value) for name, value in call.kwargs.items()})
    model = call.get("model", 0)
    exporter = _exporter(function, call, model, None if run.fallbacks else installed_torch().exporter)
    traced = call
    if isinstance(model, Object) and model.kind == "torch.export.export" and model.call:
        run.facts.others[:] = [other for other in run.facts.others if other.call is not model.call]
        traced, model = model.call, model.call.get("mod", 0)
    inputs, keywords = traced.get("args", 1), traced.get("kwargs")
    training = forced_mode(call) if exporter == "legacy" else None
    flat = inputs.values if isinstance(inputs, Items) and inputs.complete else (inputs,)
    counted = all(isinstance(value, Tensor) and value.sure for value in flat) and truth(keywords) is False
    forward = modules.trace(run, model or UNKNOWN, inputs, keywords, call, training)
    if _has_own_translations(run, call):
        known = tuple(use for use in forward.uses if use.name not in entries())
        gaps = (*forward.gaps, *(use.place for use in forward.uses if use.name in entries()))
        forward = dataclasses.replace(forward, uses=known, gaps=gaps)
    export = TorchExport(
        call=call,
        exporter=exporter,
        opset=int_of(call.get("opset_version")),
        input_count=len(flat) if counted else None,
        parameters=modules.forward_parameters(run, model) if model else (),
        forward=forward,
        function=function,
        wrapper=next(iter(modules.unwrapped(model)[1]), None),
        guarded=bool(run.fallbacks),
    )
    run.add_export(export)
    return export


def read_program(run: Run, call: CodeCall) -> CodeValue:
    """`torch.export.export`. If the program goes on to `torch.onnx.export`, that call speaks for both."""
    model, inputs, keywords = call.get("mod", 0) or UNKNOWN, call.get("args", 1), call.get("kwargs", 2)
    forward = modules.trace(run, model, inputs, keywords, call, None, in_onnx_export=False)
    run.add_export(OtherExport(call=call, tool="torch.export", forward=forward))
    return run.heap.new("torch.export.export", call)
