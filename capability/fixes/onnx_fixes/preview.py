"""What a target would make of a recipe's result, found by judging a model of that result alone."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from weakref import WeakKeyDictionary

from onnx import IR_VERSION, GraphProto, ModelProto, OperatorSetIdProto, TensorProto

from capability.checks.judge import judge
from capability.checks.judgement import Cause, Judgement
from capability.checks.lookalikes import signature
from capability.fixes.interface import Refusal
from capability.fixes.onnx_fixes import protos, values
from capability.fixes.onnx_fixes.builder import LOCAL, Builder, Recipe, Replacement
from capability.graph.constant import SMALL
from capability.graph.model import Graph, Node
from capability.graph.onnx.protos import tensor_proto
from capability.graph.reader import read_graph
from capability.passes import Views

_SURROUNDINGS = "opcheck"
_SKETCHES: WeakKeyDictionary[Graph, dict[Hashable, Views | str]] = WeakKeyDictionary()


def likeness(node: Node) -> Hashable:
    """Equal for nodes that a recipe treats alike."""
    unread = (value for value in node.inputs if value and value.dtype == "int64" and value.constant is None)
    return signature(node), tuple(value for value in unread if values.is_constant(value))


def distinct(nodes: Iterable[Node]) -> Iterator[Node]:
    seen = set()
    for node in nodes:
        if (key := likeness(node)) not in seen:
            seen.add(key)
            yield node


def objections(graph: Graph, node: Node, recipe: Recipe, opset: int, judgement: Judgement) -> list[Cause]:
    """What the target holds against the new nodes, worst first. Raises Refusal if the recipe does."""
    sketches = _SKETCHES.setdefault(graph, {})
    key = likeness(node), recipe, opset
    if key not in sketches:
        try:
            sketches[key] = Views(_alone(Builder(graph, opset, sketch=True).build(node, recipe), opset))
        except Refusal as refusal:
            sketches[key] = str(refusal)
    views = sketches[key]
    if isinstance(views, str):
        raise Refusal(views)
    # These are faults of the tensors around the node, which other fixes mend.
    inherited = {"fp16-overflow"}
    if any(value and value.static_shape is None for value in node.inputs):
        inherited.add("dynamic-shape")
    causes = judge(views.graph, judgement.target, views).causes
    own = (cause for cause in causes if cause.nodes and cause.nodes[0].domain != _SURROUNDINGS)
    return [cause for cause in own if cause.effect != "note" and cause.rule not in inherited]


def _alone(replacement: Replacement, opset: int) -> Graph:
    """Between stand-ins for the rest of the model, since some limits hold only at a model's edges."""
    graph = GraphProto()
    for name, value in replacement.reads.items():
        if not values.is_constant(value) or value.static_shape is None:
            graph.value_info.append(protos.value_info(value))
            graph.input.add(name=f"{LOCAL}input {name}", type=graph.value_info[-1].type)
            graph.node.add(
                domain=_SURROUNDINGS, op_type="Before", input=[graph.input[-1].name], output=[name]
            )
        elif value.array is not None:
            graph.initializer.append(tensor_proto(value.array.astype(protos.numpy_type(value.dtype)), name))
        else:
            graph.initializer.append(_unread(name, protos.type_code(value.dtype), value.static_shape))
    for name, array in replacement.constants.items():
        if array.size <= SMALL:
            graph.initializer.append(tensor_proto(array, name))
        else:
            graph.initializer.append(_unread(name, protos.type_code(array.dtype.name), array.shape))
    graph.node.extend(replacement.nodes)
    output = graph.output.add(name=f"{LOCAL}output")
    graph.node.add(
        domain=_SURROUNDINGS, op_type="After", input=replacement.results.values(), output=[output.name]
    )
    imports = [OperatorSetIdProto(version=opset), OperatorSetIdProto(domain=_SURROUNDINGS, version=1)]
    read = read_graph(ModelProto(ir_version=IR_VERSION, graph=graph, opset_import=imports))
    for problem in read.problems:
        if problem.rule == "invalid-model":
            raise Refusal(f"in the result, {problem.message}")
    return read


def _unread(name: str, data_type: int, shape: tuple[int, ...]) -> TensorProto:
    tensor = TensorProto(name=name, data_type=data_type, dims=shape, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="unread")
    return tensor
