"""A row for each target, which opens on its findings."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import asdict

from capability.report import words
from capability.report.change_words import ARROWS
from capability.report.html.elements import COLOURS, LINE, code, div, element, faint, pill, span, text
from capability.report.model import Report, TargetChange, TargetResult

PLACEMENTS = {
    "native": ("on device", COLOURS["runs"]),
    "fallback": ("on CPU", COLOURS["fallback"]),
    "unsupported": ("unsupported", COLOURS["fails"]),
    "unknown": ("no data", COLOURS["unknown"]),
}
_EVIDENCE_HINTS = {
    "measured": "The real toolchain was probed",
    "source": "Read from the vendor's code, not measured",
    "documented": "From the vendor's documents, not measured",
    "inferred": "Inferred from a related toolchain, not measured",
}
_CHANGES = {"better": COLOURS["runs"], "worse": COLOURS["fails"], "changed": COLOURS["info"]}


def verdict(result: TargetResult) -> str:
    """A verdict that was not measured has a dashed outline and no fill."""
    risky = result.at_risk and result.verdict == "runs"
    colour = COLOURS["warning" if risky else result.verdict]
    outline = "solid transparent" if result.evidence == "measured" else f"dashed {colour};background:none"
    return pill(words.marked(result), colour, f"border:1px {outline}")


def _segment(placement: str, width: int) -> str:
    """What is not on the device is hatched with letters, since an untrusted notebook loses gradients."""
    colour = PLACEMENTS[placement][1]
    stroke = {"native": "", "fallback": "/", "unsupported": "x", "unknown": "|"}[placement]
    look = f"background:{colour}55;color:{colour}" if stroke else f"background:{colour}"
    letters = "font-family:sans-serif;font-size:13px;font-weight:700;line-height:7px;white-space:nowrap"
    hatch = stroke * 26
    return span(f"flex:{width} 0 4px;width:4px;overflow:hidden;{letters};{look}", hatch)


def _bar(result: TargetResult) -> str:
    counts = {placement: count for placement, count in asdict(result.nodes).items() if count}
    label = "Nodes: " + ", ".join(f"{n:,} {PLACEMENTS[placement][0]}" for placement, n in counts.items())
    widths = {placement: width for placement, width in words.bar_widths(result).items() if width}
    if result.verdict == "fails" and not result.nodes.unsupported:
        widths, label = {"unsupported": 1}, "the model as a whole is refused"
    segments = (_segment(*each) for each in widths.items())
    bar = span("display:flex;gap:1px;flex:1;height:8px;border-radius:4px;overflow:hidden", *segments)
    share = faint(words.native_share(result), "width:2.8em;text-align:right;white-space:nowrap")
    return span("display:flex;align-items:baseline;gap:4px;flex:0 0 104px", bar, share, title=label)


def _since(change: TargetChange | None) -> str:
    if not (change and change.before and change.after) or change.direction == "same":
        return ""
    arrow, colour = ARROWS[change.direction], _CHANGES[change.direction]
    was, now = words.verdict(change.before), words.verdict(change.after)
    label = f"was: {was}" if was != now else change.direction
    return pill(f"{arrow} {label}", colour, "font-weight:400;margin-right:8px")


def _prospect(result: TargetResult) -> str:
    cause = result.cause or ""
    if result.outlook is None:
        return text(cause)
    lead, rest = words.outlook_lines(result.outlook)
    colour = COLOURS["runs" if result.outlook.kind == "fix" else "unknown"]
    prospect = f"{span(f'color:{colour};font-weight:600', text(lead))}{text(rest)}"
    return prospect if result.outlook.cause == cause else f"{text(cause)}<br>{prospect}"


def _row(result: TargetResult, change: TargetChange | None, findings: str, opened: bool) -> str:
    remark = _since(change) + _prospect(result)
    cells = span(
        "display:inline-flex;flex-wrap:wrap;align-items:baseline;gap:0 8px;width:96%",
        code(result.target, "flex:0 1 190px"),
        span("flex:0 0 auto;min-width:9.6em", verdict(result)),
        _bar(result),
        span(
            "flex:0 0 6.6em;white-space:nowrap;opacity:.68",
            result.evidence,
            title=_EVIDENCE_HINTS[result.evidence],
        ),
        span("flex:1 1 260px;min-width:0", remark) if remark else "",
    )
    summary = element("summary", "padding:2px 0;cursor:pointer", cells)
    pieces = div("", faint(f"It runs in {split}.")) if (split := words.pieces(result)) else ""
    body = div("margin-left:14px", pieces, findings or faint("No findings."))
    return f'<details style="border-top:{LINE}"{" open" * opened}>{summary}{body}</details>'


def headline(report: Report) -> str:
    if len(report.targets) < 2:
        return ""
    running = sum(result.verdict == "runs" and not result.at_risk for result in report.targets)
    fixable = sum(bool(result.outlook and result.outlook.kind == "fix") for result in report.targets)
    more = f"; {fixable} more would after a fix" * bool(fixable)
    return span(
        "margin-left:auto;font-weight:600", f"Runs on {running} of {len(report.targets)} targets{more}"
    )


def table(report: Report, changes: Mapping[str | None, TargetChange], findings: Callable[[str], str]) -> str:
    """`findings` gives a target's as HTML. Those of chosen targets start open, while they are few."""

    def rows(results: Sequence[TargetResult]) -> Iterator[str]:
        for result in results:
            opened = not report.survey and len(results) <= 3 and result.cause is not None
            yield _row(result, changes.get(result.target), findings(result.target), opened)

    parts = []
    for heading, results in words.groups(report):
        title = faint(heading, "font-size:11px;font-weight:600;text-transform:uppercase;letter-spacing:1px")
        if heading == words.DISCONTINUED:
            summary = element("summary", "cursor:pointer;padding:6px 0 1px", title, " ", faint(len(results)))
            parts.append(f"<details>{summary}{''.join(rows(results))}</details>")
        else:
            parts += [div("padding:6px 0 1px", title) if heading else "", *rows(results)]
    return div(f"border-bottom:{LINE}", *parts)
