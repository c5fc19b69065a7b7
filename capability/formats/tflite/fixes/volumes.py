"""3-D convolutions as 2-D ones, with the frames of a volume as their batch.

CONV_3D            ->  CONV_2D of the frames under the kernel, side by side as channels
CONV_3D_TRANSPOSE  ->  one TRANSPOSE_CONV for each frame of the kernel, added up at its offset
"""

from __future__ import annotations

from functools import reduce

from capability.fixes.interface import Refusal
from capability.formats.tflite.fixes.draft import Draft, numbers_of, required, sizes_of
from capability.formats.tflite.fixes.moving import concatenate, pad, take
from capability.graph.model import Node, Value


def is_volume_convolution(node: Node) -> bool:
    return node.op in ("CONV_3D", "CONV_3D_TRANSPOSE")


def to_planes(draft: Draft) -> None:
    node = draft.node
    x, weights = required(node.input(0 if node.op == "CONV_3D" else 2)), required(node.input(1))
    if any(value.dtype != "float32" or value.rank != 5 for value in (x, weights, draft.result)):
        raise Refusal("it does not convolve a volume of float32")
    if min(node.attrs.get(name, 0) for name in ("stride_d", "dilation_d_factor")) < 1:
        raise Refusal("its stride or its dilation is not positive")
    draft.finish((_forward if node.op == "CONV_3D" else _transposed)(draft, x, weights))


def _forward(draft: Draft, x: Value, weights: Value) -> Value:
    attrs = draft.node.attrs
    batch, frames, height, width, channels = sizes_of(x)
    depth, rows, columns, _, filters = sizes_of(weights)
    _, count, *plane, _ = sizes_of(draft.result)
    stride, dilation = attrs["stride_d"], attrs["dilation_d_factor"]
    missing = max((count - 1) * stride + (depth - 1) * dilation + 1 - frames, 0)
    x = pad(draft, x, 1, missing // 2, missing - missing // 2)
    taps = [
        take(draft, x, 1, range(tap * dilation, frames + missing, stride)[:count]) for tap in range(depth)
    ]
    stacked = concatenate(
        draft, [draft.reshape(tap, (batch * count, height, width, channels)) for tap in taps], 3
    )
    shape = (filters, rows, columns, depth * channels)
    kernel = draft.weights(weights, shape, lambda array: array.transpose(4, 1, 2, 0, 3).reshape(shape))
    inputs = [stacked, kernel, draft.node.input(2) or draft.zero_bias(x, kernel, filters)]
    options = {name: each for name, each in attrs.items() if name not in ("stride_d", "dilation_d_factor")}
    return draft.add("CONV_2D", inputs, draft.like(x, (batch * count, *plane, filters)), **options)


def _transposed(draft: Draft, x: Value, weights: Value) -> Value:
    node, attrs = draft.node, draft.node.attrs
    if attrs.get("dilation_h_factor") != 1 or attrs.get("dilation_w_factor") != 1:
        raise Refusal("TRANSPOSE_CONV has no dilation")
    batch, frames, *image = sizes_of(x)
    depth, rows, columns, filters, channels = sizes_of(weights)
    _, count, height, width, _ = numbers_of(node.input(0))
    stride, dilation, area = attrs["stride_d"], attrs["dilation_d_factor"], height * width
    reach = (depth - 1) * dilation
    start = max((frames - 1) * stride + reach + 1 - count, 0) // 2 if attrs["padding"] == "SAME" else 0
    options = {name: attrs[name] for name in ("padding", "stride_h", "stride_w")}
    images, planes = draft.reshape(x, (batch * frames, *image)), (batch * frames, height, width, filters)

    def spread(tap: int) -> Value:
        shape = (filters, rows, columns, channels)
        kernel = draft.weights(weights, shape, lambda array: array[tap].transpose(2, 0, 1, 3))
        inputs = [draft.literal(planes), kernel, images]
        y = draft.add(
            "TRANSPOSE_CONV", inputs, draft.like(x, planes), fused_activation_function="NONE", **options
        )
        y = pad(draft, draft.reshape(y, (batch * frames, 1, area, filters)), 1, 0, stride - 1)
        y = draft.reshape(y, (batch, frames * stride, area, filters))
        return pad(draft, y, 1, tap * dilation, reach - tap * dilation)

    total = reduce(lambda a, b: draft.apply("ADD", a, b), map(spread, range(depth)))
    total = take(draft, total, 1, range(start, start + count))
    if bias := node.input(3):
        total = draft.apply("ADD", total, bias)
    activation = attrs.get("fused_activation_function", "NONE")
    if activation not in ("NONE", "RELU", "RELU6", "RELU_N1_TO_1"):
        raise Refusal(f"runtimes disagree on what a fused {activation} does")
    return total if activation == "NONE" else draft.apply(activation, total)
