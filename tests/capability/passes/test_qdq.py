import numpy as np
import pytest

from capability.passes import Views
from tests.support.onnx_text import graph

WEIGHTS = {
    "s": np.float32(0.5),
    "k": np.ones((2, 3), np.int8),
    "ks": np.array([0.1, 0.2, 0.3], np.float32),
    "f": np.ones((2, 2), np.float32),
}


def fused(body, outputs="y", zero=0):
    text = f"""g (float[2,2] i) => ({outputs}) {{ q = QuantizeLinear(i, s, z)  x = DequantizeLinear(q, s, z)
        {body}  p = QuantizeLinear(r, s, z)  y = DequantizeLinear(p, s, z) }}"""
    return Views(graph(text, z=np.uint8(zero), **WEIGHTS)).after(["fuse-qdq"]).nodes


def ops(*arguments, **options):
    return [node.op.removesuffix("uantizeLinear") for node in fused(*arguments, **options)]


def test_a_unit_becomes_one_connected_node_on_quantized_tensors():
    quantize, product, dequantize = fused("w = DequantizeLinear<axis = 1>(k, ks)  r = MatMul(x, w)")
    data, weights = product.inputs
    assert (data.dtype, data.quantization.scales, data.quantization.granularity) == (
        "uint8",
        (0.5,),
        "per-tensor",
    )
    assert (weights.dtype, weights.quantization.granularity, weights.quantization.axis) == (
        "int8",
        "per-channel",
        1,
    )
    assert (quantize.output(), product.output()) == (data, dequantize.input(0))
    assert product.originals[0].op == "MatMul"


@pytest.mark.parametrize(
    ("zero", "expected"), [(0, ["Q", "Sin", "Deq"]), (128, ["Q", "Deq", "Sin", "Relu", "Q", "Deq"])]
)
def test_a_relu_goes_with_the_unit_only_where_quantizing_already_clips(zero, expected):
    assert ops("a = Sin(x)  r = Relu(a)", zero=zero) == expected


def test_an_operator_whose_float_result_is_needed_is_not_fused():
    assert ops("r = Sin(x)", "y, r") == ["Q", "Deq", "Sin", "Q", "Deq"]


def test_an_operator_with_a_float_operand_is_not_fused():
    assert ops("r = Add(x, f)") == ["Q", "Deq", "Add", "Q", "Deq"]


def test_a_conversion_stays_for_another_reader():
    assert ops("r = Sin(x)  c = Cos(x)", "y, c") == ["Q", "Deq", "Sin", "Cos", "Deq"]
