import numpy as np
import pytest

from capability.fixes.comparison import checked_difference
from capability.fixes.interface import Refusal
from capability.outputs import Tolerance
from tests.support.onnx_text import graph

PLAIN = "g (float[1] x) => (float[1] y) { y = Neg(x) }"
QUANTIZED = "g (float[1] x) => (uint8[1] y) { y = QuantizeLinear(x, s) }"
DEQUANTIZED = "g (uint8[1] x) => (float[1] y) { y = DequantizeLinear(x, s) }"


def difference(text, expected, actual):
    return checked_difference(
        {"y": np.array(expected)}, {"y": np.array(actual)}, graph(text, s=np.float32(0.5)), Tolerance()
    )


@pytest.mark.parametrize(
    ("text", "expected", "actual", "gap"),
    [
        (PLAIN, [1000.0, 0.0], [1001.0, 1e-4], 1),
        (PLAIN, [np.nan, -np.inf], [np.nan, -np.inf], 0),
        (PLAIN, ["a"], ["a"], 0),
        (QUANTIZED, np.uint8([2]), np.uint8([0]), 2),
        (DEQUANTIZED, [0.0], [1.0], 1),
    ],
)
def test_within_the_tolerance(text, expected, actual, gap):
    assert difference(text, expected, actual) == gap


@pytest.mark.parametrize(
    ("text", "expected", "actual"),
    [
        (PLAIN, [1000.0, 0.0], [1000.0, 2e-4]),
        (PLAIN, [1.0], [np.nan]),
        (PLAIN, [np.inf], [1.0]),
        (PLAIN, [np.inf], [-np.inf]),
        (PLAIN, [1.0], [[1.0]]),
        (PLAIN, [10_000], [10_001]),
        (PLAIN, [2**60], [2**60 + 1]),
        (PLAIN, [True], [False]),
        (QUANTIZED, np.uint8([3]), np.uint8([0])),
        (DEQUANTIZED, [0.0], [1.5]),
    ],
)
def test_beyond_it(text, expected, actual):
    with pytest.raises(Refusal, match="output y"):
        difference(text, expected, actual)
