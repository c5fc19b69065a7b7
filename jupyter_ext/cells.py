"""From a frame in a model's trace to the cell and line that the user sees."""

from __future__ import annotations

import linecache
import re
from typing import Any

from capability.graph.frames import Frame
from capability.report.locations import FileLocator
from capability.report.model import Location


class CellLocator:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._in_files = FileLocator()

    def __call__(self, frame: Frame) -> Location:
        label = self._shell.compile.format_code_name(frame.path)
        count = re.search(r"\d+", label[1]) if label else None
        if count is None:
            return self._in_files(frame)
        text = frame.text or linecache.getline(frame.path, frame.line).strip()
        history = self._shell.history_manager.input_hist_raw
        # The compiled code lacks the cell's leading blank lines and any `%%` line, so the line can only be
        # further down. A cell magic's body is filed under the next cell's number.
        for cell in (int(count[0]), int(count[0]) - 1):
            lines = history[cell].split("\n") if 0 < cell < len(history) else []
            skipped = next(
                (i for i, line in enumerate(lines) if line.strip() and not line.startswith("%%")), 0
            )
            for number, line in enumerate(lines[frame.line + skipped - 1 :], frame.line + skipped):
                if line.strip() == text:
                    column = len(line) - len(line.lstrip()) + 1
                    return Location(path=None, cell=cell, line=number, column=column, text=text)
        return Location(path=None, cell=int(count[0]), line=frame.line, text=text)
