"""Reads an ONNX file without its weights.

A large tensor's data is replaced by an `external_data` entry that says where in the file it lies.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, islice
from operator import attrgetter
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
_GRAPH, _NODE, _INITIALIZER = 7, 1, 5
_TAG = attrgetter("number", "kind")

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
        self.graphs: list[bytes] = []
        self.count = 0

    def add(self, entries: bytes, count: int) -> None:
        self.graphs.append(entries)
        self.count += count


def read_skeleton(source: Source) -> bytes:
    with source.open() as stream:
        return _strip(stream, 0, source.size, "model", 0)


def read_in_batches(source: Source) -> Skeleton:
    batches, parts = {_NODE: Batches(), _INITIALIZER: Batches()}, []
    with source.open() as stream:
        for (number, kind), run in groupby(_fields(stream, 0, source.size, is_inner=False), _TAG):
            if (number, kind) == (_GRAPH, wire.BYTES):
                parts += [wire.encode_field(_GRAPH, _taken_apart(stream, graph, batches)) for graph in run]
            else:
                parts.append(_joined(stream, run, "model", 0))
    return Skeleton(b"".join(parts), batches[_NODE], batches[_INITIALIZER])


def _taken_apart(stream: BinaryIO, graph: wire.Field, batches: Mapping[int, Batches]) -> bytes:
    """What is left of it."""
    parts = []
    for (number, _), run in groupby(_fields(stream, graph.offset, graph.end, is_inner=True), _TAG):
        while some := list(islice(run, _BATCH)):
            if number in batches:
                batches[number].add(_joined(stream, some, "graph", 1), len(some))
            else:
                parts.append(_joined(stream, some, "graph", 1))
    return b"".join(parts)


def _strip(stream: BinaryIO, start: int, end: int, message: str, depth: int) -> bytes:
    if depth > 3 * MAX_NESTING + 6:
        raise wire.WireError(f"subgraphs are nested more than {MAX_NESTING} deep")
    return _joined(stream, _fields(stream, start, end, is_inner=depth > 0), message, depth)


def _joined(stream: BinaryIO, fields: Iterable[wire.Field], message: str, depth: int) -> bytes:
    """Of fields that follow one another."""
    parts: list[bytes] = []
    copied = end = -1
    for field in fields:
        copied, end = field.start if copied < 0 else copied, field.end
        if field.value > _KEPT_TENSOR_BYTES and (stand_in := _stand_in(stream, field, message, depth)):
            parts += wire.read_range(stream, copied, field.start), stand_in
            copied = end
    return b"".join((*parts, wire.read_range(stream, copied, end))) if end > 0 else b""


def _stand_in(stream: BinaryIO, field: wire.Field, message: str, depth: int) -> bytes | None:
    if field.kind != wire.BYTES:
        return None
    child = _CHILDREN[message].get(field.number)
    if child == "tensor" or (child and field.value > _KEPT_MESSAGE_BYTES):
        return wire.encode_field(field.number, _strip(stream, field.offset, field.end, child, depth + 1))
    if message == "tensor" and field.number in _FLAT_DATA:
        return _span(f"{field.offset},{field.value}")
    if message == "tensor" and field.number in _ENCODED_DATA and field.value > 10 * SMALL:
        return _span("")
    return None


def _fields(stream: BinaryIO, start: int, end: int, *, is_inner: bool) -> Iterator[wire.Field]:
    fields = wire.fields(stream, start, end)
    try:
        yield from islice(fields, 4 * MAX_NODES)
        if next(fields, None):
            raise wire.WireError(f"it has more than {MAX_NODES:,} nodes, tensors or fields")
    except wire.TruncatedError:
        if not is_inner:
            raise
        raise wire.WireError("it is damaged, as a field runs past the end of its message") from None


def _span(place: str) -> bytes:
    entry = wire.encode_field(1, SPAN_KEY.encode()) + wire.encode_field(2, place.encode())
    return wire.encode_field(_EXTERNAL_DATA, entry)
