"""An explanation as plain text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from capability.report.escaping import command_line, printable
from capability.report.model import Finding, Report
from capability.report.text import finding_lines
from capability.toolchains.messages.explanation import Diagnosis, Explanation

UNRECOGNISED = (
    "This log is unrecognised: it has no error that opcheck knows.\n"
    "`opcheck check MODEL -t TARGET` may still find the cause."
)
MOST_NODES = 8
MOST_TARGETS = 3
MOST_DIAGNOSES = 20
LONGEST_QUOTE = 200


def render_explanation(explanation: Explanation) -> str:
    if not explanation.recognised:
        return UNRECOGNISED
    report = explanation.report
    shown: set[int] = set()
    blocks = []
    for diagnosis in explanation.diagnoses[:MOST_DIAGNOSES]:
        blocks.append("\n".join(_diagnosis_lines(diagnosis)))
        blocks += _finding_blocks(report, [f for f in diagnosis.findings if id(f) not in shown])
        shown.update(map(id, diagnosis.findings))
    if len(explanation.diagnoses) > MOST_DIAGNOSES:
        blocks.append(f"The log has {len(explanation.diagnoses) - MOST_DIAGNOSES} more causes.")
    if explanation.others:
        blocks += ["Not in the log, but also in the way:", *_finding_blocks(report, explanation.others)]
    if report is None:
        blocks.append("For the nodes, their source lines and the fixes, give the model too.")
    return "\n\n".join(blocks)


def _diagnosis_lines(diagnosis: Diagnosis) -> Iterator[str]:
    quote = diagnosis.quote
    first, *rest = diagnosis.targets
    advice = () if diagnosis.findings else diagnosis.advice
    if not advice and not diagnosis.findings and diagnosis.rule:
        advice = (f"see `opcheck explain {diagnosis.rule}`",)
    rows = [
        ("log", quote if len(quote) <= LONGEST_QUOTE else f"{quote[:LONGEST_QUOTE]}..."),
        ("target", f"{first} (or {_some(rest, MOST_TARGETS)})" if rest else first),
        ("cause", diagnosis.cause),
        ("nodes", _some(diagnosis.nodes, MOST_NODES)),
        *(("note", note) for note in diagnosis.notes),
        *(("or" if position else "fix", text) for position, text in enumerate(advice)),
        ("confirm", f"on the board: {command_line(diagnosis.confirm)}" if diagnosis.confirm else ""),
    ]
    return (f"{label:<9}{printable(text)}" for label, text in rows if text)


def _some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _finding_blocks(report: Report | None, findings: Sequence[Finding]) -> list[str]:
    if report is None:
        return []
    return ["\n".join(line.plain for line in finding_lines(report, finding)) for finding in findings]
