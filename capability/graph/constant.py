"""A constant's data, left where it is stored until somebody asks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from capability.graph import dtypes
from capability.graph.source import Source

#: The most elements that `Constant.array` holds, and that constant folding computes.
SMALL = 16_384
CHUNK_BYTES = 1 << 20


class ByteSpan(Struct, frozen=True):
    """Little-endian elements, back to back."""

    source: Source
    offset: int
    length: int


class Constant(Struct, frozen=True, eq=False, dict=True):
    dtype: str
    shape: tuple[int, ...]
    stored: NDArray[Any] | ByteSpan | None
    """None where the data cannot be had: a missing external file, or a packed or sparse encoding."""
    sparse: bool = False
    varints: bool = False
    """ONNX: the file lists the elements in one of the integer fields, such as `int32_data`, not as bytes."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def array(self) -> NDArray[Any] | None:
        """The values of a small constant. bfloat16 comes as float32."""
        return self.stored if isinstance(self.stored, np.ndarray) else self._fetched

    @cached_property
    def _fetched(self) -> NDArray[Any] | None:
        if self.size > SMALL:
            return None
        parts = (
            [np.zeros(0, self.dtype)] if not self.size and self.dtype in dtypes.NUMPY else [*self.chunks()]
        )
        try:
            (flat,) = parts
            return flat.reshape(self.shape) if flat.size == self.size else None
        except ValueError:
            # A damaged file can state a shape that numpy cannot hold.
            return None

    def chunks(self) -> Iterator[NDArray[Any]]:
        """All the values, flat, a megabyte at a time."""
        if isinstance(self.stored, np.ndarray):
            yield self.stored.reshape(-1)
            return
        if self.stored is None or self.dtype not in dtypes.NUMPY | dtypes.FLOATS:
            return
        element = np.dtype("uint16" if self.dtype == "bfloat16" else self.dtype).newbyteorder("<")
        with self.stored.source.open() as stream:
            stream.seek(self.stored.offset)
            left = min(self.stored.length, self.size * element.itemsize)
            while left > 0 and (raw := stream.read(min(left, CHUNK_BYTES))):
                left -= len(raw)
                chunk = np.frombuffer(raw, element, len(raw) // element.itemsize)
                yield (chunk.astype(np.uint32) << 16).view(np.float32) if self.dtype == "bfloat16" else chunk

    @cached_property
    def extreme(self) -> float | None:
        """The finite value that is furthest from zero, or None if there is none."""
        furthest: float | None = None
        for chunk in self.chunks():
            if chunk.size == 0 or chunk.dtype.kind not in "fiu":
                continue
            ends = float(chunk.min()), float(chunk.max())
            if not all(map(math.isfinite, ends)):
                finite = chunk[np.isfinite(chunk)]
                if finite.size == 0:
                    continue
                ends = float(finite.min()), float(finite.max())
            furthest = max(*ends, furthest or 0.0, key=abs)
        return furthest
