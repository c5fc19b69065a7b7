"""Turns DequantizeLinear -> operator -> QuantizeLinear into one node on quantized tensors."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from msgspec import structs

from capability.graph import dtypes
from capability.graph.model import Node, Quantization, Value
from capability.passes import graph_pass
from capability.passes.rewiring import is_output, only_consumer, producer, rewrite, stand_in
from capability.passes.view import View

_QUANTIZE, _DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"
#: Their constants may stay floats, because they are settings or because the runtime quantizes them itself.
_WITH_FLOAT_PARAMETERS = frozenset(
    {"BatchNormalization", "Clip", "Conv", "ConvTranspose", "Gemm", "Pad", "Resize"}
)
#: With a signed input and unsigned weights, these are not fused.
_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")

#: Whether to fuse a node, given what dequantizes each of its inputs and what quantizes each output.
UnitSelector = Callable[[Node, list[Node | None], list[list[Node]]], bool]


@graph_pass("fuse-qdq")
def fuse_qdq(view: View) -> View:
    """A fused node's tensors have the integer type and a `quantization`. A Relu or Clip that the output's
    range makes redundant goes with it. Conversions that something else still needs stay."""
    return fuse_selected(view, lambda node, sources, sinks: True)


def fuse_selected(view: View, selects: UnitSelector) -> View:
    if _DEQUANTIZE not in view.lineup.ops:
        return view
    quantized: dict[Value, Value] = {}

    def codes(value: Value | None, conversion: Node) -> Value:
        assert value is not None
        if value not in quantized:
            quantized[value] = structs.replace(value, quantization=_parameters(conversion))
        return quantized[value]

    replaced: dict[Node, Node | None] = {}
    for node in view.nodes:
        sources = [producer(view, value, _DEQUANTIZE) for value in node.inputs]
        sinks = _sinks(node, view) if _reads_codes(node, sources, view) else None
        if sinks is None or not selects(node, sources, sinks):
            continue
        inputs = [codes(dq.input(0), dq) if dq else v for v, dq in zip(node.inputs, sources, strict=True)]
        outputs = [codes(s[-1].output(), s[-1]) if s else v for v, s in zip(node.outputs, sinks, strict=True)]
        absorbed = [each for sink in sinks for each in sink]
        replaced.update(dict.fromkeys(absorbed))
        members = [node, *absorbed, *filter(None, sources)]
        replaced[node] = stand_in(members, inputs=tuple(inputs), outputs=tuple(outputs))
    for node in view.nodes_of(_DEQUANTIZE):
        readers = view.consumers.get(result) if (result := node.output()) else None
        if readers and not is_output(view, result) and all(replaced.get(reader) for reader in readers):
            replaced[node] = None
    return rewrite(view, replaced, quantized)


def _reads_codes(node: Node, sources: list[Node | None], view: View) -> bool:
    if node.op in (_QUANTIZE, _DEQUANTIZE) or node.bodies or not any(sources):
        return False
    types = [codes.dtype for source in sources[:2] if source and (codes := source.input(0))]
    if node.op in _WEIGHTED and types == ["int8", "uint8"]:
        return False
    return all(
        source or (node.op in _WITH_FLOAT_PARAMETERS and view.is_constant(value))
        for value, source in zip(node.inputs, sources, strict=True)
        if value and value.dtype in dtypes.FLOATS
    )


def _sinks(node: Node, view: View) -> list[list[Node]] | None:
    """For each output, the nodes that quantize it. None if a float output is needed as it is."""
    sinks: list[list[Node]] = []
    for value in node.outputs:
        if value is None or value.dtype not in dtypes.FLOATS:
            sinks.append([])
        elif quantize := only_consumer(view, value, _QUANTIZE):
            sinks.append([quantize])
        elif (
            (clip := only_consumer(view, value, "Relu", "Clip"))
            and (quantize := only_consumer(view, clip.output(), _QUANTIZE))
            and _is_redundant(clip, quantize)
        ):
            sinks.append([clip, quantize])
        elif node.op == "Gemm":
            # ONNX Runtime has a quantized Gemm with a float result, so it makes a unit of this too.
            sinks.append([])
        else:
            return None
    return sinks


def _is_redundant(clip: Node, quantize: Node) -> bool:
    """Whether quantizing saturates at least as tightly as the clip does."""
    result, parameters = quantize.output(), _parameters(quantize)
    if not result or result.dtype not in dtypes.INTEGERS or len(parameters.scales) != 1:
        return False
    (scale,), zero, limits = parameters.scales, sum(parameters.zero_points), np.iinfo(result.dtype)
    if clip.op == "Relu":
        return zero == limits.min
    bounds = [
        value.array if value else np.array(end)
        for value, end in ((clip.input(1), -np.inf), (clip.input(2), np.inf))
    ]
    if bounds[0] is None or bounds[1] is None:
        return False
    low, high = ((end - zero) * scale for end in (limits.min, limits.max))
    return bool(bounds[0].max() <= low + scale / 2 and bounds[1].min() >= high - scale / 2)


def _parameters(conversion: Node) -> Quantization:
    scale, zero = conversion.input(1), conversion.input(2)
    if scale is None or scale.static_shape is None:
        return Quantization((), (), granularity="unknown")
    axis = int(conversion.attrs.get("axis", 1))
    if conversion.attrs.get("block_size"):
        return Quantization((), (), axis, "blockwise")
    scales, zeros = (
        tuple(value.array.reshape(-1).tolist()) if value and value.array is not None else ()
        for value in (scale, zero)
    )
    is_scalar = all(size == 1 for size in scale.static_shape)
    return Quantization(scales, zeros, axis, "per-tensor" if is_scalar else "per-channel")
