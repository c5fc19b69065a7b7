"""Run `opcheck fix` on each model that a toolchain does not accept, and ask the toolchain again."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import msgspec

import capability
import opcheck
from benchmarks.accuracy.content import content_digest
from benchmarks.accuracy.fingerprint import fingerprint
from benchmarks.accuracy.repairs import Remaining, Repair, read_repairs, write_repairs
from benchmarks.accuracy.suite import PUBLISHED, SET_ASIDE, Model, benchmark_cache
from capability.graph.reader import read_graph
from capability.toolchains import logs
from capability.toolchains.comparison import Array, plan_trial
from capability.toolchains.runner import Expected, ToolchainSession
from probes.records import digest

#: Has kernels for some custom operators, which the reference runtime lacks.
_SECOND_TFLITE_REFERENCE = "litert-xnnpack"
_MAX_REASON = 300
#: Which fixed models a toolchain is asked about. The hopeful are those that opcheck does not reject itself.
Ask = Literal["all", "hopeful", "none"]


@dataclass(frozen=True)
class RepairBatch:
    """The refused models of one part on one target. Jobs share no file, so they can run side by side."""

    part: str
    target: str
    version: str
    """Of the toolchain that refused them."""
    models: Sequence[Model]
    timeout: float
    ask: Ask = "all"
    again: bool = False
    patient: bool = False
    """Whether to ask again where time ran out."""


def run(job: RepairBatch) -> None:
    """Saves as it goes, and does nothing that is recorded already."""
    known = read_repairs(job.part, job.target)
    with ToolchainSession(job.target) as session:
        for model in job.models:
            before = None if job.again else known.get(model.name)
            if before and before.original != fingerprint(model.path):
                before = None
            started = time.monotonic()
            repair = _with_known_answer(_up_to_date(before, model, job), before, job)
            fixed = time.monotonic()
            if _needs_asking(repair, job):
                repair = _asked(repair, model, _fixed_path(model, job), session, job.timeout)
            if repair == before:
                continue
            known[model.name] = repair
            write_repairs(job.part, job.target, known.values())
            # Which set-aside models are not repaired is just what must not guide the tuning.
            if job.part != SET_ASIDE:
                seconds = f"fix {fixed - started:.1f} s, toolchain {time.monotonic() - fixed:.1f} s"
                print(f"{job.target}  {_outcome(repair)}  {model.name}  ({seconds})", flush=True)


def _up_to_date(before: Repair | None, model: Model, job: RepairBatch) -> Repair:
    if before and before.opcheck == _stamp(model):
        path = _fixed_path(model, job)
        if not _needs_asking(_with_known_answer(before, before, job), job):
            return before
        if path.exists() and content_digest(path) == before.fixed:
            return before
    return _fixed(model, job)


def _with_known_answer(repair: Repair, before: Repair | None, job: RepairBatch) -> Repair:
    same = before and before.answer and (before.fixed, before.answer.version) == (repair.fixed, job.version)
    if before and same and not (job.patient and before.timed_out):
        return msgspec.structs.replace(
            repair, answer=before.answer, same_on_reference=before.same_on_reference
        )
    return msgspec.structs.replace(repair, answer=None, same_on_reference=None)


def _needs_asking(repair: Repair, job: RepairBatch) -> bool:
    wanted = job.ask == "all" or (job.ask == "hopeful" and repair.hopeful)
    return wanted and bool(repair.fixed) and repair.answer is None


def _fixed_path(model: Model, job: RepairBatch) -> Path:
    """In a folder of its own, with its weights."""
    return benchmark_cache() / "fixed" / job.target / model.name / model.name


@cache
def code_digest() -> str:
    """Of all that decides what `fix` writes."""
    root = Path(capability.__file__).parent
    paths = (path for path in root.rglob("*") if path.suffix in (".py", ".toml"))
    deciding = sorted(path for path in paths if not path.is_relative_to(root / "toolchains"))
    return digest(b"".join(path.read_bytes() for path in deciding))


def _stamp(model: Model) -> str:
    return " ".join([code_digest(), *(f"{name}={size}" for name, size in model.dims.items())])


def _fixed(model: Model, job: RepairBatch) -> Repair:
    repair = Repair(model=model.name, original=fingerprint(model.path), opcheck=_stamp(model))
    output = _fixed_path(model, job)
    shutil.rmtree(output.parent, ignore_errors=True)
    output.parent.mkdir(parents=True)
    try:
        result = opcheck.fix(
            model.path,
            targets=[job.target],
            output=output,
            dims=sizes_for(model, job.target),
            inputs=model.own_inputs() if model.part == PUBLISHED else None,
        )
    except Exception as error:  # It counts as not repaired, and must not end the run.
        return msgspec.structs.replace(repair, error=_portable(repr(error), model))
    remaining = (
        Remaining(each.rule, tuple(dict.fromkeys(node.op for node in each.nodes)), each.cause or each.message)
        for each in result.remaining
    )
    return msgspec.structs.replace(
        repair,
        applied=tuple(dict.fromkeys(each.id for each in result.applied)),
        skipped=tuple(_portable(f"{each.id}: {each.reason}", model) for each in result.skipped),
        remaining=tuple(dict.fromkeys(remaining)),
        predicted=result.after[job.target],
        at_risk=bool(result.at_risk_after),
        fixed=content_digest(output) if output.exists() else "",
    )


def _asked(repair: Repair, model: Model, output: Path, session: ToolchainSession, timeout: float) -> Repair:
    expected = _original_outputs(model, output, session, timeout)
    inputs = expected.trial.inputs if expected else None
    answer = session.ask(output, timeout=timeout, compare=True, inputs=inputs, expected=expected)
    same = None
    if expected is None and not answer.wrong_numbers:
        # Agreeing with the reference runtime on the fixed model says nothing of the original.
        answer = replace(answer, wrong_numbers=None)
    elif expected and answer.verdict == "runs" and answer.wrong_numbers is not False:
        second = session.reference.ask(
            output, timeout=timeout, compare=True, inputs=inputs, expected=expected
        )
        same = None if second.wrong_numbers is None else not second.wrong_numbers
    return msgspec.structs.replace(repair, answer=replace(answer, log="", figures={}), same_on_reference=same)


def _original_outputs(
    model: Model, fixed: Path, session: ToolchainSession, timeout: float
) -> Expected | None:
    """With the inputs as the fixed model takes them. None if no runtime here runs the original."""
    trial = plan_trial(model.path, model.own_inputs(), sizes_for(model, session.toolchain.target))
    if trial.inputs is None:
        return None
    outputs = session.reference.run(model.path, trial, timeout)
    if outputs is None and model.format == "tflite":
        with ToolchainSession(_SECOND_TFLITE_REFERENCE) as other:
            outputs = other.run(model.path, trial, timeout)
    if outputs is None:
        return None
    return Expected(replace(trial, inputs=_as_taken(trial.inputs, fixed)), outputs)


def _as_taken(inputs: dict[str, Array], fixed: Path) -> dict[str, Array]:
    """A fix may narrow an input's type, or drop an input that nothing reads."""
    return {
        each.name: inputs[each.name].astype(each.dtype)
        for each in read_graph(fixed).inputs
        if each.name in inputs
    }


@cache
def sizes_for(model: Model, target: str) -> dict[str, int]:
    """A published model's own, or else the `--dim` options that `opcheck check` tells the user to give."""
    if model.part == PUBLISHED:
        return dict(model.dims)
    if all(value.static_shape is not None for value in read_graph(model.path).inputs):
        return {}
    findings = opcheck.check(model.path, targets=[target]).findings
    offers = [offer for finding in findings if finding.severity != "info" for offer in finding.fixes]
    settings = [value for offer in offers for flag, value in pairwise(offer.arguments) if flag == "--dim"]
    return {name: int(size) for name, _, size in (setting.rpartition("=") for setting in settings)}


def _portable(text: str, model: Model) -> str:
    return logs.scrub(text, model.path)[:_MAX_REASON]


def _outcome(repair: Repair) -> str:
    if repair.same_on_reference is False:
        return "WRONG FIX"
    if repair.promised_in_vain:
        return "WRONGLY SAID TO RUN"
    if repair.unasked:
        return "not asked"
    return "accepted" if repair.accepted else "time-out" if repair.timed_out else "remains"
