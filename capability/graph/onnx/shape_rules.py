"""Output shapes that onnx's inference gives up on, because an input's contents are not plain numbers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from capability.graph.model import Dim, Value
from capability.graph.onnx.folding import clamped_slice
from capability.graph.symbols import Size, Symbols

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


@dataclass(frozen=True)
class Call:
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
        """A 1-D input's contents, or as many Nones."""
        if position < len(self.contents) and (contents := self.contents[position]) is not None:
            return list(contents)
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


def _reshape(call: Call) -> Partial | None:
    source, wanted = call.shape(0), call.sizes(1)
    if wanted is None:
        return None
    if not call.attrs.get("allowzero"):
        wanted = [
            (source[i] if source and i < len(source) else None) if s == 0 else s for i, s in enumerate(wanted)
        ]
    others = [size for size in wanted if size != -1 and size is not None]
    rest = None
    if source is not None and len(others) == len(wanted) - 1 and 0 not in others:
        rest = call.symbols.divide(call.symbols.product(source), call.symbols.product(others))
    return [rest if size == -1 else size for size in wanted]


def _expand(call: Call) -> Partial | None:
    source, wanted = call.shape(0), call.sizes(1)
    if source is None or wanted is None:
        return None
    rank = max(len(source), len(wanted))
    pairs = zip([1] * (rank - len(source)) + list(source), [1] * (rank - len(wanted)) + wanted, strict=True)
    return [own if asked == 1 or (isinstance(own, int) and own != 1) else asked for own, asked in pairs]


def _range(call: Call) -> Partial:
    start, limit, step = ((call.sizes(position) or [None])[0] for position in range(3))
    if isinstance(start, int | Dim) and isinstance(limit, int | Dim) and isinstance(step, int | Dim):
        if step == 1:
            length = call.symbols.subtract(limit, start)
            return [max(length, 0) if isinstance(length, int) else length]
        if Dim in map(type, (start, limit, step)):
            return [call.symbols.opaque("range", start, limit, step)]
    return [None]


def _sliced(
    size: Size, start: Size | None, end: Size | None, step: Size | None, symbols: Symbols
) -> Size | None:
    if start is None or end is None or not isinstance(step, int) or step == 0:
        return None
    if isinstance(size, int) and isinstance(start, int) and isinstance(end, int):
        return len(clamped_slice(start, end, step, size))
    if step == -1 and start == -1 and isinstance(end, int) and end < -_TO_THE_END:
        return size
    if step == 1 and not (isinstance(end, int) and 0 <= end < _TO_THE_END):
        first = symbols.add(size, start) if isinstance(start, int) and start < 0 else start
        last = end if isinstance(end, Dim) else size if end > 0 else symbols.add(size, end)
        if isinstance(length := symbols.subtract(last, first), Dim) or length >= 0:
            return length
    return symbols.opaque("slice", size, start, end, step)


def _slice(call: Call) -> Partial | None:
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


def _tile(call: Call) -> Partial | None:
    source, repeats = call.shape(0), call.sizes(1)
    if source is None or repeats is None:
        return None
    return [
        None if n is None else call.symbols.product((size, n))
        for size, n in zip(source, repeats, strict=True)
    ]


def _pad(call: Call) -> Partial | None:
    source, pads = call.shape(0), call.sizes(1) if call.given(1) else call.attrs.get("pads")
    if source is None or pads is None or (axes := call.axes(3, len(source))) is None:
        return None
    result: list[Size | None] = list(source)
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        added = None if before is None or after is None else call.symbols.add(before, after)
        result[axis] = None if added is None else call.symbols.add(source[axis], added)
    return result


def _resize(call: Call) -> Partial | None:
    if (source := call.shape(0)) is None:
        return None
    result: list[Size | None] = list(source)
    axes = call.attrs.get("axes") or range(len(source))
    if call.given(3):
        stretched = call.attrs.get("keep_aspect_ratio_policy", "stretch") == "stretch"
        for axis, size in zip(axes, call.sizes(3) or [None] * len(axes), strict=True):
            result[axis] = size if stretched else None
        return result
    scales: list[Any] | None = call.sizes(2 if len(call.inputs) > 2 else 1)
    for axis, scale in zip(axes, scales or [None] * len(axes), strict=True):
        whole = isinstance(scale, float) and scale.is_integer()
        result[axis] = call.symbols.product((source[axis], int(scale or 0))) if whole else None
    return result


def _concat(call: Call) -> Partial | None:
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


def _flatten(call: Call) -> Partial:
    source, axis = call.shape(0), call.attrs["axis"]
    return (
        [None, None]
        if source is None
        else [call.symbols.product(part) for part in (source[:axis], source[axis:])]
    )


def _along_axis(call: Call, sizes: Sequence[Size | None]) -> list[Partial | None]:
    if (source := call.shape(0)) is None:
        return []
    axis = call.attrs["axis"] % len(source)
    return [[*source[:axis], size, *source[axis + 1 :]] for size in sizes]


def _rank_changed(call: Call, sign: int) -> Partial | None:
    """Squeeze, Unsqueeze or a reduction whose axes are only known at run time."""
    source, axes = call.shape(0), call.sizes(1)
    if source is None or not axes or None not in axes:
        return None
    return [None] * (len(source) + sign * len(axes))


def _squeeze(call: Call) -> Partial | None:
    if call.given(1) or "axes" in call.attrs:
        return _rank_changed(call, -1)
    # With no axes the rank is open, but a dynamic dimension is not there to be squeezed away.
    source = call.shape(0)
    return None if source is None else [size for size in source if size != 1]


_ONE_OUTPUT: dict[str, Callable[[Call], Partial | None]] = {
    "Concat": _concat,
    "ConstantOfShape": lambda call: call.sizes(0),
    "Expand": _expand,
    "Flatten": _flatten,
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

WITH_RULES = frozenset({*_ONE_OUTPUT, "Split", "TopK"})


def output_shapes(op: str, call: Call) -> Sequence[Partial | None]:
    """For the first outputs; nothing where the node's inputs do not fit together."""
    try:
        if op == "Split":
            return _along_axis(call, call.sizes(1) or ())
        if op == "TopK":
            return _along_axis(call, (call.sizes(1) or [call.attrs.get("k")]) * 2)
        return [_ONE_OUTPUT[op](call)]
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return []
