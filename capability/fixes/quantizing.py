"""The stage `quantize`: rewrite, calibrate, quantize, rewrite again, and judge on samples held out."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from capability.checks.judgement import Cause
from capability.data.dataset import Spool
from capability.fixes import calibration, comparison, quality, schemes, standing
from capability.fixes.backends import quantizer_for
from capability.fixes.calibration import Runner
from capability.fixes.interface import Arrays, Refusal
from capability.fixes.mending import Mending
from capability.fixes.preparation import UNDOING, Preparation
from capability.fixes.progress import tracked
from capability.fixes.quality import Noise, Quality
from capability.fixes.result import Applied, Attempt, LayerLoss, QuantizingResult, Skipped
from capability.fixes.schemes import INTEGER_IO, QUANTIZE, QuantizingAttempt
from capability.fixes.solving import Solution
from capability.fixes.states import State
from capability.graph.model import Node
from capability.outputs import Tolerance
from capability.report.model import NodeRef
from capability.targets.schema import Scheme

FEWEST_SAMPLES = 8
MOST_CALIBRATED = 200
_MOST_LAYERS = 5
_SAMPLES_FOR_LAYERS = 4
_MOST_ROUNDS = 3


def _integer_io(mending: Mending, state: State, scheme: Scheme) -> Solution:
    made = scheme.integer_io and mending.step(
        state, INTEGER_IO.id, quantizer_for(state.graph.format).integer_io
    )
    if not made:
        return Solution(state, (), ())
    applied = Applied(
        id=INTEGER_IO.id,
        kind="exact",
        title=INTEGER_IO.title,
        detail=made.steps[-1].change.summary,
        tolerance=None,
    )
    return Solution(made, (applied,), ())


def with_integer_edges(mending: Mending, scheme: Scheme) -> Solution:
    """For a model that is quantized already, but takes or gives floats."""
    before = mending.solve()
    moved = _integer_io(mending, before.state, scheme)
    if not moved.applied:
        return mending.cut(before)
    runner, largest = Runner(moved.state, mending.start.graph), before.difference or 0.0
    for inputs, *_ in mending.trials.usual:
        real = Runner(before.state, mending.start.graph).run(inputs)
        largest = max(
            largest, comparison.checked_difference(real, runner.run(inputs), before.state.graph, Tolerance())
        )
    edges = replace(mending.of(moved.state), data=Spool([runner.fed(mending.trials.usual[0].inputs)]))
    after = edges.cut(edges.solve())
    basis = before.basis if before.applied else mending.proof.basis_of(len(mending.trials.usual))
    return replace(
        after, applied=(*before.applied, *moved.applied, *after.applied), difference=largest, basis=basis
    )


def quantize(mending: Mending, scheme: Scheme, ref: Callable[[Node], NodeRef]) -> Solution:
    """Below the floor, nothing is applied. Raises Refusal if the model cannot be quantized at all."""
    data, start = mending.data, mending.start
    if not data:
        raise Refusal(f"it needs data to calibrate on, and noise will not do; {schemes.HOW_TO_GIVE_DATA}")
    if mending.trials.lacking:
        raise Refusal(f"it needs data for every input; add {', '.join(mending.trials.lacking)} to --inputs")
    if len(data) < FEWEST_SAMPLES:
        raise Refusal(
            f"it needs at least {FEWEST_SAMPLES} different samples, and 100 or more do better; the data have "
            f"{len(data)}. They may be stacked on the first axis"
        )
    quantizer_for(start.graph.format).require()
    return _Stage(mending, data, scheme, ref).run()


@dataclass(frozen=True, eq=False)
class _Candidate:
    recipe: QuantizingAttempt
    preparation: Preparation
    quantized: State
    """As the library wrote it."""
    edges: tuple[Applied, ...]
    mending: Mending
    solution: Solution
    """With what was rewritten afterwards."""

    @property
    def grades(self) -> list[tuple[int, bool]]:
        return [standing.grade(each) for each in self.solution.state.judgements]

    @property
    def fails(self) -> bool:
        return any(each.verdict == "fails" for each in self.solution.state.judgements)

    @property
    def objections(self) -> list[Cause]:
        causes = (cause for each in self.solution.state.judgements for cause in each.causes)
        return [cause for cause in causes if cause.effect in standing.SERIOUS]

    @property
    def burden(self) -> tuple[object, ...]:
        return self.grades, standing.burden(self.solution.state.judgements)


@dataclass(frozen=True)
class _Judged:
    candidate: _Candidate
    quality: Quality
    metric: float | None
    shortfalls: Sequence[str]


@dataclass
class _Stage:
    mending: Mending
    data: Spool
    scheme: Scheme
    ref: Callable[[Node], NodeRef]

    def __post_init__(self) -> None:
        order = random.Random(0).sample(range(len(self.data)), len(self.data))
        count = min(len(order) // 2, MOST_CALIBRATED)
        self._calibrated, self._held_out = order[:count], order[count:]
        self._attempts: list[Attempt] = []
        self._original = Runner(self.mending.start, self.mending.start.graph)
        self._preparation = cache(partial(Preparation, self.mending, self.scheme, self._calibrated))

    def run(self) -> Solution:
        judged = list(self._judged())
        if not judged:
            raise Refusal("; ".join(dict.fromkeys(each.outcome for each in self._attempts)))
        is_allowed = QUANTIZE.id in (self.mending.request.allow or ())

        def order(each: _Judged) -> tuple[object, ...]:
            grades = each.candidate.grades
            return (
                each.candidate.fails,
                grades * is_allowed,
                bool(each.shortfalls),
                grades,
                -each.quality.rank,
            )

        best = min(judged, key=order)
        report, chosen = self._report(best), best.candidate
        if best.shortfalls and not is_allowed:
            reason = f"{'; '.join(best.shortfalls)}; give --allow quantize to write it all the same"
            return Solution(
                self.mending.start, (), (Skipped(id=QUANTIZE.id, reason=reason),), quantization=report
            )
        before, after = chosen.preparation.rewritten, chosen.mending.cut(chosen.solution)
        # The search after quantizing has the last word on what is left.
        asked = (each for each in before.skipped if each.id in self.mending.demanded)
        return replace(
            after,
            applied=(*before.applied, self._applied(best), *chosen.edges, *after.applied),
            skipped=(*asked, *after.skipped),
            difference=best.quality.largest_difference,
            basis=f"{len(self._held_out)} samples that calibration did not see",
            quantization=report,
        )

    def _judged(self) -> Iterator[_Judged]:
        """Each remedy is tried only for the fault that it could mend."""
        plain = self._preparation(frozenset())
        # What goes wrong here would go wrong with every recipe.
        _ = plain.ranges, self._expected
        for activations in self.scheme.activations:
            recipe = QuantizingAttempt(self.scheme, activations, self.scheme.per_channel, "min-max")
            with self._noting_refusals(recipe):
                yield (first := self._judge(self._placed(recipe, plain)))
                if not (first.shortfalls or first.candidate.fails):
                    return
                if first.shortfalls:
                    recipe = replace(first.candidate.recipe, calibration="mean")
                    yield (second := self._judge(self._candidate(recipe, first.candidate.preparation)))
                    if not (second.shortfalls or second.candidate.fails):
                        return

    @contextmanager
    def _noting_refusals(self, recipe: QuantizingAttempt) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self._note(recipe, str(refusal))

    def _note(self, recipe: QuantizingAttempt, outcome: str) -> None:
        how = {name: getattr(recipe, name) for name in ("activations", "per_channel", "calibration")}
        self._attempts.append(Attempt(**how, outcome=outcome))

    def _placed(self, recipe: QuantizingAttempt, preparation: Preparation) -> _Candidate:
        """An operator that a target takes only in float is rewritten before quantizing, and so in turn."""
        best = latest = self._candidate(recipe, preparation)
        for _ in range(_MOST_ROUNDS):
            blamed = {node.qualified_op for cause in latest.objections for node in cause.nodes}
            ops = blamed & {node.qualified_op for node in latest.preparation.prepared.graph.nodes}
            other = self._preparation(latest.preparation.avoided | ops)
            if other.rewritten.applied == latest.preparation.rewritten.applied:
                break
            try:
                latest = self._candidate(recipe, other)
            except Refusal:
                break
            best = min(best, latest, key=lambda each: each.burden)
        if recipe.per_channel and any(cause.rule == "unsupported-quantization" for cause in best.objections):
            with suppress(Refusal):
                per_tensor = self._candidate(replace(recipe, per_channel=False), best.preparation)
                best = min(best, per_tensor, key=lambda each: each.burden)
        return best

    def _candidate(self, recipe: QuantizingAttempt, preparation: Preparation) -> _Candidate:
        original = self.mending.start.graph
        ranges = preparation.ranges[recipe.calibration]
        rewrite = partial(quantizer_for(original.format).quantize, recipe=recipe, ranges=ranges)
        quantized = self.mending.step(preparation.prepared, QUANTIZE.id, rewrite)
        assert quantized is not None
        edges = _integer_io(self.mending, quantized, self.scheme)
        sample = Runner(edges.state, original).fed(self.data[self._calibrated[0]])
        mending = replace(self.mending.of(edges.state), data=Spool([sample]), barred=UNDOING)
        return _Candidate(recipe, preparation, quantized, edges.applied, mending, mending.solve())

    def _judge(self, candidate: _Candidate) -> _Judged:
        runner = Runner(candidate.solution.state, self.mending.start.graph)
        actual = map(runner.run, self._samples(f"judging {candidate.recipe.activations}"))
        measured = quality.quality_of(runner.original, zip(self._expected, actual, strict=True))
        metric = self._metric(runner)
        shortfalls = self._shortfalls(measured, metric)
        remains = [f"{standing.describe_with_rule(cause)} remains" for cause in candidate.objections[:1]]
        self._note(candidate.recipe, "; ".join([*(shortfalls or ["meets the floor"]), *remains]))
        return _Judged(candidate, measured, metric, shortfalls)

    @cached_property
    def _expected(self) -> Spool:
        return Spool(map(self._original.run, self._samples("running the original")))

    @cached_property
    def _metric_before(self) -> float | None:
        return self._metric(self._original)

    def _metric(self, runner: Runner) -> float | None:
        request = self.mending.request
        if request.metric is None:
            return None
        self.mending.progress("computing your metric")
        return calibration.score(request.metric, runner, request.dims or {}, request.scaling)

    def _samples(self, step: str) -> Iterator[Arrays]:
        return tracked(
            (self.data[at] for at in self._held_out), len(self._held_out), step, self.mending.progress
        )

    def _shortfalls(self, measured: Quality, metric: float | None) -> list[str]:
        """The user's own metric has the last word."""
        before, min_snr = self._metric_before, self.mending.request.min_snr
        if before is None or metric is None:
            return measured.shortfalls(quality.MIN_SNR if min_snr is None else min_snr)
        floor = before - quality.MAX_DROP * abs(before)
        return (
            []
            if metric >= floor
            else [f"your metric falls from {before:.4g} to {metric:.4g} (floor: {floor:.4g})"]
        )

    def _applied(self, best: _Judged) -> Applied:
        recipe = best.candidate.recipe
        detail = (
            f"{recipe.activations} activations and {self.scheme.weights} weights per "
            f"{'channel' if recipe.per_channel else 'tensor'}, calibrated by {recipe.calibration} on "
            f"{len(self._calibrated)} samples"
        )
        return Applied(
            id=QUANTIZE.id,
            kind="approximate",
            title=QUANTIZE.title,
            detail="; ".join(filter(None, (detail, *best.candidate.preparation.summaries))),
            tolerance=None,
            caveat="; ".join(best.shortfalls)
            or "values outside the range of the calibration data are clipped",
        )

    def _report(self, best: _Judged) -> QuantizingResult:
        recipe = best.candidate.recipe
        return QuantizingResult(
            activations=recipe.activations,
            weights=self.scheme.weights,
            per_channel=recipe.per_channel,
            calibration=recipe.calibration,
            calibration_samples=len(self._calibrated),
            held_out_samples=len(self._held_out),
            meets_floor=not best.shortfalls,
            outputs=best.quality.outputs,
            metric_before=self._metric_before,
            metric_after=best.metric,
            layers=tuple(
                LayerLoss(node=self.ref(node), snr_in_db=round(before, 1), snr_out_db=round(after, 1))
                for node, before, after in self._losses(best.candidate)[:_MOST_LAYERS]
            ),
            attempts=tuple(self._attempts),
        )

    def _losses(self, best: _Candidate) -> list[tuple[Node, float, float]]:
        self.mending.progress("finding the layers that lose most")
        samples = [self.data[at] for at in self._held_out[:_SAMPLES_FOR_LAYERS]]
        original = self.mending.start.graph
        exact, rounded = (
            [*map(Runner(x, original).watch, samples)] for x in (best.preparation.prepared, best.quantized)
        )
        noises: dict[str, Noise] = defaultdict(Noise)
        for wanted, got in zip(exact, rounded, strict=True):
            for name in wanted.keys() & got.keys():
                noises[name].add(wanted[name].some, got[name].some)
        return quality.losses(best.preparation.prepared.graph, noises)
