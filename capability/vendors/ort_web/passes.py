"""ONNX Runtime computes shapes on the CPU, where their readers want them. No data leaves the GPU for that."""

from __future__ import annotations

import math
from dataclasses import replace

from capability.graph.model import Node, Value
from capability.passes import graph_pass
from capability.passes.view import View

#: Up to this many elements, the runtime lets a constant take part in shape arithmetic.
_SMALL = 100


@graph_pass("ort-shapes-on-cpu")
def shapes_on_cpu(view: View) -> View:
    """Leaves to the host the nodes that read tensors' sizes, and besides only integer or small constants."""
    if not view.nodes_of("Shape", "Size"):
        return view
    sizes: set[Value | None] = set()
    kept: list[Node] = []
    on_host: set[Node] = set()
    for node in view.nodes:
        if node.op in ("Shape", "Size") or _follows_from(sizes, node, view):
            sizes.update(value for value in node.outputs if value)
            on_host.update(node.originals)
        else:
            kept.append(node)
    return replace(view, nodes=tuple(kept), on_host=frozenset(on_host)) if on_host else view


def _follows_from(sizes: set[Value | None], node: Node, view: View) -> bool:
    # CastLike becomes a Cast, which has no use for its second input.
    inputs = node.inputs[:1] if node.op == "CastLike" else node.inputs
    if node.bodies or sizes.isdisjoint(inputs):
        return False
    return all(value in sizes or _is_plain(value, view) for value in inputs if value)


def _is_plain(value: Value, view: View) -> bool:
    is_small = value.static_shape is not None and math.prod(value.static_shape) <= _SMALL
    return view.is_constant(value) and (is_small or value.dtype in ("int32", "int64", "bool"))
