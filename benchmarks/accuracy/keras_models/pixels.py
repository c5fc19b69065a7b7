"""Detection, segmentation, restoration and generation."""

import numpy as np
import tensorflow as tf
from keras import layers, ops

from benchmarks.accuracy.architecture import Architecture
from benchmarks.accuracy.keras_models.blocks import argmax, backbone, conv, depthwise


def cell_grid(size):
    return np.stack(np.meshgrid(np.arange(size), np.arange(size)), -1).astype(np.float32)


def yolov5(x):
    x = backbone(x, "swish")
    x = layers.Concatenate()([x, layers.MaxPooling2D(5, 1, "same")(x), layers.MaxPooling2D(9, 1, "same")(x)])
    y = ops.sigmoid(layers.Reshape((8, 8, 3, 7))(layers.Conv2D(21, 1)(x)))
    centres = (y[..., 0:2] * 2 - 0.5 + cell_grid(8)[None, :, :, None]) * 4
    return layers.Reshape((-1, 7))(ops.concatenate([centres, (y[..., 2:4] * 2) ** 2, y[..., 4:]], -1))


def yolov8(x):
    kept, changed = ops.split(backbone(x, "swish"), 2, -1)
    x = layers.Concatenate()([kept, changed + conv(changed, 8, act="swish")])
    bins, classes = ops.split(layers.Reshape((64, 35))(layers.Conv2D(35, 1)(x)), [32], -1)
    distances = ops.sum(ops.softmax(layers.Reshape((64, 4, 8))(bins)) * np.arange(8, dtype=np.float32), -1)
    return ops.concatenate([distances, ops.sigmoid(classes)], -1)


def yolov4(x):
    x = layers.LeakyReLU(0.1)(conv(backbone(x, "mish"), 8, act=None))
    return layers.Conv2D(18, 1)(layers.UpSampling2D()(x))


def yolox(x):
    x = conv(ops.concatenate([x[:, i::2, j::2] for i in (0, 1) for j in (0, 1)], -1), 16, 3, 2, "swish")
    return layers.Concatenate()([layers.Conv2D(4, 1)(x), layers.Conv2D(4, 1, activation="sigmoid")(x)])


def ssd(x):
    fine = backbone(x, "relu6")
    levels = [layers.Reshape((-1, 7))(layers.Conv2D(14, 1)(level)) for level in (fine, depthwise(fine, 3, 2))]
    y = layers.Concatenate(1)(levels)
    return [y[..., :2], ops.exp(y[..., 2:4] * 0.2), ops.softmax(y[..., 4:])]


def retinanet(x):
    fine = backbone(x)
    coarse = conv(fine, 16, 3, 2)
    predict = layers.Conv2D(12, 3, padding="same", activation="sigmoid")
    return [predict(layers.Conv2D(16, 1)(fine) + layers.UpSampling2D()(coarse)), predict(coarse)]


def fcos(x):
    x = layers.ReLU()(layers.GroupNormalization(4)(layers.Conv2D(16, 3, padding="same")(backbone(x))))
    return layers.Conv2D(4, 1, activation="exponential")(x)


def centernet(x):
    heat = layers.Conv2D(3, 1, activation="sigmoid")(backbone(x))
    peaks = ops.where(ops.equal(layers.MaxPooling2D(3, 1, "same")(heat), heat), heat, 0.0)
    scores, index = ops.top_k(layers.Flatten()(peaks), 5)
    return [scores, index // 3, index % 3]


def region_proposals(x):
    def suppress(rows):
        kept = tf.image.non_max_suppression(rows[0, :, :4], rows[0, :, 4], 5)
        return tf.gather(rows, kept, axis=1)

    rows = layers.Reshape((-1, 5))(layers.Conv2D(5, 1, activation="sigmoid")(backbone(x)))
    return layers.Lambda(suppress, output_shape=(None, 5))(rows)


def simple_pose(x):
    x = layers.Conv2DTranspose(8, 4, 2, "same", use_bias=False)(backbone(x))
    return layers.Conv2D(5, 1)(layers.ReLU()(layers.BatchNormalization()(x)))


def blazeface(x):
    x = backbone(x)
    shortcut = ops.pad(layers.MaxPooling2D()(x), ((0, 0), (0, 0), (0, 0), (0, 8)))
    return layers.ReLU()(shortcut + layers.Conv2D(24, 1)(depthwise(x, 5, 2, None)))


def unet(x):
    skip = conv(x, 8)
    up = layers.Conv2DTranspose(8, 2, 2, activation="relu")(conv(layers.MaxPooling2D()(skip), 16))
    return layers.Conv2D(2, 1, activation="softmax")(conv(layers.Concatenate()([skip, up]), 8))


def linknet(x):
    skip = conv(x, 8, 3, 2)
    up = layers.Conv2DTranspose(8, 3, 2, "same", use_bias=False)(conv(skip, 16, 3, 2))
    return layers.Conv2DTranspose(1, 2, 2, activation="sigmoid")(layers.Cropping2D(2)(skip + up))


def vnet(x):
    x = layers.Conv3D(4, 3, padding="same", activation="relu")(x)
    return x + layers.Conv3DTranspose(4, 2, 2)(layers.Conv3D(8, 2, 2)(x))


def deeplab(x):
    x = conv(x, 8, 3, 2)
    pooled = conv(layers.GlobalAveragePooling2D(keepdims=True)(x), 4, 1)
    pooled = layers.UpSampling2D(16, interpolation="bilinear")(pooled)
    x = layers.Concatenate()([conv(x, 4, dilation_rate=2), depthwise(x, dilation_rate=6), pooled])
    return argmax(layers.UpSampling2D(interpolation="bilinear")(layers.Conv2D(5, 1)(x)))


def pspnet(x):
    x = conv(x, 8, 3, 2)
    levels = [layers.Resizing(12, 12)(conv(layers.AveragePooling2D(size)(x), 4, 1)) for size in (12, 6, 4)]
    return layers.Conv2D(5, 1)(layers.Concatenate()([x, *levels]))


def self_attention_gan(x):
    x = backbone(x, "leaky_relu")
    query, key, value = (layers.Reshape((64, 16))(layers.Conv2D(16, 1)(x)) for _ in range(3))
    return x + layers.Reshape((8, 8, 16))(layers.Attention()([query, value, key]))


def espcn(x):
    x = layers.Conv2D(12, 3, padding="same")(layers.Conv2D(8, 5, padding="same", activation="tanh")(x))
    return layers.Lambda(lambda x: tf.nn.depth_to_space(x, 2))(x)


def esrgan(x):
    x = layers.Lambda(lambda x: tf.nn.space_to_depth(x, 2))(x)
    x = x + 0.2 * layers.Conv2D(12, 3, padding="same", activation="leaky_relu")(x)
    return ops.clip(layers.Conv2D(3, 3, padding="same")(layers.UpSampling2D(4)(x)), 0, 255)


def style_transfer(x):
    x = layers.Conv2D(8, 3, 2)(ops.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), "reflect"))
    x = layers.ReLU()(layers.GroupNormalization(-1)(x))
    return layers.Conv2D(3, 3, padding="same", activation="tanh")(layers.UpSampling2D()(x))


def dcgan(x):
    x = layers.Reshape((4, 4, 16))(layers.LeakyReLU()(layers.Dense(256)(x)))
    x = layers.LeakyReLU()(layers.Conv2DTranspose(8, 5, 1, "same")(x))
    return layers.Conv2DTranspose(1, 5, 2, "same", activation="tanh")(x)


def denoising_autoencoder(x):
    x = backbone(x)
    for filters in (16, 8):
        x = layers.Conv2DTranspose(filters, 3, 2, "same", activation="relu")(x)
    return layers.Conv2D(3, 3, padding="same", activation="sigmoid")(x)


def zero_dce(x):
    curves = layers.Conv2D(6, 3, padding="same", activation="tanh")(conv(x, 8))
    for curve in ops.split(curves, 2, -1):
        x = x + curve * (ops.square(x) - x)
    return x


def diffusion_unet(latent, step):
    angles = step * np.exp(-np.arange(8, dtype=np.float32) / 2)
    time = layers.Dense(16, activation="swish")(ops.concatenate([ops.sin(angles), ops.cos(angles)], -1))
    return conv(conv(latent, 16, act="swish") + time[:, None, None, :], 4, act=None)


def monodepth(x):
    x = layers.UpSampling2D(4, interpolation="bilinear")(backbone(x, "elu"))
    return 1 / (0.01 + 10 * layers.Conv2D(1, 3, padding="same", activation="sigmoid")(x))


IMAGE = [(1, 32, 32, 3)]
ARCHITECTURES = [
    Architecture("yolov5", yolov5, IMAGE, "fp16 uint8"),
    Architecture("yolov8", yolov8, IMAGE, "float int8"),
    Architecture("yolov4", yolov4, IMAGE, "float mixed"),
    Architecture("yolox", yolox, IMAGE, "float int8"),
    Architecture("ssd", ssd, IMAGE, "float uint8"),
    Architecture("retinanet", retinanet, IMAGE, "float-dynamic int8", (1, 2)),
    Architecture("fcos", fcos, IMAGE, "float"),
    Architecture("centernet", centernet, IMAGE, "float mixed"),
    Architecture("region_proposals", region_proposals, IMAGE, "float"),
    Architecture("simple_pose", simple_pose, IMAGE, "float int8"),
    Architecture("blazeface", blazeface, IMAGE, "fp16 int8"),
    Architecture("unet", unet, IMAGE, "float int8"),
    Architecture("linknet", linknet, IMAGE, "float-batch int8"),
    Architecture("vnet", vnet, [(1, 8, 8, 8, 1)], "float"),
    Architecture("deeplab", deeplab, IMAGE, "float int8"),
    Architecture("pspnet", pspnet, [(1, 24, 24, 3)], "float int8"),
    Architecture("self_attention_gan", self_attention_gan, IMAGE, "float int8"),
    Architecture("espcn", espcn, IMAGE, "float-dynamic int8", (1, 2)),
    Architecture("esrgan", esrgan, IMAGE, "dynq int8"),
    Architecture("style_transfer", style_transfer, IMAGE, "fp16 mixed"),
    Architecture("dcgan", dcgan, [(1, 16)], "float dynq"),
    Architecture("denoising_autoencoder", denoising_autoencoder, IMAGE, "float-batch fp16"),
    Architecture("zero_dce", zero_dce, IMAGE, "float"),
    Architecture("diffusion_unet", diffusion_unet, [(1, 8, 8, 4), (1, 1)], "float"),
    Architecture("monodepth", monodepth, IMAGE, "float mixed"),
]
