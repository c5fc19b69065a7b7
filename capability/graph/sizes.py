"""Shape arithmetic without symbols: for Caffe and GraphDef, which state no shapes, and for TFLite fixes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

from capability.graph.dims import Dim, Size
from capability.graph.model import Shape

UNKNOWN = Dim("?", "unknown")
DYNAMIC = Dim("?", "input")


def derive(function: Callable[..., int], *sizes: Size) -> Size:
    """The function of sizes that are all numbers; otherwise a size that is as little known as they are."""
    dims = [size for size in sizes if isinstance(size, Dim)]
    if dims:
        return UNKNOWN if UNKNOWN in dims else DYNAMIC
    result = function(*sizes)
    return result if 0 <= result < 1 << 63 else UNKNOWN


def product(sizes: Iterable[Size]) -> Size:
    return derive(lambda *numbers: math.prod(numbers), *sizes)


def with_size(shape: Shape, axis: int, size: Size) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def concatenated(shapes: Sequence[Shape | None], axis: int) -> Shape | None:
    first = next((shape for shape in shapes if shape is not None), None)
    lengths = (UNKNOWN if shape is None else shape[axis] for shape in shapes)
    return first and with_size(first, axis, derive(lambda *numbers: sum(numbers), *lengths))


def broadcast(first: Shape, second: Shape) -> Shape:
    pairs = zip_longest(reversed(first), reversed(second), fillvalue=1)
    return tuple(b if a == 1 or (isinstance(a, Dim) and b != 1) else a for a, b in pairs)[::-1]


def reshaped(old: Shape | None, new: Sequence[Size]) -> Shape:
    """Works out the size that is given as -1."""
    given = product(size for size in new if size != -1)
    rest = UNKNOWN if old is None else derive(lambda total, part: total // part, product(old), given)
    return tuple(rest if size == -1 else size for size in new)
