"""Tables of limits, each with a model that trips it and a twin that does not.

A row's model is a template in which `«tripping|clean»` marks the difference.
"""

import re

import numpy as np
import onnx

import opcheck

_CHOICE = re.compile(r"«(.*?)\|(.*?)»", re.DOTALL)
_TENSOR = re.compile(r"(const )?(\w+)\[([^\]]*)\] (\w+)(?: = (\S+))?")


def twins(template):
    assert _CHOICE.search(template)
    return _CHOICE.sub(r"\1", template), _CHOICE.sub(r"\2", template)


def onnx_model(text):
    """`[opset N;] TENSOR; ... -> NODES`, whose output is `y`.

    A tensor is an input, `float[1,4] x`, or an initializer: `const float[4] w` of ones, or `const int64[2] s = 1,4`.
    """
    head, _, nodes = text.partition(" -> ")
    opset = int(found[1]) if (found := re.match(r"opset (\d+);", head)) else 18
    inputs, weights = [], []
    for stored, dtype, sizes, name, values in _TENSOR.findall(head):
        if not stored:
            inputs.append(f"{dtype}[{sizes}] {name}" if sizes else f"{dtype} {name}")
            continue
        shape = [int(size) for size in sizes.split(",") if size]
        numbers = [float(value) for value in values.rstrip(";").split(",")] if values else np.ones(shape)
        kind = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, dtype.upper()))
        weights.append(onnx.numpy_helper.from_array(np.reshape(numbers, shape).astype(kind), name))
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]> g ({", ".join(inputs)}) => (y) {{ {nodes} }}'
    )
    model.graph.initializer.extend(weights)
    return onnx.shape_inference.infer_shapes(model, strict_mode=True)


def outcome(model, target):
    """The verdict, or for a model that runs `at-risk` or `note`, and the findings' text."""
    report = opcheck.check(model, targets=[target])
    assert not [finding.message for finding in report.findings if finding.rule == "invalid-model"]
    (result,) = report.targets
    # These two are on nearly every model.
    findings = [
        f for f in report.findings if f.target and f.rule not in ("precision", "missing-external-data")
    ]
    text = "\n".join(f"{f.message}: {f.why} {' '.join(fix.title for fix in f.fixes)}" for f in findings)
    if result.verdict != "runs":
        return result.verdict, text
    return "at-risk" if result.at_risk else "note" if findings else "runs", text


def assert_limit(target, tripping, clean, expected, words):
    verdict, text = outcome(tripping, target)
    assert (verdict, words in text) == (expected, True), text
    assert outcome(clean, target) == ("runs", "")


def assert_onnx_limit(target, template, expected, words):
    assert_limit(target, *map(onnx_model, twins(template)), expected, words)


def row_ids(rows):
    return [f"{number}-{row[-1]}" for number, row in enumerate(rows)]
