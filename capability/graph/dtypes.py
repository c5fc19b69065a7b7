"""The names of element types, the same for every format."""

import re

FLOATS = frozenset({"float16", "bfloat16", "float32", "float64"})
INTEGERS = frozenset({"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"})

#: The types that numpy holds natively.
NUMPY = (FLOATS - {"bfloat16"}) | INTEGERS | {"bool", "complex64", "complex128"}

NARROW = frozenset(
    {"int2", "uint2", "int4", "uint4", "float4e2m1", "float6e2m3", "float6e3m2"}
    | {"float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float8e8m0"}
)

#: Values that are not tensors of numbers.
OPAQUE = frozenset({"string", "sequence", "optional", "map", "resource", "variant"})

ALL = NUMPY | FLOATS | NARROW | OPAQUE

#: The width of an element, which is the first number in a type's name.
BITS = {name: int(re.findall(r"\d+", name)[0]) for name in ALL - OPAQUE - {"bool"}} | {"bool": 8}
#: The floats that can hold more than fp16 can.
WIDE_FLOATS = frozenset({"float32", "float64", "bfloat16"})
FP16_MAX = 65504.0
#: What quantizing turns floats into.
CODES = frozenset({"int8", "uint8", "int16", "uint16"})
