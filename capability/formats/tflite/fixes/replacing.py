"""A function that drafts other nodes for one, as a rewrite that the legalizer can plan with."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass

from capability.checks.lookalikes import signature
from capability.fixes.interface import Change, Job, Refusal, Sketch
from capability.formats.tflite.fixes.draft import Draft, is_readable
from capability.formats.tflite.fixes.stated_sizes import doubtful
from capability.graph.model import Graph, Node, Value
from capability.phrases import plural


@dataclass(frozen=True, eq=False)
class Replacer:
    applies: Callable[[Node], bool]
    write: Callable[[Draft], None]
    """Raises Refusal if a condition fails."""
    outcome: str
    """Ends "2 CONV_2D nodes ..."."""
    extent: Callable[[Graph, Node], tuple[Node, ...]] = lambda graph, node: (node,)
    """The nodes that are replaced together with this one; none if it turns out not to apply."""
    costly: bool = False
    """It slows the model, so it is not worth doing for a target that may take the node as it is."""

    def ways(self, node: Node) -> tuple[Replacer, ...]:
        try:
            return (self,) if self.applies(node) else ()
        except MISFITS:
            return ()

    def removes(self, graph: Graph, node: Node) -> tuple[Node, ...]:
        try:
            return self.extent(graph, node)
        except MISFITS:
            return ()

    def likeness(self, graph: Graph, node: Node) -> Hashable:
        """A draft may look at the nodes' neighbours too."""
        replaced = self.removes(graph, node)
        inputs = [value for each in replaced for value in each.inputs if value]
        outputs = [value for each in replaced for value in each.outputs if value]
        before = ((made := graph.producers.get(value)) and signature(made) for value in inputs)
        after = (tuple(reader.op for reader in graph.consumers.get(value, ())[:2]) for value in outputs)
        is_sure = doubtful(graph).isdisjoint(outputs)
        return *map(signature, replaced), *before, *after, *map(is_readable, inputs), is_sure

    def sketch(self, graph: Graph, node: Node, edges: Collection[Value] = ()) -> Sketch:
        """Every tensor that it shares with the model is at an edge of the sketch."""
        draft = drafted(graph, self.removes(graph, node), self.write)
        nodes = (*_weight_producers(draft), *draft.nodes)
        made = {value for each in nodes for value in each.outputs}
        read = dict.fromkeys(value for each in nodes for value in each.inputs if value and value not in made)
        alone = Graph(
            "tflite",
            graph.source,
            nodes,
            inputs=tuple(value for value in read if value.binding != "stored"),
            outputs=tuple(value for value in draft.node.outputs if value),
            operator_codes=tuple(dict.fromkeys((each.op, each.version) for each in nodes)),
        )
        return Sketch(alone, tuple(draft.nodes), tuple(draft.caveats), self.costly)

    def rewrite(self, job: Job) -> Change | None:
        drafts, left, taken = [], [], set[Node]()
        for node in filter(self.ways, job.nodes) if job.choices is None else job.choices:
            replaced = self.removes(job.graph, node)
            if not replaced or not taken.isdisjoint(replaced):
                continue
            taken.update(replaced)
            try:
                drafts.append(drafted(job.graph, replaced, self.write))
            except Refusal as error:
                left.append(f"{replaced[-1].op} {replaced[-1].name}: {error}")
        return write_drafts(job, drafts, left, self.outcome)


def drafted(graph: Graph, replaced: tuple[Node, ...], write: Callable[[Draft], None]) -> Draft:
    draft = Draft(graph, replaced)
    try:
        write(draft)
    except Refusal:
        raise
    except MISFITS as error:
        raise Refusal(f"its inputs or options do not fit the operator ({error!r})") from error
    return draft


def write_drafts(job: Job, drafts: list[Draft], left: list[str], outcome: str) -> Change | None:
    """`left` says why other nodes have no draft."""
    from capability.formats.tflite.fixes.editor import Editor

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
    caveats = tuple(dict.fromkeys(caveat for draft in drafts for caveat in draft.caveats))
    return Change(f"{count_nodes(nodes)} {outcome}", tuple(dict.fromkeys(left)), caveats=caveats)


#: Drafts take a node to be valid, and every check of a file makes them.
MISFITS = (Refusal, ArithmeticError, LookupError, TypeError, ValueError)


def count_nodes(nodes: list[Node]) -> str:
    ops = "/".join(dict.fromkeys(node.op for node in nodes))
    return f"{len(nodes)} {ops} {plural(len(nodes), 'node')}"


def _weight_producers(draft: Draft) -> Iterator[Node]:
    for value in dict.fromkeys(value for node in draft.replaced for value in node.inputs):
        if value and draft.stored_behind(value) and any(value in node.inputs for node in draft.nodes):
            yield draft.graph.producers[value]
