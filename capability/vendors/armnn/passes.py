"""The little that a parser folds when its toolchain has no constant folding."""

from __future__ import annotations

from msgspec.structs import replace

from capability.graph.model import Node, Value
from capability.passes import graph_pass
from capability.passes.rewiring import rewrite
from capability.passes.view import View


def _see_through(view: View, op: str) -> View:
    """Drops each `op` of stored constants, and gives its readers the result as a stored constant."""
    dropped: dict[Node, Node | None] = {}
    stored: dict[Value, Value] = {}
    for node in view.nodes_of(op):
        result = node.output()
        if result and all(v and (v in stored or v.binding == "stored") for v in node.inputs):
            dropped[node], stored[result] = None, replace(result, binding="stored")
    return rewrite(view, dropped, stored)


@graph_pass("fold-reshaped-weights")
def fold_reshaped_weights(view: View) -> View:
    return _see_through(view, "Reshape")


@graph_pass("fold-identities-and-shapes")
def fold_identities_and_shapes(view: View) -> View:
    """For a GraphDef parser that is told the inputs' sizes: a Shape is as good as a Const."""
    shapes = view.nodes_of("Shape")
    stored = {value: replace(value, binding="stored") for node in shapes for value in node.outputs if value}
    return _see_through(rewrite(view, {node: node for node in shapes}, stored), "Identity")
