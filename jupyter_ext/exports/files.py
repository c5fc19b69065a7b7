"""Finds the models that a cell wrote where no hook sees it: from a subprocess."""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from capability.project import OTHERS_FOLDERS
from capability.report.locations import shown_path
from jupyter_ext.exports.hooks import SUFFIXES

_EXPORTING = re.compile(r"onnx|tflite|litert|export|convert", re.IGNORECASE)
#: The search may start in a home folder or on a network drive.
_MOST_ENTRIES = 5000
_MOST_SECONDS = 0.1

#: File systems round their times, and their clock lags a little.
_SLACK = 0.05


def is_temporary(path: Path) -> bool:
    """In a folder such as Optimum exports into, which goes when its owner does."""
    home = Path(tempfile.gettempdir())
    inside = path.relative_to(home).parts if path.is_relative_to(home) else ("",)
    return bool(re.fullmatch(r"tmp\w{8}.*", inside[0])) and not path.is_relative_to(Path.cwd())


def name_of_file(path: Path) -> str:
    return f"{path.name} (temporary)" if is_temporary(path) else shown_path(path)


def may_export(commands: Sequence[str], cell: str, namespace: Mapping[str, object]) -> bool:
    """Whether a cell's processes, or the scripts that they run, speak of exporting.

    Otherwise a new file is someone else's, such as another notebook's.
    """
    values = (namespace.get(name) for name in _names_in(cell))
    said = " ".join([*commands, cell[:20_000], *(str(value) for value in values if _is_pathlike(value))])
    texts = [re.sub(r"\b(pip|conda|mamba|apt\S*) install\b.*", "", said)]
    for script in list(dict.fromkeys(re.findall(r"[^\s\"'=(),]+\.(?:py|sh)\b", said)))[:8]:
        with suppress(OSError, ValueError):
            if Path(script).is_file():
                with Path(script).open(encoding="utf-8", errors="replace") as stream:
                    texts.append(stream.read(1 << 18))
    return bool(commands) and any(map(_EXPORTING.search, texts))


def _names_in(cell: str) -> Iterable[str]:
    return dict.fromkeys(re.findall(r"[^\W\d]\w*", cell[:20_000]))


def _is_pathlike(value: object) -> bool:
    return (type(value) is str and 1 < len(value) < 1024) or issubclass(type(value), Path)


def written_since(start: float, cell: str, namespace: Mapping[str, object]) -> list[Path]:
    """In the working folder and in the places that the cell names, oldest first."""
    now = time.time()
    changes: dict[Path, float] = {}
    for path in _models_in([*_named(cell, namespace), Path.cwd()]):
        with suppress(OSError, ValueError):
            status = path.stat()
            changes[path] = max(status.st_mtime, status.st_ctime)
    return sorted(
        (path for path, when in changes.items() if start - _SLACK <= when <= now + 2), key=changes.__getitem__
    )


def _named(cell: str, namespace: Mapping[str, object]) -> Iterator[Path]:
    cell = cell[:20_000]
    words = [
        word for match in re.findall(r"\"([^\"\n]+)\"|'([^'\n]+)'|([^\s\"'=(),]+)", cell) for word in match
    ]
    paths = [
        word
        for word in words
        if re.match(r"(~|\.\.|[A-Za-z]:)?[/\\]\w", word) or word.lower().endswith(SUFFIXES)
    ]
    paths += (str(value) for name in _names_in(cell) if _is_pathlike(value := namespace.get(name)))
    for text in list(dict.fromkeys(paths))[:50]:
        yield Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 - never raises


def _models_in(roots: list[Path]) -> Iterator[Path]:
    yield from (root for root in roots if root.name.lower().endswith(SUFFIXES))
    folders, left, deadline = deque(dict.fromkeys(roots)), _MOST_ENTRIES, time.monotonic() + _MOST_SECONDS
    for_sure = len(folders)
    while folders and (for_sure > 0 or (left > 0 and time.monotonic() < deadline)):
        for_sure -= 1
        with suppress(OSError, ValueError), os.scandir(folders.popleft()) as entries:
            for _, entry in zip(range(_MOST_ENTRIES), entries, strict=False):
                left -= 1
                if entry.name.startswith(".") or entry.name in OTHERS_FOLDERS:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(Path(entry.path))
                elif entry.name.lower().endswith(SUFFIXES):
                    yield Path(entry.path)
