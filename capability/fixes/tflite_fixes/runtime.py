"""Run a model's entry points in LiteRT, in another process."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capability.fixes.interface import Arrays, Refusal

TIMEOUT_SECONDS = 600

Address = tuple[int, int]
"""The indices of a subgraph and of one of its tensors."""


@dataclass(frozen=True)
class Results:
    values: Mapping[Address, NDArray[Any]]
    shapes: Mapping[Address, tuple[int, ...]]


def entry_points(model: Any) -> list[int]:
    return sorted({0, *(signature.subgraphIndex for signature in model.signatureDefs or ())})


def boundary(model: Any, side: str) -> dict[Address, str]:
    """The `inputs` or the `outputs` of all entry points, with their names, in the Graph's order."""
    return {
        (position, int(index)): (model.subgraphs[position].tensors[index].name or b"").decode(
            errors="replace"
        )
        for position in entry_points(model)
        if (indices := getattr(model.subgraphs[position], side)) is not None
        for index in indices
    }


def execute(
    path: Path, model: Any, inputs: Arrays, wanted: Sequence[Address], measured: Sequence[Address] = ()
) -> Results:
    """The values of `wanted` and the shapes of `measured`. Only with the latter are inner tensors kept."""
    feeds = boundary(model, "inputs")
    calls = [
        (
            position,
            *([tensor for owner, tensor in each if owner == position] for each in (feeds, wanted, measured)),
        )
        for position in entry_points(model)
    ]
    with tempfile.TemporaryDirectory(prefix="opcheck-") as scratch:
        folder = Path(scratch)
        (folder / "request.json").write_text(json.dumps(calls), encoding="utf-8")
        arrays: dict[str, Any] = {
            f"{owner}_{tensor}": inputs[name] for (owner, tensor), name in feeds.items()
        }
        np.savez(folder / "inputs.npz", **arrays)
        _call([sys.executable, "-P", str(Path(__file__).with_name("interpreter.py")), str(path), scratch])
        values, shapes = {}, {}
        with np.load(folder / "results.npz") as results:
            for key, array in results.items():
                owner, tensor, *is_shape = key.split("_")
                if is_shape:
                    shapes[int(owner), int(tensor)] = tuple(array.tolist())
                else:
                    values[int(owner), int(tensor)] = array
    return Results(values, shapes)


def _call(command: list[str]) -> None:
    try:
        done = subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS, check=False)
    except subprocess.TimeoutExpired as error:
        raise Refusal(f"LiteRT gave no result in {TIMEOUT_SECONDS} s") from error
    if done.returncode == 1 and (lines := done.stderr.decode(errors="replace").strip().splitlines()):
        raise Refusal(f"LiteRT cannot run it: {lines[-1].rstrip('.')}")
    if done.returncode:
        raise Refusal(f"LiteRT crashed on it, with status {done.returncode}")
