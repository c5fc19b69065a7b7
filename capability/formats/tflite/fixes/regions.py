"""Rid a model of tensors whose rank a target does not take: more than four dimensions, or none.

Each node around such a tensor is computed in four, between RESHAPEs. The RESHAPE after one node and the
RESHAPE before the next become one, so the tensor is gone once all those nodes have been rewritten. The target
gains nothing until then, which is why this is a step on the whole model.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from capability.checks.judgement import Cause, Judgement
from capability.fixes.interface import Change, Job, Proposal, Refusal
from capability.formats.tflite.fixes import indexing, ranks, reductions, volumes
from capability.formats.tflite.fixes.draft import Draft, numbers_of
from capability.formats.tflite.fixes.moving import RESHAPES, moved
from capability.formats.tflite.fixes.replacing import drafted, write_drafts
from capability.graph.model import Graph, Node, Value


def _reshape(draft: Draft) -> None:
    if (shape := draft.node.input(1)) and shape.binding != "stored":
        numbers_of(shape)
    draft.finish(moved(draft))


#: Alone, the added ones either stay as they are or have a rewrite of their own.
_WRITERS = ranks.WRITERS | {
    **dict.fromkeys(RESHAPES, _reshape),
    **dict.fromkeys(("GATHER", "REVERSE_V2"), indexing.lookup_to_slices),
    **dict.fromkeys(("CONV_3D", "CONV_3D_TRANSPOSE"), volumes.to_planes),
    "CUMSUM": reductions.running_sum_to_additions,
}


@dataclass(frozen=True, eq=False)
class Regions:
    is_odd: Callable[[Value | None], bool]
    oddity: str
    """Ends "an input of the model ..."."""
    called_for_by: Callable[[Cause], bool]
    _reasons: WeakKeyDictionary[Graph, dict[Node, str | None]] = field(default_factory=WeakKeyDictionary)
    """Why the region of each node cannot be rewritten, if it cannot."""

    def propose(self, cause: Cause, judgement: Judgement) -> Proposal | None:
        if not self.called_for_by(cause):
            return None
        graph = judgement.view.graph
        reasons, reason = self._reasons.setdefault(graph, {}), None
        for node in filter(self._touches, cause.nodes):
            if node not in reasons:
                region = self._region(graph, node)
                try:
                    self._drafts(graph, region)
                    reasons |= dict.fromkeys(region)
                except Refusal as refusal:
                    reasons |= dict.fromkeys(region, str(refusal))
            if (reason := reasons[node]) is None:
                return Proposal()
        if reason:
            raise Refusal(reason)
        return None

    def rewrite(self, job: Job) -> Change | None:
        drafts: list[Draft] = []
        seen: set[Node] = set()
        left = []
        for node in filter(self._touches, job.nodes):
            if node not in seen:
                seen.update(region := self._region(job.graph, node))
                try:
                    drafts += self._drafts(job.graph, region)
                except Refusal as refusal:
                    left.append(str(refusal))
        return write_drafts(job, drafts, left, "rewritten in 4 dimensions")

    def _touches(self, node: Node) -> bool:
        return any(map(self.is_odd, (*node.inputs, *node.outputs)))

    def _region(self, graph: Graph, start: Node) -> list[Node]:
        """The nodes that such tensors link to this one."""
        region, seen = [start], {start}
        for node in region:
            for value in (*node.inputs, *node.outputs):
                if value and self.is_odd(value):
                    around = (graph.producers.get(value), *graph.consumers.get(value, ()))
                    region += [each for each in dict.fromkeys(around) if each and each not in seen]
                    seen.update(filter(None, around))
        return region

    def _drafts(self, graph: Graph, region: list[Node]) -> list[Draft]:
        drafts, boundary = [], set(filter(self.is_odd, (*graph.inputs, *graph.outputs)))
        for node in region:
            if not boundary.isdisjoint((*node.inputs, *node.outputs)):
                raise Refusal(f"an input or an output of the model {self.oddity}")
            if node.op == "DEQUANTIZE" and (source := node.input(0)) and source.binding == "stored":
                continue  # Each reader takes the weights in its own shape.
            if node.op not in _WRITERS:
                raise Refusal(f"{node.op} cannot be written in 4 dimensions")
            try:
                drafts.append(drafted(graph, (node,), _WRITERS[node.op]))
            except Refusal as refusal:
                raise Refusal(f"{node.op}: {refusal}") from refusal
        return drafts


def _is_computed_scalar(value: Value | None) -> bool:
    return value is not None and value.rank == 0 and value.binding == "runtime"


def _is_about_ranks(cause: Cause) -> bool:
    return cause.kind == "rank" or (cause.kind, cause.subject) == ("predicate", "same-ranks")


HIGH = Regions(
    ranks.is_high,
    "has more than 4 dimensions",
    lambda cause: _is_about_ranks(cause) and cause.op in RESHAPES,
)
SCALAR = Regions(_is_computed_scalar, "is a scalar", _is_about_ranks)
