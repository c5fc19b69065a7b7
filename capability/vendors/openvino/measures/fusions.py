"""Patterns that OpenVINO 2021 fuses into one layer, which may then be refused where its parts were not."""

from __future__ import annotations

from capability.checks.measures import measure, predicate
from capability.graph.model import Node, Value
from capability.passes.rewiring import producer
from capability.passes.view import View

#: The opset from which reductions other than ReduceSum take their axes as an input, unknown to the importer.
_AXES_AS_INPUT = 18


def _is(value: Value | None, number: float) -> bool:
    return value is not None and value.array is not None and value.array.reshape(-1).tolist() == [number]


def _scalar(value: Value | None, view: View) -> bool:
    return value is not None and view.is_constant(value) and all(size == 1 for size in value.shape or ())


def _imported_axes(node: Node) -> tuple[int, ...] | None:
    data, given = node.input(0), node.input(1)
    if node.op == "ReduceSum" and given is not None:
        return None if given.array is None else tuple(given.array.reshape(-1).tolist())
    if node.version < _AXES_AS_INPUT and "axes" in node.attrs:
        return tuple(node.attrs["axes"])
    return None if data is None or data.rank is None else tuple(range(data.rank))


def _under_root(view: View, value: Value | None) -> Value | None:
    root = producer(view, value, "Sqrt", "Pow")
    return root.input(0) if root and (root.op == "Sqrt" or _is(root.input(1), 0.5)) else None


def _without_epsilon(view: View, value: Value | None, *ops: str) -> Value | None:
    node = producer(view, value, *ops)
    if node is None or len(node.inputs) != 2:
        return None
    first, second = node.inputs
    return first if _scalar(second, view) else second if _scalar(first, view) else None


def _squared(view: View, value: Value | None) -> Value | None:
    power = producer(view, value, "Pow")
    return power.input(0) if power and _is(power.input(1), 2) else None


def _mean_removed(view: View, value: Value | None) -> Node | None:
    """The ReduceMean in `x - mean(x)`."""
    difference = producer(view, value, "Sub")
    mean = producer(view, difference.input(1), "ReduceMean") if difference else None
    return mean if difference and mean and mean.input(0) is difference.input(0) else None


def _standardization(division: Node, view: View) -> Node | None:
    """The first ReduceMean of `(x - mean) / sqrt(variance + epsilon)`, wherever its epsilon is."""
    mean, deviation = _mean_removed(view, division.input(0)), division.input(1)
    inside = _without_epsilon(view, _under_root(view, deviation), "Add")
    outside = _under_root(view, _without_epsilon(view, deviation, "Add"))
    variance = producer(view, inside or outside, "ReduceMean")
    if mean is None or variance is None:
        return None
    centred = _squared(view, variance.input(0))
    if cast := producer(view, centred, "Cast"):
        centred = cast.input(0)
    again = _mean_removed(view, centred)
    if again is None or again.input(0) is not mean.input(0):
        return None
    return mean if _imported_axes(mean) == _imported_axes(again) == _imported_axes(variance) else None


@predicate(
    "myriad-layer-norm", "in a normalization of this rank, or over these axes", rule="unsupported-shape"
)
def myriad_layer_norm(node: Node, view: View) -> bool | None:
    """For a ReduceMean: whether it is outside an MVN pattern, or in one that the Myriad X can run."""

    def fused() -> set[Node | None]:
        return {_standardization(division, view) for division in view.nodes_of("Div")}

    if node not in view.remember("openvino-standardizations", fused):
        return True
    data, axes = node.input(0), _imported_axes(node)
    if data is None or data.rank is None or axes is None:
        return None
    # The compiler takes any negative axis for the last one.
    has_last = any(axis < 0 or axis == data.rank - 1 for axis in axes)
    return data.rank in (3, 4) and has_last and not (data.rank == 4 and 0 in axes)


def _normalized_sum(division: Node, view: View) -> Node | None:
    """The ReduceSum of `x / max(sqrt(sum(x ** 2)), epsilon)`, or of the same with epsilon added."""
    norm = _without_epsilon(view, division.input(1), "Add", "Max")
    root = producer(view, norm, "Sqrt")
    total = producer(view, root.input(0), "ReduceSum") if root else None
    return total if total and _squared(view, total.input(0)) is division.input(0) else None


@measure("l2-norm-rank", "in an L2 normalization of rank {}", rule="unsupported-shape")
def l2_norm_rank(node: Node, view: View) -> tuple[int, ...] | int | None:
    """For a Div: the rank of the NormalizeL2 layer that it ends, if it ends one."""
    data = node.input(0)
    return () if data is None or _normalized_sum(node, view) is None else data.rank


@predicate("l2-norm-over-channels", "in an L2 normalization over these axes")
def l2_norm_over_channels(node: Node, view: View) -> bool | None:
    """For a Div: whether any NormalizeL2 layer that it ends is over axis 1, or over all but the batch."""
    data, total = node.input(0), _normalized_sum(node, view)
    if data is None or total is None:
        return True
    axes = _imported_axes(total)
    return None if axes is None or data.rank is None else axes in ((1,), tuple(range(1, data.rank)))


@predicate("l2-norm-without-added-epsilon", "in an L2 normalization with an added epsilon")
def l2_norm_without_added_epsilon(node: Node, view: View) -> bool:
    return producer(view, node.input(1), "Add") is None or _normalized_sum(node, view) is None


@predicate("pad-joins-next-layer", "on its own")
def pad_joins_next_layer(node: Node, view: View) -> bool:
    """Whether it pads nothing, or is zero padding that becomes part of the next convolution or pooling."""
    data, result, given, fill = node.input(0), node.output(), node.input(1), node.input(2)
    pads = node.attrs.get("pads") or (given.array.tolist() if given and given.array is not None else None)
    if not data or not result or not pads:
        return False
    if not any(pads):
        return result not in view.outputs
    zeros = (
        node.attrs.get("mode") == "constant" and not node.attrs.get("value") and (not fill or _is(fill, 0))
    )
    spatial = not any((*pads[:2], *pads[len(pads) // 2 :][:2]))
    readers = [reader.op for reader in view.consumers.get(result, ())]
    return zeros and spatial and readers in (["Conv"], ["AveragePool"], ["MaxPool"])


@predicate("gains-a-bias", "without a bias")
def gains_a_bias(node: Node, view: View) -> bool:
    """Whether a convolution has a bias, or gets one from the layers that are folded into it."""
    if node.input(2) is not None:
        return True
    while (result := node.output()) and len(readers := view.consumers.get(result, [])) == 1:
        node = readers[0]
        if not all(value is result or (value and view.is_constant(value)) for value in node.inputs):
            return False
        if node.op not in ("Mul", "Div"):
            return node.op in ("Add", "Sub", "BatchNormalization")
    return False
