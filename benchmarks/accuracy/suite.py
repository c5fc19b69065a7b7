"""Where the benchmark's models are kept, and which of them are set aside."""

import hashlib
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from capability.errors import OpcheckError

TUNING = "tuning"
SET_ASIDE = "set-aside"
OPERATORS = "operators"
PARTS = (TUNING, SET_ASIDE, OPERATORS)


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


def part_of(architecture: str) -> str:
    """Set a third aside, by name alone, so that no result can influence the split."""
    digest = hashlib.sha256(architecture.encode()).digest()
    return SET_ASIDE if int.from_bytes(digest) % 3 == 0 else TUNING


def cache_folder() -> Path:
    if chosen := os.environ.get("OPCHECK_BENCHMARK_CACHE"):
        return Path(chosen)
    variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    return Path(os.environ.get(variable) or Path.home() / ".cache") / "opcheck-benchmark"


def built_models(part: str, patterns: Sequence[str] = ()) -> list[Model]:
    """The part's files whose names match a glob; all of them if there is none."""
    paths = [path for path in (cache_folder() / part).glob("*") if path.suffix in (".onnx", ".tflite")]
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
