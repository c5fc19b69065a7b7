"""A fact is `measured` only if a recorded probe shows it. This finds the facts that claim so in vain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from capability.checks.judgement import Cause
from capability.targets.schema import Limit, Operator, Opset
from capability.targets.target import Target
from probes.replay import Replayed

_PROSE = {"why", "advice", "evidence", "disagreement", "rule", "id", "ops", "except-ops"}
_UNSTATED: tuple[object, ...] = (None, "", (), [], "unsupported")


@dataclass
class _Shown:
    """What the probes on which the toolchain and the target file agree have shown of one format."""

    running: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)
    tripped: set[tuple[str | None, Limit]] = field(default_factory=set)
    """Each limit with the operator that broke it, and again with None."""
    opset: bool = False
    fp16: bool = False


def unbacked_facts(target: Target, cases: Sequence[Replayed]) -> list[str]:
    """Each as `FORMAT: what it says`."""
    shown = {name: _Shown() for name in target.formats}
    for case in cases:
        if case.kind is None:
            _learn(shown, target, case)
    return [f"{name}: {fact}" for name in target.formats for fact in _unbacked(target, name, shown[name])]


def _learn(shown: dict[str, _Shown], target: Target, case: Replayed) -> None:
    view = case.judgement.view
    support, seen = target.formats[view.graph.format], shown[view.graph.format]
    running, refused = set(), set()
    if case.answer.verdict == "runs":
        # A node that was folded away shows nothing, unless the probe is about just that.
        running = {node.qualified_op for node in view.nodes}
        running |= {n.qualified_op for n in view.graph.nodes if case.probe.op in (n.op, n.qualified_op)}
    for cause in filter(lambda cause: _borne_out(cause, case), case.judgement.causes):
        ops = {node.qualified_op for node in cause.nodes} | ({cause.op} if cause.op else set())
        seen.opset |= cause.rule == "unsupported-opset"
        seen.fp16 |= cause.rule == "fp16-overflow"
        if cause.limit is None:
            refused |= ops
        else:
            seen.tripped |= {(op, cause.limit) for op in (*ops, None)}
    seen.running |= running
    seen.refused |= refused
    if support.lowering:
        layers = shown[support.lowering]
        layers.running |= {name for op in running & support.ops.keys() for name in support.ops[op].lowers_to}
        layers.refused |= {name for op in refused & support.ops.keys() for name in support.ops[op].lowers_to}


def _borne_out(cause: Cause, case: Replayed) -> bool:
    if cause.effect == "at-risk":
        return bool(case.answer.wrong_numbers)
    return cause.effect in ("note", case.answer.verdict)


def _unbacked(target: Target, name: str, shown: _Shown) -> Iterator[str]:
    support = target.formats[name]

    def measured(fact: Operator | Limit | Opset) -> bool:
        return target.evidence_of(fact).kind == "measured"

    def untripped(op: str | None, limits: Sequence[Limit]) -> Iterator[str]:
        for limit in limits:
            if measured(limit) and limit.outcome != "unknown" and (op, limit) not in shown.tripped:
                yield f"{op or 'any operator'}, the limit {_describe(limit)}"

    for op, entry in support.ops.items():
        if measured(entry) and entry.status != "unknown":
            # An entry that lowers to a missing layer says `runs`, and the layer's says the rest.
            runs = target.lookup(name, op).status == "runs"
            if op not in (shown.running if runs else shown.refused):
                yield f"{op}, the status {entry.status}"
        yield from untripped(op, entry.limits)
    for op in sorted(support.probed - support.ops.keys()):
        if op not in (shown.running if target.lookup(name, op).status == "runs" else shown.refused):
            yield f"{op}, which `probed` lists"
    yield from untripped(None, support.limits + support.model_limits)
    if support.opset and measured(support.opset) and not shown.opset:
        yield "the range of opsets"
    if support.fp16 and target.fp16_evidence(name).kind == "measured" and not shown.fp16:
        yield "overflow in fp16"


def _describe(limit: Limit) -> str:
    def stated(value: object) -> object:
        if isinstance(value, dict):
            return {k: stated(v) for k, v in value.items() if k not in _PROSE and v not in _UNSTATED}
        return [stated(item) for item in value] if isinstance(value, list | tuple) else value

    return msgspec.json.encode(stated(msgspec.to_builtins(limit))).decode().replace('"', "")
