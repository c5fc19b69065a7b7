"""Finds the steps that take a model as far as it can go on its targets. Nothing is run here.

What the user demands comes first, whatever it does to the verdicts. Then the search climbs: it takes each
move that leaves some target better off and none worse. Where none is left, it looks past each move that did
not help at once, by climbing on from there. The legalizer plans the moves on nodes, and a chain of those
counts as one move.

Among several targets, a better verdict for some is worth more nodes at fault on others, though never their
verdicts. So the targets that can be mended get their way, first together and at last one by one.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from capability.checks.judgement import Judgement
from capability.fixes import legalizer, offers, standing
from capability.fixes.interface import Fix, Refusal, fixes_for
from capability.fixes.moves import Moves, Policy
from capability.fixes.states import Move, State, Stepper
from capability.graph.model import Graph, Node
from capability.targets.target import Target

#: The moves from one state that are followed through worse ones.
MAX_DETOURS = 6

Reasons = dict[Fix, list[str]]
Prospect = Literal["good", "open", "hopeless"]


@dataclass
class Search:
    start: State
    stepper: Stepper
    policy: Policy
    reasons: Reasons = field(default_factory=dict)
    """By fix: why it left something undone in the last state that was reached."""
    _prospects: dict[tuple[Graph, Target], Prospect] = field(default_factory=dict)

    def run(self) -> State:
        state, before = self.start, None
        while state is not before:
            before, self.reasons = state, {}
            state = self._as_demanded(state)
            refusing = [each for each in state.judgements if each.verdict == "fails"]
            state = self._in_favour_of(state, refusing) or state
            state = self._ascend(state, self._worth_helping(state), self.reasons)
            if state is before:
                ends = (self._in_favour_of(before, [each]) for each in before.judgements)
                state = next(filter(None, ends), state)
        return state

    def _as_demanded(self, state: State) -> State:
        for fix in fixes_for(state.graph.format):
            if fix.id in self.policy.demanded:
                try:
                    state = self._after(state, Move(fix)) or state
                except Refusal as refusal:
                    self.reasons[fix] = [str(refusal)]
        return state

    def _after(self, state: State, move: Move) -> State | None:
        for part in move.parts & self.policy.disproved.keys():
            raise Refusal(self.policy.disproved[part])
        made = self.stepper.after(state, move)
        if made and (caveats := made.steps[-1].change.caveats) and not self.policy.accepts_caveats(move.fix):
            raise Refusal(self.policy.held_back(move.fix, caveats))
        return made

    def _ascend(self, state: State, focus: Collection[Target], reasons: Reasons) -> State:
        while True:
            found: Reasons = {}
            state, detours = self._climb(state, focus, found)
            ends = (self._climb(detour, focus, {})[0] for detour in detours[:MAX_DETOURS])
            better = next((end for end in ends if _objection(state, end, focus) is None), None)
            if better is None:
                for fix, each in found.items():
                    reasons.setdefault(fix, each)
                return state
            state = better

    def _climb(self, state: State, focus: Collection[Target], reasons: Reasons) -> tuple[State, list[State]]:
        """Gives the state from which no move helps, and the states that those moves lead to."""
        fixes = fixes_for(state.graph.format)
        moves, position, untried = Moves(state, focus, self.policy), 0, len(fixes)
        detours: list[State] = []
        while untried:
            fix = fixes[position % len(fixes)]
            position, untried = position + 1, untried - 1
            objections: list[str] = []
            for made in self._tries(moves, fix, objections):
                if objection := _objection(state, made, focus):
                    objections.append(objection)
                    detours.append(made)
                    continue
                state, moves, untried, detours = made, Moves(made, focus, self.policy), len(fixes), []
                break
            else:
                reasons[fix] = [*objections, *moves.refusals.get(fix, ())]
        return state, detours

    def _tries(self, moves: Moves, fix: Fix, refusals: list[str]) -> Iterator[State]:
        # A fix that was demanded has been made, but what still calls for it deserves a reason.
        called_for = moves.of(fix)
        for move in () if fix.id in self.policy.demanded else called_for:
            for opset in fix.opsets(self.stepper.job_for(moves.state, move)):
                try:
                    made = self._after(moves.state, replace(move, opset=opset))
                except Refusal as refusal:
                    refusals.append(str(refusal))
                    continue
                if made:
                    yield self._follow_through(moves, made) if move.choices else made

    def _follow_through(self, moves: Moves, state: State) -> State:
        """Takes the rest of each chain that the last move began."""
        old = set(map(_identity, moves.state.graph.nodes))
        for _ in range(legalizer.MAX_DEPTH * 2):
            onward = Moves(state, moves.focus, self.policy, lambda node: _identity(node) not in old)
            if (made := next(self._possible(state, onward.on_nodes()), None)) is None:
                break
            state = made
        return state

    def _possible(self, state: State, moves: list[Move]) -> Iterator[State]:
        for move in moves:
            try:
                yield from filter(None, [self._after(state, move)])
            except Refusal:
                continue

    def _in_favour_of(self, state: State, judgements: Sequence[Judgement]) -> State | None:
        """A state in which some of these targets have better verdicts."""
        if len(state.judgements) < 2:
            return None
        focus = [
            x.target for x in judgements if standing.grade(x) != (0, False) and self._prospect(x) == "good"
        ]
        end = self._ascend(state, focus, {}) if focus else state
        pairs = zip(state.judgements, end.judgements, strict=True)
        return end if any(standing.grade(new) < standing.grade(old) for old, new in pairs) else None

    def _worth_helping(self, state: State) -> list[Target]:
        """A target that fails whatever is done gains nothing, and could only stand in the others' way."""
        judgements = state.judgements
        if len(judgements) > 1 and self.policy.only is None:
            hopeful = (x for x in judgements if x.verdict != "fails" or self._prospect(x) != "hopeless")
            judgements = tuple(hopeful) or judgements
        return [each.target for each in judgements]

    def _prospect(self, judgement: Judgement) -> Prospect:
        key = judgement.view.graph, judgement.target
        if key not in self._prospects:
            worst = [cause for cause in judgement.causes if cause.effect == judgement.causes[0].effect]
            if all(any(not each.sizes for each in offers.remedies_for(x, judgement)) for x in worst):
                self._prospects[key] = "good"
            else:
                # A step on the whole model can open a way for any node.
                has_step = any(any(offers.model_remedies(cause, judgement)) for cause in worst)
                self._prospects[key] = "open" if has_step else "hopeless"
        return self._prospects[key]


def _objection(old: State, new: State, focus: Collection[Target]) -> str | None:
    pairs = list(zip(old.judgements, new.judgements, strict=True))
    for before, after in pairs:
        if harm := standing.harm(before, after, count_nodes=before.target in focus):
            return harm
    was, now = (
        standing.progress(each for each in side if each.target in focus) for side in zip(*pairs, strict=True)
    )
    return None if now < was else "no target would be better off"


def _identity(node: Node) -> Hashable:
    """The same from one state to the next for a node that was left alone."""
    names = tuple(value and value.name for value in (*node.inputs, *node.outputs))
    settings = tuple(each for each in node.attrs.values() if isinstance(each, int | str | tuple))
    return node.op, node.version, node.subgraph, names, settings
