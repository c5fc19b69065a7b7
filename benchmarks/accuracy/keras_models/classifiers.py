"""Classifiers and embedders, for images, video, points and tables."""

from keras import layers, ops

from benchmarks.accuracy.architecture import Architecture
from benchmarks.accuracy.keras_models.blocks import (
    argmax,
    backbone,
    conv,
    depthwise,
    head,
    squeeze_excite,
    transformer_block,
)


def lenet(x):
    for filters in (6, 16):
        x = layers.AveragePooling2D(2)(layers.Conv2D(filters, 5, activation="tanh")(x))
    return layers.Dense(10, activation="log_softmax")(
        layers.Dense(32, activation="tanh")(layers.Flatten()(x))
    )


def alexnet(x):
    x = layers.MaxPooling2D(3, 2)(layers.Conv2D(8, 11, 4, activation="relu")(x))
    x = layers.Conv2D(16, 5, padding="same", groups=2, activation="relu")(x)
    return layers.Dense(10)(layers.Dropout(0.5)(layers.Flatten()(x)))


def vgg(x):
    x = layers.Rescaling(1 / 255)(x)
    for filters in (8, 16):
        x = layers.MaxPooling2D()(layers.Conv2D(filters, 3, padding="same", activation="relu")(x))
    return layers.Dense(10, activation="softmax")(layers.Dense(32, activation="relu")(layers.Flatten()(x)))


def resnet(x, groups=1):
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(conv(x, 16, 7, 2)))
    return head(layers.ReLU()(x + conv(conv(conv(x, 16, 1), 16, groups=groups), 16, 1, act=None)))


def densenet(x):
    x = conv(x, 8, 3, 2)
    for _ in range(2):
        grown = layers.Conv2D(4, 3, padding="same")(layers.ReLU()(layers.BatchNormalization()(x)))
        x = layers.Concatenate()([x, grown])
    return head(layers.AveragePooling2D(2)(conv(x, 8, 1)))


def squeezenet(x):
    x = conv(layers.MaxPooling2D(3, 2)(conv(x, 8, 3, 2)), 4, 1)
    x = conv(layers.Concatenate()([conv(x, 8, 1), conv(x, 8)]), 10, 1)
    return layers.Softmax()(layers.GlobalAveragePooling2D()(x))


def inception(x):
    x = conv(x, 8, 3, 2)
    pooled = conv(layers.AveragePooling2D(3, 1, "same")(x), 4, 1)
    return head(layers.Concatenate()([conv(x, 4, 5), conv(conv(x, 4, (1, 7)), 4, (7, 1)), pooled]))


def xception(x):
    x = conv(x, 8, 3, 2)
    y = layers.SeparableConv2D(16, 3, padding="same", depth_multiplier=2)(x)
    return head(layers.MaxPooling2D(3, 2, "same")(y) + conv(x, 16, 1, 2, None))


def inverted_residual(x, act, gate=None):
    x = conv(x, 8, 3, 2, act)
    y = depthwise(conv(x, 32, 1, act=act), 5, act=act)
    return head(x + conv(squeeze_excite(y, gate=gate) if gate else y, 8, 1, act=None))


def shufflenet(x):
    kept, changed = ops.split(backbone(x), 2, axis=-1)
    x = layers.Concatenate()([kept, conv(depthwise(changed, act=None), 8, 1)])
    x = layers.Permute((1, 2, 4, 3))(layers.Reshape((8, 8, 2, 8))(x))
    return head(conv(layers.Reshape((8, 8, 16))(x), 16, 1))


def regnet(x):
    x = backbone(x)
    return head(x + squeeze_excite(conv(conv(x, 32, 1), 16, groups=2)))


def ghostnet(x):
    x = conv(x, 8, 3, 2)
    return head(layers.Concatenate()([x, depthwise(x)])[..., :12])


def convnext(x):
    x = layers.Conv2D(16, 4, 4)(x)
    y = layers.LayerNormalization()(layers.Conv2D(16, 7, padding="same", groups=16)(x))
    return head(x + layers.Dense(16)(layers.Dense(64, activation="gelu")(y)))


def cbam(x):
    x = backbone(x)
    x = x * layers.Dense(16, activation="sigmoid")(layers.GlobalMaxPooling2D(keepdims=True)(x))
    statistics = layers.Concatenate()([ops.mean(x, -1, keepdims=True), ops.max(x, -1, keepdims=True)])
    return head(x * layers.Conv2D(1, 7, padding="same", activation="sigmoid")(statistics))


def mobilefacenet(x):
    for filters in (8, 16):
        x = layers.PReLU(shared_axes=[1, 2])(conv(x, filters, 3, 2, None))
    return layers.UnitNormalization()(layers.Dense(16)(layers.Flatten()(layers.DepthwiseConv2D(8)(x))))


def siamese(first, second):
    embed = layers.Conv2D(8, 5, 4, activation="elu")
    left, right = (layers.Flatten()(embed(image)) for image in (first, second))
    return ops.sqrt(ops.maximum(ops.sum(ops.square(left - right), 1, keepdims=True), 1e-7))


def patches(x, width=16):
    return layers.Reshape((-1, width))(layers.Conv2D(width, 8, 8)(x))


def mlp_mixer(x):
    x = patches(x, 24)
    mixed = layers.Dense(16, activation="gelu")(layers.Permute((2, 1))(layers.LayerNormalization()(x)))
    x = x + layers.Permute((2, 1))(mixed)
    return layers.Dense(10)(layers.GlobalAveragePooling1D()(x + layers.Dense(24, activation="gelu")(x)))


def vit(x):
    return layers.Dense(10)(transformer_block(patches(x))[:, 0])


def swin(x):
    x = ops.roll(layers.Conv2D(16, 4, 4)(x), (-2, -2), (1, 2))
    windows = ops.transpose(ops.reshape(x, (-1, 2, 4, 2, 4, 16)), (0, 1, 3, 2, 4, 5))
    return ops.mean(transformer_block(ops.reshape(windows, (-1, 16, 16))), 1)


def poolformer(x):
    x = layers.Conv2D(16, 7, 4, "same")(x)
    y = layers.GroupNormalization(1)(x)
    return head(x + layers.AveragePooling2D(3, 1, "same")(y) - y)


def c3d(x):
    x = layers.Conv3D(8, (3, 1, 1), activation="relu")(layers.Conv3D(8, (1, 3, 3), (1, 2, 2), "same")(x))
    return layers.Dense(5)(layers.GlobalAveragePooling3D()(x))


def video_pooling(x):
    x = layers.MaxPooling3D(2)(layers.Conv3D(4, 3, padding="same", activation="relu")(x))
    return layers.Dense(5)(layers.Flatten()(x))


def pointnet(points):
    transform = layers.Reshape((3, 3))(layers.GlobalMaxPooling1D()(layers.Conv1D(9, 1)(points)))
    x = layers.Conv1D(16, 1, activation="relu")(layers.Dot((2, 1))([points, transform]))
    return layers.Dense(10)(layers.GlobalMaxPooling1D()(x))


def tabular(x):
    x = layers.Dense(64, activation="selu")(layers.Normalization(mean=1.0, variance=4.0)(x))
    return layers.Dense(1, activation="sigmoid")(layers.Dense(32, activation="softplus")(x))


def dense_autoencoder(x):
    y = layers.Dense(8, activation="relu")(layers.Dense(64, activation="relu")(x))
    return ops.mean(ops.square(x - layers.Dense(40)(y)), -1)


def dueling_dqn(x):
    x = layers.Flatten()(
        layers.Conv2D(8, 4, 2, activation="relu")(layers.Conv2D(8, 8, 4, activation="relu")(x))
    )
    advantage = layers.Dense(4)(x)
    return argmax(layers.Dense(1)(x) + advantage - ops.mean(advantage, 1, keepdims=True))


IMAGE = [(1, 32, 32, 3)]
VIDEO = [(1, 4, 16, 16, 3)]
ARCHITECTURES = [
    Architecture("lenet", lenet, [(1, 28, 28, 1)], "float int8"),
    Architecture("alexnet", alexnet, [(1, 64, 64, 3)], "float int8"),
    Architecture("vgg", vgg, IMAGE, "dynq uint8-batch"),
    Architecture("resnet", resnet, IMAGE, "float int8-pertensor"),
    Architecture("resnext", lambda x: resnet(x, groups=4), IMAGE, "float int8"),
    Architecture("densenet", densenet, IMAGE, "fp16 int8"),
    Architecture("squeezenet", squeezenet, IMAGE, "float-dynamic uint8", (1, 2)),
    Architecture("inception", inception, IMAGE, "float int16"),
    Architecture("xception", xception, IMAGE, "float-batch mixed"),
    Architecture("mobilenet_v2", lambda x: inverted_residual(x, "relu6"), IMAGE, "fp16 int8"),
    Architecture(
        "mobilenet_v3", lambda x: inverted_residual(x, "hard_swish", "hard_sigmoid"), IMAGE, "float int8"
    ),
    Architecture(
        "efficientnet", lambda x: inverted_residual(x, "swish", "sigmoid"), IMAGE, "float int8-batch"
    ),
    Architecture("shufflenet", shufflenet, IMAGE, "float int8"),
    Architecture("regnet", regnet, IMAGE, "fp16 dynq"),
    Architecture("ghostnet", ghostnet, IMAGE, "int8"),
    Architecture("convnext", convnext, IMAGE, "float int8"),
    Architecture("cbam", cbam, IMAGE, "float int8"),
    Architecture("mobilefacenet", mobilefacenet, IMAGE, "float int8"),
    Architecture("siamese", siamese, IMAGE * 2, "float mixed"),
    Architecture("mlp_mixer", mlp_mixer, IMAGE, "float int8"),
    Architecture("vit", vit, IMAGE, "float int8"),
    Architecture("swin", swin, IMAGE, "float"),
    Architecture("poolformer", poolformer, IMAGE, "float"),
    Architecture("c3d", c3d, VIDEO, "float"),
    Architecture("video_pooling", video_pooling, VIDEO, "float-flex"),
    Architecture("pointnet", pointnet, [(1, 64, 3)], "float int8"),
    Architecture("tabular", tabular, [(1, 20)], "float-batch dynq"),
    Architecture("dense_autoencoder", dense_autoencoder, [(1, 40)], "int8"),
    Architecture("dueling_dqn", dueling_dqn, [(1, 36, 36, 4)], "float int8"),
]
