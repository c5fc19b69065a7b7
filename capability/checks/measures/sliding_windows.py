"""The geometry of convolutions and pools whose channels come first."""

from __future__ import annotations

from capability.checks.measures import measure, predicate
from capability.graph.model import Node
from capability.passes.view import View


@predicate("unpadded", "with padding", local=True)
def unpadded(node: Node, view: View) -> bool:
    if node.attrs.get("auto_pad", "").startswith("SAME"):
        return all(size == 1 for size in node.attrs.get("kernel_shape", (0,)))
    return not any(node.attrs.get("pads", ()))


@predicate("windows-fit-exactly", "with a last window that overhangs the input", local=True)
def windows_fit_exactly(node: Node, view: View) -> bool:
    """Rounding the output size up or down comes to the same. A size that is not known may not fit."""
    kernel = node.attrs.get("kernel_shape", ())
    count = len(kernel)
    strides = node.attrs.get("strides") or (1,) * count
    if all(stride == 1 for stride in strides) or node.attrs.get("auto_pad", "").startswith("SAME"):
        return True
    data = node.input(0)
    pads = node.attrs.get("pads") or (0,) * 2 * count
    dilations = node.attrs.get("dilations") or (1,) * count
    if data is None or data.shape is None:
        return False
    axes = zip(data.shape[2:], kernel, strides, dilations, pads, pads[count:], strict=False)
    return all(
        isinstance(size, int)
        and stride > 0
        and (size + before + after - (width - 1) * step - 1) % stride == 0
        for size, width, stride, step, before, after in axes
    )


@predicate("dilation-small-and-square", "with a large, unequal or strided dilation", local=True)
def dilation_small_and_square(node: Node, view: View) -> bool:
    dilations = set(node.attrs.get("dilations") or (1,))
    return dilations == {1} or (dilations == {2} and set(node.attrs.get("strides") or (1,)) == {1})


@measure("channels-per-group", "with {} input channels in each group", local=True)
def channels_per_group(node: Node, view: View) -> int | None:
    """1 for a depthwise convolution."""
    weights = node.input(1)
    size = weights.shape[1] if weights and weights.shape and len(weights.shape) > 1 else None
    return size if isinstance(size, int) else None


@measure("filters-per-group", "with {} output channels in each group", local=True)
def filters_per_group(node: Node, view: View) -> int | None:
    weights = node.input(1)
    size = weights.shape[0] if weights and weights.shape else None
    return size // max(int(node.attrs.get("group", 1)), 1) if isinstance(size, int) else None


@predicate("padded-symmetrically", "with unequal padding at the two ends of an axis", local=True)
def padded_symmetrically(node: Node, view: View) -> bool:
    pads = tuple(node.attrs.get("pads", ()))
    return pads[: len(pads) // 2] == pads[len(pads) // 2 :]
