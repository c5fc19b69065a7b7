"""Runs a float32 model as an fp16 device would, by rounding every tensor to fp16.

CPU runtimes compute most fp16 operators in float32 and skip the rounding between them, which hides the very
overflows that matter here. Sums inside one operator stay in float32, as they do on most devices.
"""

from __future__ import annotations

from pathlib import Path

from onnx import NodeProto, TensorProto, helper

from capability.fixes.onnx_fixes.editor import Editor, set_nodes
from capability.graph.model import Graph, Node, Value

#: Inputs that ONNX keeps in float32 whatever the model's precision, and that only steer the operator.
_SETTINGS = {"Resize": (1, 2), "Upsample": (1,), "QuantizeLinear": (1,), "DequantizeLinear": (1,)}


def rounded_copy(path: Path) -> Path:
    editor = Editor.open(path)
    for graph, nodes in editor.scopes():
        by_index = {node.index: node for node in nodes if not _rescales_integers(editor.graph, node)}
        rounded: dict[str, str] = {}
        ordered: list[NodeProto] = []
        for index, proto in enumerate(graph.node):
            for position, value in enumerate(by_index[index].inputs if index in by_index else ()):
                if value is None or value.dtype != "float32" or position in _SETTINGS.get(proto.op_type, ()):
                    continue
                if value.name not in rounded:
                    narrow = editor.free_name(f"{value.name}_fp16")
                    rounded[value.name] = editor.free_name(f"{value.name}_rounded")
                    ordered += [
                        helper.make_node("Cast", [value.name], [narrow], to=TensorProto.FLOAT16),
                        helper.make_node("Cast", [narrow], [rounded[value.name]], to=TensorProto.FLOAT),
                    ]
                proto.input[position] = rounded[value.name]
            ordered.append(proto)
        set_nodes(graph, ordered)
    copy = path.with_name(f"{path.name}-fp16")
    copy.write_bytes(editor.model.SerializeToString())
    return copy


def _rescales_integers(graph: Graph, node: Node) -> bool:
    """Dynamic quantization multiplies huge integer sums by tiny scales, which no device does in fp16."""

    def made_by(value: Value | None, ops: tuple[str, ...]) -> Node | None:
        producer = graph.producers.get(value) if value else None
        return producer if producer and producer.op in ops else None

    return node.op == "Mul" and any(
        made_by(value, ("DynamicQuantizeLinear",))
        or ((cast := made_by(value, ("Cast",))) and made_by(cast.input(0), ("ConvInteger", "MatMulInteger")))
        for value in node.inputs
    )
