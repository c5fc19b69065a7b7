"""Applies replacements to a model, and gives the Graph of the result."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from pathlib import Path

import onnx
from onnx import GraphProto, ModelProto, NodeProto, helper

from capability.checks.judge import judge
from capability.fixes.interface import Change, Job, Refusal
from capability.formats.onnx.fixes import protos
from capability.formats.onnx.fixes.builder import LOCAL, Builder, Recipe, Replacement
from capability.formats.onnx.fixes.weights import Weights
from capability.graph.model import Graph, Node
from capability.graph.reader import read_graph
from capability.graph.source import Source
from capability.phrases import counted, listing

WEIGHTS_FILE = "weights"
#: Before this version every initializer had to be listed as an input too.
FREE_INITIALIZERS_IR = 4


class Editor:
    """A model and its Graph. After a change to `model`, `refresh` brings `graph` up to date."""

    def __init__(self, model: ModelProto, graph: Graph, weights: Weights) -> None:
        self.model, self.graph, self.weights = model, graph, weights
        self.caveats: list[str] = []
        """Of all the replacements so far."""
        self._taken: set[str] = set()
        if model.ir_version < FREE_INITIALIZERS_IR:
            for each in protos.all_graphs(model.graph):
                stored = {tensor.name for tensor in each.initializer}
                protos.keep_only(each.input, [value.name not in stored for value in each.input])
            model.ir_version = FREE_INITIALIZERS_IR
        if model.functions:
            self._inline_functions()
        elif any(nodes != sorted(nodes, key=lambda node: node.index) for _, nodes in self.scopes()):
            for proto, nodes in self.scopes():
                set_nodes(proto, [proto.node[node.index] for node in nodes])
            self.refresh()

    @classmethod
    def open(cls, path: Path, graph: Graph | None = None) -> Editor:
        """For a model in the driver's folder."""
        model = ModelProto.FromString(path.read_bytes())
        return cls(model, graph or read_graph(path), Weights(path, WEIGHTS_FILE))

    def fork(self) -> Editor:
        model = ModelProto()
        model.CopyFrom(self.model)
        return Editor(model, self.graph, self.weights)

    @property
    def opset(self) -> int:
        return self.graph.opsets.get("", 0)

    def _inline_functions(self) -> None:
        from onnx import inliner

        try:
            self.model = inliner.inline_local_functions(self.model, convert_version=True)
        except (RuntimeError, onnx.checker.ValidationError) as error:
            raise Refusal(f"the local functions cannot be inlined: {error}") from error
        used = {"", "ai.onnx"} | {node.domain for node in protos.all_nodes(self.model.graph)}
        protos.keep_only(self.model.opset_import, [entry.domain in used for entry in self.model.opset_import])
        self.refresh()

    def refresh(self) -> None:
        _prune(self.model.graph)
        self._taken.clear()
        graph = read_graph(Source(self.weights.model, self.model.SerializeToString()))
        self.graph = replace(graph, external_bytes=self.graph.external_bytes)

    def free_name(self, stem: str) -> str:
        if not self._taken:
            for graph in protos.all_graphs(self.model.graph):
                self._taken.update(each.name for each in (*graph.input, *graph.initializer, *graph.node))
                self._taken.update(name for node in graph.node for name in node.output)
        name, suffix = stem, 1
        while name in self._taken:
            suffix += 1
            name = f"{stem}_{suffix}"
        self._taken.add(name)
        return name

    def scopes(self) -> list[tuple[GraphProto, list[Node]]]:
        """Each graph of the model with its nodes, the innermost first."""
        found: list[tuple[GraphProto, list[Node]]] = []

        def visit(graph: GraphProto, nodes: Sequence[Node]) -> None:
            for node in nodes:
                if node.bodies:
                    for proto, body in zip(protos.bodies(graph.node[node.index]), node.bodies, strict=True):
                        visit(proto, body.nodes)
            found.append((graph, list(nodes)))

        visit(self.model.graph, [node for node in self.graph.nodes if node.subgraph is None])
        return found

    def rewrite(
        self, nodes: Iterable[Node], recipe: Recipe
    ) -> tuple[dict[Node, Replacement], dict[Node, str]]:
        """Applies a recipe wherever it holds. Returns the replacements, and the other nodes' reasons."""
        replacements, refused = {}, {}
        gone: set[Node] = set()
        for node in nodes:
            if node in gone:
                continue
            try:
                replacement = Builder(self.graph, self.opset).build(node, recipe)
            except Refusal as refusal:
                refused[node] = str(refusal)
                continue
            if gone.isdisjoint(replacement.absorbed):
                replacements[node] = replacement
                gone |= {node, *replacement.absorbed}
        if replacements:
            self.replace(replacements)
            self.refresh()
        return replacements, refused

    def replace(self, replacements: Mapping[Node, Replacement]) -> None:
        """Puts each replacement where its node is. `graph` is out of date afterwards."""
        self.caveats += (caveat for each in replacements.values() for caveat in each.caveats)
        displaced = {self.graph.producers[value] for each in replacements.values() for value in each.results}
        for graph, nodes in self.scopes():
            made: dict[int, list[NodeProto]] = defaultdict(list)
            aliases: dict[str, str] = {}
            for node in nodes:
                if node in replacements:
                    made[node.index] = self._instantiate(
                        replacements[node], graph.node[node.index], graph, aliases
                    )
            if not made:
                continue
            dropped = {node.index for node in nodes if node in displaced}
            ordered = []
            for index, proto in enumerate(graph.node):
                ordered += made.get(index, []) + ([] if index in dropped else [proto])
            set_nodes(graph, ordered)
            rename_reads(graph, aliases)
            if any(each.absorbed for each in replacements.values()):
                set_nodes(graph, _after_their_inputs(graph.node))
            _write_outputs_directly(
                graph, {name for each in made.values() for n in each for name in n.output}
            )

    def _instantiate(
        self, replacement: Replacement, original: NodeProto, graph: GraphProto, aliases: dict[str, str]
    ) -> list[NodeProto]:
        outputs = {output.name for output in graph.output}
        stem = next(iter(replacement.results)).name if replacement.results else ""
        final: dict[str, str] = {}
        nodes = list(replacement.nodes)
        copies = []
        for value, name in replacement.results.items():
            stored = name in replacement.constants
            if name.startswith(LOCAL) and name not in final and not (stored and value.name in outputs):
                final[name] = value.name
            else:
                copies.append((name, value.name))
        for name, array in replacement.constants.items():
            if name not in final:
                final[name] = self.free_name(f"{stem}_constant{name[1:]}")
            graph.initializer.append(self.weights.tensor(array, final[name]))
        for node in nodes:
            for name in node.output:
                if name and name not in final:
                    final[name] = self.free_name(f"{stem}_{node.op_type}{name[1:]}")
        for name, old in copies:
            if old in outputs:
                nodes.append(helper.make_node("Identity", [name], [old]))
            else:
                aliases[old] = final.get(name, name)
        for position, node in enumerate(nodes, 1):
            node.input[:] = [final.get(name, name) for name in node.input]
            node.output[:] = [final.get(name, name) for name in node.output]
            self.inherit(node, original, keep_name=position == len(nodes))
        return nodes

    def inherit(self, node: NodeProto, original: NodeProto, *, keep_name: bool = False) -> NodeProto:
        """Gives a new node the source line and the scope of the one that it comes from."""
        if original.name:
            # With the legacy exporter the name is all that tells the layer.
            node.name = original.name if keep_name else self.free_name(f"{original.name}_{node.op_type}")
        if original.doc_string:
            node.doc_string = original.doc_string
        del node.metadata_props[:]
        node.metadata_props.extend(original.metadata_props)
        return node


def editing(change: Callable[[Editor, Job], Change | None]) -> Callable[[Job], Change | None]:
    """Makes a fix's `rewrite` of a function that edits a model."""

    def rewrite(job: Job) -> Change | None:
        editor = Editor.open(job.source, job.graph)
        if editor.graph is not job.graph:
            # Inlining made new nodes. Causes compare without theirs.
            judgements = tuple(judge(editor.graph, target) for target in job.targets)
            causes = job.causes and tuple(c for each in judgements for c in each.causes if c in job.causes)
            job = replace(job, graph=editor.graph, judgements=judgements, causes=causes)
            if job.choices:
                ways = {node.qualified_op: way for node, way in job.choices.items()}
                kept = (node for node in job.nodes if node.qualified_op in ways)
                job = replace(job, choices={node: ways[node.qualified_op] for node in kept})
        result = change(editor, job)
        if result is None:
            return None
        _prune(editor.model.graph)
        job.destination.write_bytes(editor.model.SerializeToString())
        return replace(result, caveats=tuple(dict.fromkeys((*result.caveats, *editor.caveats))))

    return rewrite


def counted_nodes(nodes: Iterable[Node]) -> str:
    """Such as "2 Gelu nodes and 1 Mish node"."""
    counts = Counter(node.op for node in nodes).most_common()
    return listing([counted(count, f"{op} node") for op, count in counts])


def refusal_reasons(refused: Mapping[Node, str]) -> tuple[str, ...]:
    """One line for each operator and reason."""
    groups: dict[tuple[str, str], list[Node]] = defaultdict(list)
    for node, reason in refused.items():
        groups[node.op, reason].append(node)
    return tuple(f"{op} ({_which(nodes)}): {reason}" for (op, reason), nodes in groups.items())


def _which(nodes: Sequence[Node]) -> str:
    return nodes[0].name if len(nodes) == 1 and nodes[0].name else counted(len(nodes), "node")


def set_nodes(graph: GraphProto, nodes: Sequence[NodeProto]) -> None:
    # The nodes may belong to the field that is about to be cleared.
    copies = GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(copies.node)


def _after_their_inputs(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """The nodes in their order, but for those that have to wait for a later one."""
    writers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    needs = {
        index: [writers[name] for name in protos.names_read(node) if name in writers]
        for index, node in enumerate(nodes)
    }
    places: dict[int, int] = {}
    for index in TopologicalSorter(needs).static_order():
        places[index] = max([index, *(places[other] for other in needs[index])])
    return [nodes[index] for index in sorted(places, key=places.__getitem__)]


def rename_reads(graph: GraphProto, aliases: Mapping[str, str]) -> None:
    if not aliases:
        return
    for node in protos.all_nodes(graph):
        for position, name in enumerate(node.input):
            while name in aliases:
                name = node.input[position] = aliases[name]


def _write_outputs_directly(graph: GraphProto, new: set[str]) -> None:
    """Drops a new Identity before an output, where the node before it can take the output's name."""
    outputs = {output.name for output in graph.output}
    free = {name for node in graph.node for name in node.output} - outputs
    new &= outputs
    renamed: dict[str, str] = {}
    kept = []
    for node in graph.node:
        idle = node.op_type == "Identity" and node.output[0] in new and node.input[0] in free
        kept.append(not idle)
        if idle:
            free.remove(node.input[0])
            renamed[node.input[0]] = node.output[0]
    if renamed:
        protos.keep_only(graph.node, kept)
        for node in graph.node:
            node.output[:] = [renamed.get(name, name) for name in node.output]
        rename_reads(graph, renamed)


def _prune(graph: GraphProto) -> None:
    """Drops the nodes, initializers and annotations that no output depends on."""
    needed = {output.name for output in graph.output}
    live = []
    for node in reversed(graph.node):
        live.append(any(name in needed for name in node.output if name))
        if live[-1]:
            for body in protos.bodies(node):
                _prune(body)
            needed.update(protos.names_read(node))
    protos.keep_only(graph.node, live[::-1])
    unused = {tensor.name for tensor in graph.initializer} - needed
    protos.keep_only(graph.initializer, [tensor.name not in unused for tensor in graph.initializer])
    protos.keep_only(graph.input, [value.name not in unused for value in graph.input])
    protos.keep_only(graph.value_info, [value.name in needed for value in graph.value_info])
