"""Whether a rewritten model's outputs are the original's."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capability.fixes.interface import Arrays, Refusal, Tolerance
from capability.graph.model import Graph, Value

#: fp16 has 11 bits, and its rounding errors add up over a model's layers.
FP16 = Tolerance(relative=1e-2, absolute=1e-3, of_peak=1e-2)


def loosest(tolerances: Iterable[Tolerance]) -> Tolerance:
    relative, absolute, of_peak, steps = map(max, zip(*map(astuple, tolerances), strict=True))
    return Tolerance(relative, absolute, of_peak, steps)


def describe(tolerance: Tolerance, graph: Graph) -> str:
    terms = (
        [f"{tolerance.steps} quantization steps"]
        if any(_step(value, graph) for value in graph.outputs)
        else []
    )
    if not all(map(_is_quantized, graph.outputs)):
        terms += [f"{tolerance.relative:g} relative", f"{tolerance.absolute:g} absolute"]
        terms += [f"{tolerance.of_peak:g} of the largest output"] if tolerance.of_peak else []
    return " + ".join(terms)


def compare(expected: Arrays, actual: Arrays, graph: Graph, tolerance: Tolerance) -> float:
    """The largest difference. Raises Refusal where it is beyond the tolerance."""
    if expected.keys() != actual.keys():
        raise Refusal("the outputs are not the same ones")
    declared = {value.name: value for value in graph.outputs}
    largest = 0.0
    for name, wanted in expected.items():
        got = actual[name]
        if got.shape != wanted.shape:
            raise Refusal(f"output {name} has shape {list(got.shape)} instead of {list(wanted.shape)}")
        if wanted.dtype.kind not in "biufc":
            if not np.array_equal(got, wanted):
                raise Refusal(f"output {name} differs")
            continue
        allowed = _allowance(wanted, declared.get(name), graph, tolerance)
        largest = max(largest, _difference(name, wanted, got, allowed))
    return largest


def _is_quantized(value: Value) -> bool:
    return value.quantization is not None and bool(value.quantization.scales)


def _step(value: Value | None, graph: Graph) -> float:
    """The size of one quantization step in an output's own units; 0 if it is not quantized."""
    if value is None:
        return 0.0
    node = graph.producers.get(value)
    if _is_quantized(value) or (node and (node.op == "QuantizeLinear" or node.op.startswith("QLinear"))):
        return 1.0
    if node and node.op == "DequantizeLinear" and (scale := node.input(1)) and scale.array is not None:
        return float(scale.array.max())
    if node and node.op == "DEQUANTIZE" and (source := node.input(0)) and source.quantization:
        return max(source.quantization.scales, default=0.0)
    return 0.0


def _allowance(wanted: NDArray[Any], value: Value | None, graph: Graph, tolerance: Tolerance) -> Any:
    steps = tolerance.steps * _step(value, graph)
    if wanted.dtype.kind in "biu":
        return steps
    size = np.nan_to_num(np.abs(wanted).astype(np.float64), nan=0.0, posinf=0.0)
    return steps + tolerance.absolute + tolerance.relative * size + tolerance.of_peak * size.max(initial=0)


def _difference(name: str, wanted: NDArray[Any], got: NDArray[Any], allowed: Any) -> float:
    wide = np.result_type(wanted, np.float64)
    with np.errstate(invalid="ignore"):
        same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
        gap = np.where(same, 0.0, np.abs(got.astype(wide) - wanted.astype(wide)))
    if not np.isfinite(gap).all():
        raise Refusal(f"output {name} is NaN or infinite in one model and not in the other")
    # Above 2**53 unequal integers can have a gap of zero.
    beyond = ~same & (gap >= allowed if wanted.dtype.kind in "biu" and not allowed else gap > allowed)
    if beyond.any():
        raise Refusal(f"output {name} differs by up to {np.max(gap[beyond]):.3g}")
    return float(gap.max(initial=0))
