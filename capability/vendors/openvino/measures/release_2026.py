"""Limits of today's OpenVINO and its NPU compiler that relate several operands or nodes."""

from __future__ import annotations

import math

from capability.checks.measures import predicate
from capability.checks.measures.singling import all_in_a_file_with
from capability.graph.dims import Dim
from capability.graph.model import Node
from capability.passes.rewiring import only_consumer, producer
from capability.passes.view import View


@predicate("flips-single-batch", "that flips an axis of a batch larger than 1", local=True)
def flips_single_batch(node: Node, view: View) -> bool | None:
    """For a Slice. Reversing all of one axis, other than the first, needs a first dimension of 1."""
    data, result, axes, steps = node.input(0), node.output(), node.input(3), node.input(4)
    if not steps or steps.array is None or steps.array.tolist() != [-1] or not axes or axes.array is None:
        return True
    if not data or not result or not data.static_shape:
        return True
    is_first = axes.array.item() % len(data.static_shape) == 0
    return is_first or data.static_shape != result.static_shape or data.static_shape[0] == 1


@predicate("pads-within-kernel", "with padding as large as its kernel", local=True)
def pads_within_kernel(node: Node, view: View) -> bool | None:
    weights, pads = node.input(1), node.attrs.get("pads")
    if not pads or not any(pads):
        return True
    if not weights or not weights.static_shape:
        return None
    kernel = weights.static_shape[2:]
    dilations = node.attrs.get("dilations") or (1,) * len(kernel)
    reach = [(size - 1) * step for size, step in zip(kernel, dilations, strict=False)]
    return all(pad <= most for pad, most in zip(pads, reach * 2, strict=False))


@predicate(
    "indices-span-other-axes", "with indices smaller than the data", rule="unsupported-shape", local=True
)
def indices_span_other_axes(node: Node, view: View) -> bool:
    data, indices = node.input(0), node.input(1)
    if not data or not indices or not data.shape or not indices.shape:
        return True
    axis = node.attrs.get("axis", 0) % len(data.shape)
    return all(
        position == axis or not isinstance(size, int) or not isinstance(other, int) or size == other
        for position, (size, other) in enumerate(zip(data.shape, indices.shape, strict=False))
    )


@predicate("not-scaled-next", "followed by a multiplication by a number", rule="unsupported-structure")
def not_scaled_next(node: Node, view: View) -> bool:
    """Looks through reshapes, as the compiler does before it folds such a factor into a pooling."""
    result = node.output()
    while reshape := only_consumer(view, result, "Identity", "Reshape", "Squeeze", "Unsqueeze"):
        result = reshape.output()
    scale = only_consumer(view, result, "Mul")
    factors = [value for value in scale.inputs if value and view.is_constant(value)] if scale else []
    return not any(factor.constant and factor.constant.size == 1 for factor in factors)


@predicate(
    "not-quantized-next",
    "straight into QuantizeLinear",
    rule="unsupported-structure",
    singles_out=all_in_a_file_with("QuantizeLinear"),
)
def not_quantized_next(node: Node, view: View) -> bool:
    """For a Cast. Two in a row become one, so the first one's input is what counts."""
    first, result = producer(view, node.input(0), "Cast") or node, node.output()
    source = first.input(0)
    if not source or not result or source.dtype not in ("int32", "int64"):
        return True
    return all(reader.op != "QuantizeLinear" for reader in view.consumers.get(result, []))


@predicate(
    "not-two-quantized-heads-of-8", "of two quantized heads of width 8", rule="unsupported-quantization"
)
def not_two_quantized_heads_of_8(node: Node, view: View) -> bool:
    """The compiler packs the two into one tile of 16, and mishandles the padding of the summed axis."""
    right = node.input(1)
    shape = right.static_shape if right and not view.is_constant(right) else None
    if (
        not shape
        or len(shape) < 3
        or not all(producer(view, value, "DequantizeLinear") for value in node.inputs)
    ):
        return True
    return math.prod(shape[:-2]) != 2 or shape[-1] != 8 or shape[-2] % 16 == 0


@predicate(
    "second-input-from-shapes", "with a shape computed from data", rule="non-constant-input", local=True
)
def second_input_from_shapes(node: Node, view: View) -> bool:
    sizes = node.input(1)
    return sizes is None or sizes.binding != "runtime"


@predicate(
    "joins-fixed-sizes", "along an axis whose size depends on the data", rule="dynamic-shape", local=True
)
def joins_fixed_sizes(node: Node, view: View) -> bool:
    sizes = (
        value.shape[node.attrs.get("axis", 0) % len(value.shape)]
        for value in node.inputs
        if value and value.shape
    )
    return not any(isinstance(size, Dim) and size.kind == "data" for size in sizes)


@predicate("model-inputs-static", "in a model with dynamic inputs", rule="dynamic-shape", local="outline")
def model_inputs_static(node: Node, view: View) -> bool:
    """Keeps a limit on data-dependent shapes from repeating what a dynamic input has already said."""
    return all(value.static_shape is not None for value in view.graph.inputs)


@predicate("branches-constant", "with a condition computed at run time", rule="unsupported-structure")
def branches_constant(node: Node, view: View) -> bool:
    return all(view.is_constant(value) for body in node.bodies for value in body.outputs)


@predicate("branches-same-rank", "with branches of different ranks", rule="dynamic-shape")
def branches_same_rank(node: Node, view: View) -> bool:
    if (condition := node.input(0)) and condition.array is not None:
        return True
    results = zip(*(body.outputs for body in node.bodies), strict=False)
    return all(len({value.rank for value in values} - {None}) <= 1 for values in results)


@predicate("splits-fixed-axis", "along a dynamic axis", rule="dynamic-shape", local=True)
def splits_fixed_axis(node: Node, view: View) -> bool:
    """For SplitToSequence. A list of sizes says how many parts there are; otherwise the axis must."""
    data, sizes = node.input(0), node.input(1)
    if not data or not data.shape or (sizes and sizes.rank):
        return True
    size = data.shape[node.attrs.get("axis", 0) % len(data.shape)]
    return isinstance(size, int) or size.kind == "unknown"


@predicate("result-rank-fixed", "with a shape input of dynamic length", rule="dynamic-shape", local=True)
def result_rank_fixed(node: Node, view: View) -> bool:
    sizes = node.input(1)
    return not sizes or not any(
        isinstance(size, Dim) and size.kind != "unknown" for size in sizes.shape or ()
    )


@predicate("inputs-of-one-type", "with inputs of different types", rule="unsupported-dtype", local=True)
def inputs_of_one_type(node: Node, view: View) -> bool:
    return len({value.dtype for value in node.inputs if value and value.dtype}) <= 1


@predicate(
    "no-batch-added-to-four-dimensions",
    "that broadcasts four dimensions into five",
    rule="unsupported-shape",
    local=True,
)
def no_batch_added_to_four_dimensions(node: Node, view: View) -> bool:
    """A first dimension of 1, on either side, is dropped without harm."""
    result = node.output()
    shape = result.static_shape if result else None
    if not shape or len(shape) != 5 or shape[0] == 1:
        return True
    shapes = (value.static_shape or () for value in node.inputs if value)
    return not any(len(each) == 4 and each[0] > 1 for each in shapes)
