"""Shows which of the constants that fp16 cannot hold are attention masks and nothing else.

Each such constant is followed forwards. It is a mask if it only ever ends, negative, in a Softmax, by way of
operators under which a smaller fill does the same. An input that is an integer, or is named as a mask, is
taken to hold zeros and ones where it multiplies a fill.

Operators go by their ONNX names. Another format gives its graph in those terms.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np

from capability.checks.fp16 import beyond_fp16
from capability.fixes.samples import is_mask
from capability.graph import dtypes
from capability.graph.constant import Constant
from capability.graph.dtypes import FP16_MAX, WIDE_FLOATS
from capability.graph.model import Graph, Node, Value

#: The inputs whose elements an operator passes on unchanged.
_SELECTIONS: dict[str, slice] = {
    **dict.fromkeys(
        "Cast CastLike Expand Flatten Gather GatherElements GatherND Identity Reshape Slice Split Squeeze "
        "Tile Transpose Trilu Unsqueeze".split(),
        slice(1),
    ),
    **dict.fromkeys(("Pad", "ScatterElements", "ScatterND"), slice(0, 3, 2)),
    "Concat": slice(None),
    "Where": slice(1, 3),
}
_ARITHMETIC = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}
_ORDERS = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_TOWARDS_SOFTMAX = {*_SELECTIONS, *_ARITHMETIC, "Sum", "Div", "Neg", "Max", "Min", "Clip", "If"}
#: A fill that is scaled down further would come too near the scores.
_LEAST_SCALE = 1 / 16
#: A score that is added to a fill this large is rounded away.
_ABSORBING = {"bfloat16": 2.0**13, "float32": 2.0**29, "float64": 2.0**58}
_SMALL = 1000
_MOST_VALUES = 4


@dataclass(frozen=True)
class Masked:
    """A tensor in which some elements may hold a fill."""

    fill: float
    """The constant's magnitude."""
    factor: float
    """What the magnitude has been multiplied by; negative where it masks."""
    levels: int = 1
    """How many times one element may hold it."""
    is_bare: bool = True
    """The other elements are zeros."""
    has_scores: bool = False
    """Other terms may have been added to the fill."""


@dataclass(frozen=True)
class Masks:
    sources: Mapping[Value, float]
    """The constants that fp16 cannot hold, each with its magnitude."""
    unproved: frozenset[float]
    """The magnitudes that may be more than a mask."""
    readers: Mapping[Node, set[float]]
    ends: Mapping[Node, Masked]
    """The Softmax nodes, each with its input."""


_KNOWN: WeakKeyDictionary[Graph, Masks] = WeakKeyDictionary()


def masks_in(graph: Graph) -> Masks:
    if graph not in _KNOWN:
        _KNOWN[graph] = _Follower(graph).run()
    return _KNOWN[graph]


def before_softmax(graph: Graph, ends: Sequence[Node] | None = None) -> set[Value]:
    """The tensors that may flow into the attention scores of some nodes, or of any."""
    pending: list[Value | None] = []
    for node in graph.nodes if ends is None else ends:
        if node.op in ("Softmax", "LogSoftmax"):
            pending.append(node.input(0))
        elif node.op.endswith("Attention"):
            pending += node.inputs[3:]
    found: set[Value] = set()
    while pending:
        value = pending.pop()
        if value is None or value in found or value.dtype not in dtypes.FLOATS:
            continue
        found.add(value)
        if (producer := graph.producers.get(value)) and producer.op in _TOWARDS_SOFTMAX:
            pending += [*producer.inputs, *(result for body in producer.bodies for result in body.outputs)]
    return found


def may_hold_infinity(graph: Graph, softmax: Node) -> bool:
    """Whether another mask, of minus infinity, may reach the same scores."""
    for value in before_softmax(graph, [softmax]):
        producer = graph.producers.get(value)
        if constant := _contents(graph, value):
            if any(np.isinf(chunk).any() for chunk in constant.chunks()):
                return True
        elif producer is None or producer.op == "Log":
            return True
    return False


def _contents(graph: Graph, value: Value) -> Constant | None:
    """For the result of a ConstantOfShape, its one element."""
    producer = graph.producers.get(value)
    if producer and producer.op == "ConstantOfShape":
        return producer.attrs.get("value") or Constant("float32", (), np.zeros((), np.float32))
    return value.constant if value.binding == "stored" else None


def _oversized(graph: Graph) -> Iterator[tuple[Value, float]]:
    """But for the bounds of a Clip or of a comparison, which act the same when infinite."""

    def is_bound(node: Node, value: Value) -> bool:
        return node.op in _ORDERS or (node.op == "Clip" and node.input(0) is not value)

    used = [
        value for value, readers in graph.consumers.items() if not all(is_bound(x, value) for x in readers)
    ]
    used += (value for node in graph.nodes for body in node.bodies for value in body.outputs)
    used += (value for node in graph.nodes if node.op == "ConstantOfShape" for value in node.outputs if value)
    yield from ((value, size) for value in used if (size := abs(beyond_fp16(_contents(graph, value)))))


class _NotAMask(Exception):
    pass


class _Follower:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.masked: dict[Value, Masked] = {}
        self.numbers: dict[Value, frozenset[float] | None] = {
            value: frozenset({0.0, 1.0})
            for value in graph.inputs
            if value.dtype in dtypes.INTEGERS or is_mask(value)
        }
        self.ends: dict[Node, Masked] = {}

    def run(self) -> Masks:
        sources = dict(_oversized(self.graph))
        unproved: set[float] = set()
        readers: dict[Node, set[float]] = defaultdict(set)
        for value, fill in sources.items():
            self.masked[value], is_one_fill = self._source(value, fill)
            unproved.update([] if is_one_fill else [fill])
        for node in self.graph.nodes if sources else ():
            self._follow_numbers(node)
            read = (*node.inputs, *(value for body in node.bodies for value in body.outputs))
            if fills := {self.masked[value].fill for value in read if value in self.masked}:
                readers[node] |= fills
                try:
                    self._follow(node)
                except _NotAMask:
                    unproved |= fills
            elif (made := node.output()) in sources and made:
                readers[node].add(sources[made])
        unproved.update(self.masked[value].fill for value in self.graph.outputs if value in self.masked)
        ends = {node: masked for node, masked in self.ends.items() if masked.fill not in unproved}
        return Masks(sources, frozenset(unproved), dict(readers), ends)

    def _source(self, value: Value, fill: float) -> tuple[Masked, bool]:
        constant = _contents(self.graph, value)
        assert constant and constant.extreme
        is_bare = is_one_fill = True
        for chunk in constant.chunks():
            others = chunk[(chunk != constant.extreme) & np.isfinite(chunk)]
            is_bare &= not others.any()
            is_one_fill &= not (np.abs(others) > FP16_MAX).any()
        return Masked(fill, constant.extreme / fill, is_bare=is_bare), is_one_fill

    # The few numbers that a tensor can hold

    def _numbers_of(self, value: Value | None) -> frozenset[float] | None:
        if value is None:
            return frozenset({0.0})
        if value.dtype == "bool":
            return frozenset({0.0, 1.0})
        if value not in self.numbers:
            constant = _contents(self.graph, value) or value.constant
            array = constant.array if constant and constant.dtype != "string" else None
            self.numbers[value] = None if array is None else frozenset(map(float, np.unique(array.real)))
        return self.numbers[value]

    def _follow_numbers(self, node: Node) -> None:
        if node.domain or not (node.op in _ARITHMETIC or node.op == "Neg" or self._selects(node)):
            return
        given = []
        for value in self._selected(node) if self._selects(node) else node.inputs:
            if (numbers := self._numbers_of(value)) is None or len(numbers) > _MOST_VALUES:
                return
            given.append(numbers)
        if node.op in _ARITHMETIC and len(given) == 2:
            found = frozenset(_ARITHMETIC[node.op](*pair) for pair in product(*given))
        else:
            found = frozenset(-x if node.op == "Neg" else x for each in given for x in each)
        for value in filter(None, node.outputs):
            if value.dtype in dtypes.FLOATS or all(x >= 0 and x.is_integer() for x in found):
                self.numbers[value] = found

    def _selects(self, node: Node) -> bool:
        return node.op in _SELECTIONS and node.attrs.get("reduction", "none") == "none"

    def _selected(self, node: Node) -> list[Value | None]:
        """None stands for zeros."""
        if node.op == "Pad" and node.attrs.get("value"):
            return list(node.outputs)
        return [*node.inputs[_SELECTIONS[node.op]], *[None] * (node.op in ("Pad", "Trilu"))]

    # Fills

    def _follow(self, node: Node) -> None:
        result = node.output()
        if node.domain or result is None:
            raise _NotAMask
        if node.op in ("Shape", "Size") or (node.op == "Cast" and result.dtype == "bool"):
            return
        if node.op in ("Equal", *_ORDERS):
            self._compare(node.inputs)
        elif node.op == "Softmax":
            masked = self.ends[node] = self._joined(node.inputs)
            if masked.factor > 0 or (
                masked.has_scores and -masked.fill * masked.factor < self._absorbing(node)
            ):
                raise _NotAMask
        elif node.op == "If":
            for made, *results in zip(node.outputs, *(body.outputs for body in node.bodies), strict=False):
                if made and any(value in self.masked for value in results):
                    self.masked[made] = self._joined(results)
        elif node.op != "CastLike" or node.inputs[0] in self.masked:
            masked = self._result(node)
            if (
                result.dtype not in WIDE_FLOATS
                or masked.levels > 2
                or not _LEAST_SCALE <= abs(masked.factor) <= 1
            ):
                raise _NotAMask
            self.masked |= dict.fromkeys(filter(None, node.outputs), masked)

    def _absorbing(self, node: Node) -> float:
        return _ABSORBING.get(node.inputs[0].dtype or "", np.inf) if node.inputs[0] else np.inf

    def _result(self, node: Node) -> Masked:
        if self._selects(node):
            return self._joined(self._selected(node))
        if node.op in ("Max", "Min"):
            masked = self._joined(node.inputs)
            # The fill must win against whatever is no mask.
            if (node.op == "Min") == (masked.factor < 0) or all(x in self.masked for x in node.inputs):
                return masked
        if node.op in ("Add", "Sub", "Sum"):
            return self._summed(node)
        if node.op == "Neg":
            return _times(self._joined(node.inputs), -1)
        if node.op in ("Mul", "Div") and len(node.inputs) == 2:
            swapped = node.op == "Mul" and node.inputs[1] in self.masked
            data, other = reversed(node.inputs) if swapped else node.inputs
            numbers = None if other in self.masked else self._numbers_of(other)
            factors = set(numbers or ()) - ({0.0} if node.op == "Mul" else set())
            if len(factors) == 1 and (factor := factors.pop()):
                return _times(self._joined([data]), factor if node.op == "Mul" else 1 / factor)
        raise _NotAMask

    def _is_zero(self, value: Value | None) -> bool:
        return self._numbers_of(value) == frozenset({0.0})

    def _is_bare(self, value: Value | None) -> bool:
        return self.masked[value].is_bare if value in self.masked else self._is_zero(value)

    def _joined(self, values: Sequence[Value | None], signs: Sequence[int] | None = None) -> Masked:
        """For a tensor whose every element comes from one of these."""
        pairs = zip(values, signs or [1] * len(values), strict=True)
        parts = [_times(self.masked[value], sign) for value, sign in pairs if value in self.masked]
        if len({(part.fill, part.factor) for part in parts}) != 1:
            raise _NotAMask
        return replace(
            parts[0],
            levels=max(part.levels for part in parts),
            is_bare=all(map(self._is_bare, values)),
            has_scores=any(part.has_scores for part in parts),
        )

    def _summed(self, node: Node) -> Masked:
        joined = self._joined(node.inputs, [1, -1][: len(node.inputs)] if node.op == "Sub" else None)
        parts = [position for position, value in enumerate(node.inputs) if value in self.masked]
        others = (value for part in parts for position, value in enumerate(node.inputs) if position != part)
        return replace(
            joined,
            levels=sum(self.masked[value].levels for value in node.inputs if value in self.masked),
            has_scores=joined.has_scores or not all(map(self._is_bare, others)),
        )

    def _compare(self, values: Sequence[Value | None]) -> None:
        """Models look for their own fill, or for what is not masked."""
        if all(value in self.masked for value in values):
            if self._joined(values).has_scores:
                raise _NotAMask
            return
        numbers = next(self._numbers_of(value) for value in values if value not in self.masked)
        if not numbers or max(map(abs, numbers)) > _SMALL:
            raise _NotAMask


def _times(masked: Masked, factor: float) -> Masked:
    return replace(masked, factor=masked.factor * factor)
