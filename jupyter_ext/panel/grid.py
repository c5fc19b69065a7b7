"""Every operator of a model on every shown target."""

from __future__ import annotations

from collections import Counter

from capability.checks.placements import Placement
from capability.engine import Analysis
from capability.report import words
from capability.report.html.elements import COLOURS, LINE, code, div, element, faint
from capability.report.html.targets import PLACEMENTS

_MOST_OPERATORS = 120
_KEY = "✓ on device, ◐ on CPU, ✗ unsupported, ? no data. A number means only so many of the nodes."
_MARKS: dict[Placement, str] = {"unsupported": "✗", "fallback": "◐", "unknown": "?"}


def grid(analysis: Analysis) -> str:
    totals = Counter(node.op for node in analysis.graph.nodes)
    targets = [result.target for _, results in words.groups(analysis.report) for result in results]
    held = {
        target: Counter(
            (node.op, placement) for node, placement in analysis.judgements[target].placements.items()
        )
        for target in targets
    }
    troubled = Counter(op for counts in held.values() for op, _ in counts)
    ops = sorted(totals, key=lambda op: (-troubled[op], op))[:_MOST_OPERATORS]
    cell = "padding:1px 6px;white-space:nowrap"

    def mark(op: str, target: str) -> str:
        placement = next((placement for placement in _MARKS if held[target][op, placement]), None)
        if placement is None:
            return f'<td style="text-align:center;padding:1px;color:{COLOURS["runs"]}">✓</td>'
        (name, colour), count = PLACEMENTS[placement], held[target][op, placement]
        label = _MARKS[placement] + (f" {count}" if count < totals[op] else "")
        hint = f"{count} of {totals[op]} {op} on {target}: {name}"
        return element(
            "td", f"{cell};text-align:center;color:{colour};background:{colour}22", label, title=hint
        )

    upright = "writing-mode:vertical-rl;transform:rotate(180deg);white-space:nowrap" * (len(targets) > 4)
    heads = (
        element("th", f"{cell};text-align:center;vertical-align:bottom;font-weight:400", code(t, upright))
        for t in targets
    )
    rows = [element("tr", "background:none", "<th></th>", *heads)]
    for op in ops:
        name = element("td", f"{cell};text-align:left", code(op), " ", faint(f"{totals[op]:,}"))
        rows.append(
            element("tr", f"background:none;border-top:{LINE}", name, *(mark(op, t) for t in targets))
        )
    table = element("table", "border-collapse:collapse;table-layout:auto;margin:4px 0;font-size:12px", *rows)
    key = faint(_KEY)
    return div("overflow-x:auto", table) + key
