"""Probes that need several nodes: control flow, sequences, and what a toolchain folds or fuses."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from importlib import resources
from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

from capability.toolchains.probes.onnx_probes.case import Operand
from capability.toolchains.probes.onnx_probes.model import draw, ir_version
from capability.toolchains.probes.probe import Probe

_DYNAMIC_SIZE = 2


def probes() -> Iterator[Probe]:
    """Each probe is a line `== ID OPSET` and a graph in ONNX's text syntax.

    An input with an upper-case name becomes a seeded weight, and an output with no type has it inferred.
    """
    files = (resources.files(__package__).joinpath(name) for name in ("graphs.txt", "idioms.txt"))
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    for block in text.split("== ")[1:]:
        header, _, graph = block.partition("\n")
        name, opset = header.split()
        yield Probe(
            name,
            name.partition("/")[0],
            partial(_build, graph, int(opset)),
            partial(_inputs, graph, int(opset)),
        )


def _build(graph: str, opset: int) -> bytes:
    domains = "".join(f', "{domain}": 1' for domain in ("local", "com.microsoft") if f"{domain}." in graph)
    header = f'<ir_version: {ir_version(opset)}, opset_import: ["": {opset}{domains}]>'
    model = onnx.parser.parse_model(f"{header} probe {graph}")
    for seed, value in enumerate([value for value in model.graph.input if value.name.isupper()]):
        tensor = value.type.tensor_type
        weight = Operand(tuple(dim.dim_value for dim in tensor.shape.dim), span=(0.1, 1.0))
        values = draw(weight, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name, seed)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, value.name))
        model.graph.input.remove(value)
    if not all(output.type.WhichOneof("value") for output in model.graph.output):
        inferred = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True).graph.output
        for output, found in zip(model.graph.output, inferred, strict=True):
            output.CopyFrom(found)
    return bytes(model.SerializeToString())


def _inputs(graph: str, opset: int) -> dict[str, NDArray[Any]]:
    """Integers are all 2, which is a valid count, size and index in every graph."""
    random = np.random.RandomState(0)
    inputs = {}
    for value in onnx.load_from_string(_build(graph, opset)).graph.input:
        tensor = value.type.tensor_type
        shape = [dim.dim_value or _DYNAMIC_SIZE for dim in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        values = random.uniform(-1, 1, shape) if dtype.kind == "f" else np.full(shape, 2)
        inputs[value.name] = np.asarray(values).astype(dtype)
    return inputs
