"""`opcheck run`, with the real exporters."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest

from capability.engine import analyse
from capability.graph.reader import read_graph
from capability.lines import Lines
from lsp_server.lint.files import check_path
from tests.support.lint import write_model

pytestmark = pytest.mark.slow

NET = """\
import torch
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(1, 1, 1)
    def forward(self, x):
        y = self.conv(x)
        y[:, :, :1] = 0
        return y.cumsum(1)
"""
EXPORT = """\
import sys, onnx, torch, net, zoo
def export(model, path, opset=13):
    torch.onnx.export(model, (torch.rand(1, 1, 2, 2),), path, dynamo=False, opset_version=opset)
export(net.Net(), sys.argv[1])
copy = onnx.load(sys.argv[1])
copy.doc_string = "simplified"
onnx.save(copy, "copy.onnx")
export(torch.nn.Sequential(zoo.Head()), "zoo.onnx")
print("done")
export(net.Net(), "old.onnx", opset=10)
"""
ZOO = "import torch\nclass Head(torch.nn.Module):\n    def forward(self, x):\n        return x.tan()\n"
KERAS = """\
import keras, pathlib, tensorflow as tf
from keras import layers
model = keras.Sequential([
    keras.Input((16, 16, 8), batch_size=1),
    layers.Conv2D(8, 3, groups=2, name="first"),
    layers.ReLU(name="act"),
    layers.Conv2D(8, 3, groups=2, name="second"),
    layers.Conv2D(8, 3, name="plain"),
    layers.Softmax(name="last"),
])
converter = tf.lite.TFLiteConverter.from_keras_model(model)
pathlib.Path("a.tflite").write_bytes(converter.convert())
model.export("b.tflite", format="litert")
"""


def run(folder, *words, **options):
    paths = os.pathsep.join([str(folder / "site-packages"), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-m", "opcheck", "run", *words]
    return subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, "PYTHONPATH": paths},
        capture_output=True,
        text=True,
        **options,
    )


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "site-packages").mkdir()
    for name, text in {"net.py": NET, "export.py": EXPORT, "site-packages/zoo.py": ZOO}.items():
        (folder / name).write_text(text)
    done = run(folder, "-t", "ncs2", "--json", "out.json", "export.py", "given.onnx", "-t", "its own")
    files = json.loads((folder / "out.json").read_text())["files"]
    return folder, done, {file["path"]: file["findings"] for file in files}


def lines_of(findings):
    return sorted((found["location"]["path"], found["location"]["line"]) for found in findings)


def test_the_torchscript_exporter_gets_its_lines_also_in_a_copy(exported):
    _, done, findings = exported
    assert (
        lines_of(findings["given.onnx"]) == lines_of(findings["copy.onnx"]) == [("net.py", 8), ("net.py", 9)]
    )
    assert "net.py:8   y[:, :, :1] = 0" in done.stderr


def test_a_line_in_a_package_is_named_with_its_module(exported):
    assert "in        zoo.py:4   return x.tan()   (0)" in exported[1].stderr


def test_an_export_that_raises_is_put_at_its_line_and_the_status_passes(exported):
    _, done, findings = exported
    (failure,) = findings["net.py"]
    assert (failure["rule"], failure["location"]["line"]) == ("failed-export", 8)
    assert (done.returncode, done.stdout.split("\n")[0]) == (1, "done")


def test_a_later_check_knows_the_file_and_its_lines_until_the_file_changes(exported, monkeypatch):
    folder = exported[0]
    monkeypatch.chdir(folder)

    def blamed():
        findings = check_path(folder / "export.py", targets=["ncs2"]).findings
        return sorted(
            str(found.location) for found in findings if found.artifact == "given.onnx" and found.nodes
        )

    assert b"net.py" not in (folder / "given.onnx").read_bytes()
    assert blamed() == ["net.py:8", "net.py:9"]
    (folder / "net.py").write_text("# Moved.\n" + NET)
    assert blamed() == ["net.py:10", "net.py:9"]
    write_model(folder / "given.onnx", "Tan", opset=12)
    assert blamed() == []
    assert analyse(folder / "given.onnx", targets=["ncs2"]).report.findings[0].location is None


def test_a_keras_node_is_traced_to_its_layer_and_line(tmp_path):
    (tmp_path / "convert.py").write_text(KERAS)
    done = run(tmp_path, "-t", "armnn", "-m", "convert")
    assert done.returncode == 0, done.stderr
    for name in ("a.tflite", "b.tflite"):
        graph = read_graph(tmp_path / name)
        sources = map(Lines(graph).of, graph.nodes)
        expected = [("first", 5), ("second", 7), ("plain", 8), ("last", 9)]
        assert [(source.scope, source.own[0].line) for source in sources] == expected


def test_the_command_runs_as_it_would_alone(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/sitecustomize.py").write_text("import sys\nsys.customized = True")
    code = """
        import sys
        print(__name__, sys.argv[1:], sys.customized, input(), any("watching" in each for each in sys.path))
        sys.exit(7)
    """
    (tmp_path / "plain.py").write_text(textwrap.dedent(code))
    for start in (["plain.py"], ["-m", "plain"]):
        done = run(tmp_path, *start, "-h", "--", "--json", input="typed")
        assert (done.returncode, done.stdout) == (7, "__main__ ['-h', '--', '--json'] True typed False\n")
        assert "exported no ONNX or TFLite model" in done.stderr


def test_a_file_is_found_though_the_command_is_killed(tmp_path):
    write_model(tmp_path / "made.bin", "Tan", opset=12)
    (tmp_path / "dies.py").write_text("import os\nos.rename('made.bin', 'm.onnx')\nos.kill(os.getpid(), 9)")
    done = run(tmp_path, "-t", "ncs2", "dies.py")
    assert (done.returncode, "Tan" in done.stderr) == (128 + signal.SIGKILL, True)


def test_findings_change_the_status_only_when_asked_to(tmp_path):
    write_model(tmp_path / "made.bin", "Tan", opset=12)
    (tmp_path / "copies.py").write_text(
        "# opcheck: targets=ncs2\nimport shutil\nshutil.copy('made.bin', 'm.onnx')"
    )
    assert [run(tmp_path, *more, "copies.py").returncode for more in ([], ["--fail-on", "error"])] == [0, 1]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "give a script"),
        (["absent.py"], "no such file"),
        (["-t", "nsc2", "a.py"], "did you mean ncs2"),
        (["--json", "a.py", "a.py"], "ends in .json"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(words, said, tmp_path):
    (tmp_path / "a.py").write_text("print('ran')")
    done = run(tmp_path, *words)
    assert (done.returncode, done.stdout, said in done.stderr) == (2, "", True)
