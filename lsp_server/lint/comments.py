"""A script's `# opcheck:` comments, as places in it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from capability.lines.comments import Word, read_directives
from lsp_server.lint.parsing import indentation, parse
from lsp_server.lint.problems import Edit, Problem, QuickFix
from lsp_server.lint.script import Place, Script, Span


@dataclass(frozen=True)
class Comments:
    targets: list[Place]
    """Each name."""
    ignores: dict[int, list[Place]]
    """By the line that they apply to: each rule's name. With no names, every rule."""
    malformed: list[Place]


@lru_cache(maxsize=64)
def read_comments(script: Script) -> Comments:
    def places(words: list[Word]) -> list[Place]:
        return [Place(script, Span(line, column, line, column + len(text))) for line, column, text in words]

    found = read_directives(parse(script).comments if "opcheck" in script.text else (), script.line)
    ignores = {line: places(names) for line, names in found.ignores.items()}
    return Comments(places(found.targets), ignores, places(found.malformed))


def is_ignored(rule: str, place: Place) -> bool:
    """By a comment on any of the place's lines, or alone on the line before."""
    ignores = read_comments(place.script).ignores
    if not ignores:
        return False
    span = place.span
    lists = (names for line, names in ignores.items() if span.line <= line <= span.end_line)
    return any(not names or rule in (name.text.lower() for name in names) for names in lists)


def ignoring(problem: Problem, place: Place) -> QuickFix | None:
    """The comment that silences a problem at one of its places."""
    script, line = place.script, place.span.line
    title = f"ignore {problem.rule} here"
    if names := read_comments(script).ignores.get(line):
        end = names[-1].span
        return QuickFix(title, (Edit(place.to(end._replace(column=end.end_column)), f", {problem.rule}"),))
    text = script.line(line)
    comment = f"# opcheck: ignore[{problem.rule}]"
    if text.rstrip().endswith("\\") or text.lstrip().startswith(("!", "%")) or re.search(r"\"\"\"|'''", text):
        if script.line(line - 1).rstrip().endswith("\\"):
            return None
        indent = indentation(text)
        return QuickFix(title, (Edit(place.to(Span(line, 0, line, 0)), f"{indent}{comment}\n"),))
    return QuickFix(title, (Edit(place.to(Span(line, len(text.rstrip()), line, len(text))), f"  {comment}"),))
