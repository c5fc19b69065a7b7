"""ONNX's operator definitions, in the plain form that the readers and checks need."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

from msgspec import Struct


class Schema(Struct, frozen=True, eq=False):
    since: int
    inputs: tuple[str, ...]
    max_inputs: int
    attributes: frozenset[str]
    types: Mapping[str, int]
    """Of the attributes, as an `AttributeProto` states them."""
    defaults: Mapping[str, Any]
    definition: Any
    """The `onnx.defs.OpSchema`."""


def plain_attribute(proto: Any) -> Any:
    """A number, a string or a tuple of them; None for a tensor, a graph or a type."""
    kind = proto.type
    if kind == proto.INT:
        return proto.i
    if kind == proto.INTS:
        return tuple(proto.ints)
    if kind == proto.FLOAT:
        return _shortest(proto.f)
    if kind == proto.FLOATS:
        return tuple(proto.floats)
    if kind == proto.STRING:
        return proto.s.decode(errors="replace")
    if kind == proto.STRINGS:
        return tuple(text.decode(errors="replace") for text in proto.strings)
    return None


@cache
def _shortest(number: float) -> float:
    """The shortest decimal that gives this float32, so that 0.2 in a file equals 0.2 in a target."""
    import numpy as np

    return float(str(np.float32(number)))


@cache
def find_schema(op: str, opset: int, domain: str = "") -> Schema | None:
    from onnx import defs

    try:
        definition = defs.get_schema(op, opset, domain)
    except (defs.SchemaError, TypeError):
        return None
    attributes: dict[str, Any] = definition.attributes
    defaults = {name: plain_attribute(attribute.default_value) for name, attribute in attributes.items()}
    return Schema(
        since=definition.since_version,
        inputs=tuple(formal.name for formal in definition.inputs),
        max_inputs=definition.max_input,
        attributes=frozenset(attributes),
        types={name: attribute.type.value for name, attribute in attributes.items()},
        defaults={name: value for name, value in defaults.items() if value is not None},
        definition=definition,
    )
