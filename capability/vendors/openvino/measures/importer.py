"""What the ONNX importer of OpenVINO 2021 makes of a node, whatever the device."""

from __future__ import annotations

import math
from functools import partial

from capability.checks.measures import predicate
from capability.formats.onnx.opsets import newer_feature
from capability.graph.dims import Dim
from capability.graph.model import Node
from capability.passes.rewiring import producer
from capability.passes.view import View

#: The importers of 2021 have these at opset 13 even where they have nothing else of it.
_EARLY_IN_OPSET_13 = frozenset({"QuantizeLinear", "DequantizeLinear"})


def _breaking_misreads(view: View, known: int) -> frozenset[Node]:
    """The nodes that, read as they were at opset `known`, lead to shapes that do not fit."""

    def find() -> frozenset[Node]:
        misread = {
            node
            for node in view.graph.nodes
            if node.version > known and node.op not in _EARLY_IN_OPSET_13 and newer_feature(node, known)
        }
        if not misread:
            return frozenset()
        from capability.formats.onnx.reinference import mismatches

        found = mismatches(view.graph, read_at=lambda node: known if node in misread else None)
        return frozenset().union(*(mismatch.misread for mismatch in found))

    return view.shared.remember(f"breaking-misreads-{known}", find)


@predicate(
    "shapes-fit-when-read-at-opset-13",
    "in a form newer than opset 13",
    rule="unsupported-opset",
    singles_out=partial(_breaking_misreads, known=13),
)
def shapes_fit_when_read_at_opset_13(node: Node, view: View) -> bool:
    return node.version <= 13 or node not in _breaking_misreads(view, 13)


@predicate(
    "shapes-fit-when-read-at-opset-12",
    "in a form newer than opset 12",
    rule="unsupported-opset",
    singles_out=partial(_breaking_misreads, known=12),
)
def shapes_fit_when_read_at_opset_12(node: Node, view: View) -> bool:
    return node.version <= 12 or node not in _breaking_misreads(view, 12)


@predicate("nodes-in-order", "with nodes listed before their inputs", rule="unsupported-structure")
def nodes_in_order(model: Node, view: View) -> bool:
    """The reader has sorted the nodes, and moves none that it need not."""
    positions = [node.index for node in view.graph.nodes if node.subgraph is None]
    return positions == sorted(positions)


@predicate("result-unread", "whose result another node reads", rule="unsupported-structure")
def result_unread(node: Node, view: View) -> bool:
    return not any(value in view.graph.consumers for value in node.outputs if value)


@predicate("later-outputs-unread", "with a second output that another node reads")
def later_outputs_unread(node: Node, view: View) -> bool:
    return not any(value in view.graph.consumers for value in node.outputs[1:] if value)


@predicate(
    "no-empty-stored-input", "with a constant that has no elements", rule="unsupported-shape", local=True
)
def no_empty_stored_input(node: Node, view: View) -> bool:
    return not any(value and value.binding == "stored" and value.shape == (0,) for value in node.inputs)


@predicate("no-empty-data", "with a tensor that has no elements", rule="unsupported-shape", local=True)
def no_empty_data(node: Node, view: View) -> bool:
    tensors = (*node.inputs, *node.outputs)
    return not any(value and not view.is_constant(value) and 0 in (value.shape or ()) for value in tensors)


@predicate("bounds-in-order", "with a minimum above its maximum", local=True)
def bounds_in_order(node: Node, view: View) -> bool:
    low, high = (value.array if value else None for value in (node.input(1), node.input(2)))
    return low is None or high is None or not (low > high).any()


@predicate("no-blank-input", "with an input that is listed but left blank", local=True)
def no_blank_input(node: Node, view: View) -> bool:
    return None not in node.inputs


@predicate("slice-axes-stored", "with axes that other nodes compute", rule="non-constant-input", local=True)
def slice_axes_stored(node: Node, view: View) -> bool:
    axes = node.input(3)
    return axes is None or axes.binding == "stored"


@predicate(
    "quantization-axis-fits",
    "whose `axis` does not fit its scale",
    rule="unsupported-quantization",
    local=True,
)
def quantization_axis_fits(node: Node, view: View) -> bool | None:
    """Whether `axis` exists and matches the scale and zero point, though ONNX ignores it for one scale."""
    data, axis = node.input(0), node.attrs.get("axis", 1)
    if data is None or data.shape is None:
        return None
    if not -len(data.shape) <= axis < len(data.shape):
        return False
    shapes = [value.shape for value in node.inputs[1:] if value]
    if node.op == "QuantizeLinear" and node.input(2) is None:
        shapes.append((1,))  # The zero point that the importer supplies.
    size = data.shape[axis]
    return isinstance(size, Dim) or all(shape in (None, (), (size,)) for shape in shapes)


@predicate(
    "size-independent-of-data", "on a tensor whose size depends on the data", rule="dynamic-shape", local=True
)
def size_independent_of_data(node: Node, view: View) -> bool:
    shapes = [value.shape or () for value in node.inputs if value]
    return not any(isinstance(size, Dim) and size.kind == "data" for shape in shapes for size in shape)


@predicate("softmax-over-one-axis", "over several axes", local=True)
def softmax_over_one_axis(node: Node, view: View) -> bool | None:
    """Whether flattening from `axis` on, as Softmax did before opset 13, covers that axis alone."""
    data, axis = node.input(0), node.attrs.get("axis", 1)
    if axis == -1:
        return True
    return None if data is None or data.shape is None else all(size == 1 for size in data.shape[axis:][1:])


@predicate("last-window-starts-inside", "with a last window that starts in the padding", local=True)
def last_window_starts_inside(node: Node, view: View) -> bool | None:
    """With `ceil_mode`, ONNX drops a last window that would start after the end of the input."""
    data = node.input(0)
    if not node.attrs.get("ceil_mode") or node.attrs.get("auto_pad", "NOTSET") != "NOTSET":
        return True
    if data is None or data.static_shape is None:
        return None
    sizes = data.static_shape[2:]
    pads = node.attrs.get("pads") or (0,) * (2 * len(sizes))
    strides = node.attrs.get("strides") or (1,) * len(sizes)
    axes = zip(sizes, node.attrs.get("kernel_shape", ()), strides, pads, pads[len(sizes) :], strict=False)
    return all(
        stride < 1 or math.ceil((before + size + after - kernel) / stride) * stride < before + size
        for size, kernel, stride, before, after in axes
    )


@predicate("gathers-whole-rows", "with indices smaller than the data", rule="unsupported-shape", local=True)
def gathers_whole_rows(node: Node, view: View) -> bool | None:
    data, indices = node.input(0), node.input(1)
    if not data or not indices or not data.shape or not indices.shape:
        return None
    axis = node.attrs.get("axis", 0) % len(data.shape)
    sizes = [pair for i, pair in enumerate(zip(data.shape, indices.shape, strict=False)) if i != axis]
    return all(a == b or isinstance(a, Dim) or isinstance(b, Dim) for a, b in sizes)


@predicate("states-axis", "with its default axis", local=True)
def states_axis(node: Node, view: View) -> bool:
    return "axis" in node.explicit


@predicate(
    "no-square-channel-slice", "of a slice with as many channels as the batch", rule="unsupported-shape"
)
def no_square_channel_slice(node: Node, view: View) -> bool:
    """For a Transpose of batch and channels: whether its input is not a later part of a convolution's."""
    piece = producer(view, node.input(0), "Slice")
    if not piece or tuple(node.attrs.get("perm") or ()) != (1, 0, 2, 3):
        return True
    whole, starts, part = piece.input(0), piece.input(1), piece.output()
    if not (whole and whole.static_shape and part and part.static_shape and starts):
        return True
    activation = producer(view, whole, "Relu")
    convolved = producer(view, activation.input(0) if activation else whole, "Conv")
    offset = starts.array is not None and bool(starts.array.any())
    return not (
        convolved and offset and 1 < part.static_shape[0] == part.static_shape[1] < whole.static_shape[1]
    )
