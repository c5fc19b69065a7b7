"""Parses code as it is being typed: with IPython's magics, and with syntax errors.

A script is parsed in chunks, one for each cell and top-level definition. An edit then costs one chunk's
parsing, and an error stays inside its chunk. A chunk's tree counts lines from the chunk's start, so it
still serves when lines are added above it.
"""

from __future__ import annotations

import ast
import keyword
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from lsp_server.lint.script import Script

#: Stands in for a shell command: `SHELL(command, number of lines)`.
SHELL = "__opcheck_shell__"
#: Stands in for a statement that cannot be read, and takes the names that it mentions.
UNREAD = "__opcheck_unread__"

_MAX_REPAIRS = 20
_STRING = (
    r'"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*"""'
    r"|'''[^'\\]*(?:(?:\\[\s\S]|'(?!''))[^'\\]*)*'''"
    r'|"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"'
    r"|'[^'\\\n]*(?:\\[\s\S][^'\\\n]*)*'"
)
_OUTLINE = re.compile(rf"{_STRING}|#[^\n]*|\n(?=@|def |class |async def )")
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|\\\n|[][(){{}}\n]")
_MAGIC = re.compile(
    r"^([ \t]*)(?:([\w.]+(?:, *[\w.]+)*) *= *)?(!!?|%)(?!=)(.*)|^[ \t]*(?:[\w.?*]*\?|\?[\w.?*]+)$", re.M
)
#: IPython takes these without their `%` in a cell of one line.
_AUTOMAGIC = re.compile(r"(cd|ls|pip|conda|cat|cp|mv|rm|mkdir|run) +[^\s=(]")
PYTHON_CELL_MAGICS = {"opcheck", "time", "timeit", "capture", "prun", "debug"}
_SHELL_CELL_MAGICS = {"bash", "sh", "system", "sx", "!"}
_BLOCK = re.compile(r"\s*(if|elif|else|for|while|with|try|except|finally)\b")


@dataclass(frozen=True)
class Parsed:
    body: tuple[tuple[int, ast.stmt], ...] = ()
    """Each top-level statement, after the number of lines before its chunk."""
    comments: tuple[tuple[int, int], ...] = ()
    """The line and column of each comment that mentions opcheck."""
    errors: tuple[tuple[int, str], ...] = ()
    """The line and the message of each syntax error."""


@lru_cache(maxsize=64)
def parse(script: Script) -> Parsed:
    body: list[tuple[int, ast.stmt]] = []
    comments: list[tuple[int, int]] = []
    errors: list[tuple[int, str]] = []
    for first_line, text in _cells(script):
        starts = [(first_line, 0)]
        line, counted = first_line, 0
        for match in _OUTLINE.finditer(text):
            token, start = match[0], match.start()
            if token == "\n" or (token[0] == "#" and "opcheck" in token):
                line, counted = line + text.count("\n", counted, start), start
                if token != "\n":
                    comments.append((line, start - text.rfind("\n", 0, start) - 1))
                elif text[starts[-1][1]] == "@" and not re.search(
                    r"\n(def|class|async) ", text[starts[-1][1] : start]
                ):
                    continue
                else:
                    starts.append((line + 1, start + 1))
        ends = [offset for _, offset in starts[1:]] + [len(text)]
        for (line, start), end in zip(starts, ends, strict=True):
            statements, error = _parse_chunk(text[start:end])
            body += ((line - 1, statement) for statement in statements)
            errors += [(line + error[0], error[1])] if error else []
    return Parsed(tuple(body), tuple(comments), tuple(errors))


def _cells(script: Script) -> Iterator[tuple[int, str]]:
    if not script.cells:
        yield 1, script.text
    for cell in script.cells:
        lines = list(script.lines[cell.first_line - 1 : cell.last_line])
        first = next((index for index, line in enumerate(lines) if line.strip()), 0)
        code = [index for index, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]
        if len(code) == 1 and _AUTOMAGIC.match(lines[code[0]]):
            lines[code[0]] = "%" + lines[code[0]]
        if not lines[first].startswith("%%"):
            yield cell.first_line, "\n".join(lines)
            continue
        magic, after = [*lines[first][2:].split(), ""][0], lines[first + 1 :]
        if magic in PYTHON_CELL_MAGICS:
            yield cell.first_line + first + 1, "\n".join(after)
        elif magic in _SHELL_CELL_MAGICS:
            yield (
                cell.first_line + first + 1,
                "\n".join("!" + line for line in after).replace("\\\n!", "\\\n"),
            )


@lru_cache(maxsize=2048)
def _parse_chunk(text: str) -> tuple[list[ast.stmt], tuple[int, str] | None]:
    """Its statements, and the line index and message of its first error."""
    if ("!" in text or "%" in text or "?" in text) and _MAGIC.search(text):
        text = _mask_magics(text)
    first_error = None
    for _ in range(_MAX_REPAIRS):
        try:
            return _parse_text(text), first_error
        except SyntaxError as error:
            lines = text.split("\n")
            start = _repair(lines, min(max((error.lineno or 0) - 1, 0), len(lines) - 1), error.msg)
            first_error, text = first_error or (start, error.msg), "\n".join(lines)
        except (ValueError, RecursionError, MemoryError):
            return [], (0, "too deeply nested")
    return [], first_error


def _parse_text(text: str) -> list[ast.stmt]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if text[:1] in (" ", "\t") and text.split("\n", 1)[0].strip()[:1] not in ("", "#"):
            # IPython takes a cell that is indented as a whole.
            return ast.increment_lineno(ast.parse(f"if 1:\n{text}"), -1).body
        return ast.parse(text).body


def _statement_starts(text: str) -> Iterator[tuple[int, re.Match[str] | None]]:
    """The index of each line that is not inside a string, brackets or a magic, and its magic."""
    position = line = 0
    while position <= len(text):
        magic = _MAGIC.match(text, position)
        yield line, magic
        if magic:
            end = re.compile(r"(?<!\\)\n|\Z").search(text, position)
            stop = end.start() if end else len(text)
        else:
            depth, stop = 0, len(text)
            for token in _TOKEN.finditer(text, position):
                if token[0] == "\n" and depth <= 0:
                    stop = token.start()
                    break
                depth += (token[0] in "([{") - (token[0] in ")]}")
        line += text.count("\n", position, stop) + 1
        position = stop + 1


def _mask_magics(text: str) -> str:
    lines = text.split("\n")
    for index, magic in _statement_starts(text):
        if magic is None:
            continue
        indent, assigned, escape, rest = (part or "" for part in magic.groups())
        if re.match(r"time +[^-\s]", rest) and escape == "%" and not assigned and not rest.endswith("\\"):
            lines[index] = lines[index].replace("%time", "if 1:", 1)
            continue
        count = 1
        while rest.endswith("\\") and index + count < len(lines):
            rest = rest[:-1] + " " + lines[index + count]
            lines[index + count] = ""
            count += 1
        if escape.startswith("!"):
            call = f"{SHELL}({rest!r}, {count})"
        elif rest.startswith("cd "):
            call = f"get_ipython().run_line_magic('cd', {rest[3:].strip()!r})"
        else:
            call = f"{UNREAD}()"
        lines[index] = (indent or indentation(lines[index])) + (f"{assigned} = {call}" if assigned else call)
    return "\n".join(lines)


def _repair(lines: list[str], index: int, message: str) -> int:
    """Replaces the statement around a line with a stand-in, and gives the index of its first line."""
    starts = [
        start
        for start, _ in _statement_starts("\n".join(lines[: index + 1]))
        if lines[start].strip()[:1] not in ("", "#")
    ] or [index]
    start = starts[-1]
    lacks_body = message.startswith(("expected an indented block", "expected 'except'"))
    if lacks_body and len(starts) > 1 and not lines[start].rstrip().endswith(":"):
        start = starts[-2]
    indent = indentation(lines[start])
    end = start + 1
    while end < len(lines) and (
        lines[end].strip()[:1] in ("", ")", "]", "}") or len(indentation(lines[end])) > len(indent)
    ):
        end += 1
    has_body = any(line.strip() for line in lines[start + 1 : end])
    if _BLOCK.match(lines[start]) and has_body and UNREAD not in lines[start]:
        lines[start] = f"{indent}if {UNREAD}():"
        return start
    words = re.findall(r"(?<![\w.])[^\W\d]\w*", " ".join(lines[start:end]))
    names = dict.fromkeys(word for word in words if word.isidentifier() and not keyword.iskeyword(word))
    stand_in = "" if UNREAD in names else f"{indent}{UNREAD}({', '.join(names)})"
    lines[start:end] = [stand_in] + [""] * (end - start - 1)
    return start


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
