"""A change in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from capability.estimates.sizes import show_size
from capability.phrases import some
from capability.report import words
from capability.report.model import Aspect, KnownFinding, Report, TargetChange, TargetState

ARROWS = {"better": "↑", "worse": "↓", "changed": "↕", "same": ""}


def label(known: KnownFinding) -> str:
    """One from a baseline has no words of its own."""
    about = f" ({some(known.ops) or known.limit})" if known.ops or known.limit else ""
    return known.cause or f"{known.rule}{about}{f' on {known.target}' * bool(known.target)}"


def figures(state: TargetState) -> dict[Aspect, str]:
    def size(count: int | None) -> str:
        return "-" if count is None else show_size(count)

    share = state.work_on_device
    return {
        "verdict": words.verdict(state),
        "work": "-" if share is None else words.percent(share, is_whole=state.verdict == "runs"),
        "handovers": "-" if share is None else str(state.handovers),
        "memory": size(state.peak_bytes),
        "weights": size(state.weight_bytes),
    }


_PHRASES: dict[Aspect, str] = {
    "verdict": "{}",
    "work": "{} on device",
    "handovers": "{} hand-overs",
    "memory": "{} of working memory",
    "weights": "{} of weights",
}


def movements(change: TargetChange, aspects: Sequence[Aspect]) -> Iterator[str]:
    """Such as "runs → fallback". Findings aside."""
    if change.before and change.after:
        was, now = figures(change.before), figures(change.after)
        for aspect, phrase in _PHRASES.items():
            if aspect in aspects or (aspect == "verdict" and "risk" in aspects):
                yield phrase.format(f"{was[aspect]} → {now[aspect]}")


def summary(change: TargetChange) -> str:
    """The side of it that matters more."""
    is_worse = bool(change.worse)
    phrases = list(movements(change, change.worse or change.better))
    if findings := change.came if is_worse else change.went:
        phrases.append(f"{'now' if is_worse else 'no more'} {some(map(label, findings))}")
    return "; ".join(phrases)


def describe_changes(before: Report, after: Report, changes: Sequence[TargetChange]) -> Iterator[str]:
    """For all targets at once. Nothing if the two have none in common."""
    first = next((each for each in changes if each.target), None)
    if first is None:
        return
    for direction in ("worse", "better"):
        if targets := [each.target for each in changes if each.target and each.direction == direction]:
            yield f"{direction} on {some(targets)}"
    came = [label(known) for each in changes for known in each.came]
    went = [label(known) for each in changes for known in each.went if label(known) not in came]
    yield from (f"{lead} {some(causes)}" for lead, causes in (("no more", went), ("now", came)) if causes)
    if not (came or went):
        yield "the same findings"
    if before.model and after.model and before.model.nodes != after.model.nodes:
        yield f"{before.model.nodes:,} → {after.model.nodes:,} nodes"
    yield from movements(
        first, [each for each in (*first.worse, *first.better) if each in ("memory", "weights")]
    )
