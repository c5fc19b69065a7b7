"""The fix `fp16-clip`: constants that fp16 cannot hold.

    c  ->  ±65504, or ±10000 for an attention mask

A mask needs the headroom: at -65504, adding any negative score overflows again. At -10000 the masked weight
is still exactly 0, and several masks can be added. A mask is a constant that reaches a Softmax through sums,
products, selections and moves. Other constants of the same size get the same value, since models compare
against their mask's fill.

Conditions: only finite floating-point values beyond 65504 change, and not the bounds of a Clip or of a
comparison, which act the same when infinite. If clipping everything changes the outputs, the masks alone
are tried.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from onnx import AttributeProto, TensorProto, numpy_helper

from capability.checks.fp16 import FP16_MAX
from capability.checks.judgement import Cause, Judgement
from capability.fixes.interface import Change, Fix, Job, Proposal
from capability.fixes.onnx_fixes import protos
from capability.fixes.onnx_fixes.editor import Editor, editing, plural
from capability.fixes.onnx_fixes.values import Array
from capability.graph.constant import Constant
from capability.graph.model import Graph, Node, Value

MASK = 10_000.0
_WIDE = ("float32", "float64", "bfloat16")
_BOUNDS = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_TOWARDS_SOFTMAX = frozenset(
    {
        "Add",
        "Sub",
        "Sum",
        "Mul",
        "Div",
        "Neg",
        "Where",
        "Max",
        "Min",
        "Clip",
        "Trilu",
        "Cast",
        "CastLike",
        "Pad",
    }
    | {
        "Concat",
        "Expand",
        "Flatten",
        "Gather",
        "Identity",
        "Reshape",
        "ScatterND",
        "Slice",
        "Split",
        "Squeeze",
    }
    | {"Tile", "Transpose", "Unsqueeze", "If"}
)


def _beyond(constant: Constant | None) -> float:
    """The magnitude of its furthest finite value, if fp16 cannot hold that."""
    size = abs(constant.extreme or 0.0) if constant and constant.dtype in _WIDE else 0.0
    return size if size > FP16_MAX else 0.0


def _masks(graph: Graph) -> set[Value]:
    """The tensors that flow into attention scores."""
    pending: list[Value | None] = []
    for node in graph.nodes:
        if node.op in ("Softmax", "LogSoftmax"):
            pending.append(node.input(0))
        elif node.op.endswith("Attention"):
            pending += node.inputs[3:]
    found: set[Value] = set()
    while pending:
        value = pending.pop()
        if value is None or value in found or value.dtype not in (*_WIDE, "float16"):
            continue
        found.add(value)
        if (producer := graph.producers.get(value)) and producer.op in _TOWARDS_SOFTMAX:
            pending += [*producer.inputs, *(result for body in producer.bodies for result in body.outputs)]
    return found


def _is_bound(node: Node, value: Value) -> bool:
    return node.op in _BOUNDS or (node.op == "Clip" and node.input(0) is not value)


def _oversized(graph: Graph) -> Iterator[tuple[Value, float]]:
    """The stored constants and the ConstantOfShape results that need clipping, each with its magnitude."""
    for value, readers in graph.consumers.items():
        size = _beyond(value.constant) if value.binding == "stored" else 0.0
        if size and not all(_is_bound(node, value) for node in readers):
            yield value, size
    for node in graph.nodes:
        results = [value for body in node.bodies for value in body.outputs if value.binding == "stored"]
        yield from ((value, size) for value in results if (size := _beyond(value.constant)))
        if (
            node.op == "ConstantOfShape"
            and (made := node.output())
            and (size := _beyond(node.attrs.get("value")))
        ):
            yield made, size


def _clipped(array: Array, limit: float) -> Array:
    wide = array.astype(np.float64)
    if array.dtype.itemsize == 2:
        # bfloat16 would round 65504 up to 65536.
        limit = min(limit, 65280.0)
    return np.where(np.isfinite(wide) & (np.abs(wide) > FP16_MAX), np.copysign(limit, wide), wide).astype(
        array.dtype
    )


def clip(editor: Editor, *, masks_only: bool = False, dtypes: tuple[str, ...] = _WIDE) -> tuple[int, int]:
    """Returns the numbers of masks and of other constants that were clipped."""
    oversized = {value: size for value, size in _oversized(editor.graph) if value.dtype in dtypes}
    in_scores = _masks(editor.graph) if oversized else set()
    fills = {size for value, size in oversized.items() if value in in_scores}
    limits = {value.name: MASK if size in fills else FP16_MAX for value, size in oversized.items()}
    if masks_only:
        limits = {name: limit for name, limit in limits.items() if limit == MASK}
    for graph in protos.all_graphs(editor.model.graph):
        for tensor in graph.initializer:
            if tensor.name in limits:
                _clip_tensor(tensor, limits[tensor.name], editor, editor.weights.tensor)
        for node in graph.node:
            if node.op_type in ("Constant", "ConstantOfShape") and node.output[0] in limits:
                for attribute in node.attribute:
                    _clip_attribute(attribute, limits[node.output[0]], editor)
            elif node.op_type == "Pad" and not masks_only:
                # Before opset 11 the fill was an attribute.
                for attribute in node.attribute:
                    if FP16_MAX < abs(attribute.f) < np.inf:
                        limits[node.output[0]] = FP16_MAX
                        _clip_attribute(attribute, FP16_MAX, editor)
    masks = sum(limit == MASK for limit in limits.values())
    return masks, len(limits) - masks


def _clip_tensor(
    tensor: TensorProto, limit: float, editor: Editor, store: Callable[[Array, str], TensorProto]
) -> None:
    if tensor.data_type in map(protos.type_code, _WIDE):
        tensor.CopyFrom(store(_clipped(editor.weights.read(tensor), limit), tensor.name))


def _clip_attribute(attribute: AttributeProto, limit: float, editor: Editor) -> None:
    if attribute.type == AttributeProto.TENSOR:
        _clip_tensor(attribute.t, limit, editor, numpy_helper.from_array)
    elif attribute.type == AttributeProto.FLOAT:
        attribute.f = float(_clipped(np.array(attribute.f), limit))
    elif attribute.type == AttributeProto.FLOATS:
        attribute.floats[:] = _clipped(np.array(attribute.floats), limit).tolist()


def describe(masks: int, others: int) -> str:
    parts = [
        f"{plural(count, noun)} clipped to ±{limit:.0f}"
        for count, noun, limit in ((masks, "mask constant", MASK), (others, "constant", FP16_MAX))
        if count
    ]
    return ", and ".join(parts)


def _rewrite(editor: Editor, job: Job, *, masks_only: bool) -> Change | None:
    summary = describe(*clip(editor, masks_only=masks_only))
    return Change(summary) if summary else None


def _propose(cause: Cause, judgement: Judgement) -> Proposal | None:
    return Proposal() if cause.rule == "fp16-overflow" else None


FP16_CLIP = tuple(
    Fix(
        "fp16-clip",
        "approximate",
        "clip constants to the fp16 range",
        _propose,
        editing(partial(_rewrite, masks_only=masks_only)),
        checked_in_fp16=True,
    )
    for masks_only in (False, True)
)
