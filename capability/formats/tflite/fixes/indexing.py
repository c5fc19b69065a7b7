"""Say the same indexing in the plainest way. Only stored arguments and static shapes are rewritten.

an axis counted from the end, or not in a list  ->  counted from the start, in a list
STRIDED_SLICE                                   ->  SLICE, with RESHAPE for steps and for dropped and new axes
SLICE with a size of -1                         ->  SLICE with every size
SPLIT, SPLIT_V, UNPACK                          ->  a SLICE for each part
GATHER with stored indices, REVERSE_V2          ->  a SLICE for each run of indices, concatenated
GATHER_ND with stored indices                   ->  GATHER of the rows of a matrix
DYNAMIC_UPDATE_SLICE at a stored place          ->  CONCATENATION of the block and what is around it
GATHER with indices of any rank                 ->  GATHER with a list of them, between RESHAPEs
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capability.fixes.interface import Refusal
from capability.formats.tflite.fixes.draft import Draft, contents_of, numbers_of, required, shape_of, sizes_of
from capability.formats.tflite.fixes.moving import MAX_PIECES, concatenate, crop, moved, take
from capability.formats.tflite.fixes.stated_sizes import REDUCTIONS
from capability.graph.model import Node, Value


def has_unusual_axis(node: Node) -> bool:
    if node.op in ("PACK", "UNPACK", "CONCATENATION"):
        return bool(node.attrs.get("axis", 0) < 0)
    if node.op != "SPLIT" and node.op not in REDUCTIONS:
        return False
    axes = node.input(0 if node.op == "SPLIT" else 1)
    if axes is None or axes.array is None:
        return False
    return bool((axes.array < 0).any()) or (node.op != "SPLIT" and axes.rank == 0)


def normalize_axes(draft: Draft) -> None:
    node = draft.node
    inputs, options = list(node.inputs), dict(node.attrs)
    rank = len(shape_of(required(node.input(node.op == "SPLIT")))) + (node.op == "PACK")
    if rank == 0:
        raise Refusal("its input is a scalar")
    if node.op == "SPLIT":
        inputs[0] = draft.literal(numbers_of(inputs[0])[0] % rank)
    elif node.op in REDUCTIONS:
        inputs[1] = draft.literal([axis % rank for axis in numbers_of(inputs[1])])
    else:
        options["axis"] %= rank
    draft.add_many(node.op, inputs, [required(value) for value in node.outputs], **options)


def is_slicing(node: Node) -> bool:
    if node.op == "SLICE":
        lengths = required(node.input(2)).array
        return lengths is not None and bool((lengths < 0).any())
    return node.op in ("STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK")


def to_slice(draft: Draft) -> None:
    node = draft.node
    x = moved(draft, node.op == "SPLIT")
    sizes = sizes_of(x)
    if not sizes:
        raise Refusal("its input is a scalar")
    if node.op in ("STRIDED_SLICE", "SLICE"):
        draft.finish(
            crop(draft, x, _ranges(node, sizes) if node.op == "STRIDED_SLICE" else _box(node, sizes))
        )
        return
    given = node.input(0 if node.op == "SPLIT" else 2)
    axis = (node.attrs.get("axis", 0) if node.op == "UNPACK" else numbers_of(given)[0]) % len(sizes)
    lengths = [1 if node.op == "UNPACK" else sizes_of(required(output))[axis] for output in node.outputs]
    bounds = pairwise(accumulate(lengths, initial=0))
    draft.finish(*(take(draft, x, axis, range(start, stop)) for start, stop in bounds))


def is_stored_lookup(node: Node) -> bool:
    indices = node.input(1)
    return node.op in ("GATHER", "REVERSE_V2") and indices is not None and indices.binding == "stored"


def lookup_to_slices(draft: Draft) -> None:
    node, x = draft.node, moved(draft)
    sizes, indices = sizes_of(x), contents_of(required(node.input(1)))
    if not sizes or node.attrs.get("batch_dims"):
        raise Refusal("it does not pick along one axis")
    if node.op == "GATHER":
        axis = node.attrs.get("axis", 0) % len(sizes)
        x = _frames(draft, x, axis, indices) or take(draft, x, axis, indices.reshape(-1).tolist())
    else:
        for axis in indices.reshape(-1).tolist():
            x = take(draft, x, axis % len(sizes), range(sizes[axis % len(sizes)])[::-1])
    draft.finish(x)


def _frames(draft: Draft, x: Value, axis: int, indices: NDArray[Any]) -> Value | None:
    """Overlapping windows at even steps, as `tf.signal.frame` cuts them: a slice for each step of one."""
    if indices.ndim != 2 or len(indices) < 2:
        return None
    (count, length), start, hop = indices.shape, int(indices[0, 0]), int(indices[1, 0] - indices[0, 0])
    if not 0 < hop < length <= hop * min(count, MAX_PIECES):
        return None
    if not np.array_equal(indices, np.add.outer(np.arange(count) * hop + start, np.arange(length))):
        return None
    sizes, steps = sizes_of(x), -(-length // hop)
    before, after = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
    x = take(draft, x, axis, range(start, start + (count - 1) * hop + length))
    # What is added to fill the last row is cut off again.
    if missing := steps * hop - length:
        x = concatenate(draft, [x, take(draft, x, axis, range(missing))], axis)
    rows = draft.reshape(x, (before, count + steps - 1, hop, after))
    whole = concatenate(draft, [take(draft, rows, 1, range(step, step + count)) for step in range(steps)], 2)
    return take(draft, whole, 2, range(length))


def is_stored_point_lookup(node: Node) -> bool:
    return node.op == "GATHER_ND" and required(node.input(1)).binding == "stored"


def points_to_gather(draft: Draft) -> None:
    x, indices = moved(draft), required(draft.node.input(1))
    sizes, depth = sizes_of(x), sizes_of(indices)[-1]
    points = np.reshape(numbers_of(indices), (-1, depth))
    if (points < 0).any() or (points >= sizes[:depth]).any():
        raise Refusal("an index is out of range")
    width = math.prod(sizes[depth:])
    rows = draft.literal(np.ravel_multi_index(tuple(points.T), sizes[:depth]))
    inputs = [draft.reshape(x, (math.prod(sizes[:depth]), width)), rows]
    draft.finish(draft.add("GATHER", inputs, draft.like(x, (len(points), width)), axis=0, batch_dims=0))


def is_stored_update(node: Node) -> bool:
    return node.op == "DYNAMIC_UPDATE_SLICE" and required(node.input(2)).binding == "stored"


def update_to_concatenation(draft: Draft) -> None:
    x, block = moved(draft), moved(draft, 1)
    spans = zip(numbers_of(draft.node.input(2)), sizes_of(block), sizes_of(x), strict=True)
    # The kernel moves a block that would stick out back inside.
    box = [range(size)[max(min(start, size - length), 0) :][:length] for start, length, size in spans]
    for axis, size in enumerate(sizes_of(x)):
        sides = range(box[axis].start), range(box[axis].stop, size)
        around = [range(each) for each in sizes_of(x)[:axis]], box[axis + 1 :]
        before, after = ([crop(draft, x, [*around[0], side, *around[1]])] if side else [] for side in sides)
        block = concatenate(draft, [*before, block, *after], axis)
    draft.finish(block)


def has_nested_indices(node: Node) -> bool:
    indices = node.input(1)
    return node.op == "GATHER" and not node.attrs.get("batch_dims") and bool(indices and indices.rank != 1)


def flatten_indices(draft: Draft) -> None:
    node = draft.node
    table, indices = required(node.input(0)), required(node.input(1))
    if not (shape := shape_of(table)):
        raise Refusal("its input is a scalar")
    axis, count = node.attrs.get("axis", 0) % len(shape), math.prod(sizes_of(indices))
    rows = draft.like(draft.result, (*shape[:axis], count, *shape[axis + 1 :]))
    draft.finish(
        draft.add("GATHER", [table, draft.reshape(indices, (count,))], rows, axis=axis, batch_dims=0)
    )


def _box(node: Node, sizes: Sequence[int]) -> list[range]:
    """What a SLICE keeps of each axis of its input."""
    begin, lengths = numbers_of(node.input(1)), numbers_of(node.input(2))
    if not len(begin) == len(lengths) == len(sizes):
        raise Refusal("its bounds do not match its input")
    spans = zip(begin, lengths, sizes, strict=True)
    return [range(start, size if length < 0 else start + length) for start, length, size in spans]


def _ranges(node: Node, sizes: Sequence[int]) -> list[range]:
    """What a STRIDED_SLICE keeps of each axis of its input."""
    begin, end, strides = (numbers_of(node.input(position)) for position in (1, 2, 3))
    if node.attrs.get("offset") or 0 in strides or not len(begin) == len(end) == len(strides):
        raise Refusal("it does not go from a start to an end")

    def is_set(mask: str, entry: int) -> bool:
        return bool(node.attrs.get(f"{mask}_mask", 0) >> entry & 1)

    entries = [
        entry for entry in range(len(begin)) if is_set("ellipsis", entry) or not is_set("new_axis", entry)
    ]
    slices: list[slice] = []
    for entry in entries:
        if is_set("ellipsis", entry):
            slices += [slice(None)] * (len(sizes) - len(entries) + 1)
        elif is_set("shrink_axis", entry):
            if strides[entry] < 0:
                raise Refusal("it picks one index with a negative step")
            first = 0 if is_set("begin", entry) else begin[entry]
            slices.append(slice(first, first + 1 or None))
        else:
            slices.append(
                slice(
                    None if is_set("begin", entry) else begin[entry],
                    None if is_set("end", entry) else end[entry],
                    strides[entry],
                )
            )
    slices += [slice(None)] * (len(sizes) - len(slices))
    return [range(size)[kept] for size, kept in zip(sizes, slices, strict=False)]
