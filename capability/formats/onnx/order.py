"""Puts an ONNX graph's nodes in the order that they run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

import onnx

from capability.errors import OpcheckError


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        if attribute.type == onnx.AttributeProto.GRAPH:
            own = {name for inner in attribute.g.node for name in inner.output}
            own.update(value.name for value in attribute.g.input)
            own.update(tensor.name for tensor in attribute.g.initializer)
            yield from (name for inner in attribute.g.node for name in _reads(inner) if name not in own)


def in_running_order(nodes: Sequence[onnx.NodeProto]) -> Iterable[tuple[int, onnx.NodeProto]]:
    """Each with its position. The standard asks for sorted nodes, but runtimes sort them themselves."""
    makers: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in node.output:
            makers.setdefault(name, index)
    makers.pop("", None)
    if all(makers.get(name, -1) < index for index, node in enumerate(nodes) for name in _reads(node)):
        return enumerate(nodes)
    needs = {
        index: [makers[name] for name in _reads(node) if name in makers] for index, node in enumerate(nodes)
    }
    try:
        return [(index, nodes[index]) for index in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        node = nodes[error.args[1][0]]
        name = repr(node.name) if node.name else f"that makes {node.output[0]!r}"
        raise OpcheckError(f"the graph has a cycle through the {node.op_type} node {name}") from None
