"""What `opcheck diff` prints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from rich.console import Console

from capability.phrases import counted, some
from capability.report import markdown, words
from capability.report.change_words import ARROWS, figures, label
from capability.report.comparison import compare, same_target
from capability.report.escaping import markdown as escaped
from capability.report.json import indented
from capability.report.model import SCHEMA_VERSION, KnownFinding, Report, TargetChange
from capability.report.text import columns, plain
from capability.rules import SEVERITIES

_HEADINGS = ("target", "verdict", "on device", "hand-overs", "working memory", "weights")
_STYLES = {"better": "green", "worse": "red", "changed": "yellow", "same": ""}


class Difference(msgspec.Struct, frozen=True, kw_only=True):
    old: str | None
    new: str | None
    worse: bool
    changes: tuple[TargetChange, ...] = ()
    remark: str | None = None
    """What could not be compared, and why."""
    survey: bool = False


def difference(old: Report | None, new: Report | None) -> Difference:
    """A file that is new, or could not be read before, is worse if it fails the check."""
    before, after = (words.title(each) if each else None for each in (old, new))
    if new is None:
        return Difference(old=before, new=after, worse=False, remark="it is gone")
    if old is None or old.error or new.error:
        remark = new.error or ("it is new" if new.ok else f"it is new, and fails: {new.failing[0].message}")
        return Difference(old=before, new=after, worse=not new.ok, remark=remark)
    changes = compare(old, new)
    was, now = ([result.target for result in each.targets] for each in (old, new))
    alone = [x for own, other in ((was, now), (now, was)) for x in own if not same_target(x, other)]
    return Difference(
        old=before,
        new=after,
        worse=any(each.worse for each in changes),
        changes=tuple(changes),
        remark=f"only one of them was checked on {some(alone)}" if alone else None,
        survey=new.survey and old.survey,
    )


class _Line(NamedTuple):
    sign: str
    kind: str
    text: str
    place: str
    source: str


def _title(found: Difference) -> str:
    return " → ".join(dict.fromkeys(filter(None, (found.old, found.new))))


def _rows(found: Difference) -> Iterator[tuple[TargetChange, list[str]]]:
    for change in sorted(found.changes, key=lambda each: not each.worse):
        if change.before and change.after and not (found.survey and change.direction == "same"):
            was, now = (figures(x) | {"verdict": words.marked(x)} for x in (change.before, change.after))
            cells = (" → ".join(dict.fromkeys((was[each], now[each]))) for each in now)
            yield change, [f"{ARROWS[change.direction]} {change.target}".strip(), *cells]


def _findings(found: Difference) -> Iterator[_Line]:
    """One that several targets share is said once."""
    for sign in "+-":
        targets: dict[tuple[str, str, str, str], list[str | None]] = {}
        for change in found.changes:
            findings = change.came if sign == "+" else change.went
            for each in sorted(findings, key=lambda known: SEVERITIES.index(known.severity)):
                targets.setdefault(_shown(each), []).append(change.target)
        for (kind, text, place, source), names in targets.items():
            on = f" on {some(filter(None, names))}" * any(names)
            yield _Line(sign, kind, text + on, place, source)


def _shown(known: KnownFinding) -> tuple[str, str, str, str]:
    place = known.location
    return f"{known.severity}[{known.rule}]", label(known), str(place or ""), (place and place.text) or ""


def _remarks(found: Difference) -> list[str]:
    same = sum(each.direction == "same" for each in found.changes) * found.survey
    return [*filter(None, [found.remark]), *[f"no change on {counted(same, 'target')}"] * bool(same)]


def _is_news(found: Difference, among: Sequence[Difference]) -> bool:
    return len(among) == 1 or bool(found.remark) or any(each.direction != "same" for each in found.changes)


def headline(differences: Sequence[Difference]) -> str:
    if not (worse := [each for each in differences if each.worse]):
        return "✓ Nothing got worse"
    targets = [change.target for change in worse[0].changes if change.worse and change.target]
    if len(differences) == 1 and targets:
        return f"✗ Worse on {some(targets)}"
    return f"✗ Worse: {some(each.new or '' for each in worse)}"


def print_differences(differences: Sequence[Difference], console: Console) -> None:
    is_worse = any(each.worse for each in differences)
    console.print(plain((headline(differences), "bold red" if is_worse else "bold green")), soft_wrap=True)
    for found in (each for each in differences if _is_news(each, differences)):
        console.print()
        console.print(plain((_title(found), "bold")), soft_wrap=True)
        if rows := [[(cell, _STYLES[change.direction]) for cell in cells] for change, cells in _rows(found)]:
            console.print(*columns([[(each, "dim") for each in _HEADINGS], *rows]), sep="\n", soft_wrap=True)
        for remark in _remarks(found):
            console.print(plain((remark, "dim")), soft_wrap=True)
        for sign, kind, text, place, source in _findings(found):
            console.print(
                plain((f"{sign} {kind}", "red" if sign == "+" else "green"), f" {text}"), soft_wrap=True
            )
            if place:
                console.print(plain("    ", (place, "cyan"), f"   {source}".rstrip()), soft_wrap=True)


def render_markdown(differences: Sequence[Difference]) -> str:
    blocks = [f"## opcheck: {escaped(headline(differences))}"]
    for found in (each for each in differences if _is_news(each, differences)):
        blocks.append(f"### {markdown.code(_title(found))}")
        if rows := [list(map(escaped, cells)) for _, cells in _rows(found)]:
            blocks.append(markdown.table([each.capitalize() for each in _HEADINGS], rows))
        lines = [f"- {escaped(remark)}" for remark in _remarks(found)]
        for sign, kind, text, place, _ in _findings(found):
            at = f", at {markdown.code(place)}" * bool(place)
            lines.append(
                f"- **{'New' if sign == '+' else 'Gone'}** {markdown.code(kind)} {escaped(text)}{at}"
            )
        blocks += ["\n".join(lines)] * bool(lines)
    return "\n\n".join(blocks) + "\n"


def render_json(differences: Sequence[Difference]) -> str:
    document = {"schema_version": SCHEMA_VERSION, "differences": msgspec.to_builtins(differences)}
    return indented(document)
