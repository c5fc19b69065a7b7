"""What stops OpenVINO 2021.2 and was mended by 2021.4, mostly in quantized models."""

from __future__ import annotations

import math
from itertools import pairwise

from capability.checks.measures import predicate
from capability.graph.model import Node, Value
from capability.passes.rewiring import only_consumer, producer
from capability.passes.view import View

_STEEP_AT_ZERO = ("Div", "Log", "Pow", "Reciprocal", "Sqrt")
#: Just under 1e-5 as a float32, which is kept.
_LEAST_ADDED = 0.99999e-5

_SCALINGS = ("Mul", "Div")
_SHIFTS = ("Add", "Sub")
#: The inputs that decide the sizes of an operator's result.
_SIZED_BY = {
    "ConstantOfShape": slice(0, 1),
    "Expand": slice(1, 2),
    "Pad": slice(1, 2),
    "Reshape": slice(1, 2),
    "Resize": slice(2, 4),
    "Slice": slice(1, 5),
    "Tile": slice(1, 2),
}
#: The importer works out the rank of their result only if the file stores their second input.
_LOSE_RANK = ("Pad", "Tile")
#: Their result has a rank that the importer knows, whatever their input's.
_RESTORE_RANK = ("Flatten", "Reshape", "Size")
_NEED_SIZES = ("DepthToSpace", "InstanceNormalization", "LpNormalization", "SpaceToDepth")
_NEED_RANK = (
    *("AveragePool", "Conv", "GlobalAveragePool", "GlobalMaxPool", "LogSoftmax", "MaxPool", "Softmax"),
    *("ReduceL1", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"),
)


def _constant_operand(node: Node, view: View) -> Value | None:
    constants = [value for value in node.inputs if value and view.is_constant(value)]
    return constants[0] if len(constants) == 1 else None


def _vector_length(value: Value | None) -> int | None:
    """The length of a 1-D tensor, if it is more than 1."""
    shape = value.static_shape if value else None
    return shape[0] if shape and len(shape) == 1 and shape[0] > 1 else None


@predicate(
    "dequantizes-per-channel", "with one scale or one zero point", rule="unsupported-quantization", local=True
)
def dequantizes_per_channel(node: Node, view: View) -> bool | None:
    """Whether scale and zero point both have the size of `axis`. A missing axis is another limit's affair."""
    data, axis = node.input(0), node.attrs.get("axis", 1)
    if data is None or data.shape is None:
        return None
    if not -len(data.shape) <= axis < len(data.shape):
        return True
    shapes = [value.static_shape if value else () for value in (node.input(1), node.input(2))]
    return all(shape is None or math.prod(shape) == data.shape[axis] for shape in shapes)


@predicate("reads-a-sole-output", "on one of a node's several outputs", rule="unsupported-quantization")
def reads_a_sole_output(node: Node, view: View) -> bool:
    source = producer(view, node.input(0), "Split", "TopK")
    return source is None or len(source.outputs) == 1


@predicate(
    "no-vector-before-2d-quantize",
    "on a 2-D result with a 1-D bias or factor",
    rule="unsupported-quantization",
)
def no_vector_before_2d_quantize(node: Node, view: View) -> bool:
    """The vector becomes part of the quantization range, which the CPU then lays along the rows."""
    data = node.input(0)
    source = producer(view, data, "Gemm", "Add", "Mul")
    if not source or not data or not data.shape or len(data.shape) != 2:
        return True
    vector = source.input(2) if source.op == "Gemm" else _constant_operand(source, view)
    return _vector_length(vector) in (None, data.shape[0])


@predicate(
    "no-vector-after-dequantize", "of a 1-D constant and a quantized tensor", rule="unsupported-quantization"
)
def no_vector_after_dequantize(node: Node, view: View) -> bool:
    if (length := _vector_length(_constant_operand(node, view))) is None:
        return True
    data = next(value for value in node.inputs if value and not view.is_constant(value))
    source = producer(view, data, "DequantizeLinear")
    if not source or not data.shape or not producer(view, source.input(0), "QuantizeLinear"):
        return True
    if len(data.shape) == 2:
        return data.shape[0] == length or only_consumer(view, data, node.op) is None
    return len(data.shape) == 1


def _is_a_piece(value: Value | None, view: View) -> bool:
    """Whether a VariadicSplit layer makes it: a Split with sizes, or one of several slices of a tensor."""
    source = producer(view, value, "Split", "Slice")
    if source is None or (whole := source.input(0)) is None:
        return False
    if source.op == "Split":
        return "split" in source.attrs
    slices = [reader for reader in view.consumers[whole] if reader.op == "Slice"]
    spans = [_span(reader) for reader in slices]
    known = sorted({span for span in spans if span})
    if None in spans or len(known) < 2:
        return False
    return all(a[0] == b[0] and a[2] <= b[1] for a, b in pairwise(known))


def _span(node: Node) -> tuple[int, int, int] | None:
    """The axis, start and end of a Slice along one axis with a step of 1."""
    data = node.input(0)
    given = [node.input(position) for position in range(1, 5)]
    if not data or not data.static_shape:
        return None
    numbers = []
    for value, default in zip(given, (0, 0, 0, 1), strict=True):
        if value and (value.array is None or value.array.size != 1):
            return None
        numbers.append(int(value.array.item()) if value and value.array is not None else default)
    start, end, axis, step = numbers
    axis %= len(data.static_shape)
    return (axis, *slice(start, end).indices(data.static_shape[axis])[:2]) if step == 1 else None


@predicate(
    "no-scaled-and-shifted-piece",
    "that scales and shifts a piece of a split tensor in a quantized model",
    rule="unsupported-quantization",
)
def no_scaled_and_shifted_piece(node: Node, view: View) -> bool:
    """For the first node of a chain of arithmetic with constants, such as `piece * 2 - 0.5`."""
    if "QuantizeLinear" not in view.lineup.ops:
        return True
    if not any(_is_a_piece(value, view) for value in node.inputs):
        return True
    ops: set[str] = set()
    step: Node | None = node
    while step and _constant_operand(step, view):
        ops.add(step.op)
        step = only_consumer(view, step.output(), *_SCALINGS, *_SHIFTS)
    return ops.isdisjoint(_SCALINGS) or ops.isdisjoint(_SHIFTS)


def _computed_sizes_that_stop_the_import(view: View) -> set[Node]:
    """The nodes whose result's sizes or rank the importer does not know, where a later node needs them.

    It folds nothing but the Shape of a tensor whose sizes it knows.
    """
    unsized: dict[Value | None, set[Node]] = {}
    unranked: dict[Value | None, set[Node]] = {}
    shapes: set[Value | None] = set()
    blamed: set[Node] = set()

    def inherited(lost: dict[Value | None, set[Node]], node: Node) -> set[Node]:
        return {origin for value in node.inputs for origin in lost.get(value, ())}

    for node in view.graph.nodes:
        if node.op in _NEED_SIZES or node.op in _NEED_RANK:
            blamed |= (unsized if node.op in _NEED_SIZES else unranked).get(node.input(0), set())
        if node.op == "Shape":
            shapes.update(() if unsized.get(node.input(0)) else node.outputs)
            continue
        sizes = node.inputs[_SIZED_BY[node.op]] if node.op in _SIZED_BY else ()
        computed = any(value and value.binding != "stored" and value not in shapes for value in sizes)
        no_sizes = set() if node.op == "Reshape" else inherited(unsized, node)
        no_rank = set() if node.op in _RESTORE_RANK else inherited(unranked, node)
        if computed:
            no_sizes.add(node)
            no_rank.update([node] if node.op in _LOSE_RANK else [])
        for value in filter(None, node.outputs):
            unsized[value], unranked[value] = no_sizes, no_rank
    return blamed


@predicate("sizes-known-on-import", "with sizes that other nodes compute", rule="non-constant-input")
def sizes_known_on_import(node: Node, view: View) -> bool:
    return node not in view.remember("lost-on-import", lambda: _computed_sizes_that_stop_the_import(view))


@predicate("inputs-all-read", "with an input whose values are never read", rule="unsupported-structure")
def inputs_all_read(model: Node, view: View) -> bool:
    """A model with no inputs has none that is read, and fails too."""
    read = {value for node in view.nodes if node.op != "EyeLike" for value in node.inputs}
    return bool(view.graph.inputs) and (read | set(view.outputs)).issuperset(view.graph.inputs)


@predicate("states-axes", "without an `axes` attribute", rule="unsupported-opset", local=True)
def states_axes(node: Node, view: View) -> bool:
    return "axes" in node.explicit


@predicate("changes-shape", "that changes nothing", rule="unsupported-structure", local=True)
def changes_shape(node: Node, view: View) -> bool:
    data, result = node.input(0), node.output()
    return not data or not result or data.static_shape is None or data.static_shape != result.static_shape


@predicate("weights-not-a-model-input", "whose weights are an input of the model", rule="non-constant-input")
def weights_not_a_model_input(node: Node, view: View) -> bool:
    return node.input(1) not in view.graph.inputs


@predicate("second-output-not-returned", "whose second output the model returns")
def second_output_not_returned(node: Node, view: View) -> bool:
    return not any(value in view.graph.outputs for value in node.outputs[1:] if value)


@predicate(
    "slope-per-channel", "with a slope that varies within a channel", rule="unsupported-shape", local=True
)
def slope_per_channel(node: Node, view: View) -> bool | None:
    data, slope = node.input(0), node.input(1)
    if not data or not slope or data.shape is None or slope.static_shape is None:
        return None
    return math.prod(slope.static_shape) in (1, *data.shape[1:2])


@predicate("epsilon-survives", "of an epsilon below 1e-5")
def epsilon_survives(node: Node, view: View) -> bool:
    """For Add. Any such constant is dropped, which shows only before a root, a logarithm or a division."""
    result = node.output()
    if not result or view.is_constant(result):
        return True
    if not any(reader.op in _STEEP_AT_ZERO for reader in view.consumers.get(result, ())):
        return True
    constants = (value.array for value in node.inputs if value and value.array is not None)
    return not any(each.size == 1 and 0 < abs(each.item()) < _LEAST_ADDED for each in constants)
