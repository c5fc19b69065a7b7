"""One node in the form that it has at another opset, up or down.

Most versions of an operator only add element types, or attributes whose defaults keep the old meaning. The
schemas tell that much, and `_carry` handles it for every operator, including those newer than this module.
The table at the end has the operators that changed in other ways: an attribute became an input, a default or
a meaning changed, or a new mode came. An operator that the opset lacks is decomposed.

Conditions: what the older form takes as an attribute is constant, and the node uses nothing that the other
form cannot express. Element types that it lacks are widened where that loses nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from capability.fixes.interface import Refusal
from capability.formats.onnx.fixes import protos, values
from capability.formats.onnx.fixes.builder import (
    END,
    Builder,
    Built,
    Operand,
    Recipe,
    ints,
    rank_of,
    result_of,
    tensor_at,
)
from capability.formats.onnx.fixes.opset.element_types import lacking_types, on_wider_types
from capability.formats.onnx.fixes.recipes import arithmetic, pooling, resizing, table
from capability.formats.onnx.schemas import find_schema
from capability.graph import dtypes
from capability.graph.dims import Dim
from capability.graph.model import Node


def needs_conversion(node: Node, opset: int) -> bool:
    if node.domain or node.bodies or (node.op == "Constant" and node.explicit <= {"value", "sparse_value"}):
        return False
    old, new = find_schema(node.op, node.version), find_schema(node.op, opset)
    # An operator with no schema at its own opset is a runtime's extension, or is in the wrong file.
    if old is None:
        return misplaced(node) is not None
    return new is None or new.since != old.since or misplaced(node) is not None


def misplaced(node: Node) -> int | None:
    """The later opset whose form a node is in, though its file says otherwise. torch writes such files."""
    own = find_schema(node.op, node.version)
    if own is not None and node.explicit <= own.attributes and len(node.inputs) <= own.max_inputs:
        return None
    for opset in range(node.version + 1, protos.newest_opset() + 1):
        schema = find_schema(node.op, opset)
        if schema and node.explicit <= schema.attributes and len(node.inputs) <= schema.max_inputs:
            return opset
    return None


def convert(node: Node, b: Builder) -> Built:
    if (actual := misplaced(node)) and (schema := find_schema(node.op, actual)):
        node = replace(node, version=actual, attrs={**schema.defaults, **node.attrs})
    if protos.schema_at(node.op, b.opset) is None or protos.schema_at(node.op, node.version) is None:
        return _decompose(node, b)
    has_own_way = node.op == "Pow" or (node.op in _SELECTIONS and tensor_at(node, 0).dtype in _INDEX_TYPES)
    wide = node if has_own_way else on_wider_types(node, b)
    outcome = _STEPS.get(node.op, _carry)(wide, b)
    if wide is node:
        return outcome
    results: list[Any] = outcome if isinstance(outcome, list) else [outcome]
    return [
        old and new and b.cast(result, new.dtype, old.dtype)
        for result, old, new in zip(results, node.outputs, wide.outputs, strict=False)
    ]


def _decompose(node: Node, b: Builder) -> Built:
    recipes = {**table.DECOMPOSITIONS, **table.EINSUM}.get(node.op)
    if not recipes:
        raise Refusal("the operator does not exist there")
    return _first_exact(node, b, recipes)


def _first_exact(node: Node, b: Builder, recipes: Sequence[Recipe]) -> Built:
    refusals = []
    for recipe in recipes:
        try:
            caveats = Builder(b.graph, b.opset, sketch=True).build(node, recipe).caveats
        except Refusal as refusal:
            refusals.append(refusal)
            continue
        if not caveats:
            return recipe(node, b)
        refusals.append(Refusal(caveats[0]))
    raise refusals[0]


# The general step


def _carry(
    node: Node, b: Builder, inputs: Sequence[Operand | None] | None = None, **changes: Any
) -> list[str]:
    old, new = find_schema(node.op, node.version), find_schema(node.op, b.opset)
    assert old is not None and new is not None
    for name, value in node.attrs.items():
        if name in changes:
            continue
        if name not in new.attributes:
            if value != old.defaults.get(name):
                raise Refusal(f"it has no attribute {name} there")
            changes[name] = None
        elif name not in node.explicit and value != new.defaults.get(name):
            changes[name] = value
    inputs = node.inputs if inputs is None else inputs
    if any(operand is not None for operand in inputs[new.max_inputs :]):
        raise Refusal(f"it has no input {old.inputs[new.max_inputs]} there")
    return b.copy(node, inputs, **changes)


def _came_with(opset: int, b: Builder, used: object, what: str) -> None:
    if used and b.opset < opset:
        raise Refusal(f"{what} came with opset {opset}")


# Operators that changed in other ways


def _with_axes(node: Node, b: Builder) -> Built:
    if node.input(1) and not b.takes(node.op, "axes"):
        return _carry(node, b)
    x, axes = tensor_at(node, 0), arithmetic.axes_of(node, b)
    if axes == []:
        # Reducing over no axes still takes the squares or the logarithm.
        return b.with_axes(node.op, b.with_axes("Unsqueeze", x, [0]), [0], keepdims=0)
    if axes and x.rank and node.op.startswith("Reduce"):
        axes = [axis % x.rank for axis in axes]
    return b.with_axes(node.op, x, axes, keepdims=node.attrs.get("keepdims"))


def _split(node: Node, b: Builder) -> Built:
    x, axis, count = tensor_at(node, 0), node.attrs["axis"], len(node.outputs)
    if given := node.input(1):
        return b.split(x, b.numbers(given, "split"), axis) if b.takes("Split", "split") else _carry(node, b)
    if sizes := node.attrs.get("split"):
        return b.split(x, sizes, axis)
    if b.takes("Split", "num_outputs"):
        return _carry(node, b, num_outputs=count)
    if "num_outputs" not in node.attrs:
        return _carry(node, b)
    # The last part may be shorter.
    length = b.sizes(x)[axis]
    if isinstance(length, int):
        part = -(-length // count)
        return b.split(x, [max(0, min(part, length - index * part)) for index in range(count)], axis)
    size = b.op("Div", b.op("Add", length, ints([count - 1])), ints([count]))
    edges = [b.op("Mul", size, ints([index])) for index in range(count + 1)]
    return [b.op("Slice", x, edges[index], edges[index + 1], ints([axis])) for index in range(count)]


def _softmax(node: Node, b: Builder) -> Built:
    """Before opset 13 it took all the axes from `axis` on as one."""
    x, axis = tensor_at(node, 0), node.attrs["axis"]
    if (node.version < 13) == (b.opset < 13) or (axis == -1 and x.rank is None):
        return _carry(node, b)
    rank = rank_of(x)
    axis %= rank
    if all(dim == 1 for dim in (x.shape or ())[axis + 1 :]):
        return b.op(node.op, x, axis=axis)
    if b.opset >= 13:
        return b.reshape(b.op(node.op, b.op("Flatten", x, axis=axis), axis=1), b.sizes(x))
    return arithmetic.along_the_last_axis(node, b)


def _reshape(node: Node, b: Builder) -> Built:
    """Without `allowzero` a 0 copies the input's size. In an empty tensor, -1 gives the 0 that was meant."""
    x, shape, y = tensor_at(node, 0), tensor_at(node, 1), result_of(node)
    if not node.attrs.get("allowzero") or b.takes("Reshape", "allowzero"):
        return _carry(node, b)
    if values.is_constant(shape):
        sizes = b.numbers(shape, "shape")
        if sizes.count(0) > 1:
            return np.zeros(sizes, protos.numpy_type(x.dtype))
        return b.op("Reshape", x, ints([size or -1 for size in sizes]) if 0 in sizes else shape)
    before, after = dict(enumerate(x.shape or ())), y.shape or ()
    may_be_zero = [axis for axis, dim in enumerate(after) if dim == 0 or isinstance(dim, Dim)]
    copies_alike = y.shape is not None and all(before.get(axis) == after[axis] for axis in may_be_zero)
    if values.size(x) or copies_alike:
        return b.op("Reshape", x, shape)
    zeros = b.op("Equal", shape, ints([0]))
    if len(may_be_zero) == 1:
        return b.op("Reshape", x, b.op("Where", zeros, ints([-1]), shape))
    # Only the first 0 can become -1. The others become 1, and are then broadcast to 0.
    axes = b.op("Range", np.array(0, np.int64), b.op("Size", shape), np.array(1, np.int64))
    first = b.op("Equal", axes, b.op("ArgMax", b.cast(zeros, "bool", "float32")))
    reshaped = b.op("Reshape", x, b.op("Where", zeros, b.op("Where", first, ints([-1]), ints([1])), shape))
    return b.op("Expand", reshaped, b.op("Where", zeros, ints([0]), ints([1])))


def _shape(node: Node, b: Builder) -> Built:
    if b.takes("Shape", "start") or not (node.attrs.get("start") or "end" in node.attrs):
        return _carry(node, b)
    return b.slice(b.op("Shape", tensor_at(node, 0)), 0, node.attrs["start"], node.attrs.get("end", END))


def _pow(node: Node, b: Builder) -> Built:
    """Until opset 12 both sides had one floating-point type."""
    base, power = tensor_at(node, 0), tensor_at(node, 1)
    if (b.opset >= 12 or base.dtype == power.dtype) and not lacking_types(node, b.opset):
        return _carry(node, b)
    if base.dtype == "bfloat16":
        raise Refusal("it does not take bfloat16 there")
    if base.dtype in dtypes.INTEGERS and power.dtype in dtypes.INTEGERS:
        try:
            return arithmetic.power_by_squaring(node, b)
        except Refusal as refusal:
            if base.dtype == "int64":
                raise Refusal(
                    f"it takes only floats there, which cannot hold every int64, and {refusal}"
                ) from refusal
    elif base.dtype in dtypes.FLOATS and values.is_constant(power):
        exponents = b.contents(power, "exponent")
        with np.errstate(over="ignore"):
            narrow = exponents.astype(protos.numpy_type(base.dtype))
        if np.array_equal(narrow, exponents):
            return b.op("Pow", base, narrow)
    # Rounding an exponent could make it even, or whole, and so change the result for a negative base.
    common = "float32" if {base.dtype, power.dtype} <= {"float16", "bfloat16", "float32"} else "float64"
    result = b.op("Pow", b.cast(base, base.dtype, common), b.cast(power, power.dtype, common))
    return b.cast(result, common, base.dtype)


def _selection(node: Node, b: Builder) -> Built:
    return arithmetic.by_selection(node, b) if lacking_types(node, b.opset) else _carry(node, b)


def _pad(node: Node, b: Builder) -> Built:
    if node.attrs["mode"] == "wrap" and b.opset < 19:
        return arithmetic.pad_by_slices(node, b)
    if node.input(3) and b.opset < 18:
        return _carry(node, b, [node.input(0), ints(arithmetic.all_pads(node, b)), node.input(2)])
    return _carry(node, b)


def _resize(node: Node, b: Builder) -> Built:
    mode = node.attrs["coordinate_transformation_mode"]
    if (mode == "half_pixel_symmetric" and b.opset < 19) or (node.attrs.get("antialias") and b.opset < 18):
        try:
            return resizing.by_gathering(node, b)
        except Refusal as refusal:
            raise Refusal(f"it has no antialias or half_pixel_symmetric there, and {refusal}") from refusal
    if mode == "tf_half_pixel_for_nn" and b.opset >= 13:
        raise Refusal(f"{mode} was removed in opset 13")
    x = tensor_at(node, 0)
    roi, scales, sizes = (
        None if value is None or values.size(value) == 0 else value for value in map(node.input, (1, 2, 3))
    )
    given: list[Operand | None] = [roi, scales, sizes]
    changes: dict[str, Any] = {}
    if "axes" in node.attrs and not b.takes("Resize", "axes"):
        if roi:
            raise Refusal("it has both axes and a region")
        axes = [axis % rank_of(x) for axis in node.attrs["axes"]]
        changes["axes"] = None
        if scales:
            full = np.ones(rank_of(x), np.float32)
            full[axes] = b.contents(scales, "scales")
            given[1] = full
        elif sizes:
            chosen = dict(zip(axes, b.numbers(sizes, "sizes"), strict=True))
            given[2] = b.shape([chosen.get(axis, size) for axis, size in enumerate(b.sizes(x))])
    if b.opset < 13:
        given[:2] = [np.zeros(0, np.float32) if operand is None else operand for operand in given[:2]]
    return _carry(node, b, [x, *given], **changes)


def _pool(node: Node, b: Builder) -> Built:
    """Opset 22 wrote down what runtimes did already: a last window that starts in the padding is dropped."""
    if (node.version < 22) != (b.opset < 22):
        try:
            if pooling.padding_of(node).drops_a_window:
                return pooling.by_padding(node, b)
        except Refusal:
            pass
    undilated = set(node.attrs.get("dilations", ())) == {1}
    return _carry(node, b, dilations=None) if undilated else _carry(node, b)


def _quantization(node: Node, b: Builder) -> Built:
    changes: dict[str, Any] = {}
    inputs: list[Operand | None] = list(node.inputs)
    scale = tensor_at(node, 1)
    if b.opset < 13:
        _came_with(13, b, values.size(scale) != 1, "a scale for each channel")
        changes["axis"] = None
    if node.attrs.get("output_dtype") and not b.takes(node.op, "output_dtype"):
        if node.op == "QuantizeLinear" and not node.input(2):
            inputs[2:] = [np.zeros(scale.static_shape or (), protos.numpy_type(result_of(node).dtype))]
        elif node.op == "DequantizeLinear" and scale.dtype != result_of(node).dtype:
            raise Refusal("it has no attribute output_dtype there")
        changes["output_dtype"] = None
    return _carry(node, b, inputs, **changes)


def _cast(node: Node, b: Builder) -> Built:
    # These matter only for the 8-bit floats, which the check of types has dealt with.
    return _carry(
        node, b, **{name: None for name in ("saturate", "round_mode") if not b.takes(node.op, name)}
    )


def _dropout(node: Node, b: Builder) -> Built:
    if (node.version < 12) == (b.opset < 12):
        return _carry(node, b)
    if (training := node.input(2)) and any(b.numbers(training, "training_mode")):
        raise Refusal("it is in training mode")
    return tensor_at(node, 0)


def _recurrent(node: Node, b: Builder) -> Built:
    if not node.attrs.get("layout") or b.takes(node.op, "layout"):
        return _carry(node, b)
    inputs = [
        b.transpose(value, [1, 0, 2]) if value and position in (0, 5, 6) else value
        for position, value in enumerate(node.inputs)
    ]
    y, *states = _carry(node, b, inputs, layout=None)
    return [b.transpose(y, [2, 0, 1, 3]), *(b.transpose(state, [1, 0, 2]) for state in states)]


def _grid_sample(node: Node, b: Builder) -> Built:
    _came_with(20, b, tensor_at(node, 0).rank not in (4, None), "sampling other than images")
    mode = node.attrs["mode"].removeprefix("bi")
    return _carry(node, b, mode=mode if b.opset >= 20 or mode == "nearest" else f"bi{mode}")


def _roi_align(node: Node, b: Builder) -> Built:
    mode = node.attrs.get("coordinate_transformation_mode", "output_half_pixel")
    if b.opset >= 16:
        return _carry(node, b, coordinate_transformation_mode=mode)
    _came_with(16, b, mode != "output_half_pixel", mode)
    return _carry(node, b, coordinate_transformation_mode=None)


def _scatter(node: Node, b: Builder) -> Built:
    _came_with(18, b, node.attrs.get("reduction") in ("max", "min"), "this reduction")
    _came_with(29, b, node.attrs.get("reduction") == "mean", "this reduction")
    return _carry(node, b)


def _dft(node: Node, b: Builder) -> Built:
    if (node.version < 20) == (b.opset < 20):
        return _carry(node, b)
    if b.opset >= 20:
        return _carry(
            node, b, [node.input(0), node.input(1), np.array(node.attrs["axis"], np.int64)], axis=None
        )
    (axis,) = b.numbers(given, "axis") if (given := node.input(2)) else [-2]
    return _carry(node, b, node.inputs[:2], axis=axis % rank_of(tensor_at(node, 0)))


def _mod(node: Node, b: Builder) -> Built:
    floored = not node.attrs["fmod"] and tensor_at(node, 0).dtype in dtypes.FLOATS
    _came_with(28, b, floored, "the floored remainder of floats")
    return _carry(node, b)


def _gemm(node: Node, b: Builder) -> Built:
    _came_with(29, b, node.version >= 29 and tensor_at(node, 0).rank != 2, "an input that is not a matrix")
    return _carry(node, b)


def _hamming_window(node: Node, b: Builder) -> Built:
    """Its coefficients became attributes in opset 29, with other defaults."""
    if b.takes(node.op, "alpha"):
        return _carry(node, b, alpha=node.attrs.get("alpha", 25 / 46), beta=node.attrs.get("beta", 21 / 46))
    return b.contents(result_of(node), "size") if "alpha" in node.attrs else _carry(node, b)


def _batch_normalization(node: Node, b: Builder) -> Built:
    if (node.version < 14) != (b.opset < 14) and any(node.outputs[1:]):
        raise Refusal("it is in training mode")
    mixed = len({value.dtype for value in node.inputs if value}) > 1
    return table.DECOMPOSITIONS[node.op][0](node, b) if mixed and b.opset < 15 else _carry(node, b)


def _constant(node: Node, b: Builder) -> Built:
    return b.contents(result_of(node), "value")


_SELECTIONS = ("Clip", "Max", "Min", "Relu")
_INDEX_TYPES = ("int32", "int64")

_STEPS: dict[str, Recipe] = {
    **dict.fromkeys(("Squeeze", "Unsqueeze", *arithmetic.REDUCTIONS), _with_axes),
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), _softmax),
    **dict.fromkeys(_SELECTIONS, _selection),
    **dict.fromkeys(("AveragePool", "MaxPool"), _pool),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), _quantization),
    **dict.fromkeys(("Cast", "CastLike"), _cast),
    **dict.fromkeys(("RNN", "GRU", "LSTM"), _recurrent),
    **dict.fromkeys(("ScatterElements", "ScatterND"), _scatter),
    "BatchNormalization": _batch_normalization,
    "Constant": _constant,
    # onnx's checker finds no default for these axes at some opsets.
    "MeanVarianceNormalization": lambda node, b: _carry(node, b, axes=node.attrs["axes"]),
    "DFT": _dft,
    "Dropout": _dropout,
    "Gemm": _gemm,
    "GridSample": _grid_sample,
    "HammingWindow": _hamming_window,
    "Mod": _mod,
    "Pad": _pad,
    "Pow": _pow,
    "Reshape": _reshape,
    "Resize": _resize,
    "RoiAlign": _roi_align,
    "Shape": _shape,
    "Split": _split,
}
