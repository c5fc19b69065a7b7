"""Limits of RKNN's compiler, which lays every tensor out in four dimensions and fuses by patterns."""

from __future__ import annotations

from itertools import pairwise

from capability.checks.measures import common, measure, predicate
from capability.checks.measures.singling import all_in_a_file_with
from capability.graph.model import Node, Value
from capability.passes.rewiring import only_consumer, producer
from capability.passes.view import View

SHAPE = "unsupported-shape"
_MOST_CHANNELS = 8192
_PER_PIXEL = frozenset({"Add", "Gelu", "LayerNormalization", "MatMul", "Mul", "ReduceMean", "Relu", "Sub"})
#: Between reshapes and with a batch of 1, the compiler knows these as a pixel shuffle or its inverse.
_SHUFFLES = frozenset({(0, 1, 3, 5, 2, 4), (0, 1, 4, 2, 5, 3), (0, 3, 4, 1, 5, 2)})


def _long_axes(value: Value) -> list[int]:
    """A dynamic size is refused in any case, and is most often a batch that becomes 1."""
    return [axis for axis, size in enumerate(value.shape or ()) if isinstance(size, int) and size != 1]


@measure("rank-without-ones", "on {} dimensions that are larger than 1", rule=SHAPE, local=True)
def rank_without_ones(node: Node, view: View) -> int:
    return max((len(_long_axes(value)) for value in node.inputs if value), default=0)


@measure("rknn-moved-blocks", "of {} separate runs of axes", rule=SHAPE, local=True)
def moved_blocks(node: Node, view: View) -> int | None:
    """A Transpose's rank without the axes of size 1, and with those that stay together merged."""
    data = node.input(0)
    if data is None or data.shape is None:
        return None
    perm = tuple(node.attrs.get("perm") or reversed(range(len(data.shape))))
    real = _long_axes(data)
    if perm in _SHUFFLES and 0 not in real:
        return 4
    order = [real.index(axis) for axis in perm if axis in real]
    return 1 + sum(after != before + 1 for before, after in pairwise(order))


@predicate("broadcasts-one-operand", "that broadcasts both its inputs", rule=SHAPE, local=True)
def broadcasts_one_operand(node: Node, view: View) -> bool:
    """For a MatMul, along the axes before the matrices."""
    shapes = [value.static_shape for value in node.inputs if value]
    stop = -2 if node.op == "MatMul" else None
    if len(shapes) != 2 or shapes[0] is None or shapes[1] is None:
        return True
    pairs = list(zip(reversed(shapes[0][:stop]), reversed(shapes[1][:stop]), strict=False))
    return all(a >= b for a, b in pairs) or all(a <= b for a, b in pairs)


@predicate("rknn-einsum", "with this equation", local=True)
def einsum_is_recognised(node: Node, view: View) -> bool:
    equation = str(node.attrs.get("equation", ""))
    return "->" in equation and " " not in equation


@predicate("states-axis-and-epsilon", "that leaves its axis or its epsilon to the default", local=True)
def states_axis_and_epsilon(node: Node, view: View) -> bool:
    return node.explicit >= {"axis", "epsilon"}


@predicate("not-between-quantizers", "on quantized tensors", rule="unsupported-quantization")
def not_between_quantizers(node: Node, view: View) -> bool:
    return not (
        producer(view, node.input(0), "DequantizeLinear")
        and only_consumer(view, node.output(), "QuantizeLinear")
    )


@predicate("rknn-resize-factors", "by a factor that is not a whole number", local=True)
def resizes_by_whole_steps(node: Node, view: View) -> bool:
    data, result = node.input(0), node.output()
    before, after = data and data.static_shape, result and result.static_shape
    pairs = zip(before or (), after or (), strict=False)
    return all(not min(pair) or max(pair) % min(pair) == 0 for pair in pairs)


@predicate("pads-without-cropping", "that crops", local=True)
def pads_without_cropping(node: Node, view: View) -> bool:
    given = node.input(1)
    pads = given.array.tolist() if given and given.array is not None else node.attrs.get("pads", ())
    return all(pad >= 0 for pad in pads)


@predicate("two-images-of-one-shape", "that broadcasts, has a constant or is not 4-D", rule=SHAPE, local=True)
def two_images_of_one_shape(node: Node, view: View) -> bool:
    operands = [value for value in node.inputs if value]
    alike = len({value.static_shape for value in operands}) == 1
    return alike and all(value.rank in (4, None) and not view.is_constant(value) for value in operands)


@predicate(
    "outputs-need-data", "whose outputs do not depend on its inputs' values", rule="unsupported-structure"
)
def outputs_need_data(node: Node, view: View) -> bool:
    return not all(value.binding in ("stored", "constants", "shapes") for value in view.graph.outputs)


@predicate("gathers-pixels-into-channels", "with a step")
def gathers_pixels_into_channels(node: Node, view: View) -> bool:
    """One of four strided slices of the same image that are joined along the channels."""
    join = only_consumer(view, node.output(), "Concat")
    if join is None or len(join.inputs) != 4 or join.attrs.get("axis") != 1:
        return False
    slices = (producer(view, value, "Slice") for value in join.inputs)
    return all(each and each.input(0) is node.input(0) for each in slices)


@predicate("matrix-in-fours", "on other than a matrix with sides that 4 divides", rule=SHAPE, local=True)
def matrix_in_fours(node: Node, view: View) -> bool:
    data = node.input(0)
    sizes = [size for size in (data and data.shape) or () if isinstance(size, int) and size != 1]
    is_flat = data is None or (data.rank or 0) <= 3
    return len(sizes) < 2 or (is_flat and len(sizes) == 2 and all(size % 4 == 0 for size in sizes))


@predicate("reduces-an-image-in-place", "along these axes of an image", rule=SHAPE, local=True)
def reduces_an_image_in_place(node: Node, view: View) -> bool:
    data = node.input(0)
    if data is None or data.rank != 4:
        return True
    axes = common.axis(node, view)
    of_one_image = axes in (2, (3, 2)) or (axes == (2, 3) and node.op == "ReduceSum")
    return axes not in ((1, 3), (0, 2, 3)) and not (of_one_image and 0 not in _long_axes(data))


@predicate("shuffles-channels", "that is no shuffle of channels or pixels", rule="unsupported-structure")
def shuffles_channels(node: Node, view: View) -> bool:
    """Or pixels: the compiler makes a convolution of either."""
    perm = tuple(node.attrs.get("perm") or ())
    between = producer(view, node.input(0), "Reshape") and only_consumer(view, node.output(), "Reshape")
    return bool(between) and perm in {(0, 2, 1, 3, 4), *_SHUFFLES}


@predicate("has-quantizers", "in floats", rule="precision", local="outline")
def has_quantizers(node: Node, view: View) -> bool:
    return not view.graph.ops.isdisjoint(("QuantizeLinear", "DequantizeLinear"))


@predicate(
    "quantized-like-the-rest",
    "in floats, in a quantized model",
    rule="unsupported-quantization",
    singles_out=all_in_a_file_with("QuantizeLinear", "DequantizeLinear"),
)
def quantized_like_the_rest(node: Node, view: View) -> bool:
    if not has_quantizers(node, view):
        return True
    last = only_consumer(view, node.output(), "Relu", "Clip") or node
    readers = view.consumers.get(result, []) if (result := last.output()) else []
    return any(reader.op == "QuantizeLinear" for reader in readers)


@predicate("follows-a-flatten", "that is not a classifier's head", rule="unsupported-structure")
def follows_a_flatten(node: Node, view: View) -> bool:
    """The compiler makes a convolution of such a product."""
    value = _before_quantizing(node.input(0), view)
    flatten = producer(view, value, "Flatten", "Reshape")
    source = flatten.input(0) if flatten else None
    return source is not None and source.rank == 4 and value is not None and value.rank == 2


@predicate("not-after-quantized-concat", "of a quantized Concat", rule="unsupported-quantization")
def not_after_quantized_concat(node: Node, view: View) -> bool:
    value = _before_quantizing(node.input(0), view)
    return value is node.input(0) or not producer(view, value, "Concat")


def _before_quantizing(value: Value | None, view: View) -> Value | None:
    while conversion := producer(view, value, "QuantizeLinear", "DequantizeLinear"):
        value = conversion.input(0)
    return value


@measure("rknn-folded-length", "over {} values", rule=SHAPE, local=True)
def folded_length(node: Node, view: View) -> int:
    """How many values a Softmax, or a product or a normalization in three dimensions, takes together."""
    data = node.input(0)
    if data is None or not data.shape or (node.op != "Softmax" and data.rank != 3):
        return 0
    size = data.shape[int(node.attrs.get("axis", -1)) % len(data.shape)]
    return size if isinstance(size, int) else 0


@predicate("rknn-matrix-fits", "of so large a matrix", rule=SHAPE, local=True)
def matrix_fits(node: Node, view: View) -> bool:
    data = node.input(0)
    shape = data and data.static_shape
    if not shape or tuple(node.attrs.get("perm") or ()) != (0, 2, 1) or len(shape) != 3 or 1 in shape[1:]:
        return True
    _, rows, columns = shape
    return rows <= _MOST_CHANNELS and (columns <= _MOST_CHANNELS or rows % 8 == 0)


@predicate(
    "not-bare-attention-at-the-end",
    "in an attention that ends the model and does not scale its scores",
    rule="unsupported-structure",
)
def not_bare_attention_at_the_end(node: Node, view: View) -> bool:
    scores, mix = producer(view, node.input(0), "MatMul"), only_consumer(view, node.output(), "MatMul")
    result = mix.output() if mix else None
    return scores is None or result is None or result.rank != 4 or result not in view.outputs


@predicate("in-a-channels-last-block", "outside a block with the channels last", rule="unsupported-structure")
def in_a_channels_last_block(node: Node, view: View) -> bool:
    """Between a Transpose to channels-last and one back, as ConvNeXt has. The compiler drops both."""

    def blocks() -> frozenset[Node]:
        starts = (each for each in view.nodes if _transposes(each, (0, 2, 3, 1)))
        return frozenset(member for start in starts for member in _block_from(start, view))

    return node in view.remember("rknn-channels-last", blocks)


def _transposes(node: Node, perm: tuple[int, ...]) -> bool:
    return node.op == "Transpose" and tuple(node.attrs.get("perm") or ()) == perm


def _block_from(start: Node, view: View) -> set[Node]:
    """Empty unless every path comes back to channels-first."""
    members, pending = {start}, [start]
    while pending:
        result = pending.pop().output()
        if result is None or result in view.outputs:
            return set()
        for reader in set(view.consumers.get(result, ())) - members:
            members.add(reader)
            if reader.op in _PER_PIXEL:
                pending.append(reader)
            elif not _transposes(reader, (0, 3, 1, 2)):
                return set()
    return members


@predicate("not-attention-scores", "that makes an attention's scores", rule="unsupported-structure")
def not_attention_scores(node: Node, view: View) -> bool:
    last = node
    while step := only_consumer(view, last.output(), "Add", "Div", "Mul"):
        last = step
    softmax = only_consumer(view, last.output(), "Softmax")
    return not (softmax and only_consumer(view, softmax.output(), "MatMul"))
