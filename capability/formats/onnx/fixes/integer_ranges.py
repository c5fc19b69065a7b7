"""The int64 tensors that are known to fit in int32, on every input that the model runs on.

Beside what `bounds` shows, three things are taken as given: an index lies within its table, no axis has more
than 2**24 elements nor a tensor 2**31, and an input that is named as a mask holds zeros and ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from capability.fixes.samples import is_mask
from capability.formats.onnx.fixes.bounds import Bounds, bounds_of_type, of_result
from capability.graph import dtypes
from capability.graph.model import Graph, Node, Value

INT32 = np.iinfo(np.int32)
_AXIS = 1 << 24
_INDEX: Bounds = (-(1 << 30), 1 << 30)
#: The position of the indices.
_LOOKUPS = dict.fromkeys(("Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"), 1)
#: The result holds all the elements of the first input, or of every input.
_WHOLE = frozenset(
    {"Cast", "Expand", "Flatten", "Identity", "Reshape", "Squeeze", "Tile", "Transpose", "Unsqueeze"}
)
_PARTS = frozenset({"Gather", "Slice", "Split"})
#: The outputs that are positions or sizes.
_POSITIONS = {
    "ArgMax": 0,
    "ArgMin": 0,
    "NonMaxSuppression": 0,
    "NonZero": 0,
    "Shape": 0,
    "TopK": 1,
    "Unique": 1,
}
_COUNTS = {"MaxPool": 1, "Size": 0}

_KNOWN: WeakKeyDictionary[Graph, frozenset[Value]] = WeakKeyDictionary()


def fitting(graph: Graph) -> frozenset[Value]:
    if graph not in _KNOWN:
        bounds = _forwards(graph, {value: (0, 1) for value in graph.inputs if is_mask(value)})
        bounds = _forwards(graph, _from_uses(graph, bounds))
        _KNOWN[graph] = frozenset(
            value for value, (least, most) in bounds.items() if INT32.min <= least and most <= INT32.max
        )
    return _KNOWN[graph]


def _forwards(graph: Graph, given: dict[Value, Bounds]) -> dict[Value, Bounds]:
    known: dict[Value, Bounds] = {}

    def visit(value: Value) -> Bounds:
        if value not in known:
            known[value] = _common(_stored(value), given.get(value))
        return known[value]

    for value in graph.inputs:
        visit(value)
    for node in graph.nodes:
        for value in filter(None, node.inputs):
            visit(value)
        for position, made in enumerate(node.outputs):
            if made and made.dtype in dtypes.INTEGERS and not node.domain:
                least, most = bounds_of_type(made.dtype)
                for low, high in _of_result(node, position, made, known):
                    # What passes its type's range wraps around.
                    if least <= low and high <= most:
                        known[made] = _common(visit(made), (low, high))
    return known


def _stored(value: Value) -> Bounds:
    if value.dtype in dtypes.INTEGERS and value.constant and (extreme := value.constant.extreme) is not None:
        array = value.array
        return (-abs(extreme), abs(extreme)) if array is None else (int(array.min()), int(array.max()))
    return (0, 0) if value.static_shape and 0 in value.static_shape else bounds_of_type(value.dtype)


def _common(bounds: Bounds, other: Bounds | None) -> Bounds:
    return bounds if other is None else (max(bounds[0], other[0]), min(bounds[1], other[1]))


def _of_result(node: Node, position: int, result: Value, known: dict[Value, Bounds]) -> Iterator[Bounds]:
    yield of_result(node, result, known.__getitem__)
    inputs = [value for value in node.inputs if value]
    ends = [end for value in inputs for end in known[value]]
    if position >= _POSITIONS.get(node.op, len(node.outputs)):
        yield 0, _AXIS
    elif position >= _COUNTS.get(node.op, len(node.outputs)):
        yield 0, INT32.max
    elif node.op in ("Mul", "ReduceProd") and all(value.binding == "dynamic-shapes" for value in inputs):
        # A product of sizes counts some tensor's elements.
        if all(0 <= end <= INT32.max for end in ends):
            yield 0, INT32.max
    elif node.op in ("CumSum", "ReduceSum") and inputs:
        low, high = known[inputs[0]]
        terms = _AXIS if node.op == "CumSum" else INT32.max
        yield min(low, 0) * terms, max(high, 0) * terms
    elif node.op == "ConstantOfShape" and (fill := node.attrs.get("value")) and fill.extreme is not None:
        yield fill.extreme, fill.extreme
    elif (
        node.op in ("Abs", "Neg", "Div", "Relu", "Sign", "Trilu", "ReduceMax", "ReduceMin", "TopK") and inputs
    ):
        furthest = max(map(abs, known[inputs[0]]))
        yield -furthest, furthest
    elif node.op in ("Range", "Pad", "ScatterND", "ScatterElements") and ends and not _reduces(node):
        yield min(0, *ends), max(0, *ends)


def _reduces(node: Node) -> bool:
    return bool(node.attrs.get("reduction", "none") != "none")


def _from_uses(graph: Graph, known: dict[Value, Bounds]) -> dict[Value, Bounds]:
    """The bounds that follow from how a tensor is used, together with those that are known."""
    found = dict(known)
    indices: set[Value] = set()
    # Narrowing these changes nothing, whatever else they hold: only indices are taken from them.
    idle: set[Value] = set()
    results = {
        *graph.outputs,
        *(value for node in graph.nodes for body in node.bodies for value in body.outputs),
    }

    def as_index(node: Node, value: Value) -> bool:
        if node.domain or node.subgraph:
            return False
        if node.op in _LOOKUPS and node.input(_LOOKUPS[node.op]) is value:
            return True
        if node.op in ("Add", "Sub"):
            others = [known[each] for each in node.inputs if each and each is not value]
            is_near = bool(others) and all(abs(end) <= 4 * _AXIS for each in others for end in each)
            return is_near and node.output() in indices
        moves = node.op == "Concat" or (node.op in _WHOLE and node.input(0) is value)
        return moves and (made := node.output()) in indices and made is not None and made.dtype == value.dtype

    def is_harmless(node: Node, value: Value) -> bool:
        passes = node.op in _WHOLE | _PARTS and node.input(0) is value
        return node.op in ("Shape", "Size") or (
            passes and all(x in indices or x in idle for x in node.outputs)
        )

    made = (value for node in reversed(graph.nodes) for value in node.outputs if value)
    for value in (*made, *graph.inputs):
        if value.dtype in dtypes.INTEGERS:
            readers = graph.consumers.get(value, [])
            if any(as_index(node, value) for node in readers):
                indices.add(value)
            elif value not in results and all(is_harmless(node, value) for node in readers):
                idle.add(value)
            else:
                continue
            found[value] = _common(known.get(value, _INDEX), _INDEX)
    return found
