"""Savings that are only safe in a process of our own, which runs nobody else's code."""

from __future__ import annotations

import atexit
import gc
import importlib
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any


def tune_for_checking() -> None:
    # A graph is a great many small objects that live to the end, so searching them for cycles is wasted.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _import_onnx_piecemeal()


def _import_onnx_piecemeal() -> None:
    """Makes `import onnx` load each of its parts when that is first used.

    Checking needs onnx's message classes, schemas and inference. The rest pulls in ml_dtypes, which takes
    longer to import than all of a usual check. Any name that is not one of the parts loads the whole package.
    """
    spec = None if "onnx" in sys.modules else importlib.util.find_spec("onnx")
    if spec is None or spec.loader is None:
        return
    package, loader = importlib.util.module_from_spec(spec), spec.loader

    def load_whole() -> None:
        if vars(package).pop("__getattr__", None):
            loader.exec_module(package)

    def deferred(name: str) -> ModuleType:
        def attribute(wanted: str) -> Any:
            load_whole()
            return getattr(importlib.import_module(f"onnx.{name}"), wanted)

        stand_in = ModuleType(f"onnx.{name}")
        stand_in.__getattr__ = attribute  # type: ignore[method-assign]
        return stand_in

    def part(name: str) -> Any:
        if name in ("defs", "checker", "shape_inference"):
            return importlib.import_module(f"onnx.{name}")
        if name in ("helper", "numpy_helper"):
            return deferred(name)
        if name.startswith("_"):
            raise AttributeError(name)
        if name[0].isupper() and hasattr(messages := importlib.import_module("onnx.onnx_pb"), name):
            setattr(package, name, getattr(messages, name))
        else:
            load_whole()
        return getattr(package, name)

    package.__getattr__ = part  # type: ignore[method-assign]
    sys.modules["onnx"] = package
