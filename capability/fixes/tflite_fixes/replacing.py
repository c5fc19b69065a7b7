"""Fixes that replace one node at a time: when to offer them, and how to apply them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from capability.checks.judge import judge
from capability.checks.judgement import Cause, Judgement
from capability.fixes.interface import Change, Job, Proposal, Refusal
from capability.fixes.tflite_fixes import shapes
from capability.fixes.tflite_fixes.draft import Draft
from capability.graph.model import Graph, Node

#: A cause can have thousands of nodes, and this runs on every check.
MAX_NODES_TRIED = 8


@dataclass(frozen=True)
class Replacement:
    applies: Callable[[Node], bool]
    write: Callable[[Draft], None]
    """Raises Refusal if a condition fails."""
    outcome: str
    """Ends "2 CONV_2D nodes ..."."""
    extent: Callable[[Graph, Node], tuple[Node, ...]] = lambda graph, node: (node,)
    """The nodes that are replaced together with this one; none if it turns out not to apply."""
    costly: bool = False
    """It slows the model, so it is not worth doing for a target that may take the node as it is."""

    def _extents(self, graph: Graph, nodes: Sequence[Node]) -> list[tuple[Node, ...]]:
        found = dict.fromkeys(self.extent(graph, node) for node in nodes if self.applies(node))
        return [extent for extent in found if extent]

    def _draft(self, graph: Graph, replaced: tuple[Node, ...]) -> Draft:
        draft = Draft(graph, replaced)
        self.write(draft)
        return draft

    def propose(self, cause: Cause, judgement: Judgement) -> Proposal | None:
        if (
            cause.effect == "note"
            or cause.rule == "dynamic-shape"
            or (cause.effect == "unknown" and self.costly)
        ):
            return None
        graph, refusal = judgement.view.graph, None
        for replaced in self._extents(graph, cause.nodes)[:MAX_NODES_TRIED]:
            try:
                if self._mends(cause, judgement, replaced, replaced):
                    return Proposal()
            except Refusal as error:
                refusal = error
                static = shapes.as_if_static(replaced[0]) if len(replaced) == 1 else None
                with suppress(Refusal):
                    if static and self._mends(cause, judgement, replaced, (static,)):
                        return Proposal(arguments=shapes.example_arguments(graph))
        if refusal:
            raise refusal
        return None

    def _mends(
        self, cause: Cause, judgement: Judgement, replaced: tuple[Node, ...], sized: tuple[Node, ...]
    ) -> bool:
        objections = _objections(self._draft(judgement.view.graph, sized), judgement)
        # Where the target refuses float32, say, other float32 operators are no remedy.
        if any(_alike(cause, each) or _is_inherited(cause, each) for each in objections):
            return False
        _require_nothing_new(objections, replaced, judgement)
        return True

    def rewrite(self, job: Job) -> Change | None:
        from capability.fixes.tflite_fixes.editor import Editor

        drafts, left = [], []
        for replaced in self._extents(job.graph, job.nodes):
            try:
                draft = self._draft(job.graph, replaced)
                for judgement in job.judgements:
                    _require_nothing_new(_objections(draft, judgement), replaced, judgement)
                drafts.append(draft)
            except Refusal as error:
                left.append(f"{replaced[-1].op} {replaced[-1].name}: {error}")
        if not drafts:
            if left:
                raise Refusal(left[0])
            return None
        editor = Editor(job.source, job.graph)
        nodes = [node for draft in drafts for node in draft.replaced]
        editor.recompute_versions({node.op for node in nodes})
        for draft in drafts:
            editor.replace(draft)
        editor.save(job.destination)
        return Change(f"{count_nodes(nodes)} {self.outcome}", tuple(left))


def count_nodes(nodes: list[Node]) -> str:
    ops = "/".join(dict.fromkeys(node.op for node in nodes))
    return f"{len(nodes)} {ops} {'node' if len(nodes) == 1 else 'nodes'}"


def _objections(draft: Draft, judgement: Judgement) -> list[Cause]:
    """What the target would hold against the new nodes, judged as a model of their own."""
    nodes = (*_weight_producers(draft), *draft.nodes)
    produced = {value for node in nodes for value in node.outputs}
    read = dict.fromkeys(value for node in nodes for value in node.inputs if value and value not in produced)
    graph = Graph(
        "tflite",
        draft.graph.source,
        nodes,
        inputs=tuple(value for value in read if value.binding != "stored"),
        outputs=tuple(value for value in draft.node.outputs if value),
        operator_codes=tuple(dict.fromkeys((node.op, node.version) for node in nodes)),
    )
    causes = judge(graph, judgement.target).causes
    return [cause for cause in causes if cause.effect != "note" and set(cause.nodes) & set(draft.nodes)]


def _weight_producers(draft: Draft) -> Iterator[Node]:
    for value in dict.fromkeys(draft.node.inputs):
        if value and draft.stored_behind(value) and any(value in node.inputs for node in draft.nodes):
            yield draft.graph.producers[value]


def _require_nothing_new(objections: list[Cause], replaced: tuple[Node, ...], judgement: Judgement) -> None:
    """What was already wrong with the node or its weights is for other fixes, and so are dynamic shapes."""
    weights = [value for value in replaced[-1].inputs if value and value.binding == "constants"]
    involved = {*replaced, *(judgement.view.graph.producers.get(value) for value in weights)}
    earlier = [cause for cause in judgement.causes if involved & set(cause.nodes)]
    for objection in objections:
        if objection.rule != "dynamic-shape" and not any(_alike(objection, cause) for cause in earlier):
            stance = "is not known to take" if objection.effect == "unknown" else "does not take"
            raise Refusal(
                f"{judgement.target.id} {stance} the resulting {objection.op} {objection.detail}".strip()
            )


def _is_inherited(cause: Cause, objection: Cause) -> bool:
    return cause.limit is not None and (cause.rule, cause.detail) == (objection.rule, objection.detail)


def _alike(first: Cause, second: Cause) -> bool:
    return (first.rule, first.op, first.limit) == (second.rule, second.op, second.limit)
