"""What reading a script gives: the facts that the rules judge."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lsp_server.lint.reading.values import Call, Object, Value
from lsp_server.lint.script import Place, Script

Exporter = Literal["dynamo", "legacy"]
UseKind = Literal["call", "branch", "scalar", "assignment", "mask", "large-literal", "training"]


@dataclass(frozen=True)
class Use:
    """Something that an exported `forward()` certainly does with its inputs."""

    kind: UseKind
    place: Place
    name: str = ""
    """The function, layer or syntax. For a literal, `fill` where it is a mask's value."""
    number: float = 0.0


@dataclass(frozen=True, eq=False)
class TorchExport:
    """A call of `torch.onnx.export`."""

    call: Call
    exporter: Exporter | None
    opset: int | None
    """As asked for. None if it is left to torch, or not known."""
    input_count: int | None
    parameters: tuple[str, ...]
    """Those of `forward()`."""
    uses: tuple[Use, ...]


@dataclass(frozen=True)
class Setting:
    """An assignment to an attribute of a TFLite converter, or a keyword that stands for one."""

    name: str
    """Such as `optimizations` or `target_spec.supported_ops`."""
    value: Value
    place: Place
    """The attribute or the keyword."""
    statement: Place


@dataclass(frozen=True, eq=False)
class Conversion:
    """A conversion to TFLite."""

    call: Call
    route: Literal["converter", "converter-v1", "keras", "litert-torch"]
    settings: dict[str, Setting]
    complete: bool
    """No code that was not followed can have set anything else."""
    quantized_model: bool | None
    """Whether the model is quantization-aware. None if it cannot be seen."""
    dynamic_input: Place | None
    input_call: Call | None = None
    """The `keras.Input` that lacks a batch size."""
    uses: tuple[Use, ...] = ()


@dataclass
class Assignment:
    setting: Setting
    route: str
    converter: Object | None = None
    too_late_for: Call | None = None
    """The last `convert()` of its converter, if it comes after that."""


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    """With `GAP` for what is not known."""
    place: Place


@dataclass(frozen=True, eq=False)
class Link:
    """A call that writes or loads a model file."""

    path: Path
    call: Call
    path_place: Place
    writes: bool
    origin: TorchExport | Conversion | None = None


@dataclass
class Facts:
    exports: list[TorchExport] = field(default_factory=list)
    conversions: list[Conversion] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    imported: list[Script] = field(default_factory=list)
    """The user's other files that were read."""
