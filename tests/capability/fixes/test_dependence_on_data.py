"""What made-up inputs cannot vouch for is applied only on the user's data, or at their word."""

import numpy as np
import onnx
import pytest

import opcheck
from capability import engine
from capability.settings import Settings
from tests.support.fixing import assert_fixed, assert_refused, fix_in, lacking, normal, prepare, run
from tests.support.onnx_text import model

FP16 = lacking(more="fp16 = true")


def without(dtype):
    return lacking(more=f'limits = [{{ dtype = "data", not-in = ["{dtype}"] }}]')


def f32(*values):
    return np.float32(values)


#: By name: the fix, the target, the model, inputs on which the fix is harmless, and some on which it is not.
CASES = {
    "masked argmin": (
        "fp16-clip",
        FP16,
        model(
            "g (float[3] x, bool[3] ok) => (int64[1] y) { d = Where(ok, x, far)\n y = ArgMin(d) }",
            far=np.float32(1e9),
        ),
        {"x": f32(1, 9, 8), "ok": np.array([False, True, True])},
        {"x": f32(1, 9e4, 8e4), "ok": np.array([False, True, True])},
    ),
    "area limit": (
        "fp16-clip",
        FP16,
        model(
            "g (float[1] w, float[1] h) => (float[1] y) { a = Mul(w, h)\n y = Min(a, most) }",
            most=np.float32(1e6),
        ),
        {"w": f32(64), "h": f32(48)},
        {"w": f32(640), "h": f32(480)},
    ),
    "unix times": (
        "float64-to-float32",
        without("float64"),
        model("g (double[1] now, double[1] then) => (double[1] y) { y = Sub(now, then) }"),
        {"now": np.array([4.0]), "then": np.array([1.0])},
        {"now": np.array([1.7e9 + 3]), "then": np.array([1.7e9])},
    ),
    "milliseconds": (
        "int64-to-int32",
        without("int64"),
        model("g (int64[1] t) => (int64[1] y) { y = Div(t, k) }", k=1000),
        {"t": np.array([5000])},
        {"t": np.array([1_700_000_000_000])},
    ),
    "a guard against NaN": (
        "respell",
        lacking("Where"),
        model(
            "g (float[2] x) => (float[2] y) { p = Softmax(x)\n bad = IsNaN(p)\n y = Where(bad, zero, p) }",
            zero=np.float32(0),
        ),
        {"x": f32(0, -np.inf)},
        {"x": f32(-np.inf, -np.inf)},
    ),
    "a step after rounding": (
        "dequantize",
        lacking("QuantizeLinear", "DequantizeLinear"),
        model(
            "g (float[1] x) => (float[1] y) { q = QuantizeLinear(x, s)\n r = DequantizeLinear(q, s)\n y = Floor(r) }",
            s=np.float32(0.125),
        ),
        {"x": f32(2.5)},
        {"x": f32(2.99)},
    ),
    "infinity in one group": (
        "split-grouped-conv",
        lacking("Split", "Slice", "Gather") + 'Conv.limits = [{ attr = "group", max = 1 }]',
        model("g (float[1,4,1] x) => (float[1,4,1] y) { y = Conv<group=2>(x, w) }", w=normal(4, 2, 1)),
        {"x": f32(1, 2, 3, 4).reshape(1, 4, 1)},
        {"x": f32(np.inf, 2, 3, 4).reshape(1, 4, 1)},
    ),
}
each_case = pytest.mark.parametrize(
    ("id", "device", "proto", "harmless", "harmful"), CASES.values(), ids=CASES
)


@each_case
def test_it_waits_for_data_or_a_word(tmp_path, id, device, proto, harmless, harmful):
    assert_refused(tmp_path, proto, f"give --inputs to try it on your data, or --allow {id}", on=device)
    assert_refused(tmp_path, proto, f"--allow {id}", on=device, only=[id], safe=True)
    assert_refused(tmp_path, proto, "output y", on=device, inputs=harmful)
    for options in ({"inputs": harmless}, {"allow": [id]}, {"only": [id]}):
        (applied,) = fix_in(tmp_path, targets=["device"], dry_run=True, **options).applied
        assert (applied.id, applied.kind) == (id, "approximate") and applied.caveat


@each_case
def test_no_button_is_offered_for_it(tmp_path, id, device, proto, harmless, harmful):
    prepare(tmp_path, proto, device)
    report = engine.analyse(
        tmp_path / "model.onnx", targets=["device"], settings=Settings(target_paths=(tmp_path,))
    ).report
    offers = [offer for finding in report.findings for offer in finding.fixes]
    assert {offer.kind for offer in offers} == {"manual"}
    assert ("--allow", id) in [offer.arguments for offer in offers]


def test_data_for_some_inputs_only_vouch_for_nothing(tmp_path):
    _, device, proto, harmless, _ = CASES["area limit"]
    assert_refused(tmp_path, proto, "add h to --inputs", on=device, inputs={"w": harmless["w"]})


def test_allowing_one_fix_excludes_no_other(tmp_path):
    proto = model("g (float[2] x) => (float[2] y) { a = Mish(x)\n y = Min(a, most) }", most=np.float32(1e6))
    device = lacking("Mish", more="fp16 = true")
    assert assert_fixed(tmp_path, proto, on=device, ok=False).applied == ["decompose"]
    assert assert_fixed(tmp_path, proto, on=device, allow=["fp16-clip"]).applied == ["decompose", "fp16-clip"]


def test_indices_sizes_and_masks_are_narrowed_unasked(tmp_path):
    text = """g (int64[n,3] ids, int64[n,3] attention_mask) => (float[n,3,4] y, int64[n,3] best) {
        positions = CumSum(attention_mask, one)
        both = Add(ids, positions)
        y = Gather(table, both)
        best = ArgMax<axis=-1, keepdims=0>(y)
    }"""
    device = lacking(more='model-limits = [{ dtype = "all", not-in = ["int64"] }]')
    fixed = assert_fixed(tmp_path, model(text, one=1, table=normal(50, 4)), on=device)
    assert [(each.id, each.caveat) for each in fixed.result.applied] == [("int64-to-int32", None)]


ATTENTION = """g (float[n,t,t] scores, int64[n,t] attention_mask) => (float[n,t,t] y) {{
    keep = Cast<to=1>(attention_mask)
    drop = Sub(one, keep)
    row = Mul(drop, lowest)
    padding = Unsqueeze(row, middle)
    size = Shape(scores)
    all = Expand(lowest, size)
    causal = Trilu(all, next)
    {}
    y = Softmax(masked)
}}"""
MASKINGS = {
    "padding": "masked = Add(scores, padding)",
    "either": "mask = Min(causal, padding)\n masked = Add(scores, mask)",
    "both": "first = Add(scores, causal)\n masked = Add(first, padding)",
    "in place of the scores": "later = Cast<to=9>(causal)\n first = Where(later, lowest, scores)\n masked = Add(first, padding)",
}


def attention(masking, lowest):
    return model(ATTENTION.format(masking), one=np.float32(1), lowest=np.float32(lowest), middle=[1], next=1)


@pytest.mark.parametrize("masking", MASKINGS.values(), ids=MASKINGS)
@pytest.mark.parametrize("lowest", [-1e38, np.finfo(np.float32).min])
def test_wholly_masked_rows_come_out_as_they_did(tmp_path, masking, lowest):
    proto = attention(masking, lowest)
    fixed = assert_fixed(tmp_path, proto, on=FP16)
    assert fixed.result.applied[0].caveat is None
    masks = np.array([[0, 0, 1, 1], [0, 0, 0, 0], [1, 1, 0, 0], [0, 1, 0, 1]])
    inputs = {"scores": normal(4, 4, 4) * 300, "attention_mask": masks}
    np.testing.assert_allclose(run(fixed.model, inputs)[0], run(proto, inputs)[0], atol=1e-6)


def test_a_mask_that_is_also_an_output_is_no_mere_mask(tmp_path):
    proto = attention(MASKINGS["padding"], -1e38)
    proto.graph.output.append(onnx.helper.make_tensor_value_info("row", 1, ["n", "t"]))
    assert_refused(tmp_path, proto, "--allow fp16-clip", on=FP16)


@pytest.mark.parametrize("test", ["IsNaN(x)", "IsInf(x)", "Equal(x, x)", "Equal(x, infinity)"])
def test_a_risk_is_not_hidden_by_another_spelling(tmp_path, test):
    text = f"g (float[4] x) => (float[4] y) {{ bad = {test}\n y = Where(bad, zero, x) }}"
    prepare(tmp_path, model(text, 15, zero=np.float32(0), infinity=np.float32(np.inf)))
    result = fix_in(tmp_path, targets=["unity-gpupixel"])
    assert result.at_risk_after == result.at_risk_before != () and result.output is None
    findings = opcheck.check(tmp_path / "model.onnx", targets=["unity-gpupixel"]).findings
    assert [offer for finding in findings for offer in finding.fixes if offer.kind != "manual"] == []
