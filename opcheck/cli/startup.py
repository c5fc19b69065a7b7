"""Savings that are only safe in a process of our own, which runs nobody else's code."""

from __future__ import annotations

import atexit
import gc
import importlib
import os


def tune_for_checking() -> None:
    # A graph is a great many small objects that live to the end, so searching them for cycles is wasted.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # It takes twice as long once msgspec has brought in typing_extensions, which patches `typing`.
    importlib.import_module("numpy")
