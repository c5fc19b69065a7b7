"""ONNX Runtime's basic fusions, as far as they change what a provider takes.

They run before any provider sees the graph, so they can also turn nodes that it has into one that it lacks.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from capability.graph.constant import Constant
from capability.graph.model import Node, Shape, Value
from capability.passes import graph_pass
from capability.passes.rewiring import is_output, only_consumer, producer, rewrite, stand_in
from capability.passes.view import View

#: What takes the place of each node of a pattern. It is empty where the pattern is not there.
Fusion = Mapping[Node, Sequence[Node]]

_END = np.iinfo(np.int64).max
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}


@graph_pass("ort-fuse")
def fuse(view: View) -> View:
    view = _drop_neutral_nodes(_without_false_constants(view))
    for op, needed, pattern in _PATTERNS:
        view = _apply(view, op, needed, pattern)
    return view


def _without_false_constants(view: View) -> View:
    """What `ort-fold` leaves to be computed, such as dequantized weights, is no constant to a provider."""
    computed = {
        value: structs.replace(
            value, binding="dynamic-shapes" if value.binding == "shapes" else "runtime", constant=None
        )
        for value in view.producers
        if value.binding in view.folded and not is_output(view, value)
    }
    return rewrite(view, {view.producers[value]: view.producers[value] for value in computed}, computed)


def _apply(view: View, op: str, needed: str, pattern: Callable[[Node, View], Fusion]) -> View:
    replaced: dict[Node, Sequence[Node]] = {}
    for node in view.nodes_of(op) if needed in view.lineup.ops else ():
        if not node.domain and replaced.keys().isdisjoint(fusion := pattern(node, view)):
            replaced.update(fusion)
    if not replaced:
        return view
    return replace(view, nodes=tuple(new for old in view.nodes for new in replaced.get(old, (old,))))


def _into(members: Sequence[Node], last: Node, **changes: object) -> Fusion:
    """One node like the first of `members`, which gives what the last to run gave."""
    return {**dict.fromkeys(members, ()), last: [stand_in(members, outputs=last.outputs, **changes)]}


def _numbers(value: Value | None, view: View) -> list[Any] | None:
    array = value.array if value and view.is_constant(value) else None
    return None if array is None else array.ravel().tolist()


def _stored(array: NDArray[Any]) -> Value:
    return Value("", array.dtype.name, array.shape, "stored", Constant(array.dtype.name, array.shape, array))


def _other_input(node: Node, value: Value | None) -> Value | None:
    return node.input(1 if node.input(0) is value else 0)


def _drop_neutral_nodes(view: View) -> View:
    dropped: dict[Node, Node | None] = {}
    aliases: dict[Value, Value] = {}
    for node in view.nodes_of("Slice", *_NEUTRAL):
        source, result = _passed_on(node, view), node.output()
        if source and result and source in view.producers and not is_output(view, result):
            dropped[node], aliases[result] = None, aliases.get(source, source)
    return rewrite(view, dropped, aliases)


def _passed_on(node: Node, view: View) -> Value | None:
    """The input of x + 0, x * 1 or x[0:]."""
    if node.op == "Slice":
        starts = node.attrs.get("starts") or _numbers(node.input(1), view)
        ends = node.attrs.get("ends") or _numbers(node.input(2), view)
        steps = _numbers(node.input(4), view) if node.input(4) else [1]
        is_whole = (set(starts or ()), set(ends or ()), set(steps or ())) == ({0}, {_END}, {1})
        return node.input(0) if is_whole else None
    for position in (0, 1) if node.op in ("Add", "Mul") else (1,):
        if not (number := node.input(position)) or not number.constant or number.constant.size != 1:
            continue
        if not (data := node.input(1 - position)) or data.rank is None:
            continue
        if _numbers(number, view) == [_NEUTRAL[node.op]] and (number.rank or 0) <= data.rank:
            return data
    return None


def _relu_and_clip(relu: Node, view: View) -> Fusion:
    clip = only_consumer(view, relu.output(), "Clip")
    if not clip:
        return {}
    if clip.version < 11:
        attrs = {**clip.attrs, "min": max(clip.attrs.get("min", 0.0), 0.0)}
        return _into([clip, relu], clip, inputs=relu.inputs, attrs=attrs)
    stated = clip.input(1)
    if not (low := _numbers(stated, view) if stated else [-1]):
        return {}
    bound = _stored(np.zeros((), np.float32)) if low[0] < 0 else stated
    return _into([clip, relu], clip, inputs=(relu.input(0), bound, clip.input(2)))


def _not_and_where(negation: Node, view: View) -> Fusion:
    result = negation.output()
    readers = view.consumers.get(result, []) if result else []
    if is_output(view, result) or any(n.op != "Where" or result in n.inputs[1:] for n in readers):
        return {}
    swapped = {
        where: [stand_in([where], inputs=(negation.input(0), where.input(2), where.input(1)))]
        for where in readers
    }
    return {negation: (), **swapped}


def _pad_and_window(pad: Node, view: View) -> Fusion:
    window = only_consumer(view, pad.output(), "Conv", "AveragePool", "MaxPool")
    amounts = pad.attrs.get("pads") or _numbers(pad.input(1), view)
    filling = _numbers(pad.input(2), view) if pad.input(2) else [pad.attrs.get("value", 0)]
    if not window or not amounts or filling != [0] or pad.input(3) or pad.attrs.get("mode") != "constant":
        return {}
    half = len(amounts) // 2
    added = (*amounts[2:half], *amounts[half + 2 :])
    own = window.attrs.get("pads") or (0,) * len(added)
    if (
        window.input(0) is not pad.output()
        or window.output(1)
        or window.attrs.get("auto_pad") != "NOTSET"
        or min(amounts) < 0
        or sum(added) != sum(amounts)
        or len(own) != len(added)
    ):
        return {}
    attrs = {**window.attrs, "pads": tuple(map(sum, zip(own, added, strict=True)))}
    if window.op == "AveragePool":
        if any(own) and not attrs.get("count_include_pad"):
            return {}
        attrs["count_include_pad"] = 1
    return _into([window, pad], window, inputs=(pad.input(0), *window.inputs[1:]), attrs=attrs)


_PLAIN_GEMM = {"alpha": 1.0, "beta": 1.0, "transA": 0, "transB": 0}


def _matmul_and_batch_norm(matmul: Node, view: View) -> Fusion:
    norm, result = only_consumer(view, matmul.output(), "BatchNormalization"), matmul.output()
    if not norm or norm.output(1) or not result or result.rank != 2:
        return {}
    parameters = (matmul.input(1), *norm.inputs[1:])
    if not all(value and view.is_constant(value) for value in parameters):
        return {}
    return _into([matmul, norm], norm, op="Gemm", inputs=(*matmul.inputs, norm.input(2)), attrs=_PLAIN_GEMM)


def _is_a_bias(bias: Value | None, product: Shape | None) -> bool:
    if not bias or not product:
        return False
    if len(product) != 2:
        return bias.shape == product[-1:]
    rows, columns = product
    return bias.shape in ((columns,), (1, columns), (rows, 1), (rows, columns))


def _matmul_and_add(matmul: Node, view: View) -> Fusion:
    """A product of more than two dimensions is flattened for the Gemm, if its sizes are known."""
    data, weights, product = matmul.input(0), matmul.input(1), matmul.output()
    add = only_consumer(view, product, "Add")
    if not (add and data and weights and product) or weights.rank != 2:
        return {}
    bias = _other_input(add, product)
    if data.dtype not in ("float32", "float16", "bfloat16") or not _is_a_bias(bias, product.shape):
        return {}
    if data.rank == 2:
        return _into([matmul, add], add, op="Gemm", inputs=(data, weights, bias), attrs=_PLAIN_GEMM)
    attention = view.remember("attention-products", lambda: _attention_products(view))
    if not data.static_shape or not weights.static_shape or matmul in attention:
        return {}
    rows = math.prod(data.static_shape[:-1])
    before, after = (Value("", data.dtype, (rows, size)) for size in weights.static_shape)
    steps = [
        stand_in([matmul], op="Reshape", inputs=(data,), outputs=(before,)),
        stand_in(
            [matmul, add], op="Gemm", inputs=(before, weights, bias), outputs=(after,), attrs=_PLAIN_GEMM
        ),
        stand_in([matmul], op="Reshape", inputs=(after,), outputs=add.outputs),
    ]
    return {matmul: (), add: steps}


def _attention_products(view: View) -> set[Node]:
    """The four around a post-norm attention block, which are kept for a later fusion on the CPU."""
    products: set[Node] = set()
    for norm in view.nodes_of("LayerNormalization"):
        result = norm.output()
        readers = [node for node in view.consumers.get(result, []) if node.op != "Shape"] if result else []
        if not readers or Counter(node.op for node in readers) != {"MatMul": 3, "Add": 1}:
            continue
        residual = next(node for node in readers if node.op == "Add")
        if add := producer(view, _other_input(residual, result), "Add"):
            products.update(readers, filter(None, (producer(view, each, "MatMul") for each in add.inputs)))
    return products


def _gemm_and_sum(gemm: Node, view: View) -> Fusion:
    total, product = only_consumer(view, gemm.output(), "Sum"), gemm.output()
    if not total or not product or gemm.input(2) or len(total.inputs) != 2:
        return {}
    if not _is_a_bias(bias := _other_input(total, product), product.shape):
        return {}
    return _into([gemm, total], total, inputs=(*gemm.inputs[:2], bias), attrs={**gemm.attrs, "beta": 1.0})


def _gemm_and_transposes(gemm: Node, view: View) -> Fusion:
    result = gemm.output()
    if not result or len(gemm.inputs) < 2 or len(view.consumers.get(result, ())) > 1:
        return {}
    members, inputs = [gemm], list(gemm.inputs)
    flags = [int(gemm.attrs.get(name, 0)) for name in ("transA", "transB")]
    for position, value in enumerate(gemm.inputs[:2]):
        if (transpose := producer(view, value, "Transpose")) and only_consumer(view, value, "Gemm"):
            members.append(transpose)
            inputs[position], flags[position] = transpose.input(0), 1 - flags[position]
    last = None if gemm.input(2) else only_consumer(view, result, "Transpose")
    if last:
        members.append(last)
        inputs, flags = [inputs[1], inputs[0]], [1 - flags[1], 1 - flags[0]]
    if len(members) == 1:
        return {}
    attrs = {**gemm.attrs, "transA": flags[0], "transB": flags[1]}
    return _into(members, last or gemm, inputs=tuple(inputs), attrs=attrs)


def _computed_shape(reshape: Node, view: View) -> Fusion:
    """A shape that copies the input's own sizes, and computes at most one other, becomes a constant."""
    data, concat = reshape.input(0), producer(view, reshape.input(1), "Concat")
    if not data or not concat or reshape.attrs.get("allowzero"):
        return {}
    sizes: list[int] = []
    for part in concat.inputs:
        if (stated := _numbers(part, view)) is not None:
            sizes += stated
        elif part and part.shape == (1,):
            sizes.append(0 if _copies_size(part, data, len(sizes), view) else -1)
        else:
            return {}
    if sizes.count(-1) > 1 or not only_consumer(view, concat.output(), "Reshape"):
        return {}
    return _into([reshape], reshape, inputs=(data, _stored(np.array(sizes, np.int64))))


def _copies_size(part: Value, data: Value, axis: int, view: View) -> bool:
    unsqueeze = producer(view, part, "Unsqueeze")
    gather = unsqueeze and producer(view, unsqueeze.input(0), "Gather")
    shape = gather and producer(view, gather.input(0), "Shape")
    if not gather or not shape or shape.attrs.get("start") or _numbers(gather.input(1), view) != [axis]:
        return False
    measured = shape.input(0)
    if not measured or not measured.shape or not data.shape:
        return measured is data
    return measured.shape[axis : axis + 1] == data.shape[axis : axis + 1]


def _space_to_depth(concat: Node, view: View) -> Fusion:
    """Four slices that take every other row and column, as YOLOv5's Focus layer has."""
    slices = [node for value in concat.inputs if (node := producer(view, value, "Slice"))]
    if len(concat.inputs) != 4 or concat.attrs.get("axis") not in (1, -3):
        return {}
    if len({node.input(0) for node in slices}) != 1:
        return {}
    phases = {_phase(node, view) for node in slices if only_consumer(view, node.output(), "Concat")}
    if phases != {(0, 0), (0, 1), (1, 0), (1, 1)}:
        return {}
    attrs = {"blocksize": 2}
    return _into([concat, *slices], concat, op="SpaceToDepth", inputs=slices[0].inputs[:1], attrs=attrs)


def _phase(node: Node, view: View) -> tuple[int, ...] | None:
    data = node.input(0)
    starts, ends, axes, steps = (_numbers(node.input(position), view) for position in range(1, 5))
    if not data or not data.shape or data.rank != 4 or not (starts and ends and steps):
        return None
    taken = [(0, 1)] * 4
    for axis, start, end, step in zip(axes or range(4), starts, ends, steps, strict=False):
        size = data.shape[axis % 4]
        if end < (size if isinstance(size, int) else _END):
            return None
        taken[axis % 4] = start, step
    is_strided = taken[:2] == [(0, 1)] * 2 and all(step == 2 for _, step in taken[2:])
    return tuple(start for start, _ in taken[2:]) if is_strided else None


def _layer_norm(mean: Node, view: View) -> Fusion:
    """(x - mean) / sqrt(mean((x - mean) ** 2) + epsilon) * scale + bias, over the last axis."""
    x, centre = mean.input(0), only_consumer(view, mean.output(), "Sub")
    centred = centre.output() if centre and centre.input(0) is x and mean.version >= 17 else None
    readers = {node.op: node for node in view.consumers.get(centred, [])} if centred else {}
    if not centre or not centred or readers.keys() != {"Pow", "Div"} or len(view.consumers[centred]) != 2:
        return {}
    members = [mean, centre, readers["Pow"]]
    for op in ("ReduceMean", "Add", "Sqrt", "Div", "Mul", "Add"):
        if not (following := only_consumer(view, members[-1].output(), op)):
            return {}
        members.append(following)
    square, variance, _, _, divide, multiply, add = members[2:]
    scale, bias = _other_input(multiply, divide.output()), _other_input(add, multiply.output())
    if not (x and x.rank and scale and bias) or scale.rank != 1 or scale.shape != bias.shape:
        return {}
    axes = (node.stated_axes() for node in (mean, variance))
    if divide is not readers["Div"] or any(each not in ([-1], [x.rank - 1]) for each in axes):
        return {}
    if _numbers(square.input(1), view) != [2]:
        return {}
    attrs = {"axis": -1, "stash_type": 1}
    return _into(members, add, op="LayerNormalization", inputs=(x, scale, bias), attrs=attrs)


#: The operator that each starts at, and one more without which it cannot be there.
_PATTERNS = (
    ("Relu", "Clip", _relu_and_clip),
    ("Not", "Not", _not_and_where),
    ("Pad", "Pad", _pad_and_window),
    ("MatMul", "BatchNormalization", _matmul_and_batch_norm),
    ("MatMul", "Add", _matmul_and_add),
    ("Gemm", "Sum", _gemm_and_sum),
    ("Gemm", "Transpose", _gemm_and_transposes),
    ("Reshape", "Concat", _computed_shape),
    ("Concat", "Slice", _space_to_depth),
    ("ReduceMean", "Pow", _layer_norm),
)
