import itertools
import random

import numpy as np
import pytest

from capability import engine
from capability.fixes.edges import edge_sizes
from capability.formats.onnx.fixes.recipes import table
from capability.graph.reader import read_graph
from capability.settings import Settings
from tests.support.fixing import assert_fixed, assert_refused, fix_in, lacking, prepare
from tests.support.onnx_text import model


def unary(op):
    return model(f"g (float[2,8] x) => (float[2,8] y) {{ y = {op}(x) }}", 20)


def offers(folder):
    settings = Settings(target_paths=(folder,))
    report = engine.analyse(folder / "model.onnx", targets=["device"], settings=settings).report
    return [offer for finding in report.findings for offer in finding.fixes]


def test_a_chain_passes_through_operators_that_the_target_lacks(tmp_path):
    missing = ["Mish", "Softplus", "Sigmoid"]
    fixed = assert_fixed(tmp_path, unary("Mish"), on=lacking(*missing), gone=missing, made=["Exp"])
    assert fixed.applied[0] == offers(tmp_path)[0].id == "decompose"


def test_rewrites_that_undo_each_other_end(tmp_path, monkeypatch):
    for op, other in itertools.permutations(["Sinh", "Cosh"]):
        monkeypatch.setitem(
            table.DECOMPOSITIONS, op, (lambda node, b, other=other: b.op(other, *node.inputs),)
        )
    assert_refused(tmp_path, unary("Sinh"), "would not take the result", on=lacking("Sinh", "Cosh"))


@pytest.mark.parametrize("seed", range(16))
def test_what_is_offered_is_delivered_and_nothing_else(tmp_path, seed):
    chance = random.Random(seed)
    op = chance.choice(["Mish", "Gelu", "HardSwish", "Selu", "LogSoftmax", "Softsign", "Celu"])
    others = (
        "Softplus Sigmoid Tanh Erf Clip Relu Max Min Where Elu Abs Neg Div Sub HardSigmoid Exp Log Greater"
    )
    prepare(tmp_path, unary(op), lacking(op, *chance.sample(others.split(), 7)))
    offered = [offer for offer in offers(tmp_path) if offer.kind != "manual"]
    assert fix_in(tmp_path, targets=["device"], dry_run=True).ok == bool(offered)
    for offer in offered:
        assert fix_in(tmp_path, targets=["device"], only=[offer.id, *offer.then], safe=True, dry_run=True).ok


@pytest.mark.parametrize(
    ("text", "target", "can_be_mended"),
    [
        ("g (float[4] x, float[4] z) => (bool[4] y) { y = GreaterOrEqual(x, z) }", "ncs2", True),
        ("g (double[4] x) => (double[4] y) { y = Tanh(x) }", "qnn", False),
    ],
)
def test_limits_at_the_models_edge_are_planned_for(tmp_path, text, target, can_be_mended):
    prepare(tmp_path, model(text, 13))
    findings = engine.analyse(tmp_path / "model.onnx", targets=[target]).report.findings
    assert any(offer.kind != "manual" for finding in findings for offer in finding.fixes) == can_be_mended
    assert fix_in(tmp_path, targets=[target], dry_run=True).ok == can_be_mended


def test_a_target_that_cannot_be_mended_holds_up_no_other(tmp_path):
    text = "g (float[2,8] x) => (float[2,8] y) { a = Mish(x)\n y = Atan(a) }"
    devices = [lacking("Mish"), lacking("Atan", "Mul")]
    result = assert_fixed(tmp_path, model(text), on=devices, ok=False).result
    assert result.after == {"device": "runs", "device1": "fails"}


def test_much_more_work_is_not_spent_on_a_fallback_unasked(tmp_path):
    proto = model("g (float[512,1024] x) => (float[512,1024] y) { y = CumSum(x, one) }", one=1)
    device = 'unlisted = "runs"\n[onnx.ops]\nCumSum = { status = "fallback" }'
    assert_refused(tmp_path, proto, "would grow from about 520,000 to", on=device)
    assert [offer.arguments for offer in offers(tmp_path)] == [("--allow", "decompose")]
    assert fix_in(tmp_path, targets=["device"], allow=["decompose"], dry_run=True).ok


WINDOW = "g (float[n,t] x) => (float[n,?] y) { w = Slice(x, start, end, axes)\n y = Softsign(w) }"


def test_both_sides_of_a_size_that_the_graph_mentions_are_tried():
    graph = read_graph(model(WINDOW, start=[-8], end=[2**62], axes=[1]))
    assert {1, 7, 8, 9} <= {sizes["t"] for sizes in edge_sizes(graph, {"n": 2, "t": 12}, ["n"])}


def test_a_rewrite_that_trusts_a_window_is_caught(tmp_path, monkeypatch):
    def recipe(node, b):
        return b.op("Reshape", b.copy(node)[0], np.array([0, 8]))

    monkeypatch.setitem(table.DECOMPOSITIONS, "Softsign", (recipe,))
    assert_refused(tmp_path, model(WINDOW, start=[-8], end=[2**62], axes=[1]), "t=1", only=["decompose"])
