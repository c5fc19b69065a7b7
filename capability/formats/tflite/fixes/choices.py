"""Choose between two tensors without SELECT, or with the other one.

    SELECT, with no broadcasting    <->  SELECT_V2
    SELECT(c, a, b) on int32         ->  CAST(c) * a + (1 - CAST(c)) * b
    SELECT(c, a, b), c stored        ->  a slice of a or of b for each run of c, concatenated
    SELECT(x > t, f(x), g(x))        ->  f(MAXIMUM(x, t)) + g(MINIMUM(x, t)), if f(t) = g(t) = 0

The last is how Keras writes SELU, and ELU with another alpha. Floats are not multiplied by 0 and 1, which
would let a NaN or an infinity through from the side that is not chosen.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from capability.fixes.interface import Refusal
from capability.formats.tflite.fixes.draft import (
    Draft,
    contents_of,
    required,
    shape_of,
    sizes_of,
    stored_number,
)
from capability.formats.tflite.fixes.moving import MAX_PIECES, concatenate, filled, moved, take
from capability.graph.model import Graph, Node, Value
from capability.graph.sizes import broadcast

_OTHER_SELECT = {"SELECT": "SELECT_V2", "SELECT_V2": "SELECT"}
#: Whether it is true where its first operand is the larger.
_ABOVE = {"GREATER": True, "GREATER_EQUAL": True, "LESS": False, "LESS_EQUAL": False}
_STEPS: dict[str, Callable[..., Any]] = {
    **{"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide, "NEG": np.negative},
    **{"EXP": np.exp, "TANH": np.tanh, "ELU": lambda x: x if x > 0 else np.expm1(x)},
}


def is_select(node: Node) -> bool:
    return node.op in _OTHER_SELECT


def swap_select(draft: Draft) -> None:
    _check_alike(draft.node)
    draft.add(_OTHER_SELECT[draft.node.op], draft.node.inputs, draft.result)


def _check_alike(select: Node) -> None:
    if len({sizes_of(required(value)) for value in select.inputs}) > 1:
        raise Refusal("SELECT and SELECT_V2 broadcast differently")


def selects_integers(node: Node) -> bool:
    return is_select(node) and required(node.output()).dtype == "int32"


def weigh_integers(draft: Draft) -> None:
    condition, a, b = map(required, draft.node.inputs)
    if draft.result.quantization or (draft.node.op == "SELECT" and condition.rank != a.rank):
        raise Refusal("it does not choose between plain integers one by one")

    def apply(op: str, x: Value, y: Value) -> Value:
        output = Value("", "int32", broadcast(shape_of(x), shape_of(y)))
        return draft.add(op, [x, y], output, fused_activation_function="NONE")

    chosen = draft.add("CAST", [condition], Value("", "int32", condition.shape))
    others = apply("SUB", draft.literal([1]), chosen)
    draft.finish(apply("ADD", apply("MUL", chosen, a), apply("MUL", others, b)))


def has_stored_mask(node: Node) -> bool:
    return is_select(node) and required(node.input(0)).binding == "stored"


def mask_to_slices(draft: Draft) -> None:
    mask, sizes = required(draft.node.input(0)), sizes_of(draft.result)
    if draft.node.op == "SELECT" and mask.rank != len(sizes):
        raise Refusal("its mask is not one for each element")
    chosen = np.broadcast_to(contents_of(mask), sizes)
    # Leading axes along which it repeats, such as the heads of attention, are sliced all at once.
    while chosen.ndim and (not chosen.strides[0] or (chosen == chosen[0]).all()):
        chosen = chosen[0]
    flat, rows = chosen.reshape(-1), math.prod(sizes) // chosen.size
    cuts = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    if len(cuts) >= MAX_PIECES:
        raise Refusal(f"it would take {len(cuts) + 1:,} slices")

    @cache
    def whole(position: int) -> Value:
        return draft.reshape(moved(draft, position), (1, 1, rows, flat.size))

    def piece(start: int, stop: int) -> Value:
        position = 1 if flat[start] else 2
        x = required(draft.node.input(position))
        if sizes_of(x) == sizes:
            return take(draft, whole(position), 3, range(start, stop))
        return filled(draft, (1, 1, rows, stop - start), moved(draft, position))

    draft.finish(
        concatenate(draft, [piece(*bounds) for bounds in pairwise([0, *cuts.tolist(), flat.size])], 3)
    )


def may_be_piecewise(node: Node) -> bool:
    x = node.input(1)
    return (is_select(node) or node.op in _ABOVE) and x is not None and x.dtype == "float32"


def pieces_of(graph: Graph, node: Node) -> tuple[Node, ...]:
    """A comparison, the steps of both pieces, and the SELECT; none if the nodes here do something else."""
    select = node if is_select(node) else graph.consumers[required(node.output())][0]
    if not is_select(select):
        return ()
    comparison = graph.producers.get(required(select.input(0)))
    if not comparison or comparison.op not in _ABOVE:
        return ()
    x, threshold = comparison.input(0), stored_number(graph, comparison.input(1))
    if x is None or threshold is None or x.dtype != "float32" or x.rank != required(select.output()).rank:
        return ()
    first, second = (_steps(graph, x, select.input(position)) for position in (1, 2))
    if first is None or second is None or any(_at(graph, each, threshold) for each in (first, second)):
        return ()
    nodes = dict.fromkeys((comparison, *first, *second, select))
    inner = [required(each.output()) for each in nodes if each is not select]
    is_closed = all(x not in graph.outputs and nodes.keys() >= set(graph.consumers[x]) for x in inner)
    return tuple(nodes) if is_closed else ()


def add_pieces(draft: Draft) -> None:
    comparison, select = draft.replaced[0], draft.node
    x, threshold = required(comparison.input(0)), stored_number(draft.graph, comparison.input(1))
    assert threshold is not None
    pieces = []
    for position, above in ((1, _ABOVE[comparison.op]), (2, not _ABOVE[comparison.op])):
        value = draft.apply("MAXIMUM" if above else "MINIMUM", threshold, x)
        for step in _steps(draft.graph, x, select.input(position)) or ():
            numbers = [stored_number(draft.graph, each) for each in step.inputs]
            value = draft.apply(step.op, *(value if number is None else number for number in numbers))
        pieces.append(value)
    draft.finish(draft.apply("ADD", *pieces))


def _steps(graph: Graph, x: Value, value: Value | None) -> list[Node] | None:
    """The nodes that compute `value` from x and single stored numbers."""
    steps: list[Node] = []
    while value is not x:
        node = graph.producers.get(required(value))
        if not node or node.op not in _STEPS:
            return None
        others = [each for each in node.inputs if stored_number(graph, each) is None]
        if len(others) != 1 or node.attrs.get("fused_activation_function", "NONE") != "NONE":
            return None
        steps.append(node)
        (value,) = others
    return steps[::-1]


def _at(graph: Graph, steps: Sequence[Node], x: float) -> float:
    value = np.float32(x)
    with np.errstate(all="ignore"):
        for step in steps:
            numbers = [stored_number(graph, each) for each in step.inputs]
            value = _STEPS[step.op](*(value if each is None else np.float32(each) for each in numbers))
    return float(value)
