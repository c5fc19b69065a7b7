"""Linear and cubic Resize as two products with constant matrices.

Each output row is a weighted sum of input rows, and likewise each column:

    y = A x Bᵀ

This also covers what older opsets cannot say, such as antialiasing.

Conditions: only the last two axes are resized, between fixed sizes, with no region of interest.
"""

from __future__ import annotations

import math

import numpy as np

from capability.fixes.interface import Refusal
from capability.fixes.onnx_fixes import protos, values
from capability.fixes.onnx_fixes.builder import Builder, Outcome, rank_of, result_of, static_dim, tensor_at
from capability.graph import dtypes
from capability.graph.model import Node


def to_matmul(node: Node, b: Builder) -> Outcome:
    x, y = tensor_at(node, 0), result_of(node)
    rank = rank_of(x)
    if node.attrs["mode"] == "nearest" or x.dtype not in dtypes.FLOATS or node.version < 11:
        raise Refusal("it does not interpolate floats")
    if node.attrs.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise Refusal("it keeps the aspect ratio")
    if rank < 2 or not x.shape or not y.shape or x.shape[:-2] != y.shape[:-2]:
        raise Refusal("it may resize more than the last two axes")
    scales = {}
    if (given := node.input(2)) and values.size(given) != 0:
        axes = [axis % rank for axis in node.attrs.get("axes", range(rank))]
        scales = dict(zip(axes, b.contents(given, "scales").tolist(), strict=True))
    rows, columns = (
        _weights(node, static_dim(x, axis), static_dim(y, axis), scales.get(axis)).astype(
            protos.numpy_type(x.dtype)
        )
        for axis in (rank - 2, rank - 1)
    )
    # With the constant on the right both times, which is where devices want it.
    swap = [*range(rank - 2), rank - 1, rank - 2]
    return b.transpose(b.op("MatMul", b.transpose(b.op("MatMul", x, columns.T), swap), rows.T), swap)


def _centres(mode: str, old: int, new: int, scale: float) -> values.Array:
    """Where each output pixel lies among the input's."""
    pixels = np.arange(new, dtype=np.float64)
    if mode == "asymmetric":
        return pixels / scale
    if mode == "align_corners" or (mode == "pytorch_half_pixel" and new == 1):
        return pixels * (old - 1) / max(new - 1, 1)
    if mode not in ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric"):
        raise Refusal(f"it uses {mode}")
    shift = (old - new / scale) / 2 if mode == "half_pixel_symmetric" else 0
    return (pixels + 0.5) / scale - 0.5 + shift


def _weights(node: Node, old: int, new: int, scale: float | None) -> values.Array:
    """[new, old]"""
    if old * new > values.BUDGET:
        raise Refusal("its matrices would be too large")
    scale = scale or new / old
    centres = _centres(node.attrs["coordinate_transformation_mode"], old, new, scale)
    # Antialiasing widens the kernel by as much as the image shrinks.
    narrowing = min(scale, 1.0) if node.attrs.get("antialias") else 1.0
    reach = math.ceil(2 / narrowing)
    taps = np.floor(centres).astype(np.int64)[:, None] + np.arange(-reach, reach + 2)
    d = np.abs(taps - centres[:, None]) * narrowing
    if node.attrs["mode"] == "linear":
        weights = np.maximum(1 - d, 0)
    else:
        a = node.attrs["cubic_coeff_a"]
        weights = np.where(
            d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4) * (d < 2)
        )
    if node.attrs["exclude_outside"]:
        weights = weights * ((taps >= 0) & (taps < old))
    matrix = np.zeros((new, old))
    np.add.at(
        matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), weights / weights.sum(1, keepdims=True)
    )
    return matrix
