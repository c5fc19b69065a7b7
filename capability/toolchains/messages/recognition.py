"""Find the errors in a log."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from capability.toolchains.messages import pasted, patterns
from capability.toolchains.messages.signs import Log
from capability.toolchains.messages.table import WEIGHTS, Message, message_table

#: In characters. TensorRT prints the whole node between its heading and its reason.
HEADING_REACH = 8000
_UNNAMED = {"op": "an operator", "node": "a node"}


@dataclass(frozen=True)
class Mention:
    """One cause in a log, with every node that the log names for it."""

    message: Message
    quote: str
    says: str
    detail: str
    rule: str | None
    advice: str
    op: str | None
    names: tuple[str, ...]
    indices: tuple[int, ...]


def recognise(log: str | Log) -> list[Mention]:
    """In the log's order."""
    log = Log(log) if isinstance(log, str) else log
    best: list[Mention] = []
    for reading in log.readings:
        found = _recognise(pasted.tidy_log(reading.text), log)
        if _worth(found) > _worth(best) or (_worth(found) == _worth(best) and reading.likely):
            best = found
    return best


def _worth(sightings: list[Mention]) -> tuple[int, ...]:
    """Joining lines that were never one finds no more, and often less."""
    if not sightings:
        return ()
    ops = {each.op for each in sightings if each.op}
    return (
        -WEIGHTS.index(sightings[0].message.weight),
        any(each.rule for each in sightings),
        # The table has the exact messages before the wide ones.
        -min(map(message_table().messages.index, {each.message for each in sightings})),
        # A name that goes on from another may have the start of the next line stuck to it.
        sum(not any(op != other and op.startswith(other) for other in ops) for op in ops),
    )


def _recognise(text: str, log: Log) -> list[Mention]:
    flat = text.lower().replace("\n", " ")
    matches = {
        message: found
        for message in message_table().messages
        if any(key in flat for key in patterns.keys(message.pattern))
        and (found := list(_matches(message, text)))
    }
    certain = {message.toolchain for message in matches if not message.generic}
    taken = bytearray(len(text))
    kept: list[tuple[Message, re.Match[str]]] = []
    for message, found in matches.items():
        for match in found if log.admits(message, certain) else ():
            # A heading may share its line with the message that it leads to.
            if message.heading or taken.find(1, *match.span()) < 0:
                taken[match.start() : match.end()] = b"\1" * len(match[0])
                kept.append((message, match))
    kept.sort(key=lambda pair: pair[1].start())
    return _weightiest(_merged(_under_headings(kept)))


def _matches(message: Message, text: str) -> Iterator[re.Match[str]]:
    parts = patterns.across_lines(message.within).finditer(text) if message.within else None
    for start, end in [(0, len(text))] if parts is None else (part.span() for part in parts):
        yield from patterns.across_lines(message.pattern).finditer(text, start, end)


def _under_headings(matches: Iterable[tuple[Message, re.Match[str]]]) -> Iterator[Mention]:
    headings: dict[str | None, tuple[int, str | None, dict[str, str]]] = {}
    for message, match in matches:
        groups = {name: " ".join(value.split()) for name, value in match.groupdict("").items() if value}
        reach, rule, above = headings.get(message.toolchain, (-1, None, {}))
        is_under = match.start() < reach and rule in (None, message.rule)
        if is_under and groups.get("op", above.get("op")) == above.get("op"):
            groups = {**above, **groups} if message.heading or "node" not in groups else groups
        if message.heading:
            place: dict[str, str] = {name: groups[name] for name in ("op", "node", "index") if name in groups}
            headings[message.toolchain] = (match.end() + HEADING_REACH, message.rule, place)
        if message.says:
            yield from _sightings(message, match, groups)


def _sightings(message: Message, match: re.Match[str], groups: dict[str, str]) -> Iterator[Mention]:
    detail = groups.get("detail", "").removeprefix(": ")
    rule = message.rule or next(
        (r.rule for r in message_table().reasons if re.search(r.pattern, detail)), None
    )
    # OpenVINO writes `Det-18`, with the opset.
    listed = re.findall(r"([A-Za-z](?:[\w.:]*\w)?)(?:-\d+)?", groups.get("ops", ""))
    for op in listed or [groups.get("op")]:
        values = {**match.groupdict(""), **_UNNAMED, **groups, **({"op": op} if op else {})}
        yield Mention(
            message=message,
            quote=" ".join(match[0].split()),
            says=message.says.format_map(values),
            detail=detail,
            rule=rule,
            advice=message.advice.format_map(values),
            op=op,
            names=(groups["node"],) if "node" in groups else (),
            indices=(int(groups["index"][:9]),) if "index" in groups else (),
        )


def _merged(sightings: Iterable[Mention]) -> list[Mention]:
    alike: dict[tuple[str | None, str, str], list[Mention]] = {}
    for each in sightings:
        # A reason often ends with the tensor's name in brackets.
        reason = "" if each.message.once else each.detail.partition(" (")[0]
        alike.setdefault((each.message.toolchain, each.says, reason), []).append(each)
    merged = [
        replace(
            group[0],
            names=tuple(dict.fromkeys(name for each in group for name in each.names)),
            indices=tuple(dict.fromkeys(index for each in group for index in each.indices)),
        )
        for group in alike.values()
    ]
    with_op = {each.message.says for each in merged if each.op}
    return [each for each in merged if each.op or each.detail or each.message.says not in with_op]


def _weightiest(sightings: list[Mention]) -> list[Mention]:
    weight = min((each.message.weight for each in sightings), key=WEIGHTS.index, default=None)
    return [each for each in sightings if each.message.weight == weight]
