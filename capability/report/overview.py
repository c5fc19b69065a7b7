"""Many files at a glance, in the words that text, Markdown and HTML share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from capability.checks.rules import MODEL_RULES
from capability.phrases import counted, plural
from capability.report import words
from capability.report.change_words import ARROWS, summary
from capability.report.model import Finding, Report
from capability.rules import SEVERITIES

OUTDATED = "No longer applies; `opcheck accept` drops it from the baseline"
_MOST_REASONS = 10


class Complaint(NamedTuple):
    file: str
    text: str
    place: str = ""


def headline(reports: Sequence[Report]) -> str:
    failing = sum(not report.ok for report in reports)
    files = counted(len(reports), "file")
    if not failing:
        has_baseline = any(report.changes is not None for report in reports)
        return (
            f"✓ Nothing new or worse in {files}" if has_baseline else f"✓ Nothing fails the check in {files}"
        )
    return f"✗ {failing} of {files} {plural(failing, 'fails', 'fail')} the check"


def models_first(reports: Sequence[Report]) -> list[Report]:
    return sorted(reports, key=lambda report: (report.kind in ("python", "notebook"), report.ok))


def own_findings(reports: Sequence[Report], findings: Sequence[Finding]) -> list[Finding]:
    """Without a script's copies of what a model among the reports shows itself."""
    models = {each.path for each in reports if each.model} if any(x.artifact for x in findings) else set()
    return [x for x in findings if not (x.artifact in models and x.rule in MODEL_RULES)]


def reasons(reports: Sequence[Report]) -> tuple[list[Complaint], int]:
    """Why the check fails: the first cause for each file and target, the files in turn; and how many more."""
    rounds = zip_longest(*(list(_reasons(report, reports)) for report in models_first(reports)))
    found = [reason for each in rounds for reason in each if reason]
    return found[:_MOST_REASONS], len(found[_MOST_REASONS:])


def _reasons(report: Report, reports: Sequence[Report]) -> Iterator[Complaint]:
    if report.error:
        yield Complaint(words.title(report), report.error)
    by_target: dict[str | None, list[Finding]] = {}
    for finding in sorted(own_findings(reports, report.failing), key=lambda x: SEVERITIES.index(x.severity)):
        by_target.setdefault(finding.target, []).append(finding)
    for first, *_ in by_target.values():
        why = f" ({first.why})" if first.why and not first.causes else ""
        yield Complaint(words.title(report), first.message + why, str(first.location or ""))


def column_targets(reports: Sequence[Report]) -> list[str]:
    """The chosen targets. A survey gets one cell."""
    return list(dict.fromkeys(x.target for report in reports if not report.survey for x in report.targets))


def remark(report: Report) -> str:
    """What changed since the baseline, or how a survey came out."""
    if report.error:
        return "could not be read"
    if report.survey:
        marks = Counter(map(words.mark, words.ranked(report)))
        return f"no target chosen: {', '.join(f'{mark} {count}' for mark, count in marks.items())}"
    changed = [each for each in report.changes or () if each.direction != "same"]
    if report.changes and not any(each.before for each in report.changes):
        return "not in the baseline"
    changed.sort(key=lambda each: not each.worse)
    return ". ".join(f"{ARROWS[x.direction]} {x.target or 'the file'}: {summary(x)}" for x in changed)


def tally(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings if not finding.accepted)
    found = [counted(counts[s], "note" if s == "info" else s) for s in SEVERITIES if counts[s]]
    accepted = sum(finding.accepted for finding in findings)
    return ", ".join([*found, *[f"{accepted} accepted"] * bool(accepted)])
