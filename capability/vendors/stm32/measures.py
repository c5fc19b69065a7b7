"""What decides whether ST's compiler gives a node to the Neural-ART NPU."""

from __future__ import annotations

from collections.abc import Set

from capability.checks.lookalikes import families
from capability.checks.measures import predicate
from capability.checks.measures.tflite import stated_shape
from capability.graph.dtypes import FLOATS
from capability.graph.model import Node, Value
from capability.graph.work import RESHAPES
from capability.passes.rewiring import producer
from capability.passes.view import View

#: Quantizers put no conversions around these, since they only move or clamp values.
_PASSING = RESHAPES | set("Clip Concat DepthToSpace MaxPool Pad Relu Slice Split Transpose".split())
_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def _floats(values: tuple[Value | None, ...], view: View) -> list[Value]:
    return [value for value in values if value and value.dtype in FLOATS and value.binding not in view.folded]


def _on_codes(view: View) -> Set[Node]:
    return view.remember("computes-on-codes", lambda: _quantized_nodes(view))


def _quantized_nodes(view: View) -> Set[Node]:
    dequantized: set[Value | None] = set()
    for node in view.nodes_of("DequantizeLinear", *_PASSING):
        if node.op == "DequantizeLinear" or dequantized.issuperset(_floats(node.inputs, view)):
            dequantized.update(node.outputs)

    quantizing: set[Node] = set()

    def leads_to_codes(node: Node) -> bool:
        for value in _floats(node.outputs, view):
            if not quantizing.issuperset(view.consumers.get(value, ())) or value in view.outputs:
                return False
        return True

    for node in reversed(view.nodes_of("QuantizeLinear", *_PASSING)):
        if node.op == "QuantizeLinear" or leads_to_codes(node):
            quantizing.add(node)
    readers = (node for value in dequantized if value for node in view.consumers.get(value, ()))
    from_codes = {node for node in readers if dequantized.issuperset(_floats(node.inputs, view))}
    from_codes.update(*(each.nodes for each in families(view) if not _floats(each.nodes[0].inputs, view)))
    passing = {node for node in quantizing if node.op in _PASSING}
    return passing | {node for node in from_codes if node.op in _PASSING or leads_to_codes(node)}


@predicate("computes-on-codes", "in float", rule="unsupported-dtype", singles_out=_on_codes)
def computes_on_codes(node: Node, view: View) -> bool:
    """It stands between DequantizeLinear and QuantizeLinear, and its weights are quantized."""
    weights = node.input(1) if node.op in _WEIGHTED else None
    if weights and view.is_constant(weights):
        source = view.graph.producers.get(weights)
        while source and source.op in _PASSING and (before := source.input(0)):
            source = view.graph.producers.get(before)
        if not source or source.op != "DequantizeLinear":
            return False
    return node in _on_codes(view)


@predicate("follows-a-convolution", "that follows no convolution", rule="unsupported-structure")
def follows_a_convolution(node: Node, view: View) -> bool:
    while before := producer(view, node.input(0), "DequantizeLinear", "QuantizeLinear"):
        node = before
    return producer(view, node.input(0), "Conv") is not None


@predicate("broadcasts-one-way", "that broadcasts both inputs", rule="unsupported-shape", local=True)
def broadcasts_one_way(node: Node, view: View) -> bool | None:
    result = stated_shape(node.output())
    shapes = [stated_shape(value) for value in node.inputs]
    if result is None or None in shapes:
        return None
    return any((1,) * (len(result) - len(shape or ())) + (shape or ()) == result for shape in shapes)


@predicate("leaves-first-axis-alone", "along the batch axis", rule="unsupported-shape", local=True)
def leaves_first_axis_alone(node: Node, view: View) -> bool | None:
    before, after = stated_shape(node.input(0)), stated_shape(node.output())
    if before is None or after is None:
        return None
    return len(before) < 2 or len(after) != len(before) or before[0] == after[0]
