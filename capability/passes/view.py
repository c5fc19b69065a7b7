"""A graph as one toolchain sees it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from capability.graph.model import Binding, Graph, Node, Value, index_consumers


@dataclass(frozen=True, eq=False)
class View:
    """What is left to judge after some passes.

    A pass returns `dataclasses.replace(view, ...)`. A node that it makes names the file's nodes in
    `origins`, so findings still point at them. Nodes that it drops count as running.
    """

    graph: Graph
    nodes: tuple[Node, ...]
    outputs: tuple[Value, ...]
    folded: frozenset[Binding] = frozenset({"stored"})
    """The bindings that are constants to this toolchain."""

    @classmethod
    def of(cls, graph: Graph) -> View:
        return cls(graph, graph.nodes, graph.outputs)

    def is_constant(self, value: Value) -> bool:
        return value.binding in self.folded

    @cached_property
    def producers(self) -> Mapping[Value, Node]:
        return {value: node for node in self.nodes for value in node.outputs if value is not None}

    @cached_property
    def consumers(self) -> Mapping[Value, list[Node]]:
        return index_consumers(self.nodes)
