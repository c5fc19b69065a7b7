"""The defaults of the torch that is installed beside opcheck, found without importing it."""

from __future__ import annotations

import importlib.metadata
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lsp_server.lint.reading.facts import Exporter

#: The default exporter builds its graph at this opset or a later one, and then tries to convert it down.
DYNAMO_MIN_OPSET = 18


@dataclass(frozen=True)
class Torch:
    """The defaults are those of torch 2.13, which is assumed where none is installed."""

    exporter: Exporter = "dynamo"
    default_opset: int = 20
    legacy_max_opset: int = 20
    """The newest that the legacy exporter has translations for."""
    max_opset: int = 23
    """Above this, it raises."""


@cache
def installed_torch() -> Torch:
    try:
        distribution = importlib.metadata.distribution("torch")
        text = Path(str(distribution.locate_file("torch/onnx/_constants.py"))).read_text(encoding="utf-8")
        numbers = {name: int(number) for name, number in re.findall(r"^ONNX_(\w+)_OPSET = (\d+)", text, re.M)}
        release = tuple(map(int, re.findall(r"\d+", distribution.version)[:2]))
        return Torch(
            exporter="dynamo" if release >= (2, 9) else "legacy",
            default_opset=numbers["DEFAULT"],
            legacy_max_opset=numbers.get("TORCHSCRIPT_EXPORTER_MAX", numbers["MAX"]),
            max_opset=numbers["MAX"],
        )
    except (importlib.metadata.PackageNotFoundError, OSError, KeyError):
        return Torch()
