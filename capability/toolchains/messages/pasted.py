"""Undo what terminals, loggers, notebooks and web pages do to a log."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from capability.toolchains import logs

#: Longer lines are cut into pieces, which bounds what a pattern can spend on one.
LONGEST_LINE = 2000
WRAP_WIDTHS = range(40, 251)
USUAL_WIDTHS = (79, 80, 100, 120, 132)
#: What was wrapped was copied from a screen, and is short.
LONGEST_WRAPPED = 1 << 17

# The escape character is often lost or spelled out.
_COLOUR = re.compile(
    r"(?:\x1b|\\(?:x1[bB]|u001[bB]|033|e)|\^\[|[←␛\ufffd])\[[\d;]*[A-Za-z]|\[\d{1,2}(?:;\d{1,3}){0,5}m(?![a-z]{0,2}\])"
)
_ESCAPE = re.compile(r"""\\(["'\\/ntr])""")
_ESCAPES = {"n": "\n", "t": " ", "r": ""}
_WINDOWS_PATH = re.compile(r"\b[A-Z]:\\(?![\\n])|\w\\(?![ntrux])\w")
_SPELLINGS = {
    "&quot;": '"', "&#39;": "'", "&#x27;": "'", "&lt;": "<", "&gt;": ">", "&amp;": "&",
    "<b>": "", "</b>": "", "&lt;b&gt;": "", "&lt;/b&gt;": "", "<br>": "\n", "<br/>": "\n",
    "\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'", "\u2192": "->",
    "\\_": "_", "\\[": "[", "\\]": "]", "**": "",
}  # fmt: skip
_SPELLING = re.compile("|".join(map(re.escape, sorted(_SPELLINGS, key=len, reverse=True))))
_FRAME = re.compile(r"^(?:> ?)+|^(?:```|~~~)[\w-]*\s*$|```|^[│┃] ?| {0,250}[│┃]$")
_START = re.compile(r"\[|[A-Z][a-z]+ [a-z(]|[A-Z]{4,}:|\w+Error: ")
_TIME = r"(?:\d{2,4}[-/]){1,2}\d{2,4}[ T-]\d\d:\d\d:\d\d[.,]?\d*Z?"
_PREFIX = re.compile(
    r"^(?:\s*(?:"
    + "|".join(
        (
            rf"\[?(?:{_TIME}|\d\d:\d\d:\d\d[.,]?\d*)\]?(?::| ->| -)?(?=\s|$)",
            # Android's logcat, in its three layouts.
            r"\d+ +\d+ [VDIWEF] [^:]{1,40}:",
            r"(?:\d+-\d+/\S+ )?[VDIWEF]/[\w.-]+ *(?:\( *\d+\))?:",
            r"\d+-\d+ +\S+ +\S+ +[VDIWEF]\b",
            # Docker, Compose, torchrun, pytest, the journal and the kernel.
            r"#\d+ \d+\.\d+|[\w.-]+[-_]\d+ +\||\[rank\d+\]:|E(?=   )",
            r"[A-Z][a-z]{2} +\d+ [\d:]{8} \S+ [^\s:]+:|\[ *\d+\.\d+\]",
        )
    )
    + "))+"
)


@dataclass(frozen=True)
class Reading:
    text: str
    likely: bool
    """Whether to take it over an earlier reading that is as good."""


def unescape(log: str) -> str:
    """With plain line breaks and characters, and no colours or frames."""
    lines = []
    for line in _COLOUR.sub("", log).splitlines():
        # A log that was printed as a string: by JSON, a notebook file, or repr().
        if ("\\n" in line or '\\"' in line) and not _WINDOWS_PATH.search(line):
            line = _ESCAPE.sub(lambda escape: _ESCAPES.get(escape[1], escape[1]), line)
        line = _SPELLING.sub(lambda spelling: _SPELLINGS[spelling[0]], line)
        lines.append(_FRAME.sub("", line))
    return "\n".join(lines)


def unwrappings(log: str) -> list[Reading]:
    """The log as it is, and as it would be if it was wrapped at its width: anywhere, or between words."""
    readings = [Reading(log, likely=True)]
    lines = log.split("\n")
    width = max(map(len, lines))
    if len(log) <= LONGEST_WRAPPED and width in WRAP_WIDTHS:
        cut = _joined(lines, "", lambda line, _: len(line) == width)
        filled = _joined(lines, " ", lambda line, rest: len(f"{line} {rest.partition(' ')[0]}") > width)
        # A line may just happen to be that long, and then the next one starts like a line.
        rests = [rest for line, rest in pairwise(lines) if len(line) == width]
        is_likely = width in USUAL_WIDTHS and not all(map(_START.match, rests))
        readings += [Reading(cut, likely=is_likely), Reading(filled, likely=False)]
    return [each for position, each in enumerate(readings) if not position or each.text != log]


def _joined(lines: list[str], glue: str, goes_on: Callable[[str, str], bool]) -> str:
    breaks = (glue if goes_on(line, rest) else "\n" for line, rest in pairwise(lines))
    return "".join(line + next(breaks, "") for line in lines)


def tidy_log(log: str) -> str:
    """Without empty lines, loggers' prefixes, and all that `logs.tidy` takes out."""
    pieces = (piece for line in log.split("\n") for piece in _pieces(line))
    return "\n".join(filter(None, (logs.tidy(_PREFIX.sub("", piece)) for piece in pieces)))


def _pieces(line: str) -> Iterator[str]:
    start = 0
    while len(line) - start > LONGEST_LINE:
        end = start + LONGEST_LINE
        end = max(line.rfind(" ", end - LONGEST_LINE // 2, end), 0) or end
        yield line[start:end]
        start = end
    yield line[start:]
