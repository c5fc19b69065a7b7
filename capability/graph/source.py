"""Random access to a model's bytes, on disk or in memory."""

from __future__ import annotations

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO


@dataclass(frozen=True)
class Source:
    """A file, or bytes that stand for one.

    Files are read with plain reads, because pages touched through mmap count as resident memory, and are
    not held open, because Windows would then refuse the next export to the same path.
    """

    path: Path | None = None
    content: bytes | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        if self.content is not None:
            return len(self.content)
        assert self.path is not None
        return self.path.stat().st_size

    def open(self) -> BinaryIO:
        if self.content is not None:
            return io.BytesIO(self.content)
        assert self.path is not None
        return self.path.open("rb")

    def read(self, offset: int = 0, length: int = -1) -> bytes:
        with self.open() as stream:
            stream.seek(offset)
            return stream.read(length)
