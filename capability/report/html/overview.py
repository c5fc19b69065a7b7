"""The top of a page: models by targets, and why the check fails."""

from __future__ import annotations

from collections.abc import Sequence

from capability.report import overview, words
from capability.report.html.elements import LINE, code, div, element, faint, frame, text
from capability.report.html.targets import verdict
from capability.report.model import Report

_CELL = f"text-align:left;padding:3px 12px 3px 0;border-bottom:{LINE};overflow-wrap:normal"


def _table(reports: Sequence[Report]) -> str:
    targets = overview.column_targets(reports)
    rows = [[element("th", _CELL, each) for each in ("Model", *map(text, targets), "")]]
    for report in overview.models_first(reports):
        if report.model or report.error:
            verdicts = {} if report.survey else {each.target: verdict(each) for each in report.targets}
            cells = (
                text(words.title(report)),
                *(verdicts.get(x, "") for x in targets),
                text(overview.remark(report)),
            )
            rows.append([element("td", _CELL, each) for each in cells])
    table = element("table", "border-collapse:collapse", *(element("tr", "", *row) for row in rows))
    return div("overflow-x:auto", table) if len(rows) > 1 else ""


def render_overview(reports: Sequence[Report], outdated: Sequence[str]) -> str:
    reasons, more = overview.reasons(reports)
    lines = [f"{code(file)}: {text(said)} {faint(place)}" for file, said, place in reasons]
    lines += [faint(f"and {more} more")] * bool(more)
    lines += [faint(f"{overview.OUTDATED.replace('`', '')}:"), *map(text, outdated)] * bool(outdated)
    heading = div("font-size:16px;font-weight:600", text(overview.headline(reports)))
    return frame(heading, _table(reports), *(div("margin-top:4px", line) for line in lines))
