"""A version that has no file: what the versions before and after it agree on, and unknown for the rest.

These are its tables, for all that looks an operator up. A model is judged on both neighbours instead, since
two limits that differ can still agree on a node.
"""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from capability.graph.formats import FORMATS
from capability.targets.schema import Evidence, Limit, Operator, Opset, Status
from capability.targets.target import Support, Target
from capability.targets.wording import describe_limit

NEIGHBOURS = "neighbours"
_DOINGS = {
    "runs": "runs it",
    "fails": "refuses it",
    "fallback": "leaves it to the CPU",
    "at-risk": "may compute it wrongly",
    "unknown": "has no data on it",
}


def between(name: str, version: str, older: Target, newer: Target) -> Target:
    formats = {
        each: _support(each, older, newer) for each in FORMATS if each in (*older.formats, *newer.formats)
    }
    return Target(
        name=name,
        version=version,
        title=f"what {older.id} and {newer.id} agree on",
        vendor=newer.vendor,
        aliases=(),
        sources={NEIGHBOURS: Evidence(kind="inferred", source=f"{older.id} and {newer.id}")},
        formats=formats,
        hosts={each: host for each, host in older.hosts.items() if newer.hosts.get(each) is host},
        budget=older.budget or newer.budget,
        device=newer.device,
        discontinued=newer.discontinued,
        neighbours=(older, newer),
    )


def disputed(limit: Limit, holder: Target) -> Limit:
    """A limit that only one of the neighbours has."""
    why = f"{limit.why or describe_limit(limit)} (on {holder.id}; it may or may not hold for this version)"
    return replace(limit, outcome="unknown", why=why)


def disagreement(first: Target, its: str, second: Target, theirs: str) -> str:
    return f"{first.id} {_DOINGS[its]}, and {second.id} {_DOINGS[theirs]}"


def _support(model_format: str, older: Target, newer: Target) -> Support:
    if model_format not in older.formats or model_format not in newer.formats:
        return Support(evidence=NEIGHBOURS)
    old, new = older.formats[model_format], newer.formats[model_format]
    return Support(
        evidence=NEIGHBOURS,
        passes=tuple(name for name in old.passes if name in new.passes),
        on_unsupported=old.on_unsupported if old.on_unsupported == new.on_unsupported else "unknown",
        unlisted=_agreed(_status(old.unlisted, old), _status(new.unlisted, new)),
        custom=_agreed(_status(old.custom or old.unlisted, old), _status(new.custom or new.unlisted, new)),
        opset=_opset(old.opset, new.opset),
        fp16=bool(old.fp16 or new.fp16),
        keeps_fp32=NEIGHBOURS if old.keeps_fp32 and new.keeps_fp32 else None,
        quantize=old.quantize or new.quantize,
        memory=old.memory if old.memory == new.memory else None,
        model_limits=_limits(older, old.model_limits, newer, new.model_limits),
        ops={op: _operator(model_format, op, older, newer) for op in {**old.ops, **new.ops}},
    )


def _status(status: Status, support: Support) -> Status:
    return support.on_unsupported if status == "unsupported" else status


def _agreed(old: Status, new: Status) -> Status:
    return old if old == new else "unknown"


def _opset(old: Opset | None, new: Opset | None) -> Opset | None:
    if old is None and new is None:
        return None
    old, new = old or Opset(), new or Opset()
    agreed = old.above == new.above and (old.max == new.max or old.above == "per-node")
    return Opset(
        min=old.min and new.min and min(old.min, new.min),
        max=min(filter(None, (old.max, new.max)), default=None),
        above=old.above if agreed else "unknown",
        evidence=NEIGHBOURS,
    )


def _operator(model_format: str, op: str, older: Target, newer: Target) -> Operator:
    old, new = older.formats[model_format], newer.formats[model_format]
    before, after = older.lookup(model_format, op), newer.lookup(model_format, op)
    was, became = _status(before.status, old), _status(after.status, new)
    if was != became:
        why = disagreement(older, was, newer, became)
        return Operator(status="unknown", why=why, advice=before.advice or after.advice, evidence=NEIGHBOURS)
    limits = _limits(older, old.limits_on(op), newer, new.limits_on(op))
    return Operator(status=was, limits=limits, why=before.why, advice=before.advice, evidence=NEIGHBOURS)


def _limits(older: Target, old: Sequence[Limit], newer: Target, new: Sequence[Limit]) -> tuple[Limit, ...]:
    before, after = ({_demand(limit): limit for limit in limits} for limits in (old, new))
    limits = [limit if demand in after else disputed(limit, older) for demand, limit in before.items()]
    limits += [disputed(limit, newer) for demand, limit in after.items() if demand not in before]
    return tuple(replace(limit, evidence=NEIGHBOURS) for limit in limits)


def _demand(limit: Limit) -> Limit:
    return replace(limit, why="", advice="", evidence=None, disagreement="", id=None, ops=(), except_ops=())
