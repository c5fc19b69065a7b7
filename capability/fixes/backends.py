"""What the driver needs of a format to edit, run and quantize its models."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Protocol, cast

from capability.fixes.interface import Arrays, Change, Delivery, Glimpse, Job, Ranges
from capability.fixes.pieces import Piece
from capability.fixes.schemes import QuantizingAttempt
from capability.graph.formats import part_of
from capability.graph.model import Graph
from capability.graph.source import Source
from capability.targets.schema import Scheme


class Quantizer(Protocol):
    """A format's `quantizer` module, which needs the `quantize` extra."""

    TO_FLOAT: Sequence[str]
    """The fixes that leave a plain float model."""

    def require(self) -> None:
        """Raises Refusal if the library is missing."""

    def fuse(self, job: Job, scheme: Scheme) -> Change | None:
        """Makes one node of those that would lose much if each were quantized alone."""

    def prepare(self, job: Job, scheme: Scheme) -> Change | None:
        """Writes the model as the library needs it."""

    def quantize(self, job: Job, recipe: QuantizingAttempt, ranges: Ranges) -> Change:
        """Inputs and outputs keep their names and their types."""

    def integer_io(self, job: Job) -> Change | None:
        """Leaves the conversions at the model's edges to the application."""


class Backend(Protocol):
    def stage(self, original: Source, destination: Path) -> Sequence[Path]:
        """Copies the model into the driver's folder, in the form that the rewrites read and write.

        Returns the other files that are part of the original.
        """

    def suppose(self, graph: Graph, opset: int | None, dims: Mapping[str, int]) -> Graph:
        """The model as `--opset` and `--dim` would leave it, quickly and in memory. Raises Refusal."""

    def validate(self, model: Path) -> None:
        """Raises Refusal if the model is not valid."""

    def run(self, model: Path, inputs: Arrays) -> Arrays:
        """The outputs by their names in the Graph. Raises Refusal if the model cannot be run."""

    def watch(self, model: Path, inputs: Arrays) -> Mapping[str, Glimpse]:
        """As `run`, but gives the main graph's float and quantized tensors, by their names."""

    def in_fp16(self, model: Path, exact: Collection[str] = ()) -> Path:
        """A copy that rounds as an fp16 device would, but for the nodes whose first outputs are `exact`."""

    def for_fp16(self, job: Job) -> Change | None:
        """Writes the model in float32 with its masks clipped, so that only its activations are at issue."""

    def extract(self, job: Job, piece: Piece) -> None:
        """Writes one piece of the job's model as a model of its own. Raises Refusal if it cannot."""

    def release(self) -> None:
        """Frees whatever `run` has kept."""

    def export(self, model: Path, delivery: Delivery) -> None:
        """Writes the final file, and the file of weights if the model is to have one."""


def backend_for(model_format: str) -> Backend:
    return cast(Backend, part_of(model_format, "fixes.backend"))


def quantizer_for(model_format: str) -> Quantizer:
    return cast(Quantizer, part_of(model_format, "fixes.quantizer"))


def rounded_path(path: Path, exact: Collection[str]) -> Path:
    """For the copy of a model that rounds to fp16, but for the nodes that make the tensors in `exact`."""
    digest = hashlib.sha256(ascii(sorted(exact)).encode()).hexdigest()[:16]
    return path.with_name(f"{path.name}-fp16-{digest}")
