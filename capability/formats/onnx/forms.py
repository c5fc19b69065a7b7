"""What an ONNX node says apart from its tensors. The nodes of repeated layers share one `Form`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from msgspec import Struct

from capability.formats.onnx.schemas import Schema, find_schema, plain_attribute
from capability.formats.onnx.tensors import TensorStore, constant_of, sparse_constant
from capability.graph.constant import Constant

NEWEST_OPSET = onnx.defs.onnx_opset_version()

#: onnxruntime's optimizer wrote this into the standard domain before the standard had it.
_EARLY_OPERATORS = frozenset({"LayerNormalization"})
_MOST_SHARED_BYTES = 256


class Form(Struct, frozen=True, eq=False):
    op: str
    domain: str
    version: int | None
    """None if the model imports no opset of its domain."""
    schema: Schema | None
    attrs: Mapping[str, Any]
    """With defaults filled in."""
    explicit: frozenset[str]
    key: Hashable
    """What of it the outputs' types depend on."""
    graphs: Sequence[tuple[str, onnx.GraphProto]] = ()
    constant: Constant | None = None
    """What a Constant node holds."""

    @property
    def fault(self) -> str | None:
        if self.schema or self.domain:
            return None
        if self.version is None:
            return "is a standard operator, but the model imports no standard opset"
        is_newer = self.op not in _EARLY_OPERATORS and find_schema(self.op, NEWEST_OPSET)
        return f"does not exist at opset {self.version}" if is_newer else None


def form_of(
    op: str,
    domain: str,
    version: int | None,
    stated: Mapping[str, Any],
    graphs: Sequence[tuple[str, onnx.GraphProto]] = (),
) -> Form:
    schema = find_schema(op, version, domain) if version else None
    attrs = {**schema.defaults, **stated} if schema else stated
    plain = tuple((k, (v.dtype, v.shape) if isinstance(v, Constant) else v) for k, v in attrs.items())
    constant = _held(stated) if op == "Constant" and not domain else None
    key = schema or (domain, op), plain
    return Form(op, domain, version, schema, attrs, frozenset(stated), key, graphs, constant)


class Forms:
    """Those of one model."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Form] = {}

    def of(self, node: onnx.NodeProto, opsets: Mapping[str, int], tensors: TensorStore) -> Form:
        op, domain, attributes = node.op_type, node.domain, node.attribute[:]
        domain = "" if domain == "ai.onnx" else str(domain)
        version = opsets.get(domain)
        written = tuple(map(onnx.AttributeProto.SerializeToString, attributes)) if attributes else ()
        if form := self._known.get(key := (op, domain, version, written)):
            return form
        schema = find_schema(str(op), version, domain) if version else None
        stated, graphs = _attributes(node, schema.types if schema else {}, tensors)
        form = form_of(str(op), domain, version, stated, graphs)
        # The store must hear of each tensor that is damaged or lies elsewhere.
        is_whole = all(isinstance(x.stored, np.ndarray) for x in stated.values() if isinstance(x, Constant))
        if is_whole and not graphs and sum(map(len, written)) <= _MOST_SHARED_BYTES:
            self._known[key] = form
        return form


def _attributes(
    node: onnx.NodeProto, types: Mapping[str, int], tensors: TensorStore
) -> tuple[dict[str, Any], list[tuple[str, onnx.GraphProto]]]:
    stated: dict[str, Any] = {}
    graphs: list[tuple[str, onnx.GraphProto]] = []
    for attribute in node.attribute:
        name = str(attribute.name)
        if types.get(name, attribute.type) != attribute.type:
            # Inference reports it, and nothing after that could use it.
            continue
        if attribute.type == attribute.TENSOR:
            stated[name] = tensors.constant(attribute.t, str(node.name or node.op_type), in_node=True)
        elif attribute.type == attribute.SPARSE_TENSOR:
            stated[name] = sparse_constant(attribute.sparse_tensor)
        elif attribute.type == attribute.GRAPH:
            graphs.append((name, attribute.g))
        else:
            stated[name] = plain_attribute(attribute)
    return stated, sorted(graphs, key=lambda pair: pair[0] != "then_branch")


def _held(attrs: Mapping[str, Any]) -> Constant:
    for name, value in attrs.items():
        if isinstance(value, Constant):
            return value
        if name in ("value_string", "value_strings"):
            return Constant("string", (len(value),) if isinstance(value, tuple) else (), None)
        if name.startswith(("value_int", "value_float")) and value is not None:
            array = np.array(value)
            if array.dtype.kind in "if":
                return constant_of(array.astype(np.int64 if "int" in name else np.float32))
    return Constant("", (), None)
