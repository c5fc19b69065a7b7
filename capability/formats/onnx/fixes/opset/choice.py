"""The fix `opset`: to the opset that was asked for, or to the nearest that suits all the targets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from capability.checks.judgement import Cause, Judgement
from capability.fixes import standing
from capability.fixes.interface import Change, Fix, Job, Proposal, Refusal
from capability.fixes.legalizer import for_offers
from capability.fixes.preview import INHERITED, preview
from capability.fixes.request import OLDEST_OPSET
from capability.formats.onnx.fixes import protos
from capability.formats.onnx.fixes.editor import Editor, editing
from capability.formats.onnx.fixes.opset import conversion, steps
from capability.formats.onnx.fixes.sketches import ByRecipe
from capability.formats.onnx.schemas import find_schema
from capability.graph.model import Graph
from capability.targets.schema import Opset
from capability.targets.target import Target

#: Each costs a conversion of the whole model.
_MOST_TRIED = 4


def _range(target: Target) -> Opset:
    return target.formats["onnx"].opset or Opset()


def is_about_the_opset(cause: Cause, target: Target) -> bool:
    if cause.rule == "unsupported-opset" or (cause.limit and cause.limit.measure == "version"):
        return True
    if not cause.nodes:
        return cause.kind == "opset"
    node, newest = cause.nodes[0], _range(target).max
    if cause.rule != "unsupported-op" or node.domain or newest is None or node.version <= newest:
        return False
    return find_schema(node.op, newest) is None


def _may_stand_in_the_way(cause: Cause, judgement: Judgement) -> bool:
    """A node's rewrites are written for the model's opset, which the target may not read."""
    newest = _range(judgement.target).max
    if cause.effect not in ("fails", "fallback") or not cause.nodes or cause.rule in INHERITED:
        return False
    if (node := cause.nodes[0]).domain or newest is None or node.version <= newest:
        return False
    return for_offers(judgement).outlook(node, cause).plan is None


def _candidates(graph: Graph, causes: Iterable[tuple[Cause, Target]]) -> list[int]:
    """The opsets at which one of the causes could end, nearest first."""
    current = graph.opsets.get("", 0)
    opsets: set[int | None] = set()
    for cause, target in causes:
        if cause.limit:
            opsets.update(
                bound
                for bound in (cause.limit.min, cause.limit.max, *(cause.limit.among or ()))
                if isinstance(bound, int)
            )
        if not cause.nodes:
            low, high = _range(target).min, _range(target).max
            opsets.add(max(low, OLDEST_OPSET) if low and current < low else high)
            continue
        # What stands in for a node at the nearest of these may be too new in turn.
        opsets.add(_range(target).max)
        for opset in range(OLDEST_OPSET, protos.newest_opset()):
            here, next_one = (find_schema(cause.nodes[0].op, each) for each in (opset, opset + 1))
            if (here and here.since) != (next_one and next_one.since):
                opsets.add(opset if opset < current else opset + 1)
    usable = (
        each for each in opsets if each and OLDEST_OPSET <= each <= protos.newest_opset() and each != current
    )
    return sorted(usable, key=lambda opset: (abs(opset - current), opset))


def _is_mislabelled(graph: Graph) -> bool:
    faulty = [problem.nodes for problem in graph.problems if problem.rule == "invalid-model"]
    return (
        "" in graph.opsets
        and bool(faulty)
        and all(nodes and all(map(steps.misplaced, nodes)) for nodes in faulty)
    )


def _propose(cause: Cause, judgement: Judgement) -> Proposal | None:
    graph, target = judgement.view.graph, judgement.target
    if cause.rule == "invalid-model":
        return (
            Proposal(f"write every node as opset {graph.opsets['']} has it")
            if _is_mislabelled(graph)
            else None
        )
    is_direct = is_about_the_opset(cause, target)
    if not is_direct and not _may_stand_in_the_way(cause, judgement):
        return None
    refusals = []
    for opset in _candidates(graph, [(cause, target)]):
        try:
            return Proposal(f"convert to opset {opset}", then=_sequel(cause, opset, judgement), opset=opset)
        except Refusal as refusal:
            refusals.append(str(refusal))
    if not is_direct:
        return None
    raise Refusal(refusals[0] if refusals else f"no opset from {OLDEST_OPSET} up suits {target.id}")


def _sequel(cause: Cause, opset: int, judgement: Judgement) -> tuple[Fix, ...]:
    """The fixes that must follow if the cause is to end at an opset. Raises Refusal if it would not."""
    graph, target = judgement.view.graph, judgement.target
    if obstacle := conversion.obstacle(graph, opset):
        raise Refusal(obstacle)
    node = cause.nodes[0] if cause.nodes else None
    if not _is_within_bounds(cause, opset, target):
        raise Refusal(f"at opset {opset}, {target.id} still has {standing.describe_with_rule(cause)}")
    if node is None or node.version < OLDEST_OPSET or node.bodies:
        return ()
    try:
        seen = preview(graph, node, ByRecipe(steps.convert, opset))
    except Refusal:
        # The operator's definition will stand in, and only converting shows what that holds.
        return ()
    plan = for_offers(judgement).aftermath(seen)
    for each in seen.objections(target) if plan.caveats else plan.fates[0].causes:
        # What the node has against it besides is another finding's business.
        is_own = each == cause or each not in judgement.causes or is_about_the_opset(each, target)
        if each.effect != "note" and is_own:
            raise Refusal(f"at opset {opset}, {target.id} would not take {standing.describe_with_rule(each)}")
    return () if plan.caveats else tuple(dict.fromkeys(step.fix for step in plan.steps))


def _is_within_bounds(cause: Cause, opset: int, target: Target) -> bool:
    if cause.nodes:
        return True
    bounds = cause.limit or _range(target)
    return (bounds.min or opset) <= opset <= (bounds.max or opset)


def _opsets(job: Job) -> Iterator[int | None]:
    """Those that end the most causes come first, and of them the nearest."""
    if _is_mislabelled(job.graph):
        yield None
        return
    causes = [(x, each) for each in job.judgements for x in each.causes if x in (job.causes or ())]
    candidates = _candidates(job.graph, ((cause, each.target) for cause, each in causes))
    ended: Counter[int] = Counter()
    for opset in candidates:
        for cause, judgement in causes:
            with suppress(Refusal):
                _sequel(cause, opset, judgement)
                ended[opset] += 1
    yield from (opset for opset, _ in ended.most_common(_MOST_TRIED))


def _rewrite(editor: Editor, job: Job) -> Change | None:
    current = editor.opset
    if not current:
        raise Refusal("the model has no standard operators")
    if not _is_mislabelled(job.graph):
        if job.opset is None:
            raise Refusal("name a target, or give --opset")
        if job.opset == current and job.graph.ir_version == conversion.matching_ir_version(job.graph.opsets):
            return None
    conversion.convert(editor, job.opset or current)
    return _change(job.graph, editor.graph)


def _change(old: Graph, new: Graph) -> Change:
    return Change(
        f"opset {old.opsets['']} (IR {old.ir_version}) became opset {new.opsets['']} (IR {new.ir_version})"
    )


OPSET = Fix("opset", "exact", "convert to another opset", _propose, editing(_rewrite), opsets=_opsets)
