"""A report as GitHub Actions workflow commands."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from capability.report.annotations import annotate
from capability.report.escaping import printable
from capability.report.model import Report

_COMMANDS = {"error": "error", "warning": "warning", "info": "notice"}


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _command(name: str, message: str, **properties: object) -> str:
    listed = ",".join(
        f"{key}={_data(printable(str(value))).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value is not None
    )
    return f"::{name} {listed}::{_data(message)}\n"


def render_github(reports: Sequence[Report]) -> str:
    unreadable = (
        _command("error", printable(report.error), file=report.path, title="opcheck")
        for report in reports
        if report.error
    )
    found = (
        _command(
            _COMMANDS[note.severity],
            "\n".join(note.lines),
            file=Path(note.path).as_posix(),
            line=note.line,
            col=note.column,
            title=f"opcheck {note.rule}",
        )
        for note in annotate(reports)
    )
    return "".join((*unreadable, *found))
