"""Run a model's entry points in LiteRT, in another process."""

from __future__ import annotations

import atexit
import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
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
        _WORKER.call(path, folder)
        values, shapes = {}, {}
        with np.load(folder / "results.npz") as results:
            for key, array in results.items():
                owner, tensor, *is_shape = key.split("_")
                if is_shape:
                    shapes[int(owner), int(tensor)] = tuple(array.tolist())
                else:
                    values[int(owner), int(tensor)] = array
    return Results(values, shapes)


class _Worker:
    """Starting LiteRT takes longer than most runs, so one process serves until a model kills it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self._stop)

    def call(self, model: Path, folder: Path) -> None:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._stop()
                self._process = subprocess.Popen(
                    [sys.executable, "-P", str(Path(__file__).with_name("interpreter.py"))],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                )
            timer = threading.Timer(TIMEOUT_SECONDS, self._process.kill)
            timer.start()
            try:
                reply = _exchange(self._process, [str(model.absolute()), str(folder)])
            except BaseException:
                # After an interrupt, its answer would be taken for that of the next request.
                self._stop()
                raise
            finally:
                timed_out = timer.finished.is_set()
                timer.cancel()
            if reply is None:
                self._stop()
                raise Refusal(
                    f"LiteRT gave no result in {TIMEOUT_SECONDS} s" if timed_out else "LiteRT crashed on it"
                )
            if reply:
                raise Refusal(f"LiteRT cannot run it: {reply.rstrip('.')}")

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError):
                process.communicate()


def _exchange(process: subprocess.Popen[bytes], request: list[str]) -> str | None:
    """The error, which is empty if there was none; None if the process died."""
    assert process.stdin and process.stdout
    with suppress(OSError):
        process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()
        # Native code may print too.
        for line in process.stdout:
            if line.startswith(b'{"error"'):
                return str(json.loads(line)["error"])
    return None


_WORKER = _Worker()
