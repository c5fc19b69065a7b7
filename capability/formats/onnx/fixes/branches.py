"""Removes an If: by taking the branch that a constant picks, or with the fix `select-branches`.

    If(c, then, else)  ->  Where(c, then, else)

Conditions: both branches give the same shapes, and neither can fail, since it would now run on inputs that
the condition kept from it. So all their sizes are fixed, and none indexes or divides by run-time integers.
"""

from __future__ import annotations

from collections.abc import Sequence

from capability.checks.judgement import Cause, Judgement
from capability.fixes.interface import Change, Fix, Job, Proposal, Refusal
from capability.formats.onnx.fixes import values
from capability.formats.onnx.fixes.bodies import Inliner, inline
from capability.formats.onnx.fixes.builder import ints
from capability.formats.onnx.fixes.editor import Editor, counted_nodes, editing, refusal_reasons
from capability.formats.onnx.shape_rules import BROADCASTING
from capability.graph import dtypes
from capability.graph.model import Node

#: Any integers will do for all their inputs. Other operators may read a later input as a size or an index.
_TOTAL = BROADCASTING - {"Div", "Mod", "Pow"} | {"Clip", "Concat", "MatMul"}


def _is_if(node: Node) -> bool:
    return node.qualified_op == "If" and len(node.bodies) == 2 and node.input(0) is not None


def known_condition(node: Node) -> bool | None:
    condition = node.input(0) if _is_if(node) else None
    return None if condition is None or condition.array is None else bool(condition.array.any())


def take_branches(editor: Editor) -> bool:
    taken = {node: which for node in editor.graph.nodes if (which := known_condition(node)) is not None}
    if taken:
        inline(editor, taken, lambda node, inliner: inliner.body(0 if taken[node] else 1))
    return bool(taken)


def _check(node: Node) -> None:
    for inner in (each for body in node.bodies for each in body.nodes):
        if _is_if(inner):
            _check(inner)
        elif inner.domain or inner.bodies:
            raise Refusal(f"{inner.op} in a branch may fail on the inputs that the condition keeps from it")
        if any(value and value.static_shape is None for value in (*inner.inputs, *inner.outputs)):
            raise Refusal(f"{inner.op} in a branch has no fixed size (see --dim)")
        if inner.op not in _TOTAL and any(
            value and value.dtype in dtypes.INTEGERS and not values.is_constant(value)
            for value in inner.inputs[1:]
        ):
            raise Refusal(f"{inner.op} in a branch may fail on the inputs that the condition keeps from it")
    then, otherwise = ([value.shape for value in body.outputs] for body in node.bodies)
    if then != otherwise or None in then:
        raise Refusal("its branches give different shapes")


def _select(node: Node, inliner: Inliner) -> Sequence[str]:
    condition = inliner.owner.input[0]
    if any(value and value.shape != () for value in node.inputs):
        condition = inliner.op("Reshape", condition, inliner.constant(ints([])))

    def either(then: str, otherwise: str, dtype: str | None) -> str:
        if dtype != "bool":
            return inliner.op("Where", condition, then, otherwise)
        # ONNX Runtime has no Where for booleans.
        rest = inliner.op("And", inliner.op("Not", condition), otherwise)
        return inliner.op("Or", inliner.op("And", condition, then), rest)

    return list(map(either, inliner.body(0), inliner.body(1), (x.dtype for x in node.bodies[0].outputs)))


def _propose(cause: Cause, judgement: Judgement) -> Proposal | None:
    refusals = []
    for node in cause.nodes[:1000] if cause.op == "If" else ():
        if _is_if(node) and known_condition(node) is None:
            try:
                _check(node)
            except Refusal as refusal:
                refusals.append(refusal)
            else:
                return Proposal()
    if refusals:
        raise Refusal(f"If: {refusals[0]}")
    return None


def _rewrite(editor: Editor, job: Job) -> Change | None:
    chosen: dict[Node, None] = {}
    refused: dict[Node, str] = {}
    for node in filter(_is_if, job.nodes):
        try:
            _check(node)
        except Refusal as refusal:
            refused[node] = str(refusal)
        else:
            chosen[node] = None
    if not chosen:
        if refused:
            raise Refusal("; ".join(refusal_reasons(refused)))
        return None
    inline(editor, chosen, _select)
    return Change(
        f"{counted_nodes(chosen)} became Where, with both branches always computed", refusal_reasons(refused)
    )


SELECT_BRANCHES = Fix(
    "select-branches", "exact", "compute both branches and choose with Where", _propose, editing(_rewrite)
)
