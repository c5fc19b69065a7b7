"""Rockchip's RKNN-Toolkit2, building for a chip. The device is its `target_platform`."""

from __future__ import annotations

import ctypes
import gc
import multiprocessing
import os
import signal
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnx
from rknn.api import RKNN  # type: ignore[import-not-found]

from capability.toolchains.adapter import Loaded
from capability.vendors.rockchip.board import without_kernel
from capability.vendors.rockchip.build_log import parse_build_log

if TYPE_CHECKING:
    from capability.toolchains.adapter import Inputs

# `load` forks for itself, so as to read the log of a build that crashed.
FORKS = False
INTEGER_ONLY = ("rv1106",)
_SMALLEST = """
    <ir_version: 8, opset_import: ["": 17]>
    smallest (float[1, 4, 8, 8] x) => (float[1, 4, 8, 8] y) { y = Relu(x) }
"""


def start(device: str) -> str:
    # The first build in a process takes four times as long as a small model needs.
    onnx.save(onnx.parser.parse_model(_SMALLEST), "smallest.onnx")
    build("smallest.onnx", device)
    gc.freeze()
    return f"RKNN-Toolkit2 {version('rknn-toolkit2')}"


def load(path: str, device: str, inputs: Inputs) -> Loaded:
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        child = multiprocessing.get_context("fork").Process(target=_build_in, args=(folder, path, device))
        child.start()
        child.join()
        text = Path(folder, "log").read_text(errors="replace")
    log, status = parse_build_log(text), child.exitcode or 0
    reason = "\n".join(log.complaints)
    if status < 0:
        raise RuntimeError(f"crashed ({signal.Signals(-status).name}): {reason}")
    if status or not log.layers:
        raise RuntimeError(reason or "the toolkit built no model")
    if missing := without_kernel(log.on_cpu, device):
        raise RuntimeError(f"left to the CPU, where RKNN's runtime lists no kernel: {', '.join(missing)}")
    return Loaded(cpu_ops=log.on_cpu or None, figures=log.figures)


def _build_in(folder: str, path: str, device: str) -> None:
    """The toolkit leaves copies of the model in the working folder and the temporary one."""
    os.chdir(folder)
    tempfile.tempdir = folder
    log = os.open("log", os.O_WRONLY | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)
    built = build(path, device)
    ctypes.CDLL(None).fflush(None)
    sys.exit(not built)


def build(path: str, device: str) -> bool:
    """In fp16, or with the model's own scales. Where the chip has no floats, the toolkit quantizes it."""
    # The toolkit tries the model on random inputs.
    np.random.seed(0)
    toolkit = RKNN(verbose=True)
    if toolkit.config(target_platform=device) or toolkit.load_onnx(path):
        return False
    dataset = _calibration(path) if device in INTEGER_ONLY else None
    return not toolkit.build(do_quantization=dataset is not None, dataset=dataset)


def _calibration(path: str) -> str | None:
    """A list with one made-up sample, which gives every tensor a scale. None if the model has its own."""
    graph = onnx.load(path, load_external_data=False).graph
    if any(node.op_type in ("QuantizeLinear", "DequantizeLinear") for node in graph.node):
        return None
    # The toolkit drops the inputs that nothing reads.
    fed = {name for node in graph.node for name in node.input} - {tensor.name for tensor in graph.initializer}
    tensors = [value.type.tensor_type for value in graph.input if value.name in fed]
    for index, tensor in enumerate(tensors):
        sample = np.random.uniform(0.1, 0.9, [dim.dim_value for dim in tensor.shape.dim])
        np.save(f"{index}.npy", sample.astype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)))
    Path("samples.txt").write_text(" ".join(f"{index}.npy" for index in range(len(tensors))))
    return "samples.txt"
