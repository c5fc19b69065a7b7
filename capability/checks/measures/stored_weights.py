"""How a model stores its weights and states its inputs."""

from __future__ import annotations

from collections import Counter

from capability.checks.fp16 import overflowing
from capability.checks.measures import measure, predicate
from capability.graph.dims import Dim
from capability.graph.dtypes import FLOATS, NARROW
from capability.graph.model import Node, stand_in_name
from capability.passes.view import View

#: Wider integers hold shapes, indices and biases, which say nothing of a model's precision.
_PRECISIONS = FLOATS | NARROW | {"int8", "uint8", "int16"}


@measure("weights-dtype", "in {}", rule="precision")
def weights_dtype(node: Node, view: View) -> str:
    """The type of most of a model's weights or, if it has none, of its activations."""
    return view.shared.remember("weights-dtype", lambda: _commonest_dtype(view))


def _commonest_dtype(view: View) -> str:
    counts: Counter[str | None] = Counter()
    for value in view.graph.constants_read:
        if value.dtype in _PRECISIONS and value.binding == "stored" and value.constant:
            counts[value.dtype] += value.constant.size
    counts = counts or Counter(value.dtype for value in view.graph.consumers if value.dtype in _PRECISIONS)
    return next((str(dtype) for dtype, _ in counts.most_common(1)), "none")


@predicate("constants-dense", "with a sparse constant", rule="unsupported-dtype", local="outline")
def constants_dense(node: Node, view: View) -> bool:
    return not any(value and value.constant and value.constant.sparse for value in node.inputs)


@predicate("weights-inline", "with weights in a separate file", rule="unsupported-structure")
def weights_inline(node: Node, view: View) -> bool:
    return view.graph.external_bytes == 0


@predicate(
    "weights-in-order",
    "with external weights that are not back to back in order",
    rule="unsupported-structure",
)
def weights_in_order(node: Node, view: View) -> bool:
    """For an importer that ignores offsets: it reads each file of initializers straight through, and a node's
    attribute from the start of its file."""
    reached: Counter[str] = Counter()
    for tensor in view.graph.external_tensors if view.graph.external_bytes else ():
        start = 0 if tensor.in_node else reached[tensor.location]
        if tensor.length and (tensor.offset != start or 0 < tensor.needed != tensor.length):
            return False
        if not tensor.in_node:
            reached[tensor.location] += tensor.length
    return True


@predicate(
    "second-input-stored", "with input 1 computed by other nodes", rule="non-constant-input", local="outline"
)
def second_input_stored(node: Node, view: View) -> bool:
    """Stricter than `constant`: for an importer that wants an initializer, and folds nothing to get one."""
    value = node.input(1)
    return value is None or value.binding == "stored"


@predicate(
    "dynamic-dimensions-named", "with a dynamic input dimension that has no name", rule="dynamic-shape"
)
def dynamic_dimensions_named(node: Node, view: View) -> bool:
    return not any(
        isinstance(dim, Dim) and dim.name == stand_in_name(value.name, axis)
        for value in node.inputs
        if value
        for axis, dim in enumerate(value.shape or ())
    )


@predicate(
    "constants-fit-fp16", "with a constant beyond 65504", rule="fp16-overflow", singles_out=overflowing
)
def constants_fit_fp16(node: Node, view: View) -> bool:
    """For a target on which fp16 is a choice."""
    return node not in overflowing(view)


@measure("opset", "of opset {}", rule="unsupported-opset", local="outline")
def opset(node: Node, view: View) -> int | None:
    return view.graph.opsets.get("")
