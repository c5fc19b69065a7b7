"""What a search's result passes before it is written: a second net under each fix's own conditions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from capability.fixes import child, comparison
from capability.fixes.interface import Arrays, Refusal
from capability.fixes.progress import Progress
from capability.fixes.states import State, Step
from capability.fixes.trials import CannotCompare, Trial, Trials
from capability.graph import dtypes
from capability.graph.model import Graph
from capability.outputs import Tolerance
from capability.phrases import counted


class Disproved(Exception):
    def __init__(self, step: Step, reason: str) -> None:
        super().__init__(reason)
        self.step = step


@dataclass
class Proof:
    trials: Trials
    chosen_tolerance: float | None
    unverified: bool
    progress: Progress
    _outcomes: dict[Step, float | Refusal | None] = field(default_factory=dict)
    _counts: dict[Step, int] = field(default_factory=dict)
    _last: Step | None = None

    @property
    def basis(self) -> str:
        """What the model that was checked last was compared on."""
        return self.basis_of(self._counts.get(self._last, 0) if self._last else 0)

    def basis_of(self, count: int) -> str:
        if not self.trials.given:
            return f"{counted(count, 'set')} of made-up inputs"
        rest = f", with {', '.join(self.trials.lacking)} made up" if self.trials.lacking else ""
        if self.trials.others:
            return f"{counted(count, 'sample', 'samples and variations')} from your inputs{rest}"
        return f"your inputs{rest}" + f", in {count} variations" * (count > 1)

    def tolerance(self, steps: Sequence[Step]) -> Tolerance:
        """Every step is compared with the original, so the loosest so far."""
        if self.chosen_tolerance is not None:
            return Tolerance(relative=self.chosen_tolerance, absolute=self.chosen_tolerance / 10)
        # In half precision, the same mathematics rounds differently when it is done in other steps.
        usual = comparison.FP16 if _computes_in_half_precision(self.trials.graph) else Tolerance()
        return comparison.loosest([usual, *filter(None, (step.move.fix.tolerance for step in steps))])

    def check(self, steps: Sequence[Step]) -> float | None:
        """The largest difference from the original's outputs; None if they were not compared.

        Raises Disproved with the first step at fault, or CannotCompare.
        """
        # The last model speaks for those before it, but for what only a step on masks is held to.
        ends = [
            end for end, step in enumerate(steps, 1) if step.move.fix.checked_in_fp16 or end == len(steps)
        ]
        self._last = steps[-1] if steps else None
        outcomes = [self._outcome(steps[:end]) for end in ends]
        for end in range(1, len(steps) + 1) if any(isinstance(x, Refusal) for x in outcomes) else ():
            if isinstance(outcome := self._outcome(steps[:end]), Refusal):
                raise Disproved(steps[end - 1], str(outcome))
        return max((each for each in outcomes if isinstance(each, float)), default=None)

    def check_in_turn(self, steps: Sequence[Step], parts: Sequence[State]) -> float | None:
        """As `check`, for the parts of a model that was cut. Raises Refusal if they are not the original."""
        self.progress("cut: comparing outputs")
        try:
            trials = [*self.trials.usual, *self._edges(steps)]
            difference = self._compare(partial(self._in_turn, parts), trials, self.tolerance(steps))
        except CannotCompare:
            if not self.unverified:
                raise
            return None
        self._last, self._counts[steps[-1]] = steps[-1], len(trials)
        return difference

    def _in_turn(self, parts: Sequence[State], inputs: Arrays) -> Arrays:
        known, made = dict(inputs), set[str]()
        for part in parts:
            outputs = self.trials.backend.run(part.path, {x.name: known[x.name] for x in part.graph.inputs})
            known |= outputs
            made |= outputs.keys()
        results = {value.name for value in self.trials.graph.outputs}
        between = {value.name for part in parts for value in part.graph.outputs} - results
        return {name: known[name] for name in made - between}

    def _outcome(self, steps: Sequence[Step]) -> float | Refusal | None:
        step = steps[-1]
        if step not in self._outcomes:
            self.progress(f"{step.move.fix.id}: comparing outputs")
            try:
                self._check_form(step)
                self._outcomes[step] = self._difference(steps)
            except CannotCompare:
                if not self.unverified:
                    raise
                self._outcomes[step] = None
            except Refusal as refusal:
                self._outcomes[step] = refusal
        return self._outcomes[step]

    def _check_form(self, step: Step) -> None:
        graph = self.trials.graph
        for side, old, new in (
            ("inputs", graph.inputs, step.graph.inputs),
            ("outputs", graph.outputs, step.graph.outputs),
        ):
            if [value.name for value in old] != [value.name for value in new]:
                raise Refusal(f"the model's {side} would change")
        try:
            with child.generously():
                self.trials.backend.validate(step.path)
        except Refusal as refusal:
            raise Refusal(f"the result is not a valid model: {refusal}") from refusal

    def _difference(self, steps: Sequence[Step]) -> float:
        step, tolerance = steps[-1], self.tolerance(steps)
        try:
            child.check_memory(_largest_node(step.graph))
        except child.PastLimit as refusal:
            raise CannotCompare(f"the models cannot be compared: {refusal}; give --unverified") from refusal
        trials = list(self.trials.usual)
        on_masks = step.move.fix.checked_in_fp16
        if on_masks and not step.change.caveats:
            trials += self.trials.with_masked_rows
        edges, run = self._edges(steps), partial(self.trials.backend.run, step.path)
        difference = self._compare(run, [*trials, *edges], tolerance)
        self._counts[step] = len(trials) + len(edges)
        if self.trials.others and any(each.change.caveats for each in steps):
            difference = max(difference, self._compare(run, self.trials.on_the_others(), tolerance))
            self._counts[step] += len(self.trials.others)
        if on_masks:
            self.progress(f"{step.move.fix.id}: comparing outputs in fp16")
            # With the user's data, what else goes wrong in fp16 is traced to its own layers afterwards.
            allowed = Tolerance(absolute=math.inf) if self.trials.has_data() else comparison.FP16
            in_fp16 = partial(self.trials.backend.run, self.trials.backend.in_fp16(step.path))
            self._compare(in_fp16, trials, comparison.loosest([tolerance, allowed]), "in fp16")
        return difference

    def _edges(self, steps: Sequence[Step]) -> list[Trial]:
        """What depends on the data is vouched for by the user's data as they are, not cut or repeated."""
        is_exact = all(each.move.fix.kind == "exact" and not each.change.caveats for each in steps)
        return self.trials.at_the_edges if is_exact or not self.trials.given else []

    def _compare(
        self, run: Callable[[Arrays], Arrays], trials: Iterable[Trial], tolerance: Tolerance, how: str = ""
    ) -> float:
        largest = 0.0
        for inputs, expected, occasion in trials:
            lead = "".join(f"{words}, " for words in (how, occasion) if words)
            try:
                actual = run(inputs)
            except child.PastLimit as refusal:
                raise CannotCompare(
                    f"the result cannot be compared: {refusal}; give --unverified"
                ) from refusal
            except Refusal as refusal:
                raise Refusal(f"{lead}the result does not run: {refusal}") from refusal
            try:
                largest = max(
                    largest, comparison.checked_difference(expected, actual, self.trials.graph, tolerance)
                )
            except Refusal as refusal:
                within = comparison.describe_tolerance(tolerance, self.trials.graph)
                raise Refusal(f"{lead}{refusal} (tolerance: {within})") from refusal
        return largest


def _largest_node(graph: Graph) -> int:
    """The bytes that some node must hold at once, so that a hopeless run is not even started."""
    return max(
        (
            sum(
                math.prod(value.static_shape or ()) * np.dtype(value.dtype).itemsize
                for value in {*node.inputs, *node.outputs}
                if value and value.binding == "runtime" and value.dtype in dtypes.NUMPY
            )
            for node in graph.nodes
        ),
        default=0,
    )


def _computes_in_half_precision(graph: Graph) -> bool:
    computed = (
        value for node in graph.nodes for value in node.outputs if value and value.binding == "runtime"
    )
    return any(value.dtype in ("float16", "bfloat16") for value in computed)
