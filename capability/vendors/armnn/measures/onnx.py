"""Where Arm NN 20.08's ONNX parser depends on how a model is written, and on a node's neighbours."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Set

from capability.checks.measures import measure, predicate
from capability.checks.measures.singling import all_in_a_file_with
from capability.graph.model import Node, Value
from capability.passes.view import View

_STRUCTURE = "unsupported-structure"
#: What C++'s `stof` reads from the start of a string.
_NUMBER = re.compile(r"\s*[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|nan)", re.IGNORECASE)


def _maker(value: Value, view: View) -> str | None:
    """The operator in the file that writes a constant. None for an initializer."""

    def makers() -> dict[str, str]:
        return {x.name: node.op for x, node in view.graph.producers.items() if x.binding != "runtime"}

    return view.remember("makers-of-constants", makers).get(value.name)


def _fused_bias(node: Node, view: View) -> tuple[Node, Value] | None:
    """The MatMul and the initializer of an Add that becomes part of a fully connected layer."""
    if "MatMul" not in view.lineup.ops:
        return None
    for product, bias in zip(node.inputs, reversed(node.inputs), strict=True):
        matmul = view.producers.get(product) if product else None
        if matmul and matmul.op == "MatMul" and bias and view.is_constant(bias) and not _maker(bias, view):
            return matmul, bias
    return None


@predicate(
    "fused-bias-fits",
    "after a MatMul, of a constant that is no bias",
    rule="unsupported-shape",
    singles_out=all_in_a_file_with("MatMul"),
)
def fused_bias_fits(node: Node, view: View) -> bool | None:
    if (fused := _fused_bias(node, view)) is None:
        return True
    result, shape = fused[0].output(), fused[1].shape
    if result is None or not result.shape or shape is None:
        return None
    return (shape or (1,)) in (result.shape[-1:], (1, result.shape[-1]))


def _layers_added(node: Node, view: View) -> Iterator[tuple[str, bool]]:
    """An Add's operands that get a layer of their own, each with whether it is raised to a higher rank."""
    operands = [value for value in node.inputs if value]
    highest = max([len(value.shape or ()) for value in operands], default=0)
    for value in operands if not _fused_bias(node, view) else ():
        is_raised = value.shape is not None and (len(value.shape) or 1) < highest
        if is_raised or view.is_constant(value):
            yield value.name, is_raised


def _adding_twice(view: View) -> Set[Node]:
    def find() -> Set[Node]:
        added = [(layer, add) for add in view.nodes_of("Add") for layer in _layers_added(add, view)]
        layers = Counter(layer for layer, _ in added)
        constants = (node for node in view.graph.nodes if node.op == "Constant")
        layers.update((value.name, False) for node in constants for value in node.outputs if value)
        return {add for layer, add in added if layers[layer] > 1}

    return view.remember("armnn-adding-twice", find)


@predicate(
    "operands-added-once", "of a tensor that already has a layer", rule=_STRUCTURE, singles_out=_adding_twice
)
def operands_added_once(node: Node, view: View) -> bool:
    return node not in _adding_twice(view)


@predicate("data-has-a-layer", "of an initializer", rule=_STRUCTURE)
def data_has_a_layer(node: Node, view: View) -> bool:
    data = node.input(0)
    return data is None or not view.is_constant(data) or _maker(data, view) == "Constant"


@predicate(
    "reshaped-weights-declared",
    "of reshaped weights with no stated shape",
    rule=_STRUCTURE,
    singles_out=all_in_a_file_with("Reshape"),
)
def reshaped_weights_declared(node: Node, view: View) -> bool:
    weights = (value for value in node.inputs if value and view.is_constant(value))
    return all(value.name in view.graph.declared or _maker(value, view) != "Reshape" for value in weights)


@predicate("reshape-result-readable", "with no stated shape for its result", rule=_STRUCTURE)
def reshape_result_readable(node: Node, view: View) -> bool:
    sizes, result = node.input(1), node.output()
    if not sizes or not result or not view.is_constant(sizes) or _maker(sizes, view):
        return True
    return result.name in view.graph.declared or sizes.name in view.graph.listed_integers


@predicate("stated-size-is-plain", "whose stated output size counts on ceil_mode or dilations")
def stated_size_is_plain(node: Node, view: View) -> bool:
    """Arm NN checks a pool's size in the file against one that is rounded down, with no dilation."""
    data, result = (value.static_shape if value else None for value in (node.input(0), node.output()))
    is_stated = any(value and value.name in view.graph.declared for value in node.outputs[:1])
    if not data or not result or not is_stated or node.attrs.get("auto_pad", "").startswith("SAME"):
        return True
    pads = node.attrs.get("pads") or (0,) * 4
    axes = zip(data[2:], result[2:], _kernel(node), _strides(node), pads, pads[2:], strict=False)
    return len(data) != 4 or all(
        new == (old + before + after - width) // stride + 1 for old, new, width, stride, before, after in axes
    )


@predicate("same-padding-not-negative", "with SAME padding and a stride that skips the end", local=True)
def same_padding_not_negative(node: Node, view: View) -> bool:
    data = node.input(0)
    if not node.attrs.get("auto_pad", "").startswith("SAME") or not data or not data.static_shape:
        return True
    axes = zip(data.static_shape[2:], _kernel(node), _strides(node), strict=False)
    return all((math.ceil(size / stride) - 1) * stride + width >= size for size, width, stride in axes)


def _kernel(node: Node) -> tuple[int, ...]:
    weights = node.input(1)
    return node.attrs.get("kernel_shape") or ((weights and weights.static_shape) or ())[2:]


def _strides(node: Node) -> list[int]:
    return [max(stride, 1) for stride in node.attrs.get("strides") or (1, 1)]


@predicate("depthwise-weights-unshared", "with depthwise weights that another node reads", rule=_STRUCTURE)
def depthwise_weights_unshared(node: Node, view: View) -> bool:
    weights = node.input(1)
    return node.attrs.get("group", 1) == 1 or weights is None or len(view.consumers[weights]) == 1


@measure("clip-bound-names", "with bounds whose names are {}")
def clip_bound_names(node: Node, view: View) -> str:
    """`no numbers`, `other numbers` than the bounds, or `their values`. Both inputs must be listed."""
    named = [(bound, _NUMBER.match(bound.name)) for bound in node.inputs[1:] if bound]
    if len(node.inputs) != 3 or not all(number for _, number in named):
        return "no numbers"
    is_right = all(
        number and bound.array is not None and (bound.array == bound.array.dtype.type(number[0])).all()
        for bound, number in named
        if bound.dtype == "float32"
    )
    return "their values" if is_right else "other numbers"
