"""Between the Graph's names for things and ONNX's protocol buffers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto, defs, helper

from capability.fixes.interface import Refusal
from capability.formats.onnx.protos import attribute_proto, type_proto
from capability.formats.onnx.tensors import DTYPE_NAMES
from capability.graph import dtypes
from capability.graph.constant import Constant
from capability.graph.model import Node, Value

_ONNX_NAMES = {"float32": "float", "float64": "double"}


def type_code(dtype: str | None) -> int:
    name = _ONNX_NAMES.get(dtype or "", dtype or "").upper()
    if not hasattr(TensorProto, name):
        raise Refusal("the type of a tensor is not known")
    return int(getattr(TensorProto, name))


def numpy_type(dtype: str | None) -> np.dtype[Any]:
    return np.dtype(dtype if dtype in dtypes.NUMPY else helper.tensor_dtype_to_np_dtype(type_code(dtype)))


def type_string(dtype: str) -> str:
    """As in an operator's schema."""
    return f"tensor({_ONNX_NAMES.get(dtype, dtype)})"


def value_info(value: Value) -> onnx.ValueInfoProto:
    dtype = DTYPE_NAMES[type_code(value.dtype)]
    return onnx.ValueInfoProto(name=value.name, type=type_proto(dtype, value.shape))


def newest_opset() -> int:
    return int(defs.onnx_opset_version())


@cache
def schema_at(op: str, opset: int) -> defs.OpSchema | None:
    try:
        schema = defs.get_schema(op, opset)
    except defs.SchemaError:
        return None
    return None if schema.deprecated else schema


def parameter(formals: Sequence[Any], position: int) -> Any:
    """The formal input or output at a position. The last one may be variadic."""
    return formals[min(position, len(formals) - 1)]


def make_node(
    op: str, inputs: Sequence[str], outputs: Sequence[str], attrs: Mapping[str, Any], opset: int
) -> NodeProto:
    """A standard node, with each attribute in the type that its schema gives it."""
    schema = schema_at(op, opset)
    if schema is None:
        raise Refusal(f"opset {opset} has no {op}")
    inputs = list(inputs)
    while inputs and not inputs[-1]:
        inputs.pop()
    if not schema.min_input <= len(inputs) <= schema.max_input:
        raise Refusal(f"{op} does not take {len(inputs)} inputs at opset {opset}")
    node = NodeProto(op_type=op, input=inputs, output=outputs)
    for name, value in attrs.items():
        if value is None:
            continue
        if name not in schema.attributes:
            raise Refusal(f"{op} has no attribute {name} at opset {opset}")
        attribute: Any = schema.attributes[name]
        kind = int(attribute.type)
        if isinstance(value, Constant):
            if value.array is None:
                raise Refusal(f"the attribute {name} cannot be read")
            value = value.array.astype(numpy_type(value.dtype))
        elif kind == onnx.AttributeProto.FLOAT:
            value = float(value)
        node.attribute.append(attribute_proto(name, value, kind))
    return node


def stated_attrs(node: Node) -> dict[str, Any]:
    return {name: value for name, value in node.attrs.items() if name in node.explicit}


def names(values: Sequence[Value | None]) -> list[str]:
    return [value.name if value else "" for value in values]


def bodies(node: NodeProto) -> list[GraphProto]:
    """In the Graph's order, which has an If's `then` branch first."""
    ordered = sorted(node.attribute, key=lambda attribute: attribute.name != "then_branch")
    return [graph for a in ordered for graph in ([a.g] if a.HasField("g") else a.graphs)]


def all_graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for body in bodies(node):
            yield from all_graphs(body)


def all_nodes(graph: GraphProto) -> Iterator[NodeProto]:
    for each in all_graphs(graph):
        yield from each.node


def attribute_tensors(node: NodeProto) -> Iterator[TensorProto]:
    for attribute in node.attribute:
        if attribute.HasField("t"):
            yield attribute.t
        yield from attribute.tensors


def names_read(node: NodeProto) -> Iterator[str]:
    """A node's inputs, and whatever its bodies read."""
    yield from node.input
    for body in bodies(node):
        yield from (output.name for output in body.output)
        for inner in body.node:
            yield from names_read(inner)


def keep_only(field: Any, wanted: Sequence[bool]) -> None:
    """Filters a repeated field in place, so that the messages which stay are not copied."""
    for position in reversed(range(len(wanted))):
        if not wanted[position]:
            del field[position]
