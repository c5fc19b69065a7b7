"""Arithmetic on dimensions that are not numbers.

Products are kept factored, which is enough to see that `[batch, sequence, 384]` reshaped to
`[batch, sequence, -1, 32]` has 12 heads. Any other expression becomes a dimension of its own.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from capability.graph.model import Dim, DimKind

Size = int | Dim

_LONGEST_NAME = 48


def least_known(kinds: Iterable[DimKind]) -> DimKind:
    present = set(kinds)
    if "unknown" in present or not present:
        return "unknown"
    return "data" if "data" in present else "input"


def kinds_of(sizes: Iterable[object]) -> list[DimKind]:
    return [size.kind for size in sizes if isinstance(size, Dim)]


def _label(size: Size) -> str:
    return size.name if isinstance(size, Dim) else str(size)


class Symbols:
    """The dimensions of one graph, by name."""

    def __init__(self) -> None:
        self.by_name: dict[str, Dim] = {}
        self._expressions: dict[str, Dim] = {}
        self._factors: dict[Dim, tuple[int, tuple[Dim, ...]]] = {}
        self._offsets: dict[Dim, tuple[Dim, int]] = {}

    def named(self, name: str, kind: DimKind) -> Dim:
        if name not in self.by_name:
            self.by_name[name] = Dim(name, kind)
        return self.by_name[name]

    def fresh(self, kind: DimKind) -> Dim:
        return self.named(f"?{len(self.by_name)}", kind)

    def opaque(self, operator: str, *operands: Size) -> Dim:
        """The same operator on the same operands gives the same dimension."""
        labels = list(map(_label, operands))
        text = f"{operator}({', '.join(labels)})" if operator.isalpha() else f"({operator.join(labels)})"
        if text not in self._expressions:
            kind = least_known(kinds_of(operands))
            self._expressions[text] = (
                self.named(text, kind) if len(text) <= _LONGEST_NAME else self.fresh(kind)
            )
        return self._expressions[text]

    def _factored(self, size: Size) -> tuple[int, tuple[Dim, ...]]:
        return (size, ()) if isinstance(size, int) else self._factors.get(size, (1, (size,)))

    def _from_factors(self, number: int, dims: Iterable[Dim]) -> Size:
        ordered = tuple(sorted(dims, key=_label))
        if number == 0 or not ordered:
            return number
        if number == 1 and len(ordered) == 1:
            return ordered[0]
        if len(ordered) > 16 or abs(number) >= 1 << 63:
            return self.fresh(least_known(kinds_of(ordered)))
        product = self.opaque("*", *([number] if number != 1 else []), *ordered)
        self._factors[product] = (number, ordered)
        return product

    def product(self, sizes: Iterable[Size]) -> Size:
        number, dims = 1, list[Dim]()
        for size in sizes:
            factor, more = self._factored(size)
            number *= factor
            dims += more
        return self._from_factors(number, dims)

    def divide(self, top: Size, bottom: Size) -> Size:
        (top_number, top_dims), (bottom_number, bottom_dims) = self._factored(top), self._factored(bottom)
        if bottom_number == 0:
            return self.fresh("unknown")
        if not top_dims and not bottom_dims:
            quotient = abs(top_number) // abs(bottom_number)
            return quotient if (top_number < 0) == (bottom_number < 0) else -quotient
        if top_number % bottom_number == 0 and not Counter(bottom_dims) - Counter(top_dims):
            return self._from_factors(
                top_number // bottom_number, (Counter(top_dims) - Counter(bottom_dims)).elements()
            )
        return self.opaque("/", top, bottom)

    def add(self, left: Size, right: Size) -> Size:
        (left_number, left_dims), (right_number, right_dims) = self._factored(left), self._factored(right)
        if left_dims == right_dims:
            return self._from_factors(left_number + right_number, left_dims)
        if isinstance(left, int):
            left, right = right, left
        assert isinstance(left, Dim)
        if isinstance(right, Dim):
            return self.opaque("+", *sorted((left, right), key=_label))
        base, offset = self._offsets.get(left, (left, 0))
        if offset + right == 0:
            return base
        shifted = self.opaque("+" if offset + right > 0 else "-", base, abs(offset + right))
        self._offsets[shifted] = (base, offset + right)
        return shifted

    def subtract(self, left: Size, right: Size) -> Size:
        if isinstance(left, Dim) and isinstance(right, Dim):
            (one, first), (other, second) = (self._offsets.get(dim, (dim, 0)) for dim in (left, right))
            if one == other:
                return first - second
        return self.add(left, self.product((-1, right)))
