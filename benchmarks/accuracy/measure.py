"""Ask a real toolchain about the models that it has no recorded answer for."""

import queue
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from benchmarks.accuracy.fingerprint import fingerprint
from benchmarks.accuracy.suite import Model
from capability.toolchains.catalog import Toolchain
from capability.toolchains.records import Entry, Record, read_record, write_record
from capability.toolchains.runner import Answer, Session

ANSWERS = Path(__file__).parent / "answers"
# More would wait on each other for the processor, and time out.
MAX_SESSIONS = 6


def recorded(target: str, models: Sequence[Model], folder: Path) -> dict[Model, Answer]:
    """The answers that were given for these models as they are now."""
    entries = read_record(target, folder).entries
    return {
        model: entry.answer
        for model in models
        if (entry := entries.get(model.name)) and entry.digest == fingerprint(model.path)
    }


def measure(
    toolchain: Toolchain, models: Sequence[Model], folder: Path, *, timeout: float, again: bool = False
) -> dict[Model, Answer]:
    """Record the missing answers, and return them all. A new version of the toolchain starts afresh."""
    target = toolchain.target
    models = [model for model in models if model.format in toolchain.formats]
    if not models:
        return {}
    with Session(toolchain) as session:
        version = session.version
        if read_record(target, folder).version != version:
            write_record(target, Record(version, {}), folder)
        known = {} if again else recorded(target, models, folder)
        pending = [model for model in models if model not in known]
        for model, answer in _answers(session, pending, timeout):
            entry = Entry(fingerprint(model.path), replace(answer, log=""))
            entries = read_record(target, folder).entries | {model.name: entry}
            write_record(target, Record(version, entries), folder)
    return recorded(target, models, folder)


def tally(answers: dict[Model, Answer]) -> str:
    verdicts = Counter(answer.verdict for answer in answers.values())
    return ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())


def _answers(first: Session, models: Sequence[Model], timeout: float) -> Iterator[tuple[Model, Answer]]:
    sessions = min(first.toolchain.workers, MAX_SESSIONS)
    idle: queue.LifoQueue[Session] = queue.LifoQueue()

    def ask(model: Model) -> tuple[Model, Answer]:
        session = idle.get()
        try:
            return model, session.ask(model.path, timeout=timeout, compare=True, inputs=_own_inputs(model))
        finally:
            idle.put(session)

    with ExitStack() as stack:
        for _ in range(sessions - 1):
            idle.put(stack.enter_context(Session(first.toolchain)))
        idle.put(first)
        pool = ThreadPoolExecutor(sessions)
        stack.callback(pool.shutdown, cancel_futures=True)
        yield from pool.map(ask, models)


def _own_inputs(model: Model) -> dict[str, np.ndarray] | None:
    """A one-operator test comes with inputs; random ones could be outside the operator's domain."""
    path = model.path.with_name(model.name + ".npz")
    if not path.exists():
        return None
    names = [value.name for value in onnx.load(model.path).graph.input]
    with np.load(path) as arrays:
        return dict(zip(names, arrays.values(), strict=True))
