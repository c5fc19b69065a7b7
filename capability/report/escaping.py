"""Keeps text from a model or a user as text, wherever it is shown."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Iterable

# Control characters, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKDOWN = re.compile(r"([\\`*_\[\]<>|~&$!#@]|:(?=//)|(?<=www)\.)")


def printable(text: str) -> str:
    """One line with no terminal escapes."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def markdown(text: str) -> str:
    """Safe inside a line or a table's cell."""
    return _MARKDOWN.sub(r"\\\1", printable(text))


def command_line(words: Iterable[str]) -> str:
    """A command to paste into this platform's shell."""
    return subprocess.list2cmdline(list(words)) if os.name == "nt" else shlex.join(words)
