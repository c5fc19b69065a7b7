"""Quantized patterns on which the low-precision transformations of OpenVINO's CPU plugin stop.

They read the file's graph, since folding drops the QuantizeLinear of a constant from the view.
"""

from __future__ import annotations

from collections.abc import Iterable

from capability.checks.measures import predicate
from capability.graph.model import Graph, Node, Value
from capability.passes.view import View

_PRODUCTS = ("Conv", "Gemm", "MatMul", "QLinearConv", "QLinearMatMul")
_QUANTIZING = ("QuantizeLinear", "QLinear")
_REGROUPING = ("AveragePool", "Conv", "Flatten", "MaxPool", "Reshape", "Slice")


def _with_quantizers(view: View) -> Iterable[Node]:
    return view.nodes if any(op.startswith(_QUANTIZING) for op in view.graph.ops) else ()


@predicate(
    "no-late-quantized-constant",
    "with a float constant that is quantized in the graph",
    rule="unsupported-quantization",
    singles_out=_with_quantizers,
)
def no_late_quantized_constant(node: Node, view: View) -> bool:
    """For Add and Mul. To choose the operand that stays quantized, the plugin walks up from both, and falls
    off the end of the constant's, unless the readers' numbers or a per-channel shape decide first."""
    graph = view.graph
    first, second = node.input(0), node.input(3 if node.domain else 1)
    if not first or not second or view.is_constant(first) == view.is_constant(second):
        return True
    constant, other = (first, second) if view.is_constant(first) else (second, first)
    quantizer = _quantizer(graph, other)
    if not quantizer or not _is_foldable(graph, _quantizer(graph, constant)):
        return True
    if (len(graph.consumers[constant]) > 1) != (len(graph.consumers[other]) > 1):
        return True
    source = quantizer.input(0) if quantizer.op == "QuantizeLinear" else other
    return not _is_product(graph, source) and (_is_per_channel(constant) or _is_per_channel(other))


def _quantizer(graph: Graph, value: Value | None) -> Node | None:
    """The node that makes the integers behind an operand."""
    maker = graph.producers.get(value) if value else None
    if maker and maker.op == "DequantizeLinear" and (codes := maker.input(0)):
        maker = graph.producers.get(codes)
    return maker if maker and maker.op.startswith(_QUANTIZING) else None


def _is_foldable(graph: Graph, node: Node | None) -> bool:
    """Whether a node's constant input becomes plain data. Dequantized weights do not."""
    if node is None:
        return False
    while (source := node.input(0)) and source in graph.producers:
        node = graph.producers[source]
        if node.op == "DequantizeLinear":
            return False
    return True


def _is_product(graph: Graph, value: Value | None) -> bool:
    maker = graph.producers.get(value) if value else None
    return maker is not None and maker.op in _PRODUCTS


def _is_per_channel(value: Value) -> bool:
    shape = value.shape or ()
    return all(size == 1 for size in shape[min(2, len(shape) - 1) :])


@predicate("no-offset-padding", "of one axis of a tensor with a zero point", rule="unsupported-quantization")
def no_offset_padding(node: Node, view: View) -> bool:
    """For Pad. The plugin gives the padded axis a zero point for each position, which fits no other shape."""
    graph, pads, data = view.graph, node.input(1), node.input(0)
    dequantize = graph.producers.get(data) if data else None
    zero = dequantize.input(2) if dequantize and dequantize.op == "DequantizeLinear" else None
    if not zero or zero.array is None or zero.array.size != 1 or not pads or pads.array is None:
        return True
    if zero.dtype not in ("int8", "uint8") or zero.array.item() == 0:
        return True
    if pads.array.size % 2 or pads.array.reshape(2, -1).any(axis=0).sum() != 1:
        return True
    readers = [node]
    for op in ("QuantizeLinear", "DequantizeLinear"):
        readers = [reader for reader in _readers(graph, readers) if reader.op == op]
    return not any(reader.op in _REGROUPING for reader in _readers(graph, readers))


def _readers(graph: Graph, nodes: list[Node]) -> list[Node]:
    return [reader for node in nodes if (value := node.output()) for reader in graph.consumers.get(value, [])]
