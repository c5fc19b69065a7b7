"""The three errors that ncc-tflite hides behind "Fail to create tflite context", from real Keras models."""

import pytest

import opcheck
from capability.graph.reader import read_graph
from tests.support.keras_models import converted
from tests.support.limits import assert_limit, outcome, row_ids
from tests.support.tflite_models import probe_model


def only_error(name):
    report = opcheck.check(converted(name), targets=["genio-700"])
    assert [(result.target, result.verdict) for result in report.targets] == [("mediatek-np6", "fails")]
    (error,) = (finding for finding in report.findings if finding.severity == "error")
    assert error.evidence.kind == "documented"
    return error


def test_a_fused_activation_makes_transpose_conv_too_new():
    error = only_error("fused_transpose_conv")
    assert error.rule == "unsupported-op-version"
    assert "TRANSPOSE_CONV version 4" in error.message
    assert "fused RELU activation" in error.why
    assert outcome(converted("transpose_conv"), "mediatek-np6") == ("runs", "")


def test_only_the_grouped_convolution_is_blamed():
    assert [node.version for node in read_graph(converted("grouped_conv")).nodes] == [6, 6]
    error = only_error("grouped_conv")
    assert "CONV_2D version 6" in error.message
    assert "group" in error.why
    assert [(node.op, node.index) for node in error.nodes] == [("CONV_2D", 1)]


def test_batch_matmul_is_unsupported():
    error = only_error("batch_matmul")
    assert (error.rule, error.nodes[0].op) == ("unsupported-op", "BATCH_MATMUL")
    assert "product of two run-time matrices" in error.why


@pytest.mark.parametrize("board", ["genio-510", "genio-700", "genio-520", "genio-720"])
def test_float_runs_with_a_note_that_it_is_relaxed(board):
    report = opcheck.check(converted("plain"), targets=[board])
    (note,) = report.findings
    assert (report.targets[0].verdict, note.rule, note.severity) == ("runs", "precision", "info")
    assert "relaxed to fp16" in note.why


def test_int8_runs_with_no_note():
    report = opcheck.check(converted("plain", "int8"), targets=["genio-700"])
    assert (report.targets[0].verdict, report.findings) == ("runs", ())


@pytest.mark.parametrize("name", ["fused_transpose_conv", "grouped_conv", "batch_matmul"])
def test_what_np6_refuses_is_unknown_on_np8(name):
    report = opcheck.check(converted(name), targets=["genio-720"])
    assert report.targets[0].verdict == "unknown"
    assert {finding.rule for finding in report.findings} == {"no-data", "precision"}


def test_np8_claims_no_more_than_inference():
    assert opcheck.check(converted("plain"), targets=["mediatek-np8"]).targets[0].evidence == "inferred"


LIMITS = [
    ("RELU/float32,shape=1x2x3x4x4", "RELU/float32", "fails", "at most 4 dimensions"),
    ("CONV_2D/int8,kernel=1,shape=1x1x66000x1", "CONV_2D/int8,kernel=1", "fails", "65535"),
    ("CONV_2D/dynamic-range", "CONV_2D/int8", "fails", "version 5"),
    ("DEQUANTIZE/dynamic-range,user=ADD", "DEQUANTIZE/int8", "fails", "per-channel"),
    ("PACK/float32,axis=3", "PACK/float32", "fails", "last axis"),
    ("MIRROR_PAD/float32,axes=(3)", "MIRROR_PAD/float32", "fails", "height and width"),
    ("RESHAPE/float32,size=runtime", "RESHAPE/float32", "fails", "as a constant"),
    ("FlexErf/float32", "TANH/float32", "fails", "Flex"),
]


@pytest.mark.parametrize(("tripping", "clean", "expected", "words"), LIMITS, ids=row_ids(LIMITS))
def test_limit(tripping, clean, expected, words):
    assert_limit("mediatek-np6", probe_model(tripping), probe_model(clean), expected, words)
