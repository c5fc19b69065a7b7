"""Follows tensors through an exported `forward()`, and notes what is done with them."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence

from msgspec.structs import replace

from capability.graph.dtypes import FP16_MAX
from lsp_server.lint.reading.facts import Use, UseKind
from lsp_server.lint.reading.installed import LibraryScript
from lsp_server.lint.reading.run import Run, Trace
from lsp_server.lint.reading.torch_calls import entries
from lsp_server.lint.reading.values import (
    INDEX,
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Items,
    Method,
    Name,
    Object,
    Tensor,
    int_of,
    is_none,
    items_of,
    truth,
)
from lsp_server.lint.script import Place

_FP32_MAX = 3.4028234663852886e38
_TENSOR_DTYPE = Method(Tensor(), "dtype")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: These tell about a tensor without reading its values.
_METADATA = _words(
    "size dim ndimension numel nelement stride element_size get_device data_ptr storage_offset type "
    "broadcast_shapes result_type promote_types"
)
_FACTORIES = _words(
    "zeros ones empty full rand randn randint arange linspace eye zeros_like ones_like empty_like full_like "
    "new_zeros new_ones new_empty new_full new_tensor new from_numpy hann_window tensor as_tensor"
)
_BOOLEAN = _words(
    "gt ge lt le eq ne bool isnan isinf isfinite any all logical_and logical_or logical_not logical_xor"
)
_KEEPS_TYPE = _words(
    "view reshape squeeze unsqueeze flatten contiguous clone detach expand expand_as permute transpose"
)
#: What has one of these methods is taken to be a tensor.
_COMMON_METHODS = (
    _BOOLEAN
    | _KEEPS_TYPE
    | _words(
        "item tolist to float half long int cpu type_as sum mean max min sigmoid tanh relu softmax clamp pow "
        "mul add matmul repeat chunk unbind norm"
    )
)
#: These take only a type or a shape from their other argument.
_LIKE_OTHER = _words("to type_as expand_as view_as reshape_as")
_SEVERAL = _words("split chunk unbind topk sort meshgrid tensor_split broadcast_tensors var_mean")
#: Where a fill value is given: by keyword, and by position with the receiver counted.
_FILLS = {
    "masked_fill": (("value", 2),),
    "full": (("fill_value", 1),),
    "full_like": (("fill_value", 1),),
    "new_full": (("fill_value", 2),),
    "fill": (("value", 1),),
    "where": (("input", 1), ("other", 2)),
}
_ROLES = {ast.Add: "operand", ast.Sub: "operand", ast.Mult: "operand", ast.Div: "divisor"}
_LOGICAL = (ast.BitAnd, ast.BitOr, ast.BitXor)
_WIDE_FLOATS = _words("torch.float32 torch.float torch.float64 torch.double torch.bfloat16")
_RECURRENT = _words("torch.nn.GRU torch.nn.LSTM torch.nn.RNN torch.nn.MultiheadAttention")


def note(
    run: Run,
    kind: UseKind,
    place: Place,
    name: str = "",
    number: float = 0.0,
    origin: Place | None = None,
) -> None:
    if run.trace is None or (run.trace.scripted and kind in ("branch", "scalar")):
        return
    inside = place if isinstance(place.script, LibraryScript) else None
    if (shown := (origin or run.frame.origin) if inside else place) is None:
        return
    _record(run.trace, Use(kind, shown, name, number, inside, tuple(run.choices.made)), run.doubt)


def _record(trace: Trace, use: Use, doubt: int) -> None:
    if doubt:
        trace.doubted.append((use, doubt))
    else:
        trace.uses[use] = None


def note_common(trace: Trace, branches: Sequence[slice], doubt: int) -> None:
    """What every side of a condition does is as certain as the code around it. Each is part of `doubted`."""
    sides = [[use for use, depth in trace.doubted[side] if depth == doubt + 1] for side in branches]
    others = [set(side) for side in sides[1:]]
    for use in sides[0] if sides else ():
        if all(use in side for side in others):
            _record(trace, use, doubt)


def note_gap(run: Run, call: CodeCall) -> None:
    if any(map(has_data, call.values)):
        note_unread(run, call)


def note_unread(run: Run, call: CodeCall) -> None:
    place = run.frame.origin or call.head
    if run.trace is not None and not isinstance(place.script, LibraryScript):
        run.trace.gaps[place] = None


def unfollowed(run: Run, call: CodeCall) -> CodeValue:
    note_gap(run, call)
    return some_output(call)


def note_branch(run: Run, condition: CodeValue, node: ast.expr) -> None:
    if isinstance(condition, Tensor) and condition.data and condition.sure:
        note(run, "branch", run.here(node))


def _is_beyond_fp16(value: CodeValue | None) -> bool:
    number = value.value if isinstance(value, Const) else None
    return isinstance(number, int | float) and FP16_MAX < abs(number) < math.inf


def _note_number(run: Run, value: CodeValue | None, role: str) -> None:
    if not (isinstance(value, Const) and value.place and isinstance(value.value, int | float)):
        return
    # A whole number in arithmetic may well meet an integer tensor.
    is_float = isinstance(value.value, float) or (role == "fill" and value.value < 0)
    if is_float and _is_beyond_fp16(value):
        note(run, "large-literal", value.place, role, float(value.value))


def finfo_limit(run: Run, finfo: Object, name: str, node: ast.expr) -> CodeValue:
    dtype = finfo.call.get("type", 0) if finfo.call else None
    if isinstance(dtype, Name):
        wide = dtype.dotted in _WIDE_FLOATS
    else:
        wide = dtype is None or (dtype == _TENSOR_DTYPE and run.trace is not None and not run.trace.half)
    if wide and name in ("min", "max"):
        return Const(-_FP32_MAX if name == "min" else _FP32_MAX, run.here(node))
    return UNKNOWN


def attribute(owner: Tensor, name: str) -> CodeValue:
    if name in ("T", "mT", "data", "values", "indices", "real", "imag"):
        return replace(owner, boolean=False)
    if name == "dtype":
        return _TENSOR_DTYPE
    if name in ("shape", "ndim", "device", "requires_grad") or name.startswith("is_"):
        return UNKNOWN
    return Method(owner, name)


def annotated(value: Tensor, annotation: CodeValue) -> Tensor:
    return replace(value, sure=True) if annotation == Name("torch.Tensor") else value


def has_data(value: CodeValue) -> bool:
    if isinstance(value, Tensor):
        return value.data
    items = items_of(value)
    return items is not None and any(isinstance(item, Tensor) and item.data for item in items.values)


def _index_parts(key: CodeValue) -> tuple[CodeValue, ...]:
    return key.values if isinstance(key, Items) else (key,)


def _is_mask(value: CodeValue) -> bool:
    return isinstance(value, Tensor) and value.boolean and value.data and value.sure


def index(run: Run, owner: Tensor, key: CodeValue, node: ast.Subscript) -> CodeValue:
    if any(map(_is_mask, _index_parts(key))):
        note(run, "mask", run.here(node), "mask-selection")
    return replace(
        owner, sure=owner.sure or isinstance(node.slice, ast.Tuple), data=owner.data or has_data(key)
    )


def assign_index(run: Run, owner: Tensor, key: CodeValue, value: CodeValue, node: ast.Subscript) -> Tensor:
    """Gives what the tensor is afterwards."""
    _note_number(run, value, "fill")
    written = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    parts = list(zip(written, _index_parts(key), strict=False))
    # An index that is not known may be a mask, which exports differently.
    plain = all(isinstance(at, ast.Slice) or isinstance(part, Const) or part is INDEX for at, part in parts)
    sliced = any(isinstance(at, ast.Slice) and (at.lower or at.upper or at.step) for at, _ in parts)
    indexed = any(int_of(part) is not None or part is INDEX for _, part in parts)
    data = owner.data or has_data(value)
    if any(map(_is_mask, _index_parts(key))):
        note(run, "mask", run.here(node), "mask-assignment")
    elif plain and (sliced or indexed) and data and not owner.scalar and (owner.sure or len(written) > 1):
        note(run, "assignment", run.here(node), "slice-assignment" if sliced else "index-assignment")
    return replace(owner, data=data)


def arithmetic(run: Run, operator: ast.operator, left: CodeValue, right: CodeValue) -> CodeValue:
    first = left if isinstance(left, Tensor) else right
    second = right if isinstance(right, Tensor) else left
    assert isinstance(first, Tensor) and isinstance(second, Tensor)
    result = Tensor(
        data=first.data or second.data,
        sure=first.sure or second.sure,
        boolean=type(operator) in _LOGICAL and first.boolean and second.boolean,
        scalar=first.scalar and second.scalar,
    )
    if result.data and not result.scalar and (role := _ROLES.get(type(operator))):
        _note_number(run, right if isinstance(left, Tensor) else left, role)
    return result


def compare(operator: ast.cmpop, left: CodeValue, right: CodeValue) -> CodeValue | None:
    operands = [side for side in (left, right) if isinstance(side, Tensor)]
    if not operands or isinstance(operator, ast.Is | ast.IsNot | ast.In | ast.NotIn):
        return None
    if is_none(left) or is_none(right):
        return UNKNOWN
    return Tensor(
        data=any(operand.data for operand in operands),
        sure=any(operand.sure for operand in operands),
        boolean=True,
        scalar=all(operand.scalar for operand in operands),
    )


def call_method(run: Run, owner: Tensor, name: str, call: CodeCall) -> CodeValue:
    if owner.scalar or not (owner.sure or name in _COMMON_METHODS or f"torch.Tensor.{name}" in entries()):
        return UNKNOWN
    if name in ("item", "tolist"):
        return to_scalar(run, owner, f"{name}()", call)
    if name == "numpy":
        return UNKNOWN
    return call_function(run, f"torch.Tensor.{name}", replace(call, args=[owner, *call.args]))


def to_scalar(run: Run, owner: Tensor, how: str, call: CodeCall) -> CodeValue:
    if not owner.data or not (owner.sure or how in ("item()", "tolist()")):
        return UNKNOWN
    if not owner.scalar:
        note(run, "scalar", call.place, how)
    return Tensor(sure=how != "tolist()", scalar=True)


def call_function(run: Run, dotted: str, call: CodeCall) -> CodeValue:
    """A function of torch's, or a tensor's method with its receiver as the first argument."""
    name = dotted.rpartition(".")[2].removesuffix("_")
    if name in _METADATA or name.startswith(("is_", "get_", "_", "has_")):
        return UNKNOWN
    values = call.values
    data = any(map(has_data, values[:1] if name in _LIKE_OTHER else values))
    for keyword, position in _FILLS.get(name, ()):
        dtype = call.get("dtype")
        if (
            dtype is None
            or dtype == _TENSOR_DTYPE
            or (isinstance(dtype, Name) and dtype.dotted in _WIDE_FLOATS)
        ):
            _note_number(run, call.get(keyword, position), "fill")
    if name == "tensor" and call.args and _is_beyond_fp16(call.args[0]):
        # It is judged where it is used, like the bare number.
        return call.args[0]
    if name in _FACTORIES:
        return Tensor(data=False)
    if not (data or any(isinstance(value, Tensor) for value in values)):
        return UNKNOWN
    if name == "dropout" and truth(call.get("training", 2)) and call.get("p", 1) != Const(0):
        note(run, "training", call.head, "dropout")
    listed = "torch.nonzero" if name == "where" and len(values) == 1 else dotted.removesuffix("_")
    if data and listed in entries():
        note(run, "call", _method_name(call) if dotted.startswith("torch.Tensor.") else call.head, listed)
    if name in _SEVERAL:
        return Tensor(data=data, sure=False)
    first = call.args[0] if call.args else None
    return Tensor(
        data=data,
        boolean=name in _BOOLEAN or (name in _KEEPS_TYPE and isinstance(first, Tensor) and first.boolean),
    )


def _method_name(call: CodeCall) -> Place:
    """Only the name in `a.long().chain.of().cumsum(1)`."""
    head = call.head
    if not isinstance(head.at, ast.Attribute):
        return head
    span = head.span
    return head.to(span._replace(line=span.end_line, column=span.end_column - len(head.at.attr)))


def some_output(call: CodeCall) -> CodeValue:
    """What a layer that cannot be followed gives."""
    return Tensor(sure=False) if any(map(has_data, call.values)) else UNKNOWN


def call_layer(run: Run, layer: Object, call: CodeCall) -> CodeValue:
    """One of `torch.nn`'s layers."""
    data = any(map(has_data, call.values))
    if data and layer.call is not None:
        if layer.kind in entries():
            note(run, "call", layer.call.head, layer.kind, origin=layer.origin)
        name = layer.kind.rpartition(".")[2]
        drops = "Dropout" in name and truth(layer.call.get("p", 0) or Const(0.5))
        if (drops or name.startswith("BatchNorm")) and layer.slots.get("training") == Const(True):
            note(run, "training", layer.call.head, name, origin=layer.origin)
    if layer.kind == "torch.nn.Identity" and call.args:
        return call.args[0]
    if layer.kind in _RECURRENT:
        return Items((Tensor(data=data), Tensor(data=data, sure=False)))
    return Tensor(data=data)
