"""Pieces that several networks share."""

import tensorflow as tf
from keras import layers


def conv(x, filters, kernel=3, strides=1, act="relu", **options):
    x = layers.Conv2D(filters, kernel, strides, "same", use_bias=False, **options)(x)
    return layers.Activation(act)(layers.BatchNormalization()(x))


def depthwise(x, kernel=3, strides=1, act="relu", **options):
    x = layers.DepthwiseConv2D(kernel, strides, "same", use_bias=False, **options)(x)
    return layers.Activation(act)(layers.BatchNormalization()(x))


def backbone(x, act="relu"):
    return conv(conv(x, 8, 3, 2, act), 16, 3, 2, act)


def head(x, classes=10):
    return layers.Dense(classes, activation="softmax")(layers.GlobalAveragePooling2D()(x))


def squeeze_excite(x, act="relu", gate="sigmoid"):
    channels = x.shape[-1]
    squeezed = layers.Conv2D(channels // 4, 1, activation=act)(
        layers.GlobalAveragePooling2D(keepdims=True)(x)
    )
    return x * layers.Conv2D(channels, 1, activation=gate)(squeezed)


def transformer_block(x, act="gelu", **attention):
    width = x.shape[-1]
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, width // 2)(x, x, **attention))
    return x + layers.Dense(width)(layers.Dense(2 * width, activation=act)(x))


def argmax(x):
    """Keras' own argmax needs bitwise operators that TFLite lacks."""
    return layers.Lambda(lambda x: tf.argmax(x, -1))(x)
