"""Runs an ONNX model on the CPU: with ONNX Runtime, or else with onnx's reference evaluator."""

from __future__ import annotations

import os
import re
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, helper

from capability.fixes.interface import Arrays, Refusal
from capability.fixes.onnx_fixes import protos
from capability.fixes.onnx_fixes.opset.steps import misplaced
from capability.fixes.onnx_fixes.weights import Weights
from capability.graph.reader import read_graph

_RANDOM = ("Random", "Bernoulli", "Multinomial")
_NO_RUNTIME = "onnxruntime is not installed (pip install onnxruntime)"
_WRONG_INPUTS = re.compile(r"shape|dimension|broadcast|bounds|mismatch", re.IGNORECASE)
_SOURCE_POSITION = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(?:cc|h|cpp):\d+ .*?\) (?:const )?")


def run(path: Path, inputs: Arrays) -> Arrays:
    model = ModelProto.FromString(path.read_bytes())
    if _seed_random_nodes(model):
        path = path.with_name(f"{path.name}-seeded")
        path.write_bytes(model.SerializeToString())
    declared = {value.name: value.type.tensor_type.elem_type for value in model.graph.input}
    feeds = {
        # A fix may have changed an input's type.
        name: array.astype(helper.tensor_dtype_to_np_dtype(declared[name])) if declared[name] else array
        for name, array in inputs.items()
    }
    try:
        session = _session(path)
    except Refusal as refusal:
        results = _evaluate(model, path.parent, feeds, str(refusal))
    else:
        try:
            results = session.run(None, feeds)
        except Exception as error:  # Its exceptions share no base class.
            reason = _one_line(error, path)
            # The evaluator is slow, so it is not asked to confirm that the inputs are wrong.
            if _WRONG_INPUTS.search(reason):
                raise Refusal(reason) from error
            results = _evaluate(model, path.parent, feeds, reason)
    outputs: dict[str, Any] = {}
    for value, result in zip(model.graph.output, results, strict=True):
        _flatten(value.name, result, outputs)
    return outputs


def _seed_random_nodes(model: ModelProto) -> bool:
    """By the name of the result, which a rewrite keeps. A runtime would go by the node's position."""
    nodes = [*protos.all_nodes(model.graph), *(node for each in model.functions for node in each.node)]
    random = [node for node in nodes if node.op_type.startswith(_RANDOM) and not node.domain]
    unseeded = [node for node in random if all(attribute.name != "seed" for attribute in node.attribute)]
    for node in unseeded:
        node.attribute.append(helper.make_attribute("seed", float(zlib.crc32(node.output[0].encode()) >> 8)))
    return bool(unseeded)


def _session(path: Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ImportError as error:
        raise Refusal(_NO_RUNTIME) from error
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Its optimiser could fuse a faulty rewrite back into the operator that it came from.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.disable_prepacking", "1")
    try:
        return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"], enable_fallback=0)
    except Exception as error:  # Its exceptions share no base class.
        raise Refusal(_one_line(error, path)) from error


def _evaluate(model: ModelProto, folder: Path, feeds: Arrays, why: str) -> list[Any]:
    from onnx.reference import ReferenceEvaluator

    _isolate_newer_forms(model)
    for graph in protos.all_graphs(model.graph):
        for tensor in graph.initializer:
            Weights(folder).inline(tensor)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(ReferenceEvaluator(model).run(None, dict(feeds)))
    except Exception as error:  # An operator's implementation may raise anything.
        raise Refusal(f"{why}; and onnx's reference evaluator says: {_one_line(error, folder)}") from error


def _isolate_newer_forms(model: ModelProto) -> None:
    """A node in a newer form than its file's opset runs as a function that imports the newer opset."""
    graph = read_graph(model)
    newer = {
        node: opset
        for node in graph.nodes
        if not node.subgraph and not node.domain and (opset := misplaced(node))
    }
    for node, opset in newer.items():
        proto = model.graph.node[node.index]
        inputs = [name for name in dict.fromkeys(proto.input) if name]
        imports = [helper.make_opsetid("", opset)]
        model.functions.append(
            helper.make_function("opcheck", f"node{node.index}", inputs, proto.output, [proto], imports)
        )
        proto.CopyFrom(helper.make_node(f"node{node.index}", inputs, proto.output, domain="opcheck"))
    if newer:
        model.opset_import.append(helper.make_opsetid("opcheck", 1))


def _flatten(name: str, result: Any, into: dict[str, Any]) -> None:
    if isinstance(result, list | dict):
        for key, item in result.items() if isinstance(result, dict) else enumerate(result):
            _flatten(f"{name}[{key}]", item, into)
    elif result is not None:
        array = np.asarray(result)
        into[name] = array.astype(np.float32) if array.dtype.kind == "V" else array


def _one_line(error: Exception, path: Path) -> str:
    text = " ".join(str(error).replace(str(path), "the file").split()) or type(error).__name__
    return _SOURCE_POSITION.sub("", text)[:300].rstrip(". ")
