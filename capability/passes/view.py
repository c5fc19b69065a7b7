"""A graph as one toolchain sees it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from capability.graph.model import Binding, Graph, Node, Value
from capability.passes.lineup import Lineup, Memo

T = TypeVar("T")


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
    on_host: frozenset[Node] = frozenset()
    """The file's nodes that the runtime keeps on the CPU by design. Only the host judges them."""
    shared: Memo = field(default_factory=Memo, repr=False)
    """What holds for all the views that passes made of the same first one."""

    @classmethod
    def of(cls, graph: Graph) -> View:
        nodes = graph.nodes
        if "Constant" in graph.ops:
            nodes = tuple([node for node in nodes if not is_stored_weight(graph, node)])
        return cls(graph, nodes, graph.outputs)

    def is_constant(self, value: Value) -> bool:
        return value.binding in self.folded

    def nodes_of(self, *ops: str) -> Sequence[Node]:
        """Those of these operators, in order."""
        present = self.lineup.ops.intersection(ops)
        return [node for node in self.nodes if node.op in present] if present else ()

    def originals(self, nodes: Sequence[Node]) -> Sequence[Node]:
        """All the file's nodes that these stand for."""
        return [x for node in nodes for x in node.origins or (node,)] if self.lineup.made_by_passes else nodes

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A fact about the whole view, worked out once."""
        return self._facts.remember(key, compute)

    @cached_property
    def _facts(self) -> Memo:
        return Memo()

    @cached_property
    def lineup(self) -> Lineup:
        return self.shared.remember(self.nodes, lambda: Lineup(self.graph, self.nodes))

    @cached_property
    def returned(self) -> frozenset[Value]:
        """By the model, or by a branch or a loop's body."""
        inner = (value for node in self.lineup.owners for body in node.bodies for value in body.outputs)
        return frozenset((*self.outputs, *inner))

    @cached_property
    def producers(self) -> Mapping[Value, Node]:
        return self.lineup.producers

    @cached_property
    def consumers(self) -> Mapping[Value, Sequence[Node]]:
        return self.lineup.consumers


def is_stored_weight(graph: Graph, node: Node) -> bool:
    return node.op == "Constant" and not node.domain and graph.format == "onnx"
