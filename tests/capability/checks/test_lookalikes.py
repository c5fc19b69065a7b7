"""Judging lookalikes once must give what judging each node alone gives."""

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from capability.checks.breach import Breach, gathered
from capability.checks.causes import Inspection
from capability.checks.judge import judge
from capability.checks.limits import Check
from capability.engine import analyse
from capability.graph.reader import read_graph
from capability.loading import load_catalog
from capability.passes import Views
from tests.support.onnx_text import check_on, graph, model


def chain(steps, kind="float[1,4,8,8]", opset=13, **weights):
    """Each step reads `$`, the result of the one before."""
    names = ["x", *(f"v{at}" for at in range(1, len(steps))), "y"]
    body = " ".join(f"{names[at + 1]} = {step.replace('$', names[at])}" for at, step in enumerate(steps))
    return graph(f"g ({kind} x) => ({kind} y) {{ {body} }}", opset, **weights)


def floats(**numbers):
    return {name: np.asarray(value, np.float32) for name, value in numbers.items()}


BRANCH = "If(c) <then_branch = t () => (float[1,4,8,8] a) { a = Relu($) }, else_branch = e () => (float[1,4,8,8] b) { b = Relu($) }>"
QUANTIZED = ["QuantizeLinear($, s, z)", "DequantizeLinear($, s, z)"]
MODELS = {
    "one-overflows": lambda: chain(["Mul($, a)", "Mul($, b)", "Mul($, c)", "Mul($, a)"], **floats(a=2, b=3, c=1e6)),
    "one-is-shared": lambda: chain(["Add($, a)", "Add($, b)", "Add($, c)", "Add($, b)"], **floats(a=[1] * 8, b=[2] * 8, c=[3] * 8)),
    "bounds": lambda: chain(["Clip($, a, b)", "Clip($, a, b)", "Clip($, b, a)", "Clip($, c, b)"], **floats(a=0, b=6, c=-1)),
    "exponents": lambda: chain(["Pow($, a)", "Pow($, a)", "Pow($, b)", "Pow($, c)", "Pow($, a)"], **floats(a=2, b=0.5, c=-7.5)),
    "int64-at-the-edges": lambda: chain(["Abs($)"] * 4, "int64[4]"),
    "uint8-at-the-edges": lambda: chain(["Transpose($)"] * 4, "uint8[4,4]"),
    "some-in-a-branch": lambda: graph(f"g (float[1,4,8,8] x, bool c) => (float[1,4,8,8] y) {{ p = Relu(x) q = Relu(p) r = {BRANCH.replace('$', 'q')} y = Relu(r) }}", 13),
    "some-on-codes": lambda: chain(["Tanh($)", "Tanh($)", *QUANTIZED, "Tanh($)", *QUANTIZED, "Tanh($)", "Tanh($)"], s=np.float32(0.1), z=np.int8(0)),
    "some-after-suppression": lambda: graph(
        "g (float[1,4,4] b, float[1,1,4] s, int64[N,3] i) => (int64[] y, int64[] z) { j = Abs(i) k = Abs(j) z = Abs(k) n = NonMaxSuppression(b, s) m = Abs(n) y = Abs(m) }", 13
    ),
    "minilm": lambda: read_graph(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")),
}  # fmt: skip


def causes_on_all_targets(read):
    views = Views(read)
    targets = (target for target in load_catalog().all() if "onnx" in target.formats)
    return {x.id: {(cause, cause.nodes) for cause in judge(read, x, views).causes} for x in targets}


def one_by_one(inspection, check, family):
    results = ((check(node, inspection.view), node) for node in family.nodes)
    return gathered(
        (x, x.excess if isinstance(x, Breach) else 0, [node]) for x, node in results if x is not True
    )


@pytest.mark.parametrize("name", MODELS)
def test_every_target_finds_the_same_as_node_by_node(name, monkeypatch):
    read = MODELS[name]()
    assert not read.problems
    together = causes_on_all_targets(read)
    monkeypatch.setattr(Inspection, "_breaches_of", one_by_one)
    assert together == causes_on_all_targets(read)


@pytest.mark.parametrize("size", [1, 8, 1000])
def test_a_limit_on_values_tells_apart_layers_that_differ_only_in_their_weights(tmp_path, size):
    text = f"g (float[{size}] x) => (float[{size}] y) {{ p = Add(x, a) q = Add(p, b) y = Add(q, c) }}"
    body = 'unlisted = "runs"\nlimits = [{ value = "in1", max = 5 }]'
    (finding,) = check_on(
        tmp_path, body, model(text, **floats(a=[1] * size, b=[9] * size, c=[2] * size))
    ).findings
    assert [node.index for node in finding.nodes] == [1]


def test_more_layers_ask_no_more_questions(monkeypatch):
    asked, evaluate = [], Check.__call__
    monkeypatch.setattr(Check, "__call__", lambda *arguments: asked.append(1) or evaluate(*arguments))

    def questions(layers):
        steps = [step for at in range(layers) for step in (f"Mul($, w{at})", "Relu($)", "Softsign($)")]
        asked.clear()
        analyse(
            chain(steps, **floats(**{f"w{at}": [at + 2] * 8 for at in range(layers)})),
            targets=["ort-*", "qnn-*", "tensorrt"],
            brief=True,
        )
        return len(asked)

    assert 0 < questions(4) == questions(40)
