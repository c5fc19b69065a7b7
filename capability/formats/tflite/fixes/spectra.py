"""A spectrum without complex numbers.

    REAL(RFFT2D(x)), CAST, IMAG  ->  FULLY_CONNECTED(x, cosines or sines)
    COMPLEX_ABS(RFFT2D(x))       ->  the root of the sum of both squares, scaled so that none overflows

That takes n * n operations for a frame of n, where the FFT takes n * log(n).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capability.fixes.interface import Refusal
from capability.formats.tflite.fixes.draft import Draft, numbers_of, required, sizes_of
from capability.formats.tflite.fixes.moving import RESHAPES, take
from capability.graph.model import Graph, Node, Value

MAX_LENGTH = 4096
# Its square is still above zero in fp16.
_SMALLEST_SCALE = 2.0**-10

_ENDS = ("COMPLEX_ABS", "REAL", "IMAG", "CAST")


def is_link(node: Node) -> bool:
    x = node.input(0)
    return node.op == "RFFT2D" or (node.op in (*RESHAPES, *_ENDS) and bool(x and x.dtype == "complex64"))


def chain_of(graph: Graph, node: Node) -> tuple[Node, ...]:
    """From an RFFT2D to real numbers; none if the complex ones have another use."""
    while node.op != "RFFT2D":
        if not (source := graph.producers.get(required(node.input(0)))) or not is_link(source):
            return ()
        node = source
    chain = [node]
    while (value := required(chain[-1].output())).dtype == "complex64":
        readers = graph.consumers.get(value, ())
        if len(readers) != 1 or value in graph.outputs or not is_link(readers[0]):
            return ()
        chain.append(readers[0])
    return tuple(chain) if value.dtype == "float32" else ()


def to_products(draft: Draft) -> None:
    x, lengths = map(required, draft.replaced[0].inputs)
    (*batch, height, width), (rows, length) = sizes_of(x), numbers_of(lengths)
    if (height, rows) != (1, 1) or not 1 < length <= MAX_LENGTH:
        raise Refusal(f"it is not a 1-D transform of at most {MAX_LENGTH:,} points")
    sizes_of(draft.result)
    draft.caveat("a frame that holds an infinity or a NaN gives NaN in other bins than the FFT does")
    count, depth, bins = math.prod(batch), min(width, length), length // 2 + 1
    frames = take(draft, draft.reshape(x, (count, width)), 1, range(depth))

    def part(wave: Callable[[NDArray[Any]], NDArray[Any]]) -> Value:
        def table(_: object) -> NDArray[Any]:
            turns = np.outer(range(bins), range(depth)) % length
            return wave(turns * (-2 * np.pi / length)).astype(np.float32)

        weights = draft.derive(lengths, "float32", (bins, depth), table)
        inputs = [frames, weights, draft.zero_bias(frames, weights, bins)]
        return draft.add(
            "FULLY_CONNECTED", inputs, draft.like(x, (count, bins)), fused_activation_function="NONE"
        )

    if draft.node.op != "COMPLEX_ABS":
        draft.finish(part(np.sin if draft.node.op == "IMAG" else np.cos))
        return
    parts = [part(np.cos), part(np.sin)]
    larger = draft.apply("MAXIMUM", *(draft.apply("ABS", each) for each in parts))
    scale = draft.apply("MAXIMUM", _SMALLEST_SCALE, larger)
    ratios = [draft.apply("DIV", each, scale) for each in parts]
    total = draft.apply("ADD", *(draft.apply("MUL", each, each) for each in ratios))
    draft.finish(draft.apply("MUL", draft.apply("SQRT", total), scale))
