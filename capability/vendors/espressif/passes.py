"""What ESP-PPQ, and the onnx-simplifier that it runs first, make of a graph."""

from __future__ import annotations

from dataclasses import replace

from capability.graph.model import Node, Value
from capability.passes import graph_pass
from capability.passes.folding import fold_branches, fold_dynamic_shapes, fold_shapes, prune
from capability.passes.rewiring import only_consumer, producer, rewrite, stand_in
from capability.passes.view import View

#: What a fusion puts in place of each node of its group.
Fusion = dict[Node, Node | None]


@graph_pass("espdl-fold")
def fold(view: View) -> View:
    """Folds constants and shapes, but for dequantized weights.

    Of the arithmetic on dynamic sizes it keeps only the nodes that read them, since fixed sizes end it all.
    """
    live = fold_branches(fold_shapes(view))
    simpler: Fusion = {
        node: _with_open_size(node) for node in live.nodes_of("Reshape") if _has_one_open_size(node, live)
    }
    simpler |= dict.fromkeys(filter(_reads_fixed_axes, live.lineup.without_data))
    live = prune(rewrite(live, simpler))
    rest = fold_dynamic_shapes(live)
    if any(new is None for new in simpler.values()):
        rest = replace(rest, folded=rest.folded | {"dynamic-shapes"})
    weights = [node for node in view.nodes_of("DequantizeLinear") if _is_folded(node, rest)]
    if not weights and not live.nodes_of("Shape", "Size"):
        return rest
    kept = set(rest.nodes)
    nodes = (*weights, *(node for node in live.nodes if node in kept or node.op in ("Shape", "Size")))
    return rest if len(nodes) == len(rest.nodes) else replace(rest, nodes=nodes)


def _reads_fixed_axes(node: Node) -> bool:
    """Of a tensor that has dynamic ones too."""
    result = node.output()
    return result is not None and result.binding == "dynamic-shapes" and result.constant is not None


def _is_folded(node: Node, view: View) -> bool:
    return all(view.is_constant(value) for value in node.outputs if value)


def _has_one_open_size(node: Node, view: View) -> bool:
    """The simplifier writes -1 for a Reshape's one dynamic size, unless another is -1 already."""
    sizes = producer(view, node.input(1), "Concat")
    result = node.output()
    if not sizes or not result or result.shape is None:
        return False
    stated = (value.array for value in sizes.inputs if value and value.array is not None)
    return sum(not isinstance(size, int) for size in result.shape) == 1 and not any(-1 in x for x in stated)


def _with_open_size(reshape: Node) -> Node:
    return stand_in([reshape], inputs=reshape.inputs[:1])


@graph_pass("espdl-fuse")
def fuse(view: View) -> View:
    """Drops the nodes that do nothing, folds batch norms, and joins the nodes of an L2 normalization."""
    dropped: Fusion = {}
    aliases: dict[Value, Value] = {}
    for node in view.nodes_of("Cast", "Concat", "Dropout", "Expand", "Identity"):
        source, result = node.input(0), node.output()
        if source and result and _does_nothing(node, source, result, view):
            dropped[node], aliases[result] = None, aliases.get(source, source)
    view = rewrite(view, dropped, aliases)
    fusions = {"BatchNormalization": _batch_norm, "Expand": _l2_norm}
    fused: Fusion = {}
    for node in view.nodes_of(*fusions):
        fused.update(fusions[node.op](node, view))
    return rewrite(view, fused)


def _does_nothing(node: Node, source: Value, result: Value, view: View) -> bool:
    if node.op == "Cast":
        return source.dtype is not None and source.dtype == result.dtype
    if node.op == "Expand":
        return source.static_shape is not None and source.static_shape == result.static_shape
    if node.op == "Dropout":
        mask = node.output(1)
        is_fixed = all(view.is_constant(value) for value in node.inputs[1:] if value)
        is_training = (mode := node.input(2)) and mode.array is not None and mode.array.any()
        return is_fixed and not is_training and mask not in view.consumers and mask not in view.outputs
    return node.op == "Identity" or (node.op == "Concat" and len(node.inputs) == 1)


def _batch_norm(norm: Node, view: View) -> Fusion:
    layer = producer(view, norm.input(0), "Conv", "ConvTranspose", "Gemm")
    if not layer or not only_consumer(view, layer.output(), norm.op) or norm.output(1):
        return {}
    if not all(view.is_constant(value) for value in norm.inputs[1:] if value):
        return {}
    return {layer: None, norm: stand_in([layer, norm], outputs=norm.outputs)}


def _l2_norm(expand: Node, view: View) -> Fusion:
    """x / Expand(Clip(ReduceL2(x))), as `F.normalize` exports."""
    clip = producer(view, expand.input(0), "Clip")
    norm = clip and producer(view, clip.input(0), "ReduceL2")
    quotient = only_consumer(view, expand.output(), "Div")
    if not clip or not norm or not quotient or quotient.input(0) is not norm.input(0):
        return {}
    is_shared = any(len(view.consumers[x]) > 1 for x in (*norm.outputs, *clip.outputs) if x)
    if len(norm.stated_axes()) != 1 or is_shared:
        return {}
    group = [quotient, norm, clip, expand]
    return {**dict.fromkeys(group), quotient: stand_in(group, op="LpNormalization", inputs=norm.inputs[:1])}
