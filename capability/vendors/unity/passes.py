"""Unity's worker reads sizes, axes and bounds on the CPU, and so runs there every layer that leads to one."""

from __future__ import annotations

import math
from collections.abc import Mapping

from capability.graph.dtypes import FLOATS
from capability.graph.model import Node, Value
from capability.passes import graph_pass
from capability.passes.rewiring import rewrite, stand_in
from capability.passes.view import View

#: The attribute that marks a node which works on the model's data and runs on the CPU.
ON_CPU = "opcheck:on-cpu"

_BY_POSITIONS = {
    (
        0,
    ): "BlackmanWindow ConstantOfShape HammingWindow HannWindow FILL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM",
    (0, 1): "BROADCAST_ARGS",
    (0, 1, 2): "Range RANGE",
    (0, 1, 2, 3, 4): "MelWeightMatrix",
    (1,): """CumSum Expand ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin
        ReduceProd ReduceSum ReduceSumSquare Reshape Split Squeeze Tile TopK Trilu Unsqueeze Upsample
        BROADCAST_TO CUMSUM EXPAND_DIMS MEAN MIRROR_PAD PAD REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN
        REDUCE_PROD RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SPARSE_TO_DENSE SUM TILE
        TOPK_V2""",
    (1, 2): "DFT OneHot PADV2",
    (1, 2, 3): "Pad Resize ONE_HOT STRIDED_SLICE",
    (1, 2, 3, 4): "Slice",
    (1, 3): "STFT",
    (2,): "SCATTER_ND",
    (2, 3, 4): "NonMaxSuppression",
}
_READ_ON_CPU = {op: positions for positions, ops in _BY_POSITIONS.items() for op in ops.split()}
_SHAPE_ONLY = frozenset(
    {"RandomNormalLike", "RandomUniformLike", "Shape", "Size", "RANK", "SHAPE", "ZEROS_LIKE"}
)
_MAX_RANK = 8


def _read_for_data(node: Node) -> tuple[Value | None, ...]:
    return () if node.op in _SHAPE_ONLY else node.inputs[:1] if node.op == "CastLike" else node.inputs


def _is_parameter(value: Value) -> bool:
    """A scalar or a short list of integers, on which arithmetic is at home on the CPU."""
    shape = value.static_shape
    return shape is not None and math.prod(shape) <= (1 if value.dtype in FLOATS else _MAX_RANK)


def _place(view: View, read_on_cpu: Mapping[str, tuple[int, ...]]) -> View:
    if not (readers := view.nodes_of(*read_on_cpu)):
        return view
    data: set[Value | None] = {value for value in view.graph.inputs if not _is_parameter(value)}
    for node in view.nodes:
        if not data.isdisjoint(_read_for_data(node)):
            data.update(filter(None, node.outputs))
    wanted = data.intersection(node.input(at) for node in readers for at in read_on_cpu[node.op])
    moved: dict[Node, Node | None] = {}
    for node in reversed(view.nodes) if wanted else ():
        if not wanted.isdisjoint(node.outputs):
            moved[node] = stand_in([node], attrs={**node.attrs, ON_CPU: True})
            wanted.update(filter(data.__contains__, _read_for_data(node)))
    return rewrite(view, moved)


@graph_pass("move-parameters-to-cpu")
def move_parameters_to_cpu(view: View) -> View:
    return _place(view, _READ_ON_CPU)


@graph_pass("move-parameters-and-clip-bounds-to-cpu")
def move_parameters_and_clip_bounds_to_cpu(view: View) -> View:
    return _place(view, {**_READ_ON_CPU, "Clip": (1, 2)})
