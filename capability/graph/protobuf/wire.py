"""Walks protobuf's wire format with plain reads, so that large fields can be stepped over."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO

from msgspec import Struct

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5

_LONGEST_HEAD = 20
_WINDOW = 4096


class WireError(ValueError):
    """The bytes are not a protobuf message."""


class TruncatedError(WireError):
    """A field runs past the end of its message."""


class Field(Struct, frozen=True, gc=False):
    number: int
    kind: int
    start: int
    """Where its tag starts."""
    offset: int
    """Where its payload starts."""
    end: int
    value: int
    """A varint's value, or the payload's length."""


def decode_varint(data: bytes, position: int) -> tuple[int, int]:
    """The number, and the position after it."""
    value = shift = 0
    while position < len(data):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7
        if shift > 63:
            raise WireError("a number is too long")
    raise TruncatedError("a number is cut short")


def encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(encoded) + bytes([value])


def encode_field(number: int, payload: bytes) -> bytes:
    return encode_varint(number << 3 | BYTES) + encode_varint(len(payload)) + payload


def fields(stream: BinaryIO, start: int, end: int) -> Iterator[Field]:
    """The fields of the message between two positions. The caller may move the stream between them."""
    window, base = b"", start
    while start < end:
        if (at := start - base) + _LONGEST_HEAD > len(window):
            stream.seek(start)
            window, base, at = stream.read(_WINDOW), start, 0
        if (
            at + 1 < len(window)
            and 8 < (tag := window[at]) < 0x80
            and tag & 7 == BYTES
            and window[at + 1] < 0x80
        ):
            # Most fields are short ones with low numbers.
            if (following := start + 2 + window[at + 1]) > end:
                raise TruncatedError("a field is cut short")
            yield Field(tag >> 3, BYTES, start, start + 2, following, window[at + 1])
            start = following
            continue
        head = window[at : at + _LONGEST_HEAD]
        tag, used = decode_varint(head, 0)
        kind = tag & 7
        if tag < 8 or kind not in (VARINT, FIXED64, BYTES, FIXED32):
            raise WireError("a field has no valid tag")
        if kind == VARINT:
            value, after = decode_varint(head, used)
            length = after - used
        elif kind == BYTES:
            value, used = decode_varint(head, used)
            length = value
        else:
            value = length = 8 if kind == FIXED64 else 4
        following = start + used + length
        if following > end:
            raise TruncatedError("a field is cut short")
        yield Field(tag >> 3, kind, start, start + used, following, value)
        start = following


def read_range(stream: BinaryIO, start: int, end: int) -> bytes:
    stream.seek(start)
    return stream.read(end - start)
