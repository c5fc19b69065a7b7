"""GridSample as Gather and arithmetic, AffineGrid as MatMul, and Col2Im as ConvTranspose.

GridSample: the grid becomes pixel coordinates; the image becomes a table with a row for each pixel, from
which the nearest pixel, or the four around the point, are gathered and weighted. For zero padding, a pixel
outside the image has the weight 0. For border padding, the coordinates are clipped.

AffineGrid multiplies a constant table of the points (x, y, 1) by the transposed matrix.

Col2Im adds each column into the image where its block lies, which is a depthwise ConvTranspose whose kernels
each hold a single 1.

Conditions: images are two-dimensional with fixed sizes. GridSample is linear or nearest, with zero or border
padding, and has a fixed batch.
"""

from __future__ import annotations

import itertools
import math

import numpy as np

from capability.fixes.interface import Refusal
from capability.fixes.onnx_fixes import protos, values
from capability.fixes.onnx_fixes.builder import Builder, Outcome, rank_of, scalar, static_dim, tensor_at
from capability.graph.model import Node, Value


def grid_sample(node: Node, b: Builder) -> Outcome:
    image, grid = tensor_at(node, 0), tensor_at(node, 1)
    if rank_of(image) != 4:
        raise Refusal("it samples a volume")
    if "cubic" in node.attrs["mode"] or node.attrs["padding_mode"] == "reflection":
        raise Refusal("it is cubic, or pads by reflection")
    batch, channels, height, width = (static_dim(image, axis) for axis in range(4))
    table = b.reshape(b.transpose(image, [0, 2, 3, 1]), [batch * height * width, channels])
    first_rows = np.arange(batch, dtype=np.int64).reshape(batch, 1, 1) * height * width
    total = None
    taps = _taps(node, b, grid, 0, width), _taps(node, b, grid, 1, height)
    for (column, across), (row, down) in itertools.product(*taps):
        index = b.op("Add", b.op("Add", b.op("Mul", row, np.array(width, np.int64)), column), first_rows)
        weight = b.cast(b.op("Mul", across, down), grid.dtype, image.dtype)
        part = b.op("Mul", b.op("Gather", table, index), weight)
        total = part if total is None else b.op("Add", total, part)
    assert total is not None
    return b.transpose(total, [0, 3, 1, 2])


def _taps(node: Node, b: Builder, grid: Value, component: int, size: int) -> list[tuple[str, str]]:
    """Along one axis: each pixel that is read, as indices [N, H, W], with its weights [N, H, W, 1]."""
    zero, one, last = scalar(0, grid), scalar(1, grid), scalar(size - 1, grid)
    stretch = (size - 1) / 2 if node.attrs["align_corners"] else size / 2
    along = b.slice(grid, 3, component, component + 1)
    point = b.op("Add", b.op("Mul", along, scalar(stretch, grid)), scalar((size - 1) / 2, grid))
    if node.attrs["padding_mode"] == "border":
        point = b.op("Clip", point, zero, last)
    if node.attrs["mode"] == "nearest":
        pixels = [(b.op("Round", point), b.name(one))]
    else:
        low = b.op("Floor", point)
        fraction = b.op("Sub", point, low)
        pixels = [(low, b.op("Sub", one, fraction)), (b.op("Add", low, one), fraction)]
    taps = []
    for pixel, weight in pixels:
        inside = b.op("Clip", pixel, zero, last)
        index = b.with_axes("Squeeze", b.cast(inside, grid.dtype, "int64"), [3])
        taps.append((index, b.op("Mul", weight, b.cast(b.op("Equal", inside, pixel), "bool", grid.dtype))))
    return taps


def affine_grid(node: Node, b: Builder) -> Outcome:
    theta = tensor_at(node, 0)
    batch, _, *extent = b.numbers(tensor_at(node, 1), "size")
    if math.prod(extent) * (len(extent) + 1) > values.BUDGET:
        raise Refusal("its grid is too large to store")
    axes = [
        np.linspace(-1, 1, size) * (1 if node.attrs["align_corners"] else 1 - 1 / size) for size in extent
    ]
    points = np.stack([*np.meshgrid(*axes, indexing="ij")[::-1], np.ones(extent)], -1)
    base = points.reshape(1, -1, len(extent) + 1).astype(protos.numpy_type(theta.dtype))
    return b.reshape(b.op("MatMul", base, b.transpose(theta, [0, 2, 1])), [batch, *extent, len(extent)])


def col2im(node: Node, b: Builder) -> Outcome:
    columns = tensor_at(node, 0)
    image, block = b.numbers(tensor_at(node, 1), "image_shape"), b.numbers(tensor_at(node, 2), "block_shape")
    rank, area = len(image), math.prod(block)
    pads = node.attrs.get("pads") or [0] * 2 * rank
    strides, dilations = (node.attrs.get(name) or [1] * rank for name in ("strides", "dilations"))
    room = [image[i] + pads[i] + pads[rank + i] - dilations[i] * (block[i] - 1) - 1 for i in range(rank)]
    channels = static_dim(columns, 1) // area
    blocks = [free // stride + 1 for free, stride in zip(room, strides, strict=True)]
    kernels = np.tile(np.eye(area, dtype=protos.numpy_type(columns.dtype)), (channels, 1))
    return b.op(
        "ConvTranspose",
        b.reshape(columns, [*b.sizes(columns)[:2], *blocks]),
        kernels.reshape(channels * area, 1, *block),
        group=channels,
        kernel_shape=block,
        strides=strides,
        dilations=dilations,
        pads=pads,
        output_padding=[free % stride for free, stride in zip(room, strides, strict=True)],
    )
