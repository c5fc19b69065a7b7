"""What ONNX Runtime does to a graph before it offers the nodes to an execution provider."""

from __future__ import annotations

from dataclasses import replace

from capability.graph.model import Binding, Node, Value
from capability.passes import graph_pass
from capability.passes.folding import drop_nodes
from capability.passes.rewiring import is_output, only_consumer, producer, rewrite, stand_in
from capability.passes.view import View

_FOLDED: frozenset[Binding] = frozenset({"stored", "constants", "shapes"})
#: DequantizeLinear is kept for the providers' sake, and the others since their output's size is not known.
_NEVER_FOLDED = frozenset({"DequantizeLinear", "NonZero", "Unique", "Compress", "NonMaxSuppression"})
_RESHAPES = ("Reshape", "Squeeze", "Unsqueeze")


@graph_pass("ort-fold")
def fold(view: View) -> View:
    """As `fold-shapes`, but keeps dequantized weights, Size, and the Shape of a partly dynamic tensor."""
    dropped: set[Node] = set()
    for node in view.lineup.without_data:
        if all(value.binding in _FOLDED for value in node.outputs if value) and not _stays(
            node, view, dropped
        ):
            dropped.add(node)
    return replace(drop_nodes(view, dropped), folded=view.folded | _FOLDED)


def _stays(node: Node, view: View, dropped: set[Node]) -> bool:
    data = node.input(0)
    if node.op == "Shape":
        return data is None or data.static_shape is None
    if node.op == "Size" and data is not None and data.binding not in _FOLDED:
        return True
    # CastLike becomes a Cast, which has no use for its second input.
    inputs = node.inputs[:1] if node.op == "CastLike" else node.inputs
    makers = (view.producers.get(value) for value in inputs if value)
    return node.op in _NEVER_FOLDED or not dropped.issuperset(filter(None, makers))


@graph_pass("ort-simplify")
def simplify(view: View) -> View:
    """Drops nodes that do nothing, joins runs of reshapes or transposes, and folds batch norms."""
    return _fold_batch_norms(_join_runs(_drop_no_ops(view)))


def _drop_no_ops(view: View) -> View:
    dropped: dict[Node, Node | None] = {}
    aliases: dict[Value, Value] = {}
    for node in view.nodes_of("Cast", "CastLike", "Dropout", "Expand", "Identity"):
        source, result = node.input(0), node.output()
        if source and result and _does_nothing(node, source, result, view):
            source = aliases.get(source, source)
            # An output must keep its name, which the node before can take over in the main graph.
            can_rename = result in view.outputs and source in view.producers and not is_output(view, source)
            if (can_rename and node.op == "Identity") or not is_output(view, result):
                dropped[node], aliases[result] = None, source
    return rewrite(view, dropped, aliases)


def _does_nothing(node: Node, source: Value, result: Value, view: View) -> bool:
    if node.op == "Dropout":
        mask, training = node.output(1), node.input(2)
        is_off = training is None or (training.array is not None and not training.array.any())
        return is_off and mask not in view.consumers and not is_output(view, mask)
    if node.op in ("Cast", "CastLike"):
        return source.dtype is not None and source.dtype == result.dtype
    if node.op == "Expand":
        is_stored = (shape := node.input(1)) is not None and view.is_constant(shape)
        return is_stored and source.static_shape is not None and source.static_shape == result.static_shape
    return node.op == "Identity"


def _join_runs(view: View) -> View:
    joined: dict[Node, Node | None] = {}
    for node in view.nodes_of(*_RESHAPES, "Transpose"):
        kind = _RESHAPES if node.op in _RESHAPES else ("Transpose",)
        before, result = producer(view, node.input(0), *kind), node.output()
        if (
            not before
            or not only_consumer(view, node.input(0), *kind)
            or not result
            or not result.static_shape
        ):
            continue
        first = joined.get(before) or before
        if kind == _RESHAPES and (
            first.op != "Reshape" or any(n.attrs.get("allowzero") for n in (first, node))
        ):
            continue
        joined[before] = None
        if node.op == "Transpose":
            inner, outer = (_permutation(each, len(result.static_shape)) for each in (first, node))
            attrs = {"perm": tuple(inner[axis] for axis in outer)}
            joined[node] = stand_in([node, first], inputs=first.inputs, attrs=attrs)
        else:
            joined[node] = stand_in([node, first], op="Reshape", inputs=first.inputs[:1], attrs={})
    return rewrite(view, joined)


def _permutation(node: Node, rank: int) -> tuple[int, ...]:
    stated = tuple(node.attrs.get("perm") or ())
    return stated if sorted(stated) == list(range(rank)) else tuple(reversed(range(rank)))


def _fold_batch_norms(view: View) -> View:
    folded: dict[Node, Node | None] = {}
    for node in view.nodes_of("Conv", "ConvTranspose") if "BatchNormalization" in view.lineup.ops else ():
        norm = only_consumer(view, node.output(), "BatchNormalization")
        if norm and not norm.output(1):
            parameters = (*node.inputs[1:], *norm.inputs[1:])
            if all(view.is_constant(value) and value not in view.producers for value in parameters if value):
                folded[node], folded[norm] = None, stand_in([node, norm], outputs=norm.outputs)
    return rewrite(view, folded)
