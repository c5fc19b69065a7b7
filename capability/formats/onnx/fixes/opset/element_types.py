"""The element types that an operator lacks at an opset, and wider ones that can carry them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from capability.fixes.interface import Refusal
from capability.formats.onnx.fixes import protos
from capability.formats.onnx.fixes.builder import Builder
from capability.graph import dtypes
from capability.graph.model import Node, Value

#: Types that hold every value of another, for an operator that did not have that one yet.
_WIDER = {
    **dict.fromkeys(("bool", "int8", "uint8", "int16", "uint16"), ("int32", "float32")),
    **dict.fromkeys(("float16", "bfloat16"), ("float32",)),
    "int32": ("int64",),
}


def _allowed(op: str, opset: int, formals: str, position: int) -> tuple[str, Sequence[str]]:
    """The name of an input's or output's type parameter, and the types that it may stand for."""
    schema: Any = protos.schema_at(op, opset)
    formal = protos.parameter(getattr(schema, formals), position)
    return formal.type_str, formal.types


def lacking_types(node: Node, opset: int) -> dict[str, tuple[str, Sequence[str]]]:
    """By type parameter: the node's type that the opset does not allow, and those that it does."""
    schema: Any = protos.schema_at(node.op, opset)
    lacking = {}
    for formals, tensors in (("inputs", node.inputs[: schema.max_input]), ("outputs", node.outputs)):
        for position, value in enumerate(tensors):
            if (
                value is not None
                and value.dtype is not None
                and value.dtype not in dtypes.OPAQUE - {"string"}
            ):
                name, types = _allowed(node.op, opset, formals, position)
                if protos.type_string(value.dtype) not in types:
                    lacking[name] = value.dtype, types
    return lacking


def on_wider_types(node: Node, b: Builder) -> Node:
    """The node on wider tensors, which it casts its inputs to; the same node if its types will do."""
    lacking = lacking_types(node, b.opset)
    if not lacking:
        return node
    carriers = {}
    castable = _allowed("Cast", b.opset, "inputs", 0)[1]
    for name, (dtype, types) in lacking.items():
        wider = [each for each in _WIDER.get(dtype, ()) if protos.type_string(each) in types]
        if not wider or protos.type_string(dtype) not in castable or "uantize" in node.op:
            raise Refusal(f"it does not take {dtype} there")
        carriers[name] = wider[0]
    schema: Any = protos.schema_at(node.op, b.opset)

    def widen(value: Value | None, formals: str, position: int) -> Value | None:
        if value is None or (formals == "inputs" and position >= schema.max_input):
            return value
        carrier = carriers.get(_allowed(node.op, b.opset, formals, position)[0])
        if carrier is None:
            return value
        return Value(
            b.name(b.cast(value, value.dtype, carrier)) if formals == "inputs" else value.name,
            carrier,
            value.shape,
        )

    return replace(
        node,
        inputs=tuple(widen(value, "inputs", position) for position, value in enumerate(node.inputs)),
        outputs=tuple(widen(value, "outputs", position) for position, value in enumerate(node.outputs)),
    )
