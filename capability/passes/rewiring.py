"""Edits that passes which fuse or remove ONNX nodes have in common."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from msgspec import structs

from capability.graph.model import Node, Value
from capability.passes.view import View


def stand_in(nodes: Iterable[Node], **changes: object) -> Node:
    """A changed copy of the first node, which stands for them all."""
    members = list(nodes)
    origins = tuple(dict.fromkeys(origin for node in members for origin in node.originals))
    return structs.replace(members[0], origins=origins, **changes)


def rewrite(
    view: View, replaced: Mapping[Node, Node | None], aliases: Mapping[Value, Value] | None = None
) -> View:
    """Replaces nodes, or drops those mapped to None. Each key of `aliases` gives way to its value."""
    if not replaced:
        return view
    aliases = aliases or {}

    def renamed(values: tuple[Value | None, ...]) -> tuple[Value | None, ...]:
        return tuple(value and aliases.get(value, value) for value in values)

    nodes = []
    for old in view.nodes:
        node = replaced.get(old, old)
        if node and aliases and not aliases.keys().isdisjoint(node.inputs + node.outputs):
            node = stand_in([node], inputs=renamed(node.inputs), outputs=renamed(node.outputs))
        if node:
            nodes.append(node)
    return replace(view, nodes=tuple(nodes), outputs=tuple(aliases.get(v, v) for v in view.outputs))


def producer(view: View, value: Value | None, *ops: str) -> Node | None:
    """The node that makes a value, if it is one of `ops`."""
    node = view.producers.get(value) if value else None
    return node if node and node.op in ops else None


def only_consumer(view: View, value: Value | None, *ops: str) -> Node | None:
    """The node that reads a value, if it is one of `ops` and nothing else needs the value."""
    if value is None or is_output(view, value):
        return None
    readers = view.consumers.get(value, ())
    return readers[0] if len(readers) == 1 and readers[0].op in ops else None


def is_output(view: View, value: Value | None) -> bool:
    """Whether the model, or a branch or loop body, returns the value."""
    return value in view.returned
