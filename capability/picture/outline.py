"""A graph's nodes as a tree of the user's modules, with long lists cut into runs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from capability.graph.model import Graph, Node, Value

#: A module with more children is cut into `_RUNS` runs, and so is each of those.
_MOST_CHILDREN = 16
_RUNS = 6
_DEEPEST = 12

ScopePath = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Stretch:
    """Nodes that follow one another. Being in order, the parts of one level never form a circle."""

    start: int
    end: int
    module: str = ""
    """Its name within the module that holds it. A run has none."""
    children: tuple[Stretch, ...] = ()
    """A single node has none."""

    def walk(self) -> Iterator[Stretch]:
        yield self
        for child in self.children:
            yield from child.walk()

    def members(self) -> Iterator[Stretch]:
        """Its modules and nodes, whatever runs they are in."""
        for child in self.children:
            yield from child.members() if child.children and not child.module else [child]


class Outline:
    def __init__(self, graph: Graph, scopes: Sequence[str | None], kept: Collection[Node]) -> None:
        """`scopes` are by node. What computes only constants or sizes is left out, unless `kept`."""
        pairs = [
            pair for pair in zip(graph.nodes, scopes, strict=True) if _computes(pair[0]) or pair[0] in kept
        ]
        pairs = pairs or list(zip(graph.nodes, scopes, strict=True))
        self.nodes = [node for node, _ in pairs]
        self.writers = {x: at for at, node in enumerate(self.nodes) for x in node.outputs if x}
        self.reads: list[list[tuple[int, Value]]] = [
            [(self.writers[x], x) for x in _read_by(node) if x in self.writers] for node in self.nodes
        ]
        """For each node: the tensors that it takes from others, each with its writer's position."""
        self._paths = _filled([_path(node, scope) for node, scope in pairs])
        changes = [0] * (len(self.nodes) + 1)
        for reader, read in enumerate(self.reads):
            for writer, _ in read:
                changes[writer + 1] += 1
                changes[reader + 1] -= 1
        self._crossing = list(accumulate(changes))
        self.root = Stretch(0, len(self.nodes), children=self._children(0, len(self.nodes), 0))

    def _children(self, start: int, end: int, depth: int) -> tuple[Stretch, ...]:
        parts: list[Stretch] = []
        for name, group in groupby(range(start, end), lambda at: self._paths[at][depth : depth + 1]):
            members = list(group)
            if not name or len(members) == 1:
                parts += (Stretch(at, at + 1, ".".join(self._paths[at][depth:])) for at in members)
                continue
            first, last, inner = members[0], members[-1] + 1, depth + 1
            while (step := self._paths[first][inner : inner + 1]) and all(
                self._paths[at][inner : inner + 1] == step for at in members
            ):
                inner += 1
            module = ".".join(self._paths[first][depth:inner])
            parts.append(Stretch(first, last, module, self._children(first, last, inner)))
        return self._in_runs(parts)

    def _in_runs(self, parts: Sequence[Stretch]) -> tuple[Stretch, ...]:
        """Cuts at about equal distances, where the fewest tensors cross."""
        if len(parts) <= _MOST_CHILDREN:
            return tuple(parts)
        count = min(_RUNS, -(-len(parts) // (_MOST_CHILDREN - 4)))
        reach = len(parts) // count // 3
        cuts = [
            min(
                range(at - reach, at + reach + 1), key=lambda x: (self._crossing[parts[x].start], abs(x - at))
            )
            for at in (number * len(parts) // count for number in range(1, count))
        ]
        runs = (parts[first:last] for first, last in pairwise([0, *cuts, len(parts)]))
        return tuple(Stretch(run[0].start, run[-1].end, children=self._in_runs(run)) for run in runs)


def _computes(node: Node) -> bool:
    return any(value and value.binding == "runtime" for value in node.outputs)


def _read_by(node: Node) -> list[Value]:
    results = (value for body in node.bodies for value in body.outputs)
    return list(dict.fromkeys(filter(None, (*node.inputs, *results))))


def _path(node: Node, scope: str | None) -> ScopePath | None:
    """A number stays with its list: `layers.0`."""
    names = re.findall(r"[^./]+(?:\.\d+(?![^./]))?", scope or "")[:_DEEPEST]
    return tuple(names) or ((node.subgraph,) if node.subgraph else None)


def _filled(paths: Sequence[ScopePath | None]) -> list[ScopePath]:
    """A node that an optimiser made has no module, and would split the one around it in two."""

    def latest(last: ScopePath | None, path: ScopePath | None) -> ScopePath | None:
        return path or last

    before, after = accumulate(paths, latest), reversed(list(accumulate(reversed(paths), latest)))
    return [path or _shared(a or (), b or ()) for path, a, b in zip(paths, before, after, strict=True)]


def _shared(one: ScopePath, other: ScopePath) -> ScopePath:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return one[: next(differing, min(len(one), len(other)))]
