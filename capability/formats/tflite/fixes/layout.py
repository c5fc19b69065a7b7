"""Operators that only rearrange elements, spelled with RESHAPE, TRANSPOSE, SLICE, PAD and CONCATENATION.

    EXPAND_DIMS, SQUEEZE                  ->  RESHAPE
    PACK                                  ->  CONCATENATION of RESHAPEs
    CONCATENATION of many                 ->  a tree of CONCATENATIONs of at most four
    BROADCAST_TO                          ->  TILE
    TILE                                  ->  CONCATENATION of copies
    MIRROR_PAD                            ->  CONCATENATION of the input and SLICEs of its borders
    PAD, PADV2                            ->  CONCATENATION of the input and stored borders
    SPACE_TO_DEPTH, SPACE_TO_BATCH_ND,
    and their inverses                    ->  TRANSPOSE between RESHAPEs

Nothing is computed, so every type comes out the same to the bit. The shapes must be static.
"""

from __future__ import annotations

import math

from capability.fixes.interface import Refusal
from capability.formats.tflite.fixes.draft import Draft, numbers_of, sizes_of
from capability.formats.tflite.fixes.moving import (
    concatenate,
    crop,
    filled,
    moved,
    pad,
    permute,
    repeat,
    resized,
    take,
)
from capability.graph.model import Node, Value

MAX_JOINED = 4


def is_reshaping(node: Node) -> bool:
    return node.op in ("EXPAND_DIMS", "SQUEEZE")


def to_reshape(draft: Draft) -> None:
    if draft.node.op == "EXPAND_DIMS":
        numbers_of(draft.node.input(1))
    draft.finish(moved(draft))


def is_joining(node: Node) -> bool:
    if node.op != "CONCATENATION":
        return node.op == "PACK"
    return not 2 <= len(node.inputs) <= MAX_JOINED or has_empty_input(node)


def to_plain_concatenation(draft: Draft) -> None:
    node, sizes = draft.node, sizes_of(draft.result)
    if node.attrs.get("fused_activation_function", "NONE") != "NONE" or not sizes:
        raise Refusal("it does more than join its inputs")
    axis = node.attrs.get("axis", 0) % len(sizes)
    values = [moved(draft, position) for position, x in enumerate(node.inputs) if not _is_empty(x)]
    if node.op == "PACK":
        values = [draft.reshape(value, resized(sizes, axis, 1)) for value in values]
    while len(values) > 1:
        values = [
            concatenate(draft, values[at : at + MAX_JOINED], axis) for at in range(0, len(values), MAX_JOINED)
        ]
    draft.finish(*values)


def has_empty_input(node: Node) -> bool:
    return node.op == "CONCATENATION" and any(map(_is_empty, node.inputs))


def _is_empty(value: Value | None) -> bool:
    return value is not None and 0 in (value.shape or ())


def is_broadcast(node: Node) -> bool:
    return node.op == "BROADCAST_TO"


def to_tile(draft: Draft) -> None:
    x, counts = _repeats(draft)
    for axis, count in enumerate(counts):
        x = repeat(draft, x, axis, count)
    draft.finish(x)


def is_tile(node: Node) -> bool:
    return node.op == "TILE"


def tile_to_concatenation(draft: Draft) -> None:
    x, counts = _repeats(draft)
    for axis, count in enumerate(counts):
        x = _copies(draft, x, axis, count)
    draft.finish(x)


def _repeats(draft: Draft) -> tuple[Value, list[int]]:
    numbers_of(draft.node.input(1))
    x, after = moved(draft), sizes_of(draft.result)
    before = (1,) * (len(after) - len(sizes_of(x))) + sizes_of(x)
    return draft.reshape(x, before), [new // old for old, new in zip(before, after, strict=True)]


def _copies(draft: Draft, x: Value, axis: int, count: int) -> Value:
    if count <= MAX_JOINED:
        return concatenate(draft, [x] * count, axis)
    half = _copies(draft, x, axis, count // 2)
    return concatenate(draft, [half, half, *[x] * (count % 2)], axis)


def is_padding(node: Node) -> bool:
    return node.op in ("MIRROR_PAD", "PAD", "PADV2")


def pad_to_concatenation(draft: Draft) -> None:
    node, x = draft.node, moved(draft)
    for axis, (before, after) in enumerate(amounts_of(node.input(1), len(sizes_of(x)))):
        size = sizes_of(x)[axis]
        if node.op == "MIRROR_PAD":
            skip = node.attrs.get("mode", "REFLECT") == "REFLECT"
            left, right = range(skip, skip + before), range(size - skip - after, size - skip)
            parts = filter(None, (left[::-1], range(size), right[::-1]))
            x = concatenate(draft, [take(draft, x, axis, part) for part in parts], axis)
        else:
            borders = [
                [filled(draft, resized(sizes_of(x), axis, count), node.input(2))] if count else []
                for count in (before, after)
            ]
            x = concatenate(draft, [*borders[0], x, *borders[1]], axis)
    draft.finish(x)


def pad_each_axis(draft: Draft) -> None:
    x = moved(draft)
    for axis, amounts in enumerate(amounts_of(draft.node.input(1), len(sizes_of(x)))):
        x = pad(draft, x, axis, *amounts)
    draft.finish(x)


def amounts_of(value: Value | None, count: int) -> list[tuple[int, int]]:
    numbers = numbers_of(value)
    if len(numbers) != 2 * count or min(numbers) < 0:
        raise Refusal("its amounts do not match its input")
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def is_block_shuffle(node: Node) -> bool:
    return node.op in ("SPACE_TO_DEPTH", "DEPTH_TO_SPACE", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")


def to_transpose(draft: Draft) -> None:
    node, x = draft.node, moved(draft)
    if node.op.endswith("_ND"):
        draft.finish(_to_batch(draft, x) if node.op == "SPACE_TO_BATCH_ND" else _from_batch(draft, x))
        return
    block = node.attrs.get("block_size", 0)
    coarse = sizes_of(draft.result if node.op == "SPACE_TO_DEPTH" else x)
    if len(coarse) != 4 or block < 1:
        raise Refusal("its input is not an image")
    batch, height, width, depth = coarse
    middle = (block, width) if node.op == "SPACE_TO_DEPTH" else (width, block)
    draft.finish(permute(draft, draft.reshape(x, (batch * height, *middle, depth // block)), (0, 2, 1, 3)))


def _blocks(draft: Draft, x: Value) -> list[int]:
    blocks = numbers_of(draft.node.input(1))
    if min(blocks) < 1 or len(blocks) != len(sizes_of(x)) - 2:
        raise Refusal("its blocks do not match its input")
    return blocks


def _to_batch(draft: Draft, x: Value) -> Value:
    blocks = _blocks(draft, x)
    for axis, amounts in enumerate(amounts_of(draft.node.input(2), len(blocks)), 1):
        x = pad(draft, x, axis, *amounts)
    batch, *space, depth = sizes_of(x)
    cut = [length for size, block in zip(space, blocks, strict=True) for length in (size // block, block)]
    last = len(cut) + 1
    return permute(
        draft, draft.reshape(x, (batch, *cut, depth)), [*range(2, last, 2), 0, *range(1, last, 2), last]
    )


def _from_batch(draft: Draft, x: Value) -> Value:
    blocks = _blocks(draft, x)
    (total, *space, depth), count = sizes_of(x), len(blocks)
    batch = total // math.prod(blocks)
    woven = [axis for index in range(count) for axis in (count + 1 + index, index)]
    x = permute(draft, draft.reshape(x, (*blocks, batch, *space, depth)), [count, *woven, 2 * count + 1])
    whole = [size * block for size, block in zip(space, blocks, strict=True)]
    crops = zip(whole, amounts_of(draft.node.input(2), count), strict=True)
    kept = [range(before, size - after) for size, (before, after) in crops]
    return crop(draft, draft.reshape(x, (batch, *whole, depth)), [range(batch), *kept, range(depth)])
