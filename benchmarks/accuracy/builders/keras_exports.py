"""TFLite files converted from Keras.

A variant is a precision, then options, joined by hyphens:

    float        the converter's defaults
    fp16         float16 weights
    dynq         dynamic-range quantization
    int8         full-integer quantization, with int8 inputs and outputs
    uint8        the same, with uint8 inputs and outputs
    mixed        int8 wherever the converter can, with float32 inputs and outputs
    int16        int16 activations and int8 weights
    batch        the batch is dynamic
    dynamic      so are the architecture's free axes
    flex         TensorFlow operators are allowed
    pertensor    dense layers are quantized per tensor, as older converters did
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchmarks.accuracy.architecture import Architecture, Ids, Shape
from benchmarks.accuracy.builders.recipe import ModelRecipe
from benchmarks.accuracy.keras_models import ARCHITECTURES

_OPS = tf.lite.OpsSet
_INTEGER = {
    "int8": (_OPS.TFLITE_BUILTINS_INT8, tf.int8),
    "uint8": (_OPS.TFLITE_BUILTINS_INT8, tf.uint8),
    "mixed": (_OPS.TFLITE_BUILTINS, tf.float32),
    "int16": (_OPS.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8, tf.int16),
}


def recipes() -> Iterator[ModelRecipe]:
    for architecture in ARCHITECTURES:
        for variant in architecture.variants.split():
            yield ModelRecipe(
                f"{architecture.name}.{variant}.tflite", partial(convert, architecture, variant)
            )


def convert(architecture: Architecture, variant: str, path: Path) -> None:
    precision, *options = variant.split("-")
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    open_axes: tuple[int, ...] = (0,) if "batch" in options else ()
    if "dynamic" in options:
        open_axes = (0, *architecture.free_axes)
    inputs = [_input(f"input{index}", spec, open_axes) for index, spec in enumerate(architecture.inputs)]
    model = keras.Model(inputs if len(inputs) > 1 else inputs[0], architecture.make(*inputs))
    _leave_initial_state(model)

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if precision != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "fp16":
        converter.target_spec.supported_types = [tf.float16]
    if precision in _INTEGER:
        operators, boundary_type = _INTEGER[precision]
        converter.representative_dataset = partial(_calibration, architecture)
        converter.target_spec.supported_ops = [operators]
        converter.inference_input_type = converter.inference_output_type = boundary_type
    if "flex" in options:
        converter.target_spec.supported_ops = [_OPS.TFLITE_BUILTINS, _OPS.SELECT_TF_OPS]
        converter._experimental_lower_tensor_list_ops = False
    if "pertensor" in options:
        converter._experimental_disable_per_channel_quantization_for_dense_layers = True
    path.write_bytes(converter.convert())


def _input(name: str, spec: Shape | Ids, open_axes: tuple[int, ...]) -> Any:
    shape, dtype = (spec.shape, "int32") if isinstance(spec, Ids) else (spec, "float32")
    sizes = [None if axis in open_axes else size for axis, size in enumerate(shape)]
    return keras.Input(batch_shape=sizes, dtype=dtype, name=name)


def _calibration(architecture: Architecture) -> Iterator[dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    for _ in range(4):
        arrays = [x.astype(np.int32) if x.dtype.kind == "i" else x for x in architecture.sample(rng)]
        yield {f"input{index}": array for index, array in enumerate(arrays)}


def _leave_initial_state(model: Any) -> None:
    """The converter drops zero biases and merges equal tensors, which no trained model has."""
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        values = weight.numpy()
        if values.min() == values.max():
            weight.assign(values + rng.normal(0, 0.05, values.shape))
