"""Savings that are only safe in a process of our own, which runs nobody else's code."""

from __future__ import annotations

import atexit
import gc
import os


def tune_for_checking() -> None:
    # A graph is a great many small objects that live to the end, so searching them for cycles is wasted.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
