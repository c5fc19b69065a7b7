"""An operator replaced by the function with which ONNX itself defines it.

The result is in the forms of the node's own opset, and often works out shapes at run time, so this is the
last resort.

Conditions: the operator has such a function, and it has no subgraphs.
"""

from __future__ import annotations

from typing import Any

import onnx
from onnx import FunctionProto, NodeProto

from capability.fixes.interface import Refusal
from capability.formats.onnx.fixes import protos
from capability.formats.onnx.fixes.builder import Builder, Built
from capability.formats.onnx.protos import with_arguments
from capability.graph.model import Node


def exists(node: Node) -> bool:
    schema: Any = None if node.domain or node.bodies else protos.schema_at(node.op, node.version)
    versions = schema and [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions]
    return any(version <= node.version for version in versions or ())


def expand(node: Node, b: Builder) -> Built:
    call = protos.make_node(
        node.op, protos.names(node.inputs), protos.names(node.outputs), node.attrs, node.version
    )
    function = FunctionProto.FromString(_function(node, call))
    if any(protos.bodies(inner) for inner in function.node):
        raise Refusal("its definition has subgraphs")
    given = {attribute.name: attribute for attribute in call.attribute}
    scope = {formal: b.name(value) for formal, value in zip(function.input, node.inputs, strict=False)}
    b.splice([with_arguments(inner, given) for inner in function.node], scope)
    return [scope.get(formal) for formal in function.output]


def _function(node: Node, call: NodeProto) -> bytes:
    schema: Any = protos.schema_at(node.op, node.version)
    if fixed := [version for version in schema.function_opset_versions if version <= node.version]:
        return bytes(schema.get_function_with_opset_version(max(fixed)))
    versions = [each for each in schema.context_dependent_function_opset_versions if each <= node.version]
    types = [protos.value_info(value).type if value else onnx.TypeProto() for value in node.inputs]
    try:
        built = versions and schema.get_context_dependent_function_with_opset_version(
            max(versions), call.SerializeToString(), [each.SerializeToString() for each in types]
        )
    except (RuntimeError, ValueError, onnx.shape_inference.InferenceError) as error:
        raise Refusal(f"its definition does not cover it: {error}") from error
    if not built:
        raise Refusal("nothing simpler is known to stand in for it")
    return bytes(built)
