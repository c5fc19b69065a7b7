"""The read-only graph that every reader gives.

Values and nodes compare by identity, so they serve as dictionary keys. They only point at what was made
before them, so the collector need not search them for cycles.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from operator import attrgetter, eq
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

from msgspec import Struct

from capability.graph.dims import Dim
from capability.graph.source import Source

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from capability.graph.constant import Constant
    from capability.graph.external import DataFiles, ExternalTensor
    from capability.graph.symbols import Symbols

Binding = Literal["stored", "constants", "shapes", "dynamic-shapes", "runtime"]
_BINDINGS: tuple[Binding, ...] = get_args(Binding)


Shape = tuple[int | Dim, ...]


class Quantization(Struct, frozen=True):
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0
    granularity: Literal["per-tensor", "per-channel", "blockwise", "unknown"] = "per-tensor"


class Value(Struct, frozen=True, eq=False, gc=False):
    name: str
    dtype: str | None
    """A name from `capability.graph.dtypes`; None if not known."""
    shape: Shape | None
    """None if the rank is not known."""
    binding: Binding = "runtime"
    """What it takes to know the contents: nothing (`stored`: an initializer or a Constant node), folding
    `constants`, folding static `shapes` too, tensors' run-time sizes (`dynamic-shapes`), or their data."""
    constant: Constant | None = None
    """The contents, if stored in the file or small enough to have been computed."""
    quantization: Quantization | None = None
    variable: bool = False
    """State that is kept between runs (TFLite)."""
    presumed: bool = False
    """Its binding takes sizes that could not be worked out to be static. No rewrite may build on that."""

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        return (
            None
            if self.shape is None or Dim in map(type, self.shape)
            else cast("tuple[int, ...]", self.shape)
        )

    @property
    def array(self) -> NDArray[Any] | None:
        return None if self.constant is None else self.constant.array


class Node(Struct, frozen=True, eq=False, gc=False):
    op: str
    """The format's own name: `Conv`, `CONV_2D`, or a custom operator's code."""
    inputs: tuple[Value | None, ...]
    """None for an optional input that is left out."""
    outputs: tuple[Value | None, ...]
    name: str = ""
    index: int = 0
    """Position in its graph, subgraph or function."""
    domain: str = ""
    """Empty for the format's standard operators. In TFLite, `custom` or `flex` otherwise."""
    version: int = 1
    """ONNX: the opset of its domain. TFLite: the version that the file states for its operator code."""
    attrs: Mapping[str, Any] = {}
    """With defaults filled in. Numbers, strings, tuples of them, or a Constant; enums by name."""
    explicit: frozenset[str] = frozenset()
    """The attributes that the file states."""
    subgraph: str | None = None
    """The subgraph or local function that holds it; None in the main graph."""
    bodies: tuple[Subgraph, ...] = ()
    scope: str | None = None
    """The module or layer that made it, such as `head.conv`."""
    trace: str | None = None
    """The exporter's stack trace; `capability.graph.frames` reads it."""
    origins: tuple[Node, ...] = ()
    """Set on a node that a pass made: the nodes of the file that it stands for, the one to blame first."""

    @property
    def qualified_op(self) -> str:
        return f"{self.domain}::{self.op}" if self.domain else self.op

    @property
    def originals(self) -> tuple[Node, ...]:
        return self.origins or (self,)

    def input(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def output(self, position: int = 0) -> Value | None:
        return self.outputs[position] if position < len(self.outputs) else None

    def stated_axes(self) -> list[int]:
        """Of an ONNX reduction or the like, from its input or its attribute. Empty if none are known."""
        given = self.input(1)
        axes = given.array.flat if given and given.array is not None else self.attrs.get("axes") or ()
        return [int(axis) for axis in axes]


class Subgraph(Struct, frozen=True, eq=False):
    name: str
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    nodes: tuple[Node, ...]
    first_round: tuple[Shape | None, ...] = ()
    """For an ONNX Loop's body, whose own shapes hold in every round: its outputs' shapes in the first."""
    initializers: tuple[Value, ...] = ()
    """The constants that an ONNX body stores itself, as opposed to those of the graphs around it."""

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            for body in node.bodies:
                yield from body.walk()
            yield node


class FileProblem(Struct, frozen=True):
    """Something wrong with the file itself, whatever the device."""

    rule: Literal["invalid-model", "missing-external-data"]
    message: str
    nodes: tuple[Node, ...] = ()
    effect: Literal["fails", "unknown", "note"] = "fails"
    """On every target."""


@dataclass(frozen=True, eq=False)
class Graph:
    format: str
    source: Source
    nodes: tuple[Node, ...]
    """Every node once, in topological order. A body's nodes come just before the node that owns it.
    ONNX local functions are inlined at each call."""
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    opsets: Mapping[str, int] = field(default_factory=dict)
    ir_version: int | None = None
    producer: str = ""
    subgraph_count: int = 1
    """With the main graph."""
    functions: tuple[str, ...] = ()
    """The local functions that are called."""
    operator_codes: tuple[tuple[str, int], ...] = ()
    """TFLite's table of (operator, version), with the entries that no node uses."""
    external_bytes: int = 0
    """The weights in other files, whether or not those are there."""
    borrowed_bytes: int = 0
    """For a preview: the weights that it would hold, but that were left in the original's file."""
    external_tensors: tuple[ExternalTensor, ...] = ()
    """ONNX: a graph's initializers come in their order."""
    data_files: DataFiles = field(default_factory=dict)
    problems: tuple[FileProblem, ...] = ()
    symbols: Symbols | None = None
    """How its dimensions follow from one another (ONNX)."""
    formulas: Mapping[Value, NDArray[Any]] = field(default_factory=dict)
    """The contents of the small integer tensors that hold dimensions (ONNX)."""
    declared: frozenset[str] = frozenset()
    """The main graph's computed tensors that the file itself describes (ONNX)."""
    listed_integers: frozenset[str] = frozenset()
    """Its initializers that are stored as `int64_data`, and not as bytes."""

    @property
    def size(self) -> int:
        """In bytes, with all its weights."""
        return self.source.size + self.external_bytes + self.borrowed_bytes

    @cached_property
    def producers(self) -> Mapping[Value, Node]:
        return index_producers(self.nodes)

    @cached_property
    def consumers(self) -> Mapping[Value, Sequence[Node]]:
        return index_consumers(self.nodes)

    @cached_property
    def position(self) -> Callable[[Node], int]:
        """Where one of its nodes stands in `nodes`."""
        index: Callable[[Node], int] = attrgetter("index")
        is_flat = all(map(eq, map(index, self.nodes), count()))
        return index if is_flat else dict(zip(self.nodes, count())).__getitem__

    @cached_property
    def ops(self) -> frozenset[str]:
        return frozenset([node.op for node in self.nodes])

    @cached_property
    def constants_read(self) -> Sequence[Value]:
        """What the nodes read that is stored, or that has been computed."""
        return [value for value in self.consumers if value.constant or value.binding == "stored"]

    def in_order(self, nodes: Iterable[Node]) -> tuple[Node, ...]:
        """These of its nodes, once each, in the order that they run."""
        return tuple(sorted(dict.fromkeys(nodes), key=self.position))


def index_producers(nodes: tuple[Node, ...]) -> dict[Value, Node]:
    return {value: node for node in nodes for value in node.outputs if value is not None}


def index_consumers(nodes: tuple[Node, ...]) -> dict[Value, Sequence[Node]]:
    # Most values have one reader, and a tuple for each node takes a fraction of a list for each value.
    consumers: dict[Value, Sequence[Node]] = {}
    shared: dict[Value, list[Node]] = {}
    for node in nodes:
        alone = (node,)
        for value in node.inputs:
            if value in shared:
                shared[value].append(node)
            elif value in consumers:
                shared[value] = [*consumers[value], node]
            elif value is not None:
                consumers[value] = alone
    consumers.update(shared)
    return consumers


def computed_from(values: Iterable[Value]) -> Binding:
    """The binding of what a node makes of these, if it reads their contents and nothing else."""
    return max("constants", *(value.binding for value in values), key=_BINDINGS.index)


def fits(sizes: Sequence[int], shape: Shape) -> bool:
    pairs = zip(shape, sizes, strict=False)
    return len(sizes) == len(shape) and all(isinstance(dim, Dim) or dim == size for dim, size in pairs)


def stand_in_name(input_name: str, axis: int) -> str:
    """For a dynamic input dimension that the file leaves unnamed, so that `--dim` can fix it."""
    return f"{input_name}_dim{axis}"


def format_shape(shape: Shape | None) -> str:
    if shape is None:
        return "[...]"
    return "[" + ", ".join(str(dim) if isinstance(dim, int) else dim.name for dim in shape) + "]"
