import json

import numpy as np
import onnx
import pytest

from tests.support.onnx_text import model


@pytest.fixture(autouse=True)
def models(tmp_path):
    onnx.save(model("g (float[batch,4] x) => (float[batch,4] y) { y = Mish(x) }"), tmp_path / "net.onnx")
    onnx.save(model("g (int32[3] x) => (int32[3] y) { y = BitwiseNot(x) }"), tmp_path / "bits.onnx")


def test_text(opcheck_cli):
    status, out, err = opcheck_cli("fix", "net.onnx", "-t", "ncs2", "--dim", "batch=1")
    assert (status, err) == (0, "")
    assert "openvino-myriad@2021.4  fails -> runs" in out and "Wrote net.fixed.onnx." in out
    assert opcheck_cli("check", "net.fixed.onnx", "-t", "ncs2").status == 0
    status, out, _ = opcheck_cli("fix", "net.fixed.onnx", "-t", "ncs2", "--dim", "batch=1")
    assert status == 0 and "Nothing needs fixing" in out


def test_a_model_that_may_not_run_is_not_said_to_need_nothing(opcheck_cli, tmp_path):
    onnx.save(model("g (float[4] x) => (float[4] y) { y = Tan(x) }", 13), tmp_path / "tan.onnx")
    out = opcheck_cli("fix", "tan.onnx", "-t", "hailo").out
    assert "unknown -> unknown" in out and "nor whether it runs on hailo-8" in out


@pytest.mark.parametrize("command", ["check", "fix"])
def test_a_scaling_may_start_with_a_minus(opcheck_cli, command):
    assert (
        "missing.npz"
        in opcheck_cli(command, "net.onnx", "-t", "ncs2", "--inputs", "missing.npz", "--scaling", "-1..1").err
    )


def test_json(opcheck_cli):
    np.savez("x.npz", np.ones((3, 4)))
    status, out, _ = opcheck_cli(
        "fix", "net.onnx", "--opset", 13, "-o", "old.onnx", "--inputs", "x.npz", "--format", "json"
    )
    document = json.loads(out)
    assert (status, document["input"], document["output"]) == (0, "net.onnx", "old.onnx")
    assert onnx.load("old.onnx").opset_import[0].version == 13


def test_exits_with_1_when_something_remains(opcheck_cli):
    status, out, _ = opcheck_cli("fix", "bits.onnx", "--opset", 17)
    assert status == 1 and "BitwiseNot" in out
    status, out, _ = opcheck_cli("fix", "net.onnx", "-t", "ncs2")
    assert status == 1 and "--dim batch=1" in out


@pytest.mark.parametrize(
    "arguments",
    [
        ["net.onnx"],
        ["absent.onnx", "--opset", 17],
        ["net.onnx", "--dim", "batch"],
        ["net.onnx", "--dim", "n=1"],
    ],
)
def test_wrong_usage(opcheck_cli, arguments):
    status, out, err = opcheck_cli("fix", *arguments)
    assert (status, out) == (2, "") and "Traceback" not in err
