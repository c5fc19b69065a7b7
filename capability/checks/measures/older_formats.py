"""Facts about Caffe layers and TensorFlow nodes."""

from __future__ import annotations

from capability.checks.measures import measure, predicate
from capability.graph.model import Node
from capability.passes.view import View

#: The version that the Caffe reader gives a `layer`, as against the deprecated `layers`.
_CURRENT_LAYER = 2
_WEIGHTED_LAYERS = ("BatchNorm", "Convolution", "InnerProduct", "Scale")


@predicate("caffe-layers-current", "with deprecated `layers`", rule="unsupported-structure")
def caffe_layers_current(node: Node, view: View) -> bool:
    return all(layer.version >= _CURRENT_LAYER for layer in view.nodes)


@predicate("caffe-weights-present", "without its weights", rule="missing-external-data")
def caffe_weights_present(node: Node, view: View) -> bool:
    weighted = [layer for layer in view.nodes if layer.op in _WEIGHTED_LAYERS]
    return not weighted or any(value and value.constant for layer in weighted for value in layer.inputs)


@measure("bottom-count", "with {} bottoms", local=True)
def bottom_count(node: Node, view: View) -> int:
    return sum(value is not None and value.binding != "stored" for value in node.inputs)


@measure("stated-attributes", "with a parameter spelt out", local=True)
def stated_attributes(node: Node, view: View) -> tuple[str, ...]:
    return tuple(sorted(node.explicit))


@measure("default-attributes", "with a parameter left to its default", local=True)
def default_attributes(node: Node, view: View) -> tuple[str, ...]:
    return tuple(sorted(node.attrs.keys() - node.explicit))


@predicate("window-lists-uniform", "with a list of different sizes, strides or pads", local=True)
def window_lists_uniform(node: Node, view: View) -> bool:
    return all(len(set(node.attrs.get(name, ()))) <= 1 for name in ("kernel_size", "stride", "pad"))


@predicate("strides-equal", "with stride_h and stride_w different", local=True)
def strides_equal(node: Node, view: View) -> bool:
    return node.attrs.get("stride_h") == node.attrs.get("stride_w")


@predicate("depthwise-keeps-channels", "with several filters for each input channel", local=True)
def depthwise_keeps_channels(node: Node, view: View) -> bool | None:
    """True of a Caffe convolution that is not depthwise, too."""
    data, groups = node.input(0), node.attrs.get("group", 1)
    if groups in (1, node.attrs.get("num_output")):
        return True
    channels = data.shape[1] if data and data.shape and len(data.shape) > 1 else None
    return channels != groups if isinstance(channels, int) else None


@measure("last-input", "along axis {}", local=True)
def last_input(node: Node, view: View) -> int | None:
    """Where ConcatV2 has its axis."""
    axis = node.inputs[-1] if node.inputs else None
    return int(axis.array.item()) if axis and axis.array is not None and axis.array.size == 1 else None


@measure("broadcast-ranks", "with inputs of ranks {}", rule="unsupported-shape", local=True)
def broadcast_ranks(node: Node, view: View) -> str | None:
    """`equal`, or the two ranks, lowest first, such as `1 and 4`. A scalar counts as a vector."""
    ranks = [value.rank for value in node.inputs if value]
    known = sorted({max(rank, 1) for rank in ranks if rank is not None})
    if None in ranks:
        return None
    return " and ".join(map(str, known)) if len(known) > 1 else "equal"


@predicate("filter-spans-channels", "with groups", local=True)
def filter_spans_channels(node: Node, view: View) -> bool | None:
    data, weights = node.input(0), node.input(1)
    if not data or not weights or not data.shape or not weights.shape or data.rank != 4 or weights.rank != 4:
        return None
    channels = data.shape[1 if node.attrs.get("data_format") == "NCHW" else 3]
    return channels == weights.shape[2] if isinstance(channels, int) else None


@predicate("constant-spelt-out", "with fewer values than its shape holds", local=True)
def constant_spelt_out(node: Node, view: View) -> bool:
    result = node.output()
    return not result or not result.constant or node.attrs.get("stated_values", 0) >= result.constant.size
