"""Runs each checker as a whole process on each model, and prints ratios from this one run. Linux only."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.commits import checked_out

BIN = Path(sys.executable).parent
OPCHECK = [str(BIN / "opcheck"), "check"]
OTHERS = {
    "trtcheck": ["trtcheck", "--max-model-size", "100000"],
    "onnx-doctor": ["onnx-doctor", "check"],
    "onnxruntime": ["python", "-m", "onnxruntime.tools.check_onnx_model_mobile_usability"],
}
#: Whether the other checkers run too. They load every weight, and do not read TFLite.
CASES = {
    "minilm.onnx": True,
    "piper.onnx": True,
    "1gb.onnx": True,
    "10gb.onnx": False,
    "1gb.tflite": False,
    "10000-nodes.onnx": False,
    "100000-nodes.onnx": False,
}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} CPU), {self.megabytes:.0f} MB"


def prepare(case: str, folder: Path) -> Path:
    from benchmarks.speed import models

    path = folder / case
    writers: dict[str, Callable[[Path], object]] = {
        "minilm.onnx": lambda p: p.write_bytes(
            models.published("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx").read_bytes()
        ),
        "piper.onnx": lambda p: p.write_bytes(
            models.published("rhasspy/piper-voices", models.PIPER_VOICE).read_bytes()
        ),
        "1gb.onnx": models.weights_inside,
        "10gb.onnx": models.weights_outside,
        "1gb.tflite": models.large_tflite,
        "10000-nodes.onnx": models.many_nodes(10_000),
        "100000-nodes.onnx": models.many_nodes(100_000),
    }
    if not path.exists():
        writers[case](path)
    return path


def run_once(command: list[str]) -> Cost:
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in ((0,) if OPCHECK[0] in command else (0, 1)):
        sys.exit(f"{' '.join(command)} ended with status {process.returncode}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def measure(path: Path, tools: Mapping[str, list[str]], repeats: int) -> dict[str, Cost]:
    """Medians. The tools take turns, so that a busy moment does not fall on one of them."""
    _, *rounds = (
        {name: run_once([*tool, str(path)]) for name, tool in tools.items()} for _ in range(repeats + 1)
    )
    return {
        name: Cost(*map(statistics.median, zip(*(each[name] for each in rounds), strict=True)))
        for name in tools
    }


def beside(ours: Cost, theirs: Cost | None) -> str:
    if theirs is None:
        return ""
    return f"{theirs}: {ours.seconds / theirs.seconds:.2f}, {ours.megabytes / theirs.megabytes:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--beside", action="append", choices=OTHERS, help="default: all")
    parser.add_argument(
        "--venv", action="append", type=Path, help="where those are installed (default: here)"
    )
    parser.add_argument("--commit", help="also time opcheck as it is at this commit")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--models", type=Path, help="keep the models (12 GB) in this folder")
    args = parser.parse_args()
    others = {
        f"{name} in {venv.name}": [str(venv / "bin" / OTHERS[name][0]), *OTHERS[name][1:]]
        for name in args.beside or OTHERS
        for venv in args.venv or [BIN.parent]
    }

    ours: dict[str, Cost] = {}
    with tempfile.TemporaryDirectory() as scratch:
        tools = {"opcheck": OPCHECK}
        if args.commit:
            tools[args.commit] = ["env", f"PYTHONPATH={checked_out(args.commit, Path(scratch))}", *OPCHECK]
        columns = [*others, *tools.keys() - {"opcheck"}]
        print("After each colon: opcheck's time and memory as a share of that.\n")
        print(f"| Model | opcheck | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 2)}")
        for case in args.case or CASES:
            # A child starts with its parent's peak memory, so the models are made in another process.
            with ProcessPoolExecutor(1) as maker:
                path = maker.submit(prepare, case, args.models or Path(scratch)).result()
            costs = measure(path, tools | others if CASES[case] else tools, args.repeats)
            ours[case] = costs["opcheck"]
            print(
                f"| {case} | {ours[case]} | {' | '.join(beside(ours[case], costs.get(x)) for x in columns)} |"
            )
    if (small := ours.get("10000-nodes.onnx")) and (large := ours.get("100000-nodes.onnx")):
        time_ratio, memory_ratio = large.seconds / small.seconds, large.megabytes / small.megabytes
        print(f"\nTen times the nodes: {time_ratio:.1f} times the time, {memory_ratio:.1f} times the memory.")


if __name__ == "__main__":
    main()
