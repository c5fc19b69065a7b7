"""Instances of the user's classes, and what `torch.nn.Module` does for them."""

from __future__ import annotations

from msgspec.structs import replace

from lsp_server.lint.reading import constants, options, tensors
from lsp_server.lint.reading.facts import Forward
from lsp_server.lint.reading.heap import PRETRAINED
from lsp_server.lint.reading.run import Run, Trace
from lsp_server.lint.reading.tensors import some_output
from lsp_server.lint.reading.values import (
    ITEMS,
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Function,
    Items,
    Method,
    Name,
    Object,
    Tensor,
    Unknown,
    entries_of,
    is_none,
    items_of,
    reachable,
    text_of,
    truth,
)

LAYER_GETTER = "torchvision.models._utils.IntermediateLayerGetter"
_CONTAINERS = ("torch.nn.Sequential", "torch.nn.ModuleList", LAYER_GETTER)
#: What gives a module that stands for another, and the keyword by which it takes that one.
WRAPPERS = {
    "torch.nn.DataParallel": "module",
    "torch.nn.parallel.DataParallel": "module",
    "torch.nn.parallel.DistributedDataParallel": "module",
    "torch.jit.trace": "func",
    "torch.jit.script": "obj",
    "torch.compile": "model",
}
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
    *("named_buffers", "post_init", "save_hyperparameters", "save_pretrained"),
}


def is_module(value: CodeValue) -> bool:
    return isinstance(value, Object) and value.is_module and value.kind != "class"


def construct(run: Run, cls: Object, call: CodeCall) -> CodeValue:
    instance = run.heap.new("instance", call, (cls,))
    instance.inherited, instance.is_module = (cls, *cls.inherited), cls.is_module
    if is_module(instance):
        instance.slots["training"], instance.origin = Const(True), run.frame.origin or call.head
    initializer = run.member(instance, "__init__")
    if isinstance(initializer, Function):
        run.apply(Method(instance, initializer), call)
    elif is_module(instance):
        call_method(run, instance, "__init__", call)
    elif options.is_dataclass(cls):
        options.fill_dataclass(run, instance, call)
        if isinstance(finish := run.member(instance, "__post_init__"), Function):
            run.apply(Method(instance, finish), CodeCall(call.place, call.statement))
    elif call.values or call.more_args or call.more_kwargs or cls.parents:
        # A library's base class, or a decorator: the arguments may override the class's own attributes.
        run.lose_track(call)
        run.heap.escape(instance)
    return instance


def construct_layer(run: Run, kind: str, call: CodeCall) -> CodeValue:
    if kind == "torch.nn.Parameter":
        return Tensor(data=False)
    layer = run.heap.new(kind, call)
    layer.is_module, layer.slots["training"] = True, Const(True)
    layer.origin = run.frame.origin
    _fill(run, layer, kind, call)
    return layer


def _fill(run: Run, layer: Object, kind: str, call: CodeCall) -> None:
    if kind in _CONTAINERS:
        run.heap.write(layer, ITEMS, _children(kind, call))
    elif kind == "torch.nn.ModuleDict":
        entries = run.heap.new("dict")
        if not is_none(given := call.get("modules", 0)):
            constants.update_dict(run, entries, given or UNKNOWN)
        run.heap.write(layer, constants.ENTRIES, entries)


def wrap(run: Run, kind: str, call: CodeCall) -> CodeValue:
    inner = call.get(WRAPPERS[kind], 0) or UNKNOWN
    if isinstance(inner, Function):
        return UNKNOWN
    wrapper = run.heap.new(kind, call)
    wrapper.is_module, wrapper.slots["training"] = True, Const(True)
    wrapper.slots["_orig_mod" if kind == "torch.compile" else "module"] = inner
    return wrapper


def unwrapped(model: CodeValue | None) -> tuple[CodeValue, list[str]]:
    """The model itself, and its wrappers from the outside in."""
    kinds: list[str] = []
    while isinstance(model, Object) and model.kind in WRAPPERS and len(kinds) < 8:
        kinds.append(model.kind)
        model = model.slots.get("module") or model.slots.get("_orig_mod")
    return model or UNKNOWN, kinds


def attention(run: Run, call: CodeCall) -> CodeValue:
    """transformers' wrapper of `scaled_dot_product_attention`."""
    name = "torch.nn.functional.scaled_dot_product_attention"
    return Items((tensors.call_function(run, name, call), Const(None)))


def _children(kind: str, call: CodeCall) -> Items:
    if kind == "torch.nn.ModuleList" and call.args:
        return items_of(call.args[0]) or Items((), complete=False)
    if call.args and isinstance(named := call.args[0], Object) and named.kind == "dict":
        return constants.dict_view(named, "values")
    return Items((*call.args, *call.some_args), not call.more_args)


def call_method(run: Run, module: Object, name: str, call: CodeCall) -> CodeValue:
    """A method that a module inherits from torch, or a layer that was attached out of sight."""
    if name == "__init__":
        for base in (base.dotted for base in module.inherited if isinstance(base, Name)):
            _fill(run, module, base, call)
            if base == PRETRAINED and call.args:
                run.heap.write(module, "config", call.args[0])
    if name in ("keys", "values", "items", "update") and constants.ENTRIES in module.slots:
        return constants.call_on_dict(run, constants.contents(module), name, call)
    if name == "add_module" and len(call.args) == 2 and (key := text_of(call.args[0])):
        run.heap.write(constants.contents(module), key, call.args[1])
        if module.items is None:
            return UNKNOWN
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
    if name in ("children", "named_children") and (named := children(module)) is not None:
        pairs = (Items((Const(key), child)) if name != "children" else child for key, child in named.items())
        return Items(tuple(pairs))
    if name == "forward":
        return _call_library_layer(run, module, call)
    if name in _CHANGE_NOTHING:
        return UNKNOWN
    # A constructor goes through its layers to set their weights.
    if run.trace is None and getattr(run.frame.function, "name", "") != "__init__" and not run.frame.origin:
        run.heap.escape(module)
    return tensors.unfollowed(run, call)


def children(module: Object) -> dict[str, CodeValue] | None:
    """By name, in order. None unless all are known, since code picks them by position."""
    if module.items is not None:
        named = {str(at): child for at, child in enumerate(module.items.values)}
        return named if module.items.complete else None
    held = {key: value for key, value in module.slots.items() if isinstance(key, str)}
    if module.kind != "instance" or any(isinstance(value, Unknown) for value in held.values()):
        return None
    return {key: value for key, value in held.items() if is_module(value)}


def layer_getter(run: Run, call: CodeCall) -> CodeValue | None:
    """torchvision's `IntermediateLayerGetter`, which runs a model's children up to the last one wanted."""
    model, wanted = call.get("model", 0), set(entries_of(call.get("return_layers", 1)))
    named = children(model) if isinstance(model, Object) else None
    if not (named and wanted and wanted <= named.keys()):
        return None
    last = max(at for at, name in enumerate(named) if name in wanted)
    return construct_layer(run, LAYER_GETTER, replace(call, args=[*named.values()][: last + 1], kwargs={}))


def call_object(run: Run, callee: Object, call: CodeCall) -> CodeValue:
    if callee.kind.startswith("keras.layers."):
        return run.heap.new("keras tensor", call, (callee,))
    if callee.kind == "functools.partial" and (bound := callee.call) and not bound.more_args:
        joined = replace(call, args=[*bound.args[1:], *call.args], kwargs=bound.kwargs | call.kwargs)
        joined.more_kwargs |= bound.more_kwargs
        return run.apply(bound.args[0], joined)
    if not is_module(callee):
        return run.lose_track(call)
    if run.trace is None:
        return Tensor(data=False, sure=False)
    if (
        call.args
        and isinstance(call.args[0], Unknown | Method)
        and not any(map(tensors.has_data, call.values))
    ):
        # The tensor was lost sight of, so nothing that this layer does with it is seen.
        tensors.note_unread(run, call)
    if callee.kind in WRAPPERS:
        return _call_wrapped(run, run.trace, callee, call)
    forward = run.member(callee, "forward")
    if forward is None:
        return _call_library_layer(run, callee, call)
    if isinstance(forward, Function):
        forward = Method(callee, forward)
    if not (isinstance(forward, Method) and isinstance(forward.function, Function)):
        return tensors.unfollowed(run, call)
    result = run.apply(forward, call)
    return some_output(call) if result is UNKNOWN else result


def _call_wrapped(run: Run, recording: Trace, wrapper: Object, call: CodeCall) -> CodeValue:
    inner, kinds = unwrapped(wrapper)
    if not isinstance(inner, Object) or inner.kind in WRAPPERS:
        return tensors.unfollowed(run, call)
    outer = recording.scripted, recording.in_onnx_export
    recording.scripted |= "torch.jit.script" in kinds
    # It was traced before the export began.
    recording.in_onnx_export &= "torch.jit.trace" not in kinds
    result = call_object(run, inner, call)
    recording.scripted, recording.in_onnx_export = outer
    return result


def _call_library_layer(run: Run, layer: Object, call: CodeCall) -> CodeValue:
    if layer.items is None:
        if layer.kind != "instance":
            return tensors.call_layer(run, layer, call)
        return some_output(call) if _is_plain_subclass(layer) else tensors.unfollowed(run, call)
    value = call.args[0] if call.args else UNKNOWN
    for child in layer.items.values:
        step = replace(call, args=[value])
        value = call_object(run, child, step) if isinstance(child, Object) else tensors.unfollowed(run, step)
    return some_output(call) if layer.kind == LAYER_GETTER else value


def _is_plain_subclass(layer: Object) -> bool:
    """Of one of torch's layers, or of a container whose constructor was read often enough already."""
    return any(isinstance(base, Name) and base.dotted != "torch.nn.Module" for base in layer.inherited)


def forward_parameters(run: Run, model: CodeValue) -> tuple[str, ...]:
    forward = run.member(unwrapped(model)[0], "forward")
    return (
        tuple(parameter.arg for parameter in forward.node.args.args[1:])
        if isinstance(forward, Function)
        else ()
    )


def trace(
    run: Run,
    model: CodeValue,
    inputs: CodeValue | None,
    keywords: CodeValue | None,
    at: CodeCall,
    training: bool | None,
    *,
    in_onnx_export: bool = True,
) -> Forward:
    """Reads `forward()` as an exporter would run it. `training` is the mode that the exporter forces."""
    inner = unwrapped(model)[0]
    if run.trace is not None or not (isinstance(model, Object) and is_module(inner)):
        return Forward()
    call = CodeCall(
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
    run.trace = recording = Trace(training, _HALF in model.slots, in_onnx_export)
    run.doubt, run.calls = 0, type(run.calls)()
    run.heap.begin()
    call_object(run, model, call)
    run.heap.undo()
    run.trace = None
    run.doubt, run.calls = outer
    return recording.as_forward()


def _as_input(run: Run, value: CodeValue) -> CodeValue:
    if isinstance(value, Const):
        return value
    if (items := items_of(value)) is not None and items.values:
        return run.heap.new_list(Items(tuple(_as_input(run, item) for item in items.values), items.complete))
    return Tensor(sure=isinstance(value, Tensor) and value.sure)


def super_object(run: Run) -> CodeValue:
    if run.frame.method is None:
        return UNKNOWN
    return run.heap.new("super", parents=run.frame.method)
