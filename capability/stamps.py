"""What tells that a file has changed."""

from __future__ import annotations

import stat
from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    modified: float
    size: int
    touched: int
    """Unlike `modified`, it moves when a copy that keeps its time takes the file's place."""


def stamp_of(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return (
        Stamp(status.st_mtime, status.st_size, status.st_ctime_ns) if stat.S_ISREG(status.st_mode) else None
    )
