"""Output shapes that onnx's inference gives up on, because a size is not a plain number, or gets wrong.

A rule gives a size only if it holds for every input on which the node runs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from msgspec import Struct

from capability.formats.onnx.windows import CONVOLUTIONS, POOLS, spread_size, window_count
from capability.graph.dims import Dim, Size
from capability.graph.model import Value
from capability.graph.symbols import Symbols

#: None for a dimension that the rule cannot give.
Partial = Sequence[Size | None]

#: Beyond any real dimension: exporters write "to the end" as INT32_MAX or INT64_MAX.
_TO_THE_END = 1_000_000_000

#: The inputs whose contents, not just their shapes, decide an output's shape.
SIZING_INPUTS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("ConstantOfShape", "HannWindow", "HammingWindow", "BlackmanWindow"), (0,)),
    **dict.fromkeys(("Reshape", "Expand", "Tile", "Squeeze", "Unsqueeze", "Split", "TopK", "OneHot"), (1,)),
    **dict.fromkeys(("Upsample", "CenterCropPad", "AffineGrid", "SplitToSequence", "SequenceAt"), (1,)),
    **dict.fromkeys(("Col2Im", "DFT"), (1, 2)),
    **dict.fromkeys(("Pad", "STFT"), (1, 3)),
    "MaxUnpool": (2,),
    "MelWeightMatrix": (0, 1),
    "Range": (0, 1, 2),
    "Resize": (1, 2, 3),
    "Slice": (1, 2, 3, 4),
}

DATA_DEPENDENT = frozenset(
    {"NonZero", "NonMaxSuppression", "Unique", "Compress", "StringSplit", "StringNormalizer", "ImageDecoder"}
)

BROADCASTING = frozenset(
    {"Add", "Sub", "Mul", "Div", "Pow", "Mod", "Max", "Min", "Sum", "Mean", "Where", "And", "Or", "Xor"}
    | {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
    | {"BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}
)


class ShapeCall(Struct, frozen=True):
    """One node's inputs, as far as they are known."""

    inputs: Sequence[Value | None]
    contents: Sequence[list[Any] | None]
    """Flat."""
    attrs: Mapping[str, Any]
    symbols: Symbols

    def shape(self, position: int) -> tuple[Size, ...] | None:
        value = self.inputs[position] if position < len(self.inputs) else None
        return value.shape if value else None

    def given(self, position: int) -> bool:
        return (
            position < len(self.inputs) and self.inputs[position] is not None and self.shape(position) != (0,)
        )

    def sizes(self, position: int) -> list[Size | None] | None:
        """A 1-D input's contents, or as many Nones. Floats are no sizes."""
        if position < len(self.contents) and (contents := self.contents[position]) is not None:
            return [size if isinstance(size, int | Dim) else None for size in contents]
        shape = self.shape(position)
        if shape == ():
            return [None]
        if shape and len(shape) == 1 and isinstance(shape[0], int) and shape[0] <= 64:
            return [None] * shape[0]
        return None

    def axes(self, position: int, default: int) -> list[int] | None:
        if not self.given(position):
            return list(self.attrs.get("axes") or range(default))
        sizes = self.sizes(position)
        numbers = [size for size in sizes or () if isinstance(size, int)]
        return numbers if sizes and len(numbers) == len(sizes) else None


def _taken_as_given(size: Dim, copied: Size | None, call: ShapeCall) -> bool:
    """Reshape reads -1 as "the rest", and 0 as "what the input has on this axis"."""
    symbols = call.symbols
    # An exporter that writes a size there does not mean it to be 0, so an empty input is left out of account.
    least = symbols.bounds(size, inputs_from=1)[0]
    if size == copied or least >= (0 if call.attrs.get("allowzero") else 1):
        return True
    if least < 0 or copied is None:
        return False
    may_vanish = {x for x in symbols.factored(size)[1] if symbols.bounds(x, inputs_from=1)[0] < 1}
    return may_vanish <= set(symbols.factored(copied)[1])


def _reshape(call: ShapeCall) -> Partial | None:
    source, wanted = call.shape(0), call.sizes(1)
    if wanted is None:
        return None
    for axis, size in enumerate(wanted):
        copied = source[axis] if source and axis < len(source) else None
        if size == 0 and not call.attrs.get("allowzero"):
            wanted[axis] = copied
        elif isinstance(size, Dim) and not _taken_as_given(size, copied, call):
            wanted[axis] = None
    others = [size for size in wanted if size != -1 and size is not None]
    rest = None
    if source is not None and -1 in wanted and len(others) == len(wanted) - 1 and 0 not in others:
        rest = call.symbols.divide(call.symbols.product(source), call.symbols.product(others))
    return [rest if size == -1 else size for size in wanted]


def _joined(sizes: Sequence[Size | None], symbols: Symbols) -> Size | None:
    """The size that some broadcast to."""
    known = [size for size in sizes if size is not None]
    result = functools.reduce(symbols.broadcast, known) if known else 1
    return result if len(known) == len(sizes) or (isinstance(result, int) and result != 1) else None


def _broadcast(shapes: Sequence[Partial | None], symbols: Symbols) -> Partial | None:
    ranked = [shape[::-1] for shape in shapes if shape is not None]
    if len(ranked) < len(shapes):
        return None
    return [_joined(column, symbols) for column in zip_longest(*ranked, fillvalue=1)][::-1]


def _elementwise(call: ShapeCall) -> Partial | None:
    return _broadcast([call.shape(position) for position in range(len(call.inputs))], call.symbols)


def _matmul(call: ShapeCall) -> Partial | None:
    left, right = call.shape(0), call.shape(1)
    if left is None or right is None or min(len(left), len(right)) < 2:
        return None
    return [*(_broadcast([left[:-2], right[:-2]], call.symbols) or ()), left[-2], right[-1]]


def _einsum(call: ShapeCall) -> Partial | None:
    """onnx takes a letter's size from the first operand that has it, where it may be a 1 that broadcasts."""
    given, arrow, result = call.attrs["equation"].replace(" ", "").replace("...", ".").partition("->")
    sizes: dict[str, list[Size]] = {}
    unnamed = []
    for position, letters in enumerate(given.split(",")):
        if (shape := call.shape(position)) is None:
            return None
        before, _, after = letters.partition(".")
        end = len(shape) - len(after)
        unnamed.append(shape[len(before) : end])
        for letter, size in zip(before + after, (*shape[: len(before)], *shape[end:]), strict=True):
            sizes.setdefault(letter, []).append(size)
    axes: dict[str, Partial] = {letter: [_joined(each, call.symbols)] for letter, each in sizes.items()}
    axes["."] = _broadcast(unnamed, call.symbols) or ()
    if not arrow:
        result = "." + "".join(sorted(letter for letter in sizes if len(sizes[letter]) == 1))
    return [size for letter in result for size in axes[letter]]


def _in_steps(length: Size, step: int, symbols: Symbols) -> Size:
    return symbols.divide(symbols.add(symbols.maximum(length, 0), step - 1), step)


def _range(call: ShapeCall) -> Partial:
    start, limit, step = ((call.sizes(position) or [None])[0] for position in range(3))
    if not (isinstance(start, int | Dim) and isinstance(limit, int | Dim) and isinstance(step, int | Dim)):
        return [None]
    if isinstance(step, Dim):
        return [call.symbols.apply("range", start, limit, step)]
    span = call.symbols.subtract(limit, start) if step > 0 else call.symbols.subtract(start, limit)
    return [_in_steps(span, abs(step), call.symbols) if step else None]


def _sliced(
    size: Size, start: Size | None, end: Size | None, step: Size | None, symbols: Symbols
) -> Size | None:
    if start is None or end is None or not isinstance(step, int) or step == 0:
        return None
    (least_start, most_start), (least_end, most_end) = symbols.bounds(start), symbols.bounds(end)
    if step < 0 and least_end >= _TO_THE_END:
        # ONNX Runtime reads this end as "to the front", against the standard.
        return None
    if isinstance(size, int) and isinstance(start, int) and isinstance(end, int):
        return symbols.apply("slice", size, start, end, step)
    if step == -1 and start == -1 and most_end < -_TO_THE_END:
        return size
    if step < 0 or least_start < 0 <= most_start or least_end < 0 <= most_end:
        return symbols.apply("slice", size, start, end, step)
    last = size
    if least_end < _TO_THE_END:
        last = symbols.add(size, end) if most_end < 0 else symbols.minimum(size, end)
    if least_start >= 0:
        return _in_steps(symbols.subtract(last, start), step, symbols)
    if most_start > -_TO_THE_END:
        last = symbols.minimum(last, symbols.subtract(last, symbols.add(size, start)))
    return _in_steps(last, step, symbols)


def _slice(call: ShapeCall) -> Partial | None:
    if (source := call.shape(0)) is None:
        return None
    starts = call.sizes(1) if call.given(1) else call.attrs.get("starts")
    ends = call.sizes(2) if call.given(2) else call.attrs.get("ends")
    axes = call.axes(3, len(starts or ()))
    if starts is None or ends is None or axes is None:
        return [None] * len(source)
    steps = (call.sizes(4) or [None] * len(axes)) if call.given(4) else [1] * len(axes)
    result: list[Size | None] = list(source)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        result[axis] = _sliced(source[axis], start, end, step, call.symbols)
    return result


def _tile(call: ShapeCall) -> Partial | None:
    source, repeats = call.shape(0), call.sizes(1)
    if source is None or repeats is None:
        return None
    return [
        None if n is None else call.symbols.product((size, n))
        for size, n in zip(source, repeats, strict=True)
    ]


def _pad(call: ShapeCall) -> Partial | None:
    source, pads = call.shape(0), call.sizes(1) if call.given(1) else call.attrs.get("pads")
    if source is None or pads is None or (axes := call.axes(3, len(source))) is None:
        return None
    result: list[Size | None] = list(source)
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        added = None if before is None or after is None else call.symbols.add(before, after)
        result[axis] = None if added is None else call.symbols.add(source[axis], added)
    return result


def _resize(call: ShapeCall) -> Partial | None:
    if (source := call.shape(0)) is None:
        return None
    result: list[Size | None] = list(source)
    axes = call.attrs.get("axes") or range(len(source))
    if call.given(3):
        stretched = call.attrs.get("keep_aspect_ratio_policy", "stretch") == "stretch"
        for axis, size in zip(axes, call.sizes(3) or [None] * len(axes), strict=True):
            result[axis] = size if stretched else None
        return result
    scales = call.contents[2 if len(call.inputs) > 2 else 1]
    for axis, scale in zip(axes, scales or [None] * len(axes), strict=True):
        whole = isinstance(scale, float) and scale.is_integer()
        result[axis] = call.symbols.product((source[axis], int(scale or 0))) if whole else None
    return result


def _concat(call: ShapeCall) -> Partial | None:
    shapes = [call.shape(position) for position in range(len(call.inputs))]
    known = [shape for shape in shapes if shape is not None]
    if not known:
        return None
    axis = call.attrs["axis"]
    result: list[Size | None] = [
        min(dims, key=lambda d: isinstance(d, Dim)) for dims in zip(*known, strict=True)
    ]
    total: Size = 0
    for shape in known:
        total = call.symbols.add(total, shape[axis])
    result[axis] = total if len(known) == len(shapes) else None
    return result


def _flatten(call: ShapeCall) -> Partial:
    source, axis = call.shape(0), call.attrs["axis"]
    return (
        [None, None]
        if source is None
        else [call.symbols.product(part) for part in (source[:axis], source[axis:])]
    )


def _windowed(call: ShapeCall, weights_at: int | None) -> Partial | None:
    source, weights = call.shape(0), None if weights_at is None else call.shape(weights_at)
    kernel = call.attrs.get("kernel_shape") or (weights and weights[2:])
    if source is None or not kernel:
        return None
    sizes = [
        window_count(size, width, axis, call.attrs, call.symbols) if isinstance(width, int) else None
        for axis, (size, width) in enumerate(zip(source[2:], kernel, strict=True))
    ]
    return [source[0], source[1] if weights_at is None else weights[0] if weights else None, *sizes]


def _conv_transpose(call: ShapeCall) -> Partial | None:
    source, weights = call.shape(0), call.shape(1)
    if source is None or weights is None or "output_shape" in call.attrs:
        return None
    sizes = [
        spread_size(size, width, axis, call.attrs, call.symbols) if isinstance(width, int) else None
        for axis, (size, width) in enumerate(zip(source[2:], weights[2:], strict=True))
    ]
    return [source[0], None, *sizes]


def _split(call: ShapeCall) -> list[Partial | None]:
    source, count = call.shape(0), call.attrs.get("num_outputs")
    if call.given(1) or source is None or not count or count > 64:
        return _along_axis(call, call.sizes(1) or ())
    whole = source[call.attrs["axis"]]
    part = _in_steps(whole, count, call.symbols)
    return _along_axis(call, [*[part] * (count - 1), call.symbols.add(whole, part, 1 - count)])


def _along_axis(call: ShapeCall, sizes: Sequence[Size | None]) -> list[Partial | None]:
    if (source := call.shape(0)) is None:
        return []
    axis = call.attrs["axis"] % len(source)
    return [[*source[:axis], size, *source[axis + 1 :]] for size in sizes]


def _rank_changed(call: ShapeCall, sign: int) -> Partial | None:
    """Squeeze, Unsqueeze or a reduction whose axes are only known at run time."""
    source, axes = call.shape(0), call.sizes(1)
    if source is None or not axes or None not in axes:
        return None
    return [None] * (len(source) + sign * len(axes))


def _squeeze(call: ShapeCall) -> Partial | None:
    if call.given(1) or call.attrs.get("axes"):
        return _rank_changed(call, -1)
    source = call.shape(0)
    return None if source is None or rank_varies("Squeeze", call) else [size for size in source if size != 1]


def rank_varies(op: str, call: ShapeCall) -> bool:
    """With no axes, Squeeze also drops a dynamic dimension whenever that is 1."""
    if op != "Squeeze" or call.given(1) or call.attrs.get("axes"):
        return False
    return any(isinstance(size, Dim) and call.symbols.bounds(size)[0] <= 1 for size in call.shape(0) or ())


def unbinds(attrs: Mapping[str, Any], inputs: Sequence[Value | None]) -> bool:
    """Whether SplitToSequence drops its axis.

    By the standard it does not where the parts' size is given, but torch and ONNX Runtime mean it to for a 1.
    """
    size = inputs[1] if len(inputs) > 1 else None
    is_one = size is None or (size.array is not None and size.array.tolist() == 1)
    return is_one and not attrs["keepdims"]


_ONE_OUTPUT: dict[str, Callable[[ShapeCall], Partial | None]] = {
    **dict.fromkeys(BROADCASTING, _elementwise),
    **{op: functools.partial(_windowed, weights_at=position) for op, position in CONVOLUTIONS.items()},
    "Concat": _concat,
    "ConstantOfShape": lambda call: call.sizes(0),
    "ConvTranspose": _conv_transpose,
    "Einsum": _einsum,
    "Expand": lambda call: _broadcast([call.shape(0), call.sizes(1)], call.symbols),
    "Flatten": _flatten,
    "MatMul": _matmul,
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "Resize": _resize,
    "Slice": _slice,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Unsqueeze": lambda call: _rank_changed(call, 1),
    "Upsample": _resize,
}

WITH_RULES = frozenset({*_ONE_OUTPUT, *POOLS, "Split", "TopK"})


def overrules_onnx(op: str, call: ShapeCall) -> bool:
    """Whether onnx's own answer may not be what a runtime computes."""
    if op == "Squeeze":
        return not call.given(1) and not call.attrs.get("axes")
    if op == "Slice":
        steps = call.inputs[4] if len(call.inputs) > 4 else None
        return steps is not None and steps.array is not None and bool((steps.array < 0).any())
    return op == "Einsum" or (op in POOLS and bool(call.attrs.get("ceil_mode")))


def output_shapes(op: str, call: ShapeCall) -> Sequence[Partial | None]:
    """For the first outputs; nothing where the node's inputs do not fit together."""
    try:
        if op == "Split":
            return _split(call)
        if op in POOLS:
            return [_windowed(call, None)] * 2
        if op == "TopK":
            return _along_axis(call, (call.sizes(1) or [call.attrs.get("k")]) * 2)
        return [_ONE_OUTPUT[op](call)]
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return []
