"""Where the benchmark's models are kept, and which of them are set aside."""

import hashlib
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from benchmarks.accuracy.published import BY_NAME
from capability.errors import OpcheckError
from capability.graph.reader import read_graph

TUNING = "tuning"
SET_ASIDE = "set-aside"
OPERATORS = "operators"
PUBLISHED = "published"
PARTS = (PUBLISHED, TUNING, SET_ASIDE, OPERATORS)


@dataclass(frozen=True)
class Model:
    """A built file, named ARCHITECTURE.VARIANT.FORMAT."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def architecture(self) -> str:
        return self.name.partition(".")[0]

    @property
    def format(self) -> str:
        return self.path.suffix[1:]

    @property
    def part(self) -> str:
        return self.path.parent.name

    @property
    def dims(self) -> Mapping[str, int]:
        """The sizes that a published model is used at."""
        return BY_NAME[self.name].dims if self.part == PUBLISHED else {}

    def own_inputs(self) -> dict[str, np.ndarray] | None:
        """Those that it comes with, where made-up ones could be outside an operator's domain."""
        if self.part == PUBLISHED:
            make = BY_NAME[self.name].inputs
            return make() if make else None
        path = self.path.with_name(self.name + ".npz")
        if not path.exists():
            return None
        with np.load(path) as arrays:
            return dict(
                zip((value.name for value in read_graph(self.path).inputs), arrays.values(), strict=True)
            )


def part_of(architecture: str) -> str:
    """Set a third aside, by name alone, so that no result can influence the split."""
    digest = hashlib.sha256(architecture.encode()).digest()
    return SET_ASIDE if int.from_bytes(digest) % 3 == 0 else TUNING


def benchmark_cache() -> Path:
    if chosen := os.environ.get("OPCHECK_BENCHMARK_CACHE"):
        return Path(chosen)
    variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    return Path(os.environ.get(variable) or Path.home() / ".cache") / "opcheck-benchmark"


def built_models(part: str, patterns: Sequence[str] = ()) -> list[Model]:
    """The part's files whose names match a glob; all of them if there is none."""
    paths = [path for path in (benchmark_cache() / part).glob("*") if path.suffix in (".onnx", ".tflite")]
    if part == PUBLISHED:
        paths = [path for path in paths if path.name in BY_NAME]
    if not paths:
        raise OpcheckError(f"no {part} models yet: run `python -m benchmarks.accuracy build`")
    return [
        Model(path)
        for path in sorted(paths)
        if not patterns or any(fnmatchcase(path.name, pattern) for pattern in patterns)
    ]


def sample(models: Sequence[Model], size: int) -> list[Model]:
    """A choice by name alone, in which a larger sample contains every smaller one."""
    return sorted(models, key=lambda model: hashlib.sha256(model.name.encode()).digest())[:size]
