"""ONNX's own one-operator tests, made to look like exported models.

As shipped they use the newest opsets and pass weights as inputs, so nearly every toolchain would refuse
them for those two reasons alone.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

from benchmarks.accuracy.builders.recipe import ModelRecipe
from benchmarks.accuracy.suite import OPERATORS
from capability.outputs import Tolerance, distance_between

LOWEST_OPSET = 13

# Operators whose later inputs are data like the first, and how many. All other inputs become constants.
_PAIRS = "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual"
_DATA_INPUTS = {
    **dict.fromkeys(f"{_PAIRS} MatMul Mod Mul Or Sub Xor GridSample RoiAlign NonMaxSuppression".split(), 2),
    **dict.fromkeys(["Attention", "Where"], 3),
    **dict.fromkeys(["Concat", "Einsum", "Max", "Mean", "Min", "Sum"], 100),
}


def recipes() -> Iterator[ModelRecipe]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    for case in cases:
        if _is_one_tensor_operator(case):
            yield ModelRecipe(f"{case.name.removeprefix('test_')}.onnx", partial(_write, case), OPERATORS)


def _is_one_tensor_operator(case: Any) -> bool:
    graph = case.model.graph
    return (
        "_expanded" not in case.name
        and len(graph.node) == 1
        and graph.node[0].domain == ""
        and all(value.type.HasField("tensor_type") for value in (*graph.input, *graph.output))
    )


def _write(case: Any, path: Path) -> None:
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph = model.graph
    inputs, outputs = ([_array(value) for value in values] for values in case.data_sets[0])
    feeds = {value.name: array for value, array in zip(graph.input, inputs, strict=True)}
    data_inputs = _DATA_INPUTS.get(graph.node[0].op_type, 1)
    for value in graph.input[data_inputs:]:
        graph.initializer.append(numpy_helper.from_array(feeds.pop(value.name), value.name))
    del graph.input[data_inputs:]

    onnx.save(lowered(model, feeds, outputs), path)
    if all(array.dtype.kind in "biufc" and array.dtype.isbuiltin == 1 for array in feeds.values()):
        with path.with_name(path.name + ".npz").open("wb") as file:
            np.savez(file, *feeds.values())


def _array(value: Any) -> np.ndarray:
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def lowered(
    model: onnx.ModelProto, feeds: dict[str, np.ndarray], outputs: list[np.ndarray]
) -> onnx.ModelProto:
    """The model at the lowest opset where it is still valid and gives the test's expected outputs."""
    original = next(entry.version for entry in model.opset_import if entry.domain == "")
    for opset in range(min(LOWEST_OPSET, original), original + 1):
        candidate = helper.make_model_gen_version(model.graph, opset_imports=[helper.make_opsetid("", opset)])
        candidate.ir_version = max(candidate.ir_version, 4)  # Before 4, an initializer must be an input too.
        if opset == original or _passes(candidate, feeds, outputs):
            break
    return candidate


def _passes(model: onnx.ModelProto, feeds: dict[str, np.ndarray], outputs: list[np.ndarray]) -> bool:
    try:
        onnx.checker.check_model(model, full_check=True)
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(model).run(None, feeds)
        return all(
            _is_same(expected, np.asarray(result)) for result, expected in zip(results, outputs, strict=True)
        )
    except Exception:  # The checker and the evaluator raise many kinds; each means "not at this opset".
        return False


def _is_same(expected: np.ndarray, result: np.ndarray) -> bool:
    if expected.dtype.kind in "OSU" or expected.shape != result.shape:
        return np.array_equal(expected, result)
    # As float64, since numpy cannot compute with ONNX's narrow types.
    wide = expected.astype(np.float64), result.astype(np.float64)
    return distance_between(*wide, Tolerance(relative=1e-2)).beyond is None
