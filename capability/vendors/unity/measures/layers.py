"""Where Unity's ONNX importer and its layers depart from the operators' definitions."""

from __future__ import annotations

from collections import Counter, deque

import numpy as np

from capability.checks.measures import predicate
from capability.graph.constant import Constant
from capability.graph.dtypes import FLOATS
from capability.graph.model import Graph, Node, Value
from capability.passes.rewiring import producer
from capability.passes.view import View
from capability.vendors.unity.passes import ON_CPU

#: Operators that give whole numbers when their first input holds whole numbers.
_MOVING = frozenset(
    "Abs Cast CastLike Expand Flatten Gather Identity Neg Reshape Slice Squeeze Tile Transpose Trilu "
    "Unsqueeze CAST EXPAND_DIMS RESHAPE RESIZE_NEAREST_NEIGHBOR SQUEEZE STRIDED_SLICE TILE TRANSPOSE".split()
)
#: The same, when all their inputs do.
_EXACT = frozenset("Add Concat Max Min Mul ReduceSum Sub Where ADD CONCATENATION MUL SUB".split())
_ROUNDING = frozenset("Ceil Floor Round Sign CEIL FLOOR ROUND SIGN".split())


@predicate("left-on-gpu", "upstream of a size, axis or bound", rule="unsupported-structure", local="outline")
def left_on_gpu(node: Node, view: View) -> bool:
    return ON_CPU not in node.attrs


@predicate("moved-to-cpu", "on the GPU", rule="unsupported-op", local=True)
def moved_to_cpu(node: Node, view: View) -> bool:
    return ON_CPU in node.attrs


@predicate("second-input-not-computed", "with a condition that the model computes", rule="unsupported-op")
def second_input_not_computed(node: Node, view: View) -> bool:
    return node.input(1) not in view.producers


@predicate(
    "narrow-constants-raw", "with a float16, 8-bit or bool constant in `int32_data`", rule="unsupported-dtype"
)
def narrow_constants_raw(node: Node, view: View) -> bool:
    constants = [value.constant for value in view.graph.constants_read]
    if "ConstantOfShape" in view.graph.ops:
        constants += [each.attrs.get("value") for each in view.graph.nodes if each.op == "ConstantOfShape"]
    return not any(
        isinstance(constant, Constant)
        and constant.varints
        and constant.dtype in ("float16", "bool", "int8", "uint8")
        for constant in constants
    )


def _moves(node: Node) -> bool:
    return node.op in _MOVING or (node.op in ("Resize", "Upsample") and node.attrs.get("mode") == "nearest")


@predicate("casts-whole-numbers", "of floats to bool", rule="unsupported-dtype")
def casts_whole_numbers(node: Node, view: View) -> bool:
    """Whether the input is arithmetic on integers, as masks are, and so has nothing between 0 and 1."""
    pending, seen = [node.input(0)], set[Value]()
    while pending:
        value = pending.pop()
        if value is None or value in seen or value.dtype not in FLOATS:
            continue
        seen.add(value)
        source = view.graph.producers.get(value)
        array = value.array
        if array is None and source and source.op == "ConstantOfShape":
            fill = source.attrs.get("value")
            array = fill.array if isinstance(fill, Constant) else np.zeros(1)
        if array is not None:
            if not np.array_equal(array, np.round(array)):
                return False
        elif source and _moves(source):
            pending.append(source.input(0))
        elif source and source.op in _EXACT:
            pending += source.inputs
        elif not source or source.op not in _ROUNDING:
            return False
    return True


@predicate("scatters-to-distinct-places", "with indices that may repeat")
def scatters_to_distinct_places(node: Node, view: View) -> bool:
    indices = node.input(0 if node.op == "SCATTER_ND" else 1)
    if indices is None or not indices.shape:
        return True
    if all(size == 1 for size in indices.shape[:-1]):
        return True
    if indices.array is None:
        return False
    if not indices.array.size:
        return True
    places = indices.array.reshape(-1, indices.array.shape[-1])
    return len(np.unique(places, axis=0)) == len(places)


@predicate("output-shape-is-natural", "with an `output_shape` that its padding does not give", local=True)
def output_shape_is_natural(node: Node, view: View) -> bool:
    """Whether a ConvTranspose gives the same without its `output_shape`. A size that is not known may not."""
    data, weights, stated = node.input(0), node.input(1), node.attrs.get("output_shape")
    if not stated:
        return True
    if not data or not data.shape or not weights or not weights.shape or any(node.attrs.get("pads") or ()):
        return False
    count = len(data.shape) - 2
    axes = zip(
        stated[-count:],
        data.shape[2:],
        weights.shape[2:],
        node.attrs.get("strides") or (1,) * count,
        node.attrs.get("dilations") or (1,) * count,
        node.attrs.get("output_padding") or (0,) * count,
        strict=False,
    )
    return not node.attrs.get("auto_pad", "").startswith("SAME") and all(
        isinstance(size, int)
        and isinstance(width, int)
        and wanted == stride * (size - 1) + extra + (width - 1) * step + 1
        for wanted, size, width, stride, step, extra in axes
    )


def resized_axes(node: Node) -> list[tuple[int, int]] | None:
    """Each axis's size before and after, where both are known numbers. None if a rank is not known."""
    data, result = node.input(0), node.output()
    if not data or not result or data.shape is None or result.shape is None:
        return None
    sizes = zip(data.shape, result.shape, strict=False)
    return [(old, new) for old, new in sizes if isinstance(old, int) and isinstance(new, int) and old]


@predicate("sizes-survive-float-scales", "to this size", rule="unsupported-shape", local=True)
def sizes_survive_float_scales(node: Node, view: View) -> bool:
    """The layer turns each size into a float32 scale and back, and rounds down."""
    return all(
        int(np.float32(old) * (np.float32(new) / np.float32(old))) == new
        for old, new in resized_axes(node) or ()
    )


@predicate("resize-only-enlarges", "that shrinks", local=True)
def resize_only_enlarges(node: Node, view: View) -> bool:
    scales, data, axes = node.input(2), node.input(0), resized_axes(node)
    if scales and scales.array is not None and scales.array.size:
        return bool((scales.array >= 1).all())
    # The batch may be dynamic.
    return bool(data and axes and len(axes) >= (data.rank or 0) - 1 and all(new >= old for old, new in axes))


@predicate("axes-lead-in-order", "with `axes` and scales", local=True)
def axes_lead_in_order(node: Node, view: View) -> bool | None:
    axes, data = node.attrs.get("axes"), node.input(0)
    if not axes:
        return True
    if data is None or not data.rank:
        return None
    return [axis % data.rank for axis in axes] == list(range(len(axes)))


@predicate("chained-transposes-state-perm", "next to another Transpose, when one has no `perm`")
def chained_transposes_state_perm(node: Node, view: View) -> bool:
    before = producer(view, node.input(0), "Transpose")
    return before is None or ("perm" in before.explicit and "perm" in node.explicit)


@predicate("keeps-final-states", "without its outputs Y_h and Y_c", local=True)
def keeps_final_states(node: Node, view: View) -> bool:
    return node.output(1) is not None and node.output(2) is not None


def _first_folded(graph: Graph) -> Node | None:
    """The first node with only constant inputs, in the importer's breadth-first order."""
    waiting = Counter({node: sum(value in graph.producers for value in node.inputs) for node in graph.nodes})
    ready = deque(node for node in graph.nodes if not waiting[node])
    while ready:
        node = ready.popleft()
        outputs = [value for value in node.outputs if value]
        if node.op not in ("Shape", "Size") and any(v.binding in ("constants", "shapes") for v in outputs):
            return node
        for reader in (reader for value in outputs for reader in graph.consumers.get(value, ())):
            waiting[reader] -= 1
            if not waiting[reader]:
                ready.append(reader)
    return None


@predicate("reads-first-tensors", "at this place in the model", rule="unsupported-structure")
def reads_first_tensors(node: Node, view: View) -> bool:
    """The window layers read tensors 0, 1 and so on in place of their inputs. At run time those are the
    model's inputs; while constants are folded, they are the inputs of the first node to be folded."""
    if all(value and view.is_constant(value) for value in node.inputs):
        return node is view.remember("first-folded", lambda: _first_folded(view.graph))
    return node.inputs == view.graph.inputs[: len(node.inputs)]
