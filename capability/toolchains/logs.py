"""Boil what a toolchain printed down to its reason: one line, the same on every machine."""

from __future__ import annotations

import re
from pathlib import Path

MAX_LENGTH = 400


def summarise(log: str, model: Path, error: str = "") -> str:
    lines = [
        line for line in log.splitlines() if re.search("(?i)error|fail|support|warning|assert|reason", line)
    ]
    text = " ".join(dict.fromkeys([*error.splitlines(), *lines])).replace(str(model), "MODEL")
    text = re.sub(r"(?:[A-Za-z]:)?(?:[\\/][\w.+-]+){2,}", "", text)
    return " ".join(text.split())[:MAX_LENGTH]


def refused_ops(log: str) -> list[str]:
    """The operators that LiteRT's GPU accelerator lists as not supported."""
    return re.findall(r"(?m)^([A-Z][A-Z0-9_]+): ", log.partition("not supported by GPU delegate")[2])
