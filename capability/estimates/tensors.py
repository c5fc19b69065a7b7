"""The sizes of a graph's tensors, at a batch of 1 where that is open."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping

from capability.graph.dims import Dim
from capability.graph.dtypes import BITS
from capability.graph.model import Graph, Shape, Value

_Kind = tuple[Shape | None, str | None]


class _Table(dict[_Kind, int | None]):
    def __init__(self, sizes: Callable[[Shape | None], tuple[int, ...] | None], float_bits: int) -> None:
        self._sizes, self._float_bits = sizes, float_bits

    def __missing__(self, kind: _Kind) -> int | None:
        shape, dtype = kind
        sizes = self._sizes(shape)
        bits = self._float_bits if dtype == "float32" else BITS.get(dtype or "")
        self[kind] = None if sizes is None or bits is None else -(-math.prod(sizes) * bits // 8)
        return self[kind]


class Sizer:
    def __init__(self, graph: Graph) -> None:
        self._symbols = graph.symbols
        shapes = [value.shape for value in graph.inputs]
        batches = {shape[0] for shape in shapes if shape and len(shape) > 1 and isinstance(shape[0], Dim)}
        self.is_open = any(
            shape is None or any(isinstance(dim, Dim) and dim not in batches for dim in shape)
            for shape in shapes
        )
        """Some other size of an input is dynamic, so that nothing can be said in bytes."""
        self.assumes_a_batch = bool(batches) and not self.is_open
        self._known: dict[Dim, int | None] = dict.fromkeys(batches, 1)
        self._shapes: dict[Shape | None, tuple[int, ...] | None] = {None: None}
        self._tables: dict[int, _Table] = {}

    def shape(self, value: Value) -> tuple[int, ...] | None:
        return self._sizes(value.shape)

    def _sizes(self, shape: Shape | None) -> tuple[int, ...] | None:
        if shape not in self._shapes:
            sizes = tuple(size for size in map(self._size, shape or ()) if size is not None)
            self._shapes[shape] = sizes if len(sizes) == len(shape or ()) else None
        return self._shapes[shape]

    def _size(self, dim: int | Dim) -> int | None:
        if isinstance(dim, int):
            return dim
        if self._symbols:
            return self._symbols.evaluate(dim, self._known)
        return self._known.get(dim) or (dim.default if dim.kind != "data" else None)

    def bytes(self, value: Value) -> int | None:
        return self.table(32)[value.shape, value.dtype]

    def total(self, values: Iterable[Value], *, float_bits: int = 32) -> int:
        """Of those whose sizes are known."""
        table = self.table(float_bits)
        return sum([table[value.shape, value.dtype] or 0 for value in values])

    def table(self, float_bits: int) -> Mapping[_Kind, int | None]:
        """The bytes by shape and type. `float_bits` is what a float32 is held in."""
        if float_bits not in self._tables:
            self._tables[float_bits] = _Table(self._sizes, float_bits)
        return self._tables[float_bits]
