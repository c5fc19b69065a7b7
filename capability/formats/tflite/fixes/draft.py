"""The nodes that would replace one node, described without opening the model's weights.

A check judges a draft to see whether a fix is worth offering, and the fix then writes that same draft.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from capability.fixes.interface import Refusal
from capability.formats.tflite.fixes.stated_sizes import doubtful
from capability.formats.tflite.versions import signature_of, version_for
from capability.graph.constant import SMALL, Constant
from capability.graph.dims import Dim
from capability.graph.model import Graph, Node, Quantization, Shape, Value
from capability.graph.sizes import broadcast

Transform = Callable[[NDArray[Any]], NDArray[Any]]

LARGEST = float(np.finfo(np.float32).max)

_WHOLE_BYTES = ("float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool")
#: Every check drafts, in time and memory that grow with the sizes that a file states.
MAX_LENGTH, MAX_WEIGHTS = 1 << 22, 1 << 30
_MOST_READ = 1 << 22
_FUSING = ("ADD", "SUB", "MUL", "DIV")


@dataclass
class Draft:
    graph: Graph
    replaced: tuple[Node, ...]
    """One node, or a chain of which only the last has other readers."""
    nodes: list[Node] = field(default_factory=list)
    derived: dict[Value, tuple[Value, Transform]] = field(default_factory=dict)
    """New constants, each with the stored one that it is computed from."""
    caveats: list[str] = field(default_factory=list)
    _reshaped: dict[Value, Value] = field(default_factory=dict)
    """What each new RESHAPE reads, so that a second one reads that too."""

    def caveat(self, difference: str) -> None:
        """Says on which inputs the result is not the original's, which makes it depend on the data."""
        self.caveats.append(difference)

    @property
    def node(self) -> Node:
        return self.replaced[-1]

    @property
    def result(self) -> Value:
        """The replaced node's output, which the last new node must write."""
        return required(self.node.output())

    def add(self, op: str, inputs: Sequence[Value | None], output: Value, **options: Any) -> Value:
        self.add_many(op, inputs, [output], **options)
        return output

    def add_many(
        self, op: str, inputs: Sequence[Value | None], outputs: Sequence[Value], **options: Any
    ) -> None:
        if not self.nodes and any(not doubtful(self.graph).isdisjoint(old.outputs) for old in self.replaced):
            raise Refusal("the sizes that the file states for it may not hold for every input; give --dim")
        node = Node(op, tuple(inputs), tuple(outputs), attrs=options, subgraph=self.node.subgraph)
        self.nodes.append(replace(node, version=version_for(op, signature_of(node))[0]))

    def like(self, value: Value, shape: Shape | None = None) -> Value:
        """A new activation with the type and the quantization of `value`."""
        return Value(
            "", value.dtype, value.shape if shape is None else shape, quantization=value.quantization
        )

    def literal(
        self, values: ArrayLike, dtype: str = "int32", quantization: Quantization | None = None
    ) -> Value:
        array = np.asarray(values, dtype)
        return Value("", dtype, array.shape, "stored", Constant(dtype, array.shape, array), quantization)

    def is_weights(self, value: Value) -> bool:
        """Whether it is stored, if need be behind the DEQUANTIZE of a float16 or quantization-aware model."""
        return value.binding == "stored" or self.stored_behind(value) is not None

    def stored_behind(self, value: Value) -> Value | None:
        return _stored_behind(self.graph, value)

    def weights(
        self,
        value: Value,
        shape: tuple[int, ...],
        transform: Transform,
        channels: slice = slice(None),
        axis: int = 0,
    ) -> Value:
        """Rearranged weights, stored as `value` is. Per-channel scales keep `channels` and move to `axis`."""
        if source := self.stored_behind(value):
            output = Value("", value.dtype, shape, "constants")
            return self.add("DEQUANTIZE", [self.weights(source, shape, transform, channels, axis)], output)
        quantization = value.quantization
        if quantization and quantization.granularity == "per-channel":
            quantization = replace(
                quantization,
                scales=quantization.scales[channels],
                zero_points=quantization.zero_points[channels],
                axis=axis,
            )
            if len(quantization.scales) == 1:
                quantization = replace(quantization, axis=0, granularity="per-tensor")
        return self.derive(value, value.dtype or "", shape, transform, quantization)

    def derive(
        self,
        source: Value,
        dtype: str,
        shape: tuple[int, ...],
        transform: Transform,
        quantization: Quantization | None = None,
    ) -> Value:
        if source.constant is None:
            raise Refusal("its weights are computed at run time")
        if not is_readable(source):
            raise Refusal("its weights are packed, sparse or quantized in blocks")
        if math.prod(shape) > MAX_WEIGHTS:
            raise Refusal(f"it has {math.prod(shape):,} weights")
        # Until the fix computes the real values, zeros that take no memory stand in for them. A next rewrite
        # decides by indices, masks and single numbers, so those are computed now.
        array = np.broadcast_to(np.zeros((), dtype), shape)
        is_telling = array.size == 1 or (dtype in ("int32", "int64", "bool") and not quantization)
        if is_telling and source.constant.size <= SMALL and source.array is not None:
            array = np.asarray(transform(source.array))
        value = Value("", dtype, shape, "stored", Constant(dtype, shape, array), quantization)
        self.derived[value] = source, transform
        return value

    def zero_bias(self, x: Value, weights: Value, size: int) -> Value:
        if not (x.quantization and weights.quantization):
            return self.literal(np.zeros(size), "float32")
        scales = tuple(x.quantization.scales[0] * scale for scale in weights.quantization.scales)
        quantization = replace(weights.quantization, scales=scales, zero_points=(0,) * len(scales), axis=0)
        return self.literal(np.zeros(size), "int64" if x.dtype == "int16" else "int32", quantization)

    def as_float(self, value: Value) -> Value:
        """The real numbers that it stands for."""
        if value.dtype == "float32":
            return value
        if not value.quantization:
            raise Refusal(f"it computes in {value.dtype}")
        if value.binding == "stored":
            return self.derive(value, "float32", sizes_of(value), lambda array: dequantized(value, array))
        return self.add("DEQUANTIZE", [value], Value("", "float32", value.shape))

    def operand(self, position: int = 0) -> Value:
        """An input of the replaced node, in float32."""
        value = required(self.node.input(position))
        if value.dtype == "int16" and self.node.op != "QUANTIZE":
            raise Refusal("its 16-bit kernel rounds otherwise than float32 does")
        return self.as_float(value)

    def apply(self, op: str, *operands: Value | float) -> Value:
        """An elementwise operator in float32."""
        inputs = [each if isinstance(each, Value) else self.literal([each], "float32") for each in operands]
        options = {"fused_activation_function": "NONE"} if op in _FUSING else {}
        return self.add(op, inputs, Value("", "float32", reduce(broadcast, map(shape_of, inputs))), **options)

    def clamp(self, x: Value, low: float, high: float) -> Value:
        """These kernels hand on a NaN only if it is their second operand."""
        return self.apply("MINIMUM", high, self.apply("MAXIMUM", low, x))

    def finish(self, *values: Value) -> None:
        """Makes these the replaced node's outputs, reshaped and quantized as those are."""
        outputs = [required(output) for output in self.node.outputs]
        renamed: dict[Value | None, Value] = {}
        for value, output in zip(values, outputs, strict=True):
            if output.quantization and value.dtype == "float32":
                value = self.add("QUANTIZE", [value], self.like(output, value.shape))
            is_new = value not in renamed and any(value in node.outputs for node in reversed(self.nodes))
            if is_new and _outline(value) == _outline(output):
                renamed[value] = output
            else:
                self.reshape(value, shape_of(output), output)
        needed: set[Value | None] = set(outputs)
        kept = []
        for node in reversed(self.nodes):
            inputs, results = (tuple(renamed.get(v, v) for v in side) for side in (node.inputs, node.outputs))
            if needed.intersection(results):
                needed.update(inputs)
                kept.append(replace(node, inputs=inputs, outputs=results))
        self.nodes = kept[::-1]

    def reshape(self, value: Value, shape: Shape, output: Value | None = None) -> Value:
        if output is None and value.shape == shape and value.static_shape is not None:
            return value
        value = self._reshaped.get(value, value)
        if output is None and value.shape == shape and value.static_shape is not None:
            return value
        if (
            output is None
            and self.is_weights(value)
            and not is_per_channel(self.stored_behind(value) or value)
        ):
            fixed = tuple(map(size_of, shape))
            return self.weights(value, fixed, lambda array: array.reshape(fixed))
        sizes = [-1 if isinstance(dim, Dim) else dim for dim in shape]
        if sizes.count(-1) > 1:
            raise Refusal("it has several dynamic dimensions; fix them with --dim")
        output = self.add("RESHAPE", [value, self.literal(sizes)], output or self.like(value, shape))
        self._reshaped[output] = value
        return output

    def split(self, value: Value, axis: int, count: int) -> list[Value]:
        if count == 1:
            return [value]
        shape = list(shape_of(value))
        shape[axis] = size_of(shape[axis]) // count
        parts = [self.like(value, tuple(shape)) for _ in range(count)]
        self.add_many("SPLIT", [self.literal(axis), value], parts, num_splits=count)
        return parts

    def concatenate(self, values: Sequence[Value], axis: int, output: Value) -> Value:
        return self.add("CONCATENATION", values, output, axis=axis, fused_activation_function="NONE")


def required(value: Value | None) -> Value:
    if value is None:
        raise Refusal("it lacks an input or an output")
    return value


def shape_of(value: Value) -> Shape:
    if value.shape is None:
        raise Refusal("the rank of one of its tensors is not known")
    return value.shape


def size_of(dim: int | Dim) -> int:
    if isinstance(dim, Dim):
        raise Refusal("it has a dynamic dimension; fix it with --dim")
    if dim > MAX_LENGTH:
        raise Refusal(f"it has a dimension of {dim:,}")
    return dim


def sizes_of(value: Value) -> tuple[int, ...]:
    sizes = tuple(map(size_of, shape_of(value)))
    if 0 in sizes:
        raise Refusal("one of its tensors is empty")
    return sizes


def numbers_of(value: Value | None) -> list[int]:
    if value is None or value.array is None or not value.array.size:
        raise Refusal("its arguments are computed at run time")
    return [int(number) for number in value.array.flat]


def _stored_behind(graph: Graph, value: Value) -> Value | None:
    producer = graph.producers.get(value)
    source = producer.input(0) if producer and producer.op == "DEQUANTIZE" else None
    return source if source and source.binding == "stored" else None


def stored_number(graph: Graph, value: Value | None) -> float | None:
    """The one number that all its elements stand for, if it is stored and has no shape to speak of."""
    stored = value and (_stored_behind(graph, value) or value)
    if stored is None or stored.array is None or stored.array.size != 1 or not is_readable(stored):
        return None
    return float(dequantized(stored, stored.array).item())


def contents_of(value: Value) -> NDArray[Any]:
    """Of indices or a mask, which may be too many for the Graph to hold."""
    sizes = sizes_of(value)
    if not value.constant or not is_readable(value):
        raise Refusal("its arguments are computed at run time")
    if value.constant.size > _MOST_READ:
        raise Refusal(f"it has {value.constant.size:,} indices")
    return np.concatenate(list(value.constant.chunks())).reshape(sizes)


def _outline(value: Value) -> object:
    return value.dtype, value.quantization, [None if isinstance(dim, Dim) else dim for dim in shape_of(value)]


def is_per_channel(value: Value) -> bool:
    return value.quantization is not None and len(value.quantization.scales) != 1


def is_dynamic_range(x: Value, weights: Value) -> bool:
    return x.dtype == "float32" and weights.dtype in ("int8", "uint8")


def is_readable(value: Value) -> bool:
    """Whether it is stored as plain elements, with scales that apply to them directly."""
    is_plain = (
        value.constant is not None and value.constant.stored is not None and value.dtype in _WHOLE_BYTES
    )
    return is_plain and (value.quantization is None or bool(value.quantization.scales))


def dequantized(value: Value, array: NDArray[Any]) -> NDArray[np.float32]:
    result = array.astype(np.float32)
    if (quantization := value.quantization) is None:
        return result
    along = [-1 if axis == quantization.axis else 1 for axis in range(array.ndim)]
    zero_points, scales = (
        np.array(numbers, np.float32).reshape(along if len(numbers) > 1 else ())
        for numbers in (quantization.zero_points or (0,), quantization.scales)
    )
    return (result - zero_points) * scales
