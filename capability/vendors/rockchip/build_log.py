"""Reads the toolkit's verbose log, which is its only account of where each layer runs."""

from __future__ import annotations

import re
from dataclasses import dataclass

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LAYER = re.compile(r"(?m)^D RKNN: \[[^\]\n]*\] \d+ +(\S+) +\S+ +(CPU|GPU|NPU) .*? \d+/\d+/(\d+) ")
_MEMORY = re.compile(r"Total (Internal|Weight) Memory Size: ([\d.]+(?:e\+\d+)?)KB")
_TRIAL = re.compile(r"(?m)^onnxruntime\.capi\.[\w.]+: ")
# The compiler's errors, the toolkit's own, and the exceptions of both.
_COMPLAINT = re.compile(
    r"(?m)^(?:E RKNN: \[[^\]\n]*\] |E \w+: (?!\[)|  what\(\): +|ValueError: |(?=RKNN's trial)"
    r"|(?=[\w.]*(?:Error|Exception): )(?!ValueError))(?!Traceback|Unkown op target)(.+)"
)
#: These hand tensors over or give them another shape, and compute nothing. Nearly every model has some.
_BOOKKEEPING = frozenset({"InputOperator", "OutputOperator", "Reshape"})


@dataclass(frozen=True)
class BuildLog:
    layers: int
    on_cpu: list[str]
    """The types of the layers that compute there."""
    figures: dict[str, float]
    complaints: list[str]


def parse_build_log(text: str) -> BuildLog:
    text = _TRIAL.sub("RKNN's trial on ONNX Runtime: ", _COLOUR.sub("", text))
    # A build may go through several plans, and the last is the one that it keeps.
    layers = _LAYER.findall(text.rpartition("Network Layer Information Table")[2])
    sizes = {kind: round(float(size) * 1024) for kind, size in _MEMORY.findall(text)}
    figures = {
        "tensors": sizes.get("Internal", 0),
        "weights": sizes.get("Weight", 0),
        "cycles": sum(int(cycles) for _, _, cycles in layers),
    }
    return BuildLog(
        len(layers),
        [layer for layer, place, _ in layers if place != "NPU" and layer not in _BOOKKEEPING],
        {name: number for name, number in figures.items() if number},
        list(dict.fromkeys(_COMPLAINT.findall(text))),
    )
