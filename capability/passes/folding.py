"""Passes that drop the nodes which a compiler never hands to the device."""

from __future__ import annotations

from collections.abc import Iterable, Set
from dataclasses import replace
from itertools import filterfalse

from capability.graph.model import Binding, Node, Subgraph, Value
from capability.passes import graph_pass
from capability.passes.view import View

#: TFLite operators that act without producing a value.
_SIDE_EFFECTS = frozenset({"ASSIGN_VARIABLE", "CALL_ONCE", "HASHTABLE_IMPORT"})


def keep_nodes(view: View, nodes: Iterable[Node]) -> View:
    kept = tuple(nodes)
    return view if len(kept) == len(view.nodes) else replace(view, nodes=kept)


def drop_nodes(view: View, dropped: Set[Node]) -> View:
    return keep_nodes(view, filterfalse(dropped.__contains__, view.nodes)) if dropped else view


def _fold(view: View, bindings: frozenset[Binding]) -> View:
    folded = view.folded | bindings
    dropped = {
        node
        for node in view.lineup.without_data
        if node.outputs and all(value is None or value.binding in folded for value in node.outputs)
    }
    return replace(drop_nodes(view, dropped), folded=folded) if dropped else view


@graph_pass("fold-constants")
def fold_constants(view: View) -> View:
    """Drops the nodes whose inputs are all constant."""
    return _fold(view, frozenset({"constants"}))


@graph_pass("fold-shapes")
def fold_shapes(view: View) -> View:
    """As `fold-constants`, and also drops arithmetic on dimensions that are known numbers."""
    return _fold(view, frozenset({"constants", "shapes"}))


@graph_pass("fold-dynamic-shapes")
def fold_dynamic_shapes(view: View) -> View:
    """As `fold-shapes`, for a compiler that needs every size: also folds what would once they are given."""
    return _fold(view, frozenset({"constants", "shapes", "dynamic-shapes"}))


@graph_pass("prune")
def prune(view: View) -> View:
    """Drops the nodes that no output depends on."""
    return drop_nodes(view, view.lineup.facts.remember(("dead", view.outputs), lambda: _dead(view)))


def _dead(view: View) -> set[Node]:
    needed: set[Value | None] = set(view.outputs)
    dead: set[Node] = set()
    in_dead_bodies: set[Node] = set()
    for node in reversed(view.nodes):
        needed.discard(None)
        if in_dead_bodies and node.originals[0] in in_dead_bodies:
            dead.add(node)
        elif not needed.isdisjoint(node.outputs) or node.op in _SIDE_EFFECTS:
            needed.difference_update(node.outputs)
            needed.update(node.inputs)
            for body in node.bodies:
                needed.update(body.outputs)
        else:
            dead.add(node)
            for body in node.bodies:
                in_dead_bodies.update(body.walk())
    return dead


@graph_pass("fold-branches")
def fold_branches(view: View) -> View:
    """Replaces an ONNX If whose condition is constant by the branch that it takes. Use it after folding."""
    dropped: set[Node] = set()
    taken: dict[Node, Subgraph] = {}
    for node in view.nodes_of("If"):
        condition = node.input(0) if len(node.bodies) == 2 else None
        if condition and view.is_constant(condition) and condition.array is not None:
            then, otherwise = node.bodies
            taken[node], skipped = (then, otherwise) if condition.array.any() else (otherwise, then)
            dropped.update(skipped.walk())
    if not taken:
        return view
    nodes: list[Node] = []
    for node in view.nodes:
        if node.originals[0] in dropped:
            continue
        if node not in taken:
            nodes.append(node)
            continue
        nodes.extend(
            Node("Identity", (inner,), (outer,), version=node.version, origins=node.originals)
            for inner, outer in zip(taken[node].outputs, node.outputs, strict=False)
        )
    return replace(view, nodes=tuple(nodes))
