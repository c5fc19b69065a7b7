"""ONNX messages for the Graph's types and attributes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from capability.formats.onnx.tensors import DTYPE_CODES
from capability.graph.model import Shape

_FIELDS = {"INT": "i", "FLOAT": "f", "STRING": "s", "TENSOR": "t"}


def type_proto(dtype: str, shape: Shape | None) -> onnx.TypeProto:
    sizes = None if shape is None else [size if isinstance(size, int) else size.name for size in shape]
    return onnx.helper.make_tensor_type_proto(DTYPE_CODES[dtype], sizes)


def attribute_proto(name: str, value: Any, kind: int) -> onnx.AttributeProto:
    """`kind` is the AttributeType that the operator's schema gives it."""

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            return onnx.numpy_helper.from_array(item)
        return item.encode() if isinstance(item, str) else int(item) if isinstance(item, bool) else item

    kind_name = onnx.AttributeProto.AttributeType.Name(kind)
    if kind_name in _FIELDS:
        stated = {_FIELDS[kind_name]: plain(value)}
    elif kind_name.removesuffix("S") in _FIELDS:
        stated = {kind_name.lower(): list(map(plain, value))}
    else:
        return onnx.helper.make_attribute(name, value)
    return onnx.AttributeProto(name=name, type=kind_name, **stated)


def with_arguments(proto: onnx.NodeProto, arguments: Mapping[str, onnx.AttributeProto]) -> onnx.NodeProto:
    """A node of a function, with the attributes that it takes from the call."""
    if not any(attribute.ref_attr_name for attribute in proto.attribute):
        return proto
    node = onnx.NodeProto()
    node.CopyFrom(proto)
    del node.attribute[:]
    for attribute in proto.attribute:
        actual = arguments.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
        if actual is not None:
            node.attribute.append(actual)
            node.attribute[-1].name = attribute.name
    return node
