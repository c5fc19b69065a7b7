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

from capability.toolchains.probes.onnx_probes.model import ir_version
from capability.toolchains.probes.probe import Probe

_DYNAMIC_SIZE = 2


def probes() -> Iterator[Probe]:
    """Reads graphs.txt, where each probe is a line `== ID OPSET` and a graph in ONNX's text syntax."""
    text = resources.files(__package__).joinpath("graphs.txt").read_text(encoding="utf-8")
    for block in text.split("== ")[1:]:
        header, _, graph = block.partition("\n")
        name, opset = header.split()
        yield Probe(name, name.partition("/")[0], partial(_build, graph, int(opset)), partial(_inputs, graph))


def _build(graph: str, opset: int) -> bytes:
    domains = "".join(f', "{domain}": 1' for domain in ("local", "com.microsoft") if f"{domain}." in graph)
    header = f'<ir_version: {ir_version(opset)}, opset_import: ["": {opset}{domains}]>'
    return bytes(onnx.parser.parse_model(f"{header} probe {graph}").SerializeToString())


def _inputs(graph: str) -> dict[str, NDArray[Any]]:
    """Integers are all 2, which is a valid count, size and index in every graph."""
    random = np.random.RandomState(0)
    inputs = {}
    for value in onnx.load_from_string(_build(graph, 13)).graph.input:
        tensor = value.type.tensor_type
        shape = [dim.dim_value or _DYNAMIC_SIZE for dim in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        values = random.uniform(-1, 1, shape) if dtype.kind == "f" else np.full(shape, 2)
        inputs[value.name] = np.asarray(values).astype(dtype)
    return inputs
