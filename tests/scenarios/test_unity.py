"""Each limit on Unity's page of supported operators, on each back end."""

import onnx
import pytest

from capability.targets.catalog import load_catalog
from tests.support.keras_models import converted
from tests.support.limits import assert_limit, assert_onnx_limit, onnx_model, outcome, row_ids
from tests.support.tflite_models import probe_model

BACK_ENDS = ["unity-cpu", "unity-gpucompute", "unity-gpupixel"]
IMAGE = "float[1,2,7,7] x"
POOL = "kernel_shape=[2,2], strides=[2,2]"
NORM = "const float[2] p"
RESIZE = f"opset 19; {IMAGE}; const float[4] s = 1,1,2,2; const float[8] r"

EVERYWHERE = [
    ("«int32|float»[4] x -> y = Relu(x)", "fails", "floats only"),
    ("«int64|float16»[2,2] x -> y = MatMul(x, x)", "fails", "floats only"),
    ("«string|int64»[4] x -> y = Identity(x)", "fails", "string"),
    ("float[1,1,1,1,1,1,1,2«,2|»] x -> y = Abs(x)", "fails", "8 dimensions"),
    ("float[1,1,2,2,2«,2|»] x; const float[1,1,1,1,1«,1|»] w -> y = Conv(x, w)", "fails", "3-D"),
    ("float[1,1,2,2,2«,2|»] x; const float[1,1,1,1,1«,1|»] w -> y = ConvTranspose(x, w)", "fails", "3-D"),
    (
        f"{IMAGE}; const float[2,2,2,2] w -> y = ConvTranspose«<output_shape=[8,8]>|»(x, w)",
        "at-risk",
        "output_shape",
    ),
    (f"{IMAGE} -> y = AveragePool<{POOL}, ceil_mode=«1|0»>(x)", "at-risk", "ceil_mode"),
    (
        f"{IMAGE} -> y = AveragePool<{POOL}, count_include_pad=1, pads=[«1|0»,0,0,0]>(x)",
        "at-risk",
        "count_include",
    ),
    (f"{IMAGE} -> y = MaxPool<{POOL}, ceil_mode=«1|0»>(x)", "at-risk", "ceil_mode"),
    (f"float[1,2,8,8] x -> y = MaxPool<{POOL}, ceil_mode=«1|0»>(x)", "note", "changes nothing"),
    (f"{IMAGE} -> y = MaxPool<{POOL}, dilations=[«2|1»,1]>(x)", "at-risk", "dilations"),
    (f"{IMAGE} -> y = MaxPool<{POOL}, storage_order=«1|0»>(x)", "note", "storage_order"),
    (f"{IMAGE} -> «v, y|y, i» = MaxPool<{POOL}>(x)", "fails", "first output"),
    (
        f"{IMAGE}; {NORM} -> y«, m, v|» = BatchNormalization<momentum=0.5, training_mode=«1|0»>(x, p, p, p, p)",
        "at-risk",
        "momentum",
    ),
    (
        f"opset 7; float[1,2] x; {NORM} -> y = BatchNormalization<spatial=«0|1»>(x, p, p, p, p)",
        "at-risk",
        "spatial",
    ),
    (f'{RESIZE} -> y = Resize<mode="«cubic|linear»">(x, , s)', "at-risk", "nearest pixel"),
    (f"{RESIZE} -> y = Resize<cubic_coeff_a=«-0.5|-0.75»>(x, , s)", "at-risk", "cubic_coeff_a"),
    (f"{RESIZE} -> y = Resize<exclude_outside=«1|0»>(x, , s)", "at-risk", "exclude_outside"),
    (f"{RESIZE} -> y = Resize<extrapolation_value=«1.0|0.0»>(x, , s)", "at-risk", "extrapolation_value"),
    (
        f'{RESIZE} -> y = Resize<coordinate_transformation_mode="«tf_crop_and_resize|asymmetric»">(x, r, s)',
        "at-risk",
        "roi",
    ),
    (
        f'{RESIZE} -> y = Resize<coordinate_transformation_mode="half_pixel«_symmetric|»">(x, , s)',
        "at-risk",
        "half_pixel_symmetric",
    ),
    (' -> c = Constant<«value_string="a"|value_float=1.0»>() y = Identity(c)', "fails", "string"),
    (' -> c = Constant<«value_strings=["a"]|value_ints=[1]»>() y = Identity(c)', "fails", "string"),
    (
        "float[2,2,2] x; const float[«2,|»2] w -> y = LayerNormalization<axis=«1|2»>(x, w)",
        "at-risk",
        "last axis",
    ),
    ("opset «11|13»; float[2,2,2] x -> y = Softmax<axis=1>(x)", "at-risk", "opset 13"),
    ("opset «6|20»; float[2] x -> y = Relu(x)", "unknown", "opset 7"),
    ("opset 20; float[2] x -> y = «com.microsoft.FastGelu|Gelu»(x)", "fails", "FastGelu"),
    ("const int8[2] w; const float[] s -> y = «DequantizeLinear(w, s)|Abs(s)»", "fails", "quantized ONNX"),
]

#: The model, and what becomes of it on each of BACK_ENDS.
BY_BACK_END = [
    ("float[4] x; bool[4] c -> y = Compress(x, c)", "runs fallback fallback"),
    (f"{IMAGE} -> y = LRN<size=3>(x)", "runs fallback fallback"),
    ("float[1,4] x -> y = Multinomial(x)", "runs fallback fallback"),
    ("float[4] x -> y = NonZero(x)", "runs fallback fallback"),
    ("const float[4] x; int64[1,4] z -> n = NonZero(x) y = Add(n, z)", "runs runs runs"),
    ("float[1,1,4,4,4] x -> y = MaxPool<kernel_shape=[2,2,2]>(x)", "runs fallback fallback"),
    ("float[1,1,4,4,4] x -> y = AveragePool<kernel_shape=[2,2,2]>(x)", "runs fallback fallback"),
    ("float[1,1,4] x -> y = AveragePool<kernel_shape=[2]>(x)", "runs runs runs"),
    ('float[2,2] x -> y = Einsum<equation="ij,jk->ik">(x, x)', "runs runs fallback"),
    ('float[2,2] x -> y = Einsum<equation="ij,jk,kl->il">(x, x, x)', "runs fallback fallback"),
    ('int32[2,2] x -> y = Einsum<equation="ij,jk->ik">(x, x)', "fails fails fails"),
    ("float[3,1,2] x; const float[1,8,2] w -> y = LSTM<hidden_size=2>(x, w, w)", "runs runs fallback"),
    ("float[1,3,4] b; float[1,1,3] s -> y = NonMaxSuppression(b, s)", "runs runs fallback"),
    ("float[4] x; const int64[1] k -> y, i = TopK(x, k)", "runs runs fallback"),
    ('float[2] x; int64[2] i -> y = ScatterElements<reduction="add">(x, i, x)', "runs fallback runs"),
    ("float[2] x; int64[2] i -> y = ScatterElements(x, i, x)", "runs runs runs"),
    ("float[4] x -> y = IsInf(x)", "runs runs at-risk"),
    ("float[4] x -> y = IsNaN(x)", "runs runs at-risk"),
]

UNSUPPORTED = """AffineGrid BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im
    ConcatFromSequence ConvInteger DeformConv DequantizeLinear Det DynamicQuantizeLinear EyeLike GlobalLpPool
    GroupNormalization GRU If ImageDecoder Loop LpNormalization LpPool MatMulInteger MaxRoiPool MaxUnpool
    MeanVarianceNormalization NegativeLogLikelihoodLoss Optional OptionalGetElement OptionalHasElement
    QLinearConv QLinearMatMul QuantizeLinear RegexFullMatch ReverseSequence RNN Scan SequenceAt
    SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SequenceMap
    SoftmaxCrossEntropyLoss SplitToSequence StringConcat StringNormalizer StringSplit TfIdfVectorizer
    Unique""".split()


@pytest.mark.parametrize(("template", "expected", "words"), EVERYWHERE, ids=row_ids(EVERYWHERE))
def test_limit_on_every_back_end(template, expected, words):
    for back_end in BACK_ENDS:
        assert_onnx_limit(f"{back_end}@2.3", template, expected, words)


@pytest.mark.parametrize(("text", "expected"), BY_BACK_END)
def test_back_ends_differ(text, expected):
    model = onnx_model(text)
    assert [outcome(model, f"{back_end}@2.3")[0] for back_end in BACK_ENDS] == expected.split()


def test_a_sparse_constant_fails():
    dense = onnx_model("float[2] x -> c = Constant<value_floats=[1.0, 0.0]>() y = Add(x, c)")
    sparse = onnx.ModelProto.FromString(dense.SerializeToString())
    values = onnx.helper.make_tensor("values", onnx.TensorProto.FLOAT, [1], [1.0])
    indices = onnx.helper.make_tensor("indices", onnx.TensorProto.INT64, [1], [0])
    tensor = onnx.helper.make_sparse_tensor(values, indices, [2])
    sparse.graph.node[0].attribute[0].CopyFrom(onnx.helper.make_attribute("sparse_value", tensor))
    assert_limit("unity-cpu@2.3", sparse, dense, "fails", "sparse")


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_the_unsupported_list(back_end):
    ops = load_catalog().get(f"{back_end}@2.3").formats["onnx"].ops
    assert sorted(name for name, entry in ops.items() if entry.status == "fails") == sorted(UNSUPPORTED)


@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.parametrize("text", ["int32[2] x -> y = BitwiseAnd(x, x)", "float[1,8,1] x -> y = DFT(x)"])
def test_2_4_adds_operators(back_end, text):
    assert [outcome(onnx_model(text), f"{back_end}@{v}")[0] for v in ("2.3", "2.4")] == ["fails", "runs"]


def test_2_4_has_multinomial_on_the_gpu_and_keeps_the_other_gaps():
    assert outcome(onnx_model("float[1,4] x -> y = Multinomial(x)"), "unity-gpupixel@2.4")[0] == "runs"
    assert outcome(onnx_model("float[4] x -> y = NonZero(x)"), "unity-gpupixel@2.4")[0] == "fallback"


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_2_4_imports_tflite(back_end):
    assert outcome(converted("plain"), f"{back_end}@2.3")[0] == "fails"
    assert outcome(converted("plain", "float16"), f"{back_end}@2.4") == ("runs", "")
    assert_limit(f"{back_end}@2.4", converted("plain", "int8"), converted("plain"), "fails", "floats only")


TFLITE = [
    ("unity-cpu", "SLICE/float32,bounds=runtime", "SLICE/float32", "fails", "needs its value"),
    ("unity-cpu", "STRIDED_SLICE/float32,index=...|1:3", "STRIDED_SLICE/float32", "fails", "ellipsis_mask"),
    ("unity-cpu", "TRANSPOSE_CONV/float32,size=runtime", "TRANSPOSE_CONV/float32", "fails", "output shape"),
    ("unity-cpu", "CONV_2D/dynamic-range", "CONV_2D/fp16-weights", "fails", "floats only"),
    ("unity-cpu", "ADD/int8", "ADD/int32", "at-risk", "plain integers"),
    ("unity-cpu", "ExampleCustomOp/float32", "TOPK_V2/float32", "fails", "ExampleCustomOp"),
    ("unity-cpu", "MUL/float32,count=2", "MUL/float32", "note", "first subgraph"),
    (
        "unity-gpucompute",
        "LOCAL_RESPONSE_NORMALIZATION/float32",
        "TOPK_V2/float32",
        "fallback",
        "CPU back end",
    ),
    ("unity-gpupixel", "TOPK_V2/float32", "ARG_MAX/float32", "fallback", "pixel-shader"),
]


@pytest.mark.parametrize(("target", "tripping", "clean", "expected", "words"), TFLITE, ids=row_ids(TFLITE))
def test_tflite_limit(target, tripping, clean, expected, words):
    assert_limit(f"{target}@2.4", probe_model(tripping), probe_model(clean), expected, words)
