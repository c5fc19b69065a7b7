"""Groups the nodes that look alike, so that a limit is evaluated once for each group."""

from __future__ import annotations

from collections.abc import Hashable
from weakref import WeakKeyDictionary

from capability.graph.model import Graph, Node, Value
from capability.passes.view import View

_TINY = 64

_KINDS: WeakKeyDictionary[Graph, tuple[dict[Node, int], dict[Hashable, int]]] = WeakKeyDictionary()
_GROUPS: WeakKeyDictionary[View, list[list[Node]]] = WeakKeyDictionary()


def _tensor(value: Value | None) -> Hashable:
    if value is None:
        return None
    contents: Hashable = None
    if (constant := value.constant) is not None:
        if constant.size <= _TINY and constant.array is not None:
            contents = constant.array.tobytes()
        elif constant.dtype in ("int32", "int64") and not value.quantization:
            contents = constant
    return value.dtype, value.shape, value.binding, value.quantization, value.variable, contents


def signature(node: Node) -> Hashable:
    if node.bodies:
        return node
    attrs = tuple(node.attrs.items())
    try:
        hash(attrs)
    except TypeError:
        return node
    tensors = tuple(map(_tensor, node.inputs)), tuple(map(_tensor, node.outputs))
    return node.op, node.domain, node.version, attrs, node.explicit, tensors


def lookalikes(view: View) -> list[list[Node]]:
    if view not in _GROUPS:
        kinds, numbers = _KINDS.setdefault(view.graph, ({}, {}))
        groups: dict[int, list[Node]] = {}
        for node in view.nodes:
            if node not in kinds:
                kinds[node] = numbers.setdefault(signature(node), len(numbers))
            groups.setdefault(kinds[node], []).append(node)
        _GROUPS[view] = list(groups.values())
    return _GROUPS[view]
