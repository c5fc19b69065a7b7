"""From causes to a verdict."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, filterfalse
from weakref import WeakKeyDictionary

import numpy as np

from capability.checks.breach import Breach, gathered
from capability.checks.causes import Inspection
from capability.checks.judgement import EFFECTS, Cause, Judgement
from capability.checks.neighbours import agreed
from capability.checks.partition_limits import after_partitioning, end_of_partition
from capability.checks.partitions import partition
from capability.checks.placements import Placement, Placements
from capability.checks.terms import Allowed, Verdict
from capability.graph.model import Graph, Node
from capability.passes import Views
from capability.passes.lineup import to_blame
from capability.passes.view import View
from capability.targets.schema import EVIDENCE_KINDS, Evidence, EvidenceKind
from capability.targets.target import Target

_PLACEMENTS: tuple[Placement, ...] = ("unknown", "fallback", "unsupported")
_VERDICTS: tuple[Verdict, ...] = ("fails", "fallback", "unknown")

_JUDGED: WeakKeyDictionary[Views, dict[Target, Judgement]] = WeakKeyDictionary()


def judge(graph: Graph, target: Target, views: Views | None = None) -> Judgement:
    """Pass the same `views` for every target of one graph, and they share their work."""
    views = views or Views(graph)
    judged = _JUDGED.setdefault(views, {})
    if target not in judged:
        # Passes and measures compute with the model's own numbers, whatever they are.
        with np.errstate(all="ignore"):
            judged[target] = (_judge if graph.format in target.formats else _refuse)(target, views)
    return judged[target]


def _refuse(target: Target, views: Views) -> Judgement:
    evidence = target.evidence_of(next(iter(target.formats.values())))
    breach = Breach("format", None, views.graph.format, Allowed(among=tuple(target.formats)))
    cause = Cause("unsupported-format", "fails", None, breach, evidence)
    placements = Placements(views.graph).moved(views.graph.nodes, "unsupported")
    return Judgement(target, views.after(()), "fails", evidence.kind, (cause,), placements)


def _judge(target: Target, views: Views) -> Judgement:
    graph = views.graph
    if target.neighbours:
        return agreed(target, *(judge(graph, neighbour, views) for neighbour in target.neighbours))
    view = views.after(target.formats[graph.format].passes)
    inspection = Inspection(view, target)
    found = gathered((cause, cause.breach.excess, nodes) for cause, nodes in inspection.causes())
    found = after_partitioning(found, view)

    # A vendor's devices often leave the same nodes to the CPU.
    to_cpu = _nodes_with(found, "fallback")
    if any(cause.effect == "fallback" and cause.op is None for cause in found):
        to_cpu = view.nodes
    placed = _nodes_with(found, "unknown"), to_cpu, _nodes_with(found, "fails")
    placements = view.lineup.facts.remember(("placements", placed), partial(_placements, view, *placed))

    causes: list[Cause] = []
    on_cpu = cache(lambda: frozenset(to_cpu))
    for cause, nodes in found.items():
        # What the device would make of a node does not matter once it has left that node to the CPU.
        is_moot = to_cpu and nodes and cause.effect not in ("fails", "fallback")
        kept = tuple(filterfalse(on_cpu().__contains__, nodes) if is_moot else nodes)
        if kept or not nodes:
            causes.append(
                replace(cause, nodes=view.shared.remember(("blamed", kept), partial(_blamed, view, kept)))
            )
    if host := target.hosts.get(graph.format):
        causes, placements = _with_host(causes, placements, judge(graph, host, views), inspection)
    causes[:0] = _of_file(graph)

    end = end_of_partition(found, view)
    causes.sort(
        key=lambda cause: (
            EFFECTS.index(cause.effect),
            bool(cause.nodes),
            end is not None and end not in cause.nodes,
            graph.position(cause.nodes[0]) if cause.nodes else -1,
        )
    )
    effects = {cause.effect for cause in causes}
    verdict: Verdict = next((verdict for verdict in _VERDICTS if verdict in effects), "runs")
    has_one = any(limit.in_partition == "later" for limit in inspection.support.limits)
    pieces: tuple[Placement, ...] = ()
    if verdict == "fallback":
        key = "pieces", to_cpu, has_one
        pieces = view.lineup.facts.remember(key, lambda: partition(view, on_cpu(), in_order=has_one))
    return Judgement(
        target, view, verdict, _evidence(verdict, causes, inspection), tuple(causes), placements, pieces
    )


def _blamed(view: View, nodes: tuple[Node, ...]) -> tuple[Node, ...]:
    blamed = view.graph.in_order(to_blame(nodes))
    return nodes if blamed == nodes else blamed


def _placements(
    view: View, unknown: Sequence[Node], on_cpu: Sequence[Node], refused: Sequence[Node]
) -> Placements:
    placements = Placements(view.graph)
    if 0 < len(view.nodes) <= len(on_cpu) and len(set(on_cpu)) == len(view.nodes):
        # What was folded away does not count for a device that is given nothing.
        placements = placements.moved(view.graph.nodes, "fallback")
    for nodes, placement in zip((unknown, on_cpu, refused), _PLACEMENTS, strict=True):
        placements = placements.moved(view.originals(nodes), placement)
    return placements


def _of_file(graph: Graph) -> Iterable[Cause]:
    evidence = Evidence(kind="inferred", source="the format's specification")
    for rule, effect in dict.fromkeys((problem.rule, problem.effect) for problem in graph.problems):
        if effect != "note":
            yield Cause(rule, effect, None, Breach("file"), evidence)


def _nodes_with(found: dict[Cause, list[Node]], effect: str) -> tuple[Node, ...]:
    return tuple(chain.from_iterable(nodes for cause, nodes in found.items() if cause.effect == effect))


def _with_host(
    causes: list[Cause], placements: Placements, host: Judgement, device: Inspection
) -> tuple[list[Cause], Placements]:
    """Adds what the CPU holds against the file, and against the nodes that are left to it."""
    if not host.causes:
        return causes, placements
    said = {(cause.rule, cause.op, cause.breach) for cause in causes if cause.effect == "fails"}
    added: list[Cause] = []
    replaced = {limit.id for limit in device.support.model_limits if limit.id}
    for cause in host.causes:
        if cause.op is None and cause.limit_id in replaced:
            continue
        nodes = tuple(n for n in cause.nodes if placements.get(n) == "fallback" or n in device.view.on_host)
        if cause.rule == "unsupported-op-version" and cause.effect == "fails" and not nodes:
            # The runtime looks up every operator's version before a delegate sees the model.
            added.append(cause)
            continue
        concerns_us = nodes or (cause.op is None and cause.effect in ("fails", "unknown"))
        if concerns_us and not cause.is_in_file and (cause.rule, cause.op, cause.breach) not in said:
            added.append(replace(cause, nodes=nodes, left_to_cpu=bool(nodes)))
    stranded = {node for cause in added if cause.effect == "fails" for node in cause.nodes}
    if stranded:
        placements = placements.moved(stranded, "unsupported")
    kept: list[Cause] = []
    for cause in causes:
        if cause.effect != "fallback" or not cause.nodes:
            kept.append(cause)
        elif nodes := tuple(node for node in cause.nodes if node not in stranded):
            kept.append(replace(cause, nodes=nodes))
    return kept + added, placements


def _evidence(verdict: Verdict, causes: list[Cause], inspection: Inspection) -> EvidenceKind:
    """One good reason is enough to refuse a model, but running is only as sure as its least sure operator."""
    target = inspection.target
    own = (cause for cause in causes if not cause.is_consequence)
    deciding = [cause.evidence.kind for cause in own if cause.effect == verdict and cause.evidence]
    if verdict in ("fails", "fallback") and deciding:
        return min(deciding, key=EVIDENCE_KINDS.index)
    used = [target.evidence_of(entry).kind for entry in inspection.entries.values()]
    return max(used, key=EVIDENCE_KINDS.index, default=target.usual_evidence(inspection.format))
