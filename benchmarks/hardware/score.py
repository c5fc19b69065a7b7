"""Set opcheck's verdicts beside the devices' results, and count as the accuracy benchmark does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.accuracy.score import REJECTIONS, Share
from benchmarks.hardware.cases import DEVICES, Case, DeviceResult
from capability.checks.judge import judge
from capability.errors import OpcheckError
from capability.graph.reader import read_graph
from capability.passes import Views
from capability.targets.target import Target


@dataclass(frozen=True)
class Judged:
    case: Case
    device: str
    verdict: str
    causes: tuple[str, ...] = ()
    """The limits or operators that the verdict rests on."""

    @property
    def result(self) -> DeviceResult:
        return self.case.results[self.device]

    @property
    def passes_control(self) -> bool:
        control = DEVICES[self.device].control
        return control is None or self.case.results.get(control) == "runs"

    @property
    def disagreement(self) -> str | None:
        if self.verdict == "unknown":
            return "unknown"
        if self.result == "runs":
            return "false alarm" if self.verdict in REJECTIONS else None
        return None if self.verdict in REJECTIONS else "miss"


@dataclass(frozen=True)
class Score:
    caught: Share
    false_alarms: Share
    unknown: Share


def device_of(target: Target) -> str:
    device = target.id.partition("@")[0]
    if device not in DEVICES:
        raise OpcheckError(f"there are no results for {device}; choose from {', '.join(DEVICES)}")
    return device


def judge_cases(cases: Sequence[Case], target: Target) -> Iterator[Judged]:
    device = device_of(target)
    for case in cases:
        if device not in case.devices:
            continue
        try:
            graph = read_graph(case.model)
        except OpcheckError as error:
            yield Judged(case, device, "unknown", (str(error),))
            continue
        found = judge(graph, target, Views(graph))
        causes = (cause.limit_id or cause.rule for cause in found.causes if cause.effect == found.verdict)
        yield Judged(case, device, str(found.verdict), tuple(dict.fromkeys(causes)))


def score(judged: Sequence[Judged]) -> Score:
    def flagged(among: Sequence[Judged]) -> Share:
        return Share(sum(each.verdict in REJECTIONS for each in among), len(among))

    return Score(
        caught=flagged([each for each in judged if each.result != "runs"]),
        false_alarms=flagged([each for each in judged if each.result == "runs"]),
        unknown=Share(sum(each.verdict == "unknown" for each in judged), len(judged)),
    )
