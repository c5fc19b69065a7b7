"""Finds the constants that fp16 cannot hold."""

from __future__ import annotations

import numpy as np

from capability.graph.constant import Constant
from capability.graph.dtypes import FP16_MAX, WIDE_FLOATS
from capability.graph.model import Graph, Node, Value
from capability.passes.view import View

#: A bound that becomes infinite clips and compares every fp16 number as it did before.
_BOUNDS = frozenset(
    {"Clip", "Clamp", "Greater", "GreaterOrEqual", "GreaterEqual", "Less", "LessOrEqual", "LessEqual"}
    | {"GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"}
)
#: These read a tensor's shape or type, or take it as a quantization range.
_NOT_ARITHMETIC = frozenset({"Shape", "Size", "ShapeOf", "SHAPE", "FakeQuantize", "Constant", "Const"})

_POOLED = 256


def beyond_fp16(constant: Constant | None) -> float:
    """Its furthest finite value, if fp16 cannot hold that; else 0."""
    extreme = constant.extreme if constant and constant.dtype in WIDE_FLOATS else None
    return extreme if extreme is not None and abs(extreme) > FP16_MAX else 0.0


def _has_any(graph: Graph) -> bool:
    """Most models have none, which one look at the graph shows for all its views."""
    constants = [value.constant for value in graph.constants_read if value.dtype in WIDE_FLOATS]
    constants += [item for node in graph.nodes if node.attrs for item in node.attrs.values()]
    # Calling numpy costs more than a small constant's numbers do.
    small = []
    for item in constants:
        if isinstance(item, Constant) and item.dtype in WIDE_FLOATS:
            if isinstance(item.stored, np.ndarray) and item.stored.size <= _POOLED:
                small.append(item.stored)
            elif beyond_fp16(item):
                return True
    pools = (np.concatenate(small[at : at + _POOLED], axis=None) for at in range(0, len(small), _POOLED))
    return any(beyond_fp16(Constant("float64", pool.shape, pool)) for pool in pools)


def overflowing(view: View) -> dict[Node, float]:
    """The view's nodes that are fed such a constant, each with the furthest value."""
    return view.remember("fp16-overflow", lambda: _overflowing(view))


def _overflowing(view: View) -> dict[Node, float]:
    if not view.shared.remember("beyond-fp16", lambda: _has_any(view.graph)):
        return {}
    # Folded values that were too large to compute take on the worst of what they are made from.
    inherited: dict[Value, float] = {}

    def worst(node: Node) -> float:
        if node.op in _NOT_ARITHMETIC:
            return 0.0
        furthest = 0.0
        inputs = (
            node.inputs[:1] if node.op in ("Clip", "Clamp") else () if node.op in _BOUNDS else node.inputs
        )
        for value in inputs:
            if value is not None and value.binding in view.folded:
                found = beyond_fp16(value.constant) if value.constant else inherited.get(value, 0.0)
                furthest = max(furthest, found, key=abs)
        for attribute in node.attrs.values():
            if isinstance(attribute, Constant):
                furthest = max(furthest, beyond_fp16(attribute), key=abs)
        return furthest

    for node in view.graph.nodes:
        for value in node.outputs:
            if value and value.constant is None and value.dtype in WIDE_FLOATS and view.is_constant(value):
                inherited[value] = worst(node)
    return {node: furthest for node in view.nodes if (furthest := worst(node))}
