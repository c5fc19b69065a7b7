"""What the rules say of TensorFlow and Keras, confirmed by running the very code that is linted."""

import keras
import pytest
import tensorflow as tf

from capability.graph.reader import read_graph
from lsp_server.lint.rules.converter_settings import OBSOLETE, SETTINGS
from tests.support.lint import problems_in

pytestmark = pytest.mark.filterwarnings("ignore")

SCRIPT = """
import keras
import numpy as np
import tensorflow as tf

model = keras.Sequential([keras.Input((64,), {batch}), keras.layers.Dense(32, kernel_initializer="ones")])
samples = lambda: ([np.full((1, 64), value, np.float32)] for value in (-1, 1))
"""
CONVERT = "c = tf.lite.TFLiteConverter.from_keras_model(model)\n{}\nresult = c.convert()"
OPTIMIZE = "c.optimizations = [tf.lite.Optimize.DEFAULT]\n"
CALIBRATE = "c.representative_dataset = samples\n"


def lint_and_run(statements, batch="batch_size=1", targets=()):
    """The severity of each rule that is found, and a function that gives the converted graph."""
    code = SCRIPT.format(batch=batch) + statements

    def run():
        names = {}
        exec(code, names)
        return read_graph(names["result"])

    return {problem.rule: problem.severity for problem in problems_in(code, targets=targets)}, run


def dtypes(graph):
    return {value.dtype for node in graph.nodes for value in (*node.inputs, *node.outputs) if value}


def test_the_lists_of_settings_are_the_installed_converters():
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Sequential())
    names = {*vars(converter), *(f"target_spec.{name}" for name in vars(converter.target_spec))}
    assert {name for name in names if not name.rpartition(".")[2].startswith("_")} == SETTINGS
    old = tf.compat.v1.lite.TFLiteConverter(
        None, [], [], input_arrays_with_shape=[("x", [1])], output_arrays=["y"]
    )
    assert [name for name in OBSOLETE if not hasattr(old, name) or hasattr(converter, name)] == []


@pytest.mark.parametrize(
    ("settings", "found", "error"),
    [
        (
            OPTIMIZE + "c.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]",
            {"missing-representative-dataset": "warning"},
            "representative_dataset",
        ),
        (
            OPTIMIZE + "c.target_spec.supported_types = [tf.int8]",
            {"missing-representative-dataset": "warning"},
            "representative_dataset",
        ),
        (
            OPTIMIZE + "c.inference_input_type = tf.int8",
            {"integer-io-without-quantization": "error"},
            "tf.float32",
        ),
        (
            CALIBRATE + "c.inference_output_type = tf.uint8",
            {"integer-io-without-quantization": "error"},
            "tf.float32",
        ),
    ],
)
def test_incomplete_quantization_raises(settings, found, error):
    rules, run = lint_and_run(CONVERT.format(settings))
    assert rules == found
    with pytest.raises(ValueError, match=error):
        run()


def test_full_quantization_is_clean_and_has_no_float():
    settings = OPTIMIZE + CALIBRATE + "c.inference_input_type = c.inference_output_type = tf.int8"
    rules, run = lint_and_run(CONVERT.format(settings), targets=["strict-npu"])
    assert rules == {}
    assert "float32" not in dtypes(run())


def test_optimizations_alone_leave_activations_in_float():
    rules, run = lint_and_run(CONVERT.format(OPTIMIZE), targets=["strict-npu"])
    assert rules == {"float-model": "warning"}
    graph = run()
    assert "int8" in dtypes(graph)
    assert [node.outputs[0].dtype for node in graph.nodes] == ["float32"]


def test_misspelt_obsolete_and_late_settings_change_nothing():
    settings = "c.optimization = [tf.lite.Optimize.DEFAULT]\nc.post_training_quantize = True"
    rules, run = lint_and_run(CONVERT.format(settings) + "\n" + OPTIMIZE)
    assert set(rules) == {"unknown-converter-setting", "obsolete-converter-setting", "setting-after-convert"}
    assert dtypes(run()) == {"float32"}


@pytest.mark.parametrize(
    ("statements", "batch", "dynamic"),
    [
        (CONVERT.format(""), "", True),
        (CONVERT.format(""), "batch_size=1", False),
        ("result = 'a.tflite'\nmodel.export(result, format='litert')", "batch_size=1", True),
        (
            "result = 'a.tflite'\nmodel.export(result, 'litert', input_signature=[tf.TensorSpec((1, 64))])",
            "",
            False,
        ),
    ],
)
def test_when_the_batch_is_dynamic(statements, batch, dynamic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rules, run = lint_and_run(statements, batch, targets=["strict-npu"])
    assert ("dynamic-input" in rules) == dynamic
    assert (run().inputs[0].static_shape is None) == dynamic


def test_keras_export_raises_for_a_misspelt_setting(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rules, run = lint_and_run("model.export('a.tflite', format='litert', optimization=[])")
    assert rules == {"unknown-converter-setting": "error"}
    with pytest.raises(ValueError, match="Unknown converter attribute"):
        run()
