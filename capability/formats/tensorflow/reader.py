"""Reads a TensorFlow GraphDef, `.pb` or `.pbtxt`, into a Graph, leaving its weights on disk.

Control inputs carry no data and are left out. A Const has the attribute `stated_values` besides its own: the
number of its elements that the file spells out.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from capability.errors import OpcheckError
from capability.formats.tensorflow.attributes import (
    SCHEMA,
    constant_of,
    plain_value,
    read_shape,
    stated_values,
)
from capability.formats.tensorflow.shapes import COMPARISONS, output_shape
from capability.graph import dtypes
from capability.graph.limits import MAX_NODES
from capability.graph.model import Binding, Graph, Node, Shape, Value
from capability.graph.protobuf.schema import ProtoMessage
from capability.graph.protobuf.text import read_message
from capability.graph.source import Source

_MOST_OUTPUTS = 4096
#: The attributes that give an output's type, the most specific first.
_TYPE_ATTRIBUTES = ("out_type", "output_type", "DstT", "dtype", "Tparams", "T")
_NO_OUTPUT = frozenset("Assert AssignVariableOp MergeV2Checkpoints NoOp Save SaveV2".split())
#: Left over from training or saving, when nothing reads them.
_NOT_RESULTS = _NO_OUTPUT | {"Assign", "Const", "Placeholder", "RestoreV2", "VarIsInitializedOp"}
_IMAGE = {"data_format": "NHWC"}
_DEFAULTS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("AvgPool", "BiasAdd", "MaxPool"), _IMAGE),
    **dict.fromkeys(("Conv2D", "DepthwiseConv2dNative"), _IMAGE | {"dilations": (1, 1, 1, 1)}),
    **dict.fromkeys(
        ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"), _IMAGE | {"is_training": True}
    ),
    "MatMul": {"transpose_a": False, "transpose_b": False},
    "ResizeBilinear": {"align_corners": False, "half_pixel_centers": False},
    "Shape": {"out_type": "int32"},
}

#: A node's name, and the position of one of its outputs.
_Edge = tuple[str, int]


def read(source: Source) -> Graph:
    protos = read_message(source, SCHEMA, "Graph", "GraphDef").all("node")
    if not protos or not all(proto.one("op") for proto in protos):
        raise OpcheckError("not a GraphDef; freeze a SavedModel with convert_variables_to_constants_v2 first")
    if len(protos) > MAX_NODES:
        raise OpcheckError(f"the model has more than {MAX_NODES:,} nodes")
    by_name: dict[str, ProtoMessage] = {}
    for proto in protos:
        if by_name.setdefault(proto.one("name", ""), proto) is not proto:
            raise OpcheckError(f"two nodes are called {proto.one('name', '')!r}")
    edges = {name: list(_edges(name, proto, by_name)) for name, proto in by_name.items()}
    used: dict[str, int] = {}
    for name, position in (edge for reads in edges.values() for edge in reads):
        used[name] = max(used.get(name, 0), position + 1)

    indices = {name: index for index, name in enumerate(by_name)}
    nodes: dict[str, Node] = {}
    for name in _running_order(by_name, edges):
        inputs = [_value(nodes.get(maker), maker, position) for maker, position in edges[name]]
        nodes[name] = _node(by_name[name], indices[name], inputs, used.get(name, 1), source)

    awaited = {text[1:] for proto in protos for text in proto.all("input") if text.startswith("^")}
    sinks = [node for name, node in nodes.items() if name not in used and node.op not in _NOT_RESULTS]
    results = [node for node in sinks if node.name not in awaited] or sinks
    return Graph(
        "tensorflow",
        source,
        tuple(nodes.values()),
        inputs=tuple(
            value for node in nodes.values() if node.op == "Placeholder" and (value := node.output())
        ),
        outputs=tuple(value for node in results for value in node.outputs if value),
    )


def _edges(name: str, proto: ProtoMessage, by_name: Mapping[str, ProtoMessage]) -> Iterator[_Edge]:
    for text in proto.all("input"):
        if text.startswith("^"):
            continue
        maker, _, position = text.partition(":")
        position = position or "0"
        if (
            maker not in by_name
            or not position.isdecimal()
            or len(position) > 4
            or int(position) >= _MOST_OUTPUTS
        ):
            raise OpcheckError(f"the node {name!r} reads {text!r}, which no node writes")
        yield maker, int(position)


def _running_order(by_name: Mapping[str, ProtoMessage], edges: Mapping[str, Sequence[_Edge]]) -> list[str]:
    """The file's order where that will do. A loop's way back, through NextIteration, does not count."""
    needs = {
        name: [maker for maker, _ in reads if not by_name[maker].one("op").endswith("NextIteration")]
        for name, reads in edges.items()
    }
    places = {name: place for place, name in enumerate(needs)}
    if all(places[maker] < places[name] for name, makers in needs.items() for maker in makers):
        return list(needs)
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise OpcheckError(f"the graph has a cycle through the node {error.args[1][0]!r}") from None


def _value(maker: Node | None, name: str, position: int) -> Value:
    return (maker.output(position) if maker else None) or Value(name, None, None)


def _node(proto: ProtoMessage, index: int, inputs: Sequence[Value], used: int, source: Source) -> Node:
    name, op = proto.one("name", ""), proto.one("op")
    raw = {entry.one("key", ""): entry.child("value") for entry in proto.all("attr")}
    stated = {key: value for key in raw if (value := plain_value(raw[key])) is not None}
    attrs = _DEFAULTS.get(op, {}) | stated
    if op == "Const":
        tensor = raw.get("value", ProtoMessage()).child("tensor")
        constant = constant_of(tensor, source)
        attrs["stated_values"] = stated_values(tensor)
        dtype = constant.dtype if constant.dtype in dtypes.ALL else None
        outputs: tuple[Value, ...] = (Value(name, dtype, constant.shape, "stored", constant),)
    else:
        binding = _binding(op, inputs)
        # Identity is how a frozen graph reads its weights and its axes.
        passed_on = inputs[0].constant if op == "Identity" and inputs else None
        outputs = tuple(
            Value(f"{name}:{position}" if position else name, _dtype(op, attrs), shape, binding, passed_on)
            for position, shape in enumerate(_shapes(op, raw, attrs, inputs, used))
        )
    scope = name.rpartition("/")[0].replace("/", ".") or None
    return Node(op, tuple(inputs), outputs, name, index, attrs=attrs, explicit=frozenset(stated), scope=scope)


def _dtype(op: str, attrs: Mapping[str, Any]) -> str | None:
    if op in COMPARISONS:
        return "bool"
    stated = next((attrs[key] for key in _TYPE_ATTRIBUTES if key in attrs), None)
    return stated if stated in dtypes.ALL else None


def _binding(op: str, inputs: Sequence[Value]) -> Binding:
    if op == "Shape" and inputs:
        return "dynamic-shapes" if inputs[0].static_shape is None else "shapes"
    if op == "Identity" and inputs and inputs[0].binding in ("stored", "constants"):
        return "constants"
    return "runtime"


def _shapes(
    op: str, raw: Mapping[str, ProtoMessage], attrs: Mapping[str, Any], inputs: Sequence[Value], used: int
) -> list[Shape | None]:
    if op in _NO_OUTPUT:
        return []
    pieces = attrs.get("num_split")
    count = max(used, pieces) if isinstance(pieces, int) and pieces <= _MOST_OUTPUTS else used
    shapes = [
        read_shape(shape) for shape in raw.get("_output_shapes", ProtoMessage()).child("list").all("shape")
    ]
    if op == "Placeholder" and (stated := raw.get("shape", ProtoMessage()).one("shape")):
        shapes = [read_shape(stated)]
    if not shapes or shapes[0] is None:
        shapes = [output_shape(op, inputs, attrs)] * (count if op == "Split" else 1)
    return (shapes + [None] * count)[:count]
