from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import parser

from benchmarks.accuracy import measure, suite
from benchmarks.accuracy.__main__ import main
from benchmarks.accuracy.build import extra_name
from benchmarks.accuracy.builders.operator_tests import lowered
from benchmarks.accuracy.builders.recipe import Recipe, build_missing
from benchmarks.accuracy.fingerprint import fingerprint
from benchmarks.accuracy.score import Case, Prediction, Score, Share, score
from capability.toolchains.records import Entry, Record, read_record, write_record
from capability.toolchains.runner import Answer


def model(body="y = Relu(x)", opset=13, output="float[2,3] y"):
    return parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}]> g (float[2,3] x) => ({output}) {{ {body} }}'
    )


def case(verdict, predicted, wrong=None, at_risk=False):
    answer = Answer(verdict, wrong_numbers=wrong)
    return Case(suite.Model(Path("a.b.onnx")), "t", answer, Prediction(predicted, at_risk))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCHECK_BENCHMARK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(measure, "ANSWERS", tmp_path / "answers")
    return tmp_path / "cache"


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        (case("runs", "runs"), None),
        (case("fails", "fails"), None),
        (case("fails", "runs"), "miss"),
        (case("fails", "runs", at_risk=True), "miss"),
        (case("fallback", "fails"), "other rejection"),
        (case("runs", "fallback"), "false alarm"),
        (case("fails", "unknown"), "unknown"),
        (case("runs", "runs", at_risk=True), "unconfirmed risk"),
        (case("runs", "runs", wrong=True), "wrong numbers missed"),
        (case("runs", "runs", wrong=True, at_risk=True), None),
        (case("runs", "fails", wrong=True), None),
        (case("timeout", "unknown"), None),
    ],
)
def test_kinds_of_disagreement(given, kind):
    assert given.disagreement == kind


def test_unknown_is_not_caught_and_a_timeout_counts_for_nothing():
    cases = [
        *(
            case("fails", "fails"),
            case("fallback", "fails"),
            case("fails", "unknown"),
            case("timeout", "fails"),
        ),
        *(case("runs", "runs", at_risk=True), case("runs", "fails"), case("runs", "runs", wrong=True)),
    ]
    assert score(cases) == Score(Share(2, 3), Share(1, 2), Share(1, 6), 1, Share(0, 1), 1, 1)


def test_the_split_is_a_third_and_never_moves():
    parts = [suite.part_of(f"net{n}") for n in range(3000)]
    assert 900 < parts.count(suite.SET_ASIDE) < 1100
    assert (suite.part_of("resnet"), suite.part_of("alexnet")) == (suite.TUNING, suite.SET_ASIDE)


@pytest.mark.parametrize("part", [suite.TUNING, suite.SET_ASIDE])
def test_recorded_answers_keep_to_their_part(part):
    folder = measure.ANSWERS / part
    names = {name for path in folder.glob("*.tsv") for name in read_record(path.stem, folder).entries}
    assert {suite.part_of(name.partition(".")[0]) for name in names} == {part}


def test_precisions_of_an_extra_model_share_an_architecture():
    names = [extra_name(Path(name)) for name in ("kws.v2.tflite", "kws.v2_int8.tflite")]
    assert names == ["extra_kws_v2.published.tflite", "extra_kws_v2.int8.tflite"]


def test_a_recipe_that_fails_leaves_nothing_and_the_rest_are_built(cache):
    def half_written(path):
        path.write_bytes(b"half")
        raise RuntimeError("no")

    recipes = [Recipe("resnet.a.onnx", half_written), Recipe("resnet.b.onnx", lambda path: path.touch())]
    assert build_missing(recipes) == 1
    assert [path.name for path in cache.rglob("*.onnx")] == ["resnet.b.onnx"]


def test_fingerprint_follows_structure_and_not_traces(tmp_path):
    traced = model()
    traced.graph.node[0].doc_string = "train.py:3"
    for name, each in {"plain": model(), "traced": traced, "other": model("y = Tanh(x)")}.items():
        onnx.save(each, tmp_path / f"{name}.onnx")
    plain, traced, other = (fingerprint(tmp_path / f"{name}.onnx") for name in ("plain", "traced", "other"))
    assert plain == traced != other


def test_an_opset_is_lowered_only_while_the_test_still_passes():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    mean = model("axes = Constant<value_ints = [1]>() y = ReduceMean(x, axes)", 21, "float[2,1] y")
    assert lowered(model(opset=21), {"x": x}, [x]).opset_import[0].version == 13
    assert lowered(mean, {"x": x}, [x.mean(1, keepdims=True)]).opset_import[0].version == 18


def test_score_shows_disagreements_and_leaves_out_stale_and_set_aside_models(cache, capsys):
    build_missing(
        Recipe(name, lambda path: onnx.save(model(), path))
        for name in ("resnet.a.onnx", "resnet.stale.onnx", "alexnet.a.onnx")
    )
    digest, refusal = fingerprint(cache / "tuning/resnet.a.onnx"), Answer("fails", "no Relu today")
    entries = {"resnet.a.onnx": Entry(digest, refusal), "resnet.stale.onnx": Entry("0", refusal)}
    write_record("ort-cpu@1.32", Record("1.32", entries), measure.ANSWERS / "tuning")
    write_record(
        "ort-cpu@1.32",
        Record("1.32", {"alexnet.a.onnx": Entry(digest, refusal)}),
        measure.ANSWERS / "set-aside",
    )

    capsys.readouterr()
    assert main(["score", "-t", "ort-cpu"]) == 0
    out, err = capsys.readouterr()
    assert "ort-cpu@1.32  miss  resnet.a.onnx\n  toolchain  fails  no Relu today\n  opcheck    runs" in out
    assert "0/1 (0.0%)" in out
    assert "alexnet" not in out
    assert "no answer for 1 of 2 files" in err


def test_scoring_before_building_says_what_to_run(cache, capsys):
    assert main(["score"]) == 2
    assert "benchmarks.accuracy build" in capsys.readouterr().err


@pytest.mark.toolchain
def test_measure_asks_once(cache, monkeypatch, capsys):
    build_missing([Recipe("resnet.a.onnx", lambda path: onnx.save(model(), path))])
    assert main(["measure", "-t", "ort-cpu"]) == 0
    monkeypatch.delattr(measure.Session, "ask")
    assert main(["measure", "-t", "ort-cpu"]) == 0
    assert capsys.readouterr().out.endswith("ort-cpu@1.32: 1 runs\n" * 2)
