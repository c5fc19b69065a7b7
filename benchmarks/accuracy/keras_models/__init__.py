"""Narrow, shallow versions of well-known networks. Each is a function from Keras inputs to outputs."""

from benchmarks.accuracy.keras_models import applications, classifiers, pixels, sequences

ARCHITECTURES = [
    *classifiers.ARCHITECTURES,
    *pixels.ARCHITECTURES,
    *sequences.ARCHITECTURES,
    *applications.ARCHITECTURES,
]
