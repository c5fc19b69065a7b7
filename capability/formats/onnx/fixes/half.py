"""Runs a float32 model as an fp16 device would, by rounding every tensor to fp16.

CPU runtimes compute most fp16 operators in float32 and skip the rounding between them, which hides the very
overflows that matter here. Sums inside one operator stay in float32, as they do on most devices.
A quantized model gets the range of fp16 but not its rounding, which would tip values into the next step and
drown what is looked for.
"""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from onnx import NodeProto, TensorProto, helper

from capability.fixes.backends import rounded_path
from capability.formats.onnx.fixes.editor import Editor, set_nodes
from capability.graph.model import Graph, Node, Value

#: Inputs that ONNX keeps in float32 whatever the model's precision, and that only steer the operator.
_SETTINGS = {"Resize": (1, 2), "Upsample": (1,), "QuantizeLinear": (1,), "DequantizeLinear": (1,)}


def rounded_copy(path: Path, exact: Collection[str]) -> Path:
    copy = rounded_path(path, exact)
    if copy.exists():
        return copy
    editor = Editor.open(path)
    quantized = any(node.op in ("QuantizeLinear", "DynamicQuantizeLinear") for node in editor.graph.nodes)
    for graph, nodes in editor.scopes():
        by_index = {
            node.index: node
            for node in nodes
            if not (
                rescales_integers(editor.graph, node) or ((result := node.output()) and result.name in exact)
            )
        }
        rounded: dict[str, str] = {}
        ordered: list[NodeProto] = []
        for index, proto in enumerate(graph.node):
            for position, value in enumerate(by_index[index].inputs if index in by_index else ()):
                if value is None or value.dtype != "float32" or position in _SETTINGS.get(proto.op_type, ()):
                    continue
                if value.name not in rounded:
                    ordered += _in_fp16(editor, value.name, range_only=quantized)
                    rounded[value.name] = ordered[-1].output[0]
                proto.input[position] = rounded[value.name]
            ordered.append(proto)
        set_nodes(graph, ordered)
    copy.write_bytes(editor.model.SerializeToString())
    return copy


def _in_fp16(editor: Editor, name: str, *, range_only: bool) -> list[NodeProto]:
    narrow, rounded, beyond, limited = (
        editor.free_name(f"{name}_{step}") for step in ("fp16", "rounded", "beyond", "limited")
    )
    nodes = [
        helper.make_node("Cast", [name], [narrow], to=TensorProto.FLOAT16),
        helper.make_node("Cast", [narrow], [rounded], to=TensorProto.FLOAT),
    ]
    if range_only:
        nodes += [
            helper.make_node("IsInf", [rounded], [beyond]),
            helper.make_node("Where", [beyond, rounded, name], [limited]),
        ]
    return nodes


def rescales_integers(graph: Graph, node: Node) -> bool:
    """Dynamic quantization multiplies huge integer sums by tiny scales, which no device does in fp16."""

    def made_by(value: Value | None, ops: tuple[str, ...]) -> Node | None:
        producer = graph.producers.get(value) if value else None
        return producer if producer and producer.op in ops else None

    return node.op == "Mul" and any(
        made_by(value, ("DynamicQuantizeLinear",))
        or ((cast := made_by(value, ("Cast",))) and made_by(cast.input(0), ("ConvInteger", "MatMulInteger")))
        for value in node.inputs
    )
