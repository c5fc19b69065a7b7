"""The benchmark against Microsoft's device results, on a generator and results of its own."""

import io
import itertools
import random
import zipfile

import pytest

from benchmarks.hardware.cases import DEVICES, Case, stratify
from benchmarks.hardware.compiler import sides_with_opcheck
from benchmarks.hardware.drawing import pick
from benchmarks.hardware.sample import checked
from benchmarks.hardware.score import judge_cases, score
from benchmarks.hardware.tables import OperatorForm, list_tables
from capability.errors import OpcheckError
from capability.loading import load_catalog
from capability.toolchains.runner import Answer
from tests.support.toolchains import onnx_bytes

NPU, CPU = "openvino-npu", "openvino-cpu"
RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
DET = "g (float[2,2] x) => (float y) { y = Det(x) }"


class Generator:
    """With the loops of Microsoft's. Strings give no form, as integers give no quantized one."""

    def __init__(self):
        self.built = []

    def get_input_and_infinite_attribute_combinations(self):
        return [{"rank": rank} for rank in range(1000)]

    def _optional_attr_combination_iter(self, given):
        yield given

    _optional_input_combination_iter = _optional_attr_combination_iter

    def _finite_attribute_combination_iter(self):
        return ({"axis": axis} for axis in range(1000))

    def _type_var_combination_iter(self):
        return ({"type": name} for name in ("float", "string"))

    def iter(self):
        for inputs in self.get_input_and_infinite_attribute_combinations():
            for attrs, types in itertools.product(
                self._finite_attribute_combination_iter(), self._type_var_combination_iter()
            ):
                yield inputs | attrs, types

    def iter_const_and_dynamic_models(self, arguments, tags):
        for form in range(5 if tags["type"] == "float" else 0):
            yield self._create_model(arguments, form=form), tags | arguments | {"form": form}

    def _create_model(self, arguments, form):
        self.built.append(form)
        return arguments | {"form": form}


def case(text, npu, cpu="runs", devices=(NPU,), opset=13, row="a row"):
    return Case("Op", opset, row, onnx_bytes(text), {NPU: npu, CPU: cpu}, devices)


def test_a_draw_is_seeded_spread_out_and_builds_only_the_models_that_are_asked_for():
    generator = Generator()
    picked = pick(generator, 20, random.Random(1))
    tags = [each for _, each in picked]
    assert tags == [each for _, each in pick(Generator(), 20, random.Random(1))]
    assert (len(tags), len({each["rank"] for each in tags}), generator.built) == (20, 10, [])
    build, last = picked[-1]
    assert build() | {"type": "float"} == last


def test_a_rare_result_is_kept_however_common_the_others_are():
    results = [{NPU: "runs", CPU: "runs"}] * 3 + [{NPU: "fails at inference", CPU: "runs"}]
    assert list(stratify(results, 2)) == [(NPU, CPU), (NPU, CPU), (), (NPU,)]


def test_a_row_is_on_one_side_of_the_split_in_every_opset():
    parts = [[Case("Op", opset, str(row), b"", {}).part for row in range(300)] for opset in (11, 13)]
    assert parts[0] == parts[1]
    assert 80 < parts[0].count("set-aside") < 120


def test_tables_are_found_for_our_devices_and_for_single_operators():
    files = {
        (DEVICES[NPU].tables, "Conv", "ai.onnx_opset11"),
        (DEVICES["qnn-htp"].tables, "Gelu", "com.microsoft_opset1_qdq"),
        (DEVICES[NPU].tables, "Gelu1Pattern", "ai.onnx_opset13"),
        ("QNNExecutionProvider_GPU", "Conv", "ai.onnx_opset11"),
    }
    with zipfile.ZipFile(io.BytesIO(), "w") as wheel:
        for folder, op, rest in files:
            wheel.writestr(
                f"winml/modelkit/analyze/rules/runtime_check_rules/{folder}/{op}_{folder}_{rest}.parquet", ""
            )
        found = {subject: list(devices) for subject, devices in list_tables(wheel).items()}
    assert found == {
        OperatorForm("Conv", "ai.onnx", 11, False): [NPU],
        OperatorForm("Gelu", "com.microsoft", 1, True): ["qnn-htp"],
    }


def test_another_wheel_is_refused_before_its_code_is_run(tmp_path):
    (tmp_path / "other.whl").write_bytes(b"PK")
    with pytest.raises(OpcheckError, match="not Microsoft's"):
        checked(tmp_path / "other.whl")


def test_every_result_but_running_is_a_rejection_and_unknown_is_not_caught():
    cases = [
        case(RELU, "runs"),
        case(RELU, "fails at inference"),
        case(RELU, "fails", cpu="fails"),
        case(DET, "falls back"),
        case(DET, "runs"),
        Case("Op", 13, "unreadable", b"no model", {NPU: "fails"}, (NPU,)),
        case(DET, "runs", devices=(CPU,)),
    ]
    judged = list(judge_cases(cases, load_catalog().get(f"{NPU}@2026.5")))
    assert [each.disagreement for each in judged] == [None, "miss", "miss", None, "false alarm", "unknown"]
    assert [str(share) for share in vars(score(judged)).values()] == [
        "1/4 (25.0%)",
        "1/2 (50.0%)",
        "1/6 (16.7%)",
    ]
    assert [each.passes_control for each in judged[1:3]] == [True, False]
    assert [sides_with_opcheck(judged[1], Answer(verdict)) for verdict in ("runs", "fallback")] == [
        True,
        False,
    ]


def test_a_target_with_no_results_is_refused():
    with pytest.raises(OpcheckError, match="no results for ort-cpu"):
        list(judge_cases([], load_catalog().get("ort-cpu")))
