"""A version that has no file, between two that have."""

import onnx
import pytest

from capability.checks.judge import judge
from capability.engine import analyse
from capability.fixes.request import Request
from capability.fixing import run_fix
from capability.graph.reader import read_graph
from capability.loading import load_catalog
from capability.passes import Views
from capability.settings import Settings
from capability.targets.between import between
from capability.targets.operators import operator_support
from probes import recording
from tests.support.onnx_text import graph, model, write_target

OLDER = """
unlisted = "unsupported"
opset = { max = 18 }
groups = [{ ops = ["Add", "Mul", "Softplus", "Tanh", "Sin"], evidence = "probe" }]
ops.Abs.limits = [{ rank = "in0", max = 2, why = "it is for matrices" }]
ops.Neg.limits = [{ rank = "in0", max = 1, outcome = "at-risk" }]
ops.Exp.status = "fallback"
ops.Log.status = "fallback"
ops.Cos.dtypes = ["float32"]
"""
NEWER = """
unlisted = "unsupported"
opset = { max = 20 }
groups = [{ ops = ["Add", "Mul", "Softplus", "Tanh", "Neg", "Mish"], evidence = "probe" }]
ops.Abs.limits = [{ rank = "in0", max = 3 }]
ops.Exp.status = "fallback"
ops.Cos.dtypes = ["float32"]
"""


def settings_for(folder, older=OLDER, newer=NEWER):
    for version, body in (("1.0", older), ("1.4", newer)):
        write_target(folder, body, "sdk", f'version = "{version}"').rename(folder / f"{version}.toml")
    return Settings(target_paths=(folder,))


def chain(ops, shape="2,2"):
    steps = " ".join(f"x{i + 1} = {op}(x{i})" for i, op in enumerate(ops.split()))
    return f"g (float[{shape}] x0) => (float[{shape}] x{len(ops.split())}) {{ {steps} }}"


@pytest.mark.parametrize(
    ("ops", "shape", "opset", "verdict", "causes"),
    [
        ("Tanh Abs", "2,2", 18, "runs", []),
        ("Tan", "2,2", 18, "fails", [("Tan", "fails")]),
        ("Mish", "2,2", 18, "unknown", [("Mish", "unknown")]),
        ("Sin", "2,2", 18, "unknown", [("Sin", "unknown")]),
        ("Sin Mish", "2,2", 18, "unknown", [("Mish", "unknown"), ("Sin", "unknown")]),
        ("Abs", "2,2,2", 18, "unknown", [("Abs", "unknown")]),
        ("Abs", "2,2,2,2", 18, "fails", [("Abs", "fails")]),
        ("Neg", "2,2", 18, "unknown", [("Neg", "unknown")]),
        ("Tanh Exp", "2,2", 18, "fallback", [("Exp", "fallback")]),
        ("Log Exp", "2,2", 18, "unknown", [("Exp", "fallback"), ("Log", "unknown")]),
        ("Tanh", "2,2", 19, "unknown", [(None, "unknown")]),
        ("Tanh", "2,2", 21, "fails", [(None, "fails")]),
    ],
)
def test_it_gets_what_both_neighbours_agree_on(tmp_path, ops, shape, opset, verdict, causes):
    result = judge(graph(chain(ops, shape), opset), settings_for(tmp_path).catalog.get("sdk@1.2"))
    assert (result.verdict, result.evidence) == (verdict, "inferred")
    assert [(cause.op, cause.effect) for cause in result.causes] == causes
    assert all(cause.evidence.kind == "inferred" for cause in result.causes)


def test_a_node_that_only_one_neighbour_prunes_is_unknown(tmp_path):
    target = settings_for(tmp_path, newer=f'passes = ["prune"]{NEWER}').catalog.get("sdk@1.2")
    assert (
        judge(graph("g (float[2] x) => (float[2] y) { y = Tanh(x) z = Tan(x) }"), target).verdict == "unknown"
    )


def test_a_format_that_only_one_neighbour_reads_is_unknown(tmp_path):
    settings = settings_for(tmp_path)
    write_target(tmp_path, "", "sdk", 'version = "2.0"', section="tflite")
    assert judge(graph(chain("Tanh")), settings.catalog.get("sdk@1.7")).verdict == "unknown"


def test_a_finding_names_the_neighbours(tmp_path):
    report = analyse(
        model(chain("Mish Abs", "2,2,2")), targets=["sdk@1.2"], settings=settings_for(tmp_path)
    ).report
    assert [finding.why for finding in report.findings] == [
        "sdk@1.0 refuses it, and sdk@1.4 runs it",
        "it is for matrices (on sdk@1.0; it may or may not hold for this version)",
    ]


@pytest.mark.parametrize(
    ("op", "opset", "fix"), [("Mish", 18, "decompose"), ("Tanh", 19, "opset"), ("Tanh", 21, "opset")]
)
def test_a_fix_is_offered_and_suits_both_neighbours(tmp_path, op, opset, fix):
    settings, path = settings_for(tmp_path), tmp_path / "m.onnx"
    onnx.save(model(chain(op), opset), path)
    report = analyse(path, targets=["sdk@1.2"], settings=settings).report
    assert [offer.id for offer in report.findings[0].fixes] == [fix]
    run_fix(path, Request(targets=["sdk@1.2"], output=tmp_path / "fixed.onnx"), settings=settings)
    fixed = analyse(tmp_path / "fixed.onnx", targets=["sdk@*"], settings=settings).report
    assert [result.verdict for result in fixed.targets] == ["runs", "runs"]


def test_looking_an_operator_up(tmp_path):
    target = settings_for(tmp_path).catalog.get("sdk@1.2")
    found = {op: operator_support(target, "onnx", op) for op in ("Tanh", "Mish", "Tan", "Exp", "Abs", "Cos")}
    assert [each.status for each in found.values()] == [
        "runs",
        "unknown",
        "fails",
        "fallback",
        "runs",
        "runs",
    ]
    assert found["Tanh"].evidence.kind == "inferred"
    assert [line.rpartition(" [")[2] for line in (*found["Abs"].limits, *found["Cos"].limits)] == [
        "unknown, inferred]",
        "unknown, inferred]",
        "fails, inferred]",
    ]


@pytest.mark.parametrize(
    ("kind", "older", "newer"),
    [("onnx", "openvino-cpu@2021.4", "openvino-cpu@2026.5"), ("tflite", "ethos-u55", "litert-xnnpack")],
)
def test_no_verdict_on_a_probe_goes_beyond_the_neighbours(kind, older, newer):
    pair = load_catalog().resolve([older, newer])
    target, seen = between("sdk", "1", *pair), set()
    for built in recording.build(recording.all_probes(kind)[::15]):
        read = read_graph(built.model)
        views = Views(read)
        result, *both = (judge(read, each, views) for each in (target, *pair))
        seen.add(result.verdict)
        assert result.verdict == "unknown" or {result.verdict} == {each.verdict for each in both}
        assert result.verdict == "runs" or result.verdict in {cause.effect for cause in result.causes}
        assert not result.at_risk or all(each.at_risk for each in both)
    assert {"runs", "unknown"} < seen
