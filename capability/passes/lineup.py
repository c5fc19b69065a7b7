"""What follows from a list of nodes alone. The views that have the same nodes share it."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from capability.graph.model import Graph, Node, Value, index_consumers, index_producers

T = TypeVar("T")

_ABSENT = object()


class Memo(dict[Hashable, Any]):
    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        fact: T = self.get(key, _ABSENT)
        if fact is _ABSENT:
            fact = self[key] = compute()
        return fact


class Edges(NamedTuple):
    """Each reading of a value that an earlier node makes, in the readers' order. Nodes go by position."""

    makers: NDArray[np.int32]
    readers: NDArray[np.int32]
    values: Sequence[Value]


def to_blame(nodes: Iterable[Node]) -> Iterable[Node]:
    """For each of a view's nodes, the file's node that is to blame."""
    return (node.origins[0] if node.origins else node for node in nodes)


class Lineup:
    def __init__(self, graph: Graph, nodes: tuple[Node, ...]) -> None:
        self.nodes = nodes
        self.facts = Memo()
        self._graph = graph
        self.is_whole = nodes == graph.nodes
        """It has the graph's own nodes, and all of them."""

    @cached_property
    def producers(self) -> Mapping[Value, Node]:
        return self._graph.producers if self.is_whole else index_producers(self.nodes)

    @cached_property
    def consumers(self) -> Mapping[Value, Sequence[Node]]:
        return self._graph.consumers if self.is_whole else index_consumers(self.nodes)

    @cached_property
    def ops(self) -> frozenset[str]:
        return self._graph.ops if self.is_whole else frozenset([node.op for node in self.nodes])

    @cached_property
    def owners(self) -> Sequence[Node]:
        """The nodes that have bodies."""
        return [node for node in self.nodes if node.bodies]

    @cached_property
    def made_by_passes(self) -> frozenset[Node]:
        return frozenset([node for node in self.nodes if node.origins])

    @cached_property
    def without_data(self) -> Sequence[Node]:
        """The nodes that give nothing which depends on the data. Only those can be folded."""
        nodes = []
        for node in self.nodes:
            for value in node.outputs:
                if value is not None and value.binding == "runtime":
                    break
            else:
                nodes.append(node)
        return nodes

    @cached_property
    def in_file(self) -> NDArray[np.int32]:
        """For each node, the position in the graph of the one that is to blame."""
        return np.fromiter(map(self._graph.position, to_blame(self.nodes)), np.int32)

    @cached_property
    def edges(self) -> Edges:
        made: dict[Value | None, int] = {}
        makers, readers, values = array("i"), array("i"), []
        for position, node in enumerate(self.nodes):
            for value in node.inputs:
                if value in made and value is not None:
                    makers.append(made[value])
                    readers.append(position)
                    values.append(value)
            for value in node.outputs:
                made[value] = position
        return Edges(np.array(makers, np.int32), np.array(readers, np.int32), values)
