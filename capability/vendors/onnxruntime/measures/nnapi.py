"""What ONNX Runtime's NNAPI provider asks of quantized tensors, after the pass `ort-node-units`."""

from __future__ import annotations

from capability.checks.measures import predicate
from capability.graph.model import Node, Quantization, Value
from capability.passes.view import View

_RULE = "unsupported-quantization"
_CONVERSIONS = ("QuantizeLinear", "DequantizeLinear")
#: They take plain uint8 tensors, and hand on the scale of what they read.
_CARRIERS = ("Concat", "MaxPool", "Resize", "Transpose")


def _conversions(node: Node) -> list[Node]:
    """Those that make the node a unit."""
    return [each for each in node.originals[1:] if each.op in _CONVERSIONS]


def _stated(node: Node, scale_at: int) -> Quantization | None:
    """From a QLinear operator's inputs."""
    scale, zero = node.input(scale_at), node.input(scale_at + 1)
    if not scale or scale.array is None or (zero and zero.array is None):
        return None
    zeros = zero.array.ravel().tolist() if zero and zero.array is not None else ()
    return Quantization(tuple(scale.array.ravel().tolist()), tuple(zeros))


def _operands(node: Node) -> list[Quantization | None]:
    """Of the one or two operands, and then of the result."""
    if node.op.startswith("QLinear"):
        return [_stated(node, at) for at in ((1, 4, 6) if len(node.inputs) > 5 else (1, 3))]
    return [value.quantization if value else None for value in (*node.inputs[:2], node.output())]


def _single(parameters: Quantization | None) -> tuple[float, int] | None:
    return (parameters.scales[0], sum(parameters.zero_points)) if parameters and parameters.scales else None


@predicate(
    "unit-parameters-constant",
    "with a run-time scale or zero point",
    rule="non-constant-input",
    singles_out=lambda view: view.lineup.made_by_passes,
)
def unit_parameters_constant(node: Node, view: View) -> bool:
    return all(view.is_constant(value) for each in _conversions(node) for value in each.inputs[1:] if value)


@predicate("signed-weights-symmetric", "with int8 weights whose zero point is not 0", rule=_RULE, local=True)
def signed_weights_symmetric(node: Node, view: View) -> bool:
    weights = node.input(1)
    if not weights or weights.dtype != "int8" or not weights.quantization:
        return True
    return not any(weights.quantization.zero_points)


@predicate("scales-along-first-axis", "with scales along another axis than the first", rule=_RULE, local=True)
def scales_along_first_axis(node: Node, view: View) -> bool:
    weights = node.input(1)
    if not weights or not weights.shape or not weights.quantization:
        return True
    return len(weights.quantization.scales) in (0, 1, weights.shape[0])


@predicate("keeps-scale-and-zero-point", "that changes the scale or the zero point", rule=_RULE, local=True)
def keeps_scale_and_zero_point(node: Node, view: View) -> bool | None:
    first, *_, last = map(_single, _operands(node))
    return first == last if first and last else None


@predicate("result-in-256ths", "with an output that is not in steps of 1/256 from 0", rule=_RULE, local=True)
def result_in_256ths(node: Node, view: View) -> bool | None:
    result = _single(_operands(node)[-1])
    return result == (1 / 256, 0) if result else None


@predicate("product-scale-below-result", "with too fine an output scale", rule=_RULE, local=True)
def product_scale_below_result(node: Node, view: View) -> bool | None:
    scales = [each[0] for each in map(_single, _operands(node)) if each]
    return scales[0] * scales[1] < scales[2] if len(scales) == 3 else None


@predicate("uint8-has-a-scale", "on uint8 that has no scale", rule="unsupported-dtype")
def uint8_has_a_scale(node: Node, view: View) -> bool:
    """The provider learns a scale only from a QuantizeLinear or a QLinear operator that is not in a unit."""

    def scaled() -> set[Value | None]:
        values: set[Value | None] = set()
        for each in view.nodes:
            carries = each.op in _CARRIERS and not _conversions(each) and values.issuperset(_data(each))
            if carries or each.op == "QuantizeLinear" or each.op.startswith("QLinear"):
                values.add(each.output())
        return values

    return bool(_conversions(node)) or view.remember("scaled-uint8", scaled).issuperset(_data(node))


def _data(node: Node) -> tuple[Value | None, ...]:
    return node.inputs if node.op == "Concat" else node.inputs[:1]
