"""Records and replays as text, for whoever tunes a target file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from capability.checks.judgement import Judgement
from capability.report.causes import describe
from capability.toolchains.runner import Answer
from probes.replay import Replay, Replayed


def describe_answer(answer: Answer) -> str:
    notes = [answer.verdict, "with wrong numbers" if answer.wrong_numbers else ""]
    notes += [f"[{', '.join(answer.cpu_ops)}]" if answer.cpu_ops else "", answer.message]
    return " ".join(filter(None, notes))


def list_disagreements(cases: Sequence[Replayed]) -> Iterator[str]:
    """By operator. Probes that went wrong in the same way share their lines."""
    for op, group in groupby(sorted(cases, key=lambda case: case.probe.op), lambda case: case.probe.op):
        yield op
        alike: dict[tuple[str | None, str, str], list[str]] = {}
        for case in group:
            key = (case.kind, describe_answer(case.answer), _describe_prediction(case.judgement))
            alike.setdefault(key, []).append(case.probe.id.removeprefix(f"{op}/"))
        for (kind, real, predicted), names in alike.items():
            yield f"  {kind}: {'  '.join(names)}"
            if real != "runs":
                yield f"      toolchain  {real}"
            if predicted != "runs":
                yield f"      opcheck    {predicted}"


def summary(result: Replay) -> str:
    kinds = Counter(case.kind for case in result.disagreements)
    text = f"{result.target.id}: {len(result.cases) - kinds.total()} of {len(result.cases)} agree"
    if kinds:
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        text += f"; {counts} ({kinds.total() - len(result.surprises)} known)"
    if result.unrecorded:
        text += f"; {len(result.unrecorded)} not recorded"
    return text


def _describe_prediction(judgement: Judgement) -> str:
    causes = [f"[{cause.rule}] {describe(cause)}" for cause in judgement.causes if cause.effect != "note"]
    return " ".join([judgement.verdict, "; ".join(causes[:3])]).strip()
