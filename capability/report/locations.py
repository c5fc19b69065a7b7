"""From a frame in a model's trace to a place in the user's code."""

from __future__ import annotations

import os
import tokenize
from collections.abc import Callable
from pathlib import Path

from capability.graph.frames import Frame
from capability.report.model import Location

Locate = Callable[[Frame], Location | None]

_LARGEST_SOURCE = 8 << 20


def shown_path(path: str | Path) -> str:
    """Relative to the working folder if it is inside it."""
    try:
        return str(Path(path).relative_to(Path.cwd()))
    except (ValueError, OSError):
        return str(path)


def is_remote(path: str) -> bool:
    """On Windows, merely looking at a path that starts with two slashes opens a connection."""
    return path.replace("\\", "/").startswith("//")


class FileLocator:
    """Checks a frame against its file where that is at hand, and follows a line that has moved."""

    def __init__(self) -> None:
        self._files: dict[str, list[str]] = {}

    def __call__(self, frame: Frame) -> Location:
        if frame.path not in self._files:
            self._files[frame.path] = _lines(frame.path)
        lines, number = self._files[frame.path], frame.line
        current = lines[number - 1] if number <= len(lines) else None
        if frame.text is not None and (current or "").strip() != frame.text:
            moved = [i for i, line in enumerate(lines, 1) if line.strip() == frame.text]
            number, current = (moved[0], lines[moved[0] - 1]) if len(moved) == 1 else (number, None)
        return Location(
            path=shown_path(frame.path),
            line=number,
            column=None if current is None else len(current) - len(current.lstrip()) + 1,
            text=frame.text or (current and current.strip()),
        )


def _lines(path: str) -> list[str]:
    # The path comes from the model.
    if not path.endswith(".py") or is_remote(path):
        return []
    try:
        if not os.path.isfile(path) or Path(path).stat().st_size > _LARGEST_SOURCE:  # noqa: PTH113
            return []
        with tokenize.open(path) as stream:
            return stream.read().split("\n")
    except (OSError, SyntaxError, ValueError):
        return []
