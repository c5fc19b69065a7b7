"""How a format is told from the others."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from itertools import islice

import webencodings
from msgspec import Struct

from capability.graph.protobuf import wire
from capability.graph.source import Source

_HEAD_BYTES = 65_536


class Likeness(IntEnum):
    NONE = 0
    FIELDS = 1
    TEXT = 2
    START = 3
    SIGNATURE = 4
    """Only this wins over the marks of files that are no models."""


class Head:
    """The start of a file."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.start = source.read(0, _HEAD_BYTES)
        self.suffix = source.path.suffix.lower() if source.path else ""

    @cached_property
    def text(self) -> str:
        """Empty for a binary file."""
        text: str = webencodings.decode(self.start, "utf-8")[0]
        return "" if "\0" in text[:1024] else text

    def has_block(self, name: str) -> bool:
        """As protobuf's text format writes one. `name` is a pattern."""
        return bool(re.search(rf"(^|\r)[ \t]*{name}[ \t]*:?\s*\{{", self.text, re.MULTILINE))

    def messages(self) -> Iterator[tuple[int, int, bytes]]:
        """As binary protobuf: the number, size and first byte of the first few fields that have a size."""
        with suppress(wire.WireError), self.source.open() as stream:
            for field in islice(wire.fields(stream, 0, self.source.size), 16):
                if field.kind == wire.BYTES and field.value:
                    yield field.number, field.value, wire.read_range(stream, field.offset, field.offset + 1)


class Format(Struct, frozen=True):
    title: str
    rank: int
    """Its place in lists, and among formats that a file is equally like."""
    likeness: Callable[[Head], Likeness]
    suffixes: tuple[str, ...] = ()
    shared_suffixes: tuple[str, ...] = ()
    """Other things go by these too, so in a folder such a file counts only if it is a model."""
