"""Apply changes that are described on the Graph to the file that it was read from."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from capability.fixes.interface import Refusal
from capability.formats.tflite.fixes import file, tidying
from capability.formats.tflite.fixes.draft import Draft, required, sizes_of
from capability.formats.tflite.fixes.tidying import builtin_number
from capability.formats.tflite.schema import OPTION_ENUMS, options_table
from capability.formats.tflite.versions import needed_version
from capability.graph.dims import Dim
from capability.graph.model import Graph, Node, Value


class Editor:
    """Nodes and values stay valid until `save`, which renumbers everything and ends the editor's use."""

    def __init__(self, path: Path, graph: Graph) -> None:
        self.file = file.load(path)
        self.model = self.file.model
        self.graph = graph
        self._operators = _match_operators(self.model, graph)
        self._replacements: dict[int, list[Any]] = {}
        """By the id of the operator that they replace."""
        self._aliases: dict[int, dict[int, int]] = defaultdict(dict)
        """By subgraph: the tensors that are read in the place of others."""
        self._names = [{tensor.name: 0 for tensor in each.tensors or ()} for each in self.model.subgraphs]
        """By subgraph, its tensors' names, each with the last number that was put after it."""
        self._called_at_first = tidying.subgraphs_called(self.model.subgraphs)
        self._read_at_first = [tidying.tensors_read(subgraph) for subgraph in self.model.subgraphs]

    def place(self, node: Node) -> tuple[int, Any]:
        """The index of its subgraph, and its `OperatorT`."""
        return self._operators[node]

    def replace(self, draft: Draft) -> None:
        position, original = self.place(draft.node)
        subgraph = self.model.subgraphs[position]
        known: dict[Value, int] = {}
        for node in draft.replaced:
            known |= self._tensor_indices(node)
            self._replacements[id(self.place(node)[1])] = []
        for value in (value for node in draft.replaced for value in node.inputs):
            if value and draft.stored_behind(value):
                known |= self._tensor_indices(self.graph.producers[value])

        def index_of(value: Value | None, op: str) -> int:
            if value is not None and value not in known:
                tensor = _tensor(value, self.unused_name(position, f"{draft.node.name}_{op.lower()}"))
                if value.constant:
                    tensor.buffer = self._add_buffer(contents(value))
                known[value] = len(subgraph.tensors)
                subgraph.tensors.append(tensor)
            return -1 if value is None else known[value]

        def contents(value: Value) -> NDArray[Any]:
            assert value.constant is not None
            if value in draft.derived:
                source, transform = draft.derived[value]
                return transform(contents(source))
            if value in known:
                return self._stored(subgraph.tensors[known[value]], value)
            return np.asarray(value.constant.array)

        operators = []
        for node in draft.nodes:
            same_op = node.op == draft.node.op and node.attrs.keys() >= draft.node.attrs.keys()
            operator = copy.deepcopy(original) if same_op else schema.OperatorT()
            operator.opcodeIndex = self._code(_builtin_code(node.op), node.version)
            operator.inputs = [index_of(value, node.op) for value in node.inputs]
            operator.outputs = [index_of(value, node.op) for value in node.outputs]
            operator.mutatingVariableInputs = None
            _set_options(operator, node)
            operators.append(operator)
        self._replacements[id(original)] = operators

    def fold(self, node: Node, outputs: Iterable[NDArray[Any]]) -> None:
        """Stores the node's outputs in the file, in its place."""
        position, operator = self.place(node)
        for index, array in zip(operator.outputs, outputs, strict=True):
            tensor = self.model.subgraphs[position].tensors[index]
            tensor.buffer = self._add_buffer(array)
            tensor.shape, tensor.shapeSignature = list(array.shape), None
        self._replacements[id(operator)] = []

    def splice(self, node: Node, operators: list[Any], results: list[int]) -> None:
        """Puts operators in the node's place. `results` are the tensors that stand for its outputs."""
        position, original = self.place(node)
        subgraph = self.model.subgraphs[position]
        written = {index for operator in operators for index in operator.outputs}
        renamed: dict[int, int] = {}
        copies = []
        for value, output, result in zip(node.outputs, original.outputs, results, strict=True):
            if result in written and result not in renamed:
                renamed[result] = output
            elif output in tidying.indices(subgraph.outputs):
                copies.append(self.reshaping(position, renamed.get(result, result), output, required(value)))
            else:
                aliases = self._aliases[position]
                aliases[output] = renamed.get(result, aliases.get(result, result))
        for operator in operators:
            operator.inputs = [renamed.get(index, index) for index in operator.inputs]
            operator.outputs = [renamed.get(index, index) for index in operator.outputs]
        self._replacements[id(original)] = [*operators, *copies]

    def add_tensor(self, position: int, value: Value) -> int:
        """One like `value`, in that subgraph."""
        tensors = self.model.subgraphs[position].tensors
        tensors.append(_tensor(value, self.unused_name(position, value.name)))
        return len(tensors) - 1

    def operator(self, op: str, inputs: list[int], output: int) -> Any:
        """Of version 1, and without options."""
        code = self._code(_builtin_code(op), 1)
        return schema.OperatorT(opcodeIndex=code, inputs=inputs, outputs=[output])

    def reshaping(self, position: int, source: int, output: int, like: Value) -> Any:
        sizes = np.array(sizes_of(like), np.int32)
        shape = self.add_tensor(position, Value(f"{like.name}_shape", "int32", sizes.shape))
        self.model.subgraphs[position].tensors[shape].buffer = self._add_buffer(sizes)
        return self.operator("RESHAPE", [source, shape], output)

    def unused_name(self, position: int, stem: str) -> bytes:
        """For a new tensor in that subgraph."""
        names = self._names[position]
        name = first = stem.encode()
        while name in names:
            names[first] += 1
            name = f"{stem}_{names[first]}".encode()
        names[name] = 0
        return name

    def stored_input(self, node: Node, position: int) -> NDArray[Any]:
        subgraph, operator = self.place(node)
        value = node.inputs[position]
        assert value is not None
        return self._stored(self.model.subgraphs[subgraph].tensors[operator.inputs[position]], value)

    def store_input(self, node: Node, position: int, array: NDArray[Any]) -> None:
        """For all its readers. Another tensor that shares its buffer stays as it is."""
        subgraph, operator = self.place(node)
        self.model.subgraphs[subgraph].tensors[operator.inputs[position]].buffer = self._add_buffer(array)

    def recompute_versions(self, ops: set[str]) -> None:
        """Gives each node of these operators the version that it needs itself."""
        for node in self.graph.nodes:
            if node.op in ops and (needed := needed_version(node)):
                operator = self.place(node)[1]
                operator.opcodeIndex = self._code(self.model.operatorCodes[operator.opcodeIndex], needed[0])

    def save(self, path: Path) -> None:
        pure = {
            id(operator)
            for node, (_, operator) in self._operators.items()
            if all(
                value and (value.binding != "runtime" or 0 in (value.shape or ())) for value in node.outputs
            )
        }
        added = {
            id(operator)
            for operators in self._replacements.values()
            for operator in operators
            if not tidying.has_effects(self.model, operator)
        }
        for position, subgraph in enumerate(self.model.subgraphs):
            subgraph.operators = [
                new for old in subgraph.operators or () for new in self._replacements.get(id(old), [old])
            ]
            for operator in subgraph.operators:
                operator.inputs = [self._aliases[position].get(index, index) for index in operator.inputs]
            bypassed = tidying.merge_reshapes(self.model, subgraph, added)
            tidying.drop_orphans(subgraph, pure | bypassed, self._read_at_first[position], added)
            tidying.drop_unused_tensors(self.model, position)
        tidying.drop_uncalled_subgraphs(self.model, self._called_at_first)
        tidying.drop_unused_codes_and_buffers(self.model)
        file.save(self.file, path)

    def _tensor_indices(self, node: Node) -> dict[Value, int]:
        operator = self.place(node)[1]
        pairs = zip((*node.inputs, *node.outputs), (*operator.inputs, *operator.outputs), strict=True)
        return {value: int(index) for value, index in pairs if value is not None}

    def _stored(self, tensor: Any, value: Value) -> NDArray[Any]:
        try:
            data = self.model.buffers[tensor.buffer].data
            return np.frombuffer(data, np.dtype(value.dtype).newbyteorder("<")).reshape(value.static_shape)
        except (TypeError, ValueError) as error:
            raise Refusal(f"the data of {value.name} does not fit its type and shape") from error

    def _add_buffer(self, array: NDArray[Any]) -> int:
        little_endian = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        buffer = schema.BufferT()
        buffer.data = little_endian.reshape(-1).view(np.uint8)
        self.model.buffers.append(buffer)
        return len(self.model.buffers) - 1

    def _code(self, like: Any, version: int) -> int:
        wanted = (builtin_number(like), like.customCode, version)
        for index, code in enumerate(self.model.operatorCodes):
            if (builtin_number(code), code.customCode, code.version) == wanted:
                return index
        self.model.operatorCodes.append(copy.copy(like))
        self.model.operatorCodes[-1].version = version
        return len(self.model.operatorCodes) - 1


def _match_operators(model: Any, graph: Graph) -> Mapping[Node, tuple[int, Any]]:
    """A node names its subgraph, but names may repeat, so its outputs' names must agree too."""
    places = defaultdict(list)
    for position, subgraph in enumerate(model.subgraphs):
        name = (_text(subgraph.name) or f"subgraph {position}") if position else None
        for index, operator in enumerate(subgraph.operators or ()):
            for side in ("inputs", "outputs"):
                setattr(operator, side, tidying.indices(getattr(operator, side)))
            outputs = tuple(_text(subgraph.tensors[i].name) for i in operator.outputs if i >= 0)
            places[name, index, outputs].append((position, operator))
    matched = {}
    for node in graph.nodes:
        found = places[node.subgraph, node.index, tuple(value.name for value in node.outputs if value)]
        if len(found) != 1:
            raise Refusal(f"several of its subgraphs are named {node.subgraph} and cannot be told apart")
        matched[node] = found[0]
    return matched


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="replace")


def _builtin_code(op: str) -> Any:
    code = schema.OperatorCodeT()
    code.builtinCode = getattr(schema.BuiltinOperator, op)
    code.deprecatedBuiltinCode = min(
        code.builtinCode, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES
    )
    return code


def _tensor(value: Value, name: bytes) -> Any:
    assert value.shape is not None and value.dtype is not None
    tensor = schema.TensorT()
    tensor.name, tensor.type, tensor.hasRank = name, getattr(schema.TensorType, value.dtype.upper()), True
    tensor.shape = [dim.default or 1 if isinstance(dim, Dim) else dim for dim in value.shape]
    if value.static_shape is None:
        tensor.shapeSignature = [-1 if isinstance(dim, Dim) else dim for dim in value.shape]
    # The converter gives every tensor this table, and some parsers count on it.
    tensor.quantization = schema.QuantizationParametersT()
    if quantization := value.quantization:
        tensor.quantization.scale = list(quantization.scales)
        tensor.quantization.zeroPoint = list(quantization.zero_points)
        tensor.quantization.quantizedDimension = quantization.axis
    return tensor


def _set_options(operator: Any, node: Node) -> None:
    if not node.attrs:
        return
    if operator.builtinOptions is None:
        table = options_table(node.op)
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}")
        operator.builtinOptions = getattr(schema, f"{table}T")()
    for name, setting in node.attrs.items():
        first, *rest = name.split("_")
        field = first + "".join(map(str.capitalize, rest))
        setattr(
            operator.builtinOptions,
            field,
            getattr(OPTION_ENUMS[name], setting) if name in OPTION_ENUMS else setting,
        )
