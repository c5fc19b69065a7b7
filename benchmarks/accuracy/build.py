"""Fill the cache with the benchmark's models."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.accuracy.builders.recipe import ModelRecipe, build_missing
from capability.errors import OpcheckError

BUILDERS = {
    "torch": "torch_exports",
    "keras": "keras_exports",
    "hub": "hub",
    "published": "published",
    "operators": "operator_tests",
}


def build(source: str, pattern: str) -> bool:
    """torch and TensorFlow do not share a process well, so each builder gets its own."""
    command = [sys.executable, "-m", "benchmarks.accuracy.builders", BUILDERS[source], pattern]
    return subprocess.run(command, check=False).returncode == 0


def add_extra_models(folder: Path) -> bool:
    """Copy in self-contained models. Files whose names differ only in precision are one architecture."""
    paths = [path for path in sorted(folder.glob("*")) if path.suffix in (".onnx", ".tflite")]
    if not paths:
        raise OpcheckError(f"{folder} has no .onnx or .tflite files")
    return not build_missing(ModelRecipe(extra_name(path), partial(shutil.copyfile, path)) for path in paths)


def extra_name(path: Path) -> str:
    architecture, _, last = path.stem.replace(".", "_").rpartition("_")
    if architecture and last in ("float", "float32", "fp16", "int8", "quant", "quantized", "vela"):
        return f"extra_{architecture}.{last}{path.suffix}"
    return f"extra_{path.stem.replace('.', '_')}.published{path.suffix}"
