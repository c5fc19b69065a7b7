"""The part of TensorFlow's `graph.proto` that is read, and a node's attributes as plain values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from capability.graph import dtypes
from capability.graph.constant import SMALL, ByteSpan, Constant
from capability.graph.model import Shape
from capability.graph.protobuf.schema import ProtoMessage, ProtoSchema
from capability.graph.sizes import DYNAMIC
from capability.graph.source import Source

_TYPES = """INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32
    BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64""".split()
_RENAMED = {"float": "float32", "double": "float64", "half": "float16"}
#: A reference to a variable of some type has that type's number plus this.
_REFERENCE = 100

SCHEMA = ProtoSchema.of(
    {
        "Graph": "node=1:Node",
        "Node": "name=1:string op=2:string input=3:string attr=5:Entry",
        "Entry": "key=1:string value=2:Attribute",
        "Attribute": """list=1:List s=2:string i=3:int f=4:float b=5:bool type=6:Type shape=7:Shape
            tensor=8:Tensor""",
        "List": "s=2:string i=3:int f=4:float b=5:bool type=6:Type shape=7:Shape",
        "Shape": "dim=2:Dim unknown_rank=3:bool",
        "Dim": "size=1:int",
        "Tensor": """dtype=1:Type tensor_shape=2:Shape tensor_content=4:bytes float_val=5:float
            double_val=6:double int_val=7:int int64_val=10:int bool_val=11:bool half_val=13:int""",
    },
    {"Type": " ".join(f"DT_{name}" for name in _TYPES)},
)

_VALUE_FIELDS = ("float_val", "double_val", "int_val", "int64_val", "bool_val", "half_val")
_MAX_RANK = 32


def dtype_name(code: str) -> str | None:
    if code.isdigit() and 0 <= int(code) - _REFERENCE < len(_TYPES):
        code = _TYPES[int(code) - _REFERENCE]
    name = code.removeprefix("DT_").removesuffix("_REF").lower().removeprefix("q")
    name = _RENAMED.get(name, name)
    return name if name in dtypes.ALL else None


def read_shape(shape: ProtoMessage) -> Shape | None:
    sizes = (dim.one("size", 0) for dim in shape.all("dim"))
    return None if shape.one("unknown_rank") else tuple(size if size >= 0 else DYNAMIC for size in sizes)


def plain_value(attribute: ProtoMessage) -> Any:
    """A number, a string, a type's name or a tuple of them. None for a shape, a tensor or a function."""
    holder = attribute.one("list") or attribute
    values = [value for name in ("s", "i", "f", "b") for value in holder.all(name)]
    values += (dtype_name(code) or code for code in holder.all("type"))
    if holder is not attribute:
        return None if holder.all("shape") else tuple(values)
    return values[-1] if values else None


def stated_values(tensor: ProtoMessage) -> int:
    """How many of its elements the file spells out. TensorFlow repeats the last, or takes 0, for the rest."""
    if any(tensor.bulk(name) for name in ("tensor_content", *_VALUE_FIELDS)) or tensor.one("tensor_content"):
        return math.prod(_sizes(tensor))
    return sum(len(tensor.all(name)) for name in _VALUE_FIELDS)


def _sizes(tensor: ProtoMessage) -> tuple[int, ...]:
    return tuple(
        size if isinstance(size, int) else 0 for size in read_shape(tensor.child("tensor_shape")) or ()
    )


def constant_of(tensor: ProtoMessage, source: Source) -> Constant:
    dtype, shape = dtype_name(tensor.one("dtype", "")) or "unknown", _sizes(tensor)
    for name in ("tensor_content", "float_val", "double_val"):
        if (bulk := tensor.bulk(name)) and bulk.offset is not None:
            return Constant(dtype, shape, ByteSpan(source, bulk.offset, bulk.length))
    if content := tensor.one("tensor_content"):
        return Constant(dtype, shape, ByteSpan(Source(content=content), 0, len(content)))
    count = math.prod(shape)
    values = [value for name in _VALUE_FIELDS for value in tensor.all(name)]
    # Half floats are kept as their bits.
    readable = dtype in dtypes.NUMPY - {"float16"} and len(values) == stated_values(tensor)
    if not readable or not 0 < count <= SMALL or len(shape) > _MAX_RANK:
        return Constant(dtype, shape, None)
    filled = (values + (values[-1:] or [0]) * count)[:count]
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            return Constant(dtype, shape, np.array(filled).astype(dtype).reshape(shape))
    except OverflowError:
        return Constant(dtype, shape, None)
