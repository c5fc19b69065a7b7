"""Asks onnx for one node's output types, and whether the node is valid."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import onnx

from capability.formats.onnx.protos import type_proto
from capability.formats.onnx.schemas import Schema, find_schema
from capability.formats.onnx.tensors import dtype_name
from capability.graph.model import Value

_CONTAINERS = {"sequence_type": "sequence", "optional_type": "optional", "map_type": "map"}
_LONGEST_SIZING_INPUT = 1024

#: Common, and the same at opset 16, where they gained an inference function of their own.
_INFERRED_FROM_16 = ("GreaterOrEqual", "LessOrEqual")

ERRORS = (
    onnx.shape_inference.InferenceError,
    onnx.checker.ValidationError,
    RuntimeError,
    ValueError,
    LookupError,
)


class Type(NamedTuple):
    dtype: str | None = None
    dims: tuple[int | str | None, ...] | None = None
    container: onnx.TypeProto | None = None
    """The whole type of a sequence, optional or map."""


def type_of(proto: onnx.TypeProto) -> Type:
    kind = proto.WhichOneof("value")
    if kind in _CONTAINERS:
        return Type(_CONTAINERS[kind], None, proto)
    if kind not in ("tensor_type", "sparse_tensor_type"):
        return Type()
    tensor = getattr(proto, kind)
    if not tensor.HasField("shape"):
        return Type(dtype_name(tensor.elem_type))
    dims = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else str(dim.dim_param) or None
        for dim in tensor.shape.dim
    )
    return Type(dtype_name(tensor.elem_type), dims)


def without_sizes(container: onnx.TypeProto) -> onnx.TypeProto:
    """A sequence or an optional whose tensors keep only their type and rank."""
    inner = bare = onnx.TypeProto()
    bare.CopyFrom(container)
    while (kind := inner.WhichOneof("value")) in ("sequence_type", "optional_type"):
        inner = getattr(inner, kind).elem_type
    for dim in inner.tensor_type.shape.dim:
        dim.Clear()
    return bare


@lru_cache(maxsize=16)
def _imports(opsets: tuple[tuple[str, int], ...]) -> list[onnx.OperatorSetIdProto]:
    return [onnx.OperatorSetIdProto(domain=domain, version=version) for domain, version in opsets]


_type_proto = lru_cache(maxsize=4096)(type_proto)


def infer_types(
    node: onnx.NodeProto,
    schema: Schema,
    inputs: Sequence[Value | None],
    containers: Mapping[Value, onnx.TypeProto],
    sizing: Sequence[int],
    opsets: Mapping[str, int],
) -> list[Type]:
    """Raises one of ERRORS for a node that breaks its operator's definition."""
    types: dict[str, onnx.TypeProto] = {}
    data: dict[str, onnx.TensorProto] = {}
    for position, (name, value) in enumerate(zip(node.input, inputs, strict=True)):
        if value is None:
            continue
        types[name] = containers.get(value) or _type_proto(value.dtype or "", value.shape)
        if node.op_type == "STFT" and position == 0 and value.shape is not None and len(value.shape) == 2:
            # torch leaves out a real signal's last dimension of 1, and the runtimes take it so.
            types[name] = type_proto(value.dtype or "", (*value.shape, 1))
        if position in sizing and value.array is not None and value.array.size <= _LONGEST_SIZING_INPUT:
            data[name] = onnx.numpy_helper.from_array(value.array, name)
    imports = _imports(tuple(opsets.items()))
    found = onnx.shape_inference.infer_node_outputs(
        schema.definition, node, types, data, opset_imports=imports
    )
    if not schema.definition.has_type_and_shape_inference_function:
        if (
            node.op_type in _INFERRED_FROM_16
            and schema.since < 16
            and (later := find_schema(node.op_type, 16))
        ):
            return infer_types(node, later, inputs, containers, sizing, opsets)
        # An operator that is defined as a function is inferred through its body, which takes a whole model.
        graph = onnx.GraphProto(
            node=[node], input=[onnx.ValueInfoProto(name=n, type=t) for n, t in types.items()]
        )
        model = onnx.ModelProto(graph=graph, opset_import=imports, ir_version=onnx.IR_VERSION)
        found = {info.name: info.type for info in onnx.shape_inference.infer_shapes(model).graph.value_info}
    return [type_of(found[name]) if name in found else Type() for name in node.output]


def plain_message(error: Exception) -> str:
    text = re.sub(
        r"\[\w+Error\]|==> Context:.*|Node\(.*?\) with schema\(.*?\)", "", str(error), flags=re.DOTALL
    )
    return " ".join(text.split()).rstrip(".")[:200]
