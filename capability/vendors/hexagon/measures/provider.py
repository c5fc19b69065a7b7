"""Limits of ONNX Runtime's QNN provider that relate several operands or nodes."""

from __future__ import annotations

import math

import numpy as np

from capability.checks.measures import measure, predicate
from capability.graph.dtypes import NUMPY
from capability.graph.model import Node
from capability.passes.rewiring import producer
from capability.passes.view import View

#: With the letters renamed in order of appearance.
_OTHER_PRODUCTS = frozenset({"abcd,aceb->aced", "abcd,aecb->aecd", "abcd,bed->abce", "abcd,ced->abce"})


@predicate("qnn-einsum", "with this equation", local=True)
def einsum_is_a_product(node: Node, view: View) -> bool:
    """A batched matrix product whose second operand may be transposed, or one of a few attention layouts."""
    equation = str(node.attrs.get("equation", "")).replace(" ", "")
    letters = dict.fromkeys(filter(str.isalpha, equation))
    renamed = equation.translate({ord(letter): ord("a") + index for index, letter in enumerate(letters)})
    if renamed in _OTHER_PRODUCTS:
        return True
    operands, _, result = equation.partition("->")
    left, _, right = operands.partition(",")
    if not (left + right + result).isalpha() or not 2 <= len(left) == len(right) == len(result):
        return False
    batch, rows, inner, columns = left[:-2], left[-2], left[-1], result[-1]
    return result == batch + rows + columns and right in (batch + inner + columns, batch + columns + inner)


@predicate("outside-weight-first-rms-norm", "in `weight * (x * rsqrt(...))`", rule="unsupported-structure")
def outside_weight_first_rms_norm(node: Node, view: View) -> bool:
    """For a Reciprocal. The compiler's own RMS norm rewrite matches only this order of operands."""
    root = producer(view, node.input(0), "Sqrt")
    add = root and producer(view, root.input(0), "Add")
    mean = add and producer(view, add.input(0), "ReduceMean")
    square = mean and producer(view, mean.input(0), "Pow")
    x, result = square.input(0) if square else None, node.output()
    if not mean or not x or not x.rank or not result or not _reduces_last_axis(mean, x.rank):
        return True
    normalized = [
        n.output() for n in view.consumers.get(result, []) if n.op == "Mul" and n.inputs == (x, result)
    ]
    return not any(
        scale.op == "Mul" and (weight := scale.input(0)) and view.is_constant(weight)
        for value in normalized
        if value
        for scale in view.consumers.get(value, [])
    )


def _reduces_last_axis(mean: Node, rank: int) -> bool:
    return mean.stated_axes() in ([-1], [rank - 1])


@predicate("reduces-first-axis", "over other axes than the first", local=True)
def reduces_first_axis(node: Node, view: View) -> bool:
    data = node.input(0)
    return bool(data and data.rank and any(axis % data.rank == 0 for axis in node.stated_axes()))


@predicate("equal-strides", "with unequal strides", local=True)
def equal_strides(node: Node, view: View) -> bool:
    return len(set(node.attrs.get("strides") or ())) <= 1


@measure("unquantized-dtypes", "with tensors of type {}", rule="unsupported-dtype", local="outline")
def unquantized_dtypes(node: Node, view: View) -> tuple[str, ...]:
    """Of the run-time tensors and the first input, leaving out those that stand for real numbers."""
    tensors = [node.input(0), *(v for v in node.inputs if v and not view.is_constant(v)), *node.outputs]
    return tuple(sorted({v.dtype for v in tensors if v and v.dtype and not v.quantization}))


@predicate("keeps-batch-and-channels", "of the batch or the channels", local=True)
def keeps_batch_and_channels(node: Node, view: View) -> bool:
    data, result = node.input(0), node.output()
    before, after = data and data.static_shape, result and result.static_shape
    return not before or not after or before[:2] == after[:2]


@predicate("branches-same-shape", "with branches of different shapes", rule="unsupported-shape")
def branches_same_shape(node: Node, view: View) -> bool:
    return len({tuple(value.shape for value in body.outputs) for body in node.bodies}) <= 1


@predicate(
    "branches-own-their-constants", "whose branch reads an outer constant", rule="unsupported-structure"
)
def branches_own_their_constants(node: Node, view: View) -> bool:
    """What is folded inside a branch becomes a constant of that branch."""
    kept = view.remember("kept-originals", lambda: {each for n in view.nodes for each in n.originals})
    for body in node.bodies:
        own = {*body.initializers, *(value for inner in body.nodes for value in inner.outputs)}
        read = (value for inner in body.nodes if inner in kept for value in inner.inputs if value)
        if any(view.is_constant(value) and value not in own for value in read):
            return False
    return True


@predicate("bodies-store-no-weights", "with weights inside a branch", rule="unsupported-structure")
def bodies_store_no_weights(node: Node, view: View) -> bool:
    constants = (value.constant for body in node.bodies for value in body.initializers if value.constant)
    return all(
        each.size * (np.dtype(each.dtype).itemsize if each.dtype in NUMPY else 1) < 128 for each in constants
    )


@predicate(
    "scales-finite", "with an infinite quantization scale", rule="unsupported-quantization", local=True
)
def scales_finite(node: Node, view: View) -> bool:
    tensors = [value for value in node.inputs + node.outputs if value]
    scales = [scale for value in tensors if value.quantization for scale in value.quantization.scales]
    stated = node.input(1) if node.op in ("QuantizeLinear", "DequantizeLinear") else None
    if stated and stated.array is not None and stated.array.size == 1:
        scales.append(stated.array.item())
    return all(map(math.isfinite, scales))


@predicate(
    "second-operand-is-centred",
    "with an asymmetric second operand",
    rule="unsupported-quantization",
    local=True,
)
def second_operand_is_centred(node: Node, view: View) -> bool:
    second = node.input(1)
    return not (second and second.quantization) or set(second.quantization.zero_points) == {1 << 15}


@predicate("windows-start-inside", "with a last window that starts in the padding", local=True)
def windows_start_inside(node: Node, view: View) -> bool:
    """Rounding the output size up can add a window that sees none of the input. Opset 22 drops it."""
    data, kernel = node.input(0), node.attrs.get("kernel_shape", ())
    if not node.attrs.get("ceil_mode") or not data or not data.static_shape:
        return True
    strides = node.attrs.get("strides") or (1,) * len(kernel)
    pads = node.attrs.get("pads") or (0,) * 2 * len(kernel)
    axes = zip(data.static_shape[2:], kernel, strides, pads, pads[len(kernel) :], strict=False)
    return all(
        math.ceil((size + before + after - width) / stride) * stride < size + before
        for size, width, stride, before, after in axes
        if stride > 0
    )


@predicate("scales-exact", "with scales that do not give whole sizes", local=True)
def scales_exact(node: Node, view: View) -> bool:
    data, scales = node.input(0), node.input(2)
    if not data or not data.static_shape or not scales or scales.array is None:
        return True
    if scales.array.size != len(data.static_shape):
        return True
    sizes = scales.array * data.static_shape
    return bool((abs(sizes - sizes.round()) < 1e-3).all())


@predicate("codes-not-from-a-cast", "of integers that a Cast made", rule="unsupported-structure")
def codes_not_from_a_cast(node: Node, view: View) -> bool:
    return not producer(view, node.input(0), "Cast")
