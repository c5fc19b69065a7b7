"""The browser's limits on size, and what the smaller of the package's builds leaves out."""

from __future__ import annotations

import math

from capability.checks.lookalikes import families
from capability.checks.measures import measure, predicate
from capability.graph.dtypes import BITS
from capability.graph.model import Node
from capability.passes.rewiring import only_consumer
from capability.passes.view import View

_MOVING = ("MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
#: The optimizer moves this Transpose on, and the added conversions cancel.
_TO_CHANNELS_FIRST = (0, 3, 1, 2)


@measure("file-size", "with {} bytes in the model's own file", rule="unsupported-shape")
def file_size(node: Node, view: View) -> int:
    return view.graph.source.size


@measure("largest-tensor-mib", "with a tensor of {} MiB", rule="unsupported-shape", local=True)
def largest_tensor_mib(node: Node, view: View) -> int:
    """Of those whose size is known, rounded up."""
    values = (value for value in (*node.inputs, *node.outputs) if value)
    bits = (math.prod(value.static_shape or ()) * BITS.get(value.dtype or "", 0) for value in values)
    return math.ceil(max(bits, default=0) / 2**23)


@predicate(
    "fits-reduced-web-build", "with a type or an operator that one build lacks", rule="unsupported-dtype"
)
def fits_reduced_web_build(node: Node, view: View) -> bool:
    """Of the model as a whole."""
    nodes = [family.nodes[0] for family in families(view)]
    dtypes = {value.dtype for each in nodes for value in (*each.inputs, *each.outputs) if value}
    return all(each.domain != "ai.onnx.ml" for each in nodes) and not any(
        dtype in ("float64", "int16", "uint16", "string", "optional")
        or dtype.startswith(("float4", "float8"))
        for dtype in filter(None, dtypes)
    )


@predicate("not-requantized", "before a node that only moves its data", rule="unsupported-structure")
def not_requantized(node: Node, view: View) -> bool:
    """The optimizer repeats a DequantizeLinear after such a node, behind a QuantizeLinear of its own."""
    codes, result = node.input(0), node.output()
    if not codes or not result or view.is_constant(codes) or not _is_per_tensor(node):
        return True
    return not any(
        reader.op in _MOVING and reader.attrs.get("perm") != _TO_CHANNELS_FIRST
        for reader in view.consumers.get(result, ())
        if not only_consumer(view, reader.output(), "QuantizeLinear")
    )


@predicate(
    "dequantized-by-own-shader",
    "of a vector whose length is no multiple of 4",
    rule="unsupported-quantization",
)
def dequantized_by_own_shader(node: Node, view: View) -> bool:
    """The shader for four codes at a time is cached under the same key as that for a vector's single ones."""
    codes = node.input(0)
    if not codes or codes.rank != 1 or _takes_fours(node) is not False:
        return True
    keys = view.remember(
        "dequantized-in-fours",
        lambda: {_shader_key(each) for each in view.nodes_of(node.op) if _takes_fours(each)},
    )
    return _shader_key(node) not in keys


def _is_per_tensor(conversion: Node) -> bool:
    scale = conversion.input(1)
    return scale is not None and scale.static_shape in ((), (1,))


def _takes_fours(dequantize: Node) -> bool | None:
    """None where the question does not arise, or the size is not known."""
    codes = dequantize.input(0)
    if not codes or codes.dtype not in ("int8", "uint8") or codes.static_shape is None:
        return None
    return math.prod(codes.static_shape) % 4 == 0 if _is_per_tensor(dequantize) else None


def _shader_key(dequantize: Node) -> tuple[str | None, ...]:
    return tuple(value.dtype for value in dequantize.inputs if value)


@predicate(
    "channels-not-read-in-threes",
    "with input channels in threes but not in fours",
    rule="unsupported-shape",
    local=True,
)
def channels_not_read_in_threes(node: Node, view: View) -> bool:
    """The shader that reads three channels at a time finds only the first three."""
    data, weights = node.input(0), node.input(1)
    if not data or not weights or not weights.static_shape or weights.rank not in (3, 4):
        return True
    filters, channels, *window = weights.static_shape
    if node.attrs.get("group", 1) > 1 or filters % 4 or channels % 3 or channels % 4 == 0 or channels == 3:
        return True
    # These two are computed as a plain product.
    is_pointwise = set(window) == set(node.attrs.get("strides") or (1,)) == {1}
    covers_input = (data.shape or ())[2:] == tuple(window)
    return (is_pointwise or covers_input) and not any((node.attrs.get("pads") or ())[: len(window)])
