"""Build a small TFLite model, operator by operator, with no TensorFlow.

    m = Model("int8")
    x = m.input((1, 8, 8, 4))
    m.op("RELU", [x], m.like(x))
    m.to_bytes()

A model's precision says how the converter was asked to write it, and so which type and quantization its
activations and weights get: `int8`, `uint8` and `int16` are quantized; `fp16-weights` and `dynamic-range`
compute in float32 from smaller weights; any other dtype's name, or `plain-int8`, is that dtype unquantized.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Shape = tuple[int, ...]
"""Sizes, with -1 for a dynamic one."""

QUANTIZED = {"int8": (1.0, 0), "uint8": (1.0, 128), "int16": (1 / 256, 0)}
"""For each quantized type, the factor and the offset that turn an int8 scale and zero point into its own."""


@dataclass(eq=False)
class Tensor:
    name: str
    shape: Shape
    dtype: str
    scale: tuple[float, ...] = ()
    zero_point: int = 0
    axis: int = 0
    data: NDArray[Any] | None = None
    variable: bool = False
    sparse: bool = False


@dataclass(frozen=True)
class Operator:
    op: str
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: dict[str, Any] = field(default_factory=dict)
    """Builtin options in snake case, with enum values as their names."""
    intermediates: Sequence[Tensor] = ()
    custom_options: bytes | None = None


TensorOrSeveral = TypeVar("TensorOrSeveral", Tensor, list[Tensor])


class Model:
    """A graph under construction. Its outputs are the results that no operator reads."""

    def __init__(self, precision: str = "float32") -> None:
        self.precision = precision
        self.tensors: list[Tensor] = []
        self.operators: list[Operator] = []
        self.inputs: dict[Tensor, NDArray[Any]] = {}
        """Each input, with a valid value for it."""
        self.discarded: set[Tensor] = set()
        """Results that nothing reads, and that are no outputs either."""
        self.subgraphs: list[Model] = []
        self.versions: dict[str, int] = {}
        """Operator versions to write in place of those that the converter would."""

    def subgraph(self) -> Model:
        """A further subgraph. They are numbered from 1, in the order of these calls."""
        self.subgraphs.append(Model(self.precision))
        return self.subgraphs[-1]

    def tensor(
        self,
        shape: Shape,
        dtype: str,
        scale: float | Sequence[float] = (),
        zero_point: int = 0,
        axis: int = 0,
    ) -> Tensor:
        scales = (scale,) if isinstance(scale, float) else tuple(scale)
        self.tensors.append(Tensor(f"t{len(self.tensors)}", tuple(shape), dtype, scales, zero_point, axis))
        return self.tensors[-1]

    def like(self, other: Tensor, shape: Shape | None = None) -> Tensor:
        """A tensor with the type and the quantization of `other`."""
        return self.tensor(
            other.shape if shape is None else shape, other.dtype, other.scale, other.zero_point
        )

    def result(
        self, shape: Shape, precision: str | None = None, scale: float = 0.1, zero_point: int = 2
    ) -> Tensor:
        """An activation. `scale` and `zero_point` are those that it would have in int8."""
        precision = precision or self.precision
        if precision in QUANTIZED:
            factor, offset = QUANTIZED[precision]
            zero_point = 0 if precision == "int16" else zero_point + offset
            return self.tensor(shape, precision, scale * factor, zero_point)
        computes_in_float = precision in ("fp16-weights", "dynamic-range")
        return self.tensor(shape, "float32" if computes_in_float else precision.removeprefix("plain-"))

    def ranged(self, shape: Shape, low: int, high: int) -> Tensor:
        """An activation between 0 or -1 and 1, quantized as the kernels of such operators require."""
        if self.precision == "int16":
            return self.result(shape, scale=1 / 128)
        return self.result(shape, scale=(high - low) / 256, zero_point=0 if low else -128)

    def input(self, shape: Shape, precision: str | None = None, zero_point: int | None = None) -> Tensor:
        return self.operand(shape, precision=precision, zero_point=zero_point)

    def operand(
        self,
        shape: Shape,
        source: str = "runtime",
        *,
        precision: str | None = None,
        positive: bool = False,
        scale: float = 0.05,
        zero_point: int | None = None,
    ) -> Tensor:
        """An activation that is an input of the model, or with `source="constant"` is stored in it."""
        if source == "constant" and (precision or self.precision) == "fp16-weights":
            return self._from_fp16(shape)
        tensor = self.result(
            shape, precision, scale=scale, zero_point=-3 if zero_point is None else zero_point
        )
        values: NDArray[Any] = self._wave(shape)
        values = np.abs(values) + 0.5 if positive else values
        if tensor.scale:
            values = np.round(values * 2 / tensor.scale[0] * (scale / 0.05)) + tensor.zero_point
        elif tensor.dtype == "bool":
            values = values > 0
        elif "int" in tensor.dtype:
            values = np.round(np.abs(values) * 4)
        return self._supply(tensor, np.asarray(values).astype(tensor.dtype), source)

    def constant(self, values: ArrayLike, scale: float | Sequence[float] = ()) -> Tensor:
        array = np.asarray(values)
        return self._supply(self.tensor(array.shape, array.dtype.name, scale), array, "constant")

    def parameter(self, values: ArrayLike, source: str = "constant") -> Tensor:
        """Sizes, axes or indices. `source` is `constant` or `runtime`, or `int64` or `runtime-int64`."""
        array = np.asarray(values, np.int64 if source.endswith("int64") else np.int32)
        return self._supply(self.tensor(array.shape, array.dtype.name), array, source)

    def weights(self, shape: Shape, form: str = "default", axis: int = 0) -> Tensor:
        """Weights as the converter stores them, or `per-tensor`, `int4` or computed at `runtime`."""
        if form == "runtime":
            return self.input(shape, zero_point=0)
        if self.precision not in (*QUANTIZED, "dynamic-range") or self.precision == "uint8":
            return self.operand(shape, "constant")
        count = 1 if form == "per-tensor" else shape[axis]
        limit = 7 if form == "int4" else 127
        scales = [(1 + channel % 3) / (3 * limit) for channel in range(count)]
        tensor = self.tensor(shape, "int4" if form == "int4" else "int8", scales, axis=axis * (count > 1))
        return self._supply(tensor, np.round(self._wave(shape) * limit).astype(np.int8), "constant")

    def bias(self, x: Tensor, weights: Tensor, size: int, form: str = "constant") -> list[Tensor | None]:
        """The bias input, to splice into a list: `absent` is index -1, and `omitted` a shorter list."""
        if form in ("absent", "omitted"):
            return [None] if form == "absent" else []
        source = "runtime" if form == "runtime" else "constant"
        if not x.scale:
            return [self.operand((size,), source)]
        dtype = "int64" if x.dtype == "int16" and form != "int32" else "int32"
        tensor = self.tensor((size,), dtype, [x.scale[0] * scale for scale in weights.scale])
        return [self._supply(tensor, np.round(self._wave((size,)) * 500).astype(dtype), source)]

    def op(
        self,
        op: str,
        inputs: Sequence[Tensor | None],
        outputs: TensorOrSeveral,
        intermediates: Sequence[Tensor] = (),
        /,
        **options: Any,
    ) -> TensorOrSeveral:
        results = outputs if isinstance(outputs, list) else [outputs]
        self.operators.append(Operator(op, inputs, results, options, intermediates))
        return outputs

    def custom(self, op: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], options: bytes) -> None:
        self.operators.append(Operator(op, inputs, outputs, custom_options=options))

    @staticmethod
    def broadcast(a: Shape, b: Shape) -> Shape:
        pairs = zip_longest(reversed(a), reversed(b), fillvalue=1)
        return tuple(y if x == 1 else x for x, y in pairs)[::-1]

    @property
    def outputs(self) -> list[Tensor]:
        read = self.discarded | {tensor for operator in self.operators for tensor in operator.inputs}
        return [tensor for operator in self.operators for tensor in operator.outputs if tensor not in read]

    def sample_inputs(self) -> dict[str, NDArray[Any]]:
        return {tensor.name: values for tensor, values in self.inputs.items()}

    def to_bytes(self) -> bytes:
        from probes.tflite_probes.writer import write

        return write(self)

    def _supply(self, tensor: Tensor, values: NDArray[Any], source: str) -> Tensor:
        if source.startswith("runtime"):
            self.inputs[tensor] = values
        else:
            tensor.data = values
        return tensor

    def _from_fp16(self, shape: Shape) -> Tensor:
        stored = self.constant(self._wave(shape).astype(np.float16))
        return self.op("DEQUANTIZE", [stored], self.tensor(shape, "float32"))

    def _wave(self, shape: Shape) -> NDArray[np.float64]:
        """Varied values in [-1, 1]. Integer arithmetic gives the same bytes under any NumPy."""
        sizes = [abs(size) for size in shape]
        steps = np.arange(math.prod(sizes), dtype=np.int64) * 37 + 11 * len(self.tensors)
        return np.asarray((steps % 101 / 50 - 1).reshape(sizes))
