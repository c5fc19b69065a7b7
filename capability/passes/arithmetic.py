"""Folding for toolchains that import every node before they fold any."""

from __future__ import annotations

from dataclasses import replace

from msgspec.structs import replace as changed

from capability.graph.model import Binding, Node, Value
from capability.passes import graph_pass
from capability.passes.view import View

#: What exporters compute shapes and indices with, and every such importer has.
_ARITHMETIC = frozenset(
    """Abs Add And Cast Ceil Clip Concat ConstantOfShape Div Equal Expand Flatten Floor Gather Greater
    Identity Less Max Min Mod Mul Neg NonZero Not Or Pow Range ReduceMax ReduceMin ReduceProd ReduceSum
    Reshape ScatterND Shape Slice Split Sqrt Squeeze Sub Tile Transpose Trilu Unsqueeze Where""".split()
)


def _fold(view: View, bindings: frozenset[Binding]) -> View:
    folded = view.folded | bindings
    kept = tuple(
        node
        for node in view.nodes
        if node.qualified_op not in _ARITHMETIC
        or any(value and value.binding not in folded for value in node.outputs)
    )
    return replace(view, nodes=kept, folded=folded)


@graph_pass("fold-arithmetic")
def fold_arithmetic(view: View) -> View:
    """As `fold-shapes`, but a rarer operator stays to be judged, even if its inputs are constant."""
    return _fold(view, frozenset({"constants", "shapes"}))


@graph_pass("fold-arithmetic-on-symbols")
def fold_arithmetic_on_symbols(view: View) -> View:
    """As `fold-arithmetic`, for a compiler that is told the size of each dynamic dimension."""
    return _fold(view, frozenset({"constants", "shapes", "dynamic-shapes"}))


def _see_through(view: View, op: str) -> View:
    """Drops each `op` of stored constants, and gives its readers the result as a stored constant."""
    stored: dict[Value | None, Value] = {}
    nodes: list[Node] = []
    for node in view.nodes:
        inputs = tuple(stored.get(value, value) for value in node.inputs)
        first, result = next(iter(inputs), None), node.output()
        if (
            node.op == op
            and first
            and result
            and all(value and value.binding == "stored" for value in inputs)
        ):
            stored[result] = changed(result, binding="stored", constant=result.constant or first.constant)
        elif inputs == node.inputs:
            nodes.append(node)
        else:
            nodes.append(changed(node, inputs=inputs, origins=node.originals))
    return replace(view, nodes=tuple(nodes)) if stored else view


@graph_pass("fold-reshaped-weights")
def fold_reshaped_weights(view: View) -> View:
    return _see_through(view, "Reshape")


@graph_pass("fold-identity-of-weights")
def fold_identity_of_weights(view: View) -> View:
    return _see_through(view, "Identity")
