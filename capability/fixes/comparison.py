"""Whether a rewritten model's outputs are the original's."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import astuple

import numpy as np

from capability.fixes.interface import Arrays, Refusal
from capability.graph.model import Graph
from capability.outputs import Tolerance, distance_between, is_quantized, step_of

#: fp16 has 11 bits, and its rounding errors add up over a model's layers.
FP16 = Tolerance(relative=1e-2, absolute=1e-3, of_peak=1e-2)


def loosest(tolerances: Iterable[Tolerance]) -> Tolerance:
    return Tolerance(*map(max, zip(*map(astuple, tolerances), strict=True)))


def describe_tolerance(tolerance: Tolerance, graph: Graph) -> str:
    terms = (
        [f"{tolerance.steps} quantization steps"]
        if any(step_of(value, graph) for value in graph.outputs)
        else []
    )
    if not all(map(is_quantized, graph.outputs)):
        terms += [f"{tolerance.relative:g} relative", f"{tolerance.absolute:g} absolute"]
        terms += [f"{tolerance.of_peak:g} of the largest output"] if tolerance.of_peak else []
    return " + ".join(terms)


def checked_difference(expected: Arrays, actual: Arrays, graph: Graph, tolerance: Tolerance) -> float:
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
        found = distance_between(wanted, got, tolerance, step_of(declared.get(name), graph))
        if not math.isfinite(found.largest):
            raise Refusal(f"output {name} is NaN or infinite in one model and not in the other")
        if found.beyond is not None:
            raise Refusal(f"output {name} differs by up to {found.beyond:.3g}")
        largest = max(largest, found.largest)
    return largest
