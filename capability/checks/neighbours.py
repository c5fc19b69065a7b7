"""The judgement of a version that has no file, from those of the versions before and after it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace

from capability.checks.judgement import EFFECTS, Cause, Judgement
from capability.checks.partitions import partition
from capability.graph.model import Node
from capability.targets.between import NEIGHBOURS, disagreement, disputed
from capability.targets.target import Target

#: For each effect, the nodes that have it and the faults of the whole model that have it.
_Claims = dict[str, set[Hashable]]


def agreed(target: Target, older: Judgement, newer: Judgement) -> Judgement:
    """A node keeps an effect that both give it, for the older one's reasons. Any other makes it unknown."""
    old, new = _claims(older), _claims(newer)
    found: dict[Cause, dict[Node, None]] = {}
    said: set[Hashable] = set()
    for judgement, other, claims in ((older, newer, new), (newer, older, old)):
        for cause in judgement.causes:
            for subject, result in _revised(cause, judgement, other, claims, target):
                # The newer one adds only what the older one has not said of a node.
                if judgement is older or (subject, result.effect) not in said:
                    found.setdefault(result, {}).update({subject: None} if isinstance(subject, Node) else {})
                if judgement is older:
                    said.add((subject, result.effect))
    causes = [replace(cause, nodes=tuple(nodes)) for cause, nodes in found.items()]
    causes.sort(key=lambda cause: (EFFECTS.index(cause.effect), bool(cause.nodes)))

    was, now = older.placements, newer.placements
    placements = was.moved((node for node in (*was, *now) if was.get(node) != now.get(node)), "unknown")
    effects = {cause.effect for cause in causes}
    holds = older.verdict in effects or (older.verdict == "runs" and "unknown" not in effects)
    verdict = older.verdict if holds and older.verdict == newer.verdict else "unknown"
    view = older.view
    on_cpu = {node for node in view.nodes if placements.get(node.originals[0]) == "fallback"}
    pieces = partition(view, on_cpu) if verdict == "fallback" else ()
    return Judgement(target, view, verdict, "inferred", tuple(causes), placements, pieces)


def _subjects(cause: Cause) -> tuple[Hashable, ...]:
    return cause.nodes or ((cause.rule, cause.op, cause.kind, cause.subject),)


def _claims(judgement: Judgement) -> _Claims:
    claims: _Claims = {effect: set() for effect in EFFECTS}
    for cause in judgement.causes:
        claims[cause.effect].update(_subjects(cause))
    return claims


def _revised(
    cause: Cause, judgement: Judgement, other: Judgement, claims: _Claims, target: Target
) -> Iterator[tuple[Hashable, Cause]]:
    """Each of the cause's subjects with what is left of the cause, given the other neighbour's claims."""
    kept = (
        cause if cause.is_in_file else replace(cause, evidence=cause.evidence and target.sources[NEIGHBOURS])
    )
    doubts: dict[str, Cause] = {}
    for subject in _subjects(cause):
        theirs = next((effect for effect in EFFECTS[:-1] if subject in claims[effect]), "runs")
        if subject in claims[cause.effect]:
            yield subject, kept
        elif cause.effect == "note" or (theirs in ("fails", "fallback") and cause.effect == "unknown"):
            continue
        elif cause.effect == "unknown":
            yield subject, kept
        else:
            if theirs not in doubts:
                doubts[theirs] = replace(
                    kept,
                    rule="no-data",
                    effect="unknown",
                    limit=cause.limit and disputed(cause.limit, judgement.target),
                    reason=disagreement(judgement.target, cause.effect, other.target, theirs),
                )
            yield subject, doubts[theirs]
