"""The fixes `dequantize-weights` and `dequantize`: back to floating point, for devices with no quantization.

    DequantizeLinear(constant)           ->  (q - zero point) scale, stored as floats; this is exact
    DequantizeLinear(QuantizeLinear(x))  ->  x, clipped to the quantized range, which may stand for a Relu
    QLinearConv, QLinearMatMul...        ->  the float operator, between those two
    MatMulInteger, ConvInteger           ->  MatMul, Conv, where the input was quantized just before

Activations are no longer rounded, so the outputs differ by the original's own quantization noise.

Conditions: scales and zero points are constant, except those of dynamic quantization.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

import numpy as np

from capability.checks.judgement import EFFECTS, Cause, Judgement
from capability.checks.measures.zero_points import OFFSET_WEIGHTS
from capability.fixes.interface import Change, Fix, Job, Proposal, Refusal
from capability.fixes.legalizer import for_offers
from capability.fixes.preview import preview
from capability.fixes.standing import describe_with_rule
from capability.formats.onnx.fixes import protos, values
from capability.formats.onnx.fixes.builder import (
    Builder,
    Built,
    Operand,
    Recipe,
    result_of,
    tensor_at,
)
from capability.formats.onnx.fixes.editor import Editor, counted_nodes, editing, refusal_reasons
from capability.formats.onnx.fixes.sketches import ByRecipe
from capability.formats.onnx.fixes.values import Array
from capability.graph import dtypes
from capability.graph.dtypes import CODES
from capability.graph.model import Graph, Node, Value
from capability.outputs import Tolerance

#: Operators that quantizers leave on the integers, since they only move or select values.
_MOVES = frozenset(
    {"DepthToSpace", "Expand", "Flatten", "Gather", "Identity", "MaxPool", "Reshape", "Resize", "Slice"}
    | {"Squeeze", "Tile", "Transpose", "Unsqueeze"}
)
#: For each: the float operator, where its operands start, and where its output's scale is. An operand is
#: followed by its scale and zero point.
_FUSED: Mapping[str, tuple[str, tuple[int, ...], int]] = {
    "QLinearConv": ("Conv", (0, 3), 6),
    "QLinearMatMul": ("MatMul", (0, 3), 6),
    "com.microsoft::QGemm": ("Gemm", (0, 3), 7),
    **{f"com.microsoft::QLinear{op}": (op, (0, 3), 6) for op in ("Add", "Mul")},
    **{
        f"com.microsoft::QLinear{op}": (op, (0,), 3)
        for op in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax")
    },
}
_BIAS = {"Conv": 8, "Gemm": 6}
_STEPPED = ("Ceil", "Equal", "Floor", "Mod", "Round", "Sign")
_MAX_ROUNDS = 32


def _real(b: Builder, weights: Value, scale: Array, zero: Value | None, axis: int, block: int = 0) -> Array:
    stored = b.weights(weights)
    if b.sketch:
        return np.broadcast_to(np.ones((), scale.dtype), stored.shape)

    def spread(array: Array) -> Array:
        if block:
            return np.repeat(array, block, axis).take(range(stored.shape[axis]), axis)
        return array.reshape(
            [-1 if each == axis % stored.ndim else 1 for each in range(stored.ndim)] if array.size > 1 else []
        )

    offset = spread(b.contents(zero, "zero point").astype(np.float64)) if zero else 0
    return np.asarray(
        (stored.astype(np.float64) - offset).astype(np.float32) * spread(scale.astype(np.float32))
    ).astype(scale.dtype)


def _dequantized_weights(node: Node, b: Builder) -> Built:
    scale = b.contents(tensor_at(node, 1), "scale")
    real = _real(
        b,
        tensor_at(node, 0),
        scale,
        node.input(2),
        node.attrs.get("axis", 1),
        node.attrs.get("block_size", 0),
    )
    return real.astype(protos.numpy_type(result_of(node).dtype), copy=False)


def _dequantized(node: Node, b: Builder) -> Built:
    source = tensor_at(node, 0)
    if values.is_constant(source):
        return _dequantized_weights(node, b)
    before = b.graph.producers.get(source)
    scale = tensor_at(node, 1)
    if before and before.qualified_op in _MOVES and values.size(scale) == 1 and source is before.output():
        moved = b.copy(node, [before.input(0), *node.inputs[1:]])[0]
        return b.copy(before, [moved, *before.inputs[1:]])[0]
    if before is None or before.op != "QuantizeLinear":
        raise Refusal("its input is not the result of a QuantizeLinear")
    step, zero = _parameters(b, node)
    if not all(map(np.array_equal, (step, zero), _parameters(b, before))) or step.size != 1:
        raise Refusal("its scale is not the one scale that its input was quantized with")
    if source.dtype not in CODES:
        raise Refusal(f"it reads {source.dtype}")
    limits, dtype = np.iinfo(source.dtype), protos.numpy_type(result_of(node).dtype)
    low, high = (np.array((end - zero.item()) * step.item(), dtype) for end in (limits.min, limits.max))
    x = tensor_at(before, 0)
    return b.op("Clip", x, low, high) if b.opset >= 11 else b.op("Clip", x, min=low.item(), max=high.item())


def _parameters(b: Builder, node: Node) -> tuple[Array, Array]:
    zero = node.input(2)
    return b.contents(tensor_at(node, 1), "scale").reshape(-1), b.contents(zero, "zero point").reshape(
        -1
    ) if zero else np.zeros(1)


def _unfused(node: Node, b: Builder) -> Built:
    op, starts, output_scale = _FUSED[node.qualified_op]
    attrs = {name: value for name, value in protos.stated_attrs(node).items() if b.takes(op, name)}
    if op == "Softmax":
        # Along the last axis, the definitions before and after opset 13 agree.
        attrs["axis"] = node.attrs.get("axis", -1)
        on_the_last = attrs["axis"] in (-1, (tensor_at(node, 0).rank or 0) - 1)
        if not on_the_last and (node.attrs.get("opset", b.opset) < 13) != (b.opset < 13):
            raise Refusal("it follows another opset")
    if node.attrs.get("channels_last"):
        raise Refusal("it has its channels last")
    operands: list[Operand] = []
    for start in starts:
        x, scale, zero = tensor_at(node, start), tensor_at(node, start + 1), node.input(start + 2)
        if values.is_constant(x):
            axis = 0 if op == "Conv" or node.attrs.get("transB") else -1
            operands.append(_real(b, x, b.contents(scale, "scale"), zero, axis))
        else:
            operands.append(b.op("DequantizeLinear", x, scale, zero))
    if op in _BIAS and (bias := node.input(_BIAS[op])):
        step = b.contents(tensor_at(node, 1), "scale") * b.contents(tensor_at(node, 4), "scale")
        operands.append(np.asarray(b.weights(bias) * step * node.attrs.get("alpha", 1), step.dtype))
    result = b.op(op, *operands, **attrs)
    if node.input(output_scale) is None:
        return result
    return b.op("QuantizeLinear", result, *node.inputs[output_scale : output_scale + 2])


def _dynamic(node: Node, b: Builder) -> Built:
    """x is quantized, multiplied as integers, cast, and multiplied by the product of the two scales."""
    quantize = b.producer(tensor_at(node, 0), "DynamicQuantizeLinear")
    cast = b.sole_consumer(result_of(node), "Cast")
    rescale = cast and b.sole_consumer(result_of(cast), "Mul")
    scales = [b.producer(value, "Mul") for value in rescale.inputs if value] if rescale else []
    factors = [value for each in scales if each for value in each.inputs]
    if not (quantize and rescale and len(factors) == 2 and quantize.output(1) in factors):
        raise Refusal("it is not in the pattern of dynamic quantization")
    (scale,) = (value for value in factors if value and value is not quantize.output(1))
    convolves = node.op == "ConvInteger"
    weights = _real(b, tensor_at(node, 1), b.contents(scale, "scale"), node.input(3), 0 if convolves else -1)
    op = node.op.removesuffix("Integer")
    return {result_of(rescale): b.op(op, tensor_at(quantize, 0), weights, **protos.stated_attrs(node))}


def _dynamic_lstm(node: Node, b: Builder) -> Built:
    """Its weights are LSTM's transposed, with a scale for each direction or for each of its columns."""
    inputs: list[Operand | None] = list(node.inputs[:8])
    for position, parameters in ((1, 8), (2, 10)):
        stored = b.weights(tensor_at(node, position))
        scale, zero = (
            b.contents(tensor_at(node, parameters + each), "scale").reshape(len(stored), 1, -1)
            for each in (0, 1)
        )
        real = (
            np.broadcast_to(np.float32(1), stored.shape)
            if b.sketch
            else (stored - zero.astype(np.float32)) * scale
        )
        inputs[position] = real.transpose(0, 2, 1)
    return b.ops("LSTM", inputs, len(node.outputs), **protos.stated_attrs(node))


_RECIPES: Mapping[str, Recipe] = {
    "DequantizeLinear": _dequantized,
    "MatMulInteger": _dynamic,
    "ConvInteger": _dynamic,
    "com.microsoft::DynamicQuantizeLSTM": _dynamic_lstm,
    **dict.fromkeys(_FUSED, _unfused),
}


def _is_quantized(node: Node) -> bool:
    return node.qualified_op in _RECIPES or node.op.endswith("QuantizeLinear")


def _is_weights(node: Node) -> bool:
    return node.qualified_op == "DequantizeLinear" and all(values.is_constant(v) for v in node.inputs if v)


def _only_weights(graph: Graph) -> bool:
    return all(_is_weights(node) for node in graph.nodes if _is_quantized(node))


def _is_about_zero_points(cause: Cause) -> bool:
    return cause.limit is not None and cause.limit.predicate == OFFSET_WEIGHTS


def _dequantize_weights(editor: Editor, job: Job) -> Change | None:
    nodes = list(filter(_is_weights, job.graph.nodes))
    if job.causes and all(map(_is_about_zero_points, job.causes)):
        # The other layers stay quantized.
        misread = {node.input(1) for cause in job.causes for node in cause.nodes}
        nodes = [node for node in nodes if node.output() in misread]
    done, refused = editor.rewrite(nodes, _dequantized_weights)
    return Change(f"{counted_nodes(done)} became float weights", refusal_reasons(refused)) if done else None


def _dequantize(editor: Editor, job: Job) -> Change | None:
    before = [node for node in job.graph.nodes if _is_quantized(node)]
    changed = False
    for _ in range(_MAX_ROUNDS):
        nodes = [node for node in editor.graph.nodes if node.qualified_op in _RECIPES]
        done, refused = editor.rewrite(nodes, lambda node, b: _RECIPES[node.qualified_op](node, b))
        if not done:
            break
        changed = True
    if not changed and refused:
        raise Refusal("; ".join(refusal_reasons(refused)))
    summary, caveats = (
        f"{counted_nodes(before)} gave way to floating point",
        filter(None, [_caveat(job.graph)]),
    )
    return Change(summary, refusal_reasons(refused), caveats=tuple(caveats)) if changed else None


def _blamed(cause: Cause, judgement: Judgement) -> list[Node]:
    """The quantized nodes that a finding is about, or that make weights which it wants constant."""
    if cause.rule == "non-constant-input":
        producers = (
            (judgement.view.graph.producers.get(value) for value in cause.nodes[0].inputs if value)
            if cause.nodes
            else ()
        )
        return [node for node in producers if node and _is_weights(node)]
    if cause.rule == "unsupported-quantization" and cause.effect == "fails" and cause.nodes:
        # A float node can fail because the model around it is quantized.
        candidates = (cause.nodes[0], *judgement.view.graph.nodes)
        return list(islice(filter(_is_quantized, candidates), 1))
    # A device that merely leaves an odd quantized node to the CPU is better off with the rest as it is.
    serious = cause.effect == "fails" or cause.rule in ("unsupported-op", "custom-op")
    return [node for node in cause.nodes[:1] if _is_quantized(node)] if serious else []


def _propose_weights(cause: Cause, judgement: Judgement) -> Proposal | None:
    if _is_about_zero_points(cause):
        return Proposal()
    blamed = _blamed(cause, judgement)
    return Proposal() if blamed and _only_weights(judgement.view.graph) else None


def _propose(cause: Cause, judgement: Judgement) -> Proposal | None:
    graph = judgement.view.graph
    blamed = _blamed(cause, judgement)
    if not blamed or _only_weights(graph):
        return None
    if any(value.dtype in CODES for value in (*graph.inputs, *graph.outputs) if _is_coded(graph, value)):
        raise Refusal("the model's own inputs or outputs are quantized")
    last = _reader(graph, blamed[0])
    if last is None:
        raise Refusal(f"{blamed[0].op}: nothing turns its result back into floats")
    # Every activation that was quantized leaves a Clip behind.
    pair = next((node for node in graph.nodes if _ends_a_pair(graph, node)), None)
    for node in filter(None, (last, pair)):
        seen = preview(graph, node, ByRecipe(_RECIPES[node.qualified_op]))
        for each in for_offers(judgement).aftermath(seen).fates[0].causes:
            is_no_better = each.effect == "at-risk" or EFFECTS.index(each.effect) <= EFFECTS.index(
                cause.effect
            )
            if is_no_better and not _is_quantized(each.nodes[0]) and each.op not in _MOVES:
                raise Refusal(f"{judgement.target.id} would not take the result: {describe_with_rule(each)}")
    return Proposal(caveat=_caveat(graph))


def _caveat(graph: Graph) -> str | None:
    """Rounding errors stay small on their way, unless they meet a step."""
    rounded: set[Value | None] = set()
    for node in graph.nodes:
        reads = [
            value for value in node.inputs if value in rounded and value and value.dtype in dtypes.FLOATS
        ]
        to_integers = node.op == "Cast" and result_of(node).dtype not in dtypes.FLOATS
        if reads and (node.op in _STEPPED or to_integers):
            return f"{reads[0].name} is no longer rounded, which can tip {node.op} to another result"
        if reads or (_is_quantized(node) and not _is_weights(node)):
            rounded.update(node.outputs)
    return None


def _is_coded(graph: Graph, value: Value) -> bool:
    neighbours = (graph.producers.get(value), *graph.consumers.get(value, ()))
    return any(node and _is_quantized(node) for node in neighbours)


def _reader(graph: Graph, node: Node) -> Node | None:
    """The node whose recipe does away with this one."""
    while node.qualified_op not in _RECIPES:
        readers = graph.consumers.get(result_of(node))
        if not readers or node.domain or not (_is_quantized(node) or node.op in _MOVES):
            return None
        node = readers[0]
    return node


def _ends_a_pair(graph: Graph, node: Node) -> bool:
    source = node.input(0) if node.qualified_op == "DequantizeLinear" else None
    before = graph.producers.get(source) if source and not values.is_constant(source) else None
    return before is not None and before.op == "QuantizeLinear"


DEQUANTIZE_WEIGHTS = Fix(
    "dequantize-weights",
    "exact",
    "store the weights as floats",
    _propose_weights,
    editing(_dequantize_weights),
)
DEQUANTIZE = Fix(
    "dequantize",
    "approximate",
    "go back to floating point",
    _propose,
    editing(_dequantize),
    # The difference is the original's own rounding to 8 bits, in every layer.
    Tolerance(of_peak=0.1),
)
