"""The nodes that many measures single out. See `measure`."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from capability.graph.model import Node
from capability.passes.view import View


def at_the_edge(view: View) -> Iterable[Node]:
    """Those that read one of the model's inputs, or write one of its outputs."""
    for value in view.graph.inputs:
        yield from view.consumers.get(value, ())
    yield from filter(None, map(view.producers.get, view.outputs))


def all_in_a_file_with(*ops: str) -> Callable[[View], Iterable[Node]]:
    return lambda view: () if (view.graph.ops | view.lineup.ops).isdisjoint(ops) else view.nodes
