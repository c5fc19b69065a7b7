"""Edits to calls and statements that keep the user's layout. None stands for one that cannot be made
safely."""

from __future__ import annotations

import ast
import re

from lsp_server.lint.parsing import indentation
from lsp_server.lint.problems import Edit, QuickFix
from lsp_server.lint.reading.values import CodeCall, Const
from lsp_server.lint.script import Place, Span


def remedy(title: str, *edits: Edit | None) -> QuickFix:
    """Advice alone if any of the edits cannot be made."""
    made = tuple(edit for edit in edits if edit is not None)
    return QuickFix(title, made if len(made) == len(edits) else ())


def _point(place: Place, line: int, column: int) -> Place:
    return place.to(Span(line, column, line, column))


def indent_of(place: Place) -> str:
    return indentation(place.script.line(place.span.line))


def stands_alone(statement: Place) -> bool:
    """Whether a statement shares its lines with no other."""
    line, column, end_line, end_column = statement.span
    after = statement.script.line(end_line)[end_column:].strip()
    return not statement.script.line(line)[:column].strip() and after[:1] in ("", "#")


def set_keyword(call: CodeCall, name: str, text: str) -> Edit | None:
    """Changes the literal that an argument comes from, or adds the argument."""
    value, node = call.get(name), call.place.at
    if isinstance(value, Const) and value.place is not None and isinstance(value.place.at, ast.Constant):
        return Edit(value.place, text)
    if not isinstance(node, ast.Call):
        return None
    for keyword in node.keywords:
        if keyword.arg == name:
            return Edit(call.place.to(keyword.value), text)
    if value is not None or not (node.args or node.keywords):
        return None
    last = max((call.place.to(item) for item in (*node.args, *node.keywords)), key=lambda item: item.span)
    span = last.span
    if not last.script.line(span.end_line)[span.end_column :].lstrip().startswith(","):
        # Before the closing bracket, since the last argument may be in brackets of its own.
        whole = call.place.span
        rest = last.to(Span(span.end_line, span.end_column, whole.end_line, whole.end_column - 1))
        comma = "" if re.search(r",\s*$", re.sub(r"#.*", "", rest.text)) else ", "
        return Edit(_point(last, whole.end_line, whole.end_column - 1), f"{comma}{name}={text}")
    own_line = span.column == len(indent_of(last))
    separator = f",\n{indent_of(last)}" if own_line else ", "
    return Edit(_point(last, span.end_line, span.end_column), f"{separator}{name}={text}")


def remove_keyword(call: CodeCall, name: str) -> Edit | None:
    node = call.place.at
    if not isinstance(node, ast.Call):
        return None
    spans = sorted(call.place.to(item).span for item in (*node.args, *node.keywords))
    own = next((call.place.to(keyword).span for keyword in node.keywords if keyword.arg == name), None)
    if own is None or own == spans[0]:
        return None
    before = spans[spans.index(own) - 1]
    gap = call.place.to(Span(before.end_line, before.end_column, own.line, own.column)).text
    if "#" in gap or "," not in gap:
        return None
    kept = gap[: gap.rindex(",")]
    return Edit(call.place.to(Span(before.end_line, before.end_column, own.end_line, own.end_column)), kept)


def insert_before(statement: Place, text: str) -> Edit | None:
    span = statement.span
    if span.column != len(indent_of(statement)) or statement.text.startswith("elif"):
        return None
    return Edit(_point(statement, span.line, span.column), f"{text}\n{indent_of(statement)}")


def remove_statement(statement: Place) -> Edit:
    span = statement.span
    cell = statement.script.cell_at(span.line)
    last_line = cell.last_line if cell else len(statement.script.lines)
    indent = indent_of(statement)
    neighbours = (statement.script.line(span.line - 1), statement.script.line(span.end_line + 1))
    # The only statement of a block has to leave something behind.
    has_sibling = not indent or any(re.match(rf"{indent}[^\s#]", line) for line in neighbours)
    if not (stands_alone(statement) and has_sibling):
        return Edit(statement, "pass")
    if span.end_line < last_line:
        return Edit(statement.to(Span(span.line, 0, span.end_line + 1, 0)), "")
    return Edit(statement.to(span._replace(column=0)), "")


def assigned_value(statement: Place) -> Place | None:
    node = statement.at
    return statement.to(node.value) if isinstance(node, ast.Assign) and len(node.targets) == 1 else None


def replace_string(place: Place, text: str) -> Edit | None:
    """Keeps the kind of quotes."""
    if not (isinstance(place.at, ast.Constant) and re.fullmatch(r"[\w./:-]+", text)):
        return None
    quote = "'" if place.text.endswith("'") else '"'
    return Edit(place, f"{quote}{text}{quote}")
