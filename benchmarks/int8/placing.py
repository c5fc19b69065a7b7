"""Quantize each model that an integer device refuses, and ask its compiler again."""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path

import msgspec

import opcheck
from benchmarks.accuracy.repair import sizes_for
from benchmarks.accuracy.suite import PUBLISHED, SET_ASIDE, Model, benchmark_cache
from benchmarks.int8.data import samples_for
from capability.fixes.samples import seeded_inputs
from capability.graph.reader import read_graph
from capability.toolchains.runner import ToolchainSession

_MADE_UP = 32


class PlacingResult(msgspec.Struct, frozen=True):
    predicted: str
    verdict: str
    meets_floor: bool
    activations: str = ""
    remarks: str = ""

    @property
    def is_placed(self) -> bool:
        return self.verdict == "runs"


def fixed_path(model: Model, target: str) -> Path:
    return benchmark_cache() / "int8" / target / model.name / model.name


def _data(model: Model, dims: dict[str, int]) -> object:
    """A model with random weights has no real data, so seeded ones stand in."""
    if model.part == PUBLISHED:
        return samples_for(model)
    graph = read_graph(model.path)
    return (seeded_inputs(graph, dims, seed=seed, sizes=(1, 32)) for seed in range(_MADE_UP))


def _place(model: Model, target: str, session: ToolchainSession) -> PlacingResult:
    """With `allow`, so that one run tells what the default would do and what the compiler says."""
    output, dims = fixed_path(model, target), sizes_for(model, target)
    shutil.rmtree(output.parent, ignore_errors=True)
    output.parent.mkdir(parents=True)
    try:
        data = _data(model, dims)
        result = opcheck.fix(
            model.path, targets=[target], output=output, dims=dims, inputs=data, allow=["quantize"]
        )
    except Exception as error:  # It counts as not placed, and must not end the run.
        return PlacingResult("error", "not written", False, remarks=repr(error))
    quality = result.quantization
    remarks = [f"{x.name[-20:]} {x.snr_db} dB" for x in quality.outputs[:4]] if quality else []
    remarks += [each.cause for each in result.remaining][:4] + [
        f"{x.id}: {x.reason}" for x in result.skipped
    ][:3]
    verdict = "not written"
    if result.output:
        answer = session.ask(output, timeout=900)
        verdict = answer.verdict
        remarks += [f"toolchain: {answer.cpu_ops} {answer.message}"] * (verdict != result.after[target])
    activations = quality.activations if quality else ""
    return PlacingResult(
        result.after[target], verdict, not quality or quality.meets_floor, activations, "; ".join(remarks)
    )


def place_all(models: Iterable[Model], target: str, *, again: bool) -> list[PlacingResult]:
    outcomes = []
    with ToolchainSession(target) as session:
        for model in models:
            record, started = fixed_path(model, target).with_name("outcome.json"), time.monotonic()
            if again or not record.exists():
                outcome = _place(model, target, session)
                record.write_bytes(msgspec.json.encode(outcome))
            outcomes.append(each := msgspec.json.decode(record.read_bytes(), type=PlacingResult))
            if model.part != SET_ASIDE:
                floor = "" if each.meets_floor else ", below the floor"
                seconds = time.monotonic() - started
                print(
                    f"{model.name}: {each.verdict}{floor} {each.activations} ({seconds:.0f} s)",
                    each.remarks,
                    flush=True,
                )
    return outcomes


def summary(outcomes: list[PlacingResult]) -> str:
    placed = [each for each in outcomes if each.is_placed]
    in_vain = sum(each.predicted == "runs" and each.verdict in ("fails", "fallback") for each in outcomes)
    return (
        f"{len(outcomes)} models: {sum(each.meets_floor for each in placed)} placed by default, "
        f"{len(placed)} with --allow quantize; {in_vain} wrongly said to run"
    )
