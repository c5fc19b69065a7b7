"""Small operators in terms of commoner ones.

    IsNaN(x)          not (x = x)
    a ≥ b, a ≤ b      (a > b) or (a = b), and likewise; unlike not (a < b), this is false for NaN
    Max, Min, Clip    Where on a comparison, for integers
    Log1p             log w - (w - 1 - x)/w, with w = 1 + x; the second term is what rounding took from w
    Expm1             tanh(x/2) (exp(x) + 1), which does not cancel near 0
    Pow               repeated squaring, for a constant whole exponent
    Reciprocal        1 / x
    ReduceL1, L2...   ReduceSum of |x| or x², and its root
    Trilu             Where(column - row ≥ k, x, 0), or ≤ k
    CumSum            x plus itself shifted by 1, that plus itself shifted by 2, by 4...;
                      or MatMul with a triangle of ones, which is right only for finite x
    Pad               Concat of x and slices of it, to wrap, reflect or repeat the edge
    Softmax           along the last axis, between Transposes

Conditions: axes and pads are constant. CumSum's axis has a fixed size.
"""

from __future__ import annotations

import numpy as np

from capability.fixes.interface import Refusal
from capability.formats.onnx.fixes import protos, values
from capability.formats.onnx.fixes.builder import (
    END,
    Builder,
    Built,
    Operand,
    ints,
    rank_of,
    result_of,
    scalar,
    static_dim,
    tensor_at,
)
from capability.formats.onnx.fixes.recipes.conditions import only_for
from capability.graph import dtypes
from capability.graph.model import Node, Value

REDUCTIONS = tuple(
    f"Reduce{kind}" for kind in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split()
)

#: Reflecting takes a Slice for each row.
_MAX_COPIES = 16


def axes_of(node: Node, b: Builder) -> list[int] | None:
    """From the attribute or from the input, whichever this form of the operator has. None for all."""
    given = node.input(1)
    axes = b.numbers(given, "axes") if given else list(node.attrs.get("axes", ()))
    return axes if axes or node.attrs.get("noop_with_empty_axes") else None


def is_nan(node: Node, b: Builder) -> Built:
    return b.op("Not", b.op("Equal", *node.inputs, *node.inputs))


def or_equal(node: Node, b: Builder) -> Built:
    return b.op("Or", b.op(node.op.removesuffix("OrEqual"), *node.inputs), b.op("Equal", *node.inputs))


def by_selection(node: Node, b: Builder) -> Built:
    first = tensor_at(node, 0)
    if first.dtype not in dtypes.INTEGERS:
        raise Refusal("it is not on integers")
    bounds: list[tuple[str, Operand | None]]
    if node.op == "Clip":
        bounds = [("Greater", node.input(1)), ("Less", node.input(2))]
    elif node.op == "Relu":
        bounds = [("Greater", scalar(0, first))]
    else:
        bounds = [("Greater" if node.op == "Max" else "Less", other) for other in node.inputs[1:]]
    result: Operand = first
    for comparison, bound in bounds:
        if bound is not None:
            result = b.op("Where", b.op(comparison, result, bound), result, bound)
    return result


def reciprocal(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return b.op("Div", scalar(1, x), x)


def log_of_one_plus(b: Builder, x: Operand, near: Operand, like: Value) -> str:
    """`near` is x, limited to where the correction is needed and cannot be NaN."""
    one = scalar(1, like)
    rounded = b.op("Add", near, one)
    lost = b.op("Div", b.op("Sub", b.op("Sub", rounded, one), near), rounded)
    return b.op("Sub", b.op("Log", rounded if near is x else b.op("Add", x, one)), lost)


def log1p(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return log_of_one_plus(b, x, b.op("Clip", x, scalar(-0.5, x), scalar(1, x)), x)


def expm1(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return b.op(
        "Mul", b.op("Tanh", b.op("Mul", x, scalar(0.5, x))), b.op("Add", b.op("Exp", x), scalar(1, x))
    )


def power_by_squaring(node: Node, b: Builder) -> Built:
    x, given = tensor_at(node, 0), tensor_at(node, 1)
    exponents = b.contents(given, "exponent")
    if exponents.size != 1 or exponents.ndim > (x.rank or 0) or exponents.item() not in range(1, 64):
        raise Refusal("its exponent is not one whole number from 1 to 63")
    result: Operand = x
    for bit in f"{int(exponents.item()):b}"[1:]:
        result = b.op("Mul", result, result)
        if bit == "1":
            result = b.op("Mul", result, x)
    return result


def cast_like(node: Node, b: Builder) -> Built:
    attrs = {name: value for name, value in protos.stated_attrs(node).items() if b.takes("Cast", name)}
    return b.op("Cast", tensor_at(node, 0), to=protos.type_code(result_of(node).dtype), **attrs)


def room_for_squares(dtype: str | None) -> str | None:
    """In fp16 a square overflows from 256, long before its root would."""
    return "float32" if dtype in ("float16", "bfloat16") else dtype


def norm(node: Node, b: Builder) -> Built:
    x, axes = tensor_at(node, 0), axes_of(node, b)
    root = node.op == "ReduceL2"
    if root and x.dtype not in dtypes.FLOATS:
        raise Refusal("it is on integers")
    dtype = room_for_squares(x.dtype) if root else x.dtype
    wide = b.cast(x, x.dtype, dtype)
    total = b.op("Abs", wide) if node.op == "ReduceL1" else b.op("Mul", wide, wide)
    if axes != []:
        total = b.with_axes("ReduceSum", total, axes, keepdims=node.attrs["keepdims"])
    return b.cast(b.op("Sqrt", total), dtype, x.dtype) if root else total


def trilu(node: Node, b: Builder) -> Built:
    x, k = tensor_at(node, 0), node.input(1)
    upper = node.attrs["upper"]
    rows, columns = b.sizes(x)[-2:]
    keep: Operand
    if (
        isinstance(rows, int)
        and isinstance(columns, int)
        and rows * columns <= values.BUDGET
        and (not k or values.is_constant(k))
    ):
        offset = min(max(b.numbers(k, "k")[0], -rows), columns) if k else 0
        keep = ~np.tri(rows, columns, offset - 1, bool) if upper else np.tri(rows, columns, offset, bool)
    else:
        zero, one = np.array(0, np.int64), np.array(1, np.int64)
        down, across = (
            b.op("Range", zero, b.with_axes("Squeeze", b.shape([size]), [0]), one) for size in (rows, columns)
        )
        distance = b.op("Sub", across, b.with_axes("Unsqueeze", down, [1]))
        keep = b.op("Not", b.op("Less" if upper else "Greater", distance, k or zero))
    return b.op("And", keep, x) if x.dtype == "bool" else b.op("Where", keep, x, scalar(0, x))


def cumulative_sum(node: Node, b: Builder) -> Built:
    x, reverse = tensor_at(node, 0), node.attrs["reverse"]
    axis = b.numbers(tensor_at(node, 1), "axis")[0] % rank_of(x)
    length = static_dim(x, axis)
    sums: Operand = x
    if node.attrs["exclusive"] and length:
        kept = [b.slice(x, axis, reverse, length - 1 + reverse)] if length > 1 else []
        shape = b.sizes(x)
        shape[axis] = 1
        zeros = b.filled(scalar(0, x), shape)
        sums = b.concat([*kept, zeros] if reverse else [zeros, *kept], axis)
    shift = 1
    while shift < length:
        added = b.op("Add", b.slice(sums, axis, 0, length - shift), b.slice(sums, axis, shift, length))
        if reverse:
            sums = b.concat([added, b.slice(sums, axis, length - shift, length)], axis)
        else:
            sums = b.concat([b.slice(sums, axis, 0, shift), added], axis)
        shift *= 2
    return sums


def cumulative_sum_by_matmul(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    if x.dtype not in dtypes.FLOATS:
        raise Refusal("it is on integers")
    rank = rank_of(x)
    axis = b.numbers(tensor_at(node, 1), "axis")[0] % rank
    length = static_dim(x, axis)
    if length**2 > values.BUDGET:
        raise Refusal(f"its axis of {length} is too long")
    b.assume_finite(x, "one infinity or NaN turns the sums before it into NaN too")
    lower = np.tri(length, k=-node.attrs["exclusive"], dtype=protos.numpy_type(x.dtype))
    perm = list(range(rank))
    perm[axis], perm[-1] = perm[-1], perm[axis]
    return b.transpose(
        b.op("MatMul", b.transpose(x, perm), lower if node.attrs["reverse"] else lower.T), perm
    )


def all_pads(node: Node, b: Builder) -> list[int]:
    """A Pad's amounts for every axis."""
    rank, pads = rank_of(tensor_at(node, 0)), b.numbers(tensor_at(node, 1), "pads")
    if not (axes := node.input(3)):
        return pads
    full = np.zeros((2, rank), np.int64)
    full[:, b.numbers(axes, "axes")] = ints(pads).reshape(2, -1)
    return [int(amount) for amount in full.reshape(-1)]


@only_for(lambda node: node.attrs.get("mode") != "constant")
def pad_by_slices(node: Node, b: Builder) -> Built:
    x, pads, mode = tensor_at(node, 0), all_pads(node, b), node.attrs["mode"]
    result: Operand = x
    for axis, (before, after) in enumerate(zip(pads, pads[rank_of(x) :], strict=False)):
        size = (x.shape or ())[axis]
        most = _MAX_COPIES if mode != "wrap" else size if isinstance(size, int) else END
        if min(before, after) < 0 or max(before, after) > most:
            raise Refusal("it crops, or pads by too much")
        head: list[tuple[int, int]]
        if mode == "wrap":
            head, tail = [(-before, END)] * bool(before), [(0, after)] * bool(after)
        elif mode == "edge":
            head, tail = [(0, 1)] * before, [(-1, END)] * after
        else:
            head = [(start, start + 1) for start in range(before, 0, -1)]
            tail = [(-start - 1, -start) for start in range(1, after + 1)]
        pieces = {span: b.slice(result, axis, *span) for span in (*head, *tail)}
        result = b.concat([*map(pieces.__getitem__, head), result, *map(pieces.__getitem__, tail)], axis)
    return result


def along_the_last_axis(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    perm, axis = list(range(rank_of(x))), node.attrs["axis"]
    perm[axis], perm[-1] = perm[-1], perm[axis]
    return b.transpose(b.op(node.op, b.transpose(x, perm), axis=len(perm) - 1), perm)
