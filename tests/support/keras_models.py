"""Small Keras models, converted by the real TensorFlow once per process: `converted(name)` gives the bytes."""

from functools import cache

import numpy as np

#: The converter drops a bias that is all zeros.
BIAS = {"bias_initializer": "random_normal"}


def _image_model(*layers):
    import keras

    return keras.Sequential([keras.Input((8, 8, 4), batch_size=1), *layers])


def plain():
    """A classifier that every TFLite target takes."""
    from keras import layers

    return _image_model(
        layers.Conv2D(8, 3, activation="relu", name="conv", **BIAS),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(4, activation="softmax", name="head", **BIAS),
    )


def fused_transpose_conv():
    """TRANSPOSE_CONV version 4."""
    from keras import layers

    return _image_model(layers.Conv2DTranspose(4, 3, 2, "same", activation="relu", name="up", **BIAS))


def transpose_conv():
    from keras import layers

    return _image_model(layers.Conv2DTranspose(4, 3, 2, "same", name="up", **BIAS))


def grouped_conv():
    """CONV_2D version 6, which the file states for the plain convolution too."""
    from keras import layers

    return _image_model(
        layers.Conv2D(8, 3, activation="relu", name="plain", **BIAS),
        layers.Conv2D(8, 3, groups=2, name="grouped", **BIAS),
    )


def batch_matmul():
    import keras

    queries, keys = (keras.Input((4, 8), batch_size=2) for _ in range(2))
    return keras.Model([queries, keys], keras.layers.Dot(axes=2, name="scores")([queries, keys]))


_MODELS = {
    make.__name__: make for make in (plain, fused_transpose_conv, transpose_conv, grouped_conv, batch_matmul)
}


@cache
def converted(name, precision="float32"):
    """`precision` is `float32`, `float16`, `dynamic-range` or `int8`."""
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    model = _MODELS[name]()
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if precision != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if precision == "int8":
        random = np.random.default_rng(0)
        converter.representative_dataset = lambda: (
            [random.normal(size=each.shape).astype(np.float32) for each in model.inputs] for _ in range(4)
        )
    return converter.convert()
