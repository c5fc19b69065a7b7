"""The text of a script or a notebook, and places in it."""

from __future__ import annotations

import ast
import bisect
import io
import json
import re
import tokenize
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from capability.errors import OpcheckError
from capability.report.locations import shown_path
from capability.report.model import Location
from capability.stamps import Stamp, stamp_of

CODE_SUFFIXES = (".py", ".ipynb")
MAX_SOURCE_BYTES = 8 << 20
#: A notebook's outputs can be far larger than its code.
MAX_NOTEBOOK_BYTES = 512 << 20

_LINE_END = re.compile(r"\r\n|\r|\n")
_UNPARSABLE = re.compile("[\0\ud800-\udfff]")


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, breaks only where Python and editors do."""
    return _LINE_END.split(text) if "\r" in text else text.split("\n")


class Span(NamedTuple):
    """Lines count from 1 through all the cells. Columns count characters from 0."""

    line: int
    column: int
    end_line: int
    end_column: int


class Cell(NamedTuple):
    number: int
    """Its position in the notebook, from 1, with Markdown cells counted."""
    first_line: int
    last_line: int


@dataclass(frozen=True, eq=False)
class Script:
    """A Python file, or a notebook's code cells one after another."""

    path: Path | None
    lines: tuple[str, ...]
    cells: tuple[Cell, ...] = ()

    @classmethod
    def of_text(cls, path: Path | None, text: str) -> Script:
        return cls(path, _lines(text))

    @classmethod
    def of_cells(cls, path: Path | None, sources: Iterable[tuple[int, str]]) -> Script:
        lines: list[str] = []
        cells = []
        for number, text in sources:
            first = len(lines) + 1
            lines += _lines(text)
            cells.append(Cell(number, first, len(lines)))
        return cls(path, tuple(lines), tuple(cells))

    @cached_property
    def text(self) -> str:
        return "\n".join(self.lines)

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def cell_at(self, line: int) -> Cell | None:
        index = bisect.bisect_right(self.cells, line, key=lambda cell: cell.first_line)
        return self.cells[index - 1] if index else None

    def whole_line(self, number: int) -> Span:
        text = self.line(number)
        return Span(number, len(text) - len(text.lstrip()), number, len(text.rstrip()))

    def span_of(self, node: ast.AST, shift: int) -> Span:
        assert isinstance(node, ast.expr | ast.stmt | ast.keyword)
        line, end_line = node.lineno + shift, (node.end_lineno or node.lineno) + shift
        return Span(
            line,
            self._column(line, node.col_offset),
            end_line,
            self._column(end_line, node.end_col_offset or 0),
        )

    def _column(self, line: int, utf8_offset: int) -> int:
        return len(self.line(line).encode()[:utf8_offset].decode(errors="ignore"))


def _lines(text: str) -> tuple[str, ...]:
    # One character for one, so that columns stay as the editor has them.
    if "\0" in text or not text.isascii():
        text = _UNPARSABLE.sub("\ufffd", text.removeprefix("\ufeff"))
    return tuple(split_lines(text))


class Place(Struct, frozen=True):
    """A piece of a script. Most are never shown, so a node's span is worked out only on demand."""

    script: Script
    at: ast.AST | Span
    shift: int = 0
    """How many lines come before the chunk that a node was parsed in."""

    @property
    def span(self) -> Span:
        return self.at if isinstance(self.at, Span) else self.script.span_of(self.at, self.shift)

    @property
    def text(self) -> str:
        line, column, end_line, end_column = self.span
        lines = list(self.script.lines[line - 1 : end_line]) or [""]
        lines[-1] = lines[-1][:end_column]
        return "\n".join(lines)[column:]

    @property
    def location(self) -> Location:
        span = self.span
        cell = self.script.cell_at(span.line)
        return Location(
            path=shown_path(self.script.path) if self.script.path else None,
            cell=cell.number if cell else None,
            line=span.line - cell.first_line + 1 if cell else span.line,
            column=span.column + 1,
            text=self.script.line(span.line).strip(),
        )

    @property
    def head(self) -> Place:
        """Of a call, without its arguments."""
        return self.to(self.at.func) if isinstance(self.at, ast.Call) else self

    @property
    def receiver(self) -> Place | None:
        """`converter` in `converter.convert`."""
        return self.to(self.at.value) if isinstance(self.at, ast.Attribute) else None

    def to(self, at: ast.AST | Span) -> Place:
        return Place(self.script, at, self.shift)

    def search(self, pattern: str) -> Place | None:
        """The first match inside this place that lies on one line."""
        line, column, end_line, end_column = self.span
        for number in range(line, end_line + 1):
            text = self.script.line(number)
            start, end = column if number == line else 0, end_column if number == end_line else len(text)
            if match := re.compile(pattern).search(text, start, end):
                return self.to(Span(number, match.start(), number, match.end()))
        return None


def load_script(path: Path) -> Script | None:
    """A file that another refers to, or None if it cannot be read. It is kept until it changes."""
    stamp = stamp_of(path)
    return _cached_script(path, stamp) if stamp else None


@lru_cache(maxsize=256)
def _cached_script(path: Path, stamp: Stamp) -> Script | None:
    try:
        return read_script(path)
    except OpcheckError:
        return None


def read_script(path: Path) -> Script:
    is_notebook = path.suffix.lower() == ".ipynb"
    limit = MAX_NOTEBOOK_BYTES if is_notebook else MAX_SOURCE_BYTES
    try:
        if path.exists() and not path.is_file():
            raise OpcheckError("not a regular file")
        if path.stat().st_size > limit:
            raise OpcheckError(f"larger than the limit of {limit >> 20} MB")
        data = path.read_bytes()
    except OSError as error:
        raise OpcheckError((error.strerror or str(error)).lower()) from None
    if data.startswith(b"version https://git-lfs"):
        raise OpcheckError("a Git LFS pointer, not the file itself; run `git lfs pull`")
    return _read_notebook(path, data) if is_notebook else Script.of_text(path, _decode(data))


def _decode(data: bytes) -> str:
    if b"\0" in data:
        raise OpcheckError("not Python source: it is binary, or saved as UTF-16, which Python cannot run")
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        return data.decode(encoding)
    except (SyntaxError, UnicodeError, LookupError):
        raise OpcheckError("not in UTF-8, nor in an encoding that its first two lines declare") from None


def _read_notebook(path: Path, data: bytes) -> Script:
    if not data.strip():
        raise OpcheckError("the file is empty")
    try:
        notebook = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise OpcheckError(f"not a notebook: its JSON is broken ({error})") from None
    try:
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        sources = [
            (number, "".join(cell["source"]))
            for number, cell in enumerate(notebook["cells"], 1)
            if cell["cell_type"] == "code" and language.lower().startswith(("python", "ipython"))
        ]
    except (AttributeError, KeyError, TypeError):
        raise OpcheckError("not a notebook of format 4: it has no list of cells with sources") from None
    if sum(len(text) for _, text in sources) > MAX_SOURCE_BYTES:
        raise OpcheckError(f"its code is larger than the limit of {MAX_SOURCE_BYTES >> 20} MB")
    return Script.of_cells(path, sources)
