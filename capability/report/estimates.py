"""Estimates and budgets, in the fields and words of a Report."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from capability.checks.terms import Allowed
from capability.estimates.budgets import Standing
from capability.estimates.estimator import Estimate
from capability.estimates.sizes import show_size
from capability.graph.model import Node
from capability.report.model import CauseInfo, Estimates, Finding, FixOffer, NodeRef, PeakTensor
from capability.targets.schema import Evidence

_MOST_TENSORS = 5
_SUBJECTS = {"ram": "working memory", "flash": "stored size", "tensor": "largest tensor"}
_EVIDENCE = Evidence(kind="inferred", source="the model's shapes; it is an estimate")
_SIZES = FixOffer(id="advice", kind="manual", title="give each dimension a size, with opcheck fix --dim")
_SMALLER = FixOffer(
    id="advice", kind="manual", title="use a smaller input, or fewer channels in these layers"
)
_STRIPS = FixOffer(
    id="vela-size",
    kind="manual",
    title="compile with vela --optimise Size, which is slower and may need far less",
)


def estimates(estimate: Estimate, standings: Sequence[Standing], ref: Callable[[Node], NodeRef]) -> Estimates:
    memory, outcomes = estimate.memory, {each.outcome for each in standings}
    return Estimates(
        weight_bytes=estimate.weight_bytes,
        peak_bytes=memory.total if memory else None,
        peak_is_partial=bool(memory and not memory.is_whole),
        macs=estimate.macs,
        work_on_device=estimate.work_on_device,
        handovers=estimate.handovers,
        crossing_bytes=estimate.crossing_bytes,
        peak_node=ref(memory.node) if memory and memory.node else None,
        peak_tensors=tuple(
            PeakTensor(
                name=buffer.value.name if buffer.value else None,
                bytes=buffer.size,
                node=ref(node) if node else None,
            )
            for buffer, node in (memory.alive[:_MOST_TENSORS] if memory else ())
        ),
        assumed_batch=1 if estimate.assumes_a_batch else None,
        fits=False if "over" in outcomes else True if outcomes == {"fits"} else None,
    )


def budget_findings(
    estimate: Estimate,
    standings: Sequence[Standing],
    target: str,
    ref: Callable[[Node], NodeRef],
    offers: Sequence[FixOffer],
    *,
    is_vela: bool,
) -> Iterator[Finding]:
    for each in standings:
        if each.outcome in ("fits", "likely fits"):
            continue
        subject, budget = _SUBJECTS[each.kind], show_size(each.budget)
        verb = "is over" if each.is_over else "may not fit"
        nodes = tuple(map(ref, _to_blame(estimate, each.kind)))
        if each.needed is None:
            cause, why = f"{subject} that is not known", "an input has a dynamic size"
            fixes: tuple[FixOffer, ...] = (_SIZES,)
        else:
            cause, why = f"{subject} of about {show_size(each.needed)}", _why(estimate, each)
            fixes = (*offers, *[_STRIPS] * (is_vela and each.kind == "ram"), *[_SMALLER] * bool(nodes))
        yield Finding(
            rule="over-budget",
            severity="error" if each.is_over else "warning",
            target=target,
            message=f"{cause} {verb} the budget of {budget} on {target}",
            cause=f"{cause} (budget: {budget})",
            causes=(
                CauseInfo(
                    kind="budget",
                    op=None,
                    subject=each.kind,
                    axes=(),
                    found=each.needed,
                    allowed=Allowed(max=each.budget),
                    limit=None,
                ),
            ),
            why=why,
            location=nodes[0].location if nodes else None,
            library=nodes[0].library if nodes else None,
            nodes=nodes,
            evidence=_EVIDENCE,
            fixes=fixes,
        )


def _to_blame(estimate: Estimate, kind: str) -> list[Node]:
    memory = estimate.memory
    if memory is None or kind == "flash":
        return []
    if kind == "tensor":
        return [memory.largest[1]] if memory.largest and memory.largest[1] else []
    writers = (node for _, node in memory.alive[:_MOST_TENSORS])
    return list(dict.fromkeys(filter(None, (memory.node, *writers))))


def _why(estimate: Estimate, standing: Standing) -> str:
    memory = estimate.memory
    if memory is None or standing.kind == "flash":
        facts = f"{show_size(estimate.weight_bytes)} of the file are weights"
    elif standing.kind == "tensor":
        facts = f"it is {memory.largest[0].value.name}" if memory.largest and memory.largest[0].value else ""
    else:
        sizes = " + ".join(show_size(buffer.size) for buffer, _ in memory.alive[:_MOST_TENSORS])
        more = " + ..." * (len(memory.alive) > _MOST_TENSORS)
        facts = f"tensors of {sizes}{more} are alive at once" + (
            f", in {memory.node.op}" if memory.node else ""
        )
    doubts = {
        "unsure": "the real figure can be higher than the estimate",
        "likely over": "the real figure can be lower than the estimate",
    }
    return "; ".join(filter(None, (facts, doubts.get(standing.outcome))))
