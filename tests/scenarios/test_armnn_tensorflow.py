"""Each limit of Arm NN's TensorFlow parser, on graphs that TensorFlow wrote."""

import pytest

from tests.support.graphdefs import graphdef
from tests.support.limits import assert_limit, outcome, row_ids, twins

TARGET = "armnn@20.08"
IMAGE = "x(1, 8, 8, 4)"
WINDOW = f"input={IMAGE}, strides=[1] * 4, padding='SAME'"
NORM = f"raw.FusedBatchNorm(x={IMAGE}, scale=w(4), offset=w(4), mean=w(4), variance=w(4)"

LIMITS = [
    ("tf.nn.relu(x(4, dtype='«float16|float32»'))", "fails", "float16"),
    ("tf.nn.relu(x(4, dtype='«int32|float32»'))", "fails", "every input float32"),
    ("tf.nn.«elu|softplus»(x(4))", "fails", "Elu"),
    (f"raw.«AddV2|Add»(x={IMAGE}, y=w(4))", "fails", "AddV2 to Add"),
    *(
        (f"raw.{op}(x={IMAGE}, y=w(«8, |»4))", "fails", "ranks 2 and 4")
        for op in ("Add", "Sub", "Mul", "RealDiv", "Maximum", "Minimum", "Equal", "Greater")
    ),
    *(
        (f"raw.{op}(x=x(«|1, 2, »8, 4), y=w())", "fails", "only to 4")
        for op in ("Minimum", "Equal", "Greater")
    ),
    (f"tf.concat([{IMAGE}, {IMAGE}], «2|3»)", "fails", "along axis 2"),
    (f"tf.concat([{IMAGE}, {IMAGE}], «0|1»)", "fails", "along axis 0"),
    ("tf.concat([x(«|1, 2, »2, 2)] * 2, 1)", "fails", "only images"),
    (f"tf.split({IMAGE}, 2, «2|3»)", "fails", "along the channels"),
    (f"raw.Add(x={IMAGE}, y=tf.constant(«1.0|[1.0, 2.0, 3.0, 4.0]», shape=[4]))", "note", "shape argument"),
    (f"raw.Conv2D({WINDOW}, filter=w(2, 2, 4, 4), dilations=[1, «2|1», 1, 1])", "fails", "dilated"),
    (f"raw.Conv2D({WINDOW}, filter=«x|w»(2, 2, 4, 4))", "fails", "stored in the graph"),
    (f"raw.Conv2D({WINDOW}, filter=w(2, 2, «2|4», 4))", "at-risk", "groups"),
    (
        f"raw.DepthwiseConv2dNative({WINDOW}, filter=w(2, 2, 4, 1), dilations=[1, «2, 2|1, 1», 1])",
        "at-risk",
        "dilations",
    ),
    (f"{NORM}, is_training=«True|False»)", "at-risk", "is_training"),
    (f"tf.nn.relu({NORM}, is_training=False)[«1|0»])", "fails", "training outputs"),
    ("tf.matmul(x(2, 4), «x(4, 4)|tf.identity(w(4, 4))»)", "fails", "stored in the graph"),
    ("tf.matmul(x(2, 4), w(4, 4), transpose_b=«True|False»)", "at-risk", "transpose_b"),
    ("tf.pad(x(4), [[1, 1]], '«REFLECT|CONSTANT»')", "fails", "mode CONSTANT"),
    ("tf.pad(x(4), [[1, 1]], constant_values=«1.0|0»)", "fails", "constant_values 0"),
    ("tf.reshape(x(«1, |»2, 2, 4), [16])", "fails", "to or from 4-D"),
    ("tf.reshape(x(16), [«1, |»2, 2, 4])", "fails", "to or from 4-D"),
    (
        "tf.reshape(x(None, 4), raw.Shape(input=x(None, 2))«[:1]|»)",
        "fails",
        "sizes, axes and bounds",
    ),
    (f"tf.compat.v1.image.resize({IMAGE}, [4, 4], '«nearest|bilinear»')", "fails", "only bilinear"),
    (f"tf.compat.v1.image.resize({IMAGE}, [4, 4], align_corners=«True|False»)", "fails", "align_corners"),
    (f"tf«|.compat.v1».image.resize({IMAGE}, [4, 4])", "at-risk", "half_pixel_centers"),
    ("tf.nn.softmax(x(«2, |»2, 4))", "fails", "only 2-D"),
    ("«tf.expand_dims(x(4), 0)|tf.squeeze(x(1, 4))»", "fails", "tf.reshape"),
    ("raw.Mul(x=x(4), y=«tf.Variable(w(4))|w(4)»)", "fails", "not frozen"),
]


@pytest.mark.parametrize(("template", "expected", "words"), LIMITS, ids=row_ids(LIMITS))
def test_limit(template, expected, words):
    assert_limit(TARGET, *(graphdef(text).SerializeToString() for text in twins(template)), expected, words)


def test_add_n_broadcasts_only_a_vector():
    # TensorFlow itself refuses to build this, but its text form can be edited.
    text = str(graphdef(f"tf.add_n([{IMAGE}, x(1, 8, 8, 4)])"))
    edited = graphdef(f"tf.add_n([{IMAGE}, x(1, 8, 8, 4)])")
    del edited.node[1].attr["shape"].shape.dim[:2]
    assert_limit(TARGET, str(edited).encode(), text.encode(), "fails", "ranks 2 and 4")


@pytest.mark.parametrize("form", ["a * x, x", "x * a, x", "x, a * x", "x, x * a"])
def test_the_four_ways_to_write_a_leaky_relu(form):
    graph = graphdef(f"(lambda x, a: tf.maximum({form}))({IMAGE}, w())")
    assert outcome(graph.SerializeToString(), TARGET) == ("runs", "")


def test_a_network_of_fully_supported_operators_runs():
    graph = graphdef(
        """(h := tf.nn.bias_add(raw.Conv2D(input=x(None, 8, 8, 4), filter=w(3, 3, 4, 4), strides=[1] * 4,
                                           padding='VALID'), w(4)),
        h := tf.nn.avg_pool2d(tf.nn.max_pool2d(tf.nn.relu6(tf.nn.lrn(h)), 2, 2, 'VALID'), 2, 1, 'SAME'),
        h := tf.squeeze(tf.reduce_mean(tf.math.rsqrt(tf.sigmoid(tf.tanh(h))), [1, 2], True), [1, 2]),
        tf.nn.softmax(tf.matmul(h, w(4, 2))), tf.no_op())"""
    )
    assert outcome(graph.SerializeToString(), TARGET) == ("runs", "")
