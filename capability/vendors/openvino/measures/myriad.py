"""Limits of OpenVINO's compiler for the Myriad X, the chip of its VPU devices."""

from __future__ import annotations

import math
from collections.abc import Sequence

from capability.checks.measures import measure, predicate
from capability.checks.measures.singling import at_the_edge
from capability.graph.model import Node, Value
from capability.passes.view import View

#: By their names in ONNX and in IR.
_ARITHMETIC = frozenset(
    {"Add", "Sub", "Mul", "Div", "Max", "Min", "Pow"}
    | {"Subtract", "Multiply", "Divide", "Maximum", "Minimum", "Power"}
)


@measure(
    "returned-dtype", "that gives the model a {} output", rule="unsupported-dtype", singles_out=at_the_edge
)
def returned_dtype(node: Node, view: View) -> tuple[str, ...] | str:
    return next(
        (value.dtype for value in node.outputs if value in view.outputs and value and value.dtype), ()
    )


def _reading_uint8(view: View) -> list[Node]:
    return [node for node in view.nodes for value in node.inputs if value and value.dtype == "uint8"]


@predicate(
    "uint8-only-as-model-input",
    "with a uint8 tensor inside the model",
    rule="unsupported-dtype",
    singles_out=_reading_uint8,
)
def uint8_only_as_model_input(node: Node, view: View) -> bool:
    operands = node.inputs[:1] if node.op in ("Clip", "DequantizeLinear") else node.inputs
    for value in operands:
        if value and value.dtype == "uint8" and value not in view.graph.inputs:
            source = view.producers.get(value)
            # Quantization has a finding of its own.
            if source is None or "Quantize" not in source.op:
                return False
    return True


@predicate("becomes-a-tile", "that only passes its input on")
def becomes_a_tile(node: Node, view: View) -> bool:
    """For Expand, Broadcast and Tile: whether it repeats what the next node would not broadcast anyway."""
    data, result = node.input(0), node.output()
    if not data or not result or data.shape is None or result.shape is None:
        return True
    if (1,) * (len(result.shape) - len(data.shape)) + data.shape == result.shape:
        return False
    readers = view.consumers.get(result, ())
    if node.op != "Tile" and readers and all(_scatters_whole_slices(reader, node) for reader in readers):
        return False
    return node.op == "Tile" or not any(
        reader.op in _ARITHMETIC and other and other is not result and other.shape == result.shape
        for reader in readers
        for other in reader.inputs
    )


def _scatters_whole_slices(scatter: Node, broadcast: Node) -> bool:
    """Indices that vary only along the first axis need no broadcast: the pair becomes one ScatterUpdate."""
    indices, spread = broadcast.input(0), broadcast.output()
    if scatter.op != "ScatterElements" or scatter.input(1) is not spread or not indices or not spread:
        return False
    # From four dimensions on, the compiler first tries the model with a batch of 1.
    if not indices.shape or indices.rank != spread.rank or len(indices.shape) > 3:
        return False
    return scatter.attrs["axis"] % len(indices.shape) == 0 and all(size == 1 for size in indices.shape[1:])


@predicate(
    "not-idle-on-model-input",
    "that repeats nothing, on an input of the model",
    rule="unsupported-structure",
    singles_out=at_the_edge,
)
def not_idle_on_model_input(node: Node, view: View) -> bool:
    data, result = node.input(0), node.output()
    return not data or not result or data not in view.graph.inputs or data.shape != result.shape


@predicate("reduces-by-pooling", "over axes that are not neighbours", local=True)
def reduces_by_pooling(node: Node, view: View) -> bool | None:
    """Whether the axes are neighbours and hold more than one element, so that it becomes a pooling layer."""
    data = node.input(0)
    if data is None or not data.shape:
        return None if data is None or data.shape is None else False
    axes = sorted(axis % len(data.shape) for axis in node.attrs.get("axes") or range(len(data.shape)))
    return axes[-1] - axes[0] < len(axes) and any(data.shape[axis] != 1 for axis in axes)


@predicate("lstm-outputs-all-used", "with an output that nothing reads", rule="unsupported-structure")
def lstm_outputs_all_used(node: Node, view: View) -> bool:
    outputs = [node.output(position) for position in range(3)]
    return all(value is not None and (value in view.consumers or value in view.outputs) for value in outputs)


@predicate("keeps-batch", "that changes the batch", local=True)
def keeps_batch(node: Node, view: View) -> bool | None:
    return _keeps(node, 0)


@predicate("keeps-channels", "that changes the channels", local=True)
def keeps_channels(node: Node, view: View) -> bool | None:
    return _keeps(node, 1)


def _keeps(node: Node, axis: int) -> bool | None:
    data, result = node.input(0), node.output()
    if not data or not result or data.shape is None or result.shape is None:
        return None
    sizes = (*data.shape[axis : axis + 1], *result.shape[axis : axis + 1])
    return len(set(sizes)) < 2 or not all(isinstance(size, int) for size in sizes)


def _tied_to_the_batch(view: View) -> frozenset[Node]:
    return view.remember("myriad-batch-mismatches", lambda: _batch_mismatches(view))


@predicate(
    "fits-a-batch-of-1",
    "with the batch size built in",
    rule="unsupported-shape",
    singles_out=_tied_to_the_batch,
)
def fits_a_batch_of_1(node: Node, view: View) -> bool:
    return node not in _tied_to_the_batch(view)


def _batch_mismatches(view: View) -> frozenset[Node]:
    """Given a batch of images, the compiler sets the batch to 1 and runs the model once for each."""
    from msgspec.structs import replace

    from capability.formats.onnx.reinference import mismatches

    graph = view.graph
    shapes = {value: value.static_shape or (1,) for value in graph.inputs if value in graph.consumers}
    batches = {shape[0] for shape in shapes.values()}
    if len(batches) != 1 or batches == {1} or not any(len(shape) in (4, 5) for shape in shapes.values()):
        return frozenset()
    if graph.format == "openvino":
        return frozenset(node for node in view.nodes if _fixes_batch(node, min(batches), view))
    resized = {value: replace(value, shape=(1, *shape[1:])) for value, shape in shapes.items()}
    found = mismatches(
        graph, resized=resized, adapt=lambda node, inputs: _relaxed(node, inputs, view), takes_empty=False
    )
    return frozenset(mismatch.node for mismatch in found)


def _fixes_batch(node: Node, batch: int, view: View) -> bool:
    """Whether a layer reshapes the whole batch to sizes that are all stored."""
    data, sizes = node.input(0), node.input(1)
    if node.op != "Reshape" or not data or not sizes or sizes.array is None or _is_relaxed(node, view):
        return False
    return (data.shape or ())[:1] == (batch,) and sizes.binding == "stored" and bool((sizes.array > 0).all())


def _is_relaxed(node: Node, view: View) -> bool:
    """The compiler frees the first size of a Reshape to a vector, or to a matrix that is then multiplied."""
    result = node.output()
    if node.op != "Reshape" or result is None:
        return False
    readers = view.graph.consumers.get(result, ())
    multiplied = any(reader.op in ("Gemm", "MatMul") and reader.input(0) is result for reader in readers)
    return result.rank == 1 or (result.rank == 2 and multiplied)


def _relaxed(node: Node, inputs: Sequence[Value | None], view: View) -> Sequence[Value | None]:
    import numpy as np

    from capability.graph.constant import Constant

    result = node.output()
    if not _is_relaxed(node, view) or result is None or not (shape := result.static_shape):
        return inputs
    sizes = np.array([-1, *shape[1:]], np.int64)
    return [inputs[0], Value("", "int64", sizes.shape, "stored", Constant("int64", sizes.shape, sizes))]


@predicate("reads-an-input", "that reads no input", rule="unsupported-structure")
def reads_an_input(node: Node, view: View) -> bool:
    readers = (reader for value in view.graph.inputs for reader in view.graph.consumers.get(value, ()))
    # EyeLike takes only its input's shape, which the importer knows.
    return any(reader.op != "EyeLike" for reader in readers) or not set(view.outputs).isdisjoint(
        view.graph.inputs
    )


@measure("unrolled-rows", "among products with constant weights of {} rows in all", rule="unsupported-shape")
def unrolled_rows(node: Node, view: View) -> int:
    """For Gemm and MatMul. The compiler makes stages for each row, and allocates anew for each stage."""

    def rows(each: Node) -> int:
        if each.qualified_op not in ("Gemm", "MatMul"):
            return 0
        x, weights, result = each.input(0), each.input(1), each.output()
        if not (x and weights and result) or view.is_constant(x) or not view.is_constant(weights):
            return 0
        count = math.prod((result.static_shape or ())[:-1])
        return count if count > 1 and weights.rank == 2 else 0

    return rows(node) and view.remember("myriad-unrolled-rows", lambda: sum(map(rows, view.nodes)))
