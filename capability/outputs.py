"""When two outputs count as the same: a fixed model's and its original's, or two runtimes'."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from capability.graph.dtypes import CODES
from capability.graph.model import Graph, Value


@dataclass(frozen=True)
class Tolerance:
    """An element may differ by `absolute + relative * |expected| + of_peak * max|expected|`."""

    relative: float = 1e-3
    absolute: float = 1e-4
    of_peak: float = 0.0
    """For lowered precision, whose rounding errors follow the large terms of a sum, not its result."""
    steps: int = 2
    """For a quantized output, in units of its scale."""
    outliers: float = 0.0
    """The share of the elements that may be beyond all that."""


class Distance(NamedTuple):
    largest: float
    beyond: float | None
    """The largest difference that is not allowed; None if the two are the same. It may be NaN."""


def is_quantized(value: Value) -> bool:
    return bool(value.quantization and value.quantization.scales) and value.dtype != "float32"


def step_of(value: Value | None, graph: Graph) -> float:
    """One quantization step in an output's own units; 0 unless the model itself has rounded it."""
    node = graph.producers.get(value) if value else None
    if (value and is_quantized(value)) or (node and node.op.startswith(("QuantizeLinear", "QLinear"))):
        return 1.0
    codes, scale = (node.input(0), node.input(1)) if node else (None, None)
    if node is None or codes is None or codes.binding != "runtime" or codes.dtype not in CODES:
        return 0.0
    if node.op == "DEQUANTIZE" and codes.quantization:
        return max(codes.quantization.scales, default=0.0)
    stored = scale.constant if scale and node.op == "DequantizeLinear" else None
    return abs(stored.extreme or 0) if stored else 0.0


def distance_between(
    expected: NDArray[Any], actual: NDArray[Any], tolerance: Tolerance, step: float = 0
) -> Distance:
    """Of two arrays of numbers, of one shape. NaN and infinities must be where they were."""
    allowed: Any = tolerance.steps * step
    if expected.dtype.kind not in "biu":
        size = np.nan_to_num(np.abs(expected).astype(np.float64), nan=0.0, posinf=0.0)
        allowed += tolerance.absolute + tolerance.relative * size + tolerance.of_peak * size.max(initial=0)
    wide = np.result_type(expected, actual, np.float64)
    with np.errstate(invalid="ignore"):
        same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        distance = np.where(same, 0.0, np.abs(actual.astype(wide) - expected.astype(wide)))
        # Above 2**53 unequal integers can have a distance of zero.
        beyond = ~same & ~((distance <= allowed) & (allowed > 0))
    is_off = beyond.sum() > tolerance.outliers * beyond.size
    return Distance(float(distance.max(initial=0)), float(distance[beyond].max()) if is_off else None)
