"""Forms that vendors' tables name as a whole: a kernel with its stride, or the operators that make a GELU."""

from __future__ import annotations

import math
from collections.abc import Set

from capability.checks.measures import measure, predicate
from capability.checks.measures.tflite import stated_shape, strides
from capability.graph.model import Node
from capability.passes.rewiring import only_consumer, producer
from capability.passes.view import View


def _kernel(node: Node, view: View) -> tuple[int, ...] | None:
    if "filter_height" in node.attrs:
        return node.attrs["filter_height"], node.attrs["filter_width"]
    if stated := node.attrs.get("kernel_shape"):
        return tuple(stated)
    weights = stated_shape(node.input(1))
    return weights and (weights[1:3] if view.graph.format == "tflite" else weights[2:])


@measure("window-sizes", "with a window of {}", local=True)
def window_sizes(node: Node, view: View) -> tuple[int, ...] | None:
    return _kernel(node, view)


@measure("kernel-and-stride", "with the kernel and stride {}", local=True)
def kernel_and_stride(node: Node, view: View) -> str | None:
    """Such as "3x3/2", or "1x3/1x2" where the strides differ. It leaves out dilation."""
    if not (kernel := _kernel(node, view)):
        return None
    steps = strides(node) if view.graph.format == "tflite" else node.attrs.get("strides") or (1,)
    steps = steps[:1] if len(set(steps)) == 1 else steps
    return "/".join("x".join(map(str, sizes)) for sizes in (kernel, steps))


def _in_gelus(view: View) -> Set[Node]:
    return view.remember("erfs-of-gelus", lambda: {x for x in view.nodes_of("Erf") if _is_in_a_gelu(x, view)})


@predicate("erf-of-a-gelu", "outside a GELU", rule="unsupported-op", singles_out=_in_gelus)
def erf_of_a_gelu(node: Node, view: View) -> bool:
    """It is the Erf in x * (1 + Erf(x / sqrt(2))), wherever the factor of a half stands."""
    return node in _in_gelus(view)


def _is_in_a_gelu(node: Node, view: View) -> bool:
    shifted = only_consumer(view, node.output(), "Add")
    scaling = shifted and producer(view, node.input(0), "Div", "Mul")
    if not scaling or not shifted or not only_consumer(view, shifted.output(), "Mul"):
        return False
    root = 2**0.5 if scaling.op == "Div" else 0.5**0.5
    return _has_operand(scaling, root) and _has_operand(shifted, 1)


def _has_operand(node: Node, number: float) -> bool:
    arrays = (value.array for value in node.inputs if value and value.array is not None)
    return any(array.size == 1 and math.isclose(array.item(), number, rel_tol=1e-3) for array in arrays)


@predicate("scales-size-by-stride", "whose result is not its input's size times the stride", local=True)
def scales_size_by_stride(node: Node, view: View) -> bool | None:
    """Of an ONNX ConvTranspose."""
    data, result = node.input(0), node.output()
    before, after = data and data.static_shape, result and result.static_shape
    if not before or not after:
        return None
    steps = node.attrs.get("strides") or (1,) * (len(before) - 2)
    return after[2:] == tuple(size * step for size, step in zip(before[2:], steps, strict=False))
