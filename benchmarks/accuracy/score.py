"""Set opcheck's predictions beside the recorded answers, and count."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import opcheck
from benchmarks.accuracy.suite import Model
from capability.toolchains.runner import Answer

REJECTIONS = ("fails", "fallback")


@dataclass(frozen=True)
class Prediction:
    verdict: str
    at_risk: bool = False
    findings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Case:
    model: Model
    target: str
    answer: Answer
    prediction: Prediction

    @property
    def truth(self) -> str:
        """What the toolchain did. Loading a model and computing wrong numbers is not accepting it."""
        if self.answer.verdict == "timeout":
            return "timeout"
        if self.answer.verdict in REJECTIONS:
            return "rejected"
        return "wrong numbers" if self.answer.wrong_numbers else "accepted"

    @property
    def flagged(self) -> bool:
        return self.prediction.verdict in REJECTIONS

    @property
    def disagreement(self) -> str | None:
        if self.truth == "timeout":
            return None
        if self.prediction.verdict == "unknown" and not (
            self.truth == "wrong numbers" and self.prediction.at_risk
        ):
            return "unknown"
        if self.truth == "rejected":
            if not self.flagged:
                return "miss"
            return None if self.prediction.verdict == self.answer.verdict else "other rejection"
        if self.truth == "wrong numbers":
            return None if self.flagged or self.prediction.at_risk else "wrong numbers missed"
        if self.flagged:
            return "false alarm"
        return "unconfirmed risk" if self.prediction.at_risk else None


@dataclass(frozen=True)
class Share:
    count: int
    total: int

    def __str__(self) -> str:
        return f"{self.count}/{self.total} ({self.count / self.total:.1%})" if self.total else "0/0"


@dataclass(frozen=True)
class Score:
    caught: Share
    false_alarms: Share
    unknown: Share
    other_rejection: int
    wrong_numbers_flagged: Share
    unconfirmed_risks: int
    timeouts: int


def score(cases: Sequence[Case]) -> Score:
    truths = Counter(case.truth for case in cases)
    kinds = Counter(case.disagreement for case in cases)
    judged = [case for case in cases if case.truth != "timeout"]
    wrong = [case for case in cases if case.truth == "wrong numbers"]
    return Score(
        caught=Share(sum(case.flagged for case in cases if case.truth == "rejected"), truths["rejected"]),
        false_alarms=Share(kinds["false alarm"], truths["accepted"]),
        unknown=Share(sum(case.prediction.verdict == "unknown" for case in judged), len(judged)),
        other_rejection=kinds["other rejection"],
        wrong_numbers_flagged=Share(sum(case.disagreement is None for case in wrong), len(wrong)),
        unconfirmed_risks=kinds["unconfirmed risk"],
        timeouts=truths["timeout"],
    )


def cases(answers: Mapping[str, Mapping[Model, Answer]]) -> Iterator[Case]:
    """From each target's answers. A model is read once for all of its targets."""
    targets = defaultdict(list)
    for target, by_model in answers.items():
        for model in by_model:
            targets[model].append(target)
    for model in sorted(targets, key=lambda model: model.name):
        for target, prediction in predict(model.path, targets[model]).items():
            yield Case(model, target, answers[target][model], prediction)


def predict(path: Path, targets: Sequence[str]) -> dict[str, Prediction]:
    try:
        report = opcheck.check(path, targets=targets)
    except Exception as error:  # To a user, a crash is no answer. It must count, not end the run.
        return dict.fromkeys(targets, Prediction("unknown", findings=(f"opcheck raised {error!r}",)))
    return {
        result.target: Prediction(
            str(result.verdict),
            result.at_risk,
            tuple(
                f"[{each.rule}] {each.message}" for each in report.findings if each.target == result.target
            ),
        )
        for result in report.targets
    }
