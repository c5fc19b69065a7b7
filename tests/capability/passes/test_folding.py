from capability.passes import Views
from tests.support.onnx_text import graph

MODEL = """g (float[2,3] x) => (float[] y) {
    one = Constant<value_ints = [1]>()  minus = Neg(one)  shape = Shape(x)  rows = Gather(shape, one)
    wanted = Concat<axis = 0>(rows, minus)  y = Reshape(x, wanted)  dead = Sin(x) }"""


def ops(text, *passes, **weights):
    return [node.op for node in Views(graph(text, **weights)).after(passes).nodes]


def test_each_pass_drops_its_own_nodes():
    assert ops(MODEL) == ["Neg", "Shape", "Gather", "Concat", "Reshape", "Sin"]
    assert ops(MODEL, "fold-constants") == ["Shape", "Gather", "Concat", "Reshape", "Sin"]
    assert ops(MODEL, "fold-shapes", "prune") == ["Reshape"]


def test_dynamic_shape_arithmetic_stays():
    assert ops(MODEL.replace("[2,3]", "[B,3]"), "fold-shapes", "prune") == [
        "Shape",
        "Gather",
        "Concat",
        "Reshape",
    ]


def test_a_constant_condition_leaves_one_branch():
    text = """g (float[2] x) => (float[2] y) { a = Abs(x)
        y = If(c) <then_branch = t () => (float[] p) { p = Relu(a) }, else_branch = e () => (float[] q) { q = Sin(x) }> }"""
    assert ops(text, "prune", c=False) == ["Abs", "Relu", "Sin", "If"]
    assert ops(text, "fold-branches", "prune", c=False) == ["Sin", "Identity"]


def test_targets_share_a_view():
    views = Views(graph(MODEL))
    assert views.after(["fold-shapes", "prune"]) is views.after(["fold-shapes", "prune"])
