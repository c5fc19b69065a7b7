"""Quantizes with LiteRT's quantizer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from capability.fixes import child
from capability.fixes.interface import Change, Job, Ranges, Refusal
from capability.fixes.schemes import QuantizingAttempt
from capability.formats.tflite.fixes import edges, file, runtime, tidying
from capability.formats.tflite.fixes.editor import Editor
from capability.formats.tflite.fixes.tidying import builtin_number
from capability.graph.reader import read_graph
from capability.targets.schema import Scheme

TO_FLOAT = ("fold-constants", "dequantize-weights", "dequantize-dynamic-range")

#: The library does not know the operators on the right. Each takes its scales as the one on the left does.
_STAND_INS = {
    "GELU": "ABS ELU EXP LEAKY_RELU LOG RELU6 RELU_0_TO_1 RELU_N1_TO_1",
    "MUL": "PRELU",
    "MAXIMUM": "MINIMUM",
    "REDUCE_MIN": "REDUCE_MAX",
    "EQUAL": "ARG_MAX ARG_MIN GREATER GREATER_EQUAL LESS LESS_EQUAL",
    "RESHAPE": "BATCH_TO_SPACE_ND DEPTH_TO_SPACE EXPAND_DIMS REVERSE_V2 SPACE_TO_BATCH_ND SQUEEZE TILE",
    "UNPACK": "SPLIT_V",
    "TANH": "L2_NORMALIZATION",
}
_CODES = {
    getattr(schema.BuiltinOperator, op): getattr(schema.BuiltinOperator, known)
    for known, ops in _STAND_INS.items()
    for op in ops.split()
}

integer_io = edges.integer_io


def require() -> None:
    if find_spec("litert_quantizer") is None:
        raise Refusal("it needs LiteRT's quantizer: install opcheck's `quantize` extra")


def fuse(job: Job, scheme: Scheme) -> None:
    """The converter has done that."""


def prepare(job: Job, scheme: Scheme) -> Change:
    """The library tells tensors by their names, and reads only the newer field of an operator's code."""
    contents = file.load(job.source)
    model = contents.model
    for code in model.operatorCodes:
        code.builtinCode = builtin_number(code)
    outer = {**runtime.boundary(model, "inputs"), **runtime.boundary(model, "outputs")}
    taken = {name.encode() for name in outer.values()}
    for position, subgraph in enumerate(model.subgraphs):
        for index, tensor in enumerate(subgraph.tensors):
            if (position, index) not in outer:
                name = (tensor.name or b"").decode(errors="replace").encode()
                tensor.name = name + f" ({position}.{index})".encode() * (name in taken or not name)
                taken.add(tensor.name)
    file.save(contents, job.destination)
    return Change("")


def quantize(job: Job, recipe: QuantizingAttempt, ranges: Ranges) -> Change:
    raw = job.destination.with_name(f"{job.destination.name}-raw")
    with child.generously():
        child.call(_quantize, job.source, raw, recipe, ranges)
    editor = Editor(raw, graph := read_graph(raw))
    editor.recompute_versions({node.op for node in graph.nodes})
    editor.save(job.destination)
    return Change("")


def _quantize(source: Path, destination: Path, recipe: QuantizingAttempt, ranges: Ranges) -> None:
    from litert_quantizer import model_modifier, params_generator, qtyping, recipe_manager
    from litert_quantizer.utils import tfl_flatbuffer_utils

    manager, ops = recipe_manager.RecipeManager(), qtyping.TFLOperationName
    bits = np.dtype(recipe.activations).itemsize * 8
    granularity = qtyping.QuantGranularity["CHANNELWISE" if recipe.per_channel else "TENSORWISE"]
    manager.add_static_config(".*", ops.ALL_SUPPORTED, bits, 8, granularity)
    # As the converter does. Few targets take a scale for each channel here.
    manager.add_static_config(".*", ops.BATCH_MATMUL, bits, 8, qtyping.QuantGranularity.TENSORWISE)
    in_float = partial(
        manager.add_quantization_config, algorithm_key=recipe_manager.AlgorithmName.NO_QUANTIZE
    )
    for edge in (ops.INPUT, ops.OUTPUT):
        in_float(".*", edge)

    # Its `Quantizer` would load the model, which does not run with the stand-ins.
    model = tfl_flatbuffer_utils.read_model(bytearray(source.read_bytes()))
    for code in model.operatorCodes:
        # The 16-bit kernel of PRELU misreads the slopes that MUL would get.
        if bits == 8 or code.builtinCode != schema.BuiltinOperator.PRELU:
            code.builtinCode = _CODES.get(code.builtinCode, code.builtinCode)
    model.signatureDefs = model.signatureDefs or []
    for name in _uncalibrated(model, ranges):
        in_float(f"^{re.escape(name)};", ops.ALL_SUPPORTED)
    seen = {
        name: {"min": np.array(low, np.float32), "max": np.array(high, np.float32)}
        for name, (low, high) in ranges.items()
    }
    parameters = params_generator.ParamsGenerator(model).generate_quantization_parameters(
        manager, seen, False
    )
    destination.write_bytes(model_modifier.ModelModifier(model).modify_model(parameters))

    original, quantized = file.load(source), file.load(destination).model
    quantized.operatorCodes[: len(original.model.operatorCodes)] = original.model.operatorCodes
    _restore_names(original.model, quantized)
    _restore_dynamic_sizes(quantized)
    edges.join_conversions(quantized)
    file.save(file.ModelFile(quantized, original.attachments), destination)


def _uncalibrated(model: Any, ranges: Ranges) -> Iterator[str]:
    """The first outputs of the nodes whose values were not seen, as in the body of a loop."""
    for subgraph in model.subgraphs:
        for operator in subgraph.operators or ():
            tensors = [
                subgraph.tensors[index] for index in (*operator.outputs, *operator.inputs) if index >= 0
            ]
            floats = (x for x in tensors if x.type == schema.TensorType.FLOAT32)
            if any(model.buffers[x.buffer].data is None and x.name.decode() not in ranges for x in floats):
                yield tensors[0].name.decode()


def _restore_names(original: Any, quantized: Any) -> None:
    """The library gives an output's name to the integers behind it."""
    for old, new in zip(original.subgraphs, quantized.subgraphs, strict=True):
        for before, after in dict.fromkeys(zip(old.outputs, new.outputs, strict=True)):
            first, second = new.tensors[before], new.tensors[after]
            first.name, second.name = second.name, first.name


def _restore_dynamic_sizes(model: Any) -> None:
    """The tensors that the library adds state only their default sizes."""
    conversions = (schema.BuiltinOperator.QUANTIZE, schema.BuiltinOperator.DEQUANTIZE)
    for subgraph in model.subgraphs:
        for operator in subgraph.operators or ():
            if tidying.builtin_of(model, operator) in conversions:
                source, result = (subgraph.tensors[side[0]] for side in (operator.inputs, operator.outputs))
                result.shapeSignature, result.hasRank = source.shapeSignature, source.hasRank
