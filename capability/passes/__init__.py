"""Passes turn a Graph into the View that a toolchain's compiler judges.

A module here or in a vendor's `passes` offers a `View -> View` function with `@graph_pass("name")`.
A pass that changes nothing may return the view that it was given, and then shares its caches.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache

from capability.discovery import import_registering
from capability.graph.model import Graph
from capability.passes.view import View

Pass = Callable[[View], View]

_PASSES: dict[str, Pass] = {}


def graph_pass(name: str) -> Callable[[Pass], Pass]:
    def register(function: Pass) -> Pass:
        if _PASSES.setdefault(name, function) is not function:
            raise ValueError(f"two passes are called {name}")
        return function

    return register


@cache
def all_passes() -> Mapping[str, Pass]:
    import_registering(__name__)
    return _PASSES


class Views:
    """The views of one graph, each worked out once for all the targets that share it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._results: dict[tuple[View, str], View] = {}
        self._distinct: dict[Hashable, View] = {}
        self._plain = self._first_like(View.of(graph))

    def after(self, passes: Sequence[str]) -> View:
        view = self._plain
        for name in passes:
            key = (view, name)
            if key not in self._results:
                self._results[key] = self._first_like(all_passes()[name](view))
            view = self._results[key]
        return view

    def _first_like(self, view: View) -> View:
        """Different passes often come to the same."""
        return self._distinct.setdefault((view.lineup, view.outputs, view.folded, view.on_host), view)
