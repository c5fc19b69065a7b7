"""When each tensor takes up memory, and how much is taken at once."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, count

from msgspec import Struct

from capability.graph.model import Node, Value

#: Placing buffers one by one takes time that grows with the square of their number.
MOST_PLACED = 3000


class Buffer(Struct, eq=False, gc=False):
    value: Value | None
    """The first tensor that it holds; None for a kernel's scratch space."""
    size: int
    first: int
    """Inputs come at step 0, and the nodes from 1."""
    last: int


class Timeline(Struct, frozen=True):
    nodes: Sequence[Node]
    buffers: list[Buffer]
    is_whole: bool
    """Otherwise it leaves out tensors whose sizes are not known."""

    def busiest(self) -> tuple[int, int]:
        """The step at which most is alive, and the bytes."""
        changes = [0] * (len(self.nodes) + 2)
        for buffer in self.buffers:
            changes[buffer.first] += buffer.size
            changes[buffer.last + 1] -= buffer.size
        totals = list(accumulate(changes))
        most = max(totals)
        return max(totals.index(most), 1), most

    def packed(self) -> int:
        """The bytes if the largest buffer is placed first, and each goes in the lowest gap that fits."""
        placed: list[tuple[int, Buffer]] = []
        # Among equals, the latest goes first.
        for buffer in reversed(sorted(self.buffers, key=lambda each: each.size)):  # noqa: C413
            offset = 0
            during = ((at, x.size) for at, x in placed if x.first <= buffer.last and buffer.first <= x.last)
            for start, size in sorted(during):
                if start - offset >= buffer.size:
                    break
                offset = max(offset, start + size)
            placed.append((offset, buffer))
        return max((offset + buffer.size for offset, buffer in placed), default=0)


class LastUses:
    """The step at which each tensor is last needed, whatever its size."""

    def __init__(self, nodes: Sequence[Node], inputs: Iterable[Value], outputs: Iterable[Value]) -> None:
        self.nodes = nodes
        self.of_results = array("i")
        """For each output of each node, in order."""
        waiting: dict[Value | None, int] = dict.fromkeys(outputs, len(nodes))
        for step, node in zip(count(len(nodes), -1), reversed(nodes)):
            for value in node.outputs[::-1]:
                self.of_results.append(waiting.pop(value, step))
            for value in node.inputs:
                if value not in waiting:
                    waiting[value] = step
        self.of_results.reverse()
        self.of_inputs = {value: waiting.get(value, 0) for value in inputs}


def timeline(
    uses: LastUses,
    size_of: Callable[[Value], int | None],
    *,
    is_view: Callable[[Node], bool] = lambda node: False,
    in_place: frozenset[str] = frozenset(),
) -> Timeline:
    """`size_of` gives 0 for what takes no working memory.

    A view shares its input's buffer, and the operators `in_place` take over one that has ended.
    """
    holders: dict[Value | None, Buffer] = {}
    buffers: list[Buffer] = []
    is_whole = True
    for value, end in uses.of_inputs.items():
        if size := size_of(value):
            holders[value] = Buffer(value, size, 0, end)
            buffers.append(holders[value])
        is_whole &= size is not None
    ends, crowded = iter(uses.of_results), 0
    for step, node in enumerate(uses.nodes, 1):
        for result in node.outputs:
            end = next(ends)
            if result is None:
                continue
            if not (size := size_of(result)):
                is_whole &= size is not None
                continue
            held = None
            if node.op in in_place:
                for source in node.inputs:
                    if (ended := holders.get(source)) and ended.last == step and ended.size == size:
                        held = ended
            elif node.inputs and is_view(node):
                held = holders.get(node.inputs[0])
            if held is None:
                buffers.append(held := Buffer(result, size, step, end))
            elif end > held.last:
                held.last = end
            holders[result] = held
        if len(holders) > crowded:
            holders = {value: buffer for value, buffer in holders.items() if buffer.last > step}
            crowded = 2 * len(holders) + 1024
    return Timeline(uses.nodes, buffers, is_whole)
