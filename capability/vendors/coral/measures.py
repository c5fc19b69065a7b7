"""What the Edge TPU's limits need to know of a node."""

from __future__ import annotations

import math

from capability.checks.measures import measure, predicate
from capability.checks.measures.tflite import stated_shape
from capability.graph.model import Node
from capability.passes.view import View

SHAPE = "unsupported-shape"


@predicate("same-dilation-both-ways", "with different dilations along height and width", local=True)
def same_dilation_both_ways(node: Node, view: View) -> bool:
    """Along an axis where the kernel is 1, dilation does nothing."""
    kernel = (stated_shape(node.input(1)) or ())[1:3]
    return 1 in kernel or node.attrs.get("dilation_h_factor", 1) == node.attrs.get("dilation_w_factor", 1)


@predicate("joins-only-zeros", "with a stored input")
def joins_only_zeros(node: Node, view: View) -> bool | None:
    """A concatenation has no stored input, or else pads one tensor with zeros."""
    stored = [value for value in node.inputs if value and view.is_constant(value)]
    if not stored or len(node.inputs) != 2:
        return not stored
    constant, quantization = stored[0].constant, stored[0].quantization
    if constant is None:
        return None
    zero = quantization.zero_points[0] if quantization and quantization.zero_points else 0
    return all((part == zero).all() for part in constant.chunks())


@predicate("reduces-channels-in-fours", "over channels that are no multiple of 4", rule=SHAPE, local=True)
def reduces_channels_in_fours(node: Node, view: View) -> bool | None:
    shape, axes = stated_shape(node.input(0)), node.input(1)
    if not shape or axes is None or axes.array is None:
        return None
    return shape[-1] % 4 == 0 or {-1, len(shape) - 1}.isdisjoint(axes.array.reshape(-1).tolist())


@predicate("squeezes-only-leading-ones", "of an inner dimension", rule=SHAPE, local=True)
def squeezes_only_leading_ones(node: Node, view: View) -> bool | None:
    before, after = stated_shape(node.input(0)), stated_shape(node.output())
    return None if before is None or after is None else before[len(before) - len(after) :] == after


@measure("enlargement", "by a factor of {}", rule=SHAPE, local=True)
def enlargement(node: Node, view: View) -> float | None:
    """Of a resize, along the axis that grows most."""
    before, after = stated_shape(node.input(0)), stated_shape(node.output())
    if not before or not after or not len(before) == len(after) == 4 or 0 in before:
        return None
    return round(max(after[axis] / before[axis] for axis in (1, 2)), 1)


@measure("millions-of-weights", "with {} million weights", rule="over-budget")
def millions_of_weights(node: Node, view: View) -> float:
    """Each takes a byte once it is quantized."""
    stored = (value for value in view.consumers if value.binding == "stored")
    return round(sum(math.prod(stated_shape(value) or ()) for value in stored) / 1e6, 1)


@predicate("before-edgetpu-compiler", "outside the compiled part", rule="partitioning")
def before_edgetpu_compiler(node: Node, view: View) -> bool:
    return "edgetpu-custom-op" not in view.lineup.ops
