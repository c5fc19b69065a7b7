"""A report as SARIF 2.1.0."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from capability.report.annotations import Annotation, annotate
from capability.report.escaping import printable
from capability.report.json import indented
from capability.report.model import Report
from capability.rules import RULES

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"error": "error", "warning": "warning", "info": "note"}


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, `[a](b)` is a link and `{0}` a placeholder."""
    text = re.sub(r"\[([^\[\]]*)\](?=\()", r"\\[\1\\]", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _location(path: str, line: int | None = None, column: int | None = None) -> dict[str, Any]:
    file = Path(path)
    uri = file.as_uri() if file.is_absolute() else quote(file.as_posix(), errors="surrogateescape")
    physical: dict[str, Any] = {"artifactLocation": {"uri": uri}}
    if line:
        physical["region"] = {"startLine": line, **({"startColumn": column} if column else {})}
    return {"physicalLocation": physical}


def _result(note: Annotation, rules: list[str]) -> dict[str, Any]:
    result = {
        "ruleId": note.rule,
        "ruleIndex": rules.index(note.rule),
        "level": _LEVELS[note.severity],
        "message": _message("\n".join(note.lines)),
        "locations": [_location(note.path, note.line, note.column)],
    }
    if note.finding and note.finding.target:
        result["properties"] = {"target": note.finding.target}
    return result


def _rule(name: str) -> dict[str, Any]:
    if name not in RULES:
        return {"id": name}
    rule = RULES[name]
    return {
        "id": name,
        "shortDescription": {"text": rule.summary},
        "help": {"text": rule.doc, "markdown": rule.doc},
    }


def render_sarif(reports: Sequence[Report], version: str) -> str:
    notes = list(annotate(reports))
    rules = sorted({note.rule for note in notes})
    failures = [
        {
            "level": "error",
            "message": _message(printable(report.error)),
            "locations": [_location(report.path or "")],
        }
        for report in reports
        if report.error
    ]
    run = {
        "tool": {"driver": {"name": "opcheck", "version": version, "rules": list(map(_rule, rules))}},
        "invocations": [{"executionSuccessful": not failures, "toolExecutionNotifications": failures}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(note, rules) for note in notes],
    }
    return indented({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})
