import subprocess
import sys

from tests.support.onnx_text import model


def test_terminal_ipython_gets_text(tmp_path):
    (tmp_path / "det.bin").write_bytes(
        model("g (float[2,2] x) => (float y) { y = Det(x) }", 13).SerializeToString()
    )
    typed = "%load_ext opcheck\nimport shutil; shutil.copy('det.bin', 'det.onnx')\n%opcheck -t ncs2\n"
    command = [
        sys.executable,
        "-m",
        "IPython",
        "--simple-prompt",
        "--no-banner",
        f"--ipython-dir={tmp_path}",
    ]
    shown = subprocess.run(command, input=typed, cwd=tmp_path, capture_output=True, text=True).stdout
    assert shown.count("det.onnx  ONNX opset 13") == 2
    assert "error[unsupported-op] Det" in shown
