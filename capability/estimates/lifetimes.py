"""When each tensor takes up memory, and how much is taken at once."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, MutableSequence, Sequence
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


def _last_uses(steps: Sequence[Node], outputs: Iterable[Value]) -> MutableSequence[int]:
    """For each output of each node, from the last to the first: the step at which it is last needed."""
    ends = array("i")
    waiting: dict[Value | None, int] = dict.fromkeys(outputs, len(steps) - 1)
    for step, node in zip(count(len(steps) - 1, -1), reversed(steps)):
        for value in node.outputs[::-1]:
            ends.append(waiting.pop(value, step))
        for value in node.inputs:
            if value not in waiting:
                waiting[value] = step
    return ends


def timeline(
    nodes: Sequence[Node],
    inputs: Iterable[Value],
    outputs: Iterable[Value],
    size_of: Callable[[Value], int | None],
    *,
    is_view: Callable[[Node], bool] = lambda node: False,
    in_place: frozenset[str] = frozenset(),
) -> Timeline:
    """`size_of` gives 0 for what takes no working memory.

    A view shares its input's buffer, and the operators `in_place` take over one that has ended.
    """
    steps = (Node("", (), tuple(inputs)), *nodes)
    ends = _last_uses(steps, outputs)
    holders: dict[Value | None, Buffer] = {}
    buffers: list[Buffer] = []
    is_whole, crowded = True, 0
    for step, node in enumerate(steps):
        for result in node.outputs:
            end = ends.pop()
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
    return Timeline(nodes, buffers, is_whole)
