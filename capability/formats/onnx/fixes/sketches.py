"""A recipe as a rewrite that the legalizer can plan with."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from itertools import count

from onnx import IR_VERSION, GraphProto, ModelProto, OperatorSetIdProto, TensorProto
from onnx.numpy_helper import from_array

from capability.checks.lookalikes import signature
from capability.fixes.interface import Refusal, Sketch
from capability.formats.onnx.fixes import finite, protos, values
from capability.formats.onnx.fixes.builder import LOCAL, Builder, Recipe, Replacement
from capability.graph.constant import SMALL
from capability.graph.model import Graph, Node, Value
from capability.graph.reader import read_graph

_SURROUNDINGS = "opcheck"
_NUMBERS = count()


@dataclass(frozen=True)
class ByRecipe:
    recipe: Recipe
    opset: int | None = None
    """To write the nodes for, if not the model's own."""

    def removes(self, graph: Graph, node: Node) -> tuple[Node, ...]:
        return (node,)

    def likeness(self, graph: Graph, node: Node) -> Hashable:
        """A recipe may look at the node's neighbours too."""
        inputs, outputs = ([value for value in side if value] for side in (node.inputs, node.outputs))
        unread = (x for x in inputs if x.dtype == "int64" and x.constant is None and values.is_constant(x))
        before = ((made := graph.producers.get(value)) and made.op for value in inputs)
        after = (tuple(reader.op for reader in graph.consumers.get(value, ())[:2]) for value in outputs)
        is_finite = tuple(
            finite.is_finite(graph, value) for value in inputs[: 3 if node.op == "Where" else 1]
        )
        return signature(node), tuple(unread), *before, *after, is_finite

    def sketch(self, graph: Graph, node: Node, edges: Collection[Value] = ()) -> Sketch:
        opset = self.opset or graph.opsets.get("", 0)
        replacement = Builder(graph, opset, sketch=True).build(node, self.recipe)
        alone = _alone(replacement, opset, edges)
        new = tuple(each for each in alone.nodes if each.domain != _SURROUNDINGS)
        return Sketch(alone, new, replacement.caveats)


def _alone(replacement: Replacement, opset: int, edges: Collection[Value]) -> Graph:
    """Between stand-ins for the rest of the model, since some limits hold only at a model's edges."""
    graph = GraphProto()
    for name, value in replacement.reads.items():
        if value in edges:
            graph.input.append(protos.value_info(value))
        elif not values.is_constant(value) or value.static_shape is None:
            graph.value_info.append(protos.value_info(value))
            graph.input.add(name=f"{LOCAL}input {name}", type=graph.value_info[-1].type)
            graph.node.add(
                domain=_SURROUNDINGS, op_type="Before", input=[graph.input[-1].name], output=[name]
            )
        elif value.array is not None:
            graph.initializer.append(from_array(value.array.astype(protos.numpy_type(value.dtype)), name))
        else:
            graph.initializer.append(_unread(name, protos.type_code(value.dtype), value.static_shape))
    for name, array in replacement.constants.items():
        if array.size <= SMALL:
            graph.initializer.append(from_array(array, name))
        else:
            graph.initializer.append(_unread(name, protos.type_code(array.dtype.name), array.shape))
    graph.node.extend(replacement.nodes)
    for name in {name for value, name in replacement.results.items() if value in edges}:
        graph.output.add(name=name)
    output = graph.output.add(name=f"{LOCAL}output")
    graph.node.add(
        domain=_SURROUNDINGS, op_type="After", input=replacement.results.values(), output=[output.name]
    )
    _rename(graph)
    imports = [OperatorSetIdProto(version=opset), OperatorSetIdProto(domain=_SURROUNDINGS, version=1)]
    read = read_graph(ModelProto(ir_version=IR_VERSION, graph=graph, opset_import=imports))
    for problem in read.problems:
        if problem.rule == "invalid-model":
            raise Refusal(f"in the result, {problem.message}")
    return read


def _rename(graph: GraphProto) -> None:
    """A sketch is rewritten in turn, by a Builder that makes the same names again."""
    number = next(_NUMBERS)

    def renamed(name: str) -> str:
        return f"sketch {number}: {name.removeprefix(LOCAL)}" if name.startswith(LOCAL) else name

    for named in (*graph.input, *graph.output, *graph.initializer):
        named.name = renamed(named.name)
    for node in graph.node:
        node.input[:], node.output[:] = list(map(renamed, node.input)), list(map(renamed, node.output))


def _unread(name: str, data_type: int, shape: tuple[int, ...]) -> TensorProto:
    tensor = TensorProto(name=name, data_type=data_type, dims=shape, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="unread")
    return tensor
