"""One reading of a script: its state, and what the handlers of calls and values may ask of it."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol

from lsp_server.lint.reading.facts import Conversion, Facts, Forward, Origin, TorchExport, Use
from lsp_server.lint.reading.heap import Heap
from lsp_server.lint.reading.imports import project_roots
from lsp_server.lint.reading.values import CodeCall, CodeValue, Default, Imported, Items, Object, assumed_in
from lsp_server.lint.script import Place, Script

Loader = Callable[[Path], Script | None]
Flow = Literal["next", "loop", "return", "raise"]

#: Past this, loops are read once and calls are not followed, so that no file takes long.
MAX_STEPS = 100_000


@dataclass(slots=True)
class CallFrame:
    script: Script
    scope: Object
    statement: ast.AST
    method: tuple[Object, CodeValue] | None = None
    """The class that defines the running method, and its `self`."""
    shift: int = 0
    defining: Object | None = None
    """The class whose body is being read."""
    returns: list[CodeValue] = field(default_factory=list)
    function: ast.AST | None = None
    origin: Place | None = None
    """In an installed package: the user's call that led here."""


@dataclass
class Trace:
    training: bool | None
    """What the exporter makes `self.training`, if it sets it."""
    half: bool
    """The model may not be in float32."""
    in_onnx_export: bool = True
    scripted: bool = False
    """It is compiled by `torch.jit.script`, which keeps conditions and Python values."""
    uses: dict[Use, None] = field(default_factory=dict)
    doubted: list[tuple[Use, int]] = field(default_factory=list)
    """Uses behind conditions that are not known, each with the number of those."""
    gaps: dict[Place, None] = field(default_factory=dict)

    def as_forward(self) -> Forward:
        unsure = (use.place for use, _ in self.doubted if use not in self.uses)
        return Forward(True, tuple(self.uses), tuple(dict.fromkeys((*self.gaps, *unsure))))


@dataclass
class Variants:
    variant: int
    count: int = 1
    """Of the ways in which the choices so far can be combined."""
    made: dict[Default, None] = field(default_factory=dict)

    def take(self, name: str, among: Sequence[object]) -> Default:
        taken = Default(name, among[self.variant // self.count % len(among)], is_choice=True)
        self.count *= len(among)
        self.made[taken] = None
        return taken


class InstalledModels(Protocol):
    def call(self, dotted: str, call: CodeCall) -> CodeValue | None: ...

    def pretrained(self, cls: Object, call: CodeCall) -> CodeValue: ...


class Run(ABC):
    """`Evaluator`, `Executor` and `Interpreter` fill it in, in that order."""

    packages: InstalledModels

    def __init__(self, script: Script, load: Loader, variant: int) -> None:
        self.script = script
        self.load = load
        self.heap = Heap()
        self.facts = Facts()
        self.frame = CallFrame(script, self.heap.new("scope"), ast.Pass())
        self.trace: Trace | None = None
        self.doubt = 0
        """How many conditions that are not known guard the code being read."""
        self.loops = 0
        self.fallbacks = 0
        """How many version checks and `except` clauses guard the code being read. It may be for another
        torch."""
        self.steps = 0
        self.calls: Counter[tuple[object, ...]] = Counter()
        self.process = self.heap.new("instance")
        """Holds the working directory."""
        self.results: dict[Object, Origin] = {}
        self.parsers: dict[Object, dict[str, CodeValue]] = {}
        self.flags: dict[str, CodeValue] = {}
        """absl's, which belong to the process."""
        self.has_defaults = False
        self.leaning: tuple[Default, ...] = ()
        """The defaults that the parts of the expression being read follow from."""
        self.decisive: dict[Default, None] = {}
        """Those that have decided a condition."""
        self.choices = Variants(variant)

    @cached_property
    def folders(self) -> list[Path]:
        """Those that the script may be run from, its own first."""
        script = self.script.path or Path.cwd() / "cell"
        return [script.absolute().parent, *project_roots(script)]

    def here(self, node: ast.AST) -> Place:
        return Place(self.frame.script, node, self.frame.shift)

    def add_export(self, origin: Origin) -> None:
        facts = self.facts
        if isinstance(origin, TorchExport):
            facts.exports.append(origin)
        elif isinstance(origin, Conversion):
            facts.conversions.append(origin)
        else:
            facts.others.append(origin)
        facts.assumed[origin] = tuple(
            dict.fromkeys((*assumed_in(*origin.call.values), *self.decisive, *self.choices.made))
        )

    def result_of(self, origin: Origin) -> Object:
        made = self.heap.new("export", origin.call)
        self.results[made] = origin
        return made

    @property
    @abstractmethod
    def is_inside_model(self) -> bool:
        """Whether a constructor, a `forward()` or an installed package is being read."""

    @abstractmethod
    def evaluate(self, node: ast.expr) -> CodeValue: ...

    @abstractmethod
    def elements(self, iterable: CodeValue) -> Items: ...

    @abstractmethod
    def lookup(self, scope: Object, name: str) -> CodeValue | None: ...

    @abstractmethod
    def member(self, owner: CodeValue, name: str) -> CodeValue | None: ...

    @abstractmethod
    def attribute(self, owner: CodeValue, name: str, node: ast.expr) -> CodeValue: ...

    @abstractmethod
    def execute(self, body: Sequence[ast.stmt]) -> Flow: ...

    @abstractmethod
    def assign(self, target: ast.expr, value: CodeValue) -> None: ...

    @abstractmethod
    def set_attribute(self, owner: CodeValue, name: str, value: CodeValue, node: ast.expr) -> None: ...

    @abstractmethod
    def import_module(self, dotted: str, level: int = 0) -> CodeValue: ...

    @abstractmethod
    def resolve(self, imported: Imported) -> CodeValue: ...

    @abstractmethod
    def apply(self, callee: CodeValue, call: CodeCall) -> CodeValue: ...

    @abstractmethod
    def lose_track(self, call: CodeCall) -> CodeValue:
        """A call of something that cannot be followed."""
