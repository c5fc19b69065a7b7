"""Puts judgements into the words and fields of a Report."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from capability.checks.judgement import Cause, Effect, Judgement
from capability.checks.placements import PLACEMENTS
from capability.checks.terms import Verdict
from capability.graph.model import Graph, Node, Value
from capability.lines import Lines
from capability.passes import Views
from capability.phrases import counted, listing
from capability.report.causes import detail, why
from capability.report.locations import Locate, library_location
from capability.report.model import (
    CauseInfo,
    Estimates,
    Finding,
    FixOffer,
    Location,
    ModelInfo,
    NodeCounts,
    NodeRef,
    TargetResult,
    TensorInfo,
)
from capability.report.outlook import outlook
from capability.rules import Severity

Offers = Callable[[Cause, Judgement], Iterable[FixOffer]]

_SEVERITIES: dict[Effect, Severity] = {
    "fails": "error",
    "fallback": "warning",
    "at-risk": "warning",
    "unknown": "info",
    "note": "info",
}
#: For one subject, and for several.
_CONSEQUENCES: dict[Effect, tuple[str, str]] = {
    "fails": ("does not compile on {}", "do not compile on {}"),
    "fallback": ("falls back to the CPU on {}", "fall back to the CPU on {}"),
    "at-risk": ("may give wrong numbers on {}", "may give wrong numbers on {}"),
    "unknown": ("may or may not run on {}", "may or may not run on {}"),
    "note": ("runs on {}, with a caveat", "run on {}, with a caveat"),
}
#: Operators whose name says nothing of the Python that made them.
_TORCH_ORIGINS: dict[str | None, str] = {
    "ScatterND": "assigning to a slice",
    "NonZero": "selecting by a boolean mask",
}


def model_info(graph: Graph) -> ModelInfo:
    def tensor(value: Value) -> TensorInfo:
        shape = (
            None if value.shape is None else tuple(d if isinstance(d, int) else d.name for d in value.shape)
        )
        return TensorInfo(name=value.name, dtype=value.dtype, shape=shape)

    return ModelInfo(
        opset=graph.opsets.get(""),
        ir_version=graph.ir_version,
        producer=graph.producer,
        size=graph.size,
        nodes=len(graph.nodes),
        inputs=tuple(map(tensor, graph.inputs)),
        outputs=tuple(map(tensor, graph.outputs)),
    )


def target_result(
    judgement: Judgement, findings: Sequence[Finding], verdict: Verdict, estimates: Estimates | None
) -> TargetResult:
    """`verdict` is the judgement's, or what a budget makes of it."""
    counts = {str(placement): judgement.placements.count(placement) for placement in PLACEMENTS}
    causes = [
        finding.cause for finding in findings if finding.severity != "info" or finding.rule == "no-data"
    ]
    if judgement.causes and judgement.causes[0].is_in_file:
        causes.insert(0, detail(judgement.causes[0]))
    pieces = judgement.partitions.count("native")
    is_broken = any(cause.is_in_file and cause.effect == "fails" for cause in judgement.causes)
    is_settled = is_broken or (verdict == "runs" and not judgement.at_risk)
    return TargetResult(
        target=judgement.target.id,
        verdict=verdict,
        at_risk=judgement.at_risk,
        evidence=judgement.evidence if verdict == judgement.verdict else "inferred",
        nodes=NodeCounts(**counts),
        partitions=pieces if verdict == "fallback" else None,
        cause=causes[0] if causes else None,
        estimates=estimates,
        fp16_checked=judgement.fp16_checked,
        device=judgement.target.device,
        discontinued=bool(judgement.target.discontinued),
        outlook=None if is_settled else outlook(findings),
    )


def _cause_info(cause: Cause) -> CauseInfo:
    found = cause.found
    return CauseInfo(
        kind=cause.kind,
        op=cause.op,
        subject=cause.subject,
        axes=cause.breach.axes,
        found=str(found) if isinstance(found, float) and not math.isfinite(found) else found,
        allowed=cause.allowed,
        limit=cause.limit_id,
    )


def _repeats(offer: FixOffer, advice: str) -> bool:
    """Whether a reader would be told of one setting twice."""
    settings = re.findall(r"\w+_\w+|\w+=True", offer.title) if offer.kind == "manual" else ()
    return any(setting in advice for setting in settings)


class FindingWriter:
    """Writes the findings of one graph. Each node is located once for all targets."""

    def __init__(self, views: Views, locate: Locate, offers: Offers | None = None) -> None:
        """With no `offers`, a finding on a target is only for a table: it has its first node, and no fix."""
        self._views = views
        self._locate = locate
        self.offers = offers
        self._refs: dict[Node, NodeRef] = {}
        self._locations: dict[Hashable, tuple[Location | None, Location | None]] = {}
        self.lines = Lines(views.graph)

    def ref(self, node: Node) -> NodeRef:
        if node not in self._refs:
            source = self.lines.of(node)
            if source.frames not in self._locations:
                own = next(filter(None, map(self._locate, source.own)), None)
                self._locations[source.frames] = own, library_location(source.library)
            location, library = self._locations[source.frames]
            self._refs[node] = NodeRef(
                op=node.op,
                name=node.name,
                index=node.index,
                subgraph=node.subgraph,
                scope=source.scope,
                location=location,
                library=library,
                layer=source.scope if source.is_layer and location else None,
            )
        return self._refs[node]

    def locations(self) -> set[Location]:
        """Of the nodes so far."""
        return {own for own, _ in self._locations.values() if own}

    def of_file(self) -> list[Finding]:
        findings = []
        for problem in self._views.graph.problems:
            nodes = tuple(map(self.ref, problem.nodes))
            findings.append(
                Finding(
                    rule=problem.rule,
                    severity="error" if problem.effect == "fails" else "warning",
                    message=problem.message,
                    cause=problem.message,
                    location=nodes[0].location if nodes else None,
                    nodes=nodes,
                )
            )
        return findings

    def of_target(self, judgement: Judgement) -> list[Finding]:
        """A limit that holds for several operators is still one cause, and so one finding."""
        groups: dict[Hashable, list[Cause]] = {}
        for cause in judgement.causes:
            if not cause.is_in_file:
                words = detail(cause)
                shared = words or cause.rule == "no-data" or cause.effect == "note"
                key = (cause.rule, cause.effect, words, why(cause), cause.advice, cause.evidence)
                groups.setdefault((key, cause.op is None, None if shared else cause.op), []).append(cause)
        return [self._finding(causes, judgement) for causes in groups.values()]

    def _why(self, cause: Cause) -> str:
        from_torch = self._views.graph.producer.startswith("pytorch") and cause.rule == "unsupported-op"
        origin = _TORCH_ORIGINS.get(cause.op) if from_torch else None
        return f"{origin} exports as {cause.op}; {why(cause)}" if origin else why(cause)

    def _finding(self, causes: list[Cause], judgement: Judgement) -> Finding:
        first = causes[0]
        in_order = first.nodes
        if len(causes) > 1 and self.offers:
            in_order = self._views.graph.in_order(node for cause in causes for node in cause.nodes)
        nodes = tuple(map(self.ref, in_order if self.offers else in_order[:1]))
        ops = list(dict.fromkeys(cause.op for cause in causes if cause.op))
        named = listing(ops if len(ops) <= 3 else [*ops[:2], f"{len(ops) - 2} other operators"])
        subject = f"{named} {detail(first)}".strip()
        count = f" ({counted(len(nodes), 'node')})" if nodes and self.offers else ""
        consequence = _CONSEQUENCES[first.effect][len(ops) > 1]
        if first.effect == "fails" and not ops:
            consequence = "does not load on {}"
        # A preview computes with the model's own numbers, whatever they are.
        with np.errstate(all="ignore"):
            offers = [x for cause in causes for x in self.offers(cause, judgement)] if self.offers else []
        if first.advice:
            offers = [offer for offer in offers if not _repeats(offer, first.advice)]
            offers.append(FixOffer(id="advice", kind="manual", title=first.advice))
        unique: dict[Hashable, FixOffer] = {}
        for offer in offers:
            unique.setdefault(offer.title if offer.kind == "manual" else offer.id, offer)
        return Finding(
            rule=first.rule,
            severity=_SEVERITIES[first.effect],
            target=judgement.target.id,
            message=f"{subject}{count} {consequence.format(judgement.target.id)}",
            cause=f"no data for {subject}" if first.rule == "no-data" else subject,
            causes=tuple(dict.fromkeys(map(_cause_info, causes))),
            why=self._why(first),
            at_risk=first.effect == "at-risk",
            location=nodes[0].location if nodes else None,
            library=nodes[0].library if nodes else None,
            nodes=nodes,
            evidence=first.evidence,
            fixes=tuple(sorted(unique.values(), key=lambda offer: offer.kind == "manual")),
        )
