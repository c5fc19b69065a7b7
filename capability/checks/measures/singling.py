"""The nodes that many measures single out. See `measure`."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from capability.graph.model import Node
from capability.passes.view import View


def nobody(view: View) -> Iterable[Node]:
    """For a fact about the model as a whole."""
    return ()


def at_the_edge(view: View) -> Iterable[Node]:
    """Those that read one of the model's inputs, or write one of its outputs."""
    inputs, outputs = set(view.graph.inputs), set(view.outputs)
    return (x for x in view.nodes if not (inputs.isdisjoint(x.inputs) and outputs.isdisjoint(x.outputs)))


def all_in_a_file_with(*ops: str) -> Callable[[View], Iterable[Node]]:
    return lambda view: () if view.graph.ops.isdisjoint(ops) else view.nodes
