"""Probes of more than one operator: control flow, custom operators, versions and the converter's idioms."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from flatbuffers import flexbuffers

from probes.probe import Probe
from probes.tflite_probes import convolution, elementwise, indexing, layout, reduction
from probes.tflite_probes.builder import Model, Tensor
from probes.tflite_probes.cases import FLOAT, INT8, SHAPE, USUAL, ModelWriter, cases

_RECIPES: dict[str, ModelWriter] = {
    "CONV_2D": convolution.conv,
    "FULLY_CONNECTED": convolution.dense,
    "BATCH_MATMUL": convolution.matmul,
    "SPLIT": layout.split,
    "SPLIT_V": layout.split_v,
    "UNPACK": layout.unpack,
    "TOPK_V2": reduction.top_k,
    "ADD": elementwise.binary,
    "GREATER": elementwise.binary,
    "DEQUANTIZE": elementwise.convert,
    "CAST": partial(elementwise.convert, to="int32"),
    "EMBEDDING_LOOKUP": indexing.embedding,
    "BROADCAST_TO": partial(layout.tile, shape=(1, 1, 8, 4)),
}
NEWEST_VERSIONS = {
    "FULLY_CONNECTED": 17,
    "BATCH_MATMUL": 5,
    "GREATER": 3,
    "DEQUANTIZE": 10,
    "CAST": 10,
    "EMBEDDING_LOOKUP": 6,
    "BROADCAST_TO": 5,
}
"""Where LiteRT 2.4 goes beyond the last published source."""


def _double(m: Model, x: Tensor, op: str = "ADD") -> Tensor:
    return m.op(op, [x, x], m.like(x))


def loop(m: Model, op: str, body: str = "ADD") -> None:
    condition, step = m.subgraph(), m.subgraph()
    count, _ = condition.parameter(0, "runtime"), condition.input(SHAPE)
    condition.op("LESS", [count, condition.parameter(3)], condition.tensor((), "bool"))
    count, x = step.parameter(0, "runtime"), step.input(SHAPE)
    step.op("ADD", [count, step.parameter(1)], step.like(count))
    _double(step, x, body)
    count, x = m.parameter(0), m.input(SHAPE)
    m.op(op, [count, x], [m.like(count), m.like(x)], cond_subgraph_index=1, body_subgraph_index=2)


def branch(m: Model, op: str) -> None:
    for arm, inner in ((m.subgraph(), "ADD"), (m.subgraph(), "MUL")):
        _double(arm, arm.input(SHAPE), inner)
    condition, x = m.input((1,), precision="bool"), m.input(SHAPE)
    m.op(op, [condition, x], m.like(x), then_subgraph_index=1, else_subgraph_index=2)


def variable(m: Model, op: str) -> None:
    """A state that is set once, then read and written on every call, as in a streaming model."""
    start = m.subgraph()
    handle = start.op("VAR_HANDLE", [], start.tensor((), "resource"), shared_name="state")
    start.op("ASSIGN_VARIABLE", [handle, start.operand(SHAPE, "constant")], [])
    x = m.input(SHAPE)
    m.op("CALL_ONCE", [], [], init_subgraph_index=1)
    handle = m.op("VAR_HANDLE", [], m.tensor((), "resource"), shared_name="state")
    total = m.op("ADD", [x, m.op("READ_VARIABLE", [handle], m.like(x))], m.like(x))
    m.op("ASSIGN_VARIABLE", [handle, total], [])
    _double(m, total)


def composite(m: Model, op: str, name: str = "example.double", body: str = "ADD") -> None:
    inner = m.subgraph()
    _double(inner, inner.input(SHAPE), body)
    x = m.input(SHAPE)
    attributes = list(flexbuffers.Dumps({}))
    m.op(op, [x], m.like(x), name=name, decomposition_subgraph_index=1, composite_attributes=attributes)


def signatures(m: Model, op: str, count: int) -> None:
    for graph in (m, *(m.subgraph() for _ in range(count - 1))):
        _double(graph, graph.input(SHAPE), op)


def custom(m: Model, op: str) -> None:
    x = m.input(SHAPE)
    # A Flex operator's options are its TensorFlow name and its serialized NodeDef.
    options = flexbuffers.Dumps([op.removeprefix("Flex"), ""] if op.startswith("Flex") else {})
    m.custom(op, [_double(m, x)], [m.like(x)], bytes(options))


def detection(m: Model, op: str) -> None:
    options = {
        "max_detections": 3,
        "max_classes_per_detection": 1,
        "num_classes": 2,
        "use_regular_nms": False,
    }
    limits = {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    scales = {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    inputs = [m.input((1, 6, 4)), m.input((1, 6, 3)), m.operand((6, 4), "constant", positive=True)]
    outputs = [m.tensor(shape, "float32") for shape in [(1, 3, 4), (1, 3), (1, 3), (1,)]]
    m.custom(op, inputs, outputs, bytes(flexbuffers.Dumps(options | limits | scales)))


def versioned(m: Model, op: str, version: int, used: bool = True) -> None:
    if used:
        _RECIPES[op](m, op)
    else:
        layout.reshape(m, "RESHAPE")
    m.versions[op] = version


def float_edges(m: Model, op: str, inside: str = "ADD") -> None:
    """A quantized model whose input and output stay float, which is the converter's default."""
    x = m.op("QUANTIZE", [m.input(SHAPE, precision="float32")], m.result(SHAPE))
    m.op("DEQUANTIZE", [_double(m, x, inside)], m.tensor(SHAPE, "float32"))


def float_island(m: Model, op: str, island: str) -> None:
    """An operator that the converter could not quantize, between quantized ones."""
    x = m.op("DEQUANTIZE", [_double(m, m.operand(SHAPE, positive=True))], m.tensor(SHAPE, island))
    y = m.op(op, [x], m.like(x), **elementwise.DEFAULT_OPTIONS.get(op, {}))
    _double(m, m.op("QUANTIZE", [y], m.result(SHAPE)))


def dequantized_weights(m: Model, op: str, weights: str = "default", user: str = "FULLY_CONNECTED") -> None:
    """Weight-only quantization: int8 in the file, float in the computation."""
    shape = (4, 3, 3, 4) if user == "CONV_2D" else (8, 16)
    w = m.op("DEQUANTIZE", [m.weights(shape, weights)], m.tensor(shape, "float32"))
    _weighted(m, user, w)


def sparse_weights(m: Model, op: str, stored: str = "float32", user: str = "CONV_2D") -> None:
    """Pruned weights, which the file holds without their zeros."""
    shape = (4, 3, 3, 4) if user == "CONV_2D" else (8, 16)
    packed = m.constant((np.arange(np.prod(shape)) % 3 / 4).reshape(shape).astype(stored))
    packed.sparse = True
    w = m.op(op, [packed], m.like(packed))
    if stored != "float32":
        w = m.op("DEQUANTIZE", [w], m.tensor(shape, "float32"))
    _weighted(m, user, w)


def _weighted(m: Model, op: str, w: Tensor) -> None:
    if op == "CONV_2D":
        x = m.input(SHAPE)
        m.op(op, [x, w, *m.bias(x, w, 4)], m.like(x), padding="SAME", stride_h=1, stride_w=1)
    else:
        m.op(op, [m.input(w.shape), w], m.result((8, 8) if op == "FULLY_CONNECTED" else w.shape))


def mediapipe_upsampling(m: Model, op: str, kernel: int = 2) -> None:
    """Its options are not a flexbuffer but three integers: SAME padding, and the strides."""
    x, w = _double(m, m.input(SHAPE)), m.weights((4, kernel, kernel, 4))
    options = np.array([1, 2, 2], "<i4").tobytes()
    m.custom(op, [x, w, m.operand((4,), "constant")], [m.result((1, 12, 16, 4))], options)


def flatten(m: Model, op: str, batch: int = -1) -> None:
    """The shape arithmetic that a dynamic batch leaves in front of a reshape."""
    x = _double(m, m.input((batch, 6, 8, 4)))
    shape = m.op("SHAPE", [x], m.tensor((4,), "int32"), out_type="INT32")
    bounds = [m.parameter([value]) for value in (0, 1, 1)]
    size = m.op("STRIDED_SLICE", [shape, *bounds], m.tensor((), "int32"), shrink_axis_mask=1)
    sizes = m.op("PACK", [size, m.parameter(192)], m.tensor((2,), "int32"), values_count=2)
    _double(m, m.op("RESHAPE", [x, sizes], m.like(x, (batch, 192))))


def sized(m: Model, op: str, sizes: str) -> None:
    """An operator whose sizes are packed from a dynamic batch, `joined` with it, or an `input`."""
    x = _double(m, m.input((-1, 4, 4, 4)))
    rest = {"RESHAPE": (16, 4), "TRANSPOSE_CONV": (8, 8, 4), "TILE": (2, 1, 1)}.get(op, (4, 4, 4))
    if sizes == "computed":
        shape = m.op("SHAPE", [x], m.tensor((4,), "int32"), out_type="INT32")
        bounds = [m.parameter([value]) for value in (0, 1, 1)]
        parts = [m.op("STRIDED_SLICE", [shape, *bounds], m.tensor((), "int32"), shrink_axis_mask=1)]
        parts += map(m.parameter, rest)
        given = m.op("PACK", parts, m.tensor((len(parts),), "int32"), values_count=len(parts))
    elif sizes == "joined":
        shape = m.op("SHAPE", [x], m.tensor((4,), "int32"), out_type="INT32")
        bounds = [m.parameter([value]) for value in (0, 1, 1)]
        batch = m.op("STRIDED_SLICE", [shape, *bounds], m.tensor((1,), "int32"))
        given = m.op("CONCATENATION", [batch, m.parameter(rest)], m.tensor((1 + len(rest),), "int32"))
    else:
        given = m.parameter([1, *rest], "runtime")
    match op:
        case "TRANSPOSE_CONV":
            inputs = [given, m.weights((4, 3, 3, 4)), x]
            y = m.op(op, inputs, m.result((-1, *rest)), padding="SAME", stride_h=2, stride_w=2)
        case "FILL":
            y = m.op("ADD", [x, m.op(op, [given, m.operand((), "constant")], m.like(x))], m.like(x))
        case "SLICE":
            y = m.op(op, [x, m.parameter([0] * 4), given], m.like(x))
        case "STRIDED_SLICE":
            y = m.op(op, [x, m.parameter([0] * 4), given, m.parameter([1] * 4)], m.like(x))
        case _:
            y = m.op(op, [x, given], m.like(x, (-1, 8, 4, 4) if op == "TILE" else (-1, *rest)))
    _double(m, y)


def averaged(m: Model, op: str, use: str) -> None:
    """A dynamic size that is used as a number, and not as the size of anything."""
    x = m.input((1, -1, 4))
    shape = m.op(op, [x], m.tensor((3,), "int32"), out_type="INT32")
    bounds = [m.parameter([value]) for value in (1, 2, 1)]
    length = m.op("STRIDED_SLICE", [shape, *bounds], m.tensor((1,), "int32"))
    m.op(use, [x, m.op("CAST", [length], m.tensor((1,), "float32"))], m.like(x))


def magnified(m: Model, op: str, by: float) -> None:
    x = m.op(op, [m.input(SHAPE), m.constant(np.float32(by))], m.result(SHAPE))
    m.op(op, [m.op("ADD", [x, m.input(SHAPE)], m.like(x)), m.constant(np.float32(1 / by))], m.like(x))


def growing(m: Model, op: str, state: str) -> None:
    """A loop that writes each step's output into a tensor, as a recurrent layer's sequence is collected."""
    condition, step = m.subgraph(), m.subgraph()
    count, _ = condition.parameter(0, "runtime"), condition.input((3, 4))
    condition.op("LESS", [count, condition.parameter(3)], condition.tensor((), "bool"))
    count, x = step.parameter(0, "runtime"), step.input((3, 4))
    step.op("ADD", [count, step.parameter(1)], step.like(count))
    size = step.op("PACK", [count, step.parameter(4)], step.tensor((2,), "int32"), values_count=2)
    rest = step.op("MUL", [size, step.parameter([1, 0])], step.like(size))
    head = step.op("SLICE", [x, step.parameter([0, 0]), size], step.like(x, (-1, 4)))
    tail = step.op("SLICE", [x, rest, step.parameter([-1, -1])], step.like(x, (-1, 4)))
    step.op("CONCATENATION", [tail, head], step.like(x), axis=0)
    count, x = m.parameter(0), m.input((3, 4))
    _, y = m.op(op, [count, x], [m.like(count), m.like(x)], cond_subgraph_index=1, body_subgraph_index=2)
    _double(m, y)


def misquantized(m: Model, op: str, bias_axis: int) -> None:
    """Old converters gave a depthwise convolution's bias the quantized dimension of its weights."""
    convolution.conv(m, op)
    m.tensors[2].axis = bias_axis


def partly_used(m: Model, op: str, unused: int) -> None:
    """One of an operator's outputs is not needed, as the indices of a top-k often are not."""
    _RECIPES[op](m, op)
    results = m.operators[-1].outputs
    m.discarded.add(results[unused])
    for result in results:
        if result not in m.discarded:
            _double(m, result)


def masked(m: Model, op: str, mask: str) -> None:
    """Booleans that stay inside the model. `mask` is the comparison that makes them."""
    x = m.input(SHAPE)
    chosen = m.op(mask, [x, m.operand((), "constant")], m.tensor(SHAPE, "bool"))
    if op.startswith("LOGICAL"):
        other = [] if op == "LOGICAL_NOT" else [m.op("LESS", [x, m.input(SHAPE)], m.like(chosen))]
        chosen = m.op(op, [chosen, *other], m.like(chosen))
    elif op in ("RESHAPE", "TRANSPOSE", "TILE"):
        second = {"RESHAPE": SHAPE, "TRANSPOSE": range(4), "TILE": [1] * 4}[op]
        chosen = m.op(op, [chosen, m.parameter(list(second))], m.like(chosen))
    if op == "CAST":
        m.op(op, [chosen], m.tensor(SHAPE, "int32" if x.scale else "float32"))
    else:
        m.op(op if op == "SELECT" else "SELECT_V2", [chosen, x, m.input(SHAPE)], m.like(x))


def then(m: Model, op: str, after: str) -> None:
    """An operator that follows one which a delegate or an NPU leaves on the CPU."""
    x = m.input(SHAPE)
    if after == "WHERE":
        found = m.op(
            after, [m.op("GREATER", [x, m.input(SHAPE)], m.tensor(SHAPE, "bool"))], m.tensor((-1, 4), "int64")
        )
        y = m.op("GATHER_ND", [x, found], m.like(x, (-1,)))
    else:
        y = m.op(after, [x], m.ranged(SHAPE, -1, 1))
    _double(m, y, op)


def atrous(m: Model, op: str, inside: str = "CONV_2D", batch: int = 1) -> None:
    """A dilated convolution as TensorFlow writes it, where the converter did not fuse it again."""
    x = m.input((batch, 8, 8, 4))
    spread_batch = max(-1, 4 * batch)
    block = m.parameter([2, 2])
    spread = m.op(
        "SPACE_TO_BATCH_ND", [x, block, m.parameter([[2, 2], [2, 2]])], m.like(x, (spread_batch, 6, 6, 4))
    )
    depthwise = {"depth_multiplier": 1} if inside == "DEPTHWISE_CONV_2D" else {}
    w = m.weights((1, 3, 3, 4), axis=3) if depthwise else m.weights((4, 3, 3, 4))
    inputs = [spread, w, *m.bias(x, w, 4)]
    y = m.op(
        inside,
        inputs,
        m.result((spread_batch, 4, 4, 4)),
        padding="VALID",
        stride_h=1,
        stride_w=1,
        **depthwise,
    )
    m.op("BATCH_TO_SPACE_ND", [y, block, m.parameter(np.zeros((2, 2), int))], m.like(y, x.shape))


def probes() -> Iterator[Probe]:
    yield from cases("WHILE", loop, USUAL, on=FLOAT, body=["ATAN2"])
    yield from cases("IF", branch, USUAL)
    yield from cases("READ_VARIABLE", variable, USUAL)
    yield from cases("STABLEHLO_COMPOSITE", composite, USUAL)
    yield from cases("MUL", signatures, count=[2])
    for op in ("FlexErf", "ExampleCustomOp"):
        yield from cases(op, custom, USUAL)
    yield from cases("TFLite_Detection_PostProcess", detection, ("float32", "uint8", "int8"))
    for op in ("CONV_2D", "FULLY_CONNECTED", "ADD"):
        yield from cases(op, versioned, version=[30])
    for op, newest in NEWEST_VERSIONS.items():
        yield from cases(
            op, versioned, on=INT8 if op == "DEQUANTIZE" else FLOAT, version=[newest, newest + 1]
        )
    yield from cases("ADD", versioned, (), {"version": 30, "used": False})
    yield from cases("QUANTIZE", float_edges, on=["int8", "int16"], inside=["ADD"])
    for op in ("EXP", "LOG", "GELU", "ELU", "SIN", "NEG", "SQRT", "RSQRT", "TANH", "LOGISTIC", "LEAKY_RELU"):
        yield from cases(op, float_island, on=INT8, island=["float32"])
    yield from cases(
        "DEQUANTIZE",
        dequantized_weights,
        on=["dynamic-range"],
        weights=["default", "per-tensor"],
        user=["ADD", "CONV_2D"],
    )
    yield from cases("DENSIFY", sparse_weights, FLOAT, on=FLOAT, stored=["float16"], user=["FULLY_CONNECTED"])
    yield from cases(
        "Convolution2DTransposeBias", mediapipe_upsampling, ("float32", "fp16-weights"), on=FLOAT, kernel=[4]
    )
    yield from cases("SHAPE", flatten, batch=[-1, 1])
    yield from cases("SPACE_TO_BATCH_ND", atrous, inside=["CONV_2D", "DEPTHWISE_CONV_2D"], batch=[-1])
    for op in ("RESHAPE", "TRANSPOSE_CONV", "FILL", "SLICE", "STRIDED_SLICE", "TILE", "BROADCAST_TO"):
        yield from cases(op, sized, sizes=["computed", "joined", "input"])
    for op in "SELECT SELECT_V2 CAST LOGICAL_AND LOGICAL_OR LOGICAL_NOT RESHAPE TRANSPOSE TILE".split():
        yield from cases(op, masked, on=[*USUAL, "int32"], mask=["GREATER"])
    yield from cases("SELECT_V2", masked, on=INT8, mask=[*elementwise.COMPARISONS[:4], "GREATER_EQUAL"])
    yield from cases("SHAPE", averaged, on=FLOAT, use=["DIV"])
    yield from cases("MUL", magnified, on=FLOAT, by=[1e6])
    yield from cases("WHILE", growing, on=FLOAT, state=["sliced"])
    yield from cases("DEPTHWISE_CONV_2D", misquantized, on=INT8, bias_axis=[3])
    for op in ("SPLIT", "SPLIT_V", "UNPACK", "TOPK_V2"):
        yield from cases(op, partly_used, unused=[0, 1])
    yield from cases("ADD", then, after=["L2_NORMALIZATION", "WHERE"])
