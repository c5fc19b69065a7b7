"""What ESP-DL 3.3.9 would refuse in an exported model. ESP-PPQ checks none of it.

The loader runs only on a chip, so this is read from its source: `esp-dl/dl/module/include` and
`esp-dl/dl/base` of espressif/esp-dl at 12c0616d. It runs in the toolchain's environment.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import Any

VERSION = "3.3.9"

_REDUCTIONS = frozenset(
    f"Reduce{kind}" for kind in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split()
)
_BROADCASTING = frozenset("Add Div Equal Greater GreaterOrEqual Less LessOrEqual Mod Mul Pow Sub".split())
_WINDOWS = frozenset({"AveragePool", "Conv", "MaxPool"})
_IMAGES = _WINDOWS | {"GlobalAveragePool", "Resize"}
MODULES = (_REDUCTIONS | _BROADCASTING | _IMAGES).union(
    "Clip Elu Exp Gelu HardSigmoid HardSwish LeakyRelu Log LUT Neg PRelu Relu Sigmoid".split(),
    "Sqrt Swish Tanh".split(),
    "Concat DepthToSpace Flatten Gather Identity InsertZeros Pad Reshape ReverseSequence ScatterND".split(),
    "Slice SpaceToDepth Split Squeeze StreamingCache Transpose Unsqueeze".split(),
    "Gemm GRU LayerNormalization LogSoftmax LpNormalization LSTM MatMul RMSNormalization Softmax".split(),
    "DequantizeLinear QuantizeLinear RequantizeLinear".split(),
)
#: The inputs that a module reads once, as it is made.
_STORED = {
    **dict.fromkeys(_REDUCTIONS, (1,)),
    **dict.fromkeys("Conv Gather Gemm Pad PRelu Reshape Split Squeeze Unsqueeze".split(), (1,)),
    "Resize": (2, 3),
    "Slice": (1, 2, 3, 4),
}


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    """Images have their channels last, and filters their height and width first."""
    is_stored: bool = False


@dataclass(frozen=True)
class Operation:
    op: str
    name: str
    attrs: Mapping[str, Any]
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor | None]

    def shape(self, position: int) -> tuple[int, ...]:
        tensor = self.inputs[position] if position < len(self.inputs) else None
        return tensor.shape if tensor else ()


def refusals(operations: Sequence[Operation]) -> list[str]:
    """A line for each operator and reason, which names the first such node."""
    found: dict[tuple[str, str], str] = {}
    for operation in operations:
        if reason := next(_reasons(operation), None):
            found.setdefault((operation.op, reason), operation.name)
    return [f"ESP-DL cannot run {op} '{name}': {reason}" for (op, reason), name in found.items()]


def broadcast_axes(first: Sequence[object], second: Sequence[object]) -> int:
    """How many axes are left once neighbours that broadcast in the same way are joined."""
    pairs = zip_longest(reversed(first), reversed(second), fillvalue=1)
    return len(list(groupby((a == 1, b == 1) for a, b in pairs if (a, b) != (1, 1))))


def splits_evenly_by_count(size: int, count: int) -> bool:
    """The module takes `num_outputs` for the size of a piece, which is right only where the two are equal."""
    return -(-size // count) == count


def _reasons(operation: Operation) -> Iterator[str]:
    op, attrs, rank = operation.op, operation.attrs, len(operation.shape(0))
    if op not in MODULES:
        yield "no module is registered for it"
    for position, tensor in enumerate(operation.inputs):
        if tensor and not tensor.is_stored and position in _STORED.get(op, ()):
            yield f"input {position} must be constant"
    if any(x and not x.is_stored and 0 in x.shape for x in (*operation.inputs, *operation.outputs)):
        yield "a tensor is empty"
    if op in _IMAGES and rank not in (3, 4):
        yield "its input must have rank 3 or 4"
    if op in _WINDOWS:
        yield from _window_reasons(operation)
    if op in _BROADCASTING and broadcast_axes(operation.shape(0), operation.shape(1)) > 4:
        yield "its broadcast has a rank above 4"
    if op == "MatMul" and 1 not in (ranks := (rank, len(operation.shape(1)))) and max(ranks) > 4:
        yield "an input has a rank above 4"
    if op == "Concat" and len(operation.inputs) < 2:
        yield "it needs two inputs or more"
    if op == "Gemm" and attrs.get("transA"):
        yield "the attribute transA must be 0"
    if op == "GRU" and not attrs.get("linear_before_reset"):
        yield "the attribute linear_before_reset must be 1"
    if op == "LSTM" and attrs.get("input_forget"):
        yield "the attribute input_forget must be 0"
    if op == "Pad" and attrs.get("mode") not in ("constant", "edge", "reflect"):
        yield "the attribute mode must be stated as constant, edge or reflect"
    if op == "PRelu" and "lut" not in attrs and len(operation.shape(1)) != 3:
        yield "its slopes must have rank 3"
    if op == "Resize" and attrs.get("mode") == "cubic":
        yield "the attribute mode must be nearest or linear"
    if op == "Split" and not operation.shape(1):
        count = attrs.get("num_outputs")
        if not count or not splits_evenly_by_count(operation.shape(0)[attrs.get("axis", 0)], count):
            yield "it needs the sizes of its pieces as an input"


def _window_reasons(operation: Operation) -> Iterator[str]:
    """The module works out its output's shape anew, from fewer attributes than ONNX has."""
    attrs, result = operation.attrs, operation.outputs[0]
    batch, *sizes, channels = operation.shape(0)
    is_conv = operation.op == "Conv"
    for name in ("strides", "dilations") if is_conv else ("strides",):
        if name not in attrs:
            yield f"the attribute {name} must be stated"
            return
    kernel = operation.shape(1) if is_conv else attrs["kernel_shape"]
    dilations = attrs["dilations"] if is_conv else (1, 1)
    pads = attrs.get("pads") or (0, 0, 0, 0)
    axes = zip(sizes, kernel, attrs["strides"], dilations, pads, pads[len(sizes) :], strict=False)
    steps = [
        (size + before + after - step * (width - 1) - 1) // stride + 1
        for size, width, stride, step, before, after in axes
    ]
    if is_conv and attrs.get("group", 1) not in (1, channels):
        yield "the attribute group must be 1 or the number of channels"
    filters = kernel[-1] if is_conv and attrs.get("group", 1) == 1 else channels
    if result and result.shape != (batch, *steps, filters):
        yield "it would give its output another shape than the model has"
