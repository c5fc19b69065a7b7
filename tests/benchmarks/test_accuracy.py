from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import parser

from benchmarks.accuracy import measure, repair, repairs, suite
from benchmarks.accuracy.__main__ import main
from benchmarks.accuracy.build import extra_name
from benchmarks.accuracy.builders.operator_tests import lowered
from benchmarks.accuracy.builders.recipe import ModelRecipe, build_missing
from benchmarks.accuracy.causes import Naming
from benchmarks.accuracy.content import content_digest
from benchmarks.accuracy.families import FAMILIES, by_family
from benchmarks.accuracy.fingerprint import fingerprint
from benchmarks.accuracy.score import Case, Prediction, Score, Share, predict, score
from capability.formats.tflite.fixes import file
from capability.toolchains.catalog import TOOLCHAINS
from capability.toolchains.runner import Answer
from probes import tflite_probes
from probes.records import Record, RecordedAnswer, read_record, write_record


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
    monkeypatch.setattr(repairs, "FOLDER", tmp_path / "repaired")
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
    assert score(cases) == Score(
        Share(2, 3), Share(1, 2), Share(0, 0), 0, 3, Share(1, 6), 1, Share(0, 1), 1, 1
    )


MYRIAD = "openvino-myriad@2021.4"


@pytest.mark.parametrize(
    ("target", "answer", "found", "missing"),
    [
        (MYRIAD, Answer("fails", 'Failed to compile layer "t": unsupported layer type "Tan"'), 1, 0),
        (MYRIAD, Answer("fails", 'Failed to compile layer "r": unsupported layer type "ReLU"'), 0, 1),
        (MYRIAD, Answer("fails", "get_shape was called on a descriptor::Tensor with dynamic shape"), 0, 1),
        (MYRIAD, Answer("fails", "crashed (SIGSEGV)"), 0, 0),
        ("qnn-htp@2.51", Answer("fallback", cpu_ops=("Det",)), 1, 0),
        ("qnn-htp@2.51", Answer("fallback", cpu_ops=("Det", "Relu", "FusedByTheRuntime")), 1, 1),
    ],
)
def test_a_cause_is_named_only_by_a_finding_on_what_the_toolchain_named(
    tmp_path, target, answer, found, missing
):
    onnx.save(
        model("r = Relu(x) t = Tan(r) m = Transpose(t) s = MatMul(t, m) y = Det(s)", output="float y"),
        tmp_path / "a.b.onnx",
    )
    naming = predict(suite.Model(tmp_path / "a.b.onnx"), {target: answer})[target].naming
    assert (len(naming.found), len(naming.missing)) == (found, missing)


def test_a_cause_that_is_partly_named_is_not_counted_as_named():
    namings = [Naming(("a",)), Naming(("a",), ("b",)), Naming((), ("b",)), Naming()]
    cases = [Case(None, "t", Answer("fails"), Prediction("fails", naming=each)) for each in namings]
    result = score(cases)
    assert (result.cause_named, result.cause_partly_named, result.no_cause_given) == (Share(1, 3), 1, 1)


def test_every_family_has_a_toolchain_and_ethos_u_counts_once():
    families = by_family(each.target for each in TOOLCHAINS)
    assert families["Ethos-U"] == ["ethos-u55@5.2"]
    assert families.keys() == FAMILIES.keys()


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

    recipes = [
        ModelRecipe("resnet.a.onnx", half_written),
        ModelRecipe("resnet.b.onnx", lambda path: path.touch()),
    ]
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
        ModelRecipe(name, lambda path: onnx.save(model(), path))
        for name in ("resnet.a.onnx", "resnet.stale.onnx", "alexnet.a.onnx")
    )
    digest, refusal = fingerprint(cache / "tuning/resnet.a.onnx"), Answer("fails", "no Relu today")
    entries = {
        "resnet.a.onnx": RecordedAnswer(digest, refusal),
        "resnet.stale.onnx": RecordedAnswer("0", refusal),
    }
    write_record("ort-cpu@1.32", Record("1.32", entries), measure.ANSWERS / "tuning")
    write_record(
        "ort-cpu@1.32",
        Record("1.32", {"alexnet.a.onnx": RecordedAnswer(digest, refusal)}),
        measure.ANSWERS / "set-aside",
    )

    capsys.readouterr()
    assert main(["score", "-t", "ort-cpu"]) == 0
    out, err = capsys.readouterr()
    assert "ort-cpu@1.32  miss  resnet.a.onnx\n  toolchain  fails  no Relu today\n  opcheck    runs" in out
    assert "0/1 (0.0%)" in out
    assert "alexnet" not in out
    assert "no answer for 1 of 2 tuning files" in err


def test_scoring_before_building_says_what_to_run(cache, capsys):
    assert main(["score"]) == 2
    assert "benchmarks.accuracy build" in capsys.readouterr().err


@pytest.mark.toolchain
def test_measure_asks_once(cache, monkeypatch, capsys):
    build_missing([ModelRecipe("resnet.a.onnx", lambda path: onnx.save(model(), path))])
    assert main(["measure", "-t", "ort-cpu"]) == 0
    monkeypatch.delattr(measure.ToolchainSession, "ask")
    assert main(["measure", "-t", "ort-cpu"]) == 0
    assert capsys.readouterr().out.endswith("ort-cpu@1.32: 1 runs\n" * 2)


def test_recorded_repairs_are_counted_against_every_refusal(cache, capsys):
    def repaired(name, **fields):
        return repairs.Repair(model=name, original="0", opcheck="old", fixed="1", predicted="runs", **fields)

    runs, left = Answer("runs", wrong_numbers=False), repairs.Remaining("unsupported-op", ("Det",), "Det")
    records = [
        repaired("accepted.onnx", answer=runs),
        repaired("unasked.onnx"),
        repaired("wrong.onnx", answer=Answer("runs"), same_on_reference=False),
        repaired("slow.onnx", answer=Answer("timeout")),
        repairs.Repair(model="left.onnx", original="0", opcheck="old", remaining=(left,)),
        repairs.Repair(model="stale.onnx", original="changed", opcheck="old", fixed="1", answer=runs),
    ]
    repairs.write_repairs(suite.PUBLISHED, "ort-cpu@1.32", records)
    entries = {each.model: RecordedAnswer("0", Answer("fails")) for each in records}
    write_record("ort-cpu@1.32", Record("1.32", entries), measure.ANSWERS / suite.PUBLISHED)

    assert main(["repair", "--published", "--recorded"]) == 0
    out, err = capsys.readouterr()
    assert out.split("sizes given")[1].split() == "6 4 1/6 (16.7%) 1 1 1 1 0 2".split()
    assert "1  [unsupported-op] Det\n        ort-cpu@1.32: left.onnx" in out
    assert "5 of 6 repairs were made by other code" in err


def test_the_summary_gives_verdicts_and_repairs_together(cache, capsys):
    bodies = {"resnet.a.onnx": "y = Tan(x)", "resnet.b.onnx": "y = Relu(x)", "resnet.c.onnx": "y = Neg(x)"}
    build_missing(ModelRecipe(name, partial(onnx.save, model(body))) for name, body in bodies.items())
    digests = {name: fingerprint(cache / "tuning" / name) for name in bodies}
    answers = [Answer("fails", 'unsupported layer type "Tan"'), Answer("fails"), Answer("runs")]
    entries = {
        name: RecordedAnswer(digests[name], answer) for name, answer in zip(bodies, answers, strict=True)
    }
    write_record(MYRIAD, Record("2021.4", entries), measure.ANSWERS / "tuning")
    mended = repairs.Repair(
        model="resnet.a.onnx", original=digests["resnet.a.onnx"], opcheck="0", answer=Answer("runs")
    )
    repairs.write_repairs(suite.TUNING, MYRIAD, [mended])

    assert main(["summary", "-t", MYRIAD, "--markdown"]) == 0
    row = "| OpenVINO 2021 | 1/2 (50.0%) | 0/1 (0.0%) | 1/1 (100.0%) | 0/0 | 1/2 (50.0%) |"
    assert row in capsys.readouterr().out


@pytest.mark.toolchain
def test_repair_asks_once_about_a_fixed_model_and_holds_it_to_the_original(cache, monkeypatch):
    build_missing([ModelRecipe("resnet.a.onnx", lambda path: onnx.save(model("y = Mish(x)", 18), path))])
    target, real_fix = "openvino-cpu@2021.4", repair.opcheck.fix

    def outcome(code):
        monkeypatch.setattr(repair, "code_digest", lambda: code)
        repair.run(
            repair.RepairBatch(
                suite.TUNING, target, "OpenVINO 2021.4.2", suite.built_models(suite.TUNING), 120
            )
        )
        return repairs.read_repairs(suite.TUNING, target)["resnet.a.onnx"]

    assert outcome("first").accepted
    with monkeypatch.context() as patch:
        patch.delattr(repair.ToolchainSession, "ask")
        assert outcome("second").accepted

    def spoiling_fix(path, **options):
        result = real_fix(path, **options)
        onnx.save(model("y = Relu(x)"), options["output"])
        return result

    monkeypatch.setattr(repair.opcheck, "fix", spoiling_fix)
    assert outcome("second").accepted
    spoiled = outcome("third")
    assert (spoiled.accepted, spoiled.answer.wrong_numbers, spoiled.same_on_reference) == (False, True, False)


def test_a_fixed_onnx_model_is_known_by_its_graph_and_weights(tmp_path):
    def digest(body, note=""):
        proto = model(body)
        proto.metadata_props.add(key="note", value=note)
        onnx.save(proto, tmp_path / "a.onnx")
        return content_digest(tmp_path / "a.onnx")

    body = "k = Constant<value_float=2.0>() r = Relu(x) y = Div(r, k)"
    assert digest(body) == digest(body.replace("k", "two"), note="sealed")
    others = (body, body.replace("2.0", "3.0"), body.replace("(r, k)", "(k, r)"), body.replace("Relu", "Abs"))
    assert len(set(map(digest, others))) == len(others)


def test_a_fixed_tflite_model_is_known_by_its_graph_and_weights(tmp_path):
    path = tmp_path / "a.tflite"
    path.write_bytes(next(each for each in tflite_probes.probes() if each.op == "CONV_2D").build())
    loaded, first = file.load(path), content_digest(path)
    loaded.model.buffers.append(schema.BufferT(data=np.ones(8, np.uint8)))
    loaded.model.metadata = [schema.MetadataT(name="seal", buffer=len(loaded.model.buffers) - 1)]
    file.save(loaded, path)
    assert content_digest(path) == first
    weights = next(each for each in loaded.model.buffers if each.data is not None)
    weights.data = weights.data ^ 1
    file.save(loaded, path)
    assert content_digest(path) != first
