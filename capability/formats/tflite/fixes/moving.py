"""Steps that only move elements, for rewrites to build on. None computes in more than four dimensions.

A tensor of more is seen as `[1, before, axis, after]` for the step. The RESHAPEs between two steps merge.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import ArrayLike

from capability.fixes.interface import Refusal
from capability.formats.tflite.fixes.draft import Draft, is_per_channel, required, sizes_of, stored_number
from capability.graph.model import Value

RESHAPES = ("RESHAPE", "EXPAND_DIMS", "SQUEEZE")

MAX_RANK = 4
#: For one node.
MAX_PIECES = 256
MAX_FILLED_ELEMENTS = 1 << 20
_FEW = 4


def moved(draft: Draft, position: int = 0) -> Value:
    """An input whose elements the node hands on. Kernels copy them whatever the output's scale is."""
    x = required(draft.node.input(position))
    if is_per_channel(x) or any(required(out).quantization != x.quantization for out in draft.node.outputs):
        raise Refusal("its input and its output do not share one scale")
    return x


def resized(sizes: Sequence[int], axis: int, *lengths: int) -> tuple[int, ...]:
    return (*sizes[:axis], *lengths, *sizes[axis + 1 :])


def along(draft: Draft, x: Value, axis: int) -> tuple[Value, int]:
    """The tensor in at most four dimensions, and where the axis is then."""
    sizes = sizes_of(x)
    if len(sizes) <= MAX_RANK:
        return x, axis
    return draft.reshape(x, (1, math.prod(sizes[:axis]), sizes[axis], math.prod(sizes[axis + 1 :]))), 2


def crop(draft: Draft, x: Value, ranges: Sequence[range]) -> Value:
    sizes, lengths = sizes_of(x), tuple(map(len, ranges))
    if 0 in lengths:
        raise Refusal("a slice is empty")
    if len(sizes) > MAX_RANK or any(kept.step != 1 for kept in ranges):
        for axis, kept in enumerate(ranges):
            x = take(draft, x, axis, kept)
    elif lengths != sizes:
        bounds = [draft.literal([kept.start for kept in ranges]), draft.literal(lengths)]
        x = draft.add("SLICE", [x, *bounds], draft.like(x, lengths))
    return x


def take(draft: Draft, x: Value, axis: int, indices: Sequence[int]) -> Value:
    """These positions of an axis, in this order."""
    sizes, count = sizes_of(x), len(indices)
    if not count:
        raise Refusal("a slice is empty")
    if min(indices) < 0 or max(indices) >= sizes[axis]:
        raise Refusal("an index is out of range")
    steps = {after - before for before, after in pairwise(indices)} or {1}
    step = steps.pop() if len(steps) == 1 else 0
    if step == 1 and count == sizes[axis]:
        return x
    if step == 1:
        x, inner = along(draft, x, axis)
        ranges = [range(size) for size in sizes_of(x)]
        ranges[inner] = range(indices[0], indices[-1] + 1)
        x = crop(draft, x, ranges)
    elif step < 0 and count > _FEW:
        x = _reverse(draft, take(draft, x, axis, indices[::-1]), axis)
    elif step > 1 and count * step <= sizes[axis]:
        start = min(indices[0], sizes[axis] - count * step)
        x = take(draft, x, axis, range(start, start + count * step))
        x = draft.reshape(x, (math.prod(sizes[:axis]), count, step, math.prod(sizes[axis + 1 :])))
        x = take(draft, x, 2, [indices[0] - start])
    else:
        runs = [indices[:-1], indices[-1:]] if step > 1 else _runs(indices)
        if len(runs) > MAX_PIECES:
            raise Refusal(f"it would take {len(runs):,} SLICE nodes")
        pieces = {run: take(draft, x, axis, run) for run in dict.fromkeys(map(tuple, runs))}
        x = concatenate(draft, [pieces[tuple(run)] for run in runs], axis)
    return draft.reshape(x, resized(sizes, axis, count))


def _reverse(draft: Draft, x: Value, axis: int) -> Value:
    """A few blocks change places, and then the elements of all blocks at once, so the nodes are few."""
    sizes = sizes_of(x)
    length, before, after = sizes[axis], math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
    if rest := length % _FEW:
        parts = range(length - rest, length), range(length - rest)
        return concatenate(draft, [take(draft, x, axis, part[::-1]) for part in parts], axis)
    x = draft.reshape(x, (before, _FEW, length // _FEW, after))
    for inner in (1, 2):
        x = take(draft, x, inner, range(sizes_of(x)[inner])[::-1])
    return draft.reshape(x, sizes)


def _runs(indices: Sequence[int]) -> list[Sequence[int]]:
    runs = groupby(enumerate(indices), lambda pair: pair[1] - pair[0])
    return [[index for _, index in run] for _, run in runs]


def concatenate(draft: Draft, values: Sequence[Value], axis: int) -> Value:
    if len(values) == 1:
        return values[0]
    length = sum(sizes_of(value)[axis] for value in values)
    views = {value: along(draft, value, axis) for value in dict.fromkeys(values)}
    first, inner = views[values[0]]
    output = draft.like(first, resized(sizes_of(first), inner, length))
    draft.concatenate([views[value][0] for value in values], inner, output)
    return draft.reshape(output, resized(sizes_of(values[0]), axis, length))


def repeat(draft: Draft, x: Value, axis: int, count: int) -> Value:
    """The whole axis, `count` times over."""
    if count == 1:
        return x
    sizes = sizes_of(x)
    view, inner = along(draft, x, axis)
    multiples = draft.literal(resized([1] * len(sizes_of(view)), inner, count))
    output = draft.like(view, resized(sizes_of(view), inner, sizes[axis] * count))
    return draft.reshape(
        draft.add("TILE", [view, multiples], output), resized(sizes, axis, sizes[axis] * count)
    )


def pad(draft: Draft, x: Value, axis: int, before: int, after: int) -> Value:
    """With zeros."""
    if not before and not after:
        return x
    sizes = sizes_of(x)
    view, inner = along(draft, x, axis)
    amounts = [(before, after) if each == inner else (0, 0) for each in range(len(sizes_of(view)))]
    length = before + sizes[axis] + after
    output = draft.like(view, resized(sizes_of(view), inner, length))
    return draft.reshape(
        draft.add("PAD", [view, draft.literal(amounts)], output), resized(sizes, axis, length)
    )


def filled(draft: Draft, shape: tuple[int, ...], number: Value | None) -> Value:
    """Stored copies of one number, by default zero, of the type of the replaced node's output."""
    result = draft.result
    if math.prod(shape) > MAX_FILLED_ELEMENTS:
        raise Refusal(f"it would store {math.prod(shape):,} copies of one number")
    fill: ArrayLike = sum(result.quantization.zero_points) if result.quantization else 0
    if number:
        stored = stored_number(draft.graph, number)
        if stored is None:
            raise Refusal("what it fills in is not one stored number")
        fill = stored if number.array is None else number.array.reshape(())
    copies = np.broadcast_to(np.asarray(fill, result.dtype), shape)
    return draft.literal(copies, result.dtype or "", result.quantization)


def permute(draft: Draft, x: Value, order: Sequence[int]) -> Value:
    """Axes that stay neighbours move as one. Past four of those, each TRANSPOSE puts one in its place."""
    sizes = sizes_of(x)
    long = [axis for axis, size in enumerate(sizes) if size > 1]
    wanted = [tuple(run) for run in _runs([long.index(axis) for axis in order if axis in long])]
    length = {run: math.prod(sizes[long[index]] for index in run) for run in wanted}
    current = sorted(wanted)
    while current != wanted:
        if len(current) <= MAX_RANK:
            blocks, moves = [[run] for run in current], [current.index(run) for run in wanted]
        else:
            place = next(index for index, run in enumerate(wanted) if current[index] != run)
            at = current.index(wanted[place])
            blocks, moves = (
                [current[:place], current[place:at], [current[at]], current[at + 1 :]],
                [0, 2, 1, 3],
            )
        spare = MAX_RANK - len(blocks)
        shape = [1] * spare + [math.prod(map(length.__getitem__, block)) for block in blocks]
        axes = [*range(spare), *(spare + index for index in moves)]
        inputs = [draft.reshape(x, tuple(shape)), draft.literal(axes)]
        x = draft.add("TRANSPOSE", inputs, draft.like(x, tuple(shape[axis] for axis in axes)))
        current = [run for index in moves for run in blocks[index]]
    return draft.reshape(x, tuple(sizes[axis] for axis in order))
