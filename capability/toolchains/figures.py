"""What a toolchain itself says of a model's memory and cycles."""

from __future__ import annotations

import re
from collections.abc import Mapping

from capability.estimates.sizes import show_size

_TITLES = {
    "arena": "arena",
    "sram": "SRAM",
    "dram": "DRAM",
    "flash": "flash",
    "tensors": "of tensors",
    "weights": "of weights",
    "spill": "spilled to DDR",
    "cycles": "cycles",
}
#: For the toolchains that only print them.
_IN_THE_LOG = {
    "arena": re.compile(r"Arena allocation total (\d+) bytes"),
    "spill": re.compile(r"spill_bytes=(\d+)"),
}


def figures_in(log: str) -> dict[str, float]:
    found = {name: pattern.findall(log) for name, pattern in _IN_THE_LOG.items()}
    return {name: sum(map(int, numbers)) for name, numbers in found.items() if numbers}


def describe_figures(figures: Mapping[str, float]) -> str:
    return ", ".join(
        f"{f'{figures[name]:,.0f}' if name == 'cycles' else show_size(figures[name])} {title}"
        for name, title in _TITLES.items()
        if name in figures
    )
