"""`--cut`: what no rewrite mends goes to the CPU, in files of its own."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from capability.checks.judgement import Cause
from capability.fixes import child, standing
from capability.fixes.interface import Change, Fix, Job, Refusal, fixes_for, never
from capability.fixes.moves import Policy
from capability.fixes.pieces import FAIR_SHARE, Cut, Piece, Role, plan_cut, share
from capability.fixes.proof import Proof
from capability.fixes.result import Skipped
from capability.fixes.search import Search
from capability.fixes.solving import Solution, applied_in
from capability.fixes.states import Move, State, Stepper
from capability.graph.model import Graph, Node
from capability.phrases import listing

ID = "cut"
TITLE = "cut the model between the device and the CPU"
#: A cut makes new inputs and outputs, which a target may object to in turn.
_MOST_TRIES = 8
_MOST_NAMED = 5

Parts = Mapping[Role, State]
"""In the order that they run."""


def cut(solution: Solution, stepper: Stepper, policy: Policy, proof: Proof) -> Solution:
    """The solution with the device's part for its state; or as it was, with the reason if it needed a cut."""
    cutter = _Cutter(stepper, policy, proof)
    if not cutter.objections(solution.state, ("fails", "fallback")):
        return solution
    try:
        parts = cutter.parts(cutter.flattened(solution.state))
        difference = cutter.prove(parts)
    except Refusal as refusal:
        return replace(solution, skipped=(*solution.skipped, Skipped(id=ID, reason=str(refusal))))
    device = parts["device"]
    applied = tuple(applied_in(device.steps, proof, compared=difference is not None))
    # Why a fix was held back is still worth knowing, since allowing it may make the cut needless.
    since = {step.move.fix.id for step in device.steps[len(solution.state.steps) :]}
    skipped = tuple(each for each in solution.skipped if each.id not in since)
    return Solution(device, applied, skipped, difference, parts, proof.basis)


@dataclass(frozen=True)
class _Cutter:
    stepper: Stepper
    policy: Policy
    proof: Proof

    def objections(self, state: State, effects: Collection[str]) -> list[Cause]:
        return [
            cause
            for judgement in state.judgements
            for cause in judgement.causes
            if cause.rule not in self.policy.ignored_rules
            and (cause.effect in effects or (cause.effect == "unknown" and _is_custom(cause)))
        ]

    def flattened(self, state: State) -> State:
        """A cut may fall inside a local function."""
        if not state.graph.functions:
            return state
        inline = next(fix for fix in fixes_for(state.graph.format) if fix.id == "inline-functions")
        return self.stepper.after(state, Move(inline)) or state

    def parts(self, whole: State) -> Parts:
        """Leaves the CPU what falls back too, unless that costs the device too much."""
        refusal = None
        for effects, least in ((("fails", "fallback"), FAIR_SHARE), (("fails",), 0)):
            if self.objections(whole, effects):
                try:
                    return self._parts(whole, effects, least)
                except Refusal as error:
                    refusal = error
        assert refusal is not None
        raise refusal

    def _parts(self, whole: State, effects: Collection[str], least: float) -> Parts:
        causes = self.objections(whole, effects)
        at_fault = unfit = {node for cause in causes for node in cause.nodes}
        for _ in range(_MOST_TRIES):
            if not unfit:
                break
            plan = plan_cut(whole.graph, unfit)
            if plan.share < least and not plan.is_guess:
                raise Refusal(f"with a cut {share(plan)}, so falling back serves it better")
            if len(plan.pieces) == 1:
                break
            summary = _summary(plan, at_fault)
            device = self._mended(self._extracted(whole, plan.device, summary), effects)
            if not (causes := self.objections(device, effects)):
                return {
                    piece.role: device if piece is plan.device else self._extracted(whole, piece, summary)
                    for piece in plan.pieces
                }
            if not (more := set(_culprits(plan, causes)) - unfit):
                break
            unfit = unfit | more
        raise Refusal(f"the device would not take its part either: {standing.describe_with_rule(causes[0])}")

    def _extracted(self, whole: State, piece: Piece, summary: str) -> State:
        def rewrite(job: Job) -> Change:
            self.proof.trials.backend.extract(job, piece)
            return Change(summary)

        state = self.stepper.after(whole, Move(Fix(ID, "exact", TITLE, never, rewrite)))
        assert state is not None
        return state

    def _mended(self, device: State, effects: Collection[str]) -> State:
        """The nodes that are gone may have stood in the way of a fix, such as another opset."""
        if not self.objections(device, effects):
            return device
        # Running the parts in turn vouches for neither masks nor narrower types.
        on_masks = {(fix, None): "" for fix in fixes_for(device.graph.format) if fix.checked_in_fp16}
        policy = replace(
            self.policy,
            demanded=(),
            allowed=(),
            has_data=lambda: False,
            disproved=self.policy.disproved | on_masks,
        )
        end = Search(device, self.stepper, policy).run()
        return end if _boundary(end.graph) == _boundary(device.graph) else device

    def prove(self, parts: Parts) -> float | None:
        for role, state in parts.items():
            try:
                with child.generously():
                    self.proof.trials.backend.validate(state.path)
            except Refusal as refusal:
                raise Refusal(f"the {role} part is not a valid model: {refusal}") from refusal
        return self.proof.check_in_turn(parts["device"].steps, list(parts.values()))


def _is_custom(cause: Cause) -> bool:
    return any(node.domain for node in cause.nodes)


def _boundary(graph: Graph) -> list[tuple[str, str | None]]:
    return [(value.name, value.dtype) for value in (*graph.inputs, *graph.outputs)]


def _culprits(plan: Cut, causes: Iterable[Cause]) -> Iterator[Node]:
    """The nodes of the whole model that stand for what a target holds against the device's part."""
    piece = plan.device
    makers = {value.name: node for node in piece.nodes for value in node.outputs if value}
    for cause in causes:
        yield from (makers[x.name] for node in cause.nodes for x in node.outputs if x and x.name in makers)
        if not cause.nodes:
            odd = {
                value
                for value in (*piece.inputs, *piece.outputs)
                if value.dtype in cause.breach.dtypes
                or (cause.depends_on_data and value.static_shape is None)
            }
            yield from (node for node in piece.nodes if not odd.isdisjoint((*node.inputs, *node.outputs)))


def _summary(plan: Cut, at_fault: Iterable[Node]) -> str:
    ops = sorted({node.op for node in at_fault})
    named = listing(ops if len(ops) <= _MOST_NAMED else [*ops[: _MOST_NAMED - 1], "others"])
    return f"left {named} to the CPU; {share(plan)}"
