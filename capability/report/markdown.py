"""A report as Markdown, for hovers and pull requests."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from capability.phrases import counted
from capability.report import overview, words
from capability.report.escaping import markdown, printable
from capability.report.model import Finding, Report

_MOST_PLACES = 10


def code(text: str) -> str:
    """An inline code span that its text cannot close."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    gap = " " if "`" in text else ""
    return f"{fence}{gap}{printable(text)}{gap}{fence}"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def target_table(report: Report) -> str:
    return table(
        ("Target", "Verdict", "On device", "Evidence", "Main cause"),
        (
            (
                code(result.target),
                words.marked(result),
                words.native_share(result),
                result.evidence,
                markdown(words.main_cause(result)),
            )
            for result in words.ranked(report)
        ),
    )


def _finding(report: Report, finding: Finding) -> Iterator[str]:
    yield f"**{finding.severity}** {code(finding.rule)}: {markdown(finding.message)}\n"
    places = words.places(finding)
    for place, source in places[:_MOST_PLACES]:
        yield f"- {code(place)}{f': {code(source)}' if source else ''}"
    if len(places) > _MOST_PLACES:
        yield f"- and {counted(len(places) - _MOST_PLACES, 'more place')}"
    if inside := words.inside(finding):
        yield f"- In: {code(inside)}"
    if finding.why:
        yield f"- Why: {markdown(finding.why)}"
    for offer in finding.fixes:
        command = words.fix_command(report, finding, offer)
        yield f"- Fix ({offer.kind}): {markdown(offer.title)}{f', with {code(command)}' if command else ''}"
    if finding.evidence:
        yield f"- Evidence: {markdown(words.evidence(finding.evidence))}"


def cell(text: str) -> str:
    """Code in a table, where a bar ends the cell even inside a span."""
    return code(text).replace("|", "\\|")


def folded(title: str, remark: str, blocks: Iterable[str]) -> str:
    head = f"<code>{escape(printable(title))}</code> {escape(printable(remark))}".strip()
    return "\n\n".join((f"<details><summary>{head}</summary>", *blocks, "</details>"))


def _overview(reports: Sequence[Report]) -> Iterator[str]:
    yield f"## opcheck: {overview.headline(reports)}"
    targets = overview.column_targets(reports)
    if models := [each for each in overview.models_first(reports) if each.model or each.error]:
        remarks = [markdown(overview.remark(each)) for each in models]
        last = ["What changed" if any(x.changes is not None for x in models) else "Remarks"] * any(remarks)
        rows = []
        for report, remark in zip(models, remarks, strict=True):
            verdicts = {} if report.survey else {x.target: words.marked(x) for x in report.targets}
            rows.append(
                [cell(words.title(report)), *(verdicts.get(x, "") for x in targets), *[remark] * len(last)]
            )
        yield table(["Model", *map(cell, targets), *last], rows)
    reasons, more = overview.reasons(reports)
    lines = [f"- {code(file)}: {markdown(text)}{f', at {code(at)}' * bool(at)}" for file, text, at in reasons]
    yield from ["\n".join(lines + [f"- and {more} more"] * bool(more))] * bool(lines)


def _details(report: Report, reports: Sequence[Report]) -> Iterator[str]:
    shown = overview.own_findings(reports, words.detailed(report))
    blocks = [words.model_facts(report), target_table(report)] if report.targets else []
    blocks += map(markdown, words.remarks_as_sentences(report))
    blocks += ("\n".join(_finding(report, finding)) for finding in shown)
    if blocks:
        accepted = [each for each in report.findings if each.accepted]
        yield folded(words.title(report), overview.tally([*shown, *accepted]), blocks)


def render_markdown(reports: Sequence[Report], outdated: Sequence[str] = ()) -> str:
    blocks = [*_overview(reports)]
    if outdated:
        blocks += [f"{overview.OUTDATED}:", "\n".join(f"- {markdown(line)}" for line in outdated)]
    blocks += (block for report in overview.models_first(reports) for block in _details(report, reports))
    return "\n\n".join(blocks) + "\n"
