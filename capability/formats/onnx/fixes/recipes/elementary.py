"""Elementary functions in terms of one another.

    Abs           max(x, -x)  =  relu(x) + relu(-x)
    Neg           x times -1
    Sub           a + -b
    Add           x + Clip(x, ε, ε) for a tiny constant ε, which a compiler then cannot take for 0
    Sign          Where(x > 0, 1, Where(x < 0, -1, x))
    Ceil, Floor   -floor(-x), -ceil(-x)
    Round         floor(x), plus 1 past the half, or at the half above an odd number
    Sigmoid       1 / (1 + exp(-x))  =  (1 + tanh(x/2)) / 2
    Tanh          2 sigmoid(2x) - 1
    Tan           sin x / cos x
    Cosh          (h/2) h for h = exp(x/2), plus the same for exp(-x/2); no step overflows early
    Sinh          tanh x cosh x
    Asin          atan(x / sqrt((1 - x)(1 + x)))
    Acos          2 atan(sqrt(1 - x) / sqrt(1 + x))
    Atanh         (log1p(x) - log1p(-x)) / 2
    Sum, Mean, Max, Min     two inputs at a time
    Softmax       e / Σ e, with e = exp(x - max x)
    ThresholdedRelu, Shrink     Where on a comparison

Sin and Cos have no exact form. The approximation takes the nearest multiple of π from x, in three parts so
that little is lost, and sums the sine's series to the 11th power. In float32 it is within 1e-6 for |x| up to
1,000. Beyond, it is within 1.2e-7 |x|, which is what rounding x once can change.

Conditions: the element type is known.
"""

from __future__ import annotations

import functools
import math

from capability.fixes.interface import Refusal
from capability.formats.onnx.fixes.builder import Builder, Built, Operand, rank_of, scalar, tensor_at
from capability.formats.onnx.fixes.recipes.activations import less_its_maximum
from capability.formats.onnx.fixes.recipes.arithmetic import log_of_one_plus
from capability.formats.onnx.fixes.recipes.conditions import of_type, on_floats, only_for
from capability.graph import dtypes
from capability.graph.model import Node, Value

#: The first two have so few digits that their multiples are exact.
_PARTS_OF_PI = (3.125, 0.0166015625, math.pi - 3.125 - 0.0166015625)
_SINE_TERMS = tuple((-1) ** (power // 2) / math.factorial(power) for power in range(11, 0, -2))

_TINY = 1e-4

_on_signed = only_for(of_type(dtypes.FLOATS | {"int32", "int64"}))


def _times(b: Builder, x: Operand, factor: float, like: Value) -> str:
    return b.op("Mul", x, scalar(factor, like))


@_on_signed
def absolute(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return b.op("Max", x, _times(b, x, -1, x))


@on_floats
def absolute_by_relu(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return b.op("Add", b.op("Relu", x), b.op("Relu", _times(b, x, -1, x)))


@_on_signed
def negative(node: Node, b: Builder) -> Built:
    return _times(b, tensor_at(node, 0), -1, tensor_at(node, 0))


@_on_signed
def difference(node: Node, b: Builder) -> Built:
    return b.op("Add", tensor_at(node, 0), _times(b, tensor_at(node, 1), -1, tensor_at(node, 1)))


def _epsilon(node: Node) -> Value | None:
    for value in node.inputs:
        number = value.array if value and value.dtype in dtypes.FLOATS else None
        if number is not None and number.size == 1 and 0 < abs(number.item()) < _TINY:
            return value
    return None


@only_for(_epsilon)
def with_a_computed_epsilon(node: Node, b: Builder) -> Built:
    epsilon = _epsilon(node)
    x = tensor_at(node, int(node.input(0) is epsilon))
    if epsilon is None or rank_of(epsilon) > rank_of(x):
        raise Refusal("its constant has more axes than its input")
    bound = b.contents(epsilon, "constant").reshape(())
    return b.op("Add", x, b.op("Clip", x, bound, bound))


@_on_signed
def sign(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    rest = b.op("Where", b.op("Less", x, scalar(0, x)), scalar(-1, x), x)
    return b.op("Where", b.op("Greater", x, scalar(0, x)), scalar(1, x), rest)


def rounded_the_other_way(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return _times(b, b.op("Floor" if node.op == "Ceil" else "Ceil", _times(b, x, -1, x)), -1, x)


def round_to_even(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    low, half = b.op("Floor", x), scalar(0.5, x)
    middle, halved = b.op("Add", low, half), b.op("Mul", low, half)
    # A whole number may be too large to have a middle after it.
    tie = b.op("And", b.op("Equal", x, middle), b.op("Greater", x, low))
    odd = b.op("Greater", halved, b.op("Floor", halved))
    up = b.op("Or", b.op("Greater", x, middle), b.op("And", tie, odd))
    return b.op("Add", low, b.cast(up, "bool", x.dtype))


def sigmoid_by_exp(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return b.op("Div", scalar(1, x), b.op("Add", b.op("Exp", _times(b, x, -1, x)), scalar(1, x)))


def sigmoid_by_tanh(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return b.op("Add", _times(b, b.op("Tanh", _times(b, x, 0.5, x)), 0.5, x), scalar(0.5, x))


def tanh(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return b.op("Add", _times(b, b.op("Sigmoid", _times(b, x, 2, x)), 2, x), scalar(-1, x))


def tangent(node: Node, b: Builder) -> Built:
    return b.op("Div", b.op("Sin", *node.inputs), b.op("Cos", *node.inputs))


def inverse_sine(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    below, above = b.op("Sub", scalar(1, x), x), b.op("Add", x, scalar(1, x))
    if node.op == "Asin":
        return b.op("Atan", b.op("Div", x, b.op("Sqrt", b.op("Mul", below, above))))
    return _times(b, b.op("Atan", b.op("Div", b.op("Sqrt", below), b.op("Sqrt", above))), 2, x)


def hyperbolic(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    roots = (b.op("Exp", _times(b, x, factor, x)) for factor in (0.5, -0.5))
    cosine = b.total(b.op("Mul", _times(b, root, 0.5, x), root) for root in roots)
    return cosine if node.op == "Cosh" else b.op("Mul", b.op("Tanh", x), cosine)


def inverse_tanh(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    logs = (
        log_of_one_plus(b, side, b.op("Clip", side, scalar(-0.5, x), scalar(1, x)), x)
        for side in (x, _times(b, x, -1, x))
    )
    return _times(b, b.op("Sub", *logs), 0.5, x)


@only_for(lambda node: node.op in ("Sum", "Mean") or len(node.inputs) != 2)
def in_pairs(node: Node, b: Builder) -> Built:
    op = node.op if node.op in ("Max", "Min") else "Add"
    operands: list[Operand] = [value for value in node.inputs if value]
    result = functools.reduce(lambda left, right: b.op(op, left, right), operands)
    return _times(b, result, 1 / len(operands), tensor_at(node, 0)) if node.op == "Mean" else result


def softmax(node: Node, b: Builder) -> Built:
    shifted, axes = less_its_maximum(node, b)
    powers = b.op("Exp", shifted)
    return b.op("Div", powers, b.with_axes("ReduceSum", powers, axes))


def thresholded_relu(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return b.op("Where", b.op("Greater", x, scalar(node.attrs["alpha"], x)), x, scalar(0, x))


@on_floats
def shrink(node: Node, b: Builder) -> Built:
    x, bias, limit = tensor_at(node, 0), node.attrs["bias"], node.attrs["lambd"]
    above = b.op("Where", b.op("Greater", x, scalar(limit, x)), b.op("Sub", x, scalar(bias, x)), scalar(0, x))
    return b.op("Where", b.op("Less", x, scalar(-limit, x)), b.op("Add", x, scalar(bias, x)), above)


def approximate_sine(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    # The function is zero at (turns - shift) π, and its sign there alternates.
    shift = 0.5 if node.op == "Cos" else 0
    turns = b.op("Floor", b.op("Add", _times(b, x, 1 / math.pi, x), scalar(0.5 + shift, x)))
    multiple = b.op("Add", turns, scalar(-shift, x)) if shift else turns
    rest = b.total([x, *(_times(b, multiple, -part, x) for part in _PARTS_OF_PI)])
    odd = b.op("Add", turns, _times(b, b.op("Floor", _times(b, turns, 0.5, x)), -2, x))
    # Where x is too large to have a phase, the result still stays within ±1.
    rest = b.op("Clip", rest, scalar(-1.6, x), scalar(1.6, x))
    square = b.op("Mul", rest, rest)
    series: Operand = scalar(_SINE_TERMS[0], x)
    for term in _SINE_TERMS[1:]:
        series = b.op("Add", b.op("Mul", square, series), scalar(term, x))
    return b.op("Mul", b.op("Mul", rest, series), b.op("Add", _times(b, odd, -2, x), scalar(1, x)))
