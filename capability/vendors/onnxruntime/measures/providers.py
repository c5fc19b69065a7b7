"""What ONNX Runtime's providers for Core ML and NNAPI ask of a node's operands and of its place."""

from __future__ import annotations

import math
from collections.abc import Set

from capability.checks.measures import measure, predicate
from capability.checks.measures.singling import at_the_edge
from capability.graph.model import Node, Value
from capability.passes.rewiring import only_consumer, producer
from capability.passes.view import View


def _in_control_flow(view: View) -> Set[Node]:
    def find() -> Set[Node]:
        inner = {node for owner in view.lineup.owners for body in owner.bodies for node in body.walk()}
        return (
            {x for x in view.nodes if x.subgraph is not None and x.originals[0] in inner} if inner else inner
        )

    return view.remember("in-control-flow", find)


@predicate(
    "outside-control-flow", "inside a branch or a loop", rule="partitioning", singles_out=_in_control_flow
)
def outside_control_flow(node: Node, view: View) -> bool:
    return node not in _in_control_flow(view)


def _after_suppression(view: View) -> Set[Node]:
    def following() -> set[Node]:
        nodes: set[Node] = set()
        reached: set[Value | None] = set()
        for each in view.nodes if "NonMaxSuppression" in view.lineup.ops else ():
            if each.op == "NonMaxSuppression" or not reached.isdisjoint(each.inputs):
                nodes.add(each)
                reached.update(filter(None, each.outputs))
        return nodes

    return view.remember("after-non-max-suppression", following)


@predicate(
    "not-after-non-max-suppression",
    "after a NonMaxSuppression",
    rule="partitioning",
    singles_out=_after_suppression,
)
def not_after_non_max_suppression(node: Node, view: View) -> bool:
    return node not in _after_suppression(view)


@predicate(
    "model-inputs-have-a-rank",
    "on a model input that states no shape",
    rule="dynamic-shape",
    singles_out=at_the_edge,
)
def model_inputs_have_a_rank(node: Node, view: View) -> bool:
    return not any(value and value.shape is None and value in view.graph.inputs for value in node.inputs)


@predicate("no-empty-input", "with an empty input", rule="unsupported-shape", local=True)
def no_empty_input(node: Node, view: View) -> bool:
    return not any(value and value.shape and 0 in value.shape for value in node.inputs)


def _clip_bounds(node: Node, view: View) -> list[float] | None:
    """Empty if they are not constant."""
    bounds = []
    for position, name, default in ((1, "min", -math.inf), (2, "max", math.inf)):
        if (value := node.input(position)) is None:
            bounds.append(node.attrs.get(name, default))
        elif not view.is_constant(value):
            return []
        elif value.array is None or value.array.size != 1:
            return None
        else:
            bounds.append(value.array.item())
    return bounds


@measure("clip-range", "to {}", local=True)
def clip_range(node: Node, view: View) -> str | tuple[()] | None:
    """Such as "[0, 6]"."""
    if not (bounds := _clip_bounds(node, view)):
        return None if bounds is None else ()
    return "[{:.7g}, {:.7g}]".format(*(bound + 0.0 for bound in bounds))


@predicate("clip-bounds-differ", "to a single value", local=True)
def clip_bounds_differ(node: Node, view: View) -> bool | None:
    bounds = _clip_bounds(node, view)
    return None if bounds is None else len(set(bounds)) != 1


@measure("gemm-bias", "with {} as its bias", rule="unsupported-shape", local=True)
def gemm_bias(node: Node, view: View) -> str | tuple[()] | None:
    """One of "a row", "one number" and "a column or matrix"."""
    bias, result = node.input(2), node.output()
    if bias is None:
        return ()
    if bias.shape is None or not result or not result.shape:
        return None
    if bias.shape in (result.shape[-1:], (1, result.shape[-1])):
        return "a row"
    return "one number" if bias.shape in ((), (1,)) else "a column or matrix"


@predicate("matmul-operands-alike", "that broadcasts", rule="unsupported-shape", local=True)
def matmul_operands_alike(node: Node, view: View) -> bool | None:
    """Two matrices, or two equal stacks of them."""
    left, right = node.input(0), node.input(1)
    if not left or not right or left.shape is None or right.shape is None:
        return None
    return min(len(left.shape), len(right.shape)) >= 2 and left.shape[:-2] == right.shape[:-2]


@predicate("pads-all-equal", "with unequal pads", local=True)
def pads_all_equal(node: Node, view: View) -> bool:
    return len(set(node.attrs.get("pads", ()))) <= 1


@predicate("pads-stated", "without a `pads` attribute", local=True)
def pads_stated(node: Node, view: View) -> bool:
    return "pads" in node.explicit


@predicate("reflection-fits", "that reflects a dynamic axis, or more than an axis holds", local=True)
def reflection_fits(node: Node, view: View) -> bool | None:
    """Every axis that the pads name counts, even with a pad of 0."""
    data, pads, axes = node.input(0), node.input(1), node.input(3)
    if not pads or any(value and not view.is_constant(value) for value in (pads, axes)):
        return True
    if not data or not data.shape or pads.array is None or (axes and axes.array is None):
        return None
    named = axes.array.ravel().tolist() if axes and axes.array is not None else [*range(len(data.shape))]
    sizes = [data.shape[axis % len(data.shape)] for axis in named * 2]
    pairs = zip(pads.array.ravel().tolist(), sizes, strict=False)
    return all(isinstance(size, int) and amount < size for amount, size in pairs)


@predicate("indexed-axes-static", "along a dynamic axis", rule="dynamic-shape", local=True)
def indexed_axes_static(node: Node, view: View) -> bool | None:
    data, indices = node.input(0), node.input(1)
    if not data or data.shape is None or not indices or not indices.static_shape:
        return None
    return all(isinstance(size, int) for size in data.shape[: indices.static_shape[-1]])


@predicate("shape-bounds-are-axes", "with a start or an end beyond the last axis", local=True)
def shape_bounds_are_axes(node: Node, view: View) -> bool:
    data = node.input(0)
    if not data or not data.rank:
        return True
    return all(-data.rank <= node.attrs.get(name, 0) < data.rank for name in ("start", "end"))


@predicate("divides-sizes", "of integers that may be negative", local=True)
def divides_sizes(node: Node, view: View) -> bool:
    return all(value.binding != "runtime" for value in node.inputs if value)


@predicate("scale-per-channel", "with a scale for each group", rule="unsupported-shape", local=True)
def scale_per_channel(node: Node, view: View) -> bool:
    data, scale = node.input(0), node.input(1)
    return not (data and data.shape and scale and scale.shape) or scale.shape == data.shape[1:2]


@predicate("window-size-odd", "with an even size", local=True)
def window_size_odd(node: Node, view: View) -> bool:
    return bool(node.attrs.get("size", 1) % 2)


@predicate("narrows-an-argmax", "other than of an ArgMax", rule="unsupported-structure")
def narrows_an_argmax(node: Node, view: View) -> bool:
    argmax = producer(view, node.input(0), "ArgMax")
    data = argmax and argmax.input(0)
    if not argmax or not data or not only_consumer(view, node.input(0), "Cast"):
        return False
    return data.dtype == "float32" and not argmax.attrs.get("select_last_index")


@predicate(
    "indices-narrowed-for-all-or-none",
    "whose result is read both as it is and as int32",
    rule="unsupported-structure",
)
def indices_narrowed_for_all_or_none(node: Node, view: View) -> bool:
    readers = view.consumers.get(result, []) if (result := node.output()) else []
    cast = (reader.output() for reader in readers if reader.op == "Cast")
    return len(readers) < 2 or not any(value and value.dtype == "int32" for value in cast)
