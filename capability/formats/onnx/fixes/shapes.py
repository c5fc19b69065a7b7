"""The fixes `static-shapes` and `fold-constants`.

Giving the inputs' dimensions sizes makes the arithmetic on shapes constant. Folding then replaces each node
whose result is constant by that result, and each If whose condition is constant by the branch that it takes.
It also reads tensors from where they were put into a sequence.

Conditions: quantized weights stay quantized, and a constant is not blown up beyond a million elements, or
eight million if a target does not take the node that makes it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from onnx import TensorShapeProto, ValueInfoProto

from capability.checks.judgement import Cause, Judgement
from capability.fixes import dimensions
from capability.fixes.dimensions import SIZE_KEY
from capability.fixes.interface import Change, Fix, Job, Proposal, Refusal
from capability.formats.onnx.fixes import protos, values
from capability.formats.onnx.fixes.branches import known_condition, take_branches
from capability.formats.onnx.fixes.builder import Builder, Built
from capability.formats.onnx.fixes.editor import Editor, editing
from capability.formats.onnx.fixes.sequences import READERS, Sequences
from capability.graph.dims import Dim
from capability.graph.model import Graph, Node, Value
from capability.phrases import counted, plural

_MAX_GROWTH = 1 << 20
_QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")
#: Each round folds what the one before it made known, so few are ever needed.
_MAX_ROUNDS = 16


def fold_nodes(editor: Editor, most: int = _MAX_GROWTH) -> int:
    """Returns how many nodes went. No constant grows past `most` elements."""
    gone = 0
    for _ in range(_MAX_ROUNDS):
        before = _computing(editor.graph)
        folded, _ = editor.rewrite(_frontier(editor.graph, most), _as_constants)
        branched = take_branches(editor)
        gone += before - _computing(editor.graph)
        before = _on_sequences(editor.graph)
        if _read_sequences(editor):
            gone += before - _on_sequences(editor.graph)
        elif not (folded or branched):
            break
    return gone


def _on_sequences(graph: Graph) -> int:
    return sum("Sequence" in node.op for node in graph.nodes)


def _computing(graph: Graph) -> int:
    outputs = set(graph.outputs)
    return sum(node.op != "Constant" and not _passes_out(node, outputs) for node in graph.nodes)


def _passes_out(node: Node, outputs: set[Value]) -> bool:
    """An output has to be made by some node, even if it is constant."""
    return (
        node.op == "Identity"
        and node.output() in outputs
        and all(v and v.binding == "stored" for v in node.inputs)
    )


def _as_constants(node: Node, b: Builder) -> Built:
    known: dict[Value, values.Array] = {}
    return [
        values.contents(b.graph, value, known) if value and b.is_used(value) else None
        for value in node.outputs
    ]


def _frontier(graph: Graph, most: int) -> list[Node]:
    """The last foldable nodes on each way to an output whose results are small enough to store."""
    needed: set[Value | None] = {*graph.outputs}
    needed.update(value for node in graph.nodes for body in node.bodies for value in body.outputs)
    outputs = set(filter(None, needed))
    foldable: dict[Node, bool] = {}
    for node in graph.nodes:
        made = [value for value in node.outputs if value]
        if node.op in ("Constant", *_QUANTIZERS) or node.domain or node.bodies or _passes_out(node, outputs):
            continue
        if not all(map(values.is_constant, made)):
            continue
        read = [value for value in node.inputs if value and values.is_constant(value)]
        if node.op not in ("Shape", "Size") and any(
            value.binding != "stored" and graph.producers.get(value) not in foldable for value in read
        ):
            continue
        sizes = [size for value in made if (size := values.size(value)) is not None]
        largest = max([0, *(values.size(value) or 0 for value in read)])
        if len(sizes) == len(made) and max(sizes, default=0) <= max(values.BUDGET, largest):
            grown = any(foldable.get(graph.producers.get(value, node)) is False for value in read)
            foldable[node] = max(sizes, default=0) <= max(most, 0 if grown else largest)
    frontier = []
    for node in reversed(graph.nodes):
        if not foldable.get(node):
            needed.update(node.inputs if node not in foldable or not needed.isdisjoint(node.outputs) else ())
        elif any(value and value in needed for value in node.outputs):
            frontier.append(node)
    return frontier[::-1]


def _read_sequences(editor: Editor) -> bool:
    readers = [node for node in editor.graph.nodes if node.qualified_op in READERS]
    return bool(readers and editor.rewrite(readers, Sequences(editor.graph).read)[0])


def fix_dimensions(editor: Editor, dims: Mapping[str, int]) -> int:
    """Returns how many nodes were folded."""
    main = editor.model.graph
    inputs = {value.name: value for value in editor.graph.inputs}
    for info in main.input:
        shape = inputs[info.name].shape if info.name in inputs else None
        for dim, stated in zip(shape or (), info.type.tensor_type.shape.dim, strict=False):
            if isinstance(dim, Dim) and dim.name in dims:
                stated.dim_value = dims[dim.name]
    # Exporters reuse a name for sizes that differ, so it is trusted only where nothing can be inferred.
    opaque = {name for node in protos.all_nodes(main) if node.domain for name in node.output}
    for graph in protos.all_graphs(main):
        for info in (*graph.value_info, *graph.output):
            for stated in info.type.tensor_type.shape.dim:
                if stated.dim_param in dims and info.name in opaque:
                    stated.dim_value = dims[stated.dim_param]
                elif stated.dim_param in dims:
                    stated.ClearField("dim_param")
    recorded = {f"{SIZE_KEY}{name}": str(size) for name, size in dims.items()}
    metadata = editor.model.metadata_props
    protos.keep_only(metadata, [entry.key not in recorded for entry in metadata])
    for key, size in recorded.items():
        metadata.add(key=key, value=size)
    editor.refresh()
    folded = fold_nodes(editor)
    state_shapes(editor)
    return folded


def state_shapes(editor: Editor) -> None:
    """Writes the sizes that are now known into the file, for toolchains that infer less than opcheck does."""
    main = editor.model.graph
    known = {v.name: v for node in editor.graph.nodes if node.subgraph is None for v in node.outputs if v}
    stated: list[ValueInfoProto] = [*main.value_info, *main.output]
    for info in stated:
        value = known.get(info.name)
        dims = info.type.tensor_type.shape.dim
        if value is None or value.shape is None or not info.type.tensor_type.HasField("shape"):
            continue
        if len(value.shape) != len(dims):
            # The exporter went by onnx's inference, which misreads how torch writes `unbind`.
            del dims[:]
            dims.extend(TensorShapeProto.Dimension() for _ in value.shape)
        for size, dim in zip(value.shape, dims, strict=True):
            if isinstance(size, int):
                dim.dim_value = size
    editor.refresh()


def _static_shapes(editor: Editor, job: Job) -> Change | None:
    if not job.dims:
        return None
    folded = fix_dimensions(editor, job.dims)
    sizes = ", ".join(f"{name}={size}" for name, size in job.dims.items())
    return Change(f"fixed {sizes}" + (f", and folded {counted(folded, 'node')}" if folded else ""))


def _follows_from_the_inputs(cause: Cause) -> bool:
    if not cause.nodes:
        return cause.rule == "dynamic-shape" and not cause.depends_on_data
    tensors = [value for node in cause.nodes[:1] for value in (*node.inputs, *node.outputs) if value]
    if cause.rule == "dynamic-shape":
        kinds = {dim.kind for dim in _open_dimensions(tensors)}
        return "input" in kinds and "data" not in kinds
    result = cause.nodes[0].output()
    if result is not None and result.binding == "dynamic-shapes":
        return not values.is_constant(result)
    if "Sequence" in cause.nodes[0].op or cause.op == "Scan":
        return any(dim.kind == "input" for dim in _open_dimensions(tensors))
    needs_constant = cause.rule == "non-constant-input" or cause.op in ("ScatterND", "If", "Loop")
    return needs_constant and any(
        x.binding == "dynamic-shapes" and not values.is_constant(x) for x in tensors
    )


def _open_dimensions(tensors: Iterable[Value]) -> Iterator[Dim]:
    return (dim for value in tensors for dim in value.shape or () if isinstance(dim, Dim))


def _propose_sizes(cause: Cause, judgement: Judgement) -> Proposal | None:
    graph = judgement.view.graph
    if not _follows_from_the_inputs(cause) or not (sizes := dimensions.suggested(graph)):
        return None
    title = f"give {', '.join(sizes)} the {plural(len(sizes), 'size')} that you will run at"
    return Proposal(title, dimensions.as_arguments(sizes))


def _fold_constants(editor: Editor, job: Job) -> Change | None:
    blamed = (value for node in job.nodes if job.causes for value in node.outputs if value)
    sizes = (values.size(value) or 0 for value in blamed if values.is_constant(value))
    folded = fold_nodes(editor, max([_MAX_GROWTH, *(size for size in sizes if size <= values.BUDGET)]))
    if folded <= 0:
        return None
    state_shapes(editor)
    return Change(f"folded {counted(folded, 'node')} into constants")


def _propose_folding(cause: Cause, judgement: Judgement) -> Proposal | None:
    if cause.rule in ("fp16-overflow", "invalid-model"):
        return None
    # An importer sees the file before the toolchain folds anything.
    view = judgement.view
    if cause.limit and cause.limit.on_import:
        view = replace(view, folded=frozenset({"stored"}))
    if "Sequence" in (cause.op or ""):
        sequences = view.remember("sequences", lambda: Sequences(view.graph))
        if any(map(sequences.can_drop, cause.nodes[:8])):
            return Proposal("use the sequence's tensors directly")
    for node in cause.nodes[:1000]:
        if node.op in ("Constant", *_QUANTIZERS):
            return None
        made = [value for value in node.outputs if value]
        if known_condition(node) is not None or (made and all(map(values.is_constant, made))):
            if any((values.size(value) or 0) > values.BUDGET for value in made):
                raise Refusal(f"the result of {node.op} is too large to store")
            return Proposal()
        if cause.rule == "non-constant-input" and any(
            value
            and values.is_constant(value)
            and not view.is_constant(value)
            and view.graph.producers[value].op not in _QUANTIZERS
            for value in node.inputs
        ):
            return Proposal()
    return None


STATIC_SHAPES = Fix(
    "static-shapes", "exact", "fix the dynamic dimensions", _propose_sizes, editing(_static_shapes)
)
FOLD_CONSTANTS = Fix("fold-constants", "exact", "fold constants", _propose_folding, editing(_fold_constants))
