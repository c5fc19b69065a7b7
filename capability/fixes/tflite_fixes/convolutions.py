"""Convolutions in forms that older toolchains know.

Groups:

    CONV_2D(x, W, b), g groups  ->  CONCATENATION(CONV_2D(x_i, W_i, b_i) for x_i in SPLIT(x, g))

With one input channel per group it is a DEPTHWISE_CONV_2D instead. Every part keeps the quantization of
the whole, so nothing is rounded again. Dynamic-range models are refused: they choose a scale for each
convolution's input at run time, and the parts would choose differently.

Bias, in float only, since a quantized sum would be rounded before the bias is added:

    TRANSPOSE_CONV(shape, W, x, b)  ->  ADD(TRANSPOSE_CONV(shape, W, x), b)
"""

from __future__ import annotations

from operator import itemgetter

from capability.fixes.interface import Refusal
from capability.fixes.tflite_fixes.draft import Draft, is_dynamic_range, required, shape_of, size_of
from capability.graph.model import Node, Value


def groups_of(node: Node) -> int:
    match [value.shape if value else None for value in node.inputs[:2]]:
        case [(_, _, _, int(channels)), (_, _, _, int(per_group))] if per_group and channels % per_group == 0:
            return channels // per_group
    return 1


def is_grouped(node: Node) -> bool:
    return node.op == "CONV_2D" and groups_of(node) > 1


def split_groups(draft: Draft) -> None:
    node, result, groups = draft.node, draft.result, groups_of(draft.node)
    x, weights = required(node.input(0)), required(node.input(1))
    filters, height, width, per_group = map(size_of, shape_of(weights))
    if is_dynamic_range(x, weights):
        raise Refusal("with dynamic-range quantization, each part would round its input differently")
    if filters % groups:
        raise Refusal(f"its {filters} filters do not divide into {groups} groups")
    share = filters // groups
    bias = node.input(2)

    if per_group == 1:
        kernel = draft.weights(
            weights, (1, height, width, filters), lambda w: w.transpose(3, 1, 2, 0), axis=3
        )
        options = {name: value for name, value in node.attrs.items() if name != "quantized_bias_type"}
        inputs = [x, kernel, bias or draft.zero_bias(x, kernel, filters)]
        draft.add("DEPTHWISE_CONV_2D", inputs, result, depth_multiplier=share, **options)
        return

    def part(value: Value, channels: slice, *other_sizes: int) -> Value:
        return draft.weights(value, (share, *other_sizes), itemgetter(channels), channels)

    outputs = []
    for group, x_part in enumerate(draft.split(x, 3, groups)):
        channels = slice(group * share, (group + 1) * share)
        kernel = part(weights, channels, height, width, per_group)
        inputs = [x_part, kernel, part(bias, channels) if bias else draft.zero_bias(x, kernel, share)]
        output = draft.like(result, (*shape_of(result)[:3], share))
        outputs.append(draft.add("CONV_2D", inputs, output, **node.attrs))
    draft.concatenate(outputs, 3, result)


def has_transposed_bias(node: Node) -> bool:
    return node.op == "TRANSPOSE_CONV" and node.input(3) is not None


def split_bias(draft: Draft) -> None:
    node, result = draft.node, draft.result
    if result.dtype != "float32":
        raise Refusal("a quantized result would be rounded before the bias is added")
    options = {**node.attrs, "fused_activation_function": "NONE"}
    unbiased = draft.add(node.op, node.inputs[:3], draft.like(result), **options)
    activation = node.attrs.get("fused_activation_function", "NONE")
    draft.add(
        "ADD", [unbiased, node.input(3)], result, fused_activation_function=activation, pot_scale_int16=True
    )
