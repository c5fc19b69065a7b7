"""The fix `fp16-rescale`: activations that pass 65504 on the user's own inputs.

For k > 0, many operators have f(x / k) = f(x) / k. So a stretch of them can work on smaller numbers:

    linear(W, b) -> Relu, pooling, sums... -> linear(V)    =    linear(W/k, b/k) -> ... -> linear(V k)

A normalization ends such a stretch too, with ε/k². k is a power of two, so no digit changes, and it leaves a
factor of 4 to spare.

Conditions: every way into the stretch is a Conv, Gemm, MatMul or Mul with constant weights, every way out is
one too or a normalization, and V k fits in fp16. Otherwise the nodes to keep in fp32 are named.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from capability.fixes.interface import Change, Fix, Job, Refusal
from capability.formats.onnx.fixes import values, watching
from capability.formats.onnx.fixes.builder import Builder, Built, Operand, result_of, tensor_at
from capability.formats.onnx.fixes.editor import Editor, editing
from capability.formats.onnx.fixes.half import rescales_integers
from capability.graph.dtypes import FP16_MAX
from capability.graph.model import Graph, Node, Value
from capability.phrases import counted

_HEADROOM = 4
_LINEAR = ("Conv", "ConvTranspose", "Gemm", "MatMul", "Mul")
_NORMALIZATIONS = ("GroupNormalization", "InstanceNormalization", "LayerNormalization", "RMSNormalization")
_JOINS = ("Add", "Concat", "Max", "Min", "Sub", "Sum")
_HOMOGENEOUS = frozenset(
    {
        "Abs",
        "LeakyRelu",
        "Neg",
        "PRelu",
        "Relu",
        "ReduceMax",
        "ReduceMean",
        "ReduceMin",
        "ReduceSum",
        "Resize",
    }
    | {"AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "DepthToSpace", "SpaceToDepth"}
    | {"Flatten", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"}
)


def _peaks(graph: Graph, job: Job) -> dict[Value, float]:
    """The largest magnitude of each float32 tensor that the main graph computes."""
    assert job.inputs is not None
    seen = watching.watch(job.source, job.inputs)
    return {
        value: max(seen[value.name].high, -seen[value.name].low)
        for value in graph.producers
        if value.name in seen
        and value.binding == "runtime"
        and not any(rescales_integers(graph, each) for each in graph.consumers.get(value, ()))
    }


def _overflowing(graph: Graph, peaks: Mapping[Value, float]) -> list[Value]:
    """Less those that only hand on an oversized constant, which `fp16-clip` deals with."""
    from_constants: set[Value] = set()
    found = []
    for node in graph.nodes:
        fed = any(
            value in from_constants
            or (value.constant and value.dtype == "float32" and abs(value.constant.extreme or 0) > FP16_MAX)
            for value in node.inputs
            if value
        )
        for value in filter(None, node.outputs):
            if value in peaks and peaks[value] <= FP16_MAX:
                continue
            if fed:
                from_constants.add(value)
            elif math.isfinite(peaks.get(value, math.inf)):
                found.append(value)
    return found


def _weight_position(node: Node) -> int | None:
    """Where a linear node has its weights, if they and its bias are constant."""
    if node.qualified_op not in _LINEAR:
        return None
    varying = [i for i, value in enumerate(node.inputs) if value and not values.is_constant(value)]
    return 1 - varying[0] if varying in ([0], [1]) else None


def _carried(node: Node) -> list[Value]:
    """The tensors of a node that must share one scale; none if it cannot hand a scale on."""
    if node.qualified_op not in (*_JOINS, *_HOMOGENEOUS):
        return []
    tensors = (*(node.inputs if node.op in _JOINS else node.inputs[:1]), *node.outputs)
    return [
        value for value in tensors if value and value.dtype == "float32" and not values.is_constant(value)
    ]


def _stretch(graph: Graph, start: Value) -> set[Value] | None:
    """The tensors that must be scaled along with one, or None if they cannot be."""
    stretch, pending = {start}, [start]
    while pending:
        value = pending.pop()
        producer = graph.producers.get(value)
        if producer is None or value in graph.outputs:
            return None
        for node in (producer, *graph.consumers.get(value, ())):
            ends_it = node is not producer and node.op in (*_NORMALIZATIONS, "BatchNormalization", "Shape")
            if node.subgraph:
                return None
            if value in (carried := _carried(node)):
                pending += set(carried) - stretch
                stretch.update(carried)
            elif _weight_position(node) is None and not (ends_it and _can_end(node, value)):
                return None
    return stretch


def _can_end(node: Node, value: Value) -> bool:
    constant = all(values.is_constant(each) for each in node.inputs[1:] if each)
    return node.input(0) is value and constant and not any(node.outputs[1:])


def _scaled(node: Node, b: Builder, divisors: Mapping[Value, float]) -> Built:
    inputs: list[Operand | None] = list(node.inputs)

    def scale(position: int, factor: float) -> None:
        if factor != 1 and (value := node.input(position)):
            inputs[position] = np.asarray(b.weights(value) * np.float32(factor))

    out = divisors.get(result_of(node), 1.0)
    if (position := _weight_position(node)) is not None:
        scale(position, divisors.get(tensor_at(node, 1 - position), 1.0) / out)
        scale(2, 1 / out)
    elif node.op in _JOINS:
        for position, value in enumerate(node.inputs):
            if value and values.is_constant(value):
                scale(position, 1 / out)
    else:
        divisor = divisors[tensor_at(node, 0)]
        if node.op == "BatchNormalization":
            scale(3, 1 / divisor)
            scale(4, 1 / divisor**2)
        return b.copy(node, inputs, epsilon=node.attrs["epsilon"] / divisor**2)
    return b.copy(node, inputs)


def _weights_fit(graph: Graph, stretch: set[Value], divisor: float) -> bool:
    exits = {
        node for value in stretch for node in graph.consumers.get(value, ()) if node.output() not in stretch
    }
    weights = [
        tensor_at(node, position) for node in exits if (position := _weight_position(node)) is not None
    ]
    return all(np.abs(values.contents(graph, each)).max(initial=0) * divisor <= FP16_MAX for each in weights)


def _rewrite(editor: Editor, job: Job) -> Change | None:
    if job.inputs is None:
        raise Refusal("it needs --inputs, since only real data show which tensors overflow")
    graph = editor.graph
    peaks = _peaks(graph, job)
    overflowing = _overflowing(graph, peaks)
    divisors: dict[Value, float] = {}
    stuck = set()
    for value in overflowing:
        if value in divisors:
            continue
        stretch = _stretch(graph, value) or set()
        peak = max((peaks.get(each, 0.0) for each in stretch), default=math.inf)
        divisor = 2.0 ** math.ceil(math.log2(peak * _HEADROOM / FP16_MAX)) if math.isfinite(peak) else None
        if divisor and _weights_fit(graph, stretch, divisor):
            divisors.update(dict.fromkeys(stretch, divisor))
        else:
            stuck.add(value)
    left = (_keep_in_fp32(graph, stuck, peaks),) if stuck else ()
    if not divisors:
        if left:
            raise Refusal(left[0])
        return None
    touched = [
        node
        for node in graph.nodes
        if node.op not in (*_HOMOGENEOUS, "Shape")
        and not divisors.keys().isdisjoint((*node.inputs, *node.outputs))
    ]
    if refused := editor.rewrite(touched, lambda node, b: _scaled(node, b, divisors))[1]:
        raise Refusal(next(iter(refused.values())))
    mended = [value for value in overflowing if value in divisors]
    peak = max(peaks[value] for value in mended)
    tensors, divisor = counted(len(mended), "tensor"), max(divisors.values())
    return Change(f"{tensors} that reached {peak:.3g} became up to {divisor:g} times smaller", left)


def _keep_in_fp32(graph: Graph, stuck: set[Value], peaks: Mapping[Value, float]) -> str:
    nodes = [node for node in graph.nodes if not stuck.isdisjoint((*node.inputs, *node.outputs))]
    names = ", ".join(f"{node.name or result_of(node).name} ({node.op})" for node in nodes)
    peak = max(peaks[value] for value in stuck)
    return f"activations reach {peak:.3g} where no exact scaling exists; keep these nodes in fp32: {names}"


FP16_RESCALE = Fix(
    "fp16-rescale",
    "exact",
    "scale activations into the fp16 range",
    lambda cause, judgement: None,
    editing(_rewrite),
)
