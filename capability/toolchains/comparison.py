"""Seeded inputs for a model, and whether a toolchain's outputs on them are the reference runtime's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Shares of the largest magnitude in the reference output.
FULL_PRECISION_TOLERANCE = 2e-3
LOW_PRECISION_TOLERANCE = 4e-2
QUANTIZATION_STEPS = 2
# Rounding flips a comparison or a maximum now and then; a wrong kernel spoils far more than this.
OUTLIER_SHARE = 0.02
RANDOM_OPS = ("Random", "Bernoulli", "Multinomial", "RANDOM_", "MULTINOMIAL")


@dataclass(frozen=True)
class Trial:
    """What to run a model on, and how closely two runtimes can be expected to agree on it."""

    inputs: dict[str, Array] | None
    """In the model's order. None if some input has a type that numpy's files cannot hold."""
    quantized: bool = False
    half_precision: bool = False
    random: bool = False


def plan_trial(model: Path, kind: str, given: Mapping[str, Array] | None = None) -> Trial:
    planner = {"onnx": _onnx_trial, "tflite": _tflite_trial}.get(kind)
    try:
        return planner(model, given or {}) if planner else Trial(None)
    except Exception:
        # A broken file, or an input that cannot be made up: the toolchain still gets its say.
        return Trial(None)


def differ(actual: Sequence[Array], expected: Sequence[Array], trial: Trial) -> bool | None:
    """None if the outputs cannot be compared. Their order is free: some toolchains sort them."""
    if trial.random or not expected or len(actual) != len(expected):
        return None
    unmatched = list(actual)
    for wanted in expected:
        match = next((i for i, got in enumerate(unmatched) if _close(got, wanted, trial)), None)
        if match is None:
            return True
        del unmatched[match]
    return False


def _close(actual: Array, expected: Array, trial: Trial) -> bool:
    if actual.size != expected.size:
        return False
    # Some bindings flatten their outputs, or pad the rank.
    if actual.ndim > 1 and actual.squeeze().shape != expected.squeeze().shape:
        return False
    got, wanted = (array.ravel().astype(np.complex128) for array in (actual, expected))
    # Outside an operator's domain, runtimes may differ.
    defined = np.isfinite(wanted)
    got, wanted = got[defined], wanted[defined]
    if not wanted.size:
        return True
    largest = float(np.abs(wanted).max())
    if expected.dtype.kind in "fc":
        low = trial.quantized or trial.half_precision
        tolerance = (LOW_PRECISION_TOLERANCE if low else FULL_PRECISION_TOLERANCE) * max(largest, 0.01)
    elif trial.quantized and expected.dtype.kind in "iu" and expected.itemsize <= 2:
        tolerance = max(QUANTIZATION_STEPS, LOW_PRECISION_TOLERANCE * largest)
    else:
        tolerance = 0
    with np.errstate(invalid="ignore"):
        return bool(np.mean(~(np.abs(got - wanted) <= tolerance)) <= OUTLIER_SHARE)


def _values(rng: np.random.Generator, dtype: Any, shape: Sequence[int], quantized: bool = False) -> Array:
    dtype = np.dtype(dtype)
    if dtype.kind in "fc":
        # Exact in fp16, so that rounding the input is not taken for a wrong result.
        return np.asarray(rng.standard_normal(shape)).astype(np.float16).astype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind not in "iu":
        raise TypeError(dtype)
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if quantized else (1, 3)
    return np.asarray(rng.integers(low, high, shape), dtype)


def _onnx_trial(path: Path, given: Mapping[str, Array]) -> Trial:
    import onnx

    graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    rng = np.random.default_rng(0)
    constants = {tensor.name for tensor in graph.initializer}
    inputs = {}
    for value in graph.input:
        if value.name in given:
            inputs[value.name] = np.asarray(given[value.name])
        elif value.name not in constants:
            tensor = value.type.tensor_type
            shape = [
                d.dim_value if d.HasField("dim_value") else 8 if i else 1
                for i, d in enumerate(tensor.shape.dim)
            ]
            inputs[value.name] = _values(rng, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape)
    types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
    types |= {tensor.data_type for tensor in graph.initializer}
    return Trial(
        inputs
        if all(array.dtype.kind in "biufc" and array.dtype.isbuiltin == 1 for array in inputs.values())
        else None,
        quantized=any("uantize" in node.op_type or node.op_type.startswith("QLinear") for node in graph.node),
        half_precision=bool(types & {onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16}),
        random=any(node.op_type.startswith(RANDOM_OPS) for node in graph.node),
    )


def _tflite_trial(path: Path, given: Mapping[str, Array]) -> Trial:
    import tflite

    model = tflite.Model.GetRootAs(path.read_bytes(), 0)
    graph = model.Subgraphs(0)
    tensors = [graph.Tensors(i) for i in range(graph.TensorsLength())]
    type_names = {code: name.lower() for name, code in vars(tflite.TensorType).items() if name.isupper()}
    quantized = [bool(t.Quantization() and t.Quantization().ScaleLength()) for t in tensors]
    rng = np.random.default_rng(0)
    inputs = {}
    for index in map(graph.Inputs, range(graph.InputsLength())):
        tensor = tensors[index]
        name = (tensor.Name() or b"").decode(errors="replace")
        shape = [tensor.Shape(axis) for axis in range(tensor.ShapeLength())]
        key = name if name not in inputs else f"{name}:{index}"
        dtype = type_names[tensor.Type()]
        inputs[key] = (
            np.asarray(given[name]) if name in given else _values(rng, dtype, shape, quantized[index])
        )
    codes = [model.OperatorCodes(i).BuiltinCode() for i in range(model.OperatorCodesLength())]
    return Trial(
        inputs if all(array.dtype.kind in "biufc" for array in inputs.values()) else None,
        quantized=any(quantized),
        half_precision=any(tensor.Type() == tflite.TensorType.FLOAT16 for tensor in tensors),
        random=any(tflite.BUILTIN_OPCODE2NAME.get(code, "").startswith(RANDOM_OPS) for code in codes),
    )
