"""The checks that a rewritten model passes before it is kept."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from capability.fixes import comparison, samples
from capability.fixes.interface import Arrays, Backend, Refusal, Tolerance
from capability.graph.model import Graph

#: Two sets of inputs, of different sizes where the model allows, show a size that was wrongly built in.
TRIALS = 2


class CannotCompare(Refusal):
    """The original does not run here, so nothing is known about the rewrite."""


@dataclass(frozen=True)
class Proof:
    backend: Backend
    original: Path
    graph: Graph
    dims: Mapping[str, int]
    inputs: Arrays | None

    @cached_property
    def _trials(self) -> list[tuple[Arrays, Arrays]] | str:
        """Inputs with the original's outputs for them, or why there are none."""
        trials: list[tuple[Arrays, Arrays]] = []
        reasons = []
        try:
            for inputs in samples.candidates(self.graph, self.dims, self.inputs):
                try:
                    trials.append(self._trial(inputs))
                except Refusal as refusal:
                    reasons.append(str(refusal))
                # A reason that does not change with the sizes is not about them.
                if len(trials) == TRIALS or (len(reasons) == 4 and len(set(reasons)) == 1):
                    break
        except Refusal as refusal:
            reasons.append(str(refusal))
        return trials or reasons[0]

    def _trial(self, inputs: Arrays) -> tuple[Arrays, Arrays]:
        outputs = self.backend.run(self.original, inputs)
        if not self.inputs and any(
            array.dtype.kind == "f" and np.isnan(array).any() for array in outputs.values()
        ):
            # A model that takes logarithms or roots of its inputs needs them positive.
            inputs = {name: np.asarray(np.abs(x)) if x.dtype.kind == "f" else x for name, x in inputs.items()}
            outputs = self.backend.run(self.original, inputs)
        if not any(map(_says_something, outputs.values())):
            raise Refusal("its outputs are all empty or NaN on these inputs")
        return inputs, outputs

    def check_form(self, model: Path, graph: Graph) -> None:
        for side, old, new in (
            ("inputs", self.graph.inputs, graph.inputs),
            ("outputs", self.graph.outputs, graph.outputs),
        ):
            if [value.name for value in old] != [value.name for value in new]:
                raise Refusal(f"the model's {side} would change")
        try:
            self.backend.validate(model)
        except Refusal as refusal:
            raise Refusal(f"the result is not a valid model: {refusal}") from refusal

    def check_outputs(self, model: Path, tolerance: Tolerance, *, fp16: bool = False) -> float:
        """The largest difference from the original's outputs."""
        if isinstance(self._trials, str):
            raise CannotCompare(f"the original cannot be run for comparison: {self._trials}")
        largest = 0.0
        for inputs, expected in self._trials:
            try:
                actual = self.backend.run(model, inputs, fp16=fp16)
            except Refusal as refusal:
                raise Refusal(f"the result does not run: {refusal}") from refusal
            try:
                largest = max(largest, comparison.compare(expected, actual, self.graph, tolerance))
            except Refusal as refusal:
                within = comparison.describe(tolerance, self.graph)
                raise Refusal(f"{'in fp16, ' if fp16 else ''}{refusal} (tolerance: {within})") from refusal
        return largest


def _says_something(output: np.ndarray) -> bool:
    return output.size > 0 and (output.dtype.kind not in "fc" or bool(np.isfinite(output).any()))
