"""The fix `opset`: to the opset that was asked for, or to the nearest that suits all the targets."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from capability.checks.judge import judge
from capability.checks.judgement import Cause, Judgement
from capability.fixes import standing
from capability.fixes.interface import Change, Fix, Job, Proposal, Refusal
from capability.fixes.onnx_fixes import preview, protos
from capability.fixes.onnx_fixes.editor import Editor, editing
from capability.fixes.onnx_fixes.opset import conversion, steps
from capability.fixes.request import OLDEST_OPSET
from capability.graph.model import Graph
from capability.graph.onnx.schemas import find_schema
from capability.passes import Views
from capability.targets.schema import Opset
from capability.targets.target import Target


def _range(target: Target) -> Opset:
    return target.formats["onnx"].opset or Opset()


def is_about_the_opset(cause: Cause, target: Target) -> bool:
    if cause.rule == "unsupported-opset" or (cause.limit and cause.limit.measure == "version"):
        return True
    if not cause.nodes:
        return cause.rule == "no-data" and cause.limit is None and cause.detail.startswith("opset ")
    node, newest = cause.nodes[0], _range(target).max
    if cause.rule != "unsupported-op" or node.domain or newest is None or node.version <= newest:
        return False
    return find_schema(node.op, newest) is None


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
    return bool(faulty) and all(nodes and all(map(steps.misplaced, nodes)) for nodes in faulty)


def _propose(cause: Cause, judgement: Judgement) -> Proposal | None:
    graph, target = judgement.view.graph, judgement.target
    if cause.rule == "invalid-model":
        return (
            Proposal(f"write every node as opset {graph.opsets['']} has it")
            if _is_mislabelled(graph)
            else None
        )
    if not is_about_the_opset(cause, target):
        return None
    refusals = []
    for opset in _candidates(graph, [(cause, target)]):
        reason = conversion.obstacle(graph, opset) or _objection(graph, cause, opset, judgement)
        if reason is None:
            return Proposal(f"convert to opset {opset}")
        refusals.append(reason)
    raise Refusal(refusals[0] if refusals else f"no opset from {OLDEST_OPSET} up suits {target.id}")


def _objection(graph: Graph, cause: Cause, opset: int, judgement: Judgement) -> str | None:
    node = cause.nodes[0] if cause.nodes else None
    if node is None or node.version < OLDEST_OPSET or node.bodies:
        return None
    try:
        found = preview.objections(graph, node, steps.convert, opset, judgement)
    except Refusal:
        # The operator's definition will stand in, and only converting shows what that holds.
        return None
    # What the node has against it besides is another finding's business.
    new = [
        each for each in found if each not in judgement.causes or is_about_the_opset(each, judgement.target)
    ]
    return (
        f"at opset {opset}, {judgement.target.id} would not take {standing.describe(new[0])}" if new else None
    )


def _rewrite(editor: Editor, job: Job) -> Change | None:
    current = editor.opset
    if not current:
        raise Refusal("the model has no standard operators")
    if job.opset is not None or _is_mislabelled(job.graph):
        matches = job.graph.ir_version == conversion.matching_ir_version(job.graph.opsets)
        if job.opset == current and matches and not _is_mislabelled(job.graph):
            return None
        conversion.convert(editor, job.opset or current)
        return _change(job.graph, editor.graph)
    if not job.judgements:
        raise Refusal("name a target, or give --opset")
    return _nearest(editor, job)


def _opset_causes(judgements: Sequence[Judgement]) -> list[tuple[Cause, Target]]:
    return [
        (cause, each.target)
        for each in judgements
        for cause in each.causes
        if is_about_the_opset(cause, each.target)
    ]


def _nearest(editor: Editor, job: Job) -> Change | None:
    causes = _opset_causes(job.judgements)
    if not causes:
        return None
    best: tuple[int, Editor] | None = None
    refusals = []
    for opset in _candidates(job.graph, causes):
        trial = editor.fork()
        try:
            conversion.convert(trial, opset)
        except Refusal as refusal:
            refusals.append(str(refusal))
            continue
        views = Views(trial.graph)
        judgements = [judge(trial.graph, target, views) for target in job.targets]
        left = _opset_causes(judgements)
        if harm := standing.harm(job.judgements, judgements):
            refusals.append(f"at opset {opset} {harm}")
            continue
        if left:
            refusals.append(f"at opset {opset}, {left[0][1].id} still has {standing.describe(left[0][0])}")
        if len(left) < (best[0] if best else len(causes)):
            best = len(left), trial
        if not left:
            break
    why = f"no opset suits all the targets: {'; '.join(refusals[-3:])}"
    if best is None:
        raise Refusal(why)
    editor.model = best[1].model
    return _change(job.graph, best[1].graph, (why,) if best[0] else ())


def _change(old: Graph, new: Graph, left: tuple[str, ...] = ()) -> Change:
    return Change(
        f"opset {old.opsets['']} (IR {old.ir_version}) became opset {new.opsets['']} (IR {new.ir_version})",
        left,
    )


OPSET = Fix("opset", "exact", "convert to another opset", _propose, editing(_rewrite))
