"""Forms that no probe has. RKNN-Toolkit2 2.5.0 gave these verdicts, which the `toolchain` test asks again."""

import onnx
import pytest

import opcheck
from capability.toolchains.messages.explanation import explain_log
from capability.toolchains.runner import ToolchainSession
from capability.vendors.rockchip.board import without_kernel
from capability.vendors.rockchip.build_log import parse_build_log
from tests.support.limits import assert_onnx_limit, onnx_model, outcome, row_ids, twins

IMAGE = "float[1,4,8,8] x"
HEADS = "float[1,4,16,8] x; const float[] k = 0.3 -> r = Relu(x)"
STRIDED = "const int64[2] e = 8,8; const int64[2] a = 2,3; const int64[2] s = 2,2; " + "; ".join(
    f"const int64[2] b{row}{column} = {row},{column}" for row in (0, 1) for column in (0, 1)
)
FOCUS = "p = Slice(x, b00, e, a, s) q = Slice(x, b10, e, a, s) u = Slice(x, b01, e, a, s) v = Slice(x, b11, e, a, s)"
LAST = "t = Transpose<perm=[0,2,3,1]>(r) m = MatMul(t, w) u = Transpose<perm=[0,3,«2,1|1,2»]>(m)"
LIMITS = [
    ("rk3588", f'{HEADS} y = Einsum<equation="«b h i d, b h j d -> b h i j|bhid,bhjd->bhij»">(r, x)', "fails", "no spaces"),
    ("rk3588", "float[1,4,«8200|8192»] x -> r = Relu(x) y = Softmax(r)", "fallback", "8192"),
    ("rk3588", "float[1,«84|80»,8400] x -> r = Relu(x) t = Transpose<perm=[0,2,1]>(r) y = Sigmoid(t)", "fallback", "8192 rows"),
    ("rk3588", "float[«2|1»,3,4,4,8] x -> r = Relu(x) y = Neg(r)", "fails", "four dimensions"),
    ("rk3588", "float[3,«2|1»,4,16,8] x; const int64[] i = 1 -> r = Relu(x) y = Gather(r, i)", "fallback", "four dimensions"),
    ("rk3588", f"{IMAGE}; const float[] e = «4|-0.5» -> r = Sigmoid(x) y = Pow(r, e)", "fallback", "these powers"),
    ("rk3588", f"{IMAGE}; const float[8] w -> y = LayerNormalization<axis=-1«|, epsilon=1e-5»>(x, w)", "fails", "no defaults"),
    ("rk3588", f"{IMAGE}; {STRIDED}; const float[8,«4|16»,1,1] w -> {FOCUS} c = Concat<axis=«2|1»>(p, q, u, v) y = Conv(c, w)", "fallback", "without a step"),
    ("rk3588", f"{HEADS} t = Transpose<perm=[0,1,3,2]>(x) «q = Mul(r, k) e = MatMul(q, t)|d = MatMul(r, t) e = Mul(d, k)» s = Softmax(e) y = MatMul(s, x)", "fails", "fusing attention"),
    ("rk3588", "float[1,2,8,64] k; float[1,2,64,8] v; «const |»float[1,2,5,8] q -> r = Relu(k) e = MatMul(q, r) s = Softmax(e) z = MatMul(s, v) y = Add(z, q)", "fails", "constant queries"),
    ("rk3566", "float[1,«49|48»,64] x -> r = Relu(x) t = Transpose<perm=[0,2,1]>(r) y = Sigmoid(t)", "fallback", "transposes nothing else"),
    ("rk3566", f"{IMAGE}; const float[4,4] w -> r = Relu(x) {LAST} y = Sigmoid(u)", "fallback", "transposes"),
    ("rk3566", f"{IMAGE}; const int64[2] a = «-1,-2|2,3» -> r = Relu(x) m = ReduceMean(r, a) y = Sigmoid(m)", "fallback", "transpose an image"),
    ("rk3566", f"{IMAGE}; const int64[1] a = «2|1» -> r = Relu(x) m = ReduceMean(r, a) y = Sigmoid(m)", "fallback", "transpose an image"),
    ("rk3566", f"{IMAGE}; const int64[2] a = 2,3 -> r = Relu(x) m = «ReduceSum|ReduceMean»(r, a) y = Sigmoid(m)", "fallback", "transpose an image"),
    ("rk3566", f"{IMAGE}; const int64[2] a = 3,2 -> r = Relu(x) m = «ReduceSum(r, a)|Neg(r)» y = Sigmoid(m)", "fallback", "transpose an image"),
    ("rk3566", f"{IMAGE}; const int64[1] a = «2|1» -> r = Relu(x) m = ReduceSum(r, a) y = Sigmoid(m)", "fallback", "transpose an image"),
]  # fmt: skip


@pytest.mark.parametrize(("chip", "template", "expected", "words"), LIMITS, ids=row_ids(LIMITS))
def test_limits(chip, template, expected, words):
    assert_onnx_limit(chip, template, expected, words)


@pytest.mark.parametrize(
    ("nodes", "verdicts"),
    [
        ("y = Exp(x)", "fallback fallback fallback fallback"),
        ("y = Sin(x)", "fallback runs fallback fails"),
        ("y = Tan(x)", "fails fails fails fails"),
        ("r = Relu(x) y = Softmax<axis=2>(r)", "runs runs fallback runs"),
    ],
)
def test_each_chip_has_its_own_verdict(nodes, verdicts):
    model = onnx_model(f"{IMAGE} -> {nodes}")
    assert [outcome(model, chip)[0] for chip in ("rk3588", "rk3576", "rk3568", "rv1106")] == verdicts.split()


def test_a_float_model_is_told_that_the_rv1106_needs_it_quantized():
    report = opcheck.check(onnx_model(f"{IMAGE} -> y = Relu(x)"), targets=["rv1106"])
    assert [(each.rule, each.severity) for each in report.findings] == [("precision", "info")]


def test_a_convolution_of_a_quantized_concat_is_not_promised_to_the_rv1106():
    head = f"{IMAGE}; const float[] s = 0.1; const int8[] z = 0; const float[4,8,1,1] w -> c = Concat<axis=1>(x, x)"
    pair = "q{0} = QuantizeLinear({0}, s, z) {1} = DequantizeLinear(q{0}, s, z)".format
    quantized = onnx_model(f"{head} {pair('c', 'd')} e = Conv(d, w) {pair('e', 'y')}")
    assert [outcome(quantized, chip)[0] for chip in ("rv1106", "rk3588")] == ["unknown", "runs"]
    assert outcome(onnx_model(f"{head} y = Conv(c, w)"), "rv1106")[0] == "runs"


FIXES = {
    "einsum": f'{HEADS} d = Einsum<equation="b h i d, b h j d -> b h i j">(r, x) y = Mul(d, k)',
    "defaults": f"opset 21; {IMAGE}; const float[8] w -> y = LayerNormalization(x, w)",
    "maximum": "float[1,6,7] x; const int64[1] a = 2 -> r = Tanh(x) y = ReduceMax<keepdims=0>(r, a)",
    "maximum of an image": f"{IMAGE}; const int64[2] a = 1,3 -> r = Tanh(x) y = ReduceMax(r, a)",
    "bounds": f"{IMAGE}; const float[] k = 0.5; const float[1] z = 0 -> r = Max(x, z) s = Tanh(r) y = Min(s, k)",
}


def fixed(folder, text):
    onnx.save(onnx_model(text), folder / "model.onnx")
    return opcheck.fix(folder / "model.onnx", targets=["rk3588"], output=folder / "fixed.onnx")


@pytest.mark.parametrize("name", FIXES)
def test_a_fix_puts_it_on_the_npu(name, tmp_path):
    result = fixed(tmp_path, FIXES[name])
    assert result.output
    assert result.after == {"rknn-rk3588@2.5": "runs"}


def test_the_default_exporters_global_pooling_is_put_on_the_rk3566(tmp_path):
    text = f"{IMAGE}; const int64[2] a = -1,-2 -> r = Relu(x) y = ReduceMean(r, a)"
    onnx.save(onnx_model(text), tmp_path / "model.onnx")
    result = opcheck.fix(tmp_path / "model.onnx", targets=["rk3566"])
    assert result.after == {"rknn-rk3566@2.5": "runs"}
    assert [node.op_type for node in onnx.load(result.output).graph.node] == ["Relu", "ReduceMean"]


@pytest.mark.toolchain
@pytest.mark.parametrize("chip", ["rk3588", "rk3566"])
def test_the_toolkit_agrees(chip, tmp_path):
    rows = [row for row in LIMITS if row[0] == chip]
    with ToolchainSession(f"rknn-{chip}") as session:

        def verdict(text):
            onnx.save(onnx_model(text), tmp_path / "asked.onnx")
            return session.ask(tmp_path / "asked.onnx").verdict

        assert [tuple(map(verdict, twins(row[1]))) for row in rows] == [(row[2], "runs") for row in rows]
        for name in FIXES if chip == "rk3588" else ():
            (tmp_path / name).mkdir()
            assert session.ask(fixed(tmp_path / name, FIXES[name]).output).verdict == "runs", name


def row(number, layer, place, cycles=0):
    return f"D RKNN: [10:11:12.123] {number}  {layer}  FLOAT16  {place}  (1,4)  (1,4)  1/2/{cycles}  0  {layer}:n\n"


def test_the_log_gives_the_layers_that_compute_on_the_cpu_and_the_figures():
    layers = [
        ("InputOperator", "CPU"),
        ("Conv", "NPU", 400),
        ("Reshape", "CPU"),
        ("Exp", "CPU"),
        ("Mul", "NPU", 32),
    ]
    table = "".join(row(number, *layer) for number, layer in enumerate(layers))
    log = parse_build_log(f"{table}Total Internal Memory Size: 1.5KB\nTotal Weight Memory Size: 1.2e+06KB\n")
    assert (log.layers, log.on_cpu) == (5, ["Exp"])
    assert log.figures == {"tensors": 1536, "weights": 1_228_800_000, "cycles": 432}


def test_the_log_gives_each_complaint_once():
    text = "\x1b[1;31mE\x1b[0m build: too big\nE build: Traceback (most recent call last):\nValueError: too big\n"
    assert parse_build_log(f"{text}E RKNN: [10:11:12.123] Unkown op target: 0\n").complaints == ["too big"]


def test_the_small_runtime_has_fewer_kernels():
    layers = ["Exp", "Transpose", "GridSample", "Transpose"]
    assert without_kernel(layers, "rk3588") == ["GridSample"]
    assert without_kernel(layers, "rv1106") == ["Transpose", "GridSample"]


@pytest.mark.parametrize(
    ("context", "targets"),
    [
        ("I target set by user is: rk3588", ["rknn-rk3588"]),
        ("rknn.config(target_platform='rk3568')", ["rknn-rk3566"]),
        ("rknn.config(target_platform='rv1106b')", []),
    ],
)
def test_a_log_names_the_chip_that_it_shows(context, targets):
    (found,) = explain_log(
        f"{context}\nE RKNN: [10:47:25.873] ERROR: unsupport Einsum op in current"
    ).diagnoses
    assert list(found.targets) == targets
