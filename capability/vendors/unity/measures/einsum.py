"""Unity's optimizer turns an Einsum into transposes, reshapes and a MatMul where it can."""

from __future__ import annotations

from collections import Counter

from msgspec import Struct

from capability.checks.measures import predicate
from capability.graph.dims import Dim
from capability.graph.model import Node, Shape
from capability.passes.view import View

Labels = tuple[str, ...]


class _Equation(Struct, frozen=True):
    """With a label of its own for each axis under an ellipsis."""

    operands: tuple[Labels, ...]
    shapes: tuple[Shape, ...]
    result: Labels

    @property
    def is_product(self) -> bool:
        if len(self.operands) != 2 or any(len(set(each)) < len(each) for each in self.operands):
            return False
        left, right = map(set, self.operands)
        return left ^ right <= set(self.result)

    def groups(self) -> tuple[Labels, Labels, Labels, Labels]:
        """A product's batch axes, rows, summed axes and columns."""
        left, right = self.operands
        return (
            tuple(label for label in self.result if label in left and label in right),
            tuple(label for label in self.result if label not in right),
            tuple(label for label in left if label not in self.result),
            tuple(label for label in self.result if label not in left),
        )

    def sizes(self) -> list[dict[str, int | Dim]]:
        return [dict(zip(*pair, strict=True)) for pair in zip(self.operands, self.shapes, strict=True)]

    def reshaped_dimensions(self) -> set[Dim]:
        """The dynamic sizes of the tensors whose axes do not go into the MatMul one for one."""
        batch, rows, summed, columns = self.groups()
        sizes = self.sizes()
        result = {
            label: max((each[label] for each in sizes if label in each), key=_how_certain)
            for label in self.result
        }
        tensors = (sizes[0], rows, summed), (sizes[1], summed, columns), (result, rows, columns)
        return {
            size
            for tensor, first, second in tensors
            if len(batch) > 1 or len(first) != 1 or len(second) != 1
            for size in tensor.values()
            if isinstance(size, Dim)
        }


def _how_certain(size: int | Dim) -> int:
    return 1 if isinstance(size, Dim) else 0 if size == 1 else 2


def _spelt_out(term: str, hidden: int) -> Labels:
    before, ellipsis, after = term.partition("...")
    return (*before, *(str(axis) for axis in range(-hidden, 0) if ellipsis), *after)


def _parse(node: Node) -> _Equation | None:
    left, arrow, right = str(node.attrs.get("equation", "")).replace(" ", "").partition("->")
    terms = left.split(",")
    shapes = tuple(value.shape for value in node.inputs if value and value.shape is not None)
    if len(shapes) != len(terms):
        return None
    hidden = [len(shape) - len(term.replace("...", "")) for term, shape in zip(terms, shapes, strict=True)]
    operands = tuple(map(_spelt_out, terms, hidden))
    if not arrow:
        right = "..." + "".join(sorted(c for c, n in Counter(left).items() if n == 1 and c.isalpha()))
    result = _spelt_out(right, max(hidden))
    fits = list(map(len, operands)) == list(map(len, shapes)) and set(result) <= set().union(*operands)
    return _Equation(operands, shapes, result) if fits else None


def _conversions(view: View) -> dict[Node, bool | None]:
    """The optimizer gives up on all later Einsums at the first product that it cannot reshape."""
    converted: dict[Node, bool | None] = {}
    going: bool | None = True
    for node in view.nodes:
        if node.op != "Einsum":
            continue
        equation = _parse(node)
        if equation is None or not equation.is_product:
            converted[node] = None if equation is None and len(node.inputs) == 2 else False
            continue
        if kinds := {dim.kind for dim in equation.reshaped_dimensions()}:
            going = None if kinds == {"unknown"} and going is not False else False
        converted[node] = going
    return converted


@predicate("einsum-becomes-matmul", "that is not turned into a MatMul", rule="unsupported-op")
def einsum_becomes_matmul(node: Node, view: View) -> bool | None:
    return view.remember("einsum-conversions", lambda: _conversions(view))[node]


@predicate("einsum-order-is-own-inverse", "with a result whose axes are rotated", local=True)
def einsum_order_is_own_inverse(node: Node, view: View) -> bool | None:
    """The product is put in order with the inverse of the permutation that it needs."""
    equation = _parse(node)
    if equation is None or not equation.is_product:
        return None
    batch, rows, _, columns = equation.groups()
    order = [(batch + rows + columns).index(label) for label in equation.result]
    return all(order[position] == axis for axis, position in enumerate(order))


@predicate("einsum-fits-matmul", "that broadcasts this axis", rule="unsupported-shape", local=True)
def einsum_fits_matmul(node: Node, view: View) -> bool | None:
    """The MatMul has one batch axis, so it broadcasts only an operand whose batch axes are all 1."""
    equation = _parse(node)
    if equation is None or not equation.is_product:
        return None
    batch, _, summed, _ = equation.groups()
    left, right = equation.sizes()
    whole = any(all(each[label] == 1 for label in batch) for each in (left, right))
    return not any(
        isinstance(left[label], int) and isinstance(right[label], int) and left[label] != right[label]
        for label in (summed if whole else summed + batch)
    )
