"""The recorded repairs as text. It needs no model and no toolchain."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.accuracy import measure
from benchmarks.accuracy.families import ETHOS_U, by_family, family_of
from benchmarks.accuracy.repairs import Repair, read_repairs
from benchmarks.accuracy.score import Share, is_refusal
from benchmarks.accuracy.suite import PUBLISHED, SET_ASIDE, TUNING
from benchmarks.accuracy.tables import said, table
from capability.phrases import some
from probes.records import read_record

_HEADER = (
    "Not accepted",
    "Rewritten",
    "Accepted after the fix",
    "Of those, compared",
    "Wrongly said to run",
    "Wrong fixes",
    "Time-outs",
    "Errors",
    "Not run",
)
_EXAMPLES = 4


@dataclass(frozen=True)
class Pair:
    """A model, and a target whose toolchain did not accept it."""

    part: str
    target: str
    model: str
    repair: Repair | None


def refused_pairs(parts: Sequence[str], targets: Sequence[str]) -> list[Pair]:
    pairs = []
    for part in parts:
        for target in targets:
            repairs = read_repairs(part, target)
            for name, entry in read_record(target, measure.ANSWERS / part).entries.items():
                if is_refusal(entry.answer):
                    repair = repairs.get(name)
                    pairs.append(
                        Pair(
                            part, target, name, repair if repair and repair.original == entry.digest else None
                        )
                    )
    return pairs


def by_target(pairs: Sequence[Pair], *, markdown: bool) -> str:
    groups = {target: [pair for pair in pairs if pair.target == target] for target in _targets(pairs)}
    return _table("Target", groups, markdown)


def by_families(pairs: Sequence[Pair], *, markdown: bool) -> str:
    families = by_family(_targets(pairs))
    groups = {
        family: [pair for pair in pairs if pair.target in targets] for family, targets in families.items()
    }
    return _table("Family", groups, markdown)


def totals(pairs: Sequence[Pair], *, markdown: bool) -> str:
    pairs = [pair for pair in pairs if family_of(pair.target) != ETHOS_U]
    written = [pair for pair in pairs if pair.part in (TUNING, SET_ASIDE)]
    groups = {
        "Published, all but Ethos-U, sizes given": [pair for pair in pairs if pair.part == PUBLISHED],
        "Written, ONNX targets": [pair for pair in written if pair.model.endswith(".onnx")],
        "Written, all but Ethos-U": written,
        "Of those, set aside": [pair for pair in written if pair.part == SET_ASIDE],
    }
    return _table("Models", {name: group for name, group in groups.items() if group}, markdown)


def what_remains(pairs: Sequence[Pair]) -> Iterator[str]:
    """By cause, the largest group first. A pair is in the group of each cause that it has left."""
    groups: dict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        if pair.part != SET_ASIDE and pair.repair and not pair.repair.accepted:
            for cause in dict.fromkeys(_causes(pair.repair)):
                groups[cause].append(pair)
    for cause, group in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])):
        yield f"{len(group):4}  {cause}"
        for target in _targets(group):
            names = [pair.model for pair in group if pair.target == target]
            yield f"        {target}: {some(names, _EXAMPLES)}"


def _causes(repair: Repair) -> Iterator[str]:
    if repair.error:
        yield f"opcheck raised {repair.error}"
    elif repair.same_on_reference is False:
        yield "WRONG FIX"
    elif repair.promised_in_vain and repair.answer:
        yield f"WRONGLY SAID TO RUN: {said(repair.answer)}"
    elif repair.remaining and not repair.unasked:
        for each in repair.remaining:
            ops = ", ".join(each.ops) if len(each.ops) <= _EXAMPLES else "many operators"
            yield f"[{each.rule}] {ops}".rstrip()
    elif not repair.unasked:
        yield "a time-out" if repair.timed_out else "no cause that opcheck sees"


def _targets(pairs: Sequence[Pair]) -> list[str]:
    return list(dict.fromkeys(pair.target for pair in pairs))


def _table(title: str, groups: dict[str, list[Pair]], markdown: bool) -> str:
    return table(
        (title, *_HEADER), [(name, *_row(group)) for name, group in groups.items()], markdown=markdown
    )


def _row(pairs: Sequence[Pair]) -> tuple[object, ...]:
    repairs = [pair.repair for pair in pairs if pair.repair]
    return (
        len(pairs),
        sum(bool(each.fixed) for each in repairs),
        Share(sum(each.accepted for each in repairs), len(pairs)),
        sum(each.accepted and each.compared for each in repairs),
        sum(each.promised_in_vain for each in repairs),
        sum(each.same_on_reference is False for each in repairs),
        sum(each.timed_out for each in repairs),
        sum(bool(each.error) for each in repairs),
        len(pairs) - len(repairs) + sum(each.unasked for each in repairs),
    )
