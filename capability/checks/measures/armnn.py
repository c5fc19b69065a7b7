"""Where Arm NN 20.08 reads a TFLite node differently from LiteRT."""

from __future__ import annotations

import math

from capability.checks.measures import predicate
from capability.graph.model import Dim, Node, Value
from capability.passes.view import View

#: Longer axes are not compared pixel by pixel.
_LONGEST_AXIS = 1 << 16


def _height_and_width(value: Value | None) -> list[int] | None:
    """As Arm NN loads them: a dynamic size is the one that the file gives it."""
    if value is None or value.shape is None or len(value.shape) != 4:
        return None
    return [max(dim.default or 1 if isinstance(dim, Dim) else dim, 1) for dim in value.shape[1:3]]


@predicate("no-input-left-out", "with an input left out (index -1)", local=True)
def no_input_left_out(node: Node, view: View) -> bool:
    return None not in node.inputs


@predicate("tensors-quantized-alike", "with different scales", rule="unsupported-quantization", local=True)
def tensors_quantized_alike(node: Node, view: View) -> bool:
    tensors = [value for value in (*node.inputs, *node.outputs) if value and value.dtype != "int32"]
    return len({(q.scales, q.zero_points) for value in tensors if (q := value.quantization)}) <= 1


@predicate(
    "zero-point-is-zero", "of a tensor whose zero point is not 0", rule="unsupported-quantization", local=True
)
def zero_point_is_zero(node: Node, view: View) -> bool:
    data = node.input(0)
    return not (data and data.quantization and any(data.quantization.zero_points))


@predicate(
    "bias-scales-along-axis-0",
    "with a bias quantized along an axis that it lacks",
    rule="unsupported-quantization",
    local=True,
)
def bias_scales_along_axis_0(node: Node, view: View) -> bool:
    scales = bias.quantization if (bias := node.input(2)) else None
    return scales is None or scales.granularity != "per-channel" or scales.axis == 0


@predicate("slices-every-axis", "with fewer indices than axes", local=True)
def slices_every_axis(node: Node, view: View) -> bool | None:
    data, begin = node.input(0), node.input(1)
    if not data or data.rank is None or not begin or begin.static_shape is None:
        return None
    return math.prod(begin.static_shape) >= data.rank


@predicate("resize-unaffected-by-alignment", "with half-pixel centres or aligned corners", local=True)
def resize_unaffected_by_alignment(node: Node, view: View) -> bool | None:
    """Arm NN ignores `half_pixel_centers`, and for nearest neighbours `align_corners` too."""
    half = bool(node.attrs.get("half_pixel_centers"))
    corners = bool(node.attrs.get("align_corners")) and node.op == "RESIZE_NEAREST_NEIGHBOR"
    if not half and not corners:
        return True
    before, after = _height_and_width(node.input(0)), _height_and_width(node.output())
    if before is None or after is None or max(after) > _LONGEST_AXIS:
        return None
    axes = [(old, new) for old, new in zip(before, after, strict=True) if old not in (1, new)]
    if node.op == "RESIZE_BILINEAR":
        return not axes
    return all(
        _nearest(pixel, old, new, half, corners) == pixel * old // new
        for old, new in axes
        for pixel in range(new)
    )


def _nearest(pixel: int, old: int, new: int, half: bool, corners: bool) -> int:
    scale = (old - 1) / (new - 1) if corners and new > 1 else old / new
    return min(math.floor((pixel + half / 2) * scale + corners / 2), old - 1)


@predicate("same-padding-from-either-side", "with SAME padding at this size and stride", local=True)
def same_padding_from_either_side(node: Node, view: View) -> bool | None:
    """Arm NN works out a transposed convolution's padding from its input's size, not its output's."""
    if node.attrs.get("padding") != "SAME":
        return True
    kernel, before, after = map(_height_and_width, (node.input(1), node.input(2), node.output()))
    if kernel is None or before is None or after is None:
        return None
    strides = (max(node.attrs.get(name, 1), 1) for name in ("stride_h", "stride_w"))
    return all(
        _leading_padding(old, width, stride) == _leading_padding(new, width, stride)
        for old, new, width, stride in zip(before, after, kernel, strides, strict=True)
    )


def _leading_padding(size: int, width: int, stride: int) -> int:
    return max((math.ceil(size / stride) - 1) * stride + width - size, 0) // 2
