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
import pytest

import opcheck
from opcheck.cli import _parser, main
from probes.tflite_probes.builder import Model
from tests.support.onnx_text import model
from tests.support.toolchains import onnx_bytes

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
START = (ROOT / "docs/start.md").read_text(encoding="utf-8")
#: What the manual shows as refused, with words of the refusal.
REFUSED = {"shapes.md": "cannot run at"}
#: They need a vendor's toolchain, so only their arguments are tried.
ASKING = ("verify", "install")
CACHED = """g (float[past] k, float[1] new, float[total] mask) => (float[total] y) {
    all = Concat <axis = 0> (k, new)  y = Add(all, mask) }"""
DIGITS = "g (float[1,8] x) => (float[1,8] y) { y = Sigmoid(x) }"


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
    Path("opcheck.toml").write_text('targets = ["ncs2", "tflm"]\ntarget-paths = ["devices"]')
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
        status, said = main(words), capsys.readouterr().err
        assert (status == 2 and REFUSED[page.name] in said) if page.name in REFUSED else status < 2, (
            words,
            said,
        )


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
