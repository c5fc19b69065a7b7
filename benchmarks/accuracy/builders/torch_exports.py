"""ONNX files exported from torch.

A variant is an exporter, then options, joined by hyphens:

    default      torch.onnx.export with no options
    dynamoN      the same, at opset N
    legacyN      the TorchScript exporter at opset N
    batch        the batch is dynamic
    dynamic      so are the architecture's free axes
    half         the module and its inputs are float16
    fp16         converted to float16 afterwards, keeping float32 inputs and outputs
    qdq          static int8 quantization, per channel, as QuantizeLinear and DequantizeLinear pairs
    qdqu8        the same with uint8 activations and per-tensor weights
    qop          static quantization with QLinear operators
    dynq         dynamic int8 quantization
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from benchmarks.accuracy.architecture import Architecture
from benchmarks.accuracy.builders.recipe import ModelRecipe
from benchmarks.accuracy.torch_models import ARCHITECTURES


def recipes() -> Iterator[ModelRecipe]:
    for architecture in ARCHITECTURES:
        yield from recipes_for(architecture)


def recipes_for(architecture: Architecture) -> Iterator[ModelRecipe]:
    for variant in architecture.variants.split():
        yield ModelRecipe(f"{architecture.name}.{variant}.onnx", partial(export, architecture, variant))


def export(architecture: Architecture, variant: str, path: Path) -> None:
    exporter, *options = variant.split("-")
    torch.manual_seed(0)
    module = architecture.make().eval()
    _leave_initial_state(module)
    is_dynamic = "batch" in options or "dynamic" in options
    # torch.export treats a dimension of size 1 as a constant.
    arrays = architecture.sample(np.random.default_rng(0), batch=2 if is_dynamic else None)
    inputs = tuple(torch.from_numpy(array) for array in arrays)
    if "half" in options:
        module = module.half()
        inputs = tuple(x.half() if x.is_floating_point() else x for x in inputs)

    names = [f"input{index}" for index in range(len(inputs))]
    settings: dict[str, Any] = {"input_names": names, "verbose": False}
    if exporter != "default":
        settings |= {"dynamo": exporter.startswith("dynamo"), "opset_version": int(exporter[-2:])}
    if is_dynamic:
        free_axes = architecture.free_axes if "dynamic" in options else ()
        axes = {0: "batch"} | {axis: f"size{axis}" for axis in free_axes}
        if exporter.startswith("legacy"):
            settings["dynamic_axes"] = dict.fromkeys(names, axes)
        else:
            settings["dynamic_shapes"] = tuple(dict(axes) for _ in names)
    torch.onnx.export(module, inputs, path, **settings)

    if "fp16" in options:
        converted = convert_float_to_float16(_take(path), keep_io_types=True)
        OnnxModel.graph_topological_sort(converted.graph)
        onnx.save(converted, path)
    elif "dynq" in options:
        quantization.quantize_dynamic(_take(path), path)
    elif scheme := next((option for option in options if option in _STATIC_SCHEMES), None):
        quantization.quantize_static(
            _take(path), path, _Calibration(architecture, names), **_STATIC_SCHEMES[scheme]
        )


_UINT8 = {"activation_type": quantization.QuantType.QUInt8, "weight_type": quantization.QuantType.QUInt8}
_STATIC_SCHEMES: dict[str, dict[str, Any]] = {
    "qdq": {"per_channel": True},
    "qdqu8": _UINT8,
    "qop": {"quant_format": quantization.QuantFormat.QOperator, **_UINT8},
}


class _Calibration:
    def __init__(self, architecture: Architecture, names: list[str]) -> None:
        rng = np.random.default_rng(0)
        self._feeds = iter([dict(zip(names, architecture.sample(rng), strict=True)) for _ in range(4)])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _take(path: Path) -> onnx.ModelProto:
    """Load the model, and remove the external data that its rewritten form will not use."""
    model = onnx.load(path)
    path.with_name(path.name + ".data").unlink(missing_ok=True)
    return model


def _leave_initial_state(module: Any) -> None:
    """Exporters drop zero biases and merge equal tensors, which no trained model has."""
    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.min() == parameter.max():
                parameter.add_(torch.randn_like(parameter) * 0.05)
