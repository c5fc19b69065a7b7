import pytest

import opcheck
from capability.settings import load_settings
from tests.support.onnx_text import model

DET = model("g (float[2,2] x) => (float y) { y = Det(x) }", 13).SerializeToString()


def test_the_nearest_file_with_settings_wins(tmp_path):
    (tmp_path / "a" / "b").mkdir(parents=True)
    (tmp_path / "pyproject.toml").write_text(
        '[tool.opcheck]\ntargets = ["ncs2"]\ntarget-paths = ["my\\\\devices"]'
    )
    (tmp_path / "a" / "pyproject.toml").write_text("[broken")
    settings = load_settings(tmp_path / "a" / "b" / "m.onnx")
    assert (settings.targets, settings.target_paths) == (("ncs2",), (tmp_path / "my" / "devices",))
    (tmp_path / "opcheck.toml").write_text('targets = "ort, unity-*"')
    assert load_settings(tmp_path / "a").targets == ("ort", "unity-*")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_saved_on_windows(tmp_path, encoding):
    (tmp_path / "opcheck.toml").write_bytes('# é\r\ntargets = ["ncs2"]\r\n'.encode(encoding))
    assert load_settings(tmp_path).targets == ("ncs2",)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('target = ["ncs2"]', "unknown field `target`; did you mean targets"),
        ("ignore = 3", "ignore: expected"),
        ('targets = ["nsc2"]', "targets: no target is called 'nsc2'"),
    ],
)
def test_a_mistake_names_the_file(tmp_path, text, said):
    (tmp_path / "opcheck.toml").write_text(text)
    (tmp_path / "m.onnx").write_bytes(DET)
    with pytest.raises(opcheck.OpcheckError, match=f"opcheck.toml: {said}"):
        opcheck.check(tmp_path / "m.onnx")


def test_targets_of_another_format_are_left_out_and_ignoring_keeps_the_verdict(tmp_path):
    (tmp_path / "opcheck.toml").write_text('targets = ["genio-700", "ncs2"]\nignore = ["unsupported-op"]')
    (tmp_path / "m.onnx").write_bytes(DET)
    report = opcheck.check(tmp_path / "m.onnx")
    assert [(result.target, result.verdict) for result in report.targets] == [
        ("openvino-myriad@2021.4", "fails")
    ]
    assert (report.findings, report.ok) == ((), True)
