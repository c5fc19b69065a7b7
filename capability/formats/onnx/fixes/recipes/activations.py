"""Activations by their definitions.

    Gelu          x/2 (1 + erf(x/√2)), or its tanh form where the node asks for that
    Mish          x tanh(softplus x)  =  x (1 - s²)/(1 + s²), with s = sigmoid(-x)
    HardSigmoid   clip(ax + b, 0, 1)  =  min(relu(ax + b), 1)
    HardSwish     x HardSigmoid(x; 1/6, 1/2)
    Swish         x sigmoid(ax)
    Softplus      relu(x) + log1p(exp(-|x|)), which cannot overflow
    Elu           relu(x) + a (exp(min(x, 0)) - 1)
    Selu          g Elu(x; a)
    Celu          relu(x) + a (exp(min(x, 0)/a) - 1)
    PRelu         relu(x) - slope relu(-x)  =  Where(x > 0, x, slope x)
    LogSoftmax    d - log Σ exp(d), with d = x - max x

min(x, 0) is written -relu(-x), since x - relu(x) is NaN at infinity.

Erf has no exact form. Its approximation (Abramowitz and Stegun, 7.1.26) is within 1.5e-7, and within 2e-6
once each step is rounded to float32.

Conditions: the element type is known.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from capability.fixes.interface import Refusal
from capability.formats.onnx.fixes.builder import Builder, Built, Operand, rank_of, scalar, tensor_at
from capability.formats.onnx.fixes.recipes.arithmetic import log_of_one_plus
from capability.graph import dtypes
from capability.graph.model import Node, Value

_ERF_SCALE = 0.3275911
_ERF_TERMS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


def _affine(b: Builder, x: Operand, like: Value, slope: float, offset: float) -> str:
    return b.op("Add", b.op("Mul", x, scalar(slope, like)), scalar(offset, like))


def _gelu(node: Node, b: Builder, erf: Callable[[str], str]) -> Built:
    x = tensor_at(node, 0)
    if node.attrs.get("approximate") == "tanh":
        # Clipped because the cube overflows in fp16 from 41, long after tanh has settled at 1.
        near = b.op("Clip", x, scalar(-10, x), scalar(10, x))
        scale = math.sqrt(2 / math.pi)
        curve = b.op(
            "Tanh", b.op("Mul", near, _affine(b, b.op("Mul", near, near), x, 0.044715 * scale, scale))
        )
    else:
        curve = erf(b.op("Div", x, scalar(math.sqrt(2), x)))
    return b.op("Mul", b.op("Mul", x, scalar(0.5, x)), b.op("Add", curve, scalar(1, x)))


def gelu(node: Node, b: Builder) -> Built:
    return _gelu(node, b, lambda x: b.op("Erf", x))


def _erf(b: Builder, x: Operand, like: Value) -> str:
    size = b.op("Min", b.op("Abs", x), scalar(10, like))
    t = b.op("Div", scalar(1, like), _affine(b, size, like, _ERF_SCALE, 1))
    series = b.op("Mul", t, scalar(_ERF_TERMS[0], like))
    for term in _ERF_TERMS[1:]:
        series = b.op("Mul", b.op("Add", series, scalar(term, like)), t)
    tail = b.op("Mul", series, b.op("Exp", b.op("Mul", b.op("Mul", size, size), scalar(-1, like))))
    return b.op("Mul", b.op("Sign", x), _affine(b, tail, like, -1, 1))


def approximate_erf(node: Node, b: Builder) -> Built:
    return _erf(b, tensor_at(node, 0), tensor_at(node, 0))


def approximate_gelu(node: Node, b: Builder) -> Built:
    return _gelu(node, b, lambda x: _erf(b, x, tensor_at(node, 0)))


def mish(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return b.op("Mul", x, b.op("Tanh", b.op("Softplus", x)))


def mish_by_sigmoid(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    # With p = sigmoid(x), 1 - s² is p (2 - p), which keeps its precision where p is tiny.
    p = b.op("Sigmoid", x)
    top = b.op("Mul", p, _affine(b, p, x, -1, 2))
    return b.op("Mul", x, b.op("Div", top, _affine(b, top, x, -1, 2)))


def _ramp(node: Node, b: Builder) -> tuple[Value, str]:
    x = tensor_at(node, 0)
    return x, _affine(b, x, x, node.attrs.get("alpha", 1 / 6), node.attrs.get("beta", 0.5))


def hard_sigmoid(node: Node, b: Builder) -> str:
    x, ramp = _ramp(node, b)
    return b.op("Clip", ramp, scalar(0, x), scalar(1, x))


def hard_sigmoid_by_relu(node: Node, b: Builder) -> str:
    x, ramp = _ramp(node, b)
    return b.op("Min", b.op("Relu", ramp), scalar(1, x))


def hard_swish(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return b.op("Mul", x, b.op("HardSigmoid", x, alpha=1 / 6, beta=0.5))


def hard_swish_by_clip(node: Node, b: Builder) -> Built:
    return b.op("Mul", tensor_at(node, 0), hard_sigmoid(node, b))


def hard_swish_by_relu(node: Node, b: Builder) -> Built:
    return b.op("Mul", tensor_at(node, 0), hard_sigmoid_by_relu(node, b))


def swish(node: Node, b: Builder) -> Built:
    x, alpha = tensor_at(node, 0), node.attrs["alpha"]
    return b.op("Mul", x, b.op("Sigmoid", x if alpha == 1 else b.op("Mul", x, scalar(alpha, x))))


def _below_zero(b: Builder, x: Value) -> str:
    """By how much: relu(-x)."""
    return b.op("Relu", b.op("Mul", x, scalar(-1, x)))


def softplus(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    positive = b.op("Relu", x)
    small = b.op("Exp", b.op("Mul", b.op("Add", positive, _below_zero(b, x)), scalar(-1, x)))
    return b.op("Add", positive, log_of_one_plus(b, small, small, x))


def softsign(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return b.op("Div", x, b.op("Add", b.op("Abs", x), scalar(1, x)))


def elu(node: Node, b: Builder) -> str:
    x, alpha = tensor_at(node, 0), node.attrs["alpha"]
    exponent = b.op("Mul", _below_zero(b, x), scalar(-1 / alpha if node.op == "Celu" else -1, x))
    return b.op("Add", b.op("Relu", x), _affine(b, b.op("Exp", exponent), x, alpha, -alpha))


def selu(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    return b.op("Mul", b.op("Elu", x, alpha=node.attrs["alpha"]), scalar(node.attrs["gamma"], x))


def selu_by_exp(node: Node, b: Builder) -> Built:
    return b.op("Mul", elu(node, b), scalar(node.attrs["gamma"], tensor_at(node, 0)))


def celu(node: Node, b: Builder) -> Built:
    x, alpha = tensor_at(node, 0), node.attrs["alpha"]
    if alpha < 1:
        raise Refusal("dividing by its alpha could overflow")
    if alpha == 1:
        return b.op("Elu", x)
    return b.op("Mul", b.op("Elu", b.op("Div", x, scalar(alpha, x))), scalar(alpha, x))


def prelu(node: Node, b: Builder) -> Built:
    x, given = tensor_at(node, 0), node.input(1)
    if x.dtype not in dtypes.FLOATS:
        raise Refusal("it is on integers")
    if given:
        b.assume_finite(given, "an infinite slope turns positive inputs into NaN")
    slope = given or scalar(node.attrs["alpha"], x)
    return b.op("Sub", b.op("Relu", x), b.op("Mul", _below_zero(b, x), slope))


def prelu_by_selection(node: Node, b: Builder) -> Built:
    x = tensor_at(node, 0)
    slope = node.input(1) or scalar(node.attrs["alpha"], x)
    return b.op("Where", b.op("Greater", x, scalar(0, x)), x, b.op("Mul", x, slope))


def less_its_maximum(node: Node, b: Builder) -> tuple[str, Sequence[int]]:
    """A softmax's input, shifted so that no power overflows, and the axes that it is taken over."""
    x = tensor_at(node, 0)
    axis = node.attrs["axis"] % rank_of(x)
    axes = [axis] if node.version >= 13 else range(axis, rank_of(x))
    return b.op("Sub", x, b.with_axes("ReduceMax", x, axes)), axes


def log_softmax(node: Node, b: Builder) -> Built:
    shifted, axes = less_its_maximum(node, b)
    return b.op("Sub", shifted, b.op("Log", b.with_axes("ReduceSum", b.op("Exp", shifted), axes)))
