"""Each limit of Arm NN's Caffe parser."""

from pathlib import Path

import pytest

import opcheck
from tests.support.limits import assert_limit, outcome, row_ids, twins

TARGET = "armnn@20.08"
FILES = Path(__file__).parents[1] / "support" / "caffe_files"
INPUT = 'layer { name: "x" type: "Input" top: "x" input_param { shape { dim: [1, 4, 8, 8] } } }'
CONV = "convolution_param { num_output: 4 kernel_size: 3"
POOL = "pooling_param { pool: MAX kernel_size: 2"
LRN = "lrn_param { local_size: 3 beta: 0.75"
DENSE = "inner_product_param { num_output: 2"

LIMITS = [
    ("«Sigmoid|ReLU»", "", "fails", "Sigmoid"),
    ("BatchNorm", "batch_norm_param { use_global_stats: «false|true» }", "fails", "inference mode"),
    ("Convolution", CONV + " dilation: «2|1» }", "at-risk", "dilation"),
    ("Convolution", CONV + " axis: «2|-3» }", "at-risk", "axis = 2"),
    ("Convolution", CONV + " «engine: CAFFE|» }", "note", "engine"),
    ("Convolution", CONV + " force_nd_im2col: «true|false» }", "note", "force_nd_im2col"),
    ("Convolution", CONV + " kernel_size: «1|3» group: 2 }", "at-risk", "first of each list"),
    ("Convolution", "convolution_param { num_output: «8|4» kernel_size: 3 group: 4 }", "fails", "depthwise"),
    ("Concat", 'bottom: "x" concat_param { axis: «2|1» }', "at-risk", "along the channels"),
    ("Concat", 'bottom: "x" concat_param { concat_dim: «0|1» }', "at-risk", "along the channels"),
    ("Dropout", "phase: «TRAIN|TEST»", "note", "inference mode"),
    ("Eltwise", 'bottom: "x" eltwise_param { coeff: 1 coeff: «-1|1» }', "at-risk", "coefficients"),
    ("Eltwise", 'bottom: "x" eltwise_param { operation: «MAX|PROD» }', "fails", "MAX"),
    ("Eltwise", 'bottom: "x" «bottom: "x"|»', "fails", "two bottoms"),
    ("InnerProduct", DENSE + " axis: «2|1» }", "at-risk", "axis = 2"),
    ("InnerProduct", DENSE + " bias_term: «false|true» }", "fails", "always reads a bias"),
    ("InnerProduct", DENSE + " «transpose: true|» }", "at-risk", "opposite"),
    ("LRN", LRN + " alpha: 0.1 «engine: CAFFE|» }", "note", "engine"),
    ("LRN", LRN + " «|alpha: 0.1» }", "fails", "no defaults"),
    ("Pooling", "pooling_param { pool: «STOCHASTIC|AVE» kernel_size: 2 stride: 2 }", "fails", "stochastic"),
    ("Pooling", POOL + " stride: 2 «engine: CAFFE|» }", "note", "engine"),
    ("Pooling", POOL + " «|stride: 1» }", "at-risk", "no default for `stride`"),
    ("Pooling", POOL + " stride_h: 2 stride_w: «1|2» }", "at-risk", "stride_h for both"),
    ("Pooling", "pooling_param { «|pool: MAX» global_pooling: true }", "fails", "no default for `pool`"),
    ("Scale", "scale_param { axis: «2|1» }", "fails", "each channel"),
    ("Scale", "scale_param { bias_term: «false|true» }", "fails", "even as false"),
    ("Scale", '«bottom: "x" scale_param { axis: 0 }|»', "fails", "one bottom"),
    ("Softmax", "softmax_param { axis: «3|1» }", "at-risk", "axis = 3"),
    ("Softmax", "softmax_param { «engine: CAFFE|» }", "note", "engine"),
]


def nets(kind, fields):
    return [
        text.encode()
        for text in twins(f'{INPUT}\nlayer {{ name: "y" type: "{kind}" bottom: "x" top: "y" {fields} }}')
    ]


@pytest.mark.parametrize(("kind", "fields", "expected", "words"), LIMITS, ids=row_ids(LIMITS))
def test_limit(kind, fields, expected, words):
    assert_limit(TARGET, *nets(kind, fields), expected, words)


def test_every_supported_layer_runs():
    report = opcheck.check(FILES / "classifier.caffemodel", targets=[TARGET])
    assert (report.kind, report.targets[0].verdict, report.findings) == ("caffe", "runs", ())


def test_fillers_do_not_stand_in_for_weights():
    report = opcheck.check(FILES / "classifier.prototxt", targets=[TARGET])
    (note,) = report.findings
    assert (report.targets[0].verdict, note.severity) == ("runs", "info")
    assert "weight_filler and bias_filler" in note.why


@pytest.mark.parametrize("name", ["deprecated.prototxt", "deprecated.caffemodel"])
def test_deprecated_layers_get_the_advice_to_upgrade(name):
    assert_limit(TARGET, FILES / name, FILES / "upgraded.prototxt", "fails", "upgrade_net_proto_text")


def test_a_training_snapshot_gets_the_advice_to_deploy():
    verdict, text = outcome(FILES / "training.caffemodel", TARGET)
    assert (verdict, "deploy net" in text) == ("fails", True)
