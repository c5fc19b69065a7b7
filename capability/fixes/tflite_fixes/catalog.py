"""The TFLite fixes, in the order that they are tried."""

from __future__ import annotations

from typing import Literal

from capability.fixes.interface import Fix, Tolerance
from capability.fixes.tflite_fixes import (
    activations,
    arithmetic,
    convolutions,
    indexing,
    matmul,
    shapes,
    upsampling,
    versions,
    weights,
)
from capability.fixes.tflite_fixes.converter_settings import advice
from capability.fixes.tflite_fixes.replacing import Replacement

__all__ = ["FIXES", "advice"]


def _fix(
    name: str,
    title: str,
    replacement: Replacement,
    kind: Literal["exact", "approximate"] = "exact",
    tolerance: Tolerance | None = None,
) -> Fix:
    return Fix(name, kind, title, replacement.propose, replacement.rewrite, tolerance)


FIXES = (
    Fix("static-shapes", "exact", "fixed dimensions", shapes.propose, shapes.fix_dimensions),
    Fix(
        "recompute-versions", "exact", "the versions that the nodes need", versions.propose, versions.rewrite
    ),
    Fix("dequantize-weights", "exact", "float32 weights", weights.propose_folding, weights.fold_dequantize),
    _fix(
        "dequantize-dynamic-range",
        "float32 weights, and activations no longer rounded",
        Replacement(weights.is_dynamic_range_node, weights.dequantize_dynamic_range, "given float32 weights"),
        "approximate",
        # What goes is the rounding of each layer's input to 8 bits, which adds up over the layers.
        Tolerance(of_peak=0.03),
    ),
    _fix(
        "split-activation",
        "the activation as a node of its own",
        Replacement(
            activations.has_fused_activation, activations.split_activation, "freed of a fused activation"
        ),
    ),
    _fix(
        "split-bias",
        "the bias as an ADD",
        Replacement(
            convolutions.has_transposed_bias, convolutions.split_bias, "followed by an ADD of the bias"
        ),
    ),
    _fix(
        "split-grouped-conv",
        "one convolution for each group",
        Replacement(convolutions.is_grouped, convolutions.split_groups, "split into groups"),
    ),
    _fix(
        "batch-matmul-to-fully-connected",
        "FULLY_CONNECTED",
        Replacement(matmul.is_batch_matmul, matmul.to_fully_connected, "replaced by FULLY_CONNECTED"),
    ),
    _fix(
        "batch-matmul-to-sum",
        "MUL + SUM, which needs more memory",
        Replacement(matmul.is_batch_matmul, matmul.to_sum, "replaced by MUL and SUM", costly=True),
    ),
    _fix(
        "flatten-fully-connected",
        "two dimensions and a bias",
        Replacement(
            matmul.is_unusual_fully_connected,
            matmul.to_plain_fully_connected,
            "given two dimensions and a bias",
        ),
    ),
    _fix(
        "tile-to-resize",
        "RESIZE_NEAREST_NEIGHBOR",
        Replacement(
            upsampling.is_link,
            upsampling.to_resize,
            "replaced by RESIZE_NEAREST_NEIGHBOR",
            upsampling.chain_of,
        ),
    ),
    _fix(
        "normalize-axes",
        "axes counted from the start, in a list",
        Replacement(indexing.has_unusual_axis, indexing.normalize_axes, "given plain axes"),
    ),
    _fix("plain-slice", "SLICE", Replacement(indexing.is_slicing, indexing.to_slice, "replaced by SLICE")),
    _fix(
        "swap-select",
        "the other of SELECT and SELECT_V2",
        Replacement(indexing.is_select, indexing.swap_select, "replaced by the other SELECT"),
    ),
    _fix(
        "decompose",
        "simpler arithmetic",
        Replacement(arithmetic.is_composite, arithmetic.spell_out, "spelled with simpler operators"),
    ),
    _fix(
        "approximate-gelu",
        "a polynomial and LOGISTIC, within 3e-5",
        Replacement(arithmetic.is_erf_gelu, arithmetic.spell_out, "approximated with LOGISTIC"),
        "approximate",
    ),
)
