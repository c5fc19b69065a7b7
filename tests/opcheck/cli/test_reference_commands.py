"""`opcheck targets`, `op` and `import-target`."""

from pathlib import Path

import pytest

from capability.loading import load_catalog
from tests.support.onnx_text import model


def names(run):
    return [line.split()[0] for line in run.out.splitlines()[1:]]


def test_targets_lists_all_or_those_asked_for(opcheck_cli):
    assert names(opcheck_cli("targets")) == [target.id for target in load_catalog().all()]
    assert names(opcheck_cli("targets", "GENIO-7*")) == ["mediatek-np6", "mediatek-np8"]
    assert "cloud-ai-100@1.21" in names(opcheck_cli("targets", "qualcomm"))
    assert "did you mean ncs2" in opcheck_cli("targets", "nsc2").err


def test_a_long_list_of_aliases_widens_no_other_line(opcheck_cli):
    (line,) = (each for each in opcheck_cli("targets").out.splitlines() if each.startswith("armnn"))
    assert len(line) < 200


def test_a_narrow_terminal_still_shows_aliases_and_devices(opcheck_cli, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "80")
    shown = opcheck_cli("targets").out
    assert "ncs2" in shown
    assert "Neural Compute Stick" in shown
    assert "…" not in shown


def test_op_shows_status_limits_and_evidence(opcheck_cli):
    rows = {line.split()[0]: line for line in opcheck_cli("op", "scatternd").out.splitlines() if line.strip()}
    assert "fails" in rows["openvino-gpu@2021.2"]
    assert "runs" in rows["openvino-gpu@2021.4"]
    assert "SCATTER_ND" in rows
    assert "the version must be at most" in opcheck_cli("op", "transpose_conv", "-t", "genio-700").out
    assert "did you mean ScatterND" in opcheck_cli("op", "ScaterND", "-t", "ort").err


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Conv\nDet\nRelu\n", "utf-8"),
        ("# comment\r\n\r\nCONV\r\n det \r\nrelu", "utf-8-sig"),
        ("Conv, Det, Relu", "utf-16"),
        ("Conv Det Relu", "utf-8"),
        ('Operator;Opset\n"Conv";11\n"Det";13\n"Relu";14\n', "utf-8"),
        ("ONNX operators\n=====\n1. onnx::Conv\tyes\n2. ai.onnx.Det\tyes\n3. Relu (14)\tyes\n", "utf-8"),
        ("| Op | Supported |\n|---|---|\n| `Conv` | Y |\n| Det | Y |\n| Relu | Y |\n", "utf-8"),
        ("Opérateurs\nConv\nDet\nRelu\n", "cp1252"),
    ],
)
def test_import_target_takes_the_plain_forms(opcheck_cli, text, encoding):
    Path("ops.txt").write_bytes(text.encode(encoding))
    Path("det.onnx").write_bytes(
        model("g (float[2,2] x) => (float y) { y = Det(x) }", 13).SerializeToString()
    )
    run = opcheck_cli("import-target", "ops.txt", "--extends", "ncs2", "-o", "devices/My NPU@2.toml")
    assert "the target my-npu@2, from 3 ONNX operators" in run.out
    Path("opcheck.toml").write_text('target-paths = ["devices"]')
    assert [opcheck_cli("check", "det.onnx", "-t", name).status for name in ("ncs2", "my-npu")] == [1, 0]


def test_import_target_reads_refusals_and_lists_what_it_did_not_understand(opcheck_cli):
    Path("ops.txt").write_text("Conv\nRelu, no\nFrobnicate\n\nUnsupported operators:\nAdd\n")
    out = opcheck_cli("import-target", "ops.txt", "--extends", "ncs2", "-o", "npu.toml").out
    assert "Marked unsupported (2): Add, Relu" in out
    assert "Not understood, line 3: Frobnicate" in out
    assert "Unsupported operators" not in out


def test_import_target_loses_nothing(opcheck_cli):
    Path("ops.txt").write_text("nothing here\n")
    Path("kept.toml").write_text("mine")
    assert "exists" in opcheck_cli("import-target", "ops.txt", "--extends", "ncs2", "-o", "kept.toml").err
    assert (
        "names no operator"
        in opcheck_cli("import-target", "ops.txt", "--extends", "ncs2", "-o", "new.toml").err
    )
    assert (Path("kept.toml").read_text(), Path("new.toml").exists()) == ("mine", False)


def test_every_command_takes_a_version_between_two_known_ones(opcheck_cli):
    version = "openvino-myriad@2021.3"
    Path("m.onnx").write_bytes(model("g (float[2,2] x) => (float y) { y = Det(x) }", 11).SerializeToString())
    Path("opcheck.toml").write_text('targets = ["ncs2@2021.3.1"]')
    Path("export.py").write_text("import torch\ntorch.onnx.export(net, x, 'net.onnx', opset_version=20)\n")
    assert names(opcheck_cli("targets", "ncs2@2021.3")) == [version]
    assert f"{version}  fails  inferred from" in opcheck_cli("op", "Det", "-t", version).out
    assert f"does not compile on {version}" in opcheck_cli("check", "m.onnx").out
    assert f"is outside what {version} reads" in opcheck_cli("check", "export.py").out
    assert "openvino-myriad@2021.4 can be asked" in opcheck_cli("verify", "m.onnx").out


def test_op_folds_the_earlier_versions_that_agree(opcheck_cli):
    rows = [line.split() for line in opcheck_cli("op", "RMSNormalization").out.splitlines()]
    assert ["ort-cpu@1.14", "to", "1.22", "fails", "source"] in rows
    assert ["ort-cpu@1.32", "runs,", "with", "limits"] in [row[:4] for row in rows]
