"""Whether a rewrite leaves a target better or worse off."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from capability.checks.judgement import EFFECTS, Cause, Judgement

SERIOUS = EFFECTS[:3]
#: Best first. A model that may fail is no better off than one that is known to run in part on the CPU.
_VERDICTS = ("runs", "fallback", "unknown", "fails")


def burden(judgement: Judgement) -> tuple[int, ...]:
    """For each effect, worst first: the causes in the model as a whole, and the nodes that have one."""
    counts: Counter[tuple[str, bool]] = Counter()
    for cause in judgement.causes:
        counts[cause.effect, cause.op is None] += 1 if cause.op is None else len(cause.nodes)
    return tuple(counts[effect, whole] for effect in EFFECTS for whole in (True, False))


def helps(before: Sequence[Judgement], after: Sequence[Judgement]) -> bool:
    return any(burden(new) < burden(old) for old, new in zip(before, after, strict=True))


def harm(before: Sequence[Judgement], after: Sequence[Judgement], *, count_nodes: bool = True) -> str | None:
    """How some target is worse off, if one is: by its verdict, by a new risk, or by more nodes at fault."""
    for old, new in zip(before, after, strict=True):
        worse = _VERDICTS.index(new.verdict) > _VERDICTS.index(old.verdict)
        # Mending the one known cause can uncover a node of which nothing was known all along.
        uncovered = old.verdict == "fallback" and new.verdict == "unknown" and not _new_causes(old, new)
        serious = 2 * len(SERIOUS)
        heavier = count_nodes and burden(new)[:serious] > burden(old)[:serious]
        if (worse and not uncovered) or new.at_risk > old.at_risk or heavier:
            cause = next(iter(_new_causes(old, new) or new.causes))
            return f"it would make {new.target.id} worse: {describe(cause)}"
    return None


def describe(cause: Cause) -> str:
    return f"{' '.join(filter(None, (cause.op, cause.detail)))} ({cause.rule})"


def _new_causes(old: Judgement, new: Judgement) -> list[Cause]:
    return [cause for cause in new.causes if cause not in old.causes and cause.effect != "note"]
