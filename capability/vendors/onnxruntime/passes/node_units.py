"""ONNX Runtime's node units: an operator and its conversions, which a provider takes or leaves whole."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from msgspec import structs

from capability.graph.model import Node, Value
from capability.passes import graph_pass
from capability.passes.qdq import fuse_selected
from capability.passes.rewiring import only_consumer, producer, stand_in
from capability.passes.view import View

_QUANTIZE, _DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"
#: The optimizer copies a neighbour's conversions to the other side of these.
_TRANSPARENT = frozenset({"MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"})
#: These make a unit only if it leaves the scale and the zero point as they are.
_MOVING = (_TRANSPARENT - {"Slice"}) | {"Expand", "Flatten", "Gather", "GatherElements", "Resize", "Tile"}


@graph_pass("ort-node-units")
def node_units(view: View) -> View:
    """As `fuse-qdq`, with the conditions under which the runtime's selectors form a unit."""
    if not view.nodes_of(_QUANTIZE, _DEQUANTIZE):
        return view
    return fuse_selected(_spread_forwards(_spread_backwards(view)), _is_a_unit)


def _is_transparent(node: Node) -> bool:
    return node.op in _TRANSPARENT and (node.op != "MaxPool" or node.version >= 12)


def _parameters(conversion: Node) -> tuple[float, ...] | None:
    """The scale and the zero point, if it has one, where both are single constants."""
    arrays = [value.array for value in conversion.inputs[1:] if value]
    numbers = tuple(array.item() for array in arrays if array is not None and array.size == 1)
    return numbers if len(numbers) == len(arrays) else None


def _round_trip(model: Node, source: Value, result: Value) -> list[Node]:
    """A QuantizeLinear and a DequantizeLinear with the parameters of `model`, which is either."""
    stored = model.output() if model.op == _QUANTIZE else model.input(0)
    codes = Value("", stored.dtype if stored else None, source.shape)
    return [
        stand_in([model], op=_QUANTIZE, inputs=(source, *model.inputs[1:]), outputs=(codes,)),
        stand_in([model], op=_DEQUANTIZE, inputs=(codes, *model.inputs[1:]), outputs=(result,)),
    ]


def _is_open(source: Value, reader: Node, view: View) -> bool:
    """It is not dequantized already, and a node that makes it makes it for this reader alone."""
    if source not in view.producers:
        return True
    return not producer(view, source, _DEQUANTIZE) and bool(only_consumer(view, source, reader.op))


def _spread_backwards(view: View) -> View:
    wanted: dict[Value | None, Node] = {}
    nodes: list[Node] = []
    for node in reversed(view.nodes):
        source, result = node.input(0), node.output()
        quantize = _is_transparent(node) and (wanted.get(result) or only_consumer(view, result, _QUANTIZE))
        if not (quantize and source and _parameters(quantize) and _is_open(source, node, view)):
            nodes.append(node)
        else:
            wanted[source], copy = quantize, structs.replace(source)
            nodes.append(stand_in([node], inputs=(copy, *node.inputs[1:])))
            nodes += reversed(_round_trip(quantize, source, copy))
    return replace(view, nodes=tuple(reversed(nodes)))


def _spread_forwards(view: View) -> View:
    known: dict[Value | None, Node] = {}
    nodes: list[Node] = []
    for node in view.nodes:
        source, result = node.input(0), node.output()
        if node.op == _DEQUANTIZE and source and not view.is_constant(source) and _parameters(node):
            known[result] = node
        dequantize = known.get(source) if _is_transparent(node) else None
        if not dequantize or not result or any(n.op == _QUANTIZE for n in view.consumers.get(result, ())):
            nodes.append(node)
        else:
            known[result], copy = dequantize, structs.replace(result)
            nodes.append(stand_in([node], outputs=(copy, *node.outputs[1:])))
            nodes += _round_trip(dequantize, copy, result)
    return replace(view, nodes=tuple(nodes))


def _is_a_unit(node: Node, sources: list[Node | None], sinks: list[list[Node]]) -> bool:
    if not (first := sources[0]) or node.op in ("Cast", "CastLike", "Identity"):
        return False
    weighted = node.op in ("Conv", "ConvTranspose", "Gemm", "MatMul", "BatchNormalization")
    codes = [source.input(0) for source in ([first] if weighted else sources) if source]
    codes += [sink[-1].output() for sink in sinks if sink]
    if len({value and value.dtype for value in codes}) > 1:
        return False
    if node.op in _MOVING:
        return _only_moves(node, first, sinks[0])
    if node.op == "BatchNormalization":
        return all(sources[:3])
    if node.op == "Gemm":
        # Weights that are still floats are quantized only for a Gemm whose result is.
        has_codes = sinks[0] or all(source for source, x in zip(sources, node.inputs, strict=True) if x)
        if not has_codes or not all(source.input(2) for source in sources[:2] if source):
            return False
    return node.op not in ("Conv", "Gemm") or _bias_fits(node, sources)


def _only_moves(node: Node, dequantize: Node, sink: list[Node]) -> bool:
    if node.op == "MaxPool" and node.version < 12:
        return False
    if node.op == "Resize" and node.attrs.get("mode") != "nearest":
        return False
    parameters = _parameters(dequantize) or ()
    return len(sink) == 1 and len(parameters) == 2 and parameters == _parameters(sink[0])


def _bias_fits(node: Node, sources: list[Node | None]) -> bool:
    """It is int32, and a convolution's has the product of the other two scales."""
    bias = sources[2] if len(sources) > 2 else None
    if not bias or not (codes := bias.input(0)):
        return True
    if codes.dtype != "int32" or node.op == "Gemm":
        return codes.dtype == "int32"
    data, weights, own = (scale.array if each and (scale := each.input(1)) else None for each in sources[:3])
    if data is None or weights is None or own is None:
        return True
    if data.size != 1 or len({weights.size, own.size} - {1}) > 1:
        return False
    return bool(np.allclose(own.ravel(), data.item() * weights.ravel(), rtol=1e-2, atol=1e-6))
