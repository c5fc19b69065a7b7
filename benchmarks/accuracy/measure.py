"""Ask a real toolchain about the models that it has no recorded answer for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.accuracy.fingerprint import fingerprint
from benchmarks.accuracy.suite import Model
from capability.toolchains.comparison import plan_trial
from capability.toolchains.definitions import Toolchain
from capability.toolchains.runner import Answer, ToolchainSession
from probes.records import Record, RecordedAnswer, read_record, write_record

ANSWERS = Path(__file__).parent / "answers"


def recorded(target: str, models: Sequence[Model], folder: Path) -> dict[Model, Answer]:
    """The answers that were given for these models as they are now."""
    entries = read_record(target, folder).entries
    return {
        model: entry.answer
        for model in models
        if (entry := entries.get(model.name)) and entry.digest == fingerprint(model.path)
    }


def record_answers(
    toolchain: Toolchain, models: Sequence[Model], folder: Path, *, timeout: float, again: bool = False
) -> dict[Model, Answer]:
    """Record the missing answers, and return them all. A new version of the toolchain starts afresh."""
    target = toolchain.target
    models = [model for model in models if model.format in toolchain.formats]
    if not models:
        return {}
    with ToolchainSession(toolchain) as session:
        version = session.version
        if read_record(target, folder).version != version:
            write_record(target, Record(version, {}), folder)
        known = {} if again else recorded(target, models, folder)
        for model in models:
            if model in known:
                continue
            inputs = model.own_inputs()
            if model.dims:
                inputs = plan_trial(model.path, inputs, model.dims).inputs
            answer = session.ask(model.path, timeout=timeout, compare=True, inputs=inputs)
            entry = RecordedAnswer(fingerprint(model.path), replace(answer, log=""))
            entries = read_record(target, folder).entries | {model.name: entry}
            write_record(target, Record(version, entries), folder)
    return recorded(target, models, folder)


def tally(answers: dict[Model, Answer]) -> str:
    verdicts = Counter(answer.verdict for answer in answers.values())
    return ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
