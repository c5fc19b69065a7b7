"""A whole model at another opset, with the IR version to match.

Below opset 11 onnx's own converter brings the model up to 11. From there each node takes its step. A node
with no step gives way to ONNX's definition of its operator, whose nodes take theirs.

Conditions: every node can be converted. Otherwise nothing is, and the refusal names the operators.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from weakref import WeakKeyDictionary

import onnx
from onnx import helper

from capability.fixes.interface import Refusal
from capability.fixes.request import OLDEST_OPSET
from capability.formats.onnx.fixes import protos, shapes
from capability.formats.onnx.fixes.builder import Builder, Replacement
from capability.formats.onnx.fixes.editor import FREE_INITIALIZERS_IR, Editor, refusal_reasons
from capability.formats.onnx.fixes.opset import steps
from capability.formats.onnx.fixes.recipes import definition
from capability.graph.model import Graph, Node

#: A definition may use operators that need theirs in turn.
_MAX_EXPANSIONS = 4
_OBSTACLES: WeakKeyDictionary[Graph, tuple[list[Node], dict[int, str | None]]] = WeakKeyDictionary()


def convert(editor: Editor, opset: int) -> None:
    if unknown := _unknown_opset(editor.graph):
        raise Refusal(unknown)
    if editor.opset < OLDEST_OPSET:
        _raise_to_oldest(editor)
    replacements, refused = _replacements(editor.graph, opset)
    for _ in range(_MAX_EXPANSIONS):
        first = refused
        if not refused or not editor.rewrite(filter(definition.exists, refused), definition.expand)[0]:
            break
        shapes.fold_nodes(editor)
        replacements, refused = _replacements(editor.graph, opset)
        if any(
            node.op not in {each.op for each in first} and not definition.exists(node) for node in refused
        ):
            # The user knows the operator that was expanded, not what its definition holds.
            refused = first
            break
    if refused:
        raise Refusal(_cannot(opset, refused))
    editor.replace(replacements)
    for entry in editor.model.opset_import:
        if entry.domain in ("", "ai.onnx"):
            entry.version = opset
    editor.model.ir_version = matching_ir_version({**editor.graph.opsets, "": opset})
    editor.refresh()


def matching_ir_version(opsets: Mapping[str, int]) -> int:
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    return max(FREE_INITIALIZERS_IR, helper.find_min_ir_version_for(imports, ignore_unknown=True))


def obstacle(graph: Graph, opset: int) -> str | None:
    """Why the model cannot be converted, as far as that shows without converting it."""
    if unknown := _unknown_opset(graph):
        return unknown
    if graph not in _OBSTACLES:
        _OBSTACLES[graph] = list(_few(graph.nodes)), {}
    kinds, known = _OBSTACLES[graph]
    if opset not in known:
        changing = (n for n in kinds if n.version >= OLDEST_OPSET and steps.needs_conversion(n, opset))
        known[opset] = next(filter(None, (_obstacle(graph, node, opset) for node in changing)), None)
    return known[opset]


def _unknown_opset(graph: Graph) -> str | None:
    """What has changed since the installed onnx's newest opset cannot be undone."""
    stated, newest = graph.opsets.get("", 0), protos.newest_opset()
    if stated <= newest:
        return None
    return f"the installed onnx knows opsets up to {newest}, not {stated}: pip install --upgrade onnx"


def _few(nodes: Iterable[Node]) -> Iterator[Node]:
    """One node for each combination of operator, attributes and kinds of input."""
    seen = set()
    for node in nodes:
        if node.op == "Constant":
            continue
        inputs = tuple(value and (value.dtype, value.rank, value.binding) for value in node.inputs)
        if (key := (node.op, inputs, *(node.attrs[name] for name in sorted(node.explicit)))) not in seen:
            seen.add(key)
            yield node


def _obstacle(graph: Graph, node: Node, opset: int) -> str | None:
    try:
        Builder(graph, opset, sketch=True).build(node, steps.convert)
    except Refusal as refusal:
        return None if _expands(graph, node) else _cannot(opset, {node: str(refusal)})
    return None


def _expands(graph: Graph, node: Node) -> bool:
    try:
        return definition.exists(node) and bool(
            Builder(graph, node.version, sketch=True).build(node, definition.expand)
        )
    except Refusal:
        return False


def _cannot(opset: int, refused: dict[Node, str]) -> str:
    return f"cannot convert to opset {opset}: {'; '.join(refusal_reasons(refused))}"


def _replacements(graph: Graph, opset: int) -> tuple[dict[Node, Replacement], dict[Node, str]]:
    replacements, refused = {}, {}
    for node in graph.nodes:
        if steps.needs_conversion(node, opset):
            try:
                replacements[node] = Builder(graph, opset).build(node, steps.convert)
            except Refusal as refusal:
                refused[node] = str(refusal)
    return replacements, refused


def _raise_to_oldest(editor: Editor) -> None:
    from onnx import version_converter

    try:
        converted = version_converter.convert_version(editor.model, OLDEST_OPSET)
    except (RuntimeError, version_converter.ConvertError, onnx.shape_inference.InferenceError) as error:
        raise Refusal(
            f"onnx's converter cannot leave opset {editor.opset}: {str(error).rpartition('failed: ')[2]}"
        ) from error
    _restore_source_lines(editor, converted)
    editor.model = converted
    editor.refresh()


def _restore_source_lines(editor: Editor, converted: onnx.ModelProto) -> None:
    """onnx's converter drops them. A node that it added takes the line of the node that reads it."""
    origins = {name: node for node in protos.all_nodes(editor.model.graph) for name in node.output if name}
    for node in reversed(list(protos.all_nodes(converted.graph))):
        if origin := next((origins[name] for name in node.output if name in origins), None):
            editor.inherit(node, origin, keep_name=node.name == origin.name)
            origins.update((name, origin) for name in node.input if name not in origins)
