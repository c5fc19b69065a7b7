"""A detector runs on OpenVINO's CPU and stops on the GPU and the stick; an INT8 model stops on the stick."""

from pathlib import Path

import pytest

import opcheck
from capability.toolchains.runner import ask
from tests.support import detector
from tests.support.detector import AssigningHead, ConcatenatingHead, Head, export_detector, quantize
from tests.support.onnx_text import model as onnx_model

CPU, GPU, MYRIAD, HDDL = (f"openvino-{device}@2021.2" for device in ("cpu", "gpu", "myriad", "hddl"))
IR = Path(detector.__file__).with_name("openvino_files")

#: The legacy exporter is asked for the opset of the day; the default one cannot go below 18.
EXPORTERS = {"dynamo": {}, "legacy": {"dynamo": False, "opset_version": 12}}


class ScoringHead(Head):
    """Leaves the decoding of boxes to the application."""

    forward = Head.scores


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("openvino")
    made = {}
    for name, options in EXPORTERS.items():
        made["assigning", name] = export_detector(folder / f"assigning-{name}.onnx", AssigningHead, **options)
        made["cat", name] = export_detector(folder / f"cat-{name}.onnx", ConcatenatingHead, **options)
    made["cat", "legacy-20"] = export_detector(folder / "cat-20.onnx", ConcatenatingHead, dynamo=False)
    made["assigning", "legacy-20"] = export_detector(folder / "assigning-20.onnx", dynamo=False)
    made["int8", "dynamo"] = quantize(made["cat", "dynamo"], folder / "int8-dynamo.onnx")
    made["int8", "legacy"] = quantize(made["cat", "legacy"], folder / "int8-legacy.onnx", per_channel=False)
    made["int8", "per-tensor"] = quantize(made["cat", "dynamo"], folder / "int8.onnx", per_channel=False)
    scoring = export_detector(folder / "scoring.onnx", ScoringHead, **EXPORTERS["legacy"])
    made["int8", "scoring"] = quantize(scoring, folder / "int8-scoring.onnx", per_channel=False)
    made["int8", "assigning"] = quantize(
        made["assigning", "legacy"], folder / "int8-assigning.onnx", per_channel=False
    )
    return made


def verdicts(model, *targets):
    results = opcheck.check(model, targets=list(targets)).targets
    assert not any(result.at_risk for result in results)
    by_target = {result.target: result.verdict for result in results}
    return [by_target[target] for target in targets]


def errors(model, target):
    findings = opcheck.check(model, targets=[target]).findings
    return [finding for finding in findings if finding.severity == "error"]


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_slice_assignment_runs_only_on_the_cpu(models, exporter):
    found = verdicts(models["assigning", exporter], CPU, GPU, MYRIAD, HDDL)
    assert found == ["runs", "fails", "fails", "fails"]


@pytest.mark.parametrize("target", [GPU, MYRIAD])
def test_each_assignments_line_is_blamed(models, target):
    (finding,) = errors(models["assigning", "dynamo"], target)
    assert (finding.rule, finding.evidence.kind) == ("unsupported-op", "source")
    assert "ScatterNDUpdate" in finding.why
    assert [node.op for node in finding.nodes] == ["ScatterND", "ScatterND"]
    assert [node.location.line for node in finding.nodes] == detector.assignment_lines()
    assert {Path(node.location.path).name for node in finding.nodes} == {"detector.py"}


@pytest.mark.parametrize("target", [GPU, MYRIAD])
def test_the_legacy_exporter_leaves_the_module_to_blame(models, target):
    (finding,) = errors(models["assigning", "legacy"], target)
    assert [(node.op, node.scope, node.location) for node in finding.nodes] == [
        ("ScatterND", "head", None)
    ] * 2


@pytest.mark.parametrize("exporter", [*EXPORTERS, "legacy-20"])
def test_the_cat_twin_runs_everywhere(models, exporter):
    assert verdicts(models["cat", exporter], CPU, GPU, MYRIAD, HDDL) == ["runs"] * 4


@pytest.mark.parametrize("exporter", [*EXPORTERS, "legacy-20"])
def test_the_gpu_gains_the_layer_in_2021_4_and_the_stick_does_not(models, exporter):
    model = models["assigning", exporter]
    assert verdicts(model, "openvino-cpu@2021.4", "openvino-gpu@2021.4") == ["runs", "runs"]
    (finding,) = errors(model, "ncs2")
    assert (finding.target, finding.evidence.kind) == ("openvino-myriad@2021.4", "measured")


def test_2021_2_cannot_read_the_unsqueeze_of_opset_13(models):
    """The legacy exporter computes an assignment's indices with Unsqueeze, whose axes became an input."""
    (finding,) = errors(models["assigning", "legacy-20"], CPU)
    assert finding.rule == "unsupported-opset"
    assert {node.op for node in finding.nodes} == {"Unsqueeze"}


def test_int8_runs_on_the_cpu_and_the_gpu_but_not_on_a_vpu(models):
    model = models["int8", "scoring"]
    assert verdicts(model, CPU, GPU, MYRIAD, HDDL) == ["runs", "runs", "fails", "fails"]
    (finding,) = errors(model, MYRIAD)
    assert {node.op for node in finding.nodes} == {"QuantizeLinear"}
    assert "FakeQuantize" in finding.why


def test_2021_2_cannot_dequantize_with_one_scale_from_opset_13(models):
    model = models["int8", "dynamo"]
    assert verdicts(model, CPU, GPU, "openvino-cpu@2021.4") == ["fails", "fails", "runs"]
    for target, kind in ((CPU, "measured"), (GPU, "inferred")):
        (finding,) = (each for each in errors(model, target) if each.nodes[0].op == "DequantizeLinear")
        assert (finding.rule, finding.evidence.kind) == ("unsupported-quantization", kind)
        assert "opset 12" in finding.fixes[-1].title


def test_2021_2_cannot_decode_sliced_boxes_in_an_int8_model(models):
    model = models["int8", "legacy"]
    assert verdicts(model, CPU, GPU, "openvino-cpu@2021.4") == ["fails", "fails", "runs"]
    (finding,) = errors(model, CPU)
    assert [(node.op, node.scope) for node in finding.nodes] == [("Mul", "head")]
    assert "outside the model" in finding.fixes[-1].title


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_going_back_to_floats_gets_those_onto_2021_2(models, exporter, tmp_path):
    result = opcheck.fix(models["int8", exporter], targets=[CPU], output=tmp_path / "fixed.onnx")
    assert verdicts(result.output, CPU) == ["runs"]


def test_a_bias_with_one_scale_stops_the_importer_from_opset_13(models):
    (finding,) = errors(models["int8", "per-tensor"], "openvino-cpu@2021.4")
    assert finding.rule == "unsupported-quantization"
    assert [node.op for node in finding.nodes] == ["DequantizeLinear"] * 3


def test_the_detector_as_ir():
    model = IR / "detector-2021.xml"
    assert verdicts(model, CPU, GPU, MYRIAD, "openvino-gpu@2021.4") == ["runs", "fails", "fails", "runs"]
    for target in (GPU, MYRIAD):
        (finding,) = errors(model, target)
        assert [node.op for node in finding.nodes] == ["ScatterNDUpdate"] * 2


def test_an_fp16_int8_ir():
    model = IR / "fp16-int8-2021.xml"
    assert verdicts(model, CPU, GPU, MYRIAD, HDDL) == ["runs", "runs", "fails", "fails"]
    (finding,) = errors(model, MYRIAD)
    assert {node.op for node in finding.nodes} == {"FakeQuantize"}


def test_an_ir_too_new_for_the_release():
    found = {finding.rule: finding for finding in errors(IR / "detector-2026.xml", "openvino-cpu@2021.4")}
    assert "IR version 11" in found["unsupported-ir-version"].message
    assert {node.op for node in found["unsupported-opset"].nodes} == {"ScatterNDUpdate"}


@pytest.mark.toolchain
@pytest.mark.parametrize("target", [CPU, "openvino-cpu@2021.4", "openvino-myriad@2021.4"])
def test_the_real_toolchain_agrees(models, target):
    for model in [*models.values(), *sorted(IR.glob("*.xml"))]:
        assert verdicts(model, target) == [ask(model, target).verdict], model.name


SPREAD_INDICES = [((20, 1), 0, "runs"), ((20, 1), 1, "fails"), ((1, 8), 1, "fails")]


def scatter_with_expanded_indices(folder, shape, axis):
    text = f"""g (int64{list(shape)} i, float[20,8] x) => (float[20,8] y) {{
        spread = Expand(i, size)  y = ScatterElements<axis = {axis}>(x, spread, x) }}"""
    (folder / "scatter.onnx").write_bytes(onnx_model(text, 13, size=[20, 8]).SerializeToString())
    return folder / "scatter.onnx"


@pytest.mark.parametrize(("shape", "axis", "verdict"), SPREAD_INDICES)
@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.toolchain)])
def test_integers_are_expanded_on_the_stick_only_to_scatter_rows(tmp_path, real, shape, axis, verdict):
    path, stick = scatter_with_expanded_indices(tmp_path, shape, axis), "openvino-myriad@2021.4"
    assert (ask(path, stick).verdict if real else verdicts(path, stick)[0]) == verdict
