"""How the dynamic dimensions of a model's inputs relate, and sizes that obey."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from capability.graph.dims import Dim, Size
from capability.graph.model import Node
from capability.graph.symbols import Symbols

Sizes = Mapping[str, int]
RelationKind = Literal["equal", "broadcast", "multiple", "at-least", "covers", "should-reach"]
"""What `left` is to `right`. `broadcast`: equal, or either is 1. `covers`: at least, and meant to be equal,
as a mask that is indexed by position. `should-reach`: at least, or a tensor is empty, which may be meant."""

#: How far from the wanted size a search tries every size.
_REACH = 64
_LARGEST = 1 << 20
#: The relations that one search may evaluate, and the dimensions that it may choose.
_BUDGET = 20_000
_MOST_DIMENSIONS = 256


class Relation(Struct, frozen=True):
    kind: RelationKind
    left: Size
    right: Size
    node: Node
    """The first that needs it."""
    dimensions: frozenset[str]
    """Those of the inputs that decide it."""
    unless_zero: Size = 1
    """It need not hold where this is 0."""
    conditional: bool = False
    """Its node is in a body that may not run, so it guides a choice of sizes but rules none out."""


class Relations(Struct, frozen=True):
    """In the graph's order. They are necessary for a model to run, but may not be all that it needs."""

    symbols: Symbols
    found: tuple[Relation, ...] = ()

    def sides(self, relation: Relation, sizes: Sizes) -> tuple[int, int] | None:
        """None where it does not apply, or these sizes do not decide it."""
        known: dict[Dim, int | None] = {
            self.symbols.by_name[name]: sizes.get(name) for name in relation.dimensions
        }
        left, right, applies = (
            self.symbols.evaluate(size, known)
            for size in (relation.left, relation.right, relation.unless_zero)
        )
        return None if left is None or right is None or not applies else (left, right)

    def holds(self, relation: Relation, sizes: Sizes, *, as_meant: bool = False) -> bool:
        if (sides := self.sides(relation, sizes)) is None:
            return True
        left, right = sides
        match relation.kind:
            case "multiple":
                return right == 0 or left % right == 0
            case "at-least":
                return left >= right
            case "should-reach":
                return left >= right or not as_meant
            case "covers" if not as_meant:
                return left >= right
            case "broadcast" if not as_meant:
                return left == right or 1 in sides
        return left == right

    def broken(self, sizes: Sizes) -> Relation | None:
        """The first that these sizes break, whatever the other dimensions are."""
        return next((each for each in self.found if not (each.conditional or self.holds(each, sizes))), None)

    def nearest(self, wanted: Sizes, fixed: Sizes | None = None) -> dict[str, int] | None:
        """A size for each dimension that is `wanted`, to go with the `fixed` ones. None if none is found.

        Where it can, it keeps from what merely happens to run: a 1 that broadcasts, or an empty tensor.
        """
        fixed = fixed or {}
        if self.broken(fixed):
            return None
        wanted = {name: size for name, size in wanted.items() if name not in fixed}
        open_ = [each for each in self.found if not each.dimensions.isdisjoint(wanted)]
        sure = [each for each in open_ if not each.conditional]
        needed = [each for each in sure if each.kind != "should-reach"]
        # Branches may want different sizes of one dimension, and still agree on which dimensions are equal.
        alike = [each for each in open_ if not each.conditional or _joins_dimensions(each)]
        tries = [*((tuple(each), True) for each in (open_, alike, sure, needed)), (tuple(needed), False)]
        for relations, as_meant in dict.fromkeys(tries):
            if (sizes := _Search(self, relations, wanted, fixed, as_meant).run()) is not None:
                return sizes
        return None


def _joins_dimensions(relation: Relation) -> bool:
    return relation.kind in ("equal", "broadcast") and len(relation.dimensions) > 1


class _Search:
    """Chooses one dimension after another, and at a dead end jumps back to the last one that has a say."""

    def __init__(
        self, owner: Relations, relations: Sequence[Relation], wanted: Sizes, fixed: Sizes, as_meant: bool
    ) -> None:
        self.owner, self.wanted, self.as_meant = owner, wanted, as_meant
        self.sizes = {**wanted, **fixed}
        self.budget = _BUDGET + len(relations)
        related = {name for each in relations for name in each.dimensions}
        # A dimension that is the sum of others gives way to them.
        sums = {
            one.name
            for each in relations
            for one, other in ((each.left, each.right), (each.right, each.left))
            if isinstance(one, Dim) and other in owner.symbols.definitions and len(each.dimensions) > 1
        }
        self.order = sorted((name for name in wanted if name in related), key=sums.__contains__)
        position = {name: index for index, name in enumerate(self.order)}
        self.decided: list[list[Relation]] = [[] for _ in self.order]
        for each in relations:
            self.decided[max(position.get(name, 0) for name in each.dimensions)].append(each)

    def run(self) -> dict[str, int] | None:
        if len(self.order) > _MOST_DIMENSIONS or self._choose(0) is not None:
            return None
        return {name: self.sizes[name] for name in self.wanted}

    def _choose(self, depth: int) -> set[str] | None:
        """None on success, and otherwise the dimensions that are to blame."""
        if depth == len(self.order):
            return None
        name, relations, blamed = self.order[depth], self.decided[depth], set[str]()
        for size in self._candidates(name, relations):
            self.sizes[name] = size
            if (culprits := self._objection(relations) or self._choose(depth + 1)) is None:
                return None
            if self.budget < 0:
                return set()
            if name not in culprits:
                return culprits
            blamed |= culprits
        return blamed - {name}

    def _objection(self, relations: list[Relation]) -> set[str] | None:
        for position, relation in enumerate(relations):
            self.budget -= 1
            if not self.owner.holds(relation, self.sizes, as_meant=self.as_meant):
                # It is the likeliest to refuse the next size too.
                relations.insert(0, relations.pop(position))
                return set(relation.dimensions)
        return None

    def _candidates(self, name: str, relations: Sequence[Relation]) -> Iterator[int]:
        wanted = self.wanted[name]
        yield wanted
        self.budget -= 2 * len(relations)
        near = {wanted + step for step in range(-_REACH, _REACH + 1)}
        round_ = {
            factor << shift for factor in (1, 3, 5, 7, wanted) for shift in range(_LARGEST.bit_length())
        }
        solved = {self._root(name, relation) for relation in relations}
        others = (size for size in near | round_ | solved if size != wanted and 0 < size <= _LARGEST)
        yield from sorted(others, key=lambda size: (abs(size - wanted), -size))

    def _root(self, name: str, relation: Relation) -> int:
        """The size that would make the two sides equal if they were linear in it; 0 if there is none."""
        first, second = self.wanted[name], self.wanted[name] + _LARGEST
        at_first, at_second = (self.owner.sides(relation, self.sizes | {name: x}) for x in (first, second))
        if at_first is None or at_second is None:
            return 0
        if relation.kind == "multiple":
            return -(-first // at_first[1]) * at_first[1] if at_first[1] else 0
        gap, later_gap = at_first[0] - at_first[1], at_second[0] - at_second[1]
        return 0 if gap == later_gap else first - gap * _LARGEST // (later_gap - gap)
