"""Groups of nodes that RKNN makes one layer of, though the NPU would not take each alone."""

from __future__ import annotations

from capability.graph.model import Node, Value
from capability.passes import graph_pass
from capability.passes.rewiring import only_consumer, producer, rewrite, stand_in
from capability.passes.view import View

#: The node that stands for a group, and the group with its last node at the end.
Fusion = tuple[Node, list[Node]]


@graph_pass("rknn-fuse")
def fuse(view: View) -> View:
    """Fuses GELU, and a layer or RMS normalization that is spelt out."""
    fusions = {"Erf": _gelu, "Sqrt": _normalization}
    replaced: dict[Node, Node | None] = {}
    for node in view.nodes_of(*fusions):
        found = fusions[node.op](node, view)
        if found and replaced.keys().isdisjoint(found[1]):
            fused, group = found
            replaced.update({**dict.fromkeys(group), group[-1]: fused})
    return rewrite(view, replaced)


def _as(op: str, x: Value | None, group: list[Node], **attrs: object) -> Fusion:
    outputs, stated = group[-1].outputs, frozenset(attrs)
    return stand_in(group, op=op, inputs=(x,), outputs=outputs, attrs=attrs, explicit=stated), group


def _gelu(erf: Node, view: View) -> Fusion | None:
    """x * (erf(x / a) + b) * c. The toolkit misses a product in place of the quotient."""
    divide = producer(view, erf.input(0), "Div")
    add = divide and only_consumer(view, erf.output(), "Add")
    first = add and only_consumer(view, add.output(), "Mul")
    if not divide or not add or not first:
        return None
    x, group = divide.input(0), [erf, divide, add, first]
    second = only_consumer(view, first.output(), "Mul")
    halves = (producer(view, value, "Mul") for value in first.inputs)
    if any(half and x in half.inputs for half in halves):
        return _as("Gelu", x, group)
    if second and x in (*first.inputs, *second.inputs):
        return _as("Gelu", x, [*group, second])
    return None


def _normalization(root: Node, view: View) -> Fusion | None:
    """x / sqrt(mean(x ** 2) + e), or x times 1 / that root. What centres x is left as it is."""
    divide, add = only_consumer(view, root.output(), "Div"), producer(view, root.input(0), "Add")
    mean = add and producer(view, add.input(0), "ReduceMean")
    square = mean and producer(view, mean.input(0), "Pow", "Mul")
    if not divide or not add or not mean or not square:
        return None
    x, group = square.input(0), [root, square, mean, add, divide]
    if divide.input(0) is not x:
        scale = only_consumer(view, divide.output(), "Mul")
        if not scale or x not in scale.inputs:
            return None
        group.append(scale)
    return _as("LayerNormalization", x, group, axis=min(mean.stated_axes() or [0]), epsilon=0.0)
