"""Facts about TFLite nodes that several runtimes and compilers depend on."""

from __future__ import annotations

import math

from capability.checks.measures import measure, predicate
from capability.graph.model import Node, Value
from capability.passes.view import View

QUANTIZATION = "unsupported-quantization"


def stated_shape(value: Value | None) -> tuple[int, ...] | None:
    """The shape that the file gives a tensor until it is resized."""
    if value is None or value.shape is None:
        return None
    return tuple(dim if isinstance(dim, int) else dim.default or 1 for dim in value.shape)


def scale_of(value: Value | None) -> float | None:
    """A tensor's first scale, if it has a usable one."""
    scales = value.quantization.scales if value and value.quantization else ()
    return scales[0] if scales and scales[0] > 0 else None


def window(node: Node) -> tuple[int, int] | None:
    """The height and width that a pool or a convolution covers, with its dilation."""
    if "filter_height" in node.attrs:
        return node.attrs["filter_height"], node.attrs["filter_width"]
    weights = stated_shape(node.input(1))
    if weights is None or len(weights) != 4:
        return None
    height, width = (node.attrs.get(f"dilation_{axis}_factor", 1) for axis in "hw")
    return (weights[1] - 1) * height + 1, (weights[2] - 1) * width + 1


def strides(node: Node) -> tuple[int, int]:
    return node.attrs.get("stride_h", 1), node.attrs.get("stride_w", 1)


@measure("strides", "with strides {}", local=True)
def strides_of(node: Node, view: View) -> tuple[int, int]:
    return strides(node)


@predicate("window-covers-stride", "with a stride larger than its window", local=True)
def window_covers_stride(node: Node, view: View) -> bool | None:
    if (sizes := window(node)) is None:
        return None
    return all(size >= step for size, step in zip(sizes, strides(node), strict=True))


@predicate(
    "keeps-dtype", "with an output of another type than its input", rule="unsupported-dtype", local=True
)
def keeps_dtype(node: Node, view: View) -> bool:
    x, out = node.input(0), node.output()
    return x is None or out is None or x.dtype == out.dtype


@predicate("keeps-quantization", "with another scale on its output", rule=QUANTIZATION, local=True)
def keeps_quantization(node: Node, view: View) -> bool:
    """Each quantized input has the scale and the zero point of the output."""
    out = node.output()
    wanted = out.quantization if out else None
    return wanted is None or all(value.quantization in (None, wanted) for value in node.inputs if value)


@predicate("symmetric-weights", "with a zero point on its second input", rule=QUANTIZATION, local=True)
def symmetric_weights(node: Node, view: View) -> bool:
    weights = node.input(1)
    return not (weights and weights.quantization and any(weights.quantization.zero_points))


@predicate("zero-points-of-0", "with a zero point on a tensor of over 8 bits", rule=QUANTIZATION, local=True)
def zero_points_of_0(node: Node, view: View) -> bool:
    """Of the tensors that are wider than 8 bits."""
    wide = (v for v in (*node.inputs, *node.outputs) if v and v.dtype in ("int16", "int32", "int64"))
    return not any(value.quantization and any(value.quantization.zero_points) for value in wide)


@predicate(
    "scales-along-an-axis", "with scales along an axis that is not there", rule=QUANTIZATION, local=True
)
def scales_along_an_axis(node: Node, view: View) -> bool:
    return all(
        value.quantization is None or not value.rank or 0 <= value.quantization.axis < value.rank
        for value in node.inputs
        if value
    )


@predicate("stateless", "with a variable tensor", rule="unsupported-structure", local=True)
def stateless(node: Node, view: View) -> bool:
    return not any(value.variable for value in node.inputs if value)


@predicate(
    "indexes-each-axis-once", "with an ellipsis, a new axis or fewer indices than dimensions", local=True
)
def indexes_each_axis_once(node: Node, view: View) -> bool | None:
    if node.attrs.get("ellipsis_mask") or node.attrs.get("new_axis_mask"):
        return False
    shape, begin = stated_shape(node.input(0)), stated_shape(node.input(1))
    return None if shape is None or begin is None else math.prod(begin) >= len(shape)


@predicate("plain-slice", "with a single index, an ellipsis or a new axis", local=True)
def plain_slice(node: Node, view: View) -> bool | None:
    return not node.attrs.get("shrink_axis_mask") and indexes_each_axis_once(node, view)


@predicate("stated-sizes-add-up", "with a dynamic size that cannot be 1", rule="dynamic-shape", local=True)
def stated_sizes_add_up(node: Node, view: View) -> bool | None:
    """Whether the output fits the inputs when each dynamic dimension keeps its stated size."""
    before, second, after = (stated_shape(value) for value in (node.input(0), node.input(1), node.output()))
    if before is None or after is None:
        return None
    if node.op == "CONCATENATION":
        return sum(math.prod(stated_shape(value) or ()) for value in node.inputs) == math.prod(after)
    if node.op == "SPACE_TO_BATCH_ND":
        return math.prod(before) <= math.prod(after)
    if node.op == "FULLY_CONNECTED" and second:
        return math.prod(before) * second[0] == math.prod(after) * second[-1]
    return math.prod(before) == math.prod(after)


@predicate(
    "softmax-sum-fits", "over more than 512 values that are all but equal", rule=QUANTIZATION, local=True
)
def softmax_sum_fits(node: Node, view: View) -> bool:
    """False only where the input's scale leaves no room for a sum of exponentials below 512."""
    shape, scale = stated_shape(node.input(0)), scale_of(node.input(0))
    if not shape or scale is None:
        return True
    least = math.exp(-255 * scale * abs(node.attrs.get("beta", 1.0)))
    return 1 + (shape[-1] - 1) * least < 512


@measure("input-scale", "with an input scale of {}", rule=QUANTIZATION, local=True)
def input_scale(node: Node, view: View) -> float | tuple[()]:
    return scale_of(node.input(0)) or ()


@predicate("scales-under-2-to-the-31", "with an enormous scale", rule=QUANTIZATION, local=True)
def scales_are_moderate(node: Node, view: View) -> bool:
    return all((scale_of(value) or 0) < 2**31 for value in (*node.inputs, *node.outputs))
