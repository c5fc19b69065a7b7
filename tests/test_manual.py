"""The manual's commands, on files of the names that it uses."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import opcheck
from capability.settings import load_settings
from opcheck.cli import COMMANDS, _parser, main
from probes.tflite_probes.builder import Model
from tests.support.onnx_text import model
from tests.support.toolchains import onnx_bytes

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
START = (ROOT / "docs/start.md").read_text(encoding="utf-8")
#: What the manual shows as refused, with words of the refusal.
REFUSED = {"shapes.md": "cannot run at"}
#: Their sample is of the example detector, so it is held to what the command prints.
SAMPLED = ("fixes.md", "logs.md")
#: They need a vendor's toolchain, so only their arguments are tried.
ASKING = ("verify", "install")
CACHED = """g (float[past] k, float[1] new, float[total] mask) => (float[total] y) {
    all = Concat <axis = 0> (k, new)  y = Add(all, mask) }"""
DIGITS = "g (float[1,8] x) => (float[1,8] y) { y = Sigmoid(x) }"
BOXES = """g (float[1,16,4] image) => (int64[n,3] found) <int64[1] most = {4}, int64[3] rows = {1,4,16}> {
    rowwise = Reshape(image, rows)  overlaps = MatMul(image, rowwise)  boxes = MatMul(overlaps, image)
    scores = Sigmoid(rowwise)  found = NonMaxSuppression(boxes, scores, most) }"""
OPTION = r"(?<![\w-])--[a-z][a-z-]*"


def blocks(text, *languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", text, re.S | re.M)


def commands(text):
    lines = [line for block in blocks(text, "sh") for line in block.splitlines()]
    lines += [x[2:] for block in blocks(text, "console") for x in block.splitlines() if x.startswith("$ ")]
    split = (shlex.split(part, comments=True) for line in lines for part in line.split(" && "))
    return [words[1:] for words in split if words[:1] == ["opcheck"]]


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("manual"))
        runpy.run_path(str(ROOT / "examples/detector.py"))["main"]()
    return onnx.load(folder / "build/detector.onnx").SerializeToString()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    Path("error.log").write_text(re.search(r"such as `(Failed.*?)`", START)[1])
    return tmp_path


def content_of(name, page, detector):
    """None for a word that names no file which the reader would bring."""
    if name.endswith(".tflite"):
        built = Model()
        x = built.input((-1 if page.name == "tflite-fixes.md" else 1, 8))
        built.op("LOGISTIC", [x], built.like(x))
        return built.to_bytes()
    if name.endswith(".onnx"):
        text = {"distilgpt2.onnx": CACHED, "digits.onnx": DIGITS}.get(name)
        return onnx_bytes(text) if text else detector
    if name.endswith(".json"):
        return json.dumps(opcheck.check(model(DIGITS), targets=["ort"]).to_dict()).encode()
    if name.endswith(".caffemodel"):
        return (ROOT / "tests/support/caffe_files/deprecated.caffemodel").read_bytes()
    return {"export.py": b"", "OnnxSupportedOperators.txt": b"Relu\nConv\n"}.get(name)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page.read_text(encoding="utf-8")) and page.name != "start.md"],
    ids=lambda page: page.name,
)
def test_a_pages_commands_run(page, folder, detector, capsys):
    text = page.read_text(encoding="utf-8")
    Path("devices").mkdir()
    # Only that page asks the reader to name targets in the settings.
    targets = ["ncs2"] if page.name == "ci.md" else []
    Path("opcheck.toml").write_text(f'targets = {targets}\ntarget-paths = ["devices"]')
    for block in blocks(text, "toml"):
        if block.startswith("format-version"):
            Path(f"devices/{tomllib.loads(block)['name']}.toml").write_text(block)
    for words in commands(text):
        for word in words[1:]:
            if word.endswith(".npy"):
                np.save(word, np.random.default_rng(0).normal(size=(64, 8)).astype(np.float32))
            elif not Path(word).exists() and (content := content_of(word, page, detector)) is not None:
                Path(word).parent.mkdir(parents=True, exist_ok=True)
                Path(word).write_bytes(content)
        if words[0] in ASKING:
            assert _parser(words[0]).parse_args(words).run
            continue
        status, (printed, said) = main(words), capsys.readouterr()
        if page.name in SAMPLED:
            shown = blocks(text, "console")[0].splitlines()[1:]
            assert [x for x in shown if ".py:" not in x] == [
                x for x in printed.splitlines() if ".py:" not in x
            ]
        assert (status == 2 and REFUSED[page.name] in said) if page.name in REFUSED else status < 2, (
            words,
            said,
        )


@pytest.mark.parametrize("name", ["command-line.md", "cutting.md", "fixes.md", "quantizing.md"])
def test_a_pages_python_runs(name, folder, detector):
    page = ROOT / "docs" / name
    code = "\n".join(blocks(page.read_text(encoding="utf-8"), "python"))
    Path("build").mkdir()
    for path in re.findall(r'\("([\w/]+\.(?:onnx|tflite))"', code):
        Path(path).write_bytes(
            onnx_bytes(BOXES) if name == "cutting.md" else content_of(path, page, detector)
        )
    random = np.random.default_rng(0)
    names = {
        "opcheck": opcheck,
        "onnxruntime": onnxruntime,
        "image": random.random((1, 16, 4), np.float32),
        "loader": list(random.normal(size=(64, 1, 8)).astype(np.float32)),
    }
    exec(code, names)
    assert names["result"].ok and names["result"].output
    assert name != "cutting.md" or "found" in names["tensors"]


def test_the_settings_shown_are_valid(tmp_path):
    shown = [x for page in PAGES for x in blocks(page.read_text(encoding="utf-8"), "toml")]
    settings = [block for block in shown if block.startswith("[tool.opcheck]")]
    assert settings
    for block in settings:
        (tmp_path / "pyproject.toml").write_text(block)
        assert load_settings(tmp_path).budgets


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_options_are_those_that_the_manual_tells(command, capsys):
    with pytest.raises(SystemExit):
        _parser(command).parse_args([command, "--help"])
    offered = set(re.findall(OPTION, capsys.readouterr().out))
    manual = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    in_passing = " ".join(re.findall(rf"`opcheck {command} ([^`]*)`", manual))
    assert set(re.findall(OPTION, in_passing)) <= offered
    # The manual gives -t and -o in their short forms.
    assert offered - set(re.findall(OPTION, manual)) <= {"--help", "--target", "--output"}


@pytest.mark.parametrize("path", ["script", "vendor's error"])
def test_a_way_in_ends_in_a_model_that_runs(path, folder, detector, capsys):
    if path != "script":
        Path("build").mkdir()
        Path("build/detector.onnx").write_bytes(detector)
    steps = commands(START.partition(f"## From a {path}")[2].partition("\n## ")[0])
    assert [main(words) for words in steps] == [0, 0, 0]
    printed = capsys.readouterr()
    assert (
        "detector.py:24" in printed.out + printed.err
        and "✓ runs" in printed.out.rpartition(".fixed.onnx  ")[2]
    )


def test_the_notebooks_way_in_ends_in_a_model_that_runs(folder):
    Path("cells.ipy").write_text("\n".join(blocks(START, "python")))
    variables = {**os.environ, "IPYTHONDIR": str(folder / ".ipython")}
    subprocess.run([sys.executable, "-m", "IPython", "cells.ipy"], env=variables, check=True)
    assert opcheck.check("detector.fixed.onnx", targets=["ncs2"]).targets[0].verdict == "runs"
