"""Narrow, shallow versions of well-known networks, written the way their authors write them."""

from benchmarks.accuracy.torch_models import classifiers, detectors, library, pixels, sequences

ARCHITECTURES = [
    *classifiers.ARCHITECTURES,
    *detectors.ARCHITECTURES,
    *pixels.ARCHITECTURES,
    *sequences.ARCHITECTURES,
    *library.ARCHITECTURES,
]
