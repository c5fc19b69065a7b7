"""Nodes on tensors of more than four axes, on views of those tensors with at most four.

    elementwise             neighbouring axes that broadcast alike become one
    along an axis           on [before, axis, after]; Slice, Pad and Tile go one axis at a time
    reductions              likewise, after a permutation if the reduced axes are apart
    MatMul                  the batch axes become one
    Transpose               see `layout`
    Reshape and its kin     nothing

Where a device limits one operator, that node is put between Reshapes. Where it limits every tensor, as in a
window partition's Reshape, Transpose and Reshape, all the nodes that such tensors link are replaced together.

Conditions: fixed sizes, and constant axes, bounds and pads.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from capability.fixes.interface import Refusal
from capability.formats.onnx.fixes import values
from capability.formats.onnx.fixes.builder import Builder, Built, Operand, ints, result_of, tensor_at
from capability.formats.onnx.fixes.recipes.arithmetic import REDUCTIONS, all_pads, axes_of
from capability.formats.onnx.fixes.recipes.conditions import Condition, only_for
from capability.formats.onnx.fixes.recipes.indexing import sliced_positions
from capability.formats.onnx.fixes.recipes.layout import LOW_RANK, Elements, around, fixed_shape, take
from capability.graph.model import Node, Value

_MAX_REGION = 512


@dataclass
class _Views:
    b: Builder
    made: dict[Value, Elements] = field(default_factory=dict)

    def __getitem__(self, value: Value) -> Elements:
        return self.made.get(value) or Elements.of(self.b, value)

    def first(self, node: Node) -> tuple[Elements, list[int]]:
        return self[tensor_at(node, 0)], fixed_shape(tensor_at(node, 0))

    def add(self, node: Node) -> None:
        results = _RULES[node.op](node, self)
        self.made.update((value, new) for value, new in zip(node.outputs, results, strict=False) if value)

    def restored(self, value: Value) -> Operand:
        if value not in self.made:
            raise Refusal(f"{value.name} is an optional output, and is in use")
        return self.made[value].shaped(fixed_shape(value))


def _same_elements(node: Node, views: _Views) -> list[Elements]:
    return [views[tensor_at(node, 0)]]


def _shape(node: Node, views: _Views) -> list[Elements]:
    sizes = views.b.contents(result_of(node), "data")
    return [Elements(views.b, sizes, sizes.shape)]


def _transpose(node: Node, views: _Views) -> list[Elements]:
    x, sizes = views.first(node)
    return [x.permuted(sizes, node.attrs.get("perm") or range(len(sizes))[::-1])]


def _merged(shapes: Sequence[Sequence[int]]) -> list[list[int]] | None:
    """The shapes, of which the first is the result's, with few axes. None if they broadcast too unevenly."""
    table = np.array([[1] * (len(shapes[0]) - len(shape)) + list(shape) for shape in shapes], np.int64)
    while table.shape[1] > LOW_RANK:
        joined = table[:, :-1] * table[:, 1:]
        alike = np.flatnonzero(((joined == joined[0]) | (joined == 1)).all(0))
        if not alike.size:
            return None
        axis = alike[joined[0, alike].argmin()]
        table = np.hstack([table[:, :axis], joined[:, axis : axis + 1], table[:, axis + 2 :]])
    return [[int(size) for size in shape] for shape in table]


def _elementwise(node: Node, views: _Views) -> list[Elements]:
    b, full = views.b, fixed_shape(result_of(node))
    if node.op.endswith("Linear") and values.size(tensor_at(node, 1)) != 1:
        raise Refusal("it has a scale for each channel")
    sized = node.inputs[:1] if node.op in _WITH_PARAMETERS else node.inputs
    given = {value: views[value] for value in sized if value and value.rank != 0}
    if len(given) == 1 and len((only := next(iter(given.values()))).shape) <= LOW_RANK:
        shapes: list[list[int]] | None = [list(only.shape)] * 2
    else:
        shapes = _merged([full, *map(fixed_shape, given)])
    if shapes is None:
        given = {value: each.broadcast(fixed_shape(value), full) for value, each in given.items()}
        shapes = [around(full, len(full) // 2)] * (len(given) + 1)
    shaped = {value: given[value].shaped(shape) for value, shape in zip(given, shapes[1:], strict=True)}
    return [
        Elements(b, b.copy(node, [value and shaped.get(value, value) for value in node.inputs])[0], shapes[0])
    ]


def _along_an_axis(node: Node, views: _Views) -> list[Elements]:
    """Every tensor of the data's rank has the data's sizes on the other axes."""
    b, sizes = views.b, fixed_shape(tensor_at(node, 0))
    summing = node.op == "CumSum"
    axis = (b.numbers(tensor_at(node, 1), "axis")[0] if summing else node.attrs["axis"]) % len(sizes)
    before, _, after = around(sizes, axis)
    if node.op.endswith(("Softmax", "Hardmax")) and node.version < 13:
        after = 1

    def view(value: Value) -> list[int]:
        return [before, math.prod(fixed_shape(value)) // (before * after), after][: 3 if after > 1 else 2]

    inputs: list[Operand | None] = []
    for value in node.inputs:
        if value is not None and value.rank == len(sizes):
            if any(size != sizes[other] for other, size in enumerate(fixed_shape(value)) if other != axis):
                raise Refusal("its indices do not span the other axes")
            inputs.append(views[value].shaped(view(value)))
        else:
            inputs.append(value)
    if summing:
        results = b.copy(node, [inputs[0], np.array(1, np.int64)])
    else:
        results = b.copy(node, inputs, axis=1, **({"keepdims": 1} if "keepdims" in node.attrs else {}))
    return [
        Elements(b, new, view(value) if value else [])
        for new, value in zip(results, node.outputs, strict=True)
    ]


def _gather(node: Node, views: _Views) -> list[Elements]:
    (x, sizes), indices = views.first(node), tensor_at(node, 1)
    view, count = around(sizes, node.attrs["axis"]), math.prod(fixed_shape(indices))
    picked = views.b.op("Gather", x.shaped(view), views[indices].shaped([count]), axis=1)
    return [Elements(views.b, picked, [view[0], count, view[2]])]


def _axis_by_axis(
    node: Node, views: _Views, steps: dict[int, Callable[[Operand], Operand]]
) -> list[Elements]:
    (x, sizes), final = views.first(node), fixed_shape(result_of(node))
    for axis, step in steps.items():
        changed = step(x.shaped(around(sizes, axis)))
        sizes[axis] = final[axis]
        x = Elements(views.b, changed, around(sizes, axis))
    return [x]


def _slice(node: Node, views: _Views) -> list[Elements]:
    def step(positions: values.Array) -> Callable[[Operand], Operand]:
        return lambda x: take(views.b, x, 1, positions)

    return _axis_by_axis(
        node, views, {axis: step(each) for axis, each in sliced_positions(node, views.b).items()}
    )


def _pad(node: Node, views: _Views) -> list[Elements]:
    def step(before: int, after: int) -> Callable[[Operand], Operand]:
        return lambda x: views.b.copy(node, [x, ints([0, before, 0, 0, after, 0]), node.input(2)])[0]

    pads = ints(all_pads(node, views.b)).reshape(2, -1).T.tolist()
    return _axis_by_axis(node, views, {axis: step(*both) for axis, both in enumerate(pads) if any(both)})


def _expand(node: Node, views: _Views) -> list[Elements]:
    x, sizes = views.first(node)
    return [x.broadcast(sizes, fixed_shape(result_of(node)))]


def _tile(node: Node, views: _Views) -> list[Elements]:
    x, sizes = views.first(node)
    pairs = list(zip(views.b.numbers(tensor_at(node, 1), "repeats"), sizes, strict=True))
    return [
        x.broadcast([each for size in sizes for each in (1, size)], [each for pair in pairs for each in pair])
    ]


def _reduction(node: Node, views: _Views) -> list[Elements]:
    x, sizes = views.first(node)
    stated = axes_of(node, views.b)
    axes = sorted({axis % len(sizes) for axis in (range(len(sizes)) if stated is None else stated)})
    count = math.prod(sizes[axis] for axis in axes)
    if axes and axes[-1] - axes[0] == len(axes) - 1 and axes[-1] < len(sizes) - 1:
        view, axis = [math.prod(sizes[: axes[0]]), count, math.prod(sizes[axes[-1] + 1 :])], 1
    else:
        x = x.permuted(sizes, [*(axis for axis in range(len(sizes)) if axis not in axes), *axes])
        view, axis = [1, math.prod(sizes) // count, count], 2
    reduced = views.b.with_axes(node.op, x.shaped(view), [axis], keepdims=1)
    view[axis] = 1
    return [Elements(views.b, reduced, view)]


def _matmul(node: Node, views: _Views) -> list[Elements]:
    left, right = tensor_at(node, 0), tensor_at(node, 1)
    first, second = [1, *fixed_shape(left)], fixed_shape(right)
    second += [1] * (len(second) == 1)
    if math.prod(second[:-2]) == 1:
        rows = [1, math.prod(first[:-1]), first[-1]]
        product = views.b.op("MatMul", views[left].shaped(rows), views[right].shaped(second[-2:]))
        return [Elements(views.b, product, [*rows[:2], second[-1]])]
    batch = np.broadcast_shapes(first[:-2], second[:-2])
    operands = (
        views[value].broadcast(sizes, [*batch, *sizes[-2:]]).shaped([1, math.prod(batch), *sizes[-2:]])
        for value, sizes in ((left, first), (right, second))
    )
    return [Elements(views.b, views.b.op("MatMul", *operands), [1, math.prod(batch), first[-2], second[-1]])]


def _layer_normalization(node: Node, views: _Views) -> list[Elements]:
    x, sizes = views.first(node)
    normalized = sizes[node.attrs["axis"] :]
    view = [1, math.prod(sizes) // math.prod(normalized), math.prod(normalized)]
    parameters = []
    for value in filter(None, node.inputs[1:]):
        own = fixed_shape(value)
        if math.prod(own[: -len(normalized)]) > 1:
            raise Refusal("its scale or bias varies along an axis that is not normalized")
        parameters.append(views[value].broadcast(own[-len(normalized) :], normalized).shaped(view[2:]))
    attrs = {name: node.attrs[name] for name in node.explicit} | {"axis": -1}
    return [Elements(views.b, views.b.op(node.op, x.shaped(view), *parameters, **attrs), view)]


def _per_channel(node: Node, views: _Views) -> list[Elements]:
    if node.attrs.get("training_mode"):
        raise Refusal("it is in training mode")
    x, sizes = views.first(node)
    view = [*sizes[:2], math.prod(sizes[2:-1]), sizes[-1]]
    result = views.b.copy(node, [x.shaped(view), *node.inputs[1:]])[0]
    return [Elements(views.b, result, [*sizes[:2], 1, 1] if node.op.startswith("Global") else view)]


#: Their other inputs are single numbers, whatever their shapes.
_WITH_PARAMETERS = ("Clip", "DequantizeLinear", "QuantizeLinear")
_ELEMENTWISE = """
    Abs Acos Acosh Add And Asin Asinh Atan Atanh Cast Ceil Celu Cos Cosh Div Elu Equal Erf Exp Floor Gelu
    Greater GreaterOrEqual HardSigmoid HardSwish IsInf IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min
    Mish Mod Mul Neg Not Or Pow PRelu Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign
    Sqrt Sub Sum Swish Tan Tanh ThresholdedRelu Where Xor
""".split()
_ALONG_AN_AXIS = """
    ArgMax ArgMin Concat CumSum GatherElements Hardmax LogSoftmax LpNormalization ScatterElements Softmax
    Split TopK
""".split()
RESHAPES = ("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")

_RULES: dict[str, Callable[[Node, _Views], list[Elements]]] = {
    **dict.fromkeys(RESHAPES, _same_elements),
    **dict.fromkeys((*_ELEMENTWISE, *_WITH_PARAMETERS), _elementwise),
    **dict.fromkeys(_ALONG_AN_AXIS, _along_an_axis),
    **dict.fromkeys(REDUCTIONS, _reduction),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), _layer_normalization),
    **dict.fromkeys(("BatchNormalization", "GlobalAveragePool", "GlobalMaxPool"), _per_channel),
    "Expand": _expand,
    "Gather": _gather,
    "MatMul": _matmul,
    "Pad": _pad,
    "Shape": _shape,
    "Slice": _slice,
    "Tile": _tile,
    "Transpose": _transpose,
}
OPERATORS = tuple(op for op in _RULES if op != "Shape")


def _high(node: Node, limit: int) -> list[Value]:
    return [value for value in (*node.inputs, *node.outputs) if value and (value.rank or 0) > limit]


def _beyond(limit: int) -> Condition:
    return lambda node: _high(node, limit)


def on_a_view(node: Node, b: Builder) -> Built:
    views = _Views(b)
    views.add(node)
    return [views.restored(value) if value and b.is_used(value) else None for value in node.outputs]


@only_for(lambda node: node.op not in RESHAPES and _high(node, LOW_RANK))
def between_reshapes(node: Node, b: Builder) -> Built:
    return on_a_view(node, b)


def _region(node: Node, b: Builder, limit: int) -> list[Node]:
    """The nodes that tensors of more than `limit` axes link to this one, each after those that it reads."""
    found, pending = {node}, [node]
    while pending:
        for value in _high(pending.pop(), limit):
            neighbours = (b.graph.producers.get(value), *b.graph.consumers.get(value, ()))
            for other in () if values.is_constant(value) else neighbours:
                if (
                    other
                    and other not in found
                    and other.qualified_op in _RULES
                    and other.subgraph == node.subgraph
                ):
                    found.add(other)
                    pending.append(other)
        if len(found) > _MAX_REGION:
            raise Refusal(f"more than {_MAX_REGION} nodes in a row have more than {limit} axes")
    return [other for other in b.graph.nodes if other in found]


def _together(node: Node, b: Builder, limit: int) -> Built:
    views, region = _Views(b), _region(node, b, limit)
    for member in region:
        views.add(member)
    b.absorb(region)
    inside = set(region)
    results = {}
    for member in region:
        used = [value for value in member.outputs if value and b.is_used(value)]
        # A node goes as a whole, so each of its results that is read outside needs a stand-in.
        for value in used:
            if (
                b.is_output(value)
                or not inside.issuperset(b.graph.consumers[value])
                or (value.rank or 0) <= limit
            ):
                results[value] = views.restored(value)
    return results


@only_for(_beyond(LOW_RANK + 1))
def all_beyond_five_axes(node: Node, b: Builder) -> Built:
    return _together(node, b, LOW_RANK + 1)


@only_for(_beyond(LOW_RANK))
def all_beyond_four_axes(node: Node, b: Builder) -> Built:
    return _together(node, b, LOW_RANK)
