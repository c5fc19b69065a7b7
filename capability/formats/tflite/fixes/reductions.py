"""Reductions and the operators built on them, spelled with more common ones.

    SUM(x)               ->  MEAN(x) * n
    MEAN(x)              ->  a MEAN for each run of reduced axes, in a batch of 1
    REDUCE_MAX(x)        ->  MAX_POOL_2D over each run of reduced axes
    REDUCE_MIN(x)        ->  -REDUCE_MAX(-x)
    ARG_MAX(x) in int64  ->  CAST(ARG_MAX(x) in int32), and ARG_MIN alike
    LOG_SOFTMAX(x)       ->  d - LOG(SUM(EXP(d))), with d = x - REDUCE_MAX(x)
    SOFTMAX(x, beta)     ->  SOFTMAX(x * beta)
    L2_NORMALIZATION(x)  ->  x / MAXIMUM(SQRT(SUM(x * x)), 1e-6)
    CUMSUM(x)            ->  log2(n) rounds that add what lies 1, 2, 4, ... places back

CUMSUM is not made a product with a triangle of ones, which would spread NaN and infinity backwards.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from itertools import groupby

from capability.fixes.interface import Refusal
from capability.formats.tflite.fixes.draft import Draft, numbers_of, required, shape_of, size_of, sizes_of
from capability.formats.tflite.fixes.moving import concatenate, moved, pad, take
from capability.graph.model import Node, Value

# What LiteRT's kernel divides by at least.
_SMALLEST_NORM = 1e-6


def axes_of(node: Node) -> set[int]:
    if not (rank := len(shape_of(required(node.input(0))))):
        raise Refusal("its input is a scalar")
    return {axis % rank for axis in numbers_of(node.input(1))}


def reduced(draft: Draft, op: str, x: Value, axes: Collection[int], like: Value | None = None) -> Value:
    shape = tuple(1 if axis in axes else dim for axis, dim in enumerate(shape_of(x)))
    return draft.add(op, [x, draft.literal(sorted(axes))], draft.like(like or x, shape), keep_dims=True)


def is_sum(node: Node) -> bool:
    return node.op == "SUM"


def sum_to_mean(draft: Draft) -> None:
    x, axes = draft.operand(), axes_of(draft.node)
    if not (count := math.prod(size_of(shape_of(x)[axis]) for axis in axes)):
        raise Refusal("its input is empty")
    draft.finish(draft.apply("MUL", reduced(draft, "MEAN", x, axes), count))


def finds_wide_index(node: Node) -> bool:
    return node.op in ("ARG_MAX", "ARG_MIN") and required(node.output()).dtype == "int64"


def find_narrow_index(draft: Draft) -> None:
    """Every index fits, since the format's dimensions are int32."""
    node, result = draft.node, draft.result
    index = draft.add(node.op, node.inputs, Value("", "int32", result.shape), output_type="INT32")
    draft.add("CAST", [index], result)


def is_mean(node: Node) -> bool:
    return node.op == "MEAN"


def mean_of_rows(draft: Draft) -> None:
    x, axes = required(draft.node.input(0)), axes_of(draft.node)
    sizes = sizes_of(x)
    runs = [
        (is_reduced, math.prod(sizes[axis] for axis in run))
        for is_reduced, run in groupby(range(len(sizes)), axes.__contains__)
    ]
    count = sum(is_reduced for is_reduced, _ in runs)
    if count > 1 and x.dtype != "float32":
        raise Refusal("its axes are not next to one another, and a mean in between would be rounded")
    before, after = 1, math.prod(sizes)
    if not (count and after):
        raise Refusal("it averages nothing")
    for is_reduced, length in runs:
        after //= length
        if not is_reduced:
            before *= length
            continue
        shape, axis = ((1, 1, before, length), 3) if after == 1 else ((1, before, length, after), 2)
        if shape == sizes and count == 1:
            raise Refusal("it is in that form already")
        x = reduced(draft, "MEAN", draft.reshape(x, shape), [axis], draft.result)
    draft.finish(x)


def is_extremum(node: Node) -> bool:
    return node.op in ("REDUCE_MAX", "REDUCE_MIN")


def extremum_to_pool(draft: Draft) -> None:
    x, axes, is_minimum = moved(draft), axes_of(draft.node), draft.node.op == "REDUCE_MIN"
    if x.dtype != "float32" and not x.quantization:
        raise Refusal(f"MAX_POOL_2D has no kernel for {x.dtype}")
    if is_minimum:
        x = draft.apply("MUL", draft.as_float(x), -1)
    before, after = 1, math.prod(sizes := sizes_of(x))
    for is_reduced, run in groupby(range(len(sizes)), axes.__contains__):
        length = math.prod(sizes[axis] for axis in run)
        after //= length
        if not is_reduced:
            before *= length
        elif length > 1:
            window = {"filter_height": 1, "filter_width": length, "stride_h": 1, "stride_w": 1}
            image, pooled = draft.reshape(x, (1, before, length, after)), draft.like(x, (1, before, 1, after))
            x = draft.add(
                "MAX_POOL_2D", [image], pooled, padding="VALID", fused_activation_function="NONE", **window
            )
    draft.finish(draft.apply("MUL", x, -1) if is_minimum else x)


def is_normalization(node: Node) -> bool:
    return node.op in ("LOG_SOFTMAX", "L2_NORMALIZATION") or (
        node.op == "SOFTMAX" and node.attrs.get("beta", 1) != 1
    )


def spell_out_normalization(draft: Draft) -> None:
    node, x = draft.node, draft.operand()
    if not x.rank or node.attrs.get("fused_activation_function", "NONE") != "NONE":
        raise Refusal("it does more than normalize an axis")
    last = [x.rank - 1]
    if node.op == "SOFTMAX":
        result = draft.add("SOFTMAX", [draft.apply("MUL", x, node.attrs["beta"])], draft.like(x), beta=1.0)
    elif node.op == "LOG_SOFTMAX":
        shifted = draft.apply("SUB", x, reduced(draft, "REDUCE_MAX", x, last))
        total = reduced(draft, "SUM", draft.apply("EXP", shifted), last)
        result = draft.apply("SUB", shifted, draft.apply("LOG", total))
    else:
        norm = draft.apply("SQRT", reduced(draft, "SUM", draft.apply("MUL", x, x), last))
        result = draft.apply("DIV", x, draft.apply("MAXIMUM", _SMALLEST_NORM, norm))
    draft.finish(result)


def is_running_sum(node: Node) -> bool:
    return node.op == "CUMSUM"


def running_sum_to_additions(draft: Draft) -> None:
    node, x = draft.node, draft.operand()
    axis, backwards = min(axes_of(node)), bool(node.attrs.get("reverse"))
    sizes = sizes_of(x)
    length = sizes[axis]
    x = draft.reshape(x, (1, math.prod(sizes[:axis]), length, math.prod(sizes[axis + 1 :])))
    order = slice(None, None, -1 if backwards else 1)

    def part(start: int, stop: int) -> Value:
        """Counted in the direction of the sum."""
        return take(draft, x, 2, sorted(range(length)[order][start:stop]))

    if node.attrs.get("exclusive"):
        x = pad(draft, part(0, length - 1), 2, int(not backwards), int(backwards))
    for reach in (1 << bit for bit in range((length - 1).bit_length())):
        sums = draft.apply("ADD", part(reach, length), part(0, length - reach))
        x = concatenate(draft, [part(0, reach), sums][order], 2)
    draft.finish(x)
