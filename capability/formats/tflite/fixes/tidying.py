"""Remove from a model's objects what its edits have left without a use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ai_edge_litert import schema_py_generated as schema

_WITH_EFFECTS = {
    getattr(schema.BuiltinOperator, op)
    for op in "CUSTOM MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM".split()
}


def indices(vector: Any) -> list[int]:
    return [] if vector is None else [int(index) for index in vector]


def tensors_read(subgraph: Any) -> set[int]:
    read = {index for operator in subgraph.operators or () for index in operator.inputs}
    return read | set(indices(subgraph.outputs))


def builtin_number(code: Any) -> int:
    """Old files have it only in the deprecated field, which ends at 127."""
    return int(max(code.builtinCode, code.deprecatedBuiltinCode))


def builtin_of(model: Any, operator: Any) -> int:
    return builtin_number(model.operatorCodes[operator.opcodeIndex])


def has_effects(model: Any, operator: Any) -> bool:
    """Whether it may matter even if nothing reads its outputs."""
    return builtin_of(model, operator) in _WITH_EFFECTS or any(_calls(operator))


def _calls(operator: Any) -> Iterator[tuple[Any, str]]:
    """The tables of options that name a subgraph, each with the field that does."""
    for options in filter(None, (operator.builtinOptions, operator.builtinOptions2)):
        yield from ((options, name) for name in vars(options) if name.endswith("SubgraphIndex"))


def subgraphs_called(subgraphs: Iterable[Any]) -> set[int]:
    operators = (operator for subgraph in subgraphs for operator in subgraph.operators or ())
    return {getattr(*call) for operator in operators for call in _calls(operator)}


def drop_uncalled_subgraphs(model: Any, called_at_first: set[int]) -> None:
    entries = {0, *(signature.subgraphIndex for signature in model.signatureDefs or ())}
    kept = found = entries | (set(range(len(model.subgraphs))) - called_at_first)
    while found := subgraphs_called(model.subgraphs[position] for position in found) - kept:
        kept = kept | found
    renumbered = {old: new for new, old in enumerate(sorted(kept))}
    model.subgraphs = [model.subgraphs[old] for old in renumbered]
    for signature in model.signatureDefs or ():
        signature.subgraphIndex = renumbered[signature.subgraphIndex]
    for operator in (operator for subgraph in model.subgraphs for operator in subgraph.operators):
        for options, name in _calls(operator):
            setattr(options, name, renumbered[getattr(options, name)])


def merge_reshapes(model: Any, subgraph: Any, added: set[int]) -> set[int]:
    """Where a new RESHAPE meets another, the second reads what the first does, or goes if that has its shape.

    Returns the ids of the operators that may have lost their readers.
    """
    tensors, outputs = subgraph.tensors, set(indices(subgraph.outputs))
    reshapes: dict[int, Any] = {}
    same: dict[int, int] = {}
    bypassed = set()
    for operator in subgraph.operators:
        operator.inputs = [same.get(index, index) for index in operator.inputs]
        if builtin_of(model, operator) != schema.BuiltinOperator.RESHAPE or not operator.inputs:
            continue
        source, result = operator.inputs[0], operator.outputs[0]
        if _encoding(tensors[source]) != _encoding(tensors[result]) or tensors[source].isVariable:
            continue
        reshapes[result] = operator
        if (first := reshapes.get(source)) and added & {id(first), id(operator)}:
            source = operator.inputs[0] = first.inputs[0]
            bypassed |= {id(first), id(operator)}
            before, after = tensors[source], tensors[result]
            is_static = -1 not in (*indices(before.shapeSignature), *indices(after.shapeSignature))
            is_stored = (
                len(operator.inputs) > 1
                and model.buffers[tensors[operator.inputs[1]].buffer].data is not None
            )
            if (
                is_static
                and is_stored
                and indices(before.shape) == indices(after.shape)
                and result not in outputs
            ):
                same[result] = source
    return bypassed


def _encoding(tensor: Any) -> object:
    quantization = tensor.quantization
    if quantization is None or quantization.scale is None:
        return tensor.type, [], []
    return tensor.type, list(quantization.scale), indices(quantization.zeroPoint)


def drop_orphans(subgraph: Any, pure: set[int], read_at_first: set[int], added: set[int]) -> None:
    """Removes the `pure` operators whose only readers have been replaced, and `added` ones that have none."""
    needed, kept = set(indices(subgraph.outputs)), []
    for operator in reversed(subgraph.operators):
        outputs = set(operator.outputs)
        may_go = id(operator) in added or (id(operator) in pure and outputs & read_at_first)
        if outputs & needed or not outputs or not may_go:
            kept.append(operator)
            needed.update(operator.inputs)
    subgraph.operators = kept[::-1]


def drop_unused_tensors(model: Any, position: int) -> None:
    subgraph = model.subgraphs[position]
    vectors = [(subgraph, side) for side in ("inputs", "outputs")]
    vectors += [(op, side) for op in subgraph.operators for side in ("inputs", "outputs", "intermediates")]
    entries = [
        entry
        for signature in model.signatureDefs or ()
        if signature.subgraphIndex == position
        for entry in (*(signature.inputs or ()), *(signature.outputs or ()))
    ]
    used = {index for owner, side in vectors for index in indices(getattr(owner, side))}
    kept = sorted((used | {entry.tensorIndex for entry in entries}) - {-1})
    renumbered = {-1: -1} | {old: new for new, old in enumerate(kept)}
    subgraph.tensors = [subgraph.tensors[index] for index in kept]
    for owner, side in vectors:
        if getattr(owner, side) is not None:
            setattr(owner, side, [renumbered[index] for index in getattr(owner, side)])
    for entry in entries:
        entry.tensorIndex = renumbered[entry.tensorIndex]


def drop_unused_codes_and_buffers(model: Any) -> None:
    # LiteRT refuses a version that it lacks even in a code that no node uses.
    operators = [operator for subgraph in model.subgraphs for operator in subgraph.operators]
    renumbered = {old: new for new, old in enumerate(sorted({op.opcodeIndex for op in operators}))}
    model.operatorCodes = [model.operatorCodes[old] for old in renumbered]
    for operator in operators:
        operator.opcodeIndex = renumbered[operator.opcodeIndex]

    # Buffers are emptied instead, so that whatever refers to one by number stays right.
    used = {tensor.buffer for subgraph in model.subgraphs for tensor in subgraph.tensors}
    used |= {entry.buffer for entry in model.metadata or ()} | set(indices(model.metadataBuffer))
    model.buffers = [
        buffer if index in used else schema.BufferT() for index, buffer in enumerate(model.buffers)
    ]
