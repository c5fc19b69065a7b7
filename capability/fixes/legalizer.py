"""Finds the cheapest chain of rewrites that turns a node into ones that the targets take.

It knows no format. Each rewrite is sketched and judged, and whatever a target holds against a new node is
planned for in turn, so a chain may pass through nodes that are worse than the first. It never returns to a
node like one on its way, and its depth and its sketches are bounded.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from capability.checks.judgement import Cause, Judgement
from capability.checks.lookalikes import signature
from capability.fixes.interface import Fix, Refusal, Rewrite, fixes_for
from capability.fixes.preview import INHERITED, Blame, Preview, blame_of, edges_of, preview
from capability.fixes.standing import VERDICTS, describe_with_rule
from capability.graph.model import Graph, Node
from capability.graph.work import total_work, work_of
from capability.report.causes import why
from capability.targets.target import Target

MAX_DEPTH = 6
#: For one node of the model.
MAX_SKETCHES = 96
_MODEST_GROWTH = 16

_FALLBACK, _UNKNOWN, _FAILS = map(VERDICTS.index, ("fallback", "unknown", "fails"))


class PlannedStep(NamedTuple):
    fix: Fix
    rewrite: Rewrite


@dataclass(frozen=True)
class Fate:
    """What becomes of some nodes on one target."""

    causes: tuple[Cause, ...] = ()
    level: int = 0
    """A position in VERDICTS."""
    at_risk: bool = False

    @classmethod
    def of(cls, causes: Iterable[Cause]) -> Fate:
        causes = tuple(dict.fromkeys(causes))
        levels = (VERDICTS.index(cause.effect) for cause in causes if cause.effect in VERDICTS)
        return cls(causes, max(levels, default=0), any(cause.effect == "at-risk" for cause in causes))

    @property
    def weight(self) -> int:
        """Not knowing is no better than failing, and wrong numbers are worse than either."""
        return min(self.level, _UNKNOWN) + 3 * self.at_risk


@dataclass(frozen=True)
class Plan:
    steps: tuple[PlannedStep, ...]
    """The first replaces the node, and the others what that emits. With none, the node stays."""
    fates: tuple[Fate, ...]
    """For each target."""
    work: int
    nodes: int
    caveats: tuple[tuple[Fix, str], ...] = ()
    slow: bool = False

    @property
    def is_exact(self) -> bool:
        return all(step.fix.kind == "exact" for step in self.steps)

    @property
    def cost(self) -> tuple[int, ...]:
        weight = sum(fate.weight for fate in self.fates)
        return (
            weight,
            bool(self.caveats),
            not self.is_exact,
            self.slow,
            self.work,
            self.nodes,
            len(self.steps),
        )


@dataclass(frozen=True)
class Planning:
    plan: Plan | None
    refusals: Mapping[Fix, str]
    """Why each fix that concerns the node leads nowhere."""


@dataclass
class Legalizer:
    graph: Graph
    judgements: Sequence[Judgement]
    """Of the targets that are to be helped."""
    bystanders: Sequence[Judgement] = ()
    """Of targets that only have to keep their verdicts."""
    usable: Callable[[PlannedStep], bool] = lambda step: True
    accepts_caveats: Callable[[Fix], bool] = lambda fix: True
    for_an_offer: bool = False
    """It settles for the first good plan of modest cost, and counts on no step on the whole model."""
    _blame: dict[Target, Blame] = field(default_factory=dict)
    _outlooks: dict[tuple[object, ...], Planning] = field(default_factory=dict)
    _ways: dict[Node, list[PlannedStep]] = field(default_factory=dict)
    _budget: int = 0
    _at_edges: bool = True

    def __post_init__(self) -> None:
        self._all = [*self.judgements, *self.bystanders]
        self._fixes = [fix for fix in fixes_for(self.graph.format) if fix.ways]

    def ways(self, node: Node) -> list[PlannedStep]:
        if node not in self._ways:
            steps = (
                PlannedStep(fix, rewrite) for fix in self._fixes if fix.ways for rewrite in fix.ways(node)
            )
            self._ways[node] = list(filter(self.usable, steps))
        return self._ways[node]

    def outlook(self, node: Node, cause: Cause, *, sized: Node | None = None) -> Planning:
        """The best plan that ends the cause on a node. `sized` stands in for the node, with other shapes."""
        steps = self.ways(node) if cause.rule not in INHERITED else []
        subject = sized or node
        before = {step: self._fates(removed) for step in steps if (removed := self._removed(step, node))}
        looks = ((each, each.rewrite.likeness(self.graph, subject), before[each]) for each in before)
        edges = edges_of(self.graph, subject)
        if (key := (cause, tuple(edges), *looks)) not in self._outlooks:
            self._at_edges = True
            self._outlooks[key] = self._search(subject, cause, before)
            if edges and not self.for_an_offer and self._outlooks[key].plan is None:
                # A step on the whole model may yet change its inputs and outputs.
                self._at_edges = False
                self._outlooks[key] = self._search(subject, cause, before)
        return self._outlooks[key]

    def aftermath(self, seen: Preview) -> Plan:
        """The best plans for all the nodes of a sketch, as one."""
        self._budget = MAX_SKETCHES
        return self._joined(self._parts(seen, ()))

    def _removed(self, step: PlannedStep, node: Node) -> tuple[Node, ...]:
        return step.rewrite.removes(self.graph, node)

    def _fates(self, nodes: Sequence[Node]) -> tuple[Fate, ...]:
        for judgement in self._all:
            if judgement.target not in self._blame:
                own = (cause for cause in judgement.causes if cause.rule not in INHERITED)
                self._blame[judgement.target] = blame_of(own)
        return tuple(
            Fate.of(cause for node in nodes for cause in self._blame[judgement.target].get(node, ()))
            for judgement in self._all
        )

    def _search(self, node: Node, cause: Cause, before: Mapping[PlannedStep, tuple[Fate, ...]]) -> Planning:
        self._budget = MAX_SKETCHES
        plans: list[Plan] = []
        refusals: dict[Fix, str] = {}
        for step, fates in before.items():
            try:
                hopeless = partial(self._cannot_end, cause, fates)
                plan = self._through(self.graph, node, step, (signature(node),), hopeless)
                if self._ends(cause, fates, plan):
                    self._check_harm(fates, plan)
                    plans.append(plan)
                    if self._will_do(plan, node) and not self._is_detour(node, step, cause):
                        break
            except Refusal as refusal:
                refusals.setdefault(step.fix, f"{node.op}: {refusal}")
        return Planning(min(plans, key=self._rank, default=None), refusals)

    def _will_do(self, plan: Plan, node: Node) -> bool:
        return self.for_an_offer and not any(plan.cost[:4]) and plan.work <= _MODEST_GROWTH * work_of(node)

    def _is_detour(self, node: Node, step: PlannedStep, cause: Cause) -> bool:
        """Whether the step leaves the cause for a later one to end."""
        seen = preview(self.graph, node, step.rewrite, at_edges=self._at_edges)
        return any(cause in seen.objections(each.target) for each in self.judgements)

    def _cannot_end(self, cause: Cause, before: Sequence[Fate], part: Plan) -> bool:
        pairs = zip(before, part.fates[: len(self.judgements)], strict=False)
        return all(new.weight >= _UNKNOWN for old, new in pairs if cause in old.causes)

    def _rank(self, plan: Plan) -> tuple[int, ...]:
        """A plan that can be applied comes before a better one that would be held back."""
        held_back = not all(self.accepts_caveats(fix) for fix, _ in plan.caveats)
        weight, caveats, inexact, *effort = replace(plan, fates=plan.fates[: len(self.judgements)]).cost
        on_the_others = plan.cost[0] - weight
        return held_back, weight, caveats, inexact, on_the_others, *effort

    def _ends(self, cause: Cause, before: Sequence[Fate], plan: Plan) -> bool:
        """Raises Refusal if the new nodes have faults of their own."""
        refusal = None
        for judgement, old, new in zip(self.judgements, before, plan.fates, strict=False):
            if cause not in old.causes:
                continue
            # Where the target refuses float32, say, other float32 operators are no remedy.
            if cause.limit and any(each.limit == cause.limit for each in new.causes):
                continue
            if not new.weight or (old.level, new.level, new.at_risk) == (_FAILS, _FALLBACK, False):
                return True
            refusal = refusal or _not_taken(judgement.target, new)
        if refusal:
            raise refusal
        return False

    def _check_harm(self, before: Sequence[Fate], plan: Plan) -> None:
        for position, (judgement, old, new) in enumerate(zip(self._all, before, plan.fates, strict=True)):
            floor = VERDICTS.index(judgement.verdict) if position >= len(self.judgements) else 0
            if new.level > max(old.level, floor) or new.at_risk > old.at_risk:
                raise _not_taken(judgement.target, new)
            inherent = next((each for each in old.causes if each.limit and each.limit.inherent), None)
            if inherent and inherent.effect not in (each.effect for each in new.causes):
                raise Refusal(f"on {judgement.target.id} it would only hide the cause: {why(inherent)}")

    def _through(
        self,
        graph: Graph,
        node: Node,
        step: PlannedStep,
        way: tuple[Hashable, ...],
        hopeless: Callable[[Plan], bool],
    ) -> Plan:
        """The planning stops at the first new node whose best plan is `hopeless`, as the whole then is."""
        self._budget -= 1
        seen, parts = preview(graph, node, step.rewrite, model=self.graph, at_edges=self._at_edges), []
        for part in self._parts(seen, way):
            parts.append(part)
            if hopeless(part[0]):
                break
        rest = self._joined(parts)
        caveats = ((step.fix, caveat) for caveat in seen.sketch.caveats)
        return replace(
            rest,
            steps=tuple(dict.fromkeys((step, *rest.steps))),
            caveats=(*caveats, *rest.caveats),
            slow=rest.slow or seen.sketch.slow,
        )

    def _parts(self, seen: Preview, way: tuple[Hashable, ...]) -> Iterator[tuple[Plan, int]]:
        """The best plan for each kind of node in a sketch, with the number of such nodes."""
        graph, blames = seen.sketch.graph, [seen.blame(each.target) for each in self._all]
        blamed = {node for blame in blames for node in blame}
        fine = [node for node in seen.sketch.nodes if node not in blamed]
        yield Plan((), (Fate(),) * len(blames), total_work(fine), len(fine)), 1
        kinds: dict[Hashable, Node] = {}
        counts = Counter(
            kinds.setdefault((signature(node), *(tuple(blame.get(node, ())) for blame in blames)), node)
            for node in seen.sketch.nodes
            if node in blamed
        )
        for node, count in sorted(counts.items(), key=lambda pair: len(self.ways(pair[0]))):
            stays = Plan((), tuple(Fate.of(blame.get(node, ())) for blame in blames), work_of(node), 1)
            yield self._best(graph, node, stays, way), count

    def _best(self, graph: Graph, node: Node, stays: Plan, way: tuple[Hashable, ...]) -> Plan:
        if not stays.cost[0] or len(way) >= MAX_DEPTH or (look := signature(node)) in way:
            return stays
        better = []
        for step in self.ways(node):
            if self._budget <= 0:
                break
            try:
                if step.rewrite.removes(graph, node):
                    plan = self._through(
                        graph, node, step, (*way, look), lambda part: part.cost[0] >= stays.cost[0]
                    )
                    self._check_harm(stays.fates, plan)
                    better += [plan] * (plan.cost[0] < stays.cost[0])
                    if self._will_do(plan, node):
                        break
            except Refusal:
                continue
        return min(better, key=self._rank, default=stays)

    def _joined(self, parts: Iterable[tuple[Plan, int]]) -> Plan:
        plans, counts = zip(*parts, strict=True)
        return Plan(
            tuple(step for plan in plans for step in plan.steps),
            tuple(
                Fate.of(cause for fate in fates for cause in fate.causes)
                for fates in zip(*(plan.fates for plan in plans), strict=True)
            ),
            sum(plan.work * count for plan, count in zip(plans, counts, strict=True)),
            sum(plan.nodes * count for plan, count in zip(plans, counts, strict=True)),
            tuple(dict.fromkeys(caveat for plan in plans for caveat in plan.caveats)),
            any(plan.slow for plan in plans),
        )


def for_offers(judgement: Judgement) -> Legalizer:
    """For one target, with nothing allowed."""
    return judgement.view.remember(
        f"legalizer for {judgement.target.id}",
        lambda: Legalizer(
            judgement.view.graph,
            [judgement],
            accepts_caveats=lambda fix: False,
            for_an_offer=True,
            _ways=judgement.view.shared.remember("ways for offers", dict),
        ),
    )


def _not_taken(target: Target, fate: Fate) -> Refusal:
    serious = (cause for cause in fate.causes if cause.effect != "note")
    worst = max(serious, key=lambda cause: (Fate.of([cause]).weight, Fate.of([cause]).level))
    stance = "is not known to take" if worst.effect == "unknown" else "would not take"
    return Refusal(f"{target.id} {stance} the result: {describe_with_rule(worst)}")
