"""One report, and a page of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from capability.report import comparison, words
from capability.report.change_words import describe_changes
from capability.report.html import targets
from capability.report.html.elements import COLOURS, WASH, code, div, faint, frame, row, span, text
from capability.report.html.findings import cards
from capability.report.html.overview import render_overview
from capability.report.model import Report
from capability.report.overview import models_first

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MOST_INPUTS = 6
#: In a panel, for each target of a survey and for each chosen one. The other findings get a line each.
_MOST_CARDS = {True: 3, False: 12}


def title(report: Report) -> str:
    return span("font-size:16px;font-weight:600", text(words.title(report)))


def facts(report: Report) -> str:
    inputs = [words.tensor(info) for info in report.model.inputs] if report.model else []
    shown = inputs[:_MOST_INPUTS] + [f"and {len(inputs) - _MOST_INPUTS} more"] * (len(inputs) > _MOST_INPUTS)
    chips = (code(name, f"background:{WASH};padding:0 6px;border-radius:4px") for name in shown)
    return row(faint(words.model_facts(report)), *chips, targets.headline(report), style="margin:4px 0")


def body(report: Report, *, since: tuple[Report, str] | None = None, in_panel: bool = False) -> str:
    """`since` is an earlier report, with the words that introduce the changes."""
    commands_for = None if in_panel else report
    most = _MOST_CARDS[report.survey] if in_panel else None
    if report.error:
        return div(
            "", span(f"color:{COLOURS['error']};font-weight:600", "Could not be read: "), text(report.error)
        )
    if not report.targets:
        return cards(words.detailed(report), None, commands_for) or faint("No findings.")

    def findings(target: str | None) -> str:
        own = [each for each in report.findings if each.target == target and not each.accepted]
        return cards(own, most, commands_for)

    parts = [findings(None)]
    changes = comparison.compare(since[0], report) if since else report.changes or ()
    if since and (phrases := list(describe_changes(since[0], report, changes))):
        parts.append(div("margin:4px 0", faint(f"{since[1]} "), text("; ".join(phrases) + ".")))
    parts.append(targets.table(report, {each.target: each for each in changes}, findings))
    parts += (div("margin-top:4px", faint(remark)) for remark in words.remarks_as_sentences(report))
    return "".join(parts)


def render_fragment(report: Report, pictures: str = "") -> str:
    return frame(div("", title(report)), facts(report), body(report), pictures)


def render_page(
    reports: Sequence[Report],
    pictures: Mapping[str | None, str],
    stylesheet: str,
    outdated: Sequence[str] = (),
) -> str:
    """`pictures` are by the model's path."""
    parts = [render_fragment(each, pictures.get(each.path, "")) for each in models_first(reports)]
    if len(reports) > 1 or any(each.changes is not None for each in reports):
        parts.insert(0, render_overview(reports, outdated))
    sections = (f'<section style="margin-bottom:28px">{part}</section>' for part in parts)
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width,initial-scale=1">\n'
        '<meta name="color-scheme" content="light dark">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>opcheck report</title>\n{stylesheet}\n</head>\n"
        '<body style="font:14px system-ui,sans-serif;max-width:1100px;margin:24px auto;padding:0 16px">\n'
        "<h1>opcheck report</h1>\n" + "\n".join(sections) + "\n</body>\n</html>\n"
    )
