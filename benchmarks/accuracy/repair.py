"""Run `opcheck fix` on each model that a toolchain does not accept, and ask the toolchain again."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import opcheck
from benchmarks.accuracy.score import REJECTIONS
from benchmarks.accuracy.suite import Model
from capability.toolchains.runner import Answer, Session


@dataclass(frozen=True)
class Repair:
    model: Model
    applied: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    predicted: str = ""
    raised: bool = False
    answer: Answer | None = None
    """The toolchain's answer for the fixed model; None if nothing was written."""

    @property
    def accepted(self) -> bool:
        return self.answer is not None and self.answer.verdict == "runs" and not self.answer.wrong_numbers

    @property
    def promised_in_vain(self) -> bool:
        """opcheck said that the fixed model runs, and the toolchain says otherwise."""
        answered = self.answer is not None and self.answer.verdict != "timeout"
        return answered and self.predicted == "runs" and not self.accepted


def repairs(target: str, answers: Mapping[Model, Answer], *, timeout: float) -> Iterator[Repair]:
    with Session(target) as session:
        for model, answer in answers.items():
            if answer.verdict in REJECTIONS or answer.wrong_numbers:
                with tempfile.TemporaryDirectory(prefix="opcheck-") as scratch:
                    yield _repair(model, session, Path(scratch, model.name), timeout)


def _repair(model: Model, session: Session, output: Path, timeout: float) -> Repair:
    target = session.toolchain.target
    try:
        result = opcheck.fix(model.path, targets=[target], output=output, dims=_offered_sizes(model, target))
    except Exception as error:  # It counts as not repaired, and must not end the run.
        return Repair(model, skipped=(f"opcheck raised {error!r}",), raised=True)
    applied = tuple(each.id for each in result.applied)
    skipped = tuple(f"{each.id}: {each.reason}" for each in result.skipped)
    if result.output is None:
        return Repair(model, applied, skipped)
    predicted = result.after[target] + (", at risk" if result.at_risk_after else "")
    return Repair(
        model, applied, skipped, predicted, answer=session.ask(output, timeout=timeout, compare=True)
    )


def _offered_sizes(model: Model, target: str) -> dict[str, int]:
    """The `--dim` options in the command that `opcheck check` tells the user to run."""
    findings = opcheck.check(model.path, targets=[target]).findings
    offers = [offer for finding in findings if finding.severity != "info" for offer in finding.fixes]
    settings = [value for offer in offers for flag, value in pairwise(offer.arguments) if flag == "--dim"]
    return {name: int(size) for name, _, size in (setting.rpartition("=") for setting in settings)}
