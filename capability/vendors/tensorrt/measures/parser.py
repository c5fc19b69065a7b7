"""What TensorRT's ONNX parser asks of a node."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from capability.checks.measures import measure, predicate
from capability.graph.model import Node, Shape, Value
from capability.passes.rewiring import is_output, producer
from capability.passes.view import View


def _all_stored(values: Iterable[Value | None]) -> bool:
    return all(value.binding == "stored" for value in values if value)


def _shape(value: Value | None) -> Shape:
    return (value and value.shape) or ()


def _stored_numbers(value: Value | None) -> list[float]:
    if value is None or value.binding != "stored" or value.array is None:
        return []
    return list(value.array.reshape(-1).tolist())


def _pads(node: Node) -> list[tuple[float, float]]:
    """Before and after, for each axis. Empty where they are computed."""
    amounts: Sequence[float] = node.attrs.get("pads") or (
        _stored_numbers(node.input(1)) if node.op == "Pad" else ()
    )
    return list(zip(amounts, amounts[len(amounts) // 2 :], strict=False))


@measure("highest-known-rank", "with {} dimensions", rule="unsupported-shape", local="outline")
def highest_known_rank(node: Node, view: View) -> int:
    """For a bound so high that a rank which could not be worked out is no reason to doubt a model."""
    return max((len(_shape(value)) for value in (*node.inputs, *node.outputs)), default=0)


@predicate(
    "inputs-after-first-stored",
    "with a parameter that is not an initializer",
    rule="non-constant-input",
    local=True,
)
def inputs_after_first_stored(node: Node, view: View) -> bool:
    return _all_stored(node.inputs[1:])


@predicate(
    "inputs-after-second-stored",
    "with a parameter that is not an initializer",
    rule="non-constant-input",
    local=True,
)
def inputs_after_second_stored(node: Node, view: View) -> bool:
    return _all_stored(node.inputs[2:])


@measure("stored-input-count", "with {} initializers as inputs", rule="non-constant-input", local=True)
def stored_input_count(node: Node, view: View) -> int:
    return sum(value.binding == "stored" for value in node.inputs if value)


@predicate("resize-scales-stored", "with scales that are not an initializer", rule="non-constant-input")
def resize_scales_stored(node: Node, view: View) -> bool:
    return node.input(3) is not None or _all_stored([_scales(node)])


@predicate(
    "kernel-stored-or-dequantized", "with weights that are not an initializer", rule="non-constant-input"
)
def kernel_stored_or_dequantized(node: Node, view: View) -> bool:
    """The parser transposes an initializer itself."""
    kernel = node.input(1)
    while source := producer(view, kernel, "Transpose"):
        kernel = source.input(0)
    return _all_stored([kernel]) or producer(view, kernel, "DequantizeLinear") is not None


@predicate("sizes-from-vectors", "with a size that is computed from a larger tensor", rule="dynamic-shape")
def sizes_from_vectors(node: Node, view: View) -> bool:
    """Whether all that the node's sizes are worked out from at run time has at most one dimension."""
    pending = list(node.inputs if node.op in ("ConstantOfShape", "Range") else node.inputs[1:])
    seen: set[Value] = set()
    while pending:
        value = pending.pop()
        if value is None or value.binding != "runtime" or value in seen:
            continue
        if len(_shape(value)) > 1:
            return False
        seen.add(value)
        if (source := view.producers.get(value)) and source.op not in ("Shape", "Size"):
            pending += source.inputs
    return True


@predicate("result-returned", "to uint8 inside the model", rule="unsupported-dtype")
def result_returned(node: Node, view: View) -> bool:
    return is_output(view, node.output())


@predicate("codes-from-a-quantize", "of stored or given uint8", rule="unsupported-quantization")
def codes_from_a_quantize(node: Node, view: View) -> bool:
    return producer(view, node.input(0), "QuantizeLinear") is not None


@predicate("stored-scales-positive", "with a scale that is not positive", rule="unsupported-quantization")
def stored_scales_positive(node: Node, view: View) -> bool:
    scales = node.input(1)
    if scales is None or scales.binding != "stored" or scales.constant is None:
        return True
    return all((part > 0).all() for part in scales.constant.chunks())


@measure("first-axis-per-scale", "with its default axis", rule="unsupported-quantization", local=True)
def first_axis_per_scale(node: Node, view: View) -> str:
    """Whether one scale per channel `fits` the first axis too or `misfits` it. Otherwise `unused`."""
    data, scales = _shape(node.input(0)), _shape(node.input(1))
    if "axis" in node.explicit or len(data) < 2 or len(scales) != 1 or scales == (1,):
        return "unused"
    return "fits" if data[0] == scales[0] else "misfits"


@predicate("element-count-even", "with an odd number of elements", rule="unsupported-shape", local=True)
def element_count_even(node: Node, view: View) -> bool:
    return _can_pair(node, slice(None))


@predicate("last-size-even", "with an odd last dimension", rule="unsupported-shape", local=True)
def last_size_even(node: Node, view: View) -> bool:
    return _can_pair(node, slice(-1, None))


def _can_pair(node: Node, axes: slice) -> bool:
    """The parser looks only at a static shape."""
    data = node.input(0)
    shape = data.static_shape if data else None
    return shape is None or any(size % 2 == 0 for size in shape[axes])


def _scales(node: Node) -> Value | None:
    return node.input(2 if node.op == "Resize" and node.version >= 11 else 1)


@measure("resized-axes", "along axes {}", local=True)
def resized_axes(node: Node, view: View) -> tuple[int, ...]:
    """Those that are known to change, counted from the end."""
    before, after = _shape(node.input(0)), _shape(node.output())
    rank = len(before)
    scales = node.attrs.get("scales") or _stored_numbers(_scales(node))
    if rank and scales:
        axes = node.attrs.get("axes") or range(rank)
        return tuple(axis % rank - rank for axis, scale in zip(axes, scales, strict=False) if scale != 1)
    sizes = enumerate(zip(before, after, strict=False))
    return tuple(
        axis - rank
        for axis, (old, new) in sizes
        if isinstance(old, int) and isinstance(new, int) and old != new
    )


@predicate("axes-all-in-order", "with `axes`", local=True)
def axes_all_in_order(node: Node, view: View) -> bool | None:
    axes, rank = node.attrs.get("axes"), len(_shape(node.input(0)))
    if not axes:
        return True
    return [axis % rank for axis in axes] == list(range(rank)) if rank else None


@predicate("axes-input-covers-all", "over some of the axes", local=True)
def axes_input_covers_all(node: Node, view: View) -> bool:
    axes = node.input(1)
    return axes is None or axes.shape in ((0,), (len(_shape(node.input(0))),))


@predicate("starts-cover-every-axis", "with fewer starts than axes, and no `axes`", local=True)
def starts_cover_every_axis(node: Node, view: View) -> bool:
    rank, counts = len(_shape(node.input(0))), _shape(node.input(1))
    return node.input(3) is not None or not any(isinstance(count, int) and count < rank for count in counts)


@predicate("whole-shape-taken", "with `start` or `end`", local=True)
def whole_shape_taken(node: Node, view: View) -> bool:
    start, end, rank = node.attrs.get("start", 0), node.attrs.get("end"), len(_shape(node.input(0)))
    return len(range(rank)[start:end]) == rank if rank else (start, end) == (0, None)


@predicate("stored-pads-not-negative", "with a negative amount", local=True)
def stored_pads_not_negative(node: Node, view: View) -> bool:
    return all(min(pair) >= 0 for pair in _pads(node))


@measure("padded-axis-count", "of {} axes", local=True)
def padded_axis_count(node: Node, view: View) -> int:
    return sum(map(any, _pads(node)))


@measure("extra-end-padding", "with {} more padding at the end than at the start", local=True)
def extra_end_padding(node: Node, view: View) -> tuple[float, ...]:
    return tuple(after - before for before, after in _pads(node))


@measure("output-shape-surplus", "with an `output_shape` {} beyond what the kernel reaches", local=True)
def output_shape_surplus(node: Node, view: View) -> int:
    """Of a ConvTranspose, on the axis where it is greatest."""
    sizes, kernel = _shape(node.input(0))[2:], _shape(node.input(1))[2:]
    count = len(sizes)
    axes = zip(
        node.attrs.get("output_shape", ())[-count:],
        sizes,
        kernel,
        node.attrs.get("strides") or (1,) * count,
        node.attrs.get("dilations") or (1,) * count,
        node.attrs.get("output_padding") or (0,) * count,
        strict=False,
    )
    surpluses = (
        wanted - (stride * (size - 1) + extra + (width - 1) * dilation + 1)
        for wanted, size, width, stride, dilation, extra in axes
        if isinstance(size, int) and isinstance(width, int)
    )
    return int(max(surpluses, default=0))


@predicate("indices-within-data-shape", "with more indices than data", rule="unsupported-shape", local=True)
def indices_within_data_shape(node: Node, view: View) -> bool:
    sizes = zip(_shape(node.input(0)), _shape(node.input(1)), strict=False)
    return not any(isinstance(room, int) and isinstance(count, int) and count > room for room, count in sizes)


@predicate("a-group-per-channel", "with a scale for each channel", rule="unsupported-opset", local=True)
def a_group_per_channel(node: Node, view: View) -> bool:
    return bool(_shape(node.input(1)) == (node.attrs.get("num_groups"),))


@predicate("p-even", "with an odd p", local=True)
def p_even(node: Node, view: View) -> bool:
    return bool(node.attrs.get("p", 2) % 2 == 0)


@predicate("einsum-in-lower-case", "with a capital letter", local=True)
def einsum_in_lower_case(node: Node, view: View) -> bool:
    return not any(letter.isupper() for letter in node.attrs.get("equation", ""))


@predicate("einsum-without-broadcast", "with operands that broadcast", rule="unsupported-shape", local=True)
def einsum_without_broadcast(node: Node, view: View) -> bool:
    operands = str(node.attrs.get("equation", "")).replace(" ", "").partition("->")[0].split(",")
    sizes: dict[str | int, int] = {}
    for letters, value in zip(operands, node.inputs, strict=False):
        shape = _shape(value)
        head, _, tail = letters.partition("...")
        labels: list[str | int] = [*head, *range(len(head + tail) - len(shape), 0), *tail]
        for label, size in zip(labels, shape, strict=False):
            if isinstance(size, int) and sizes.setdefault(label, size) != size:
                return False
    return True


@predicate("states-mode", "with its default mode", local=True)
def states_mode(node: Node, view: View) -> bool:
    return "mode" in node.explicit
