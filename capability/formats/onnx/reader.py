"""Reads an ONNX model into a Graph."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import onnx
from google.protobuf.message import DecodeError
from msgspec.structs import replace as changed

from capability.errors import OpcheckError
from capability.formats.onnx.control_flow import Typed, body_inputs, changes_rank, owner_outputs, widened
from capability.formats.onnx.forms import NEWEST_OPSET, Form, Forms
from capability.formats.onnx.inference import Inference
from capability.formats.onnx.order import in_running_order
from capability.formats.onnx.protos import with_arguments
from capability.formats.onnx.skeleton import Skeleton, read_in_batches
from capability.formats.onnx.tensors import TensorStore, sparse_constant
from capability.formats.onnx.types import Type, type_of
from capability.graph.constant import Constant
from capability.graph.dims import Size
from capability.graph.external import EFFECTS, DataError
from capability.graph.frames import onnx_origin
from capability.graph.limits import MAX_NESTING, MAX_NODES
from capability.graph.model import FileProblem, Graph, Node, Shape, Subgraph, Value, stand_in_name
from capability.graph.protobuf import wire
from capability.graph.source import Source
from capability.phrases import some

_UNNAMED_DIMS = (None, "?", "None", "-1")
_UNDECLARED = Type()
#: A Loop's body is read until its shapes settle, so the work multiplies with each Loop around it.
_MOST_TRIALS = 4
_MOST_NESTED_TRIALS = 3

#: Nodes in the order that they run, each with its position in the file.
_Listed = Iterable[tuple[int, onnx.NodeProto]]


def read(source: Source) -> Graph:
    try:
        return _read(source, read_in_batches(source))
    except wire.TruncatedError:
        raise OpcheckError("the ONNX file is cut short; copy or export it again") from None
    except wire.WireError as error:
        raise OpcheckError(f"not a readable ONNX file: {error}") from None
    except DecodeError:
        raise OpcheckError(
            f"the ONNX file is damaged, or nests subgraphs more than {MAX_NESTING} deep"
        ) from None
    except UnicodeDecodeError:
        raise OpcheckError("the ONNX file is damaged: a name is not UTF-8 text") from None


def _read(source: Source, skeleton: Skeleton) -> Graph:
    model = onnx.ModelProto.FromString(skeleton.model)
    if not model.HasField("graph"):
        raise OpcheckError("the ONNX file has no graph; it may be cut short")
    if not model.opset_import and model.ir_version >= 3:
        raise OpcheckError("the ONNX file names no opset; it may be cut short")
    # Nearly every file lists its nodes in the order that they run, and one that does not reads as invalid.
    if not model.functions:
        graph = _Reader(source, model, skeleton).read(enumerate(_main_nodes(skeleton)))
        if not any(problem.nodes for problem in graph.problems):
            return graph
    return _Reader(source, model, skeleton).read(in_running_order(list(_main_nodes(skeleton))))


def _main_nodes(skeleton: Skeleton) -> Iterator[onnx.NodeProto]:
    return chain.from_iterable(onnx.GraphProto.FromString(each).node for each in skeleton.nodes.graphs)


def _opsets(imports: Sequence[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if entry.domain == "ai.onnx" else str(entry.domain): entry.version for entry in imports}


@dataclass(frozen=True)
class _Scope:
    """Where nodes are being read: a graph, a body, or one call of a function."""

    values: MutableMapping[str, Value]
    declared: Mapping[str, onnx.ValueInfoProto]
    opsets: Mapping[str, int]
    name: str | None = None
    depth: int = 0
    conditional: bool = False
    loops: int = 0
    arguments: Mapping[str, onnx.AttributeProto] | None = None
    """The attributes of the function's call."""
    origin: tuple[str | None, str | None] = (None, None)
    """The scope and trace of the node that holds this, for nodes that have none."""
    nodes: list[Node] = field(default_factory=list)

    def type_of(self, name: str) -> Type:
        return type_of(info.type) if (info := self.declared.get(name)) else _UNDECLARED


class _Reader:
    def __init__(self, source: Source, model: onnx.ModelProto, skeleton: Skeleton) -> None:
        self.source = source
        self.model = model
        self.skeleton = skeleton
        self.forms = Forms()
        self.listed_integers: set[str] = set()
        self.tensors = TensorStore(source)
        self.inference = Inference()
        self.functions = {(f.domain, f.name, getattr(f, "overload", "")): f for f in model.functions}
        self.function_sizes: dict[tuple[str, str, str], int] = {}
        self.called: dict[str, None] = {}
        self.invalid: dict[str, list[Node]] = {}
        self.node_count = 0
        self.subgraph_count = 0

    def read(self, nodes: _Listed) -> Graph:
        opsets = _opsets(self.model.opset_import) or {"": 1}
        if self.functions:
            self._count(self._inlined_size(list(_main_nodes(self.skeleton)), 0), keep=False)
        proto = self.model.graph
        self._count(self.skeleton.nodes.count)
        main = self._graph(proto, self._main_initializers(), nodes, _Scope({}, {}, opsets), ())
        return Graph(
            format="onnx",
            source=self.source,
            nodes=tuple(main.walk()),
            inputs=main.inputs,
            outputs=main.outputs,
            opsets=opsets,
            ir_version=self.model.ir_version,
            producer=f"{self.model.producer_name} {self.model.producer_version}".strip(),
            subgraph_count=self.subgraph_count,
            functions=tuple(self.called),
            external_bytes=self.tensors.external_bytes,
            external_tensors=tuple(self.tensors.external),
            data_files=self.tensors.data_files,
            problems=self._problems(),
            symbols=self.inference.symbols,
            formulas=self.inference.formulas,
            declared=frozenset(info.name for info in (*proto.value_info, *proto.output)),
            listed_integers=frozenset(self.listed_integers),
        )

    def _main_initializers(self) -> Iterator[onnx.TensorProto]:
        for batch in self.skeleton.initializers.graphs:
            tensors = onnx.GraphProto.FromString(batch).initializer[:]
            self.listed_integers.update(tensor.name for tensor in tensors if tensor.int64_data)
            yield from tensors

    def _problems(self) -> tuple[FileProblem, ...]:
        problems = [
            FileProblem("invalid-model", message, tuple(nodes)) for message, nodes in self.invalid.items()
        ]
        if self.tensors.malformed:
            problems.append(
                FileProblem(
                    "invalid-model", f"the data of {some(self.tensors.malformed)} does not fit its shape"
                )
            )
        problems += [_lost(DataError(*lost), names) for lost, names in self.tensors.unreadable.items()]
        return tuple(problems)

    def _count(self, nodes: int, *, keep: bool = True) -> None:
        if self.node_count + nodes > MAX_NODES:
            raise OpcheckError(f"the model has more than {MAX_NODES:,} nodes")
        self.node_count += nodes if keep else 0

    def _inlined_size(self, nodes: Sequence[onnx.NodeProto], depth: int) -> int:
        """Counted before anything is inlined, since a few functions can multiply into billions of nodes."""
        if depth > MAX_NESTING:
            raise OpcheckError(f"functions call themselves, or are nested more than {MAX_NESTING} deep")
        total = len(nodes)
        for node in nodes:
            if (key := (node.domain, node.op_type, getattr(node, "overload", ""))) in self.functions:
                if key not in self.function_sizes:
                    self.function_sizes[key] = self._inlined_size(self.functions[key].node, depth + 1)
                total += self.function_sizes[key]
            total += sum(self._inlined_size(a.g.node, depth + 1) for a in node.attribute if a.HasField("g"))
        return total

    def _body(self, proto: onnx.GraphProto, scope: _Scope, given: Sequence[Typed]) -> Subgraph:
        return self._graph(proto, proto.initializer, self._listed(proto.node, scope), scope, given)

    def _listed(self, nodes: Sequence[onnx.NodeProto], scope: _Scope) -> _Listed:
        if scope.depth > MAX_NESTING:
            raise OpcheckError(f"subgraphs or functions are nested more than {MAX_NESTING} deep")
        self._count(len(nodes))
        return in_running_order(nodes)

    def _graph(
        self,
        proto: onnx.GraphProto,
        initializers: Iterable[onnx.TensorProto],
        nodes: _Listed,
        scope: _Scope,
        given: Sequence[Typed],
    ) -> Subgraph:
        self.subgraph_count += 1
        own: dict[str, Value] = {}
        for tensor in initializers:
            name = tensor.name
            own[name] = _stored(name, self.tensors.constant(tensor, str(name)))
        for sparse in proto.sparse_initializer:
            own[sparse.values.name] = _stored(sparse.values.name, sparse_constant(sparse))
        stored, inputs = tuple(own.values()), []
        for position, info in enumerate(proto.input):
            if info.name not in own or position < len(given):
                own[info.name] = self._input(info, scope, given[position] if position < len(given) else None)
                inputs.append(own[info.name])
        scope = replace(
            scope,
            values=ChainMap(own, scope.values) if scope.depth else own,
            declared={info.name: info for info in (*proto.value_info, *proto.output)},
            nodes=[],
        )
        self._nodes(nodes, scope)
        outputs = []
        for info in proto.output:
            if info.name not in scope.values:
                self.invalid.setdefault(f"nothing makes the output {info.name!r}", [])
            outputs.append(scope.values.get(info.name) or Value(str(info.name), None, None))
        return Subgraph(scope.name or "", tuple(inputs), tuple(outputs), tuple(scope.nodes), (), stored)

    def _input(self, info: onnx.ValueInfoProto, scope: _Scope, given: Typed | None) -> Value:
        name, declared = str(info.name), type_of(info.type)
        if not scope.depth:
            dims = declared.dims and tuple(
                stand_in_name(name, axis) if dim in _UNNAMED_DIMS else dim
                for axis, dim in enumerate(declared.dims)
            )
            return self.inference.model_input(name, declared._replace(dims=dims))
        dtype, shape = given or (None, None)
        return self.inference.value(name, declared.dtype or dtype, shape, declared)

    def _loop_body(self, proto: onnx.GraphProto, scope: _Scope, first: Sequence[Typed]) -> Subgraph:
        """With the shapes that hold in every round."""
        scope, symbols = replace(scope, loops=scope.loops + 1), self.inference.symbols
        # The count and the condition are scalars, unless the body asks for vectors of one.
        ranks = [len(type_of(info.type).dims or ()) for info in proto.input[:2]]
        given: list[Typed] = [(dtype, (1,) * rank) for (dtype, _), rank in zip(first, ranks, strict=False)]
        given += first[2:]
        varying: set[Size] = set()
        first_round: tuple[Shape | None, ...] = ()
        for _ in range(_MOST_TRIALS if scope.loops <= _MOST_NESTED_TRIALS else 0):
            trial = copy.copy(self)
            trial.tensors, trial.invalid = TensorStore(self.source), {}
            body = trial._body(proto, scope, given)
            first_round = first_round or tuple(value.shape for value in body.outputs)
            given, tried = widened(given, body, symbols, varying), given
            if given == tried:
                break
            symbols.vary = True
        else:
            symbols.vary = True
            given[2:] = [(dtype, None) for dtype, _ in given[2:]]
        return changed(self._body(proto, scope, given), first_round=first_round)

    def _nodes(self, nodes: _Listed, scope: _Scope) -> None:
        for index, proto in nodes:
            if scope.arguments is not None:
                proto = with_arguments(proto, scope.arguments)
            function = self.functions and self.functions.get(
                (proto.domain, proto.op_type, getattr(proto, "overload", ""))
            )
            if function:
                self._inline(proto, function, scope)
            else:
                scope.nodes.append(self._node(proto, index, scope))

    def _inline(self, call: onnx.NodeProto, function: onnx.FunctionProto, scope: _Scope) -> None:
        name = f"{function.domain}::{function.name}"
        self.called[name] = None
        # An input that the call leaves out is absent in the body too.
        absent = set(function.input[len(call.input) :])
        absent.update(inner for inner, outer in zip(function.input, call.input, strict=False) if not outer)
        values = {
            inner: scope.values[outer]
            for inner, outer in zip(function.input, call.input, strict=False)
            if outer in scope.values
        }
        inner_scope = replace(
            scope,
            values=values,
            declared={},
            opsets={**scope.opsets, **_opsets(function.opset_import)},
            name=name,
            depth=scope.depth + 1,
            arguments={
                attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)
            },
            origin=onnx_origin(call, scope.origin),
        )
        nodes = [_without_inputs(node, absent) for node in function.node] if absent else function.node
        self._nodes(self._listed(nodes, inner_scope), inner_scope)
        for inner, outer in zip(function.output, call.output, strict=False):
            if outer and inner in values:
                value = values[inner]
                # The graph's outputs go by the caller's names.
                scope.values[outer] = self._renamed(value, outer, scope) if outer in scope.declared else value

    def _renamed(self, value: Value, name: str, scope: _Scope) -> Value:
        """Only where no node has read the value yet, since nodes cannot be changed behind their readers."""
        last = next((i for i in range(len(scope.nodes) - 1, -1, -1) if value in scope.nodes[i].outputs), None)
        if last is None or value.binding != "runtime" or value in self.inference.containers:
            return value
        if any(node.bodies or value in node.inputs for node in scope.nodes[last:]):
            return value
        renamed, node = changed(value, name=name), scope.nodes[last]
        scope.nodes[last] = changed(
            node, outputs=tuple(renamed if out is value else out for out in node.outputs)
        )
        return renamed

    def _node(self, proto: onnx.NodeProto, index: int, scope: _Scope) -> Node:
        form, values = self.forms.of(proto, scope.opsets, self.tensors), scope.values
        names, faults = proto.output[:], []
        inputs: list[Value | None] = []
        for name in proto.input[:]:
            value = values.get(name) if name else None
            if value is None and name:
                faults.append(f"reads {name!r}, which nothing makes")
                value = Value(str(name), None, None)
            inputs.append(value)
        origin = onnx_origin(proto, scope.origin)

        bodies: tuple[Subgraph, ...] = ()
        outputs: Sequence[Value | None]
        if form.graphs:
            bodies, outputs = self._bodies(proto, index, form, inputs, replace(scope, origin=origin))
        elif form.constant and len(names) == 1:
            outputs = [_stored(names[0], form.constant)]
        else:
            self.inference.conditional = scope.conditional
            outputs, complaint = self.inference.outputs(
                proto, form, inputs, names, scope.type_of, scope.opsets
            )
            # A branch that is never taken need not fit the shapes, and a newer opset may allow more.
            if complaint and not scope.conditional and (form.domain or (form.version or 0) <= NEWEST_OPSET):
                faults.append(f"is not valid at opset {form.version}: {complaint}")

        if not form.schema and (fault := form.fault):
            faults.append(fault)
        for name, output in zip(names, outputs, strict=True):
            if output is not None:
                if name in values and not scope.conditional:
                    faults.append(f"makes {name!r}, which is already made elsewhere")
                values[name] = output
        node = Node(
            form.op,
            tuple(inputs),
            tuple(outputs),
            str(proto.name),
            index,
            form.domain,
            form.version or 1,
            form.attrs,
            form.explicit,
            scope.name,
            bodies,
            *origin,
        )
        for fault in faults:
            self.invalid.setdefault(f"{form.op} {fault}", []).append(node)
        return node

    def _bodies(
        self, proto: onnx.NodeProto, index: int, form: Form, inputs: Sequence[Value | None], scope: _Scope
    ) -> tuple[tuple[Subgraph, ...], list[Value | None]]:
        """With the outputs of the node that owns them."""
        # Opset 8's Scan has a batch axis besides.
        op = "" if form.domain or (form.op == "Scan" and (form.version or 0) < 9) else form.op
        given, bodies = body_inputs(op, form.attrs, inputs), []
        for key, graph in form.graphs:
            name = f"{proto.name or f'{form.op}_{index}'}.{key}"
            inner = replace(scope, name=name, depth=scope.depth + 1, conditional=True)
            bodies.append((self._loop_body if op == "Loop" else self._body)(graph, inner, given))
        typed = owner_outputs(op, form.attrs, inputs, bodies, self.inference.symbols)
        return tuple(bodies), [
            self._owner_output(
                name, typed[at : at + 1], scope.type_of(name), changes_rank(op, inputs, bodies, at)
            )
            for at, name in enumerate(proto.output)
        ]

    def _owner_output(self, name: str, typed: Sequence[Typed], stated: Type, rankless: bool) -> Value | None:
        dtype, shape = typed[0] if typed else (None, None)
        if not name:
            return None
        if shape is not None or not rankless:
            return self.inference.value(str(name), dtype, shape, stated)
        value = Value(str(name), dtype or stated.dtype, None)
        self.inference.rankless.add(value)
        self.inference.symbols.vary = True
        return value


def _stored(name: str, constant: Constant) -> Value:
    return Value(str(name), constant.dtype or None, constant.shape, "stored", constant)


def _without_inputs(proto: onnx.NodeProto, absent: set[str]) -> onnx.NodeProto:
    node = onnx.NodeProto()
    node.CopyFrom(proto)
    node.input[:] = ["" if name in absent else name for name in proto.input]
    return node


def _lost(error: DataError, names: Sequence[str]) -> FileProblem:
    effect = EFFECTS[error.fault]
    outcome = "cannot be loaded" if effect == "fails" else "could not be scanned"
    return FileProblem("missing-external-data", f"{error}, so {some(names)} {outcome}", effect=effect)
