"""The fix `fp16-clip` for ONNX. `capability.fixes.clipping` has its rule."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
from onnx import AttributeProto, TensorProto, numpy_helper

from capability.fixes import clipping
from capability.fixes.clipping import ClipExtent, clipped
from capability.fixes.interface import Change, Job, Refusal
from capability.formats.onnx.fixes import protos
from capability.formats.onnx.fixes.builder import Builder, Built, Operand, scalar, tensor_at
from capability.formats.onnx.fixes.editor import Editor, editing, refusal_reasons
from capability.formats.onnx.fixes.values import Array
from capability.graph.dtypes import FP16_MAX, WIDE_FLOATS
from capability.graph.model import Node


def _with_floor(node: Node, b: Builder, floor: clipping.Floor) -> Built:
    scores = tensor_at(node, 0)

    def clip(x: Operand, least: float, most: float | None) -> str:
        if b.takes("Clip", "min"):
            return b.op("Clip", x, min=least, max=most)
        return b.op("Clip", x, scalar(least, scores), None if most is None else scalar(most, scores))

    def add(x: Operand, y: Operand | float) -> str:
        return b.op("Add", x, scalar(y, scores) if isinstance(y, float) else y)

    start: Operand = scores
    return b.copy(node, [floor.under(start, clip, add, partial(b.op, "Min"))])


def clip(editor: Editor, reach: ClipExtent, dtypes: Collection[str] = WIDE_FLOATS) -> Change | None:
    limits = {x.name: limit for x, limit in clipping.new_sizes(editor.graph, reach, dtypes).items()}
    caveats = [clipping.caveat(editor.graph, reach, dtypes)]
    floors = clipping.floors(editor.graph, reach, dtypes)
    _, refused = editor.rewrite(floors, lambda node, b: _with_floor(node, b, floors[node]))
    if refused:
        raise Refusal("; ".join(refusal_reasons(refused)))
    for graph in protos.all_graphs(editor.model.graph):
        for tensor in graph.initializer:
            if tensor.name in limits:
                _clip_tensor(tensor, limits[tensor.name], editor, editor.weights.tensor)
        for node in graph.node:
            if node.op_type in ("Constant", "ConstantOfShape") and node.output[0] in limits:
                for attribute in node.attribute:
                    _clip_attribute(attribute, limits[node.output[0]], editor)
            elif node.op_type == "Pad" and reach == "all":
                # Before opset 11 the fill was an attribute.
                for attribute in node.attribute:
                    if FP16_MAX < abs(attribute.f) < np.inf:
                        limits[node.output[0]] = FP16_MAX
                        caveats.append(f"a padding of {attribute.f:.3g} becomes {FP16_MAX:.0f}")
                        _clip_attribute(attribute, FP16_MAX, editor)
    if not limits:
        return None
    return Change(clipping.summary(limits.values(), len(floors)), caveats=tuple(filter(None, caveats)))


def _clip_tensor(
    tensor: TensorProto, limit: float, editor: Editor, store: Callable[[Array, str], TensorProto]
) -> None:
    if tensor.data_type in map(protos.type_code, WIDE_FLOATS):
        tensor.CopyFrom(store(clipped(editor.weights.read(tensor), limit), tensor.name))


def _clip_attribute(attribute: AttributeProto, limit: float, editor: Editor) -> None:
    if attribute.type == AttributeProto.TENSOR:
        _clip_tensor(attribute.t, limit, editor, numpy_helper.from_array)
    elif attribute.type == AttributeProto.FLOAT:
        attribute.f = float(clipped(np.array(attribute.f), limit))
    elif attribute.type == AttributeProto.FLOATS:
        attribute.floats[:] = clipped(np.array(attribute.floats), limit).tolist()


def _rewriting(reach: ClipExtent) -> Callable[[Job], Change | None]:
    return editing(lambda editor, job: clip(editor, reach))


FP16_CLIP = clipping.fixes(_rewriting)
