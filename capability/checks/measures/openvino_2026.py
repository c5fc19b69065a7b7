"""Limits of today's OpenVINO and its NPU compiler that relate several operands."""

from __future__ import annotations

from capability.checks.measures import predicate
from capability.graph.model import Node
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
