"""Probes of the operators that have weights or a window: convolutions, dense layers, pools and resizes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from probes.probe import Probe
from probes.tflite_probes.builder import Model, Shape
from probes.tflite_probes.cases import (
    FLOAT,
    INT8,
    QUANTIZED,
    SHAPE,
    WEIGHTED,
    cases,
)

HeightWidth = int | tuple[int, int]
ACTIVATIONS = ["RELU", "RELU6", "RELU_N1_TO_1"]
BATCHES = [(2, 6, 8, 4), (-1, 6, 8, 4), (1, -1, -1, 4)]


def _pair(value: HeightWidth) -> tuple[int, int]:
    return value if isinstance(value, tuple) else (value, value)


def _slid(sizes: Shape, kernel: Shape, stride: Shape, padding: str, dilation: Shape = (1, 1, 1)) -> Shape:
    """The sizes that are left when a window slides over `sizes`."""
    return tuple(
        -1 if size < 0 else -(-(size if padding == "SAME" else size - (k - 1) * d) // s)
        for size, k, s, d in zip(sizes, kernel, stride, dilation, strict=False)
    )


def _bias_type(m: Model, bias: str) -> dict[str, str]:
    """The converter states the bias's type only for int16 activations."""
    if m.precision != "int16":
        return {}
    return {"quantized_bias_type": "INT32" if bias == "int32" else "INT64"}


def conv(
    m: Model,
    op: str,
    shape: Shape = SHAPE,
    kernel: HeightWidth = 3,
    stride: HeightWidth = 1,
    dilation: HeightWidth = 1,
    padding: str = "SAME",
    activation: str = "NONE",
    groups: int = 1,
    multiplier: int = 1,
    bias: str = "constant",
    weights: str = "default",
    scale: float = 0.4,
) -> None:
    x = m.input(shape)
    window, steps, gaps = _pair(kernel), _pair(stride), _pair(dilation)
    options: dict[str, Any]
    if op == "DEPTHWISE_CONV_2D":
        channels = shape[3] * multiplier
        w = m.weights((1, *window, channels), weights, axis=3)
        options = {"depth_multiplier": multiplier}
    else:
        channels = 8
        w = m.weights((channels, *window, shape[3] // groups), weights)
        options = _bias_type(m, bias)
    m.op(
        op,
        [x, w, *m.bias(x, w, channels, bias)],
        m.result((shape[0], *_slid(shape[1:3], window, steps, padding, gaps), channels), scale=scale),
        padding=padding,
        stride_h=steps[0],
        stride_w=steps[1],
        dilation_h_factor=gaps[0],
        dilation_w_factor=gaps[1],
        fused_activation_function=activation,
        **options,
    )


def transpose_conv(
    m: Model,
    op: str,
    shape: Shape = (1, 4, 4, 4),
    kernel: HeightWidth = 3,
    stride: HeightWidth = 2,
    padding: str = "SAME",
    activation: str = "NONE",
    bias: str = "omitted",
    weights: str = "default",
    size: str = "constant",
    extra: int = 0,
) -> None:
    x = m.input(shape)
    window, steps = _pair(kernel), _pair(stride)
    sizes = [
        n * s + (max(k - s, 0) if padding == "VALID" else 0) + extra
        for n, k, s in zip(shape[1:3], window, steps, strict=True)
    ]
    out = (shape[0], *sizes, 8)
    w = m.weights((8, *window, shape[3]), weights)
    m.op(
        op,
        [m.parameter(out, size), w, x, *m.bias(x, w, 8, bias)],
        m.result(out, scale=0.3),
        padding=padding,
        stride_h=steps[0],
        stride_w=steps[1],
        fused_activation_function=activation,
        **_bias_type(m, bias),
    )


def conv_3d(m: Model, op: str, stride: int = 1, dilation: int = 1) -> None:
    x = m.input((1, 4, 4, 4, 2))
    w = m.weights((2, 2, 2, 2, 2))
    size = 4 // stride if op == "CONV_3D" else 4 * stride
    out = (1, size, size, size, 2)
    inputs = [x, w] if op == "CONV_3D" else [m.parameter(out), w, x]
    options = {f"stride_{a}": stride for a in "dhw"} | {f"dilation_{a}_factor": dilation for a in "dhw"}
    m.op(op, [*inputs, *m.bias(x, w, 2)], m.result(out), padding="SAME", **options)


def dense(
    m: Model,
    op: str,
    shape: Shape = (1, 16),
    units: int = 8,
    keep_dims: bool = False,
    activation: str = "NONE",
    bias: str = "constant",
    weights: str = "default",
    input: str = "runtime",
) -> None:
    x = m.operand(shape, input)
    w = m.weights((units, shape[-1]), weights)
    rows = 1
    for size in shape[:-1]:
        rows = -1 if -1 in (rows, size) else rows * size
    m.op(
        op,
        [x, w, *m.bias(x, w, units, bias)],
        m.result((*shape[:-1], units) if keep_dims else (rows, units), scale=0.3),
        keep_num_dims=keep_dims,
        fused_activation_function=activation,
        asymmetric_quantize_inputs=m.precision == "dynamic-range",
        **_bias_type(m, bias),
    )


def matmul(
    m: Model,
    op: str,
    a: Shape = (2, 4, 8),
    b: Shape = (2, 8, 6),
    adj_x: bool = False,
    adj_y: bool = False,
    left: str = "runtime",
    right: str = "runtime",
    zero_point: int | None = None,
) -> None:
    x = m.operand((*a[:-2], a[-1], a[-2]) if adj_x else a, left)
    stored = (*b[:-2], b[-1], b[-2]) if adj_y else b
    if right == "constant":
        y = m.weights(stored, "per-tensor")
    else:
        y = x if right == "same" else m.input(stored, zero_point=zero_point)
    batch = m.broadcast(a[:-2], b[:-2])
    out = m.result((*batch, a[-2], b[-1]), scale=0.5)
    hybrid = m.precision == "dynamic-range"
    m.op(op, [x, y], out, adj_x=adj_x, adj_y=adj_y, asymmetric_quantize_inputs=hybrid)


def pool(
    m: Model,
    op: str,
    shape: Shape = SHAPE,
    kernel: HeightWidth = 2,
    stride: HeightWidth = 2,
    padding: str = "VALID",
    activation: str = "NONE",
) -> None:
    x = m.input(shape)
    window, steps = _pair(kernel), _pair(stride)
    m.op(
        op,
        [x],
        m.like(x, (shape[0], *_slid(shape[1:3], window, steps, padding), shape[3])),
        padding=padding,
        filter_height=window[0],
        filter_width=window[1],
        stride_h=steps[0],
        stride_w=steps[1],
        fused_activation_function=activation,
    )


def resize(
    m: Model,
    op: str,
    shape: Shape = (1, 4, 4, 4),
    to: HeightWidth = 8,
    mode: str = "half_pixel_centers",
    size: str = "constant",
) -> None:
    x = m.input(shape)
    out = _pair(to) if size == "constant" else (-1, -1)
    options = {} if mode == "plain" else {mode: True}
    m.op(op, [x, m.parameter(_pair(to), size)], m.like(x, (shape[0], *out, shape[3])), **options)


def _convolutions() -> Iterator[Probe]:
    wide = (1, 16, 16, 4)
    for op in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        yield from cases(
            op,
            conv,
            (*WEIGHTED, "float16"),
            {"stride": 4, "kernel": 4, "padding": "VALID", "shape": wide},
            {"stride": 4, "kernel": 4, "shape": wide},
            {"stride": 4, "kernel": 7, "shape": wide},
            {"stride": 2, "dilation": 2},
            {"shape": (1, 1, 16, 4), "kernel": (1, 3), "stride": (1, 2)},
            shape=BATCHES,
            kernel=[1],
            stride=[2, 3],
            dilation=[2, 6],
            padding=["VALID"],
            activation=ACTIVATIONS,
            bias=["runtime", "absent"],
            weights=["runtime"],
        )
        yield from cases(
            op,
            conv,
            (),
            {"stride": 16, "kernel": 16, "padding": "VALID", "shape": (1, 32, 32, 3)},
            {"stride": 4, "kernel": 3, "dilation": 2, "padding": "VALID", "shape": wide},
            {"stride": (1, 4), "kernel": (1, 9), "shape": (1, 1, 32, 4)},
            {"stride": 8, "kernel": 9, "shape": (1, 8, 8, 4)},
            {"kernel": (70, 1), "shape": (1, 80, 2, 4)},
            {"kernel": (1, 3), "dilation": (1, 64), "shape": (1, 1, 160, 4)},
            {"kernel": 1, "shape": (1, 1, 66000, 1)},
            on=INT8,
            weights=["per-tensor", "int4"],
            scale=[1e-7, 1e9],
        )
        yield from cases(op, conv, on=["dynamic-range"], weights=["per-tensor"], kernel=[1], dilation=[2])
        yield from cases(op, conv, on=["int16"], bias=["int32"], dilation=[2])
    yield from cases("CONV_2D", conv, on=WEIGHTED, groups=[2])
    shortcut = {"kernel": 1, "stride": 2}
    yield from cases("CONV_2D", conv, (), shortcut, on=["float32", "int8", "uint8", "dynamic-range"])
    yield from cases(
        "CONV_2D", conv, (), {**shortcut, "weights": "per-tensor"}, {"kernel": 1, "groups": 2}, on=INT8
    )
    yield from cases("CONV_2D", conv, (), {"groups": 2, "stride": 2, "activation": "RELU"}, groups=[4])
    yield from cases("DEPTHWISE_CONV_2D", conv, (), {"multiplier": 4, "shape": (1, 6, 8, 1)}, multiplier=[2])
    yield from cases(
        "TRANSPOSE_CONV",
        transpose_conv,
        WEIGHTED,
        {"bias": "constant", "activation": "RELU"},
        {"kernel": 2, "padding": "VALID"},
        {"kernel": 1, "padding": "VALID"},
        {"kernel": 4, "stride": 4},
        {"extra": 1, "padding": "VALID"},
        {"shape": (1, 1, 8, 4), "kernel": (1, 3), "stride": (1, 2)},
        {"shape": (1, 1, 8, 4), "kernel": (1, 8), "stride": (1, 4)},
        shape=[(2, 4, 4, 4)],
        kernel=[1, 4],
        stride=[1, 3, (2, 1), (1, 2)],
        padding=["VALID"],
        activation=["RELU6"],
        bias=["constant"],
        weights=["runtime"],
        size=["runtime"],
        extra=[-1],
    )
    odd = ({"shape": (1, 5, 5, 4), "kernel": kernel} for kernel in (2, 3, 4, 5))
    yield from cases("TRANSPOSE_CONV", transpose_conv, (), *odd, on=FLOAT)
    yield from cases("TRANSPOSE_CONV", transpose_conv, on=["int16", "dynamic-range"], bias=["constant"])
    yield from cases("CONV_3D", conv_3d, ["float32", "fp16-weights"], on=FLOAT, stride=[2], dilation=[2])
    yield from cases("CONV_3D_TRANSPOSE", conv_3d, FLOAT, on=FLOAT, stride=[2])


def _products() -> Iterator[Probe]:
    yield from cases(
        "FULLY_CONNECTED",
        dense,
        (*WEIGHTED, "float16"),
        *({"shape": s, "keep_dims": True} for s in [(1, 4, 16), (2, 4, 16), (1, 3, 4, 16), (1, 2, 3, 2, 16)]),
        {"weights": "runtime", "bias": "absent"},
        {"weights": "runtime", "bias": "absent", "input": "constant"},
        shape=[(4, 16), (-1, 16), (-1, 4, 16), (1, 4, 16), (2, 3, 4, 16), (1, 2, 3, 2, 16), (16,)],
        activation=ACTIVATIONS,
        bias=["runtime", "absent", "omitted"],
        weights=["runtime"],
    )
    yield from cases(
        "FULLY_CONNECTED",
        dense,
        (),
        {"weights": "per-tensor", "bias": "absent"},
        {"weights": "per-tensor", "shape": (1, 4, 16), "keep_dims": True},
        {"weights": "runtime", "bias": "omitted"},
        on=["int8", "int16", "dynamic-range"],
        weights=["per-tensor", "int4"],
        units=[1],
    )
    yield from cases("FULLY_CONNECTED", dense, on=["int16"], bias=["int32"])
    yield from cases(
        "FULLY_CONNECTED", dense, on=INT8, shape=[(1, 1, 1, 16), (1, 1, 16), (1, 3, 4, 16), (1, 1, 4, 16)]
    )
    yield from cases("FULLY_CONNECTED", dense, shape=[(1, 16, 16), (1, 17, 16), (2, 17, 16)])
    long = ({"shape": (1, size), "units": 1} for size in (65_536, 65_552, 140_000))
    yield from cases("FULLY_CONNECTED", dense, (), *long, on=["int8", "int16"])
    yield from cases(
        "BATCH_MATMUL",
        matmul,
        ("float32", "int8", "int16", "float16"),
        {"a": (4, 8), "b": (8, 6)},
        {"a": (1, 2, 4, 8), "b": (1, 2, 8, 6)},
        {"a": (3, 2, 4, 8), "b": (3, 2, 8, 6)},
        {"a": (3, 2, 4, 8), "b": (1, 2, 8, 6)},
        {"a": (3, 2, 4, 8), "b": (3, 1, 8, 6)},
        {"a": (1, 3, 2, 4, 8), "b": (1, 3, 2, 8, 6)},
        {"a": (-1, 4, 8), "b": (-1, 8, 6)},
        {"b": (8, 6), "right": "constant"},
        {"a": (1, 2, 4, 8), "b": (1, 2, 8, 6), "right": "constant"},
        a=[(1, 4, 8), (4, 8), (3, 2, 4, 8)],
        b=[(1, 8, 6), (8, 6)],
        adj_x=[True],
        adj_y=[True],
        left=["constant"],
        right=["constant"],
    )
    yield from cases(
        "BATCH_MATMUL",
        matmul,
        (),
        {"a": (1, 4, 8), "b": (8, 6)},
        {"a": (4, 8), "b": (1, 8, 6)},
        {"a": (1, 2, 4, 8), "b": (2, 8, 6)},
        {"a": (1, 2, 4, 8), "b": (1, 1, 8, 6)},
        {"a": (1, 1, 4, 8), "b": (1, 2, 8, 6)},
        {"b": (1, 8, 6), "right": "constant"},
        {"a": (3, 2, 4, 8), "right": "constant"},
        {"a": (1, 2, 4, 8), "b": (8, 6), "right": "constant"},
        {"a": (4, 8), "left": "constant"},
        on=FLOAT,
    )
    for batch in ((), (1,), (2,), (1, 2), (3, 2)):
        gram = {"a": (*batch, 4, 8), "b": (*batch, 8, 4), "adj_y": True, "right": "same"}
        yield from cases("BATCH_MATMUL", matmul, (), gram, on=FLOAT)
    yield from cases("BATCH_MATMUL", matmul, on=INT8, zero_point=[0])
    yield from cases(
        "BATCH_MATMUL",
        matmul,
        (),
        {"b": (8, 6), "right": "constant"},
        on=["dynamic-range", "fp16-weights", "int16"],
        right=["constant"],
    )


def _windows() -> Iterator[Probe]:
    wide = (1, 16, 16, 4)
    for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        yield from cases(
            op,
            pool,
            (*QUANTIZED, "float16"),
            {"kernel": 3, "stride": 1, "padding": "SAME"},
            {"kernel": 9, "stride": 1, "padding": "SAME", "shape": wide},
            {"kernel": 4, "stride": 4, "shape": wide},
            {"kernel": 5, "stride": 4, "padding": "SAME", "shape": wide},
            {"kernel": (6, 8), "stride": (6, 8)},
            {"kernel": 1, "stride": 1},
            shape=BATCHES[:2],
            kernel=[1],
            stride=[3],
            activation=["RELU6"],
        )
        yield from cases(
            op,
            pool,
            (),
            {"kernel": 16, "stride": 16, "padding": "SAME", "shape": (1, 32, 32, 4)},
            {"kernel": (300, 1), "stride": 1, "shape": (1, 301, 2, 4)},
            {"kernel": (1, 300), "stride": 1, "shape": (1, 2, 301, 4)},
            {"kernel": (300, 2), "stride": 1, "shape": (1, 300, 2, 4)},
            on=INT8,
        )
    yield from cases("L2_POOL_2D", pool, FLOAT)
    for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        yield from cases(
            op,
            resize,
            (*QUANTIZED, "float16"),
            {"mode": "align_corners", "to": 7},
            shape=[(2, 4, 4, 4), (-1, 4, 4, 4), (1, 1, 1, 4)],
            to=[2, 6, 16],
            mode=["plain", "align_corners"],
            size=["runtime"],
        )
        yield from cases(
            op,
            resize,
            (),
            *({"mode": "plain", "to": to} for to in (2, 4, 12, 16, 32, 64, (8, 16))),
            *(
                {"mode": mode, "shape": (1, 1, 4, 4), "to": (1, 8)}
                for mode in ("plain", "half_pixel_centers")
            ),
            {"mode": "align_corners", "to": 13},
            {"shape": (1, 1, 1, 4), "to": 7},
            {"shape": (1, 1, 4, 4), "to": 8},
            on=INT8,
            to=[4, 12, 32, 64, (4, 8), (8, 16)],
        )


def probes() -> Iterator[Probe]:
    yield from _convolutions()
    yield from _products()
    yield from _windows()
