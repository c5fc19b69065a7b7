"""Applies the fixes that are called for, one proven step at a time, until nothing more helps."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from capability.checks.judge import judge
from capability.checks.judgement import Cause, Judgement
from capability.fixes import comparison, samples, standing
from capability.fixes.interface import Fix, Job, Refusal, Tolerance, fixes_for
from capability.fixes.proof import CannotCompare, Proof
from capability.fixes.request import Request
from capability.fixes.result import Applied, Skipped
from capability.graph.model import Graph
from capability.graph.reader import read_graph
from capability.passes import Views
from capability.report.escaping import command_line
from capability.targets.target import Target

Progress = Callable[[str], None]

#: Every step must lighten some target's burden, so this is never reached; it only bounds a fault.
_MAX_ROUNDS = 20


@dataclass(frozen=True)
class State:
    """A model in the driver's folder, and how it came about."""

    path: Path
    graph: Graph
    judgements: tuple[Judgement, ...]
    applied: tuple[Applied, ...] = ()
    tolerance: Tolerance = field(default_factory=Tolerance)
    """Every step is compared with the original, so the loosest so far."""
    difference: float | None = None

    @classmethod
    def read(cls, path: Path, targets: Sequence[Target], external_bytes: int) -> State:
        # Where the driver keeps the weights says nothing of where they will be written.
        graph = replace(read_graph(path), external_bytes=external_bytes)
        views = Views(graph)
        return cls(path, graph, tuple(judge(graph, target, views) for target in targets))


@dataclass
class Search:
    request: Request
    proof: Proof
    targets: Sequence[Target]
    demanded: Collection[str]
    """The fixes that are applied whatever the findings say."""
    only: Collection[str] | None
    ignored_rules: Collection[str]
    progress: Progress
    reasons: dict[Fix, tuple[str, ...]] = field(default_factory=dict)
    """By fix: why it left something undone the last time that it was tried."""
    _steps: count[int] = field(default_factory=lambda: count(1))

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        pairs = dict.fromkeys((fix.id, reason) for fix, each in self.reasons.items() for reason in each)
        return tuple(Skipped(id=id, reason=reason) for id, reason in pairs)

    def run(self) -> State:
        start = state = State.read(self.proof.original, self.targets, self.proof.graph.external_bytes)
        if _computes_in_half_precision(start.graph):
            # The same mathematics rounds differently when it is done in other steps.
            state = replace(state, tolerance=comparison.FP16)
        tried: dict[Fix, State] = {}
        for _ in range(_MAX_ROUNDS):
            before = state
            for fix in fixes_for(start.graph.format):
                wanted = self.only is None or fix.id in self.only or fix.id in self.demanded
                if wanted and tried.get(fix) is not state:
                    tried[fix] = state
                    state = self._attempt(fix, state)
            if state is before:
                break
        # What the user demanded may do harm that later steps mend, so it is judged at the end.
        if harm := standing.harm(start.judgements, state.judgements, count_nodes=False):
            undone = {each.id for each in state.applied}
            self.reasons |= {fix: (harm,) for fix in fixes_for(start.graph.format) if fix.id in undone}
            return start
        return state

    def _attempt(self, fix: Fix, state: State) -> State:
        demanded = fix.id in self.demanded
        causes, refusals = self._calls_for(fix, state)
        if not demanded and not causes:
            self.reasons[fix] = refusals
            return state
        try:
            after, left = self._apply(fix, state, None if demanded else causes)
        except Refusal as refusal:
            after, left = state, (str(refusal),)
        self.reasons[fix] = left or refusals
        return after

    def _calls_for(self, fix: Fix, state: State) -> tuple[tuple[Cause, ...], tuple[str, ...]]:
        causes, refusals = [], []
        for judgement in state.judgements:
            for cause in judgement.causes:
                if cause.rule in self.ignored_rules or (
                    self.only is None and not fix.is_automatic_for(cause)
                ):
                    continue
                try:
                    proposal = fix.propose(cause, judgement)
                except Refusal as refusal:
                    if cause.effect in standing.SERIOUS or self.only:
                        refusals.append(str(refusal))
                    continue
                if proposal and proposal.arguments:
                    refusals.append(
                        f"it needs the sizes that you will run at, such as {command_line(proposal.arguments)}"
                    )
                elif proposal:
                    causes.append(cause)
        return tuple(causes), tuple(dict.fromkeys(refusals))

    def _apply(
        self, fix: Fix, state: State, causes: tuple[Cause, ...] | None
    ) -> tuple[State, tuple[str, ...]]:
        self.progress(f"{fix.id}: rewriting")
        open_dims = samples.dynamic_dimensions(state.graph)
        given = self.proof.inputs
        job = Job(
            state.path,
            state.path.with_name(f"step-{next(self._steps)}"),
            state.graph,
            state.judgements,
            causes,
            self.request.opset,
            {name: size for name, size in self.proof.dims.items() if name in open_dims},
            given and samples.seeded_inputs(self.proof.graph, self.proof.dims, given),
        )
        change = fix.rewrite(job)
        if change is None:
            return state, ()
        after = State.read(
            job.destination, self.targets, 0 if change.embeds_weights else state.graph.external_bytes
        )
        self.proof.check_form(after.path, after.graph)
        if causes is not None:
            if harm := standing.harm(state.judgements, after.judgements):
                raise Refusal(harm)
            if not standing.helps(state.judgements, after.judgements):
                raise Refusal("no target would be better off")
        tolerance = self._tolerance(state, fix)
        difference = self._compare(fix, after, tolerance)
        held_to = None if difference is None else comparison.describe(tolerance, self.proof.graph)
        applied = Applied(id=fix.id, kind=fix.kind, title=fix.title, detail=change.summary, tolerance=held_to)
        return replace(
            after, applied=(*state.applied, applied), tolerance=tolerance, difference=difference
        ), change.left

    def _tolerance(self, state: State, fix: Fix) -> Tolerance:
        if (chosen := self.request.tolerance) is not None:
            return Tolerance(relative=chosen, absolute=chosen / 10)
        return comparison.loosest([state.tolerance, fix.tolerance or state.tolerance])

    def _compare(self, fix: Fix, after: State, tolerance: Tolerance) -> float | None:
        self.progress(f"{fix.id}: comparing outputs")
        try:
            difference = self.proof.check_outputs(after.path, tolerance)
        except CannotCompare as refusal:
            if self.request.unverified:
                return None
            ways = "--unverified" if self.proof.inputs else "--inputs, or --unverified"
            raise Refusal(f"{refusal}; give {ways} to write it all the same") from refusal
        if fix.checked_in_fp16:
            self.progress(f"{fix.id}: comparing outputs in fp16")
            self.proof.check_outputs(after.path, comparison.loosest([tolerance, comparison.FP16]), fp16=True)
        return difference


def _computes_in_half_precision(graph: Graph) -> bool:
    computed = (
        value for node in graph.nodes for value in node.outputs if value and value.binding == "runtime"
    )
    return any(value.dtype in ("float16", "bfloat16") for value in computed)
