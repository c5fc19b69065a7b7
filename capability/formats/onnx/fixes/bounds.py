"""The least and the greatest that a tensor of integers can hold, whatever the model is given."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from capability.formats.onnx.fixes import values
from capability.graph import dtypes
from capability.graph.model import Graph, Node, Value

Bounds = tuple[float, float]

_UNBOUNDED: Bounds = (-math.inf, math.inf)
#: Every element of the result is one of the first input's.
_MOVES = frozenset({
    "Cast", "DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity",
    "Reshape", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze",
})  # fmt: skip
#: A check follows no more tensors than this.
_MOST_VISITS = 256


def bounds_of(graph: Graph, value: Value) -> Bounds:
    """Those of its type, where nothing closer can be shown."""
    known: dict[Value, Bounds] = {}

    def visit(current: Value) -> Bounds:
        if current not in known:
            least, most = known[current] = bounds_of_type(current.dtype)
            if current.array is not None and current.array.size and math.isfinite(most):
                known[current] = int(current.array.min()), int(current.array.max())
            elif len(known) < _MOST_VISITS and math.isfinite(most) and (node := graph.producers.get(current)):
                low, high = of_result(node, current, visit) if not node.domain else _UNBOUNDED
                # What passes its type's range wraps around.
                if least <= low and high <= most:
                    known[current] = low, high
        return known[current]

    return visit(value)


def largest(graph: Graph, value: Value) -> float:
    """In magnitude."""
    return max(map(abs, bounds_of(graph, value)))


def bounds_of_type(dtype: str | None) -> Bounds:
    if dtype in dtypes.INTEGERS:
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return (0, 1) if dtype == "bool" else _UNBOUNDED


def _length(value: Value, axis: int) -> float:
    dim = value.shape[axis] if value.shape and -len(value.shape) <= axis < len(value.shape) else None
    return dim if isinstance(dim, int) else math.inf


def of_result(node: Node, result: Value, visit: Callable[[Value], Bounds]) -> Bounds:
    inputs = [value for value in node.inputs if value is not None]
    if not inputs:
        return _UNBOUNDED
    if node.op in ("ArgMax", "ArgMin") or (node.op == "TopK" and result is node.output(1)):
        return 0, _length(inputs[0], node.attrs.get("axis", -1)) - 1
    if node.op in _MOVES:
        return visit(inputs[0])
    if node.op in ("Concat", "Max", "Min", "Where"):
        lows, highs = zip(*map(visit, inputs[node.op == "Where" :] or inputs), strict=True)
        return (max if node.op == "Max" else min)(lows), (min if node.op == "Min" else max)(highs)
    if node.op == "Clip" and len(inputs) == 3:
        lows, highs = zip(*map(visit, inputs[1:]), strict=True)
        return min(lows), max(highs)
    if node.op in ("CumSum", "ReduceSum") and (terms := _terms(node, inputs, result)):
        low, high = visit(inputs[0])
        return min(low, 0) * terms, max(high, 0) * terms
    if len(inputs) == 2 and node.op in ("Add", "Sub", "Mul", "Div", "Mod"):
        return _of_arithmetic(node, *visit(inputs[0]), *visit(inputs[1]))
    return _UNBOUNDED


def _terms(node: Node, inputs: list[Value], result: Value) -> int | None:
    if node.op == "ReduceSum":
        before, after = values.size(inputs[0]), values.size(result)
        return before // after if before and after else None
    axis = inputs[-1].array
    length = _length(inputs[0], int(axis.item())) if axis is not None and axis.size == 1 else math.inf
    return int(length) if math.isfinite(length) else None


def _of_arithmetic(node: Node, low: float, high: float, other_low: float, other_high: float) -> Bounds:
    if node.op == "Add":
        return low + other_low, high + other_high
    if node.op == "Sub":
        return low - other_high, high - other_low
    if node.op == "Mul":
        corners = [left * right for left in (low, high) for right in (other_low, other_high)]
        return min(corners), max(corners)
    if other_low < 1:
        return _UNBOUNDED
    if node.op == "Div":
        return min(low // other_low, 0), max(high // other_low, 0)
    return (1 - other_high if node.attrs.get("fmod") and low < 0 else 0), other_high - 1
