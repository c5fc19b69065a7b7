"""How runtimes lay out working memory. `docs/estimates.md` has how near each comes to the real one."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import filterfalse

from msgspec import Struct
from msgspec.structs import replace

from capability.estimates.lifetimes import MOST_PLACED, Buffer, Timeline, timeline
from capability.estimates.tensors import Sizer
from capability.graph.model import Node, Value
from capability.graph.work import RESHAPES
from capability.passes.view import View

_ELEMENTWISE = frozenset(
    "Abs Add BatchNormalization Clip Div Elu Erf Exp Gelu HardSigmoid HardSwish LeakyRelu Max Min Mul".split()
    + "Neg PRelu Relu Sigmoid Sqrt Sub Tanh".split()
    + "ABS ADD ELU EXP GELU HARD_SWISH LEAKY_RELU LOGISTIC MAXIMUM MINIMUM MUL PRELU QUANTIZE RELU".split()
    + "RELU6 RSQRT SUB TANH".split()
)


class Layout(Struct, frozen=True):
    timeline: Timeline
    total: int
    margin: float | None = None
    """The share by which the runtime may need more. None if no bound is known."""
    can_shrink: bool = True
    """Its compiler may do with much less, as by working on strips of a tensor."""


def _aligned(size: int) -> int:
    return size + -size % 16


def _computed(view: View) -> list[Node]:
    return list(filterfalse(set(view.lineup.without_data).__contains__, view.nodes))


def _add_scratch(line: Timeline, scratch: Callable[[Node], int]) -> None:
    sizes = ((step, scratch(node)) for step, node in enumerate(line.nodes, 1))
    line.buffers.extend(Buffer(None, size, step, step) for step, size in sizes if size)


def usual(view: View, sizer: Sizer, float_bits: int) -> Layout:
    """The least that running one node after another needs."""
    # The same tensors share a buffer, however wide the floats are.
    line = view.lineup.facts.remember(("usual-timeline", view.outputs), partial(_usual_timeline, view, sizer))
    if float_bits != 32:
        table = sizer.table(float_bits)
        sizes = ((x, table[x.value.shape, x.value.dtype] or 0) for x in line.buffers if x.value)
        line = replace(line, buffers=[Buffer(x.value, size, x.first, x.last) for x, size in sizes])
    return Layout(line, line.busiest()[1])


def _usual_timeline(view: View, sizer: Sizer) -> Timeline:
    table = sizer.table(32)
    return timeline(
        _computed(view),
        view.graph.inputs,
        view.outputs,
        lambda value: table[value.shape, value.dtype] if value.binding == "runtime" else 0,
        is_view=lambda node: node.op in RESHAPES,
        in_place=_ELEMENTWISE,
    )


def _micro_scratch(node: Node, sizer: Sizer) -> int:
    result = node.output()
    if result is None or result.dtype not in ("int8", "int16"):
        return 0
    accumulator = {"TRANSPOSE_CONV": 4 if result.dtype == "int8" else 8, "MEAN": 4, "SUM": 4}.get(node.op, 0)
    return _aligned(accumulator * math.prod(sizer.shape(result) or ()))


#: The state of a kernel that has more than a few numbers.
_MICRO_KERNELS = {"UNIDIRECTIONAL_SEQUENCE_LSTM": 800, "PAD": 64, "STRIDED_SLICE": 96}
_MICRO_CHANNELS = frozenset({"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"})


def _micro_persistent(node: Node, sizer: Sizer) -> int:
    """The node's own record, its kernel's state, and a multiplier and a shift for each channel."""
    total = 64 + _MICRO_KERNELS.get(node.op, 80)
    result, weights = node.output(), node.input(1)
    per_channel = weights and weights.quantization and weights.quantization.granularity == "per-channel"
    if result and (node.op in _MICRO_CHANNELS or (node.op == "FULLY_CONNECTED" and per_channel)):
        total += 2 * _aligned(4 * math.prod((sizer.shape(result) or ())[-1:]))
    if node.op == "SOFTMAX" and result and result.dtype == "int16":
        total += 2 * _aligned(2 * 513)
    if node.op == "ASSIGN_VARIABLE" and node.subgraph and weights:
        total += _aligned(sizer.bytes(weights) or 0)
    return total


def tflite_micro(view: View, sizer: Sizer) -> Layout:
    """The arena, with the reference kernels and 64-bit pointers. It folds and shares nothing."""

    def size_of(value: Value) -> int | None:
        size = 0 if value.dtype == "resource" else sizer.bytes(value)
        return size and _aligned(size)

    graph = view.graph
    line = timeline(graph.nodes, graph.inputs, graph.outputs, size_of)
    _add_scratch(line, partial(_micro_scratch, sizer=sizer))
    for step, node in enumerate(graph.nodes, 1):
        # A body gets a copy of each of its inputs, weights too.
        for body in reversed(node.bodies):
            end, step = step, max(step - len(list(body.walk())), 1)
            line.buffers.extend(
                Buffer(x, size, step, max(end - 1, step)) for x in body.inputs if (size := size_of(x))
            )
    tensors = {value for node in graph.nodes for value in (*node.inputs, *node.outputs) if value}
    persistent = 1400 + 24 * len(tensors) + sum(_micro_persistent(node, sizer) for node in graph.nodes)
    persistent += sum(size_of(value) or 0 for value in tensors if value.variable)
    if len(line.buffers) > MOST_PLACED:
        return Layout(line, line.busiest()[1] + persistent, can_shrink=False)
    has_own_needs = any(node.domain or node.bodies for node in graph.nodes)
    return Layout(line, line.packed() + persistent, None if has_own_needs else 0.1, can_shrink=False)


#: Beside these, the NPU keeps a tensor as it is. Elsewhere it pads the channels to bricks of 16.
_VELA_LINEAR = RESHAPES | set(
    "CONCATENATION PACK SLICE SPLIT SPLIT_V STRIDED_SLICE TILE TRANSPOSE UNPACK".split()
)
_VELA_WEIGHTED = frozenset({"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"})
#: Vela spells these out. For each element of the input: the bytes that the steps in between take.
_VELA_STEPS = {"SOFTMAX": 16, "SQUARED_DIFFERENCE": 8, "PRELU": 2}
#: For these, the estimate has been held to Vela's own figure.
_VELA_KNOWN = (
    _VELA_WEIGHTED
    | _ELEMENTWISE
    | RESHAPES
    | set("AVERAGE_POOL_2D CONCATENATION MAX_POOL_2D MEAN PAD RESIZE_BILINEAR SOFTMAX".split())
    | {"RESIZE_NEAREST_NEIGHBOR"}
)


def _is_linear(view: View, value: Value) -> bool:
    """An activation that follows a node is fused into it, so what follows that counts."""
    readers = view.consumers.get(value, [])
    if len(readers) == 1 and readers[0].op in _ELEMENTWISE and len(readers[0].inputs) == 1:
        readers = [*readers, *view.consumers.get(value := readers[0].output() or value, ())]
    writer = view.producers.get(value)
    return not writer or value in view.outputs or any(node.op in _VELA_LINEAR for node in (writer, *readers))


def _vela_scratch(node: Node, sizer: Sizer) -> int:
    data, weights, result = node.input(0), node.input(1), node.output()
    if not (data and result and (shape := sizer.shape(result))):
        return 0
    if node.op in _VELA_WEIGHTED and weights and math.prod(shape[:-1]) > 1:
        # Weights that serve several positions are copied from flash first, with a bias and a scale each.
        return _aligned((sizer.bytes(weights) or 0) + 10 * shape[-1] + 256)
    return _VELA_STEPS.get(node.op, 0) * math.prod(shape[:-1]) * _aligned(shape[-1])


def vela(view: View, sizer: Sizer) -> Layout:
    """The SRAM that Vela takes if it shares that with the CPU and optimises for speed, as on an Ethos-U55."""

    def size_of(value: Value) -> int | None:
        if value.binding != "runtime":
            return 0
        size, shape = sizer.bytes(value), sizer.shape(value)
        if size and shape and not _is_linear(view, value):
            return size // shape[-1] * _aligned(shape[-1])
        return size and _aligned(size)

    def is_view(node: Node) -> bool:
        # A convolution pads for itself.
        readers = view.consumers.get(result, ()) if node.op == "PAD" and (result := node.output()) else ()
        return node.op in RESHAPES or (bool(readers) and all(each.op.endswith("CONV_2D") for each in readers))

    line = timeline(
        _computed(view), view.graph.inputs, view.outputs, size_of, is_view=is_view, in_place=_ELEMENTWISE
    )
    _add_scratch(line, partial(_vela_scratch, sizer=sizer))
    return Layout(
        line, line.busiest()[1], 0.5 if all(node.op in _VELA_KNOWN for node in line.nodes) else None
    )


RUNTIMES: dict[str, Callable[[View, Sizer], Layout]] = {
    "tflite-micro": tflite_micro,
    "vela": vela,
    "int8": partial(usual, float_bits=8),
}
