"""Published Keras applications at full depth, with random weights and small images."""

import keras

from benchmarks.accuracy.architecture import Architecture


def application(name, variants, size=32, **options):
    def make(image):
        build = getattr(keras.applications, name)
        return build(
            weights=None, input_tensor=image, input_shape=(size, size, 3), classes=10, **options
        ).output

    return Architecture(f"keras_{name.lower()}", make, [(1, size, size, 3)], variants)


ARCHITECTURES = [
    application("MobileNet", "float int8", 64, alpha=0.25),
    application("MobileNetV2", "fp16 uint8", 64, alpha=0.35),
    application("MobileNetV3Small", "float-batch dynq", 64),
    application("EfficientNetB0", "float"),
    application("EfficientNetV2B0", "dynq"),
    application("ResNet50V2", "dynq"),
]
