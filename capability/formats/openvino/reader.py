"""Read an OpenVINO IR (`.xml`, with its weights in a `.bin` beside it) into a Graph.

Parameter, Const and Result layers become the graph's inputs, stored values and outputs. A node's `version`
is the number of its opset; a layer from any other set has that set's name as its `domain`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from capability.errors import OpcheckError
from capability.formats.openvino.xml import DTYPES, attribute_value, parse_xml
from capability.graph import dtypes
from capability.graph.constant import ByteSpan, Constant
from capability.graph.dims import Dim, DimKind
from capability.graph.external import EFFECTS, REASONS, DataError, Fault, find_data
from capability.graph.limits import MAX_NODES
from capability.graph.model import (
    Binding,
    FileProblem,
    Graph,
    Node,
    Quantization,
    Shape,
    Subgraph,
    Value,
    computed_from,
)
from capability.graph.source import Source
from capability.stamps import stamp_of

OLDEST_VERSION = 10

#: OpenVINO ignores case in a layer's type, and its tools differ on these.
_SPELLINGS = {"relu": "ReLU", "prelu": "PReLU", "softmax": "SoftMax", "tanh": "Tanh", "constant": "Const"}
#: Layers that were written as extensions before they joined an opset, and are still read in that form.
_ADOPTED = re.compile(r"ExperimentalDetectron\w+|GRUCell|RNNCell|Proposal")
_BODIES = ("body", "then_body", "else_body")
_NEVER_CONSTANT = frozenset({"ReadValue", "Assign", "RandomUniform", "Multinomial"})
_DATA_DEPENDENT = frozenset(
    {
        "NonZero",
        "Unique",
        "NonMaxSuppression",
        "NMSRotated",
        "MatrixNms",
        "MulticlassNms",
        "GenerateProposals",
    }
)
#: `/head/conv/Conv` from torch's legacy ONNX exporter, or `__module.head.conv/aten::conv2d/Add` from torch.
_SCOPE = re.compile(r"__module\.([^/]+)/|/((?:[^/]+/)+?)[A-Z]")

Port = tuple[int, int]
"""A layer's id and one of its ports' ids."""


def read(source: Source) -> Graph:
    net = parse_xml(source)
    if net.tag != "net" or net.find("layers") is None:
        raise OpcheckError("this XML file is not an OpenVINO IR: it has no <net> with <layers>")
    version = _number(net.get("version"), "the IR version")
    if version < OLDEST_VERSION:
        raise OpcheckError(
            f"IR version {version} is older than opcheck reads; "
            "convert the model with the Model Optimizer of OpenVINO 2020 or later"
        )
    reader = _Reader(source)
    main = reader.subgraph(net, None)
    return Graph(
        "openvino",
        source,
        tuple(main.walk()),
        main.inputs,
        main.outputs,
        ir_version=version,
        producer=_producer(net),
        subgraph_count=reader.subgraph_count,
        external_bytes=reader.weights_needed,
        data_files=reader.data_files,
        problems=reader.problems(),
    )


class _Reader:
    def __init__(self, source: Source) -> None:
        self.weights_path = _weights_beside(source.path) if source.path else None
        self.data_files = {path: stamp_of(path) for path in filter(None, [self.weights_path])}
        self.weights: Source | None = None
        self.fault: Fault = "in-memory"
        if source.path and self.weights_path:
            try:
                self.weights, self.fault = Source(_find_weights(source.path, self.weights_path)), "too-short"
            except DataError as error:
                self.fault = error.fault
        self.weights_size = self.weights.size if self.weights else 0
        self.weights_needed = 0
        self.subgraph_count = 0
        self.layer_count = 0

    def problems(self) -> tuple[FileProblem, ...]:
        if self.weights_needed <= self.weights_size:
            return ()
        name = self.weights_path.name if self.weights_path else "a .bin file"
        short = f"has {self.weights_size} of {self.weights_needed} bytes"
        message = f"the weights are in {name}, which {short if self.weights else REASONS[self.fault]}"
        return (FileProblem("missing-external-data", message, effect=EFFECTS[self.fault]),)

    def subgraph(self, element: Element, name: str | None) -> Subgraph:
        self.subgraph_count += 1
        layers = self._layers(element)
        positions = {key: position for position, key in enumerate(layers)}
        feeds = _feeds(element, layers)
        values: dict[Port, Value] = {}
        inputs: dict[int, Value] = {}
        outputs: dict[int, Value] = {}
        nodes = []
        for key in _in_order(layers, feeds):
            layer = layers[key]
            kind = layer.get("type", "")
            kind = _SPELLINGS.get(kind.lower(), kind)
            operands = _operands(layer, feeds[key], values)
            ports = layer.findall("output/port")
            made: Sequence[Value | None] = ()
            if not kind or (kind in ("Parameter", "Const") and len(ports) != 1):
                raise _corrupt(f"{_title(layer)} lacks its type or its output")
            if kind == "Parameter":
                inputs[positions[key]] = _parameter(layer, ports[0])
                made = [inputs[positions[key]]]
            elif kind == "Const":
                made = [self._const(layer, ports[0])]
            elif kind == "Result":
                if len(operands) != 1:
                    raise _corrupt(f"{_title(layer)} is a Result without one input")
                outputs[positions[key]] = operands[0]
            else:
                nodes.append(self._node(layer, kind, operands, positions[key], name))
                made = nodes[-1].outputs
            for port, value in zip(ports, made, strict=False):
                if value is not None:
                    values[key, _number(port.get("id"), "a port's id")] = value
        return Subgraph(
            name or "",
            tuple(inputs[position] for position in sorted(inputs)),
            tuple(outputs[position] for position in sorted(outputs)),
            tuple(nodes),
        )

    def _layers(self, element: Element) -> dict[int, Element]:
        listed = element.findall("layers/layer")
        self.layer_count += len(listed)
        if self.layer_count > MAX_NODES:
            raise OpcheckError(f"the model has more than {MAX_NODES} layers")
        layers = {_number(layer.get("id"), "a layer's id"): layer for layer in listed}
        if len(layers) < len(listed):
            raise _corrupt("two layers have the same id")
        return layers

    def _const(self, layer: Element, port: Element) -> Value:
        data = _data(layer)
        dtype = _dtype(data.get("element_type")) or _dtype(port.get("precision"))
        shape = _sizes(port)
        offset, size = (_number(data.get(key), f"the {key} of {_title(layer)}") for key in ("offset", "size"))
        if min(offset, size, *shape) < 0:
            raise _corrupt(f"{_title(layer)} has a negative offset, size or dimension")
        if size:
            self.weights_needed = max(self.weights_needed, offset + size)
        span = (
            ByteSpan(self.weights, offset, size)
            if self.weights and offset + size <= self.weights_size
            else None
        )
        return Value(layer.get("name", ""), dtype, shape, "stored", Constant(dtype or "", shape, span))

    def _node(
        self, layer: Element, kind: str, inputs: tuple[Value, ...], index: int, subgraph: str | None
    ) -> Node:
        name = layer.get("name", "")
        attrs = {key: attribute_value(key, text) for key, text in _data(layer).items()}
        binding = _binding(kind, inputs)
        outputs = []
        for position, port in enumerate(layer.findall("output/port")):
            dtype = _dtype(port.get("precision"))
            outputs.append(
                Value(
                    f"{name}.{position}" if position else name,
                    dtype,
                    _shape(port, kind, inputs),
                    binding,
                    _converted(inputs[0], dtype) if kind == "Convert" and inputs else None,
                    _quantization(inputs, attrs) if kind == "FakeQuantize" else None,
                )
            )
        domain, version = _opset(kind, layer.get("version", ""))
        return Node(
            kind,
            inputs,
            tuple(outputs),
            name,
            index,
            domain,
            version,
            attrs,
            explicit=frozenset(attrs),
            subgraph=subgraph,
            bodies=tuple(
                self.subgraph(body, f"{name}/{tag}") for tag in _BODIES for body in layer.findall(tag)
            ),
            scope=_scope(name),
        )


def _feeds(element: Element, layers: Mapping[int, Element]) -> dict[int, dict[int, Port]]:
    """For each layer and input port, the port that it reads."""
    feeds: dict[int, dict[int, Port]] = {key: {} for key in layers}
    for edge in element.iterfind("edges/edge"):
        source, source_port, sink, sink_port = (
            _number(edge.get(key), f"an edge's {key}")
            for key in ("from-layer", "from-port", "to-layer", "to-port")
        )
        if source not in layers or sink not in layers:
            raise _corrupt(f"an edge joins layers {source} and {sink}, and one of them does not exist")
        feeds[sink][sink_port] = (source, source_port)
    return feeds


def _in_order(layers: Mapping[int, Element], feeds: Mapping[int, Mapping[int, Port]]) -> list[int]:
    """The file's own order where that is topological, as every tool writes it."""
    positions = {key: position for position, key in enumerate(layers)}
    sources = {key: [source for source, _ in feeds[key].values()] for key in layers}
    if all(positions[source] < positions[key] for key in layers for source in sources[key]):
        return list(layers)
    try:
        return list(TopologicalSorter(sources).static_order())
    except CycleError as error:
        raise _corrupt("its layers form a cycle") from error


def _operands(layer: Element, feeds: Mapping[int, Port], values: Mapping[Port, Value]) -> tuple[Value, ...]:
    operands = []
    for port in layer.iterfind("input/port"):
        source = feeds.get(_number(port.get("id"), "a port's id"))
        if source is None or source not in values:
            raise _corrupt(f"an input of {_title(layer)} is connected to nothing")
        operands.append(values[source])
    return tuple(operands)


def _parameter(layer: Element, port: Element) -> Value:
    name, data = layer.get("name", ""), _data(layer)
    dtype = _dtype(data.get("element_type")) or _dtype(port.get("precision"))
    if data.get("shape", "").strip("[] ") == "...":
        return Value(name, dtype, None)
    sizes = enumerate(_sizes(port))
    return Value(name, dtype, tuple(size if size >= 0 else Dim(f"{name}[{i}]", "input") for i, size in sizes))


def _shape(port: Element, kind: str, inputs: Sequence[Value]) -> Shape | None:
    sizes = _sizes(port)
    # A port of unknown rank is written as a scalar's is.
    if not sizes and any(value.shape is None for value in inputs):
        return None
    if all(size >= 0 for size in sizes):
        return sizes
    kinds = {dim.kind for value in inputs for dim in value.shape or () if isinstance(dim, Dim)}
    cause: DimKind = "unknown"
    if kind in _DATA_DEPENDENT or "data" in kinds:
        cause = "data"
    elif "input" in kinds or any(value.binding == "dynamic-shapes" for value in inputs):
        cause = "input"
    return tuple(size if size >= 0 else Dim("?", cause) for size in sizes)


def _binding(kind: str, inputs: Sequence[Value]) -> Binding:
    if kind in _NEVER_CONSTANT or not inputs:
        return "runtime"
    if kind == "ShapeOf":
        return "dynamic-shapes" if inputs[0].static_shape is None else "shapes"
    return computed_from(inputs)


def _converted(value: Value, dtype: str | None) -> Constant | None:
    """A compressed model stores even its smallest floats in fp16, each behind a Convert."""
    if value.constant is None or dtype not in ("float32", "float64") or value.dtype not in dtypes.FLOATS:
        return None
    # Anything larger stays on disk: these are bounds, scales and exponents.
    if value.constant.size > 8 or value.array is None:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        return Constant(dtype, value.constant.shape, value.array.astype(dtype))


def _quantization(inputs: Sequence[Value], attrs: Mapping[str, Any]) -> Quantization:
    """FakeQuantize's output range and levels, as scales and zero points."""
    bounds = [value.array for value in inputs[3:5]]
    low, high = bounds if len(bounds) == 2 else (None, None)
    levels = attrs.get("levels")
    if low is None or high is None or low.shape != high.shape or not isinstance(levels, int) or levels < 2:
        return Quantization((), (), granularity="unknown")
    with np.errstate(all="ignore"):
        scales = (high.astype(float) - low.astype(float)).reshape(-1) / (levels - 1)
        zero_points = np.nan_to_num(np.rint(-low.astype(float).reshape(-1) / scales), posinf=0, neginf=0)
    axis = 0
    if low.size > 1:
        axis = int(np.argmax(low.shape)) + (inputs[0].rank or low.ndim) - low.ndim
    granularity: Any = "per-channel" if low.size > 1 else "per-tensor"
    return Quantization(tuple(scales.tolist()), tuple(map(int, zero_points)), axis, granularity)


def _opset(kind: str, stated: str) -> tuple[str, int]:
    if numbered := re.fullmatch(r"opset(\d{1,6})", stated):
        return "", int(numbered[1])
    if stated in ("experimental", "extension") and _ADOPTED.fullmatch(kind):
        return "", 1
    return stated or "extension", 1


def _scope(name: str) -> str | None:
    found = _SCOPE.match(name)
    if found is None:
        return None
    if found[1]:
        return found[1]
    # A container's children repeat its name: /backbone/backbone.0/Conv.
    parts = found[2].strip("/").split("/")
    following = [*parts[1:], ""]
    return ".".join(p for p, after in zip(parts, following, strict=True) if not after.startswith(f"{p}."))


def _producer(net: Element) -> str:
    for path, tool in (
        ("rt_info/Runtime_version", "OpenVINO"),
        ("rt_info/MO_version", "Model Optimizer"),
        ("meta_data/MO_version", "Model Optimizer"),
    ):
        if (found := net.find(path)) is not None:
            return f"{tool} {found.get('value', '').split('-')[0]}".strip()
    return ""


def _data(layer: Element) -> Mapping[str, str]:
    data = layer.find("data")
    return {} if data is None else data.attrib


def _dtype(name: str | None) -> str | None:
    return DTYPES.get((name or "").lower())


def _sizes(port: Element) -> tuple[int, ...]:
    """A dynamic dimension is -1."""
    return tuple(_number(dim.text, "a dimension") for dim in port.iterfind("dim"))


def _number(text: str | None, what: str) -> int:
    if text is None or not re.fullmatch(r"\s*-?\d{1,20}\s*", text):
        raise _corrupt(f"{what} is not a whole number")
    return int(text)


def _title(layer: Element) -> str:
    return f"layer {layer.get('name', '')[:80]!r}"


def _corrupt(reason: str) -> OpcheckError:
    return OpcheckError(f"the OpenVINO IR is corrupt: {reason}")


def _weights_beside(path: Path) -> Path:
    upper = path.with_suffix(".BIN")
    return upper if upper.is_file() and not path.with_suffix(".bin").exists() else path.with_suffix(".bin")


def _find_weights(model: Path, weights: Path) -> Path:
    """Both files may be links under another name, as `latest.xml` and `latest.bin` are."""
    real = model.resolve()
    if weights.is_symlink() and os.path.realpath(weights) == str(_weights_beside(real)):
        model, weights = real, _weights_beside(real)
    return find_data(model, weights.name)
