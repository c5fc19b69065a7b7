"""Groups the nodes that look alike, so that a limit is evaluated once for each group."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from itertools import filterfalse
from typing import Any, Literal, TypeVar

from msgspec.structs import astuple, replace

from capability.graph.constant import Constant
from capability.graph.model import Graph, Node, Value
from capability.passes.view import View

#: What a limit reads: the outline of a node (attributes, types, ranks, what is constant or dynamic), also its
#: sizes and values, or its place in the graph.
Reach = Literal["outline", "sizes", "graph"]

T = TypeVar("T")

_TINY = 64


class _Watched(Constant, frozen=True):
    """Notes when its numbers are looked at."""

    def __getattribute__(self, name: str) -> Any:
        if name in ("stored", "array", "extreme"):
            vars(self)["was_read"] = True
        return super().__getattribute__(name)


class _Spokesman:
    """A copy of a node that can speak for its lookalikes, on any question that leaves its weights unread."""

    def __init__(self, node: Node) -> None:
        copies = {
            value: replace(value, constant=_Watched(*astuple(value.constant)))
            for value in (*node.inputs, *node.outputs)
            if value and value.constant and _indices(value.constant) is None
        }
        self._notes = [vars(value.constant) for value in copies.values()]
        inputs, outputs = (
            tuple(x and copies.get(x, x) for x in each) for each in (node.inputs, node.outputs)
        )
        self._node = replace(node, inputs=inputs, outputs=outputs) if copies else node

    def answers(self, ask: Callable[[Node], T], nodes: Sequence[Node]) -> Iterable[tuple[T, Sequence[Node]]]:
        answer = ask(self._node)
        if sum(notes.pop("was_read", False) for notes in self._notes):
            return [(ask(node), (node,)) for node in nodes]
        return [(answer, nodes)]


class Family:
    """Nodes with the same outline."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.by_sizes: dict[int, list[Node]] = {}
        """Those that have the same sizes too, and the same short lists of integers."""
        self._spokesmen: dict[Node, _Spokesman] = {}

    def answers(
        self, ask: Callable[[Node], T], reach: Reach, singled_out: Set[Node] = frozenset()
    ) -> Iterator[tuple[T, Sequence[Node]]]:
        """Each answer to a question of this reach, with the nodes that it holds for."""
        for nodes in self.by_sizes.values() if reach == "sizes" else (self.nodes,):
            if reach == "graph" or len(nodes) == 1:
                for node in nodes:
                    yield ask(node), (node,)
                continue
            if singled_out and not singled_out.isdisjoint(nodes):
                yield from ((ask(node), (node,)) for node in filter(singled_out.__contains__, nodes))
                nodes = list(filterfalse(singled_out.__contains__, nodes))
            if nodes and reach == "outline":
                yield ask(nodes[0]), nodes
            elif nodes:
                if nodes[0] not in self._spokesmen:
                    self._spokesmen[nodes[0]] = _Spokesman(nodes[0])
                yield from self._spokesmen[nodes[0]].answers(ask, nodes)


def _indices(constant: Constant) -> bytes | None:
    """The contents of one that may hold sizes or axes. Weights differ from layer to layer."""
    if constant.dtype in ("int64", "int32", "bool") and constant.size <= _TINY and constant.array is not None:
        return constant.array.tobytes()
    return None


def _outline(value: Value) -> Hashable:
    kinds = None if value.shape is None else tuple(getattr(dim, "kind", "static") for dim in value.shape)
    granularity = value.quantization and value.quantization.granularity
    return value.dtype, kinds, value.binding, granularity, bool(value.constant and value.constant.sparse)


def _sizes(value: Value) -> Hashable:
    contents: Hashable = None
    if (constant := value.constant) is not None:
        if constant.size <= _TINY and constant.array is not None:
            contents = constant.array.tobytes()
        elif constant.dtype in ("int32", "int64") and not value.quantization:
            contents = constant
    return value.shape, value.quantization, value.variable, contents


def _attribute(value: object) -> object:
    if isinstance(value, Constant) and value.size <= _TINY and value.array is not None:
        return value.dtype, value.shape, value.varints, value.array.tobytes()
    return value


def _attributes(node: Node) -> Hashable:
    attrs = tuple(zip(node.attrs, map(_attribute, node.attrs.values()), strict=True))
    try:
        hash(attrs)
    except TypeError:
        return node
    return attrs


def signature(node: Node) -> Hashable:
    """Equal for nodes with the same outline, sizes and small values."""
    own = node.op, node.domain, node.version, _attributes(node), node.explicit, node.bodies, len(node.inputs)
    return own, *(value and (_outline(value), _sizes(value)) for value in (*node.inputs, *node.outputs))


class _Looks:
    """Numbers the outlines and the sizes of one graph's nodes, for all its views."""

    def __init__(self, graph: Graph) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._attrs: dict[int, tuple[object, int]] = {}
        """By identity, as repeated nodes have one and the same. Holding it keeps that identity its own."""
        self._looks: dict[Hashable, tuple[int, int]] = {}
        self.known: list[tuple[int, int] | None] = [None] * len(graph.nodes)
        """For the file's own nodes."""

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _of_attrs(self, node: Node) -> int:
        if (found := self._attrs.get(id(node.attrs))) is None:
            found = self._attrs[id(node.attrs)] = node.attrs, self._number(_attributes(node))
        return found[1]

    def of(self, node: Node) -> tuple[int, int]:
        attrs = self._of_attrs(node) if node.attrs else -1
        key: list[Hashable] = [
            node.op,
            node.domain,
            node.version,
            attrs,
            node.explicit,
            node.bodies,
            len(node.inputs),
        ]
        tensors = node.inputs + node.outputs
        for x in tensors:
            if x is None:
                key.append(None)
            else:
                contents = x.constant and (x.constant.sparse, x.constant.varints, _indices(x.constant))
                key += x.dtype, x.shape, x.binding, x.quantization, x.variable, contents
        if (look := self._looks.get(sizes := tuple(key))) is None:
            outline = self._number((sizes[:7], *(x and _outline(x) for x in tensors)))
            look = self._looks[sizes] = outline, len(self._looks)
        return look


def families(view: View) -> list[Family]:
    return view.lineup.facts.remember("families", lambda: _families(view))


def _families(view: View) -> list[Family]:
    looks = view.shared.remember("looks", lambda: _Looks(view.graph))
    own, position = view.graph.nodes, view.graph.position
    found: dict[int, Family] = defaultdict(Family)
    for node in view.nodes:
        if node.origins or own[at := position(node)] is not node:
            look = looks.of(node)
        else:
            look = looks.known[at] = looks.known[at] or looks.of(node)
        outline, sizes = look
        family = found[outline]
        family.nodes.append(node)
        family.by_sizes.setdefault(sizes, []).append(node)
    return list(found.values())
