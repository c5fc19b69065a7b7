"""Nodes that ONNX Runtime's QNN provider takes as a group, though it refuses one of them alone."""

from __future__ import annotations

from dataclasses import replace

from msgspec import structs

from capability.graph.model import Node
from capability.passes import graph_pass
from capability.passes.rewiring import only_consumer, producer, rewrite, stand_in
from capability.passes.view import View

#: What a fusion puts in place of each node of its group.
Regrouping = dict[Node, Node | None]

_SPACE_TO_DEPTH = ((0, 1, 3, 5, 2, 4), (0, 3, 5, 1, 2, 4))
_MOVERS = ("MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")


@graph_pass("qnn-quantize-earlier")
def quantize_earlier(view: View) -> View:
    """Repeats a QuantizeLinear, with its inverse, before each node that only moves the elements to it.

    ONNX Runtime does so in `qdq_propagation.cc`, which makes the node before those a quantized one.
    """
    spelt: dict[Node, tuple[Node, ...]] = {}
    for quantize in view.nodes_of("QuantizeLinear"):
        codes, parameters = quantize.output(), quantize.inputs[1:]
        if not codes or any(each and (each.array is None or each.array.size > 1) for each in parameters):
            continue
        value = quantize.input(0)
        while only_consumer(view, value, "QuantizeLinear", *_MOVERS) and (
            mover := producer(view, value, *_MOVERS)
        ):
            value = mover.input(0)
            source = view.producers.get(value) if value else None
            if not value or not source or source.op == "DequantizeLinear" or view.is_constant(value):
                break
            if only_consumer(view, value, mover.op):
                early, real = structs.replace(codes, shape=value.shape), structs.replace(value)
                spelt[mover] = (
                    stand_in([quantize], inputs=(value, *parameters), outputs=(early,)),
                    stand_in([quantize], op="DequantizeLinear", inputs=(early, *parameters), outputs=(real,)),
                    stand_in([mover], inputs=(real, *mover.inputs[1:])),
                )
    if not spelt:
        return view
    return replace(view, nodes=tuple(new for old in view.nodes for new in spelt.get(old, (old,))))


@graph_pass("qnn-fuse")
def fuse(view: View) -> View:
    """Fuses GELU, rank-6 shuffles that fit in five dimensions, and dynamically quantized products."""
    fusions = {
        "Erf": _gelu,
        "Transpose": _shuffle,
        "Einsum": _unpatchify,
        "DynamicQuantizeLinear": _dynamic_quantization,
    }
    replaced: Regrouping = {}
    for node in view.nodes_of(*fusions):
        if replaced.keys().isdisjoint(fusion := fusions[node.op](node, view)):
            replaced.update(fusion)
    return rewrite(view, replaced)


def _gelu(erf: Node, view: View) -> Regrouping:
    """x * (erf(x * a) + b) * c, with the factors in any order."""
    add = only_consumer(view, erf.output(), "Add")
    scale = add and producer(view, erf.input(0), "Div", "Mul")
    product = add and only_consumer(view, add.output(), "Mul")
    if not scale or not add or not product or any(value and value.quantization for value in erf.inputs):
        return {}
    x = next((value for value in scale.inputs if value and not view.is_constant(value)), None)
    other = next((value for value in product.inputs if value is not add.output()), None)
    earlier, later = producer(view, other, "Mul"), only_consumer(view, product.output(), "Mul")
    if earlier and x in earlier.inputs:
        group = [erf, scale, add, earlier, product]
    elif later and (other is x or x in later.inputs):
        group = [erf, scale, add, product, later]
    else:
        return {}
    gelu = stand_in(group, op="Gelu", inputs=(x,), outputs=group[-1].outputs)
    return {**dict.fromkeys(group), group[-1]: gelu}


def _shuffle(transpose: Node, view: View) -> Regrouping:
    """Reshape, Transpose and Reshape through six dimensions."""
    split = producer(view, transpose.input(0), "Reshape")
    merge = only_consumer(view, transpose.output(), "Reshape")
    if not split or not merge or not only_consumer(view, split.output(), "Transpose"):
        return {}
    source, middle = split.input(0), split.output()
    shape, perm = middle and middle.static_shape, tuple(transpose.attrs.get("perm") or ())
    if not source or not shape or len(shape) != 6 or len(perm) != 6:
        return {}
    if perm in _SPACE_TO_DEPTH and source.rank == 4:
        fits = _is_space_to_depth(split, merge, shape, view)
    else:
        # The provider drops the first axis that has size 1 on both sides, if it stays in place.
        unit = next((axis for axis in range(6) if shape[axis] == 1 == shape[perm[axis]]), None)
        fits = unit is not None and perm[unit] == unit
    return _as_reshape(transpose, split, merge) if fits else {}


def _unpatchify(einsum: Node, view: View) -> Regrouping:
    """Reshape, Einsum and Reshape that amount to DepthToSpace, as diffusion transformers end."""
    split = producer(view, einsum.input(0), "Reshape")
    merge = only_consumer(view, einsum.output(), "Reshape")
    if not split or not merge or not (middle := split.output()) or not (result := merge.output()):
        return {}
    given, _, wanted = str(einsum.attrs.get("equation", "")).replace(" ", "").partition("->")
    if tuple(map(given.find, wanted)) != (0, 5, 1, 3, 2, 4) or len(middle.static_shape or ()) != 6:
        return {}
    batch, height, width, block, other, channels = middle.static_shape or ()
    if block != other or result.static_shape != (batch, channels, height * block, width * block):
        return {}
    return _as_reshape(einsum, split, merge)


def _as_reshape(middle: Node, split: Node, merge: Node) -> Regrouping:
    group = [middle, split, merge]
    fused = stand_in(group, op="Reshape", inputs=split.inputs[:1], outputs=merge.outputs, attrs={})
    return {**dict.fromkeys(group), merge: fused}


def _is_space_to_depth(split: Node, merge: Node, shape: tuple[int, ...], view: View) -> bool:
    before = view.producers.get(source) if (source := split.input(0)) else None
    if shape[0] == 1:
        return before is not None or merge.output() in view.consumers
    # Moving a convolution to channels-last leaves a Transpose in the way.
    return before is not None and before.op not in ("Conv", "Relu")


def _dynamic_quantization(quantize: Node, view: View) -> Regrouping:
    """The provider computes DynamicQuantizeLinear -> integer product -> Cast -> Mul in floating point."""
    codes = quantize.output()
    products = view.consumers.get(codes, []) if codes else []
    fusion: Regrouping = {quantize: None}
    for product in products:
        cast, weights = only_consumer(view, product.output(), "Cast"), product.input(1)
        if not cast or not only_consumer(view, cast.output(), "Mul") or not weights:
            return {}
        op = {"MatMulInteger": "MatMul", "ConvInteger": "Conv"}.get(product.op)
        if not op or not view.is_constant(weights) or (op == "Conv" and weights.rank != 4):
            return {}
        fusion[product] = None
        fusion[cast] = stand_in(
            [product, cast, quantize], op=op, inputs=(quantize.input(0), weights), outputs=cast.outputs
        )
    return fusion if products else {}
