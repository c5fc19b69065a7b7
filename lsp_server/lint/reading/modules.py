"""Instances of the user's classes, and what `torch.nn.Module` does for them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from lsp_server.lint.reading import constants, tensors
from lsp_server.lint.reading.facts import Use
from lsp_server.lint.reading.tensors import some_output
from lsp_server.lint.reading.values import (
    ITEMS,
    UNKNOWN,
    Call,
    Const,
    Function,
    Items,
    Method,
    Name,
    Object,
    Tensor,
    Value,
    entries_of,
    is_none,
    items_of,
    reachable,
    truth,
)

if TYPE_CHECKING:
    from lsp_server.lint.reading.interpreter import Interpreter

_CONTAINERS = ("torch.nn.Sequential", "torch.nn.ModuleList")
_HALF = ("half",)
_RETURN_SELF = {
    "to",
    "cpu",
    "cuda",
    "float",
    "double",
    "half",
    "bfloat16",
    "type",
    "requires_grad_",
    "eval",
    "train",
}
_CHANGE_NOTHING = {
    *("load_state_dict", "state_dict", "parameters", "named_parameters", "buffers", "zero_grad"),
    *("register_buffer", "register_parameter", "__init__"),
}


def is_module(value: Value) -> bool:
    return isinstance(value, Object) and value.is_module and value.kind != "class"


def construct(run: Interpreter, cls: Object, call: Call) -> Value:
    instance = run.heap.new("instance", call, (cls,))
    instance.inherited, instance.is_module = (cls, *cls.inherited), cls.is_module
    if is_module(instance):
        instance.slots["training"] = Const(True)
    initializer = run.member(instance, "__init__")
    if isinstance(initializer, Function):
        run.apply(Method(instance, initializer), call)
    elif is_module(instance):
        call_method(run, instance, "__init__", call)
    elif call.values or call.more_args or call.more_kwargs or cls.parents:
        # A dataclass, or a library's base class: the arguments may override the class's own attributes.
        run.lose_track(call)
        run.heap.escape(instance)
    return instance


def construct_layer(run: Interpreter, kind: str, call: Call) -> Value:
    if kind == "torch.nn.Parameter":
        return Tensor(data=False)
    layer = run.heap.new(kind, call)
    layer.is_module, layer.slots["training"] = True, Const(True)
    if kind in _CONTAINERS:
        layer.slots[ITEMS] = _children(kind, call)
    return layer


def _children(kind: str, call: Call) -> Items:
    if kind == "torch.nn.ModuleList" and call.args:
        return items_of(call.args[0]) or Items((), complete=False)
    if call.args and isinstance(named := call.args[0], Object) and named.kind == "dict":
        return constants.dict_view(named, "values")
    return Items(tuple(call.args), not call.more_args)


def call_method(run: Interpreter, module: Object, name: str, call: Call) -> Value:
    """A method that a module inherits from torch, or a layer that was attached out of sight."""
    if name == "__init__" and Name("torch.nn.Sequential") in module.inherited:
        run.heap.write(module, ITEMS, _children("torch.nn.Sequential", call))
    if name in ("eval", "train"):
        mode = False if name == "eval" else truth(call.get("mode", 0) or Const(True))
        for part in list(reachable(module)):
            if "training" in part.slots:
                run.heap.write(part, "training", UNKNOWN if mode is None else Const(mode))
    if name in ("half", "bfloat16") or (
        name in ("to", "type") and any(isinstance(v, Name) for v in call.values)
    ):
        run.heap.write(module, _HALF, Const(True))
    if name in _RETURN_SELF:
        return module
    if name in ("append", "extend", "add_module") and module.items is not None:
        return constants.call_on_list(run, module, name, call)
    if name == "forward":
        return _call_library_layer(run, module, call)
    if name not in _CHANGE_NOTHING and run.trace is None:
        run.heap.escape(module)
    return UNKNOWN if name in _CHANGE_NOTHING else some_output(call)


def call_object(run: Interpreter, callee: Object, call: Call) -> Value:
    if callee.kind.startswith("keras.layers."):
        return run.heap.new("keras tensor", call, (callee,))
    if not is_module(callee):
        return run.lose_track(call)
    if run.trace is None:
        return Tensor(data=False, sure=False)
    forward = run.member(callee, "forward")
    if forward is None:
        return _call_library_layer(run, callee, call)
    return run.apply(Method(callee, forward), call) if isinstance(forward, Function) else some_output(call)


def _call_library_layer(run: Interpreter, layer: Object, call: Call) -> Value:
    if layer.items is None:
        return some_output(call) if layer.kind == "instance" else tensors.call_layer(run, layer, call)
    value = call.args[0] if call.args else UNKNOWN
    for child in layer.items.values:
        step = replace(call, args=[value])
        value = call_object(run, child, step) if isinstance(child, Object) else some_output(step)
    return value


def forward_parameters(run: Interpreter, model: Value) -> tuple[str, ...]:
    forward = run.member(model, "forward")
    return (
        tuple(parameter.arg for parameter in forward.node.args.args[1:])
        if isinstance(forward, Function)
        else ()
    )


def trace(
    run: Interpreter,
    model: Value,
    inputs: Value | None,
    keywords: Value | None,
    at: Call,
    training: bool | None,
) -> tuple[Use, ...]:
    """Reads `forward()` as an exporter would run it. `training` is the mode that the exporter forces."""
    if run.trace is not None or not (isinstance(model, Object) and is_module(model)):
        return ()
    call = Call(
        at.place, at.statement, kwargs={str(k): _as_input(run, v) for k, v in entries_of(keywords).items()}
    )
    call.more_kwargs = not is_none(keywords) and (not isinstance(keywords, Object) or keywords.is_open)
    if isinstance(inputs, Items) and inputs.complete:
        call.args = [_as_input(run, value) for value in inputs.values]
        last = inputs.values[-1] if inputs.values else None
        if isinstance(last, Object) and last.kind == "dict":
            call.args.pop()
            call.kwargs.update((str(key), _as_input(run, value)) for key, value in entries_of(last).items())
    elif not is_none(inputs):
        call.args = [Tensor(sure=isinstance(inputs, Tensor) and inputs.sure)]
        call.more_args = not isinstance(inputs, Tensor)
    outer = run.doubt, run.calls
    run.trace = recording = tensors.Trace(training, half=_HALF in model.slots)
    run.doubt, run.calls = 0, type(run.calls)()
    run.heap.begin()
    call_object(run, model, call)
    run.heap.undo()
    run.trace = None
    run.doubt, run.calls = outer
    return tuple(recording.uses)


def _as_input(run: Interpreter, value: Value) -> Value:
    if isinstance(value, Const):
        return value
    if (items := items_of(value)) is not None and items.values:
        return run.heap.new_list(Items(tuple(_as_input(run, item) for item in items.values), items.complete))
    return Tensor(sure=isinstance(value, Tensor) and value.sure)


def super_object(run: Interpreter) -> Value:
    if run.frame.method is None:
        return UNKNOWN
    return run.heap.new("super", parents=run.frame.method)
