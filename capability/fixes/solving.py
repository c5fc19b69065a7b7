"""Searches and proves in turn, until what is found holds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from capability.fixes import comparison
from capability.fixes.interface import Fix
from capability.fixes.moves import Policy
from capability.fixes.pieces import Role
from capability.fixes.proof import Disproved, Proof
from capability.fixes.result import Applied, QuantizingResult, Skipped
from capability.fixes.search import Reasons, Search
from capability.fixes.states import State, Step, Stepper
from capability.fixes.trials import CannotCompare


@dataclass(frozen=True)
class Solution:
    state: State
    applied: tuple[Applied, ...]
    skipped: tuple[Skipped, ...]
    difference: float | None = None
    parts: Mapping[Role, State] = field(default_factory=dict)
    """Of a model that was cut, in the order that they run. `state` is then the device's."""
    basis: str | None = None
    """What `difference` was found on."""
    quantization: QuantizingResult | None = None
    in_fp32: tuple[str, ...] = ()
    """The nodes that the compiler is to keep in fp32, by their first outputs."""


def solve(start: State, stepper: Stepper, policy: Policy, proof: Proof) -> Solution:
    """Each failed proof rules out a part of a move for good, so this ends."""
    while True:
        search = Search(start, stepper, policy)
        state = search.run()
        try:
            difference = proof.check(state.steps)
        except Disproved as disproved:
            move = disproved.step.move
            if len(move.parts) > 1:
                policy.apart.add(move.fix)
            else:
                policy.disproved |= dict.fromkeys(move.parts, str(disproved))
            continue
        except CannotCompare as refusal:
            unproved = {step.move.fix: [str(refusal)] for step in state.steps}
            return Solution(start, (), _skipped(unproved, search.reasons))
        applied = tuple(applied_in(state.steps, proof, compared=difference is not None))
        skipped = _skipped(_left(state, policy), search.reasons)
        return Solution(state, applied, skipped, difference, basis=proof.basis)


def applied_in(steps: Sequence[Step], proof: Proof, *, compared: bool) -> Iterator[Applied]:
    """Steps of one fix that follow each other read as one."""
    for _, group in groupby(enumerate(steps, 1), lambda pair: pair[1].move.fix.id):
        ends, run = zip(*group, strict=True)
        fix = run[0].move.fix
        tolerance = comparison.describe_tolerance(proof.tolerance(steps[: ends[-1]]), proof.trials.graph)
        caveats = dict.fromkeys(caveat for step in run for caveat in step.change.caveats)
        exact = not caveats and all(step.move.fix.kind == "exact" for step in run)
        yield Applied(
            id=fix.id,
            kind="exact" if exact else "approximate",
            title=fix.title.format(op="operators"),
            detail="; ".join(step.change.summary for step in run),
            tolerance=tolerance if compared else None,
            caveat="; ".join(caveats) or None,
        )


def _left(state: State, policy: Policy) -> Reasons:
    """What the last step of each fix left undone, and the failed rewrites that have no stand-in."""
    left: dict[Fix, list[str]] = {step.move.fix: list(step.change.left) for step in state.steps}
    at_fault = {node for each in state.judgements for cause in each.causes for node in cause.nodes}
    for (fix, way), reason in policy.disproved.items():
        if fix.ways and any(way in fix.ways(node) for node in at_fault):
            left.setdefault(fix, []).append(reason)
    return left


def _skipped(*reasons: Reasons) -> tuple[Skipped, ...]:
    pairs = ((fix.id, reason) for each in reasons for fix, given in each.items() for reason in given)
    return tuple(Skipped(id=id, reason=reason) for id, reason in dict.fromkeys(pairs))
