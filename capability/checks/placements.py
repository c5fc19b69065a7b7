"""Where each node of a file runs, in a byte for each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from capability.graph.model import Graph, Node

Placement = Literal["native", "fallback", "unsupported", "unknown"]
PLACEMENTS: tuple[Placement, ...] = ("native", "fallback", "unsupported", "unknown")


class Placements(Mapping[Node, Placement]):
    """Has only the nodes that are not native."""

    def __init__(self, graph: Graph, codes: bytes | None = None) -> None:
        self._graph = graph
        self.codes = bytes(len(graph.nodes)) if codes is None else codes
        """For each node of the graph, a position in PLACEMENTS."""

    def __getitem__(self, node: Node) -> Placement:
        if not node.origins and (code := self.codes[self._graph.position(node)]):
            return PLACEMENTS[code]
        raise KeyError(node)

    def __iter__(self) -> Iterator[Node]:
        return compress(self._graph.nodes, self.codes)

    def __len__(self) -> int:
        return len(self.codes) - self.count("native")

    def count(self, placement: Placement) -> int:
        return self.codes.count(PLACEMENTS.index(placement))

    def mask(self, placement: Placement) -> NDArray[np.bool_]:
        """For each node of the graph, whether it is placed so."""
        return np.equal(np.frombuffer(self.codes, np.uint8), PLACEMENTS.index(placement))

    def moved(self, nodes: Iterable[Node], placement: Placement) -> Placements:
        codes = np.frombuffer(self.codes, np.uint8).copy()
        codes[np.fromiter(map(self._graph.position, nodes), np.intp)] = PLACEMENTS.index(placement)
        return Placements(self._graph, codes.tobytes())
