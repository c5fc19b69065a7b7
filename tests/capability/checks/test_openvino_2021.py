"""What the recorded probes cannot show: which node is blamed, and the releases and devices with no record."""

import numpy as np
import pytest

import opcheck
from tests.support.onnx_text import check_on, model

CPU, MYRIAD = "openvino-cpu@2021.4", "openvino-myriad@2021.4"
AXES = np.array([2, 3])
FOLDED_SINE = "g (float[4] x) => (float[4] y) <float[1] c = {2}> { s = Sin(c)  y = Add(x, s) }"


def said(report):
    findings = [(f.severity, f.rule, [node.op for node in f.nodes]) for f in report.findings]
    return report.targets[0].verdict, findings


def judged(target, text, opset=13, **weights):
    return said(opcheck.check(model(text, opset, **weights), targets=[target]))


@pytest.mark.parametrize(
    ("section", "verdict"),
    [
        ("ops = { Add = {} }", "runs"),
        ("imports-first = true\nops = { Add = {} }", "fails"),
        ("imports-first = true\nops = { Add = {}, Sin.dtypes = ['int8'] }", "runs"),
        (
            "imports-first = true\nops = { Add = {}, Sin.limits = [{ rank = 'in0', max = 0, on-import = true }] }",
            "fails",
        ),
    ],
)
def test_an_importer_sees_the_nodes_that_are_folded_later(tmp_path, section, verdict):
    body = f'passes = ["fold-constants"]\nunlisted = "unsupported"\n{section}\n'
    assert said(check_on(tmp_path, body, model(FOLDED_SINE)))[0] == verdict


def test_a_misread_reduction_is_a_risk_until_a_shape_stops_it():
    text = """g (float[1,4,6,6] x) => (float[1,4] y) {
        gate = ReduceMax(x, axes)  gated = Mul(x, gate)
        mean = ReduceMean(gated, axes)  r = Relu(mean)  y = Reshape(r, shape) }"""
    assert judged(CPU, text, 18, axes=AXES, shape=np.array([1, 4])) == (
        "fails",
        [("error", "unsupported-opset", ["ReduceMean"]), ("warning", "unsupported-opset", ["ReduceMax"])],
    )


def test_a_reduction_over_everything_cannot_be_misread():
    text = "g (float[1,1,6,6] x) => (float[1,1,1,1] y) { y = ReduceMean(x, axes) }"
    assert judged(CPU, text, 18, axes=AXES) == ("runs", [])


def test_a_misread_shape_is_followed_through_the_arithmetic_on_it():
    text = """g (float[2,3,4] x) => (float[4,6] y) {
        s = Shape<start = 2>(x)  target = Concat<axis = 0>(s, six)  y = Reshape(x, target) }"""
    assert judged(CPU, text, 15, six=np.array([6])) == ("fails", [("error", "unsupported-opset", ["Shape"])])


@pytest.mark.parametrize(("first", "verdict"), [(2, "fails"), (-1, "runs")])
def test_the_stick_resizes_a_batch_to_one(first, verdict):
    text = "g (float[2,3,4,4] x) => (float[2,3,16] y) { r = Relu(x)  y = Reshape(r, shape) }"
    found = judged(MYRIAD, text, shape=np.array([first, 3, 16]))
    assert found == (verdict, [("error", "unsupported-shape", ["Reshape"])] if verdict == "fails" else [])


def test_the_importer_does_not_sort_the_nodes():
    text = "g (float[4] x) => (float[4] y) { y = Relu(later)  later = Tanh(x) }"
    assert judged(CPU, text) == ("fails", [("error", "unsupported-structure", [])])


def test_a_dynamic_input_is_one_finding_not_one_for_each_reshape():
    text = "g (float[n,4] x) => (float[n,4] y) { s = Shape(x)  r = Relu(x)  y = Reshape(r, s) }"
    assert judged(MYRIAD, text) == ("fails", [("error", "dynamic-shape", [])])


@pytest.mark.parametrize(
    ("device", "text", "old"),
    [
        ("cpu", "y = GatherElements<axis = 1>(x, rows)", "unsupported-op"),
        ("cpu", "y = Unsqueeze(x, one)", "unsupported-opset"),
        ("cpu", "i = Cast<to = 7>(x)  m = Mod(i, one)  y = Cast<to = 1>(m)", "unsupported-attribute"),
        ("gpu", "y = ScatterElements<axis = 1>(x, rows, x)", "unsupported-op"),
        ("hddl", "y = Round(x)", "unsupported-op"),
    ],
)
def test_what_2021_4_gained(device, text, old):
    graph = f"g (float[1,2] x) => (float[] y) {{ {text} }}"
    weights = {"rows": np.array([[1, 0]]), "one": np.array([1])}
    assert judged(f"openvino-{device}@2021.4", graph, **weights) == ("runs", [])
    verdict, findings = judged(f"openvino-{device}@2021.2", graph, **weights)
    assert (verdict, [rule for _, rule, _ in findings]) == ("fails", [old])


@pytest.mark.parametrize(
    ("device", "at_risk"), [("cpu", False), ("gpu", False), ("myriad", True), ("hddl", True)]
)
def test_only_the_vpus_compute_in_fp16(device, at_risk):
    masked = model(
        "g (float[4] x) => (float[4] y) { y = Add(x, mask) }", 11, mask=np.float32([0, 0, 0, -1e9])
    )
    for version in ("2021.2", "2021.4"):
        assert opcheck.check(masked, targets=[f"openvino-{device}@{version}"]).targets[0].at_risk is at_risk


@pytest.mark.parametrize(
    ("target", "kind"),
    [(MYRIAD, "measured"), ("openvino-myriad@2021.2", "inferred"), ("openvino-hddl@2021.4", "inferred")],
)
def test_a_measurement_is_only_inferred_for_its_siblings(target, kind):
    text = "g (float[1,2,4] x) => (float[] y) { y = ConvTranspose(x, w) }"
    (finding,) = opcheck.check(model(text, 11, w=np.ones((2, 2, 3), np.float32)), targets=[target]).findings
    assert (finding.rule, finding.evidence.kind) == ("unsupported-shape", kind)
