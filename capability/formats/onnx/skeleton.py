"""Reads an ONNX file without its weights.

A large tensor's data is replaced by an `external_data` entry that says where in the file it lies.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import BinaryIO, NamedTuple

from capability.graph.constant import SMALL
from capability.graph.limits import MAX_NESTING, MAX_NODES
from capability.graph.protobuf import wire
from capability.graph.source import Source

SPAN_KEY = "opcheck:span"

#: For each message, the fields that can lead to a tensor (onnx.proto's numbers).
_CHILDREN = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "function": {7: "node", 11: "attribute"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_FLAT_DATA = (4, 9, 10)  # float_data, raw_data, double_data
_ENCODED_DATA = (5, 7, 11)  # int32_data, int64_data, uint64_data
_EXTERNAL_DATA = 13

_KEPT_TENSOR_BYTES = 1024
_KEPT_MESSAGE_BYTES = 16_384
_BATCH = 1024


class Skeleton(NamedTuple):
    """Protobuf takes several times a message's bytes, so the bulk of a graph is parsed a batch at a time."""

    model: bytes
    """Without the main graph's nodes and initializers."""
    nodes: Batches
    initializers: Batches


class Batches:
    """GraphProtos that each hold some entries of one field."""

    def __init__(self) -> None:
        self.graphs: list[bytearray] = []
        self.count = 0

    def add(self, entry: bytes) -> None:
        if not self.count % _BATCH:
            self.graphs.append(bytearray())
        self.graphs[-1] += entry
        self.count += 1


def read_skeleton(source: Source) -> bytes:
    with source.open() as stream:
        return _strip(stream, 0, source.size, "model", 0, {})


def read_in_batches(source: Source) -> Skeleton:
    nodes, initializers = Batches(), Batches()
    with source.open() as stream:
        return Skeleton(
            _strip(stream, 0, source.size, "model", 0, {1: nodes, 5: initializers}), nodes, initializers
        )


def _strip(
    stream: BinaryIO, start: int, end: int, message: str, depth: int, batches: Mapping[int, Batches]
) -> bytes:
    """`batches` take the fields of those numbers out of the main graph."""
    if depth > 3 * MAX_NESTING + 6:
        raise wire.WireError(f"subgraphs are nested more than {MAX_NESTING} deep")
    parts: list[bytes] = []
    copied = start
    fields = _inner_fields if depth else wire.fields
    for count, (number, kind, first, offset, last, length) in enumerate(fields(stream, start, end)):
        if count > 4 * MAX_NODES:
            raise wire.WireError(f"it has more than {MAX_NODES:,} nodes, tensors or fields")
        if kind != wire.BYTES:
            continue
        child, stand_in = _CHILDREN[message].get(number), None
        if batches and not depth and child == "graph":
            stand_in = wire.encode_field(number, _strip(stream, offset, last, child, 1, batches))
        elif child and length > (_KEPT_TENSOR_BYTES if child == "tensor" else _KEPT_MESSAGE_BYTES):
            stand_in = wire.encode_field(number, _strip(stream, offset, last, child, depth + 1, {}))
        elif message == "tensor" and number in _FLAT_DATA and length > _KEPT_TENSOR_BYTES:
            stand_in = _span(f"{offset},{length}")
        elif message == "tensor" and number in _ENCODED_DATA and length > 10 * SMALL:
            stand_in = _span("")
        if depth and number in batches:
            batches[number].add(stand_in or wire.read_range(stream, first, last))
            stand_in = b""
        if stand_in is not None:
            if stand_in or copied < first:
                parts += wire.read_range(stream, copied, first), stand_in
            copied = last
    parts.append(wire.read_range(stream, copied, end))
    return b"".join(parts)


def _inner_fields(stream: BinaryIO, start: int, end: int) -> Iterator[wire.Field]:
    """The file holds all of this message, so it is not the file that is cut short."""
    try:
        yield from wire.fields(stream, start, end)
    except wire.TruncatedError:
        raise wire.WireError("it is damaged, as a field runs past the end of its message") from None


def _span(place: str) -> bytes:
    entry = wire.encode_field(1, SPAN_KEY.encode()) + wire.encode_field(2, place.encode())
    return wire.encode_field(_EXTERNAL_DATA, entry)
