"""Read a `.tflite` file into a Graph, leaving its weights on disk."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any

import tflite
from msgspec.structs import replace

from capability.errors import OpcheckError
from capability.formats.tflite.flatbuffer import (
    BOOL,
    INT8,
    INT32,
    UINT32,
    UINT64,
    Accessors,
    File,
    MalformedError,
    Table,
)
from capability.formats.tflite.schema import DTYPES, OPERATORS, OPTION_ENUMS, enum_names, option_fields
from capability.graph.constant import ByteSpan, Constant
from capability.graph.dims import Dim, DimKind
from capability.graph.limits import MAX_NESTING, MAX_NODES
from capability.graph.model import (
    Binding,
    FileProblem,
    Graph,
    Node,
    Quantization,
    Shape,
    Subgraph,
    Value,
    computed_from,
)
from capability.graph.source import Source


def _slots(table: str, fields: str) -> Any:
    return IntEnum(table, fields, start=0)


# The leading fields of the schema's tables, in order.
_MODEL = _slots("Model", "version operator_codes subgraphs description buffers _metadata metadata signatures")
_CODE = _slots("OperatorCode", "deprecated_builtin_code custom_code version builtin_code")
_SUBGRAPH = _slots("SubGraph", "tensors inputs outputs operators name")
_TENSOR = _slots(
    "Tensor", "shape type buffer name quantization is_variable sparsity signature has_rank variants external"
)
_QUANTIZATION = _slots("QuantizationParameters", "min max scale zero_point details_type details axis")
_OPERATOR = _slots(
    "Operator",
    "opcode_index inputs outputs options_type options custom_options custom_options_format mutating_inputs "
    "intermediates large_options_offset large_options_size options_2_type options_2",
)
_BUFFER = _slots("Buffer", "data offset size")
_SIGNATURE = _slots("SignatureDef", "inputs outputs key deprecated_tag subgraph_index")

_UINT8 = struct.Struct("<B")
_BLOCKWISE = 2
_MAX_RANK = 64
_MAX_OPTION_LENGTH = 4096

_NEVER_CONSTANT = ("RANDOM_", "MULTINOMIAL", "VAR_HANDLE", "HASHTABLE", "STABLEHLO_RNG")
_DATA_DEPENDENT = frozenset({"WHERE", "UNIQUE", "SEGMENT_SUM"})
_CALLS = (
    *("cond_subgraph_index", "then_subgraph_index", "else_subgraph_index", "body_subgraph_index"),
    *("init_subgraph_index", "decomposition_subgraph_index", "comparator_subgraph_index"),
    "update_computation_subgraph_index",
)
_WEIGHTED_STEPS = {
    "CONV_2D": re.compile(r"/(convolution|Conv2D)\d*$"),
    "CONV_3D": re.compile(r"/(convolution|Conv3D)\d*$"),
    "DEPTHWISE_CONV_2D": re.compile(r"/depthwise\d*$"),
    "TRANSPOSE_CONV": re.compile(r"/(conv_transpose|conv2d_transpose)\d*$"),
    "FULLY_CONNECTED": re.compile(r"/MatMul\d*$"),
}
"""For the operators with weights, the TensorFlow step that they stand for."""
_WEIGHTS_APART = FileProblem(
    "missing-external-data",
    "some weights are in external buffers, which the application has to supply, so they could not be scanned",
    effect="unknown",
)


def read(source: Source) -> Graph:
    try:
        with source.open() as stream:

            def read(offset: int, length: int) -> bytes:
                stream.seek(offset)
                return stream.read(length)

            return _Reader(source, File(read, source.size).root()).graph()
    except MalformedError as error:
        raise OpcheckError(f"the TFLite model is truncated or corrupt: {error}") from error


class _Reader:
    def __init__(self, source: Source, model: Table) -> None:
        self.source = source
        self.model = model
        self.codes = [_operator_code(code) for code in model.tables(_MODEL.operator_codes)]
        self.buffers = [_extent(buffer) for buffer in model.tables(_MODEL.buffers)]
        self.tables = list(model.tables(_MODEL.subgraphs))
        self.subgraphs: dict[int, Subgraph] = {}
        self.open: list[int] = []
        self.nodes: list[Node] = []
        self.has_external_buffers = False

    def graph(self) -> Graph:
        if not self.tables:
            raise MalformedError("it has no graph")
        signatures = self.model.tables(_MODEL.signatures)
        entries = sorted(
            {0, *(signature.number(_SIGNATURE.subgraph_index, UINT32) for signature in signatures)}
        )
        callable_ = [self.subgraph(index) for index in entries]
        for index in range(len(self.tables)):
            self.subgraph(index)
        return Graph(
            "tflite",
            self.source,
            tuple(self.nodes),
            inputs=tuple(value for subgraph in callable_ for value in subgraph.inputs),
            outputs=tuple(value for subgraph in callable_ for value in subgraph.outputs),
            producer=self.model.text(_MODEL.description),
            subgraph_count=len(self.tables),
            operator_codes=tuple((op, version) for op, _, version in self.codes),
            problems=(_WEIGHTS_APART,) if self.has_external_buffers else (),
        )

    def subgraph(self, index: int, dynamic: DimKind = "input") -> Subgraph:
        """`dynamic` is the kind of its inputs' dynamic dimensions."""
        if index in self.subgraphs:
            return self.subgraphs[index]
        table = _pick(self.tables, index, "subgraph")
        if index in self.open:
            raise MalformedError("a subgraph calls itself")
        if len(self.open) >= MAX_NESTING:
            raise OpcheckError(f"the model nests subgraphs more than {MAX_NESTING} deep")
        if len(self.nodes) + table.span(_SUBGRAPH.operators, 4)[1] > MAX_NODES:
            raise OpcheckError(f"the model has more than {MAX_NODES:,} nodes")
        self.open.append(index)
        name = table.text(_SUBGRAPH.name) or f"subgraph {index}"
        values = _Values(self, table)
        inputs = values.inputs(table.numbers(_SUBGRAPH.inputs, "i"), dynamic)
        nodes = []
        for position, operator in enumerate(table.tables(_SUBGRAPH.operators)):
            nodes.append(self.node(operator, position, name if index else None, values))
            self.nodes.append(nodes[-1])
        outputs = tuple(values.read(i) for i in table.numbers(_SUBGRAPH.outputs, "i"))
        self.open.pop()
        self.subgraphs[index] = Subgraph(name, inputs, outputs, tuple(nodes))
        return self.subgraphs[index]

    def node(self, operator: Table, position: int, subgraph: str | None, values: _Values) -> Node:
        op, domain, version = _pick(
            self.codes, operator.number(_OPERATOR.opcode_index, UINT32), "operator code"
        )
        attrs, explicit = _options(operator)
        if op == "Convolution2DTransposeBias":
            attrs = _transpose_conv_params(operator)
        inputs = tuple(None if i < 0 else values.read(i) for i in operator.numbers(_OPERATOR.inputs, "i"))
        given = [value for value in inputs if value is not None]
        dynamic = _dimension_kind(op, given)
        called = [attrs[name] for name in _CALLS if name in attrs]
        bodies = tuple(self.subgraph(index, dynamic) for index in called)
        binding = "runtime" if domain or bodies else _binding(op, given)
        outputs = tuple(
            None if i < 0 else values.write(i, binding, dynamic, ranked=not domain)
            for i in operator.numbers(_OPERATOR.outputs, "i")
        )
        name = outputs[0].name if outputs and outputs[0] else ""
        return Node(
            op,
            inputs,
            outputs,
            name=name.partition(";")[0],
            index=position,
            domain=domain,
            version=version,
            attrs=attrs,
            explicit=explicit,
            subgraph=subgraph,
            bodies=bodies,
            scope=_layer(op, name, given),
        )


class _Values:
    """A subgraph's tensors. Each becomes a Value when first met, since its writer decides what it is."""

    def __init__(self, reader: _Reader, subgraph: Table) -> None:
        self.reader = reader
        self.tensors = subgraph.positions(_SUBGRAPH.tensors)
        self.known: dict[int, Value] = {}

    def read(self, index: int, dynamic: DimKind = "unknown") -> Value:
        if index not in self.known:
            self.known[index] = self.value(index, dynamic)
        return self.known[index]

    def inputs(self, indices: Sequence[int], dynamic: DimKind) -> tuple[Value, ...]:
        """Names dynamic dimensions for `--dim`, as the file does not. Inputs of one shape share them."""
        shapes: dict[Shape, int] = {}
        for index in dict.fromkeys(indices):
            value = self.read(index, dynamic)
            if dynamic == "input" and value.shape and value.static_shape is None:
                is_sized = any(isinstance(dim, Dim) for dim in value.shape[1:])
                group = shapes.setdefault(value.shape, len(shapes)) if is_sized else 0
                self.known[index] = replace(value, shape=_with_names(value.shape, group))
        return tuple(self.known[index] for index in indices)

    def write(self, index: int, binding: Binding, dynamic: DimKind, ranked: bool) -> Value:
        if earlier := self.known.get(index):
            if earlier.variable:
                return earlier
            raise MalformedError(f"tensor {index} is written twice or after it is read, as in a cycle")
        self.known[index] = replace(self.value(index, dynamic, ranked), binding=binding, constant=None)
        return self.known[index]

    def value(self, index: int, dynamic: DimKind, ranked: bool = True) -> Value:
        tensor = Table(self.reader.model.file, _pick(self.tensors, index, "tensor"))
        dtype = DTYPES.get(tensor.number(_TENSOR.type, INT8))
        sizes = tensor.numbers(_TENSOR.shape, "i")
        if len(sizes) > _MAX_RANK:
            raise MalformedError(f"a tensor has {len(sizes):,} dimensions")
        # Only `has_rank` tells a scalar from an unknown shape, and old converters never set it.
        known = sizes or ranked or tensor.number(_TENSOR.has_rank, BOOL)
        variable = bool(tensor.number(_TENSOR.is_variable, BOOL))
        constant = None if variable else self.constant(tensor, dtype, sizes)
        return Value(
            tensor.text(_TENSOR.name),
            dtype,
            _shape(sizes, tensor.numbers(_TENSOR.signature, "i"), dynamic) if known else None,
            binding="stored" if constant else "runtime",
            constant=constant,
            quantization=_quantization(tensor.table(_TENSOR.quantization)),
            variable=variable,
        )

    def constant(self, tensor: Table, dtype: str | None, sizes: tuple[int, ...]) -> Constant | None:
        buffer = tensor.number(_TENSOR.buffer, UINT32)
        offset, length = _pick(self.reader.buffers, buffer, "buffer") if buffer else (0, 0)
        external = bool(tensor.number(_TENSOR.external, UINT32))
        self.reader.has_external_buffers |= external
        if not (length or external or (buffer and self.is_empty(tensor, sizes))):
            return None
        sparse = bool(tensor.offset(_TENSOR.sparsity))
        stored = ByteSpan(self.reader.source, offset, length) if length and not sparse else None
        return Constant(dtype or "unknown", tuple(max(size, 0) for size in sizes), stored, sparse)

    @staticmethod
    def is_empty(tensor: Table, sizes: tuple[int, ...]) -> bool:
        """A constant with no elements, such as the shape of a scalar, has no data to tell it by."""
        return 0 in sizes and not tensor.offset(_TENSOR.signature)


def _pick(items: Sequence[Any], index: int, what: str) -> Any:
    if not 0 <= index < len(items):
        raise MalformedError(f"it refers to {what} {index}, and has {len(items)}")
    return items[index]


def _operator_code(table: Table) -> tuple[str, str, int]:
    """Its operator, domain and version."""
    code = max(table.number(_CODE.builtin_code, INT32), table.number(_CODE.deprecated_builtin_code, INT8))
    version = table.number(_CODE.version, INT32, default=1)
    if code != tflite.BuiltinOperator.CUSTOM:
        return OPERATORS.get(code, f"BUILTIN_{code}"), "", version
    name = table.text(_CODE.custom_code) or "CUSTOM"
    return name, "flex" if name.startswith("Flex") else "custom", version


def _extent(buffer: Table) -> tuple[int, int]:
    """Where a buffer's data lies. Files over 2 GB keep it after the flatbuffer, at an offset above 1."""
    offset, size = buffer.number(_BUFFER.offset, UINT64), buffer.number(_BUFFER.size, UINT64)
    if offset <= 1:
        return buffer.span(_BUFFER.data)
    buffer.file.check(offset, size)
    return offset, size


def _shape(sizes: tuple[int, ...], signature: tuple[int, ...], kind: DimKind) -> Shape:
    signature = signature if len(signature) == len(sizes) else sizes
    return tuple(
        size if min(size, stated) >= 0 else Dim("?", kind, size if size >= 0 else None)
        for size, stated in zip(sizes, signature, strict=True)
    )


def _with_names(shape: Shape, group: int) -> Shape:
    usual = {2: ("sequence",), 3: ("sequence", "features"), 4: ("height", "width", "channels")}
    others = usual.get(len(shape)) or [f"axis{axis}" for axis in range(1, len(shape))]
    names = ["batch", *(f"{name}_{group + 1}" if group else name for name in others)]
    return tuple(
        replace(dim, name=name) if isinstance(dim, Dim) else dim
        for dim, name in zip(shape, names, strict=True)
    )


def _quantization(table: Table | None) -> Quantization | None:
    if table is None:
        return None
    if details := table.number(_QUANTIZATION.details_type, _UINT8):
        return Quantization((), (), granularity="blockwise" if details == _BLOCKWISE else "unknown")
    if not (scales := table.numbers(_QUANTIZATION.scale, "f")):
        return None
    return Quantization(
        scales,
        table.numbers(_QUANTIZATION.zero_point, "q"),
        table.number(_QUANTIZATION.axis, INT32),
        "per-channel" if len(scales) > 1 else "per-tensor",
    )


def _options(operator: Table) -> tuple[dict[str, Any], frozenset[str]]:
    """An operator's builtin options, and the names of those that the file states."""
    for union, kind, slot in (
        (tflite.BuiltinOptions, _OPERATOR.options_type, _OPERATOR.options),
        (tflite.BuiltinOptions2, _OPERATOR.options_2_type, _OPERATOR.options_2),
    ):
        name = enum_names(union).get(operator.number(kind, _UINT8), "NONE")
        if name != "NONE" and (table := operator.table(slot)):
            fields = list(_fields(name, table))
            return {key: value for key, value, _ in fields}, frozenset(
                key for key, _, stated in fields if stated
            )
    return {}, frozenset()


def _transpose_conv_params(operator: Table) -> dict[str, Any]:
    """MediaPipe stores the runtime's own struct, whose enum starts with an unknown padding."""
    raw = bytes(operator.numbers(_OPERATOR.custom_options, "B")[:12])
    padding, width, height = struct.unpack("<3i", raw.ljust(12, b"\0"))
    if padding not in (1, 2):
        return {}
    return {"padding": "SAME" if padding == 1 else "VALID", "stride_w": width, "stride_h": height}


def _fields(name: str, table: Table) -> Iterator[tuple[str, Any, bool]]:
    options = getattr(tflite, name)()
    options._tab = accessors = Accessors(table)
    for key, accessor, is_vector in option_fields(name):
        get = getattr(options, accessor)
        value: Any
        if is_vector:
            length = getattr(options, f"{accessor}Length")()
            if length > _MAX_OPTION_LENGTH:
                continue
            value = tuple(map(get, range(length)))
        elif isinstance(value := get(), bytes):
            value = value.decode(errors="replace")
        elif key in OPTION_ENUMS:
            value = enum_names(OPTION_ENUMS[key]).get(value, str(value))
        if value is not None:
            yield key, value, accessors.found


def _binding(op: str, inputs: Sequence[Value]) -> Binding:
    if not inputs or op.startswith(_NEVER_CONSTANT):
        return "runtime"
    if op in ("SHAPE", "RANK"):
        return "dynamic-shapes" if op == "SHAPE" and inputs[0].static_shape is None else "shapes"
    return computed_from(inputs)


def _dimension_kind(op: str, inputs: Sequence[Value]) -> DimKind:
    """Why the outputs of this node would have a dynamic dimension."""
    kinds = {dim.kind for value in inputs for dim in value.shape or () if isinstance(dim, Dim)}
    if op in _DATA_DEPENDENT or "data" in kinds:
        return "data"
    return "input" if kinds or any(value.binding == "dynamic-shapes" for value in inputs) else "data"


def _layer(op: str, name: str, inputs: Sequence[Value]) -> str | None:
    """The Keras layer, from tensor names such as `model/relu/Relu;model/conv/convolution`.

    A fused node is named after all that went into it, even other layers that share a constant with it, and a
    model's outputs are renamed. So the name of a node's weights is the surer guide.
    """
    steps = name.split(";")
    if op in _WEIGHTED_STEPS and len(inputs) > 1 and inputs[1].binding != "runtime":
        weights = inputs[1].name.split(";")
        if op == "CONV_2D" and re.fullmatch(r"convolution\d*", weights[0]):
            # Keras compiles a grouped convolution apart, which loses its name. Any name left is that of the
            # activation, and that may be another layer.
            return None
        steps = [*filter(_WEIGHTED_STEPS[op].search, reversed(steps + weights)), *steps, *weights]
    for step in steps:
        if path := re.sub(r"(/[^/]+)?/(ReadVariableOp|read\b).*|/[^/]*$", "", step, count=1).split("/")[1:]:
            return ".".join(path)
    return None
