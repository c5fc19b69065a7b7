"""A case is a model of one operator, and what the devices did with it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from benchmarks.accuracy.suite import part_of

DeviceResult = Literal["runs", "fails at inference", "falls back", "fails"]
#: By whether the model compiled wholly for the device, and whether it ran with the CPU allowed to help.
RESULTS: Mapping[tuple[bool, ...], DeviceResult] = {
    (True, True): "runs",
    (True, False): "fails at inference",
    (False, True): "falls back",
    (False, False): "fails",
}


@dataclass(frozen=True)
class Device:
    tables: str
    """Its folder in the wheel."""
    versions: tuple[str, ...]
    """The target's releases that are nearest to the one that made the results."""
    control: str | None = None
    """A device behind the same provider and importer. What fails there too says nothing of this one."""


_AROUND_2026_0 = ("2025.4", "2026.5")
DEVICES = {
    "qnn-htp": Device("QNNExecutionProvider_NPU", ("2.51",)),
    "openvino-npu": Device("OpenVINOExecutionProvider_NPU", _AROUND_2026_0, control="openvino-cpu"),
    "openvino-gpu": Device("OpenVINOExecutionProvider_GPU", _AROUND_2026_0, control="openvino-cpu"),
    "openvino-cpu": Device("OpenVINOExecutionProvider_CPU", _AROUND_2026_0),
}


@dataclass(frozen=True)
class Case:
    family: str
    """The operator, with `.qdq` if it stands between DequantizeLinear and QuantizeLinear."""
    opset: int
    row: str
    """The conditions that name its row in the tables."""
    model: bytes
    results: dict[str, DeviceResult]
    """By device."""
    devices: tuple[str, ...] = ()
    """Those in whose sample it is."""

    @property
    def name(self) -> str:
        return f"{self.family}-{self.opset}-{hashlib.sha256(self.row.encode()).hexdigest()[:8]}"

    @property
    def part(self) -> str:
        # Without the opset, so that a row and its copy in another version's table fall on the same side.
        return part_of(f"{self.family} {self.row}")


def stratify(results: Iterable[Mapping[str, DeviceResult]], size: int) -> Iterator[tuple[str, ...]]:
    """For each of one family's draws, the devices that keep it: the first `size` with each result."""
    seen: Counter[tuple[str, DeviceResult]] = Counter()
    for each in results:
        seen.update(each.items())
        yield tuple(device for device, result in each.items() if seen[device, result] <= size)
