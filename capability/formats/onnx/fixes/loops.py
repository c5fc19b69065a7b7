"""The fix `unroll-loop`: a Loop or a Scan becomes one copy of its body for each round.

Conditions: the number of rounds is the same for every input. That of a Loop may follow from its trip count,
or from a condition on counters that start from constants, as in a `while` loop.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from capability.checks.judgement import Cause, Judgement
from capability.fixes.interface import Change, Fix, Job, Proposal, Refusal
from capability.formats.onnx.control_flow import scan_axes, state_count, trip_count
from capability.formats.onnx.fixes import protos, shapes, values
from capability.formats.onnx.fixes.bodies import Inliner, inline
from capability.formats.onnx.fixes.editor import Editor, editing, refusal_reasons
from capability.formats.onnx.fixes.values import Array
from capability.graph.model import Graph, Node, Subgraph, Value
from capability.phrases import counted

MAX_NODES = 20_000


def _is_loop(node: Node) -> bool:
    # Opset 8's Scan has a batch axis besides.
    return len(node.bodies) == 1 and (
        node.qualified_op == "Loop" or (node.qualified_op == "Scan" and node.version > 8)
    )


def _size(node: Node) -> int:
    return max(sum(1 for _ in node.bodies[0].walk()), 1)


def _rounds(graph: Graph, node: Node, room: int) -> int:
    """Raises Refusal unless the node can be unrolled into this many nodes."""
    body = node.bodies[0]
    most = room // _size(node)
    count = _scan_rounds(node) if node.op == "Scan" else trip_count(node.inputs, body)
    if count is None:
        count = _simulate(graph, node, most + 1)
    if count > most:
        raise Refusal(f"it would take more than {MAX_NODES:,} nodes")
    if count == 0 and any(node.outputs[_carried(node) :]):
        raise Refusal("it never runs, so what it collects is empty")
    return count


def _carried(node: Node) -> int:
    return len(node.inputs[2:]) if node.op == "Loop" else state_count(node.attrs, node.inputs) or 0


def _scan_rounds(node: Node) -> int:
    scanned = node.input(_carried(node))
    axis = scan_axes(node.attrs, "scan_input_axes", 1)[0]
    length = scanned.shape[axis % len(scanned.shape)] if scanned and scanned.shape else None
    if not isinstance(length, int):
        raise Refusal("the axis that it scans has no fixed size (see --dim)")
    return length


def _simulate(graph: Graph, node: Node, most: int) -> int:
    """Runs just the nodes that decide whether a Loop goes on."""
    body, limit, condition = node.bodies[0], node.input(0), node.input(1)
    if len(body.inputs) < 2 or not len(body.inputs) - 2 == _carried(node) < len(body.outputs):
        raise Refusal("its body does not fit its inputs")
    handed_on = dict(zip(body.inputs[1:], body.outputs, strict=False))
    deciding = _deciding(graph, body, handed_on)
    try:
        fixed = {x: values.contents(graph, x) for x in deciding if values.is_constant(x)}
        state: dict[Value, Array] = {body.inputs[1]: np.array(True)}
        for inner, outer in zip(body.inputs[1:], node.inputs[1:], strict=False):
            if outer and (inner in deciding or outer is condition):
                state[inner] = values.contents(graph, outer)
        most = min(most, int(values.contents(graph, limit).item())) if limit else most
        for count in range(most):
            if not state[body.inputs[1]].all():
                if condition is None:
                    # With no condition to start from, the standard ignores the body's and ONNX Runtime obeys.
                    raise Refusal("runtimes disagree")
                return count
            known = fixed | state | {body.inputs[0]: np.full(body.inputs[0].static_shape or (), count)}
            state = {x: values.contents(graph, handed_on[x], known, run=True) for x in state}
    except (Refusal, ValueError):
        sized = any(x and x.binding == "dynamic-shapes" for x in (limit, *node.inputs[1:], *deciding))
        raise Refusal(f"the number of rounds is only known at run time{' (see --dim)' * sized}") from None
    return max(most, 0)


def _deciding(graph: Graph, body: Subgraph, handed_on: dict[Value, Value]) -> set[Value]:
    own = set(body.nodes)
    found, pending = set[Value](), [body.outputs[0]]
    while pending:
        if (value := pending.pop()) in found:
            continue
        found.add(value)
        if value in handed_on:
            pending.append(handed_on[value])
        elif not values.is_constant(value) and (maker := graph.producers.get(value)) in own:
            pending += filter(None, maker.inputs if maker else ())
    return found


def _unrolled_loop(node: Node, count: int, inliner: Inliner) -> Sequence[str]:
    counter, condition = (value.static_shape or () for value in node.bodies[0].inputs[:2])
    goes_on, state = inliner.constant(np.full(condition, True)), list(inliner.owner.input[2:])
    collected = []
    for turn in range(count):
        results = inliner.body(
            0, [inliner.constant(np.full(counter, turn, np.int64)), goes_on, *state], f"_{turn}"
        )
        state = results[1 : 1 + len(state)]
        collected.append(results[1 + len(state) :])
    return [*state, *(inliner.stack(parts, 0) for parts in zip(*collected, strict=True))]


def _unrolled_scan(node: Node, count: int, inliner: Inliner) -> Sequence[str]:
    def settings(side: str, items: Sequence[Any]) -> Iterator[tuple[Any, int, int]]:
        each = (scan_axes(node.attrs, f"scan_{side}_{what}", len(items)) for what in ("axes", "directions"))
        return zip(items, *each, strict=True)

    state, scanned = inliner.owner.input[: _carried(node)], inliner.owner.input[_carried(node) :]
    collected = []
    for turn in range(count):
        rows = [
            inliner.op(
                "Gather",
                x,
                inliner.constant(np.array(count - 1 - turn if back else turn, np.int64)),
                axis=axis,
            )
            for x, axis, back in settings("input", scanned)
        ]
        results = inliner.body(0, [*state, *rows], f"_{turn}")
        state = results[: len(state)]
        collected.append(results[len(state) :])
    columns = settings("output", list(zip(*collected, strict=True)))
    return [*state, *(inliner.stack(parts[::-1] if back else parts, axis) for parts, axis, back in columns)]


def _called_for(cause: Cause, graph: Graph) -> list[Node]:
    """The loops that are at fault, and those whose rounds keep something in them from being constant."""
    if cause.op in ("Loop", "Scan"):
        return list(filter(_is_loop, cause.nodes))
    if cause.rule not in ("dynamic-shape", "non-constant-input") and "Sequence" not in (cause.op or ""):
        return []
    if graph.subgraph_count == 1:
        return []
    blamed = set(cause.nodes)
    touched = {
        value
        for node in blamed
        for value in (*node.inputs, *node.outputs)
        if value and value.dtype == "sequence"
    }
    return [
        node
        for node in filter(_is_loop, graph.nodes)
        if not blamed.isdisjoint(node.bodies[0].walk())
        or not touched.isdisjoint((*node.inputs, *node.outputs))
    ]


def _counted(graph: Graph, nodes: Iterable[Node], room: int) -> tuple[dict[Node, int], dict[Node, str]]:
    """The rounds of the outermost loops that can be unrolled, and the reasons for the rest."""
    counts, refused = {}, {}
    covered: set[Node] = set()
    for node in reversed(list(nodes)):
        if node not in covered:
            try:
                counts[node] = _rounds(graph, node, room)
            except Refusal as refusal:
                refused[node] = str(refusal)
            else:
                covered.update(node.bodies[0].walk())
                room -= counts[node] * _size(node)
    return counts, refused


def _propose(cause: Cause, judgement: Judgement) -> Proposal | None:
    graph = judgement.view.graph
    counts, refused = _counted(graph, _called_for(cause, graph)[-8:], MAX_NODES)
    if refused and not counts:
        raise Refusal("; ".join(refusal_reasons(refused)))
    return Proposal() if counts else None


def _unroll(editor: Editor, counts: Mapping[Node, int]) -> list[Node]:
    """Returns the copies of the loops that were inside."""

    def write(node: Node, inliner: Inliner) -> Sequence[str]:
        return (_unrolled_loop if node.op == "Loop" else _unrolled_scan)(node, counts[node], inliner)

    gone = {*counts, *(each for node in counts for each in node.bodies[0].walk())}
    others = {tuple(protos.names(node.outputs)) for node in editor.graph.nodes if node not in gone}
    inline(editor, counts, write)
    shapes.fold_nodes(editor)
    return [
        node
        for node in filter(_is_loop, editor.graph.nodes)
        if tuple(protos.names(node.outputs)) not in others
    ]


def _rewrite(editor: Editor, job: Job) -> Change | None:
    blamed = {node for cause in job.causes or () for node in _called_for(cause, job.graph)}
    wanted = [node for node in filter(_is_loop, job.graph.nodes) if job.causes is None or node in blamed]
    room, done, left = MAX_NODES, list[int](), list[str]()
    while wanted:
        counts, refused = _counted(editor.graph, wanted, room)
        room -= sum(count * _size(node) for node, count in counts.items())
        done += counts.values()
        left += refusal_reasons(refused)
        wanted = _unroll(editor, counts) if counts else []
    if not done:
        if left:
            raise Refusal("; ".join(left))
        return None
    shapes.state_shapes(editor)
    summary = f"unrolled {counted(len(done), 'loop')} of {counted(sum(done), 'round')}"
    return Change(summary + " in all" * (len(done) > 1), tuple(left))


UNROLL_LOOP = Fix("unroll-loop", "exact", "unroll the loop", _propose, editing(_rewrite))
