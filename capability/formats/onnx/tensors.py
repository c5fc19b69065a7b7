"""ONNX tensors as Constants, wherever their data is."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from capability.formats.onnx.skeleton import SPAN_KEY
from capability.graph import dtypes
from capability.graph.constant import ByteSpan, Constant
from capability.graph.external import DataError, ExternalTensor, Fault, find_data, named_path
from capability.graph.source import Source
from capability.stamps import Stamp, stamp_of

DTYPE_NAMES: dict[int, str] = {
    code: {"FLOAT": "float32", "DOUBLE": "float64"}.get(name, name.lower())
    for name, code in onnx.TensorProto.DataType.items()
    if code
}
DTYPE_CODES = {name: code for code, name in DTYPE_NAMES.items()}
_ITEM_BYTES = {name: np.dtype(name).itemsize for name in dtypes.NUMPY} | {"bfloat16": 2}
#: The 16-bit floats are stored as their bits.
_ELEMENTS = {
    name: np.dtype("uint16" if name.endswith("float16") else name).newbyteorder("<")
    for name in dtypes.NUMPY | dtypes.FLOATS
    if not name.startswith("complex")
}


def dtype_name(code: int) -> str | None:
    return DTYPE_NAMES.get(code)


def constant_of(array: NDArray[Any], dtype: str | None = None) -> Constant:
    return Constant(dtype or str(array.dtype), array.shape, array)


def sparse_constant(tensor: onnx.SparseTensorProto) -> Constant:
    shape = tuple(max(size, 0) for size in tensor.dims)
    return Constant(dtype_name(tensor.values.data_type) or "", shape, None, sparse=True)


class TensorStore:
    """Finds the data of one model's tensors, and notes the ones that it cannot."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._files: dict[str, tuple[Source, int] | Fault] = {}
        self._shapes: dict[tuple[int, ...], tuple[int, ...]] = {}
        self.external: list[ExternalTensor] = []
        self.data_files: dict[Path, Stamp | None] = {}
        self.unreadable: dict[tuple[str, Fault], list[str]] = {}
        """By location and fault, the tensors whose external data was not read."""
        self.malformed: list[str] = []

    @property
    def external_bytes(self) -> int:
        absent = (each for each in self.external if isinstance(self._files[each.location], str))
        present = (found[1] for found in self._files.values() if not isinstance(found, str))
        return sum(present) + sum(max(each.length, each.needed) for each in absent)

    def constant(self, tensor: onnx.TensorProto, name: str, *, in_node: bool = False) -> Constant:
        dtype, shape = DTYPE_NAMES.get(tensor.data_type, ""), tuple(tensor.dims[:])
        shape = self._shapes.setdefault(shape, shape)
        if shape and min(shape) < 0:
            self.malformed.append(name)
            return Constant(dtype, tuple(max(size, 0) for size in shape), None)
        entries = {entry.key: entry.value for entry in tensor.external_data[:]}
        stored: ByteSpan | NDArray[Any] | None
        try:
            needed = math.prod(shape) * _ITEM_BYTES.get(dtype, 0)
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                stored = self._external(entries, name, needed, in_node)
            elif SPAN_KEY in entries:
                stored = (
                    ByteSpan(self._source, *map(int, entries[SPAN_KEY].split(",")))
                    if entries[SPAN_KEY]
                    else None
                )
            else:
                stored = _inline(tensor, dtype, shape)
            if isinstance(stored, ByteSpan) and (stored.offset < 0 or stored.length < needed):
                raise ValueError
        except (ValueError, TypeError, OverflowError):
            self.malformed.append(name)
            stored = None
        varints = (
            bool(tensor.int32_data or tensor.int64_data or tensor.uint64_data) or entries.get(SPAN_KEY) == ""
        )
        return Constant(dtype, shape, stored, varints=varints)

    def _external(self, entries: dict[str, str], name: str, needed: int, in_node: bool) -> ByteSpan | None:
        location = str(entries.get("location", ""))
        if location not in self._files:
            self._files[location] = self._open(location)
        found = self._files[location]
        offset = int(entries.get("offset") or 0)
        rest = 0 if isinstance(found, str) else found[1] - offset
        length = int(entries.get("length") or max(rest, needed))
        self.external.append(ExternalTensor(location, offset, length, needed, in_node))
        if not isinstance(found, str) and length <= rest:
            return ByteSpan(found[0], offset, length)
        fault: Fault = found if isinstance(found, str) else "too-short"
        self.unreadable.setdefault((location, fault), []).append(name)
        return None

    def _open(self, location: str) -> tuple[Source, int] | Fault:
        if self._source.path and (named := named_path(self._source.path, location)):
            self.data_files[named] = stamp_of(named)
        try:
            source = Source(find_data(self._source.path, location))
        except DataError as error:
            return error.fault
        return source, source.size


def _inline(tensor: onnx.TensorProto, dtype: str, shape: tuple[int, ...]) -> NDArray[Any] | None:
    if (element := _ELEMENTS.get(dtype)) is None:
        return None
    if tensor.HasField("raw_data"):
        raw = tensor.raw_data
        if len(raw) != math.prod(shape) * element.itemsize:
            raise ValueError
        array = np.ndarray(shape, element, raw)
    else:
        field = tensor.float_data or tensor.double_data or tensor.int64_data or tensor.uint64_data
        with np.errstate(all="ignore"):
            listed = np.array(list(field or tensor.int32_data), None if element.kind != "u" else np.uint64)
            array = listed.astype(element).reshape(shape)
    if dtype.endswith("float16"):
        array = (
            array.view(np.float16) if dtype == "float16" else (array.astype(np.uint32) << 16).view(np.float32)
        )
    return array
