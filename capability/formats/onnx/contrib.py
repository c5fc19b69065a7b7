"""Output types of the com.microsoft operators that ONNX Runtime's quantizer and optimizer write.

onnx has no schemas for them, and without these everything after such a node would be unknown.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from msgspec import Struct

from capability.formats.onnx.types import Type
from capability.formats.onnx.windows import window_count
from capability.graph.model import Value
from capability.graph.symbols import Symbols

Dims = tuple[int | str | None, ...]


class _UnknownShapeError(Exception):
    pass


class _Call(Struct, frozen=True):
    inputs: Sequence[Value | None]
    attrs: Mapping[str, Any]

    def value(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def dims(self, position: int) -> Dims:
        value = self.value(position)
        if value is None or value.shape is None:
            raise _UnknownShapeError
        return tuple(size if isinstance(size, int) else size.name for size in value.shape)


def contrib_types(op: str, attrs: Mapping[str, Any], inputs: Sequence[Value | None]) -> list[Type]:
    """For as many of the node's leading outputs as are known."""
    if op not in _RULES:
        return []
    call = _Call(inputs, attrs)
    typed_by, shapes = _RULES[op]
    # A quantized result has its zero point's type; with none, it is the operator's default.
    source = call.value(typed_by)
    dtype = source.dtype if source else {"QGemm": "float32", "QuantizeLinear": "uint8"}.get(op)
    try:
        return [Type(dtype, dims) for dims in shapes(call)]
    except (_UnknownShapeError, AttributeError, LookupError, TypeError, ValueError, ZeroDivisionError):
        return [Type(dtype)]


def _broadcast(*shapes: Dims) -> Dims:
    columns = zip_longest(*map(reversed, shapes), fillvalue=1)
    sizes = [{size for size in column if size != 1} or {1} for column in columns]
    fixed = [{size for size in options if isinstance(size, int)} or options for options in sizes]
    return tuple(next(iter(options)) if len(options) == 1 else None for options in reversed(fixed))


def _product(call: _Call, right: int) -> list[Dims]:
    a, b = call.dims(0), call.dims(right)
    if len(a) < 2 or len(b) < 2 or call.attrs.get("transBatchA") or call.attrs.get("transBatchB"):
        raise _UnknownShapeError
    rows, columns = a[-1 if call.attrs.get("transA") else -2], b[-2 if call.attrs.get("transB") else -1]
    return [(*_broadcast(a[:-2], b[:-2]), rows, columns)]


def _windows(call: _Call, kernel: Dims, channels: int | str | None) -> list[Dims]:
    batch, _, *spatial = call.dims(0)
    if call.attrs.get("channels_last"):
        raise _UnknownShapeError
    sizes = [
        window_count(size, width, axis, call.attrs, Symbols())
        if isinstance(size, int) and isinstance(width, int)
        else None
        for axis, (size, width) in enumerate(zip(spatial, kernel, strict=True))
    ]
    return [(batch, channels, *(size if isinstance(size, int) else None for size in sizes))]


def _global_pool(call: _Call) -> list[Dims]:
    dims = call.dims(0)
    ones = (1,) * (len(dims) - 2)
    return [(dims[0], *ones, dims[-1]) if call.attrs.get("channels_last") else (*dims[:2], *ones)]


def _concat(call: _Call) -> list[Dims]:
    parts = [call.dims(position) for position in range(2, len(call.inputs), 3)]
    dims, axis = list(parts[0]), call.attrs["axis"]
    sizes = [size for part in parts if isinstance(size := part[axis], int)]
    dims[axis] = sum(sizes) if len(sizes) == len(parts) else None
    return [tuple(dims)]


def _lstm(call: _Call) -> list[Dims]:
    steps, batch, _ = call.dims(0)
    state = (2 if call.attrs.get("direction") == "bidirectional" else 1, batch, call.attrs["hidden_size"])
    return [(steps, *state), state, state]


def _attention(call: _Call) -> list[Dims]:
    packed = call.dims(1)[-1]
    sizes = call.attrs.get("qkv_hidden_sizes")
    return [(*call.dims(0)[:2], sizes[2] if sizes else packed // 3 if isinstance(packed, int) else None)]


def _heads(call: _Call) -> list[Dims]:
    """With separate queries, keys and values, whose heads are equally wide."""
    if len(call.dims(0)) != 3 or len(call.dims(1)) != 3:
        raise _UnknownShapeError
    return [call.dims(0)]


def _mixed_values(call: _Call) -> list[Dims]:
    """As `_heads`, but the values' heads have a width of their own."""
    return [(*_heads(call)[0][:2], call.dims(2)[2])]


def _same(call: _Call) -> list[Dims]:
    return [call.dims(0)]


def _skip_norm(call: _Call) -> list[Dims]:
    dims = call.dims(0)
    return [dims, (*dims[:-1], 1), (*dims[:-1], 1), dims]


#: The input whose element type the outputs have, and their shapes.
_RULES: dict[str, tuple[int, Callable[[_Call], list[Dims]]]] = {
    "Attention": (0, _attention),
    "DequantizeLinear": (1, _same),
    "DynamicQuantizeLSTM": (0, _lstm),
    "DynamicQuantizeMatMul": (0, lambda call: _product(call, 1)),
    "EmbedLayerNormalization": (2, lambda call: [(*call.dims(0), call.dims(2)[1])]),
    "FusedConv": (0, lambda call: _windows(call, call.dims(1)[2:], call.dims(1)[0])),
    "FusedGemm": (0, lambda call: _product(call, 1)),
    "FusedMatMul": (0, lambda call: _product(call, 1)),
    "GroupQueryAttention": (0, _heads),
    "MatMulIntegerToFloat": (2, lambda call: _product(call, 1)),
    "MatMulNBits": (0, lambda call: [(*call.dims(0)[:-1], call.attrs["N"])]),
    "MultiHeadAttention": (0, _mixed_values),
    "QAttention": (3, _attention),
    "QGemm": (8, lambda call: _product(call, 3)),
    "QLinearAdd": (0, lambda call: [_broadcast(call.dims(0), call.dims(3))]),
    "QLinearAveragePool": (0, lambda call: _windows(call, call.attrs["kernel_shape"], call.dims(0)[1])),
    "QLinearConcat": (1, _concat),
    "QLinearGlobalAveragePool": (0, _global_pool),
    "QLinearMul": (0, lambda call: [_broadcast(call.dims(0), call.dims(3))]),
    "QLinearWhere": (1, lambda call: [_broadcast(call.dims(0), call.dims(1), call.dims(4))]),
    "QuantizeLinear": (2, _same),
    "SkipLayerNormalization": (0, _skip_norm),
    "SkipSimplifiedLayerNormalization": (0, _skip_norm),
}
