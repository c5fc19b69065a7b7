"""Works an ONNX graph's shapes out again under a toolchain's assumptions, to find where they stop fitting."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import onnx

from capability.formats.onnx.forms import form_of
from capability.formats.onnx.inference import Inference
from capability.formats.onnx.protos import attribute_proto
from capability.formats.onnx.schemas import find_schema
from capability.formats.onnx.types import Type
from capability.graph.constant import Constant
from capability.graph.model import Graph, Node, Value

Inputs = Sequence[Value | None]


class Mismatch(NamedTuple):
    node: Node
    """Where the shapes no longer fit."""
    misread: frozenset[Node]
    """The misread nodes that its inputs follow from, or itself."""


def mismatches(
    graph: Graph,
    *,
    resized: Mapping[Value, Value] | None = None,
    read_at: Callable[[Node], int | None] = lambda node: None,
    adapt: Callable[[Node, Inputs], Inputs] = lambda node, inputs: inputs,
    takes_empty: bool = True,
) -> Iterator[Mismatch]:
    """`resized` replaces inputs of the graph, `read_at` gives the older opset at which a node is read, and
    `adapt` may change the inputs of a node that the change reaches. Without `takes_empty`, a result that
    loses all its elements is a mismatch too.

    Only the main graph's static shapes are followed. After a mismatch, or where a shape cannot be worked
    out, the file's own shapes take over again.
    """
    inference = Inference()
    changed: dict[Value | None, Value] = dict((resized or {}).items())
    blamed: dict[Value | None, frozenset[Node]] = {}
    for node in graph.nodes:
        older = read_at(node)
        if (older is None and not any(value in changed for value in node.inputs)) or node.bodies:
            continue
        schema = find_schema(node.op, older or node.version, node.domain)
        inputs = [changed.get(value, value) for value in node.inputs]
        if schema is None or any(value and value.static_shape is None for value in inputs):
            continue
        given = adapt(node, inputs[: schema.max_inputs])
        stated = {name: node.attrs[name] for name in node.explicit if name in schema.attributes}
        proto = _proto(node, given, stated, schema.definition)
        opsets = {**graph.opsets, node.domain: older or node.version}
        names, form = proto.output[:], form_of(node.op, node.domain, older or node.version, stated)
        declared = {name: Type(x.dtype if x else None) for name, x in zip(names, node.outputs, strict=True)}
        outputs, complaint = inference.outputs(proto, form, given, names, declared.__getitem__, opsets)
        misread = frozenset([node] if older else []).union(*(blamed.get(value, ()) for value in node.inputs))
        emptied = not takes_empty and any(value and 0 in (value.shape or ()) for value in outputs)
        if complaint or emptied or not _fits(node, given, outputs):
            yield Mismatch(node, misread)
            continue
        for before, after in zip(node.outputs, outputs, strict=True):
            if before and after and after.static_shape is not None and _differs(before, after):
                changed[before], blamed[before] = after, misread


def _proto(
    node: Node, inputs: Inputs, stated: Mapping[str, object], definition: onnx.defs.OpSchema
) -> onnx.NodeProto:
    proto = onnx.NodeProto(
        op_type=node.op,
        input=[f"in{position}" if value else "" for position, value in enumerate(inputs)],
        output=[f"out{position}" if value else "" for position, value in enumerate(node.outputs)],
        domain=node.domain,
    )
    for name, value in stated.items():
        if isinstance(value, Constant):
            value = value.array
        if value is not None:
            kind: Any = definition.attributes[name].type
            proto.attribute.append(attribute_proto(name, value, int(kind)))
    return proto


def _differs(before: Value, after: Value) -> bool:
    if before.shape != after.shape:
        return True
    if before.binding != "shapes" or before.array is None or after.array is None:
        return False
    return bool((before.array != after.array).any())


def _fits(node: Node, inputs: Inputs, outputs: Inputs) -> bool:
    """The checks that onnx's inference leaves out."""
    data, second, *_ = *(value.static_shape if value else None for value in inputs), None, None
    if data is None or second is None:
        return True
    if node.op == "Reshape":
        result = outputs[0].static_shape if outputs[0] else None
        return result is None or math.prod(result) == math.prod(data)
    if node.op == "Conv":
        return len(data) == len(second) > 2 and data[1] == second[1] * node.attrs.get("group", 1)
    if node.op == "ConvTranspose":
        return len(data) == len(second) > 2 and data[1] == second[0]
    if node.op in ("BatchNormalization", "InstanceNormalization"):
        return data[1:2] == second
    if node.op == "Gemm" and len(data) == len(second) == 2:
        return data[0 if node.attrs.get("transA") else 1] == second[1 if node.attrs.get("transB") else 0]
    return True
