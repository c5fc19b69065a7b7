"""Quantizes to the QDQ form with ONNX Runtime's tools."""

from __future__ import annotations

import copy
import math
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from capability.fixes import child, masks
from capability.fixes.interface import Change, Job, Ranges, Refusal
from capability.fixes.platforms import how_to_get
from capability.fixes.schemes import QuantizingAttempt
from capability.formats.onnx.fixes import backend, protos, shapes
from capability.formats.onnx.fixes.builder import Builder, Built
from capability.formats.onnx.fixes.editor import Editor, editing
from capability.formats.onnx.fixes.float_types import widen_fp16
from capability.formats.onnx.fixes.opset import conversion
from capability.graph.model import Node
from capability.graph.source import Source
from capability.phrases import counted, listing
from capability.targets.schema import Scheme

TO_FLOAT = ("inline-functions", "dequantize")

_PER_CHANNEL_OPSET = 13
_LAYER_NORM_OPSET = 17
_16_BIT_OPSET = 21
#: A constant of this size before a Softmax is a mask's fill.
_LEAST_FILL = 9999.0
#: No weight is left of a score that lies this far below the best.
_FAR_BELOW = 20.0
_OFTEN_IDLE = ("Identity", "Max", "Min", "Where")
_TYPES = {"int8": "QInt8", "uint8": "QUInt8", "int16": "QInt16", "uint16": "QUInt16"}


def require() -> None:
    if find_spec("onnxruntime") is None or not child.call(_takes_ranges):
        raise Refusal(
            "it needs ONNX Runtime 1.32 or later" + how_to_get("install opcheck's `quantize` extra")
        )


def _takes_ranges() -> bool:
    from onnxruntime.quantization import calibrate

    return hasattr(calibrate, "save_tensors_data")


def fuse(job: Job, scheme: Scheme) -> Change | None:
    """The HTP has a quantized GELU and layer normalization, and not all of their parts."""
    ops = {node.op for node in job.graph.nodes}
    if scheme.preset != "qnn" or ops.isdisjoint(("Erf", "Pow")):
        return None
    editor = Editor.open(job.source, job.graph)
    if editor.opset < _LAYER_NORM_OPSET and job.opset is None:
        conversion.convert(editor, _LAYER_NORM_OPSET)
    (source := _beside(job, "unfused")).write_bytes(editor.model.SerializeToString())
    with child.generously():
        fused = child.call(_fuse, source, raw := _beside(job, "raw"), editor.opset >= _LAYER_NORM_OPSET)
    if not fused:
        return None
    backend.stage(Source(raw), job.destination)
    return Change(f"{listing([counted(count, f'{op} node') for op, count in fused.items()])} fused")


def _beside(job: Job, suffix: str) -> Path:
    return job.destination.with_name(f"{job.destination.name}-{suffix}")


def _fuse(source: Path, destination: Path, has_layer_norm: bool) -> Mapping[str, int]:
    from onnxruntime.quantization.fusions import FusionGelu, FusionLayerNormalization
    from onnxruntime.quantization.onnx_model import ONNXModel

    model = ONNXModel(onnx.load(source, format="protobuf"))
    old = {node.output[0]: copy.deepcopy(node) for node in model.model.graph.node}
    for fusion in (FusionGelu, FusionLayerNormalization)[: 1 + has_layer_norm]:
        fusion(model).apply()
    model.topological_sort()
    new = [node for node in model.model.graph.node if node.op_type != old[node.output[0]].op_type]
    for node in new:
        # For its source line.
        node.name, node.doc_string = old[node.output[0]].name, old[node.output[0]].doc_string
        node.metadata_props.extend(old[node.output[0]].metadata_props)
    if any(node.domain for node in new) and all(
        x.domain != "com.microsoft" for x in model.model.opset_import
    ):
        model.set_opset_import("com.microsoft", 1)
    location = f"{destination.name}.data"
    onnx.save(model.model, destination, format="protobuf", save_as_external_data=True, location=location)
    return Counter(node.op_type for node in new)


def prepare(job: Job, scheme: Scheme) -> Change | None:
    is_wide = any(each.endswith("16") for each in scheme.activations)
    return editing(partial(_prepare, opset=_16_BIT_OPSET if is_wide else _PER_CHANNEL_OPSET))(job)


def _prepare(editor: Editor, job: Job, opset: int) -> Change:
    done = []
    if widen_fp16(editor):
        done.append("float16 became float32")
    shapes.fold_nodes(editor)
    if editor.opset < opset and job.opset is None:
        conversion.convert(editor, opset)
        done.append(f"the opset became {opset}")
    editor.rewrite([node for node in editor.graph.nodes if node.op in _OFTEN_IDLE], _bypassed)
    _store_constants(editor)
    done += filter(None, [_shrink_masks(editor, job)])
    # The library names what it adds after the nodes.
    names: set[str] = set()
    for node in editor.model.graph.node:
        if not node.name or node.name in names:
            node.name = editor.free_name(f"{node.op_type}_node")
        names.add(node.name)
    # It leaves in float whatever onnx cannot infer a type for, as behind an operator of its own.
    main = editor.model.graph
    stated = {info.name for info in (*main.value_info, *main.output)}
    computed = (value for node in editor.scopes()[-1][1] for value in node.outputs if value)
    main.value_info.extend(
        protos.value_info(x) for x in computed if x.dtype == "float32" and x.name not in stated
    )
    return Change("; ".join(done))


def integer_io(job: Job) -> None:
    """The runtimes that read the QDQ form convert at the edges themselves."""


def _bypassed(node: Node, b: Builder) -> Built:
    """For a node that does nothing to finite numbers. With scales of its own it would do harm."""
    inputs = [value for value in node.inputs if value]
    if node.op == "Where":
        # Attention guards against a row that is wholly masked with -inf.
        test = b.graph.producers.get(inputs[0])
        inputs = inputs[2:] if test and test.op == "IsNaN" else inputs
    elif node.op != "Identity":
        # JAX writes `max(-inf, x)`.
        idle = np.inf if node.op == "Min" else -np.inf
        inputs = [x for x in inputs if not (x.rank == 0 and x.array is not None and x.array == idle)]
    result = node.output()
    if len(inputs) != 1 or not result or inputs[0].shape != result.shape or result in b.graph.outputs:
        raise Refusal("it is needed")
    return inputs[0]


def _store_constants(editor: Editor) -> None:
    """The library takes only initializers for weights."""
    main, outputs = editor.model.graph, {value.name for value in editor.graph.outputs}
    arrays = {
        node.index: (value.name, np.concatenate([*value.constant.chunks()]).reshape(value.constant.shape))
        for node in editor.scopes()[-1][1]
        if node.op == "Constant" and (value := node.output()) and value.dtype == "float32"
        if value.constant and value.constant.size and value.name not in outputs
    }
    main.initializer.extend(editor.weights.tensor(array, name) for name, array in arrays.values())
    protos.keep_only(main.node, [index not in arrays for index in range(len(main.node))])
    editor.refresh()


def _shrink_masks(editor: Editor, job: Job) -> str | None:
    """A fill of -3e38 would leave no steps for the scores. It need only be well below them."""
    names = {value.name for value in masks.before_softmax(editor.graph)}
    tensors = [
        x for x in editor.model.graph.initializer if x.name in names and x.data_type == TensorProto.FLOAT
    ]
    tensors += (
        tensor
        for node in editor.model.graph.node
        if node.op_type == "ConstantOfShape" and node.output[0] in names
        for tensor in protos.attribute_tensors(node)
    )
    fills = [x for x in tensors if np.abs(editor.weights.read(x)).max(initial=0) >= _LEAST_FILL]
    if not fills or job.inputs is None:
        return None
    seen = (each for name, each in backend.watch(job.source, job.inputs).items() if name in names)
    spreads = (each.high - each.low for each in seen if max(each.high, -each.low) < _LEAST_FILL / 2)
    fill = math.ceil(max(spreads, default=0) + _FAR_BELOW)
    for tensor in fills:
        array = editor.weights.read(tensor)
        smaller = np.where(np.abs(array) >= _LEAST_FILL, np.copysign(fill, array), array).astype(np.float32)
        store = editor.weights.tensor if tensor.name in names else numpy_helper.from_array
        tensor.CopyFrom(store(smaller, tensor.name))
    editor.refresh()
    return f"{counted(len(fills), 'mask constant')} became ±{fill}"


def quantize(job: Job, recipe: QuantizingAttempt, ranges: Ranges) -> Change:
    least = _16_BIT_OPSET if recipe.activations.endswith("16") else _PER_CHANNEL_OPSET * recipe.per_channel
    if job.graph.opsets.get("", 0) < least:
        raise Refusal(f"it needs opset {least}")
    (raw := _beside(job, "raw")).mkdir()
    # A tensor that was empty on every sample has no range.
    unseen = [
        node.name
        for node in job.graph.nodes
        for value in (*node.inputs, *node.outputs)
        if value and value.dtype == "float32" and value.binding != "stored" and value.name not in ranges
    ]
    with child.generously():
        child.call(_quantize, job.source, raw, recipe, ranges, unseen)
    backend.stage(Source(raw / "model.onnx"), job.destination)
    return Change("")


def _quantize(
    source: Path, folder: Path, recipe: QuantizingAttempt, ranges: Ranges, unseen: list[str]
) -> None:
    from onnxruntime import quantization as tools
    from onnxruntime.quantization.calibrate import TensorsData, save_tensors_data
    from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config

    model, scheme = onnx.load(source, format="protobuf"), recipe.scheme
    settings = {
        "activation_type": tools.QuantType[_TYPES[recipe.activations]],
        "weight_type": tools.QuantType[_TYPES[scheme.weights]],
        "activation_symmetric": scheme.symmetric,
        "per_channel": recipe.per_channel,
    }
    if scheme.preset == "qnn":
        weights = dict(_for_the_htp(model.graph, recipe, tools.QuantType))
        config = get_qnn_qdq_config(model, None, init_overrides=weights, add_qtype_converts=False, **settings)
    else:
        config = tools.get_qdq_config(model, None, min_real_range=1e-4, **settings)
    if scheme.float_biases:
        config.extra_options["QuantizeBias"] = False
    seen = {name: tuple(np.array([end], np.float32) for end in ends) for name, ends in ranges.items()}
    save_tensors_data(TensorsData(tools.CalibrationMethod.MinMax, seen), folder / "ranges.json")
    # Its copies of the model then go with the driver's folder, however this process ends.
    usual, tempfile.tempdir = tempfile.tempdir, str(folder)
    try:
        tools.quantize_static(
            model,
            folder / "model.onnx",
            op_types_to_quantize=config.op_types_to_quantize,
            per_channel=config.per_channel,
            activation_type=config.activation_type,
            weight_type=config.weight_type,
            use_external_data_format=True,
            nodes_to_exclude=unseen,
            # Otherwise an operator that only moves data stays in float behind one that was left out.
            extra_options={**config.extra_options, "ForceQuantizeNoInputCheck": True},
            calibration_cache_path=folder / "ranges.json",
        )
    finally:
        tempfile.tempdir = usual


def _for_the_htp(
    graph: onnx.GraphProto, recipe: QuantizingAttempt, types: Any
) -> Iterator[tuple[str, list[Any]]]:
    """The weights that the library's own settings would give a form that the HTP refuses, or a coarse one."""
    ranks = {tensor.name: len(tensor.dims) for tensor in graph.initializer}
    readers = Counter(name for node in graph.node for name in node.input)
    for node in graph.node:
        name = node.input[1] if len(node.input) > 1 else ""
        if node.op_type.endswith("Normalization") and name in ranks:
            yield name, [{"quant_type": types.QUInt8, "symmetric": False}]
        elif node.op_type == "MatMul" and recipe.per_channel and ranks.get(name) == 2 and readers[name] == 1:
            yield name, [{"quant_type": types.QInt8, "symmetric": True, "axis": 1}]
        elif node.op_type == "MatMul" and node.input[0] in ranks:
            usual = types[_TYPES[recipe.activations]]
            yield node.input[0], [{"quant_type": usual, "symmetric": False}]
            if recipe.activations == "uint16" and name not in ranks:
                after = {x.name for x in graph.node if x.op_type == "MatMul" and x.input[0] in ranks}
                yield (
                    name,
                    [{"quant_type": usual, "convert": {"quant_type": types.QUInt8, "recv_nodes": after}}],
                )
