"""Whether a rewrite leaves a target better or worse off."""

from __future__ import annotations

from collections.abc import Iterable

from capability.checks.judgement import EFFECTS, Cause, Judgement
from capability.fixes.preview import INHERITED
from capability.report import causes

SERIOUS = EFFECTS[:3]
#: Best first. A model that may fail is no better off than one that is known to run in part on the CPU.
VERDICTS = ("runs", "fallback", "unknown", "fails")


def burden(judgements: Iterable[Judgement]) -> tuple[int, ...]:
    """For each effect, worst first: the faults of the model as a whole, and the nodes that have their own."""
    counts = {(effect, whole): 0 for effect in EFFECTS for whole in (True, False)}
    for judgement in judgements:
        for cause in judgement.causes:
            if cause.op is None:
                counts[cause.effect, True] += 1
            elif cause.rule not in INHERITED:
                counts[cause.effect, False] += len(cause.nodes)
        # These would multiply with every node that is spelled out, and be no worse for it.
        for effect, _ in {(each.effect, each.rule) for each in judgement.causes if each.rule in INHERITED}:
            counts[effect, True] += 1
    return tuple(counts.values())


def progress(judgements: Iterable[Judgement]) -> tuple[int, ...]:
    """Lower is better. Every accepted step lowers it, so a search ends."""
    judgements = list(judgements)
    inherited = (cause for each in judgements for cause in each.causes if cause.rule in INHERITED)
    return *burden(judgements), sum(len(cause.nodes) for cause in inherited)


def grade(judgement: Judgement) -> tuple[int, bool]:
    return VERDICTS.index(judgement.verdict), judgement.at_risk


def harm(old: Judgement, new: Judgement, *, count_nodes: bool) -> str | None:
    """How a target is worse off, if it is: by its verdict, by a new risk, or by more nodes at fault."""
    worse = grade(new)[0] > grade(old)[0]
    # Mending the one known cause can uncover a node of which nothing was known all along.
    uncovered = old.verdict == "fallback" and new.verdict == "unknown" and not _new_causes(old, new)
    serious = 2 * len(SERIOUS)
    heavier = count_nodes and burden([new])[:serious] > burden([old])[:serious]
    risk = new.at_risk > old.at_risk and (count_nodes or new.verdict != "fails")
    if (worse and not uncovered) or risk or heavier:
        cause = next(iter(_new_causes(old, new) or new.causes))
        return f"it would make {new.target.id} worse: {describe_with_rule(cause)}"
    return None


def describe_with_rule(cause: Cause) -> str:
    return f"{causes.describe(cause)} ({cause.rule})"


def _new_causes(old: Judgement, new: Judgement) -> list[Cause]:
    return [cause for cause in new.causes if cause not in old.causes and cause.effect != "note"]
