"""Holds one item of the user's data to a model's inputs, and splits it into the samples that it stacks."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capability.data.sources import is_array
from capability.errors import OpcheckError
from capability.graph import dtypes
from capability.graph.dims import Dim
from capability.graph.model import Graph, Shape, Value, fits, format_shape
from capability.tomlfile import did_you_mean


def encoded(array: NDArray[Any], value: Value) -> NDArray[Any]:
    """Real numbers as a quantized input takes them."""
    if array.dtype.kind != "f" or not (value.quantization and value.quantization.scales):
        return array
    if value.dtype not in dtypes.INTEGERS:
        return array
    limits = np.iinfo(value.dtype or "")
    codes = np.rint(array / value.quantization.scales[0]) + sum(value.quantization.zero_points[:1])
    return np.asarray(np.clip(codes, limits.min, limits.max), value.dtype)


def decoded(array: NDArray[Any], value: Value) -> NDArray[Any]:
    if array.dtype.kind not in "iu" or not (value.quantization and value.quantization.scales):
        return array
    zero = sum(value.quantization.zero_points[:1])
    return np.asarray((array.astype(np.float32) - zero) * np.float32(value.quantization.scales[0]))


@dataclass(frozen=True)
class Fitter:
    graph: Graph
    dims: Mapping[str, int]
    singly: bool
    """Whether a dynamic batch is split too."""

    def shape(self, value: Value) -> Shape | None:
        return value.shape and tuple(
            self.dims.get(x.name, x) if isinstance(x, Dim) else x for x in value.shape
        )

    def stacks(self, item: Any) -> dict[Value, NDArray[Any]]:
        """Each with one more axis than its input, along which the samples lie. One of length 1 is shared."""
        stacks = {
            value: self._stack(value, _as_array(each, value)) for value, each in self._named(item).items()
        }
        if len({len(stack) for stack in stacks.values()} - {1}) > 1:
            counts = ", ".join(f"{len(stack)} of {value.name}" for value, stack in stacks.items())
            raise OpcheckError(f"the inputs have unequal numbers of samples: {counts}")
        return stacks

    def sample(self, stacks: Mapping[Value, NDArray[Any]], position: int) -> dict[str, NDArray[Any]]:
        return {x.name: _typed(np.array(stack[position % len(stack)]), x) for x, stack in stacks.items()}

    def _named(self, item: Any) -> dict[Value, Any]:
        inputs = self.graph.inputs
        if isinstance(item, Mapping):
            in_order = [f"arr_{position}" for position in range(len(item))]
            return self._named(tuple(item.values())) if list(item) == in_order else self._by_name(item)
        if is_array(item) or not isinstance(item, Sequence) or isinstance(item, str | bytes):
            item = (item,)
        if item and not is_array(item[0]) and isinstance(item[0], Mapping | tuple | list):
            return self._named(item[0])
        if len(item) < len(inputs):
            raise OpcheckError(f"the data have {len(item)} of the {len(inputs)} inputs; {self._expected()}")
        # What follows the inputs is labels.
        return dict(zip(inputs, item, strict=False))

    def _by_name(self, item: Mapping[Any, Any]) -> dict[Value, Any]:
        # The TFLite converter's own data go by the names in the signature.
        names = {re.sub(r"^serving_default_|:0$", "", x.name): x for x in self.graph.inputs}
        names |= {value.name: value for value in self.graph.inputs}
        found = {names[name]: each for name, each in item.items() if name in names}
        for name in (name for name in item if name not in names and len(found) < len(self.graph.inputs)):
            hint = did_you_mean(str(name), [x.name for x in self.graph.inputs]) or f"; {self._expected()}"
            raise OpcheckError(f"the model has no input {name}{hint}")
        return found

    def _expected(self) -> str:
        inputs = (f"{x.name} {x.dtype}{format_shape(self.shape(x))}" for x in self.graph.inputs)
        return f"the model takes {', '.join(inputs)}"

    def _stack(self, value: Value, array: NDArray[Any]) -> NDArray[Any]:
        shape = self.shape(value)
        if shape is None:
            return array[None]
        stack = self._stacked(array, shape)
        if stack is not None and len(stack):
            return stack
        hint = ""
        if array.ndim >= 3 and self._stacked(np.moveaxis(array, -1, -3), shape) is not None:
            hint = "; the model takes the channels first, and the data have them last"
        elif array.ndim >= 3 and self._stacked(np.moveaxis(array, -3, -1), shape) is not None:
            hint = "; the model takes the channels last, and the data have them first"
        raise OpcheckError(
            f"input {value.name} has shape {list(array.shape)}, not {format_shape(shape)}{hint}"
        )

    def _stacked(self, array: NDArray[Any], shape: Shape) -> NDArray[Any] | None:
        if fits(array.shape, shape):
            return array[:, None] if self.singly and self._is_batch(shape) else array[None]
        if array.ndim and fits(array.shape[1:], shape):
            return array
        if len(shape) > 1 and fits(array.shape[1:], shape[1:]) and isinstance(batch := shape[0], int):
            return (
                array[: len(array) // batch * batch].reshape(-1, batch, *array.shape[1:]) if batch else None
            )
        if len(shape) > 1 and fits((1, *array.shape), shape):
            return array[None, None]
        return None

    def _is_batch(self, shape: Shape) -> bool:
        """The first axis is dynamic, and the outputs have such an axis too."""
        outputs = [value.shape for value in self.graph.outputs]
        is_open = len(shape) > 1 and isinstance(shape[0], Dim)
        return is_open and all(each is None or (each and isinstance(each[0], Dim)) for each in outputs)


def _as_array(item: Any, value: Value) -> NDArray[Any]:
    if hasattr(item, "detach"):
        item = item.detach().cpu()
        # numpy has no bfloat16.
        item = item.float() if item.is_floating_point() and item.element_size() < 4 else item
    try:
        array = np.asarray(item)
    except ValueError:
        raise OpcheckError(f"input {value.name} has rows of unequal lengths") from None
    if value.dtype != "string" and array.dtype.kind in "OUS":
        raise OpcheckError(f"input {value.name} must hold numbers")
    return array


def _typed(array: NDArray[Any], value: Value) -> NDArray[Any]:
    if value.dtype not in dtypes.NUMPY or array.dtype == value.dtype:
        return array
    mismatch = f"input {value.name} holds {array.dtype}, and the model takes {value.dtype}"
    if array.dtype == np.uint8 and value.dtype in dtypes.FLOATS:
        raise OpcheckError(f"{mismatch}; scale the pixels as in training")
    array = encoded(array, value)
    with np.errstate(all="ignore"):
        converted = array.astype(value.dtype)
    if converted.dtype.kind in "biu" and not np.array_equal(converted, array):
        raise OpcheckError(f"{mismatch}, which cannot hold these values")
    return converted
