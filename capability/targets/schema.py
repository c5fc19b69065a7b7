"""The layout of a target file. `docs/target-files.md` describes it for users."""

from __future__ import annotations

from typing import Annotated, Any, Literal, cast

from msgspec import Meta, Struct, defstruct, field

from capability.graph.formats import FORMATS

FORMAT_VERSION = 1

#: Strongest first.
EvidenceKind = Literal["measured", "source", "documented", "inferred"]
EVIDENCE_KINDS: tuple[EvidenceKind, ...] = ("measured", "source", "documented", "inferred")

#: `unsupported` stands for the section's `on-unsupported`.
Outcome = Literal["unsupported", "fails", "fallback", "unknown", "at-risk", "note"]
Status = Literal["runs", "unsupported", "fails", "fallback", "unknown"]

SELECTOR = r"^(in\d+|out\d+|inputs|outputs|all|data|constants)$"
# Only published here, and enforced by `validation`: msgspec up to 0.21 corrupts memory when a string with a
# pattern is in a union with an array.
Selector = Annotated[str, Meta(extra_json_schema={"pattern": SELECTOR})]
Tensors = Selector | tuple[Selector, ...]
Scalar = bool | int | float | str


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="kebab"):
    pass


class Evidence(Table, frozen=True):
    kind: EvidenceKind
    source: str
    """An address, or the toolchain and version that was probed."""


class Test(Table, frozen=True):
    """One subject, and for most subjects what it must be."""

    dtype: Tensors | None = None
    rank: Tensors | None = None
    dim: Tensors | None = None
    elements: Tensors | None = None
    value: Tensors | None = None
    quantization: Tensors | None = None
    attr: str | None = None
    measure: str | None = None

    constant: Tensors | None = None
    static: Tensors | None = None
    present: Tensors | None = None
    absent: Tensors | None = None
    predicate: str | None = None
    any: tuple[Test, ...] = ()

    axes: tuple[int, ...] = ()
    """Narrows `dim`, `static`, `value` or a list attribute to some positions."""
    among: tuple[Scalar, ...] | None = field(default=None, name="in")
    not_among: tuple[Scalar, ...] | None = field(default=None, name="not-in")
    min: int | float | None = None
    max: int | float | None = None


class Limit(Test, frozen=True, cache_hash=True):
    """A test that a node must pass, and what happens when it does not. With no subject, every node that
    meets `when` and not `unless` breaks it."""

    when: tuple[Test, ...] = ()
    unless: tuple[Test, ...] = ()
    outcome: Outcome = "unsupported"
    why: str = ""
    advice: str = ""
    rule: str | None = None
    evidence: str | None = None
    disagreement: str = ""
    id: str | None = None
    """Names the limit in reports, and lets a target that extends this one drop or replace it."""
    inherent: bool = False
    """It is about what the node does, so other operators that do the same are no remedy."""
    on_import: bool = False
    """With `imports-first`: it also holds for the nodes that the passes drop."""
    in_partition: Literal["any", "all", "alone", "later"] | None = None
    """It holds only for nodes that the device is given: for any of them, where all the nodes of a partition
    break it, where the node is alone in its partition, or for those in a `later` partition than the first."""
    ops: tuple[str, ...] = ()
    """In a section's `limits`: only these operators."""
    except_ops: tuple[str, ...] = ()


class Operator(Table, frozen=True):
    status: Status = "runs"
    dtypes: tuple[str, ...] | None = None
    """Short for a `dtype` limit on the first input."""
    max_version: int | None = None
    """Short for a limit on the `version` measure."""
    known_opset: int | None = None
    """The newest form of this operator that the importer reads, if not the section's `opset.max`."""
    lowers_to: tuple[str, ...] = ()
    """Layers that must all be supported in the section named by `lowering`."""
    limits: tuple[Limit, ...] = ()
    why: str = ""
    advice: str = ""
    evidence: str | None = None
    disagreement: str = ""
    inherit: bool = False
    """Add `limits` to the extended target's entry instead of replacing it."""


class Group(Operator, frozen=True):
    """Several operators with the same entry."""

    ops: tuple[str, ...] = ()


class Opset(Table, frozen=True):
    min: int | None = None
    max: int | None = None
    above: Literal["fails", "unknown", "per-node"] = "fails"
    """`per-node`: the importer takes the file and reads each node as it was defined at `max`."""
    misread: Outcome = "at-risk"
    """With `per-node`: what comes of a node that uses an input or attribute from after `max`."""
    evidence: str | None = None


class Scheme(Table, frozen=True):
    """How a float model is quantized for a target."""

    activations: Annotated[tuple[Literal["int8", "uint8", "int16", "uint16"], ...], Meta(min_length=1)] = (
        "int8",
    )
    """In the order that they are tried."""
    weights: Literal["int8", "uint8"] = "int8"
    per_channel: bool = True
    symmetric: bool = False
    """Whether activations must have a zero point of 0."""
    float_biases: bool = False
    """Biases stay float instead of becoming int32 (ONNX)."""
    integer_io: bool = False
    """The model's inputs and outputs must be integers too."""
    lifts: tuple[str, ...] = ()
    """The ids of the limits that a float model breaks only for being float."""
    preset: Literal["qnn"] | None = None


class Budget(Table, frozen=True):
    """Each in bytes, or as text such as "256KiB"."""

    ram: int | str | None = None
    flash: int | str | None = None
    tensor: int | str | None = None


class Section(Table, frozen=True):
    """What a target does with one model format. Fields left out come from the extended target."""

    evidence: str | None = None
    passes: tuple[str, ...] | None = None
    on_unsupported: Literal["fails", "fallback", "unknown"] | None = None
    unlisted: Status | None = None
    custom: Status | None = None
    probed: tuple[str, ...] = ()
    """With `measured` evidence: the operators without an entry that a probe tried. It is not inherited."""
    host: str | None = None
    lowering: str | None = None
    opset: Opset | None = None
    fp16: bool | str | None = None
    keeps_fp32: str | None = None
    """With `fp16`: the source that says that chosen nodes can stay in fp32."""
    quantize: Scheme | None = None
    memory: Literal["tflite-micro", "vela", "int8"] | None = None
    """The runtime whose way with memory the estimates follow; `int8` for one that quantizes floats itself."""
    imports_first: bool | None = None
    """An importer reads every node before the passes drop any."""
    model_limits: tuple[Limit, ...] = ()
    limits: tuple[Limit, ...] = ()
    drop: tuple[str, ...] = ()
    groups: tuple[Group, ...] = ()
    ops: dict[str, Operator] = {}


DeviceKind = Literal["npu", "gpu", "cpu", "microcontroller"]


class Header(Struct, frozen=True, kw_only=True, rename="kebab"):
    format_version: int
    name: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9._-]*$")]
    version: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9._-]*$")] | None = None
    title: str = ""
    vendor: str = ""
    device: DeviceKind | None = None
    discontinued: str | None = None
    """The source that says that its maker has given it up."""
    aliases: tuple[str, ...] = ()
    counterpart: str | None = None
    """The same device under another toolchain, on which a model of a format that this lacks is judged."""
    pins: tuple[Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9._-]*(@[a-z0-9][a-z0-9._-]*)?$")], ...] = ()
    """Other names for exactly this version, where an alias means the newest."""
    extends: str | tuple[str, ...] = ()
    abstract: bool = False
    """Only there to be extended."""

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.extends,) if isinstance(self.extends, str) else self.extends


class TargetFile(Header, frozen=True, forbid_unknown_fields=True):
    sources: dict[str, Evidence] = {}
    budget: Budget | None = None
    drop_formats: tuple[str, ...] = ()
    """Formats that an extended target reads and this one does not."""


#: A TargetFile with a section for each format, by the format's name.
FILE_SCHEMA = cast(
    type[TargetFile],
    defstruct(
        "TargetFile",
        [
            ("drop_formats", cast(Any, tuple)[cast(Any, Literal)[tuple(FORMATS)], ...], ()),
            *((name, cast(Any, Section | None), None) for name in FORMATS),
        ],
        bases=(TargetFile,),
        kw_only=True,
        frozen=True,
    ),
)

MATCHED_SUBJECTS = ("dtype", "rank", "dim", "elements", "value", "quantization", "attr", "measure")
PLAIN_SUBJECTS = ("constant", "static", "present", "absent", "predicate", "any")


def subjects_of(test: Test) -> list[str]:
    return [name for name in MATCHED_SUBJECTS + PLAIN_SUBJECTS if getattr(test, name)]
