"""TFLite conversions: by `TFLiteConverter`, by Keras's `export`, and by `litert_torch`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from lsp_server.lint.reading.facts import Assignment, Conversion, Forward, Setting
from lsp_server.lint.reading.heap import frozen_copy
from lsp_server.lint.reading.run import Run
from lsp_server.lint.reading.values import (
    MAYBE,
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Items,
    Name,
    Object,
    entries_of,
    is_none,
    items_of,
    truth,
)
from lsp_server.lint.script import Place

_CONVERTERS = {
    "tensorflow.lite.TFLiteConverter": "converter",
    "tensorflow.compat.v1.lite.TFLiteConverter": "converter-v1",
}
_SPEC = "tensorflow.lite.TargetSpec"
_DECISIVE = {"optimizations", "representative_dataset", "supported_ops", "supported_types", "target_spec"}
_BATCH_KEYWORDS = ("batch_shape", "batch_input_shape", "tensor")
_CONVERTED = ("converted",)
_QUANTIZING = ("tensorflow_model_optimization.quantization", "tensorflow.quantization.fake_quant", "qkeras")


def converter_route(kind: str) -> str | None:
    return _CONVERTERS.get(kind) or _CONVERTERS.get(kind.rpartition(".from_")[0])


def new_converter(run: Run, kind: str, call: CodeCall) -> Object:
    converter = run.heap.new(kind, call)
    spec = converter.slots["target_spec"] = run.heap.new(_SPEC, parents=(converter,))
    spec.slots["supported_ops"] = run.heap.new_list(Items((Name("tensorflow.lite.OpsSet.TFLITE_BUILTINS"),)))
    spec.slots["supported_types"] = run.heap.new_list(Items(()))
    return converter


def note_assignment(run: Run, owner: Object, name: str, value: CodeValue, node: ast.expr) -> None:
    converter = owner.parents[0] if owner.kind == _SPEC and owner.parents else owner
    route = converter_route(converter.kind) if isinstance(converter, Object) else None
    if route is None or not isinstance(converter, Object):
        return
    prefix = "" if owner is converter else "target_spec."
    setting = Setting(prefix + name, value, run.here(node), run.here(run.frame.statement))
    owner.places[name], owner.places[name, "statement"] = setting.place, setting.statement
    converted = converter.slots.get(_CONVERTED)
    # In a loop, a setting after `convert()` serves the next round.
    last = converted.call if isinstance(converted, Object) and not run.loops else None
    run.facts.assignments.append(Assignment(setting, route, converter, last))


def convert(run: Run, converter: Object, call: CodeCall) -> Conversion:
    for assignment in run.facts.assignments:
        if assignment.converter is converter:
            assignment.too_late_for = None
    run.heap.write(converter, _CONVERTED, run.heap.new("conversion", call))
    spec = converter.slots["target_spec"]
    settings = dict(_settings(converter, "", call))
    followed = isinstance(spec, Object) and bool(spec.parents) and not spec.is_open
    if isinstance(spec, Object) and followed:
        settings.update(_settings(spec, "target_spec.", call))
    model = converter.call.get("model", 0) if converter.call and "keras_model" in converter.kind else None
    unsized = next(_unsized_inputs(model), None)
    v1 = converter_route(converter.kind) == "converter-v1"
    conversion = Conversion(
        call=call,
        route="converter-v1" if v1 else "converter",
        settings={
            name: setting
            for name, setting in settings.items()
            if name.rpartition(".")[2] not in run.heap.clobbered
        },
        complete=followed and not converter.is_open and not run.heap.clobbered & _DECISIVE,
        quantized_model=_is_quantized(model),
        dynamic_input=unsized.call.head if unsized and unsized.call else None,
        input_call=unsized.call if unsized and not unsized.kind.startswith("keras.applications.") else None,
    )
    run.add_export(conversion)
    return conversion


def _settings(owner: Object, prefix: str, call: CodeCall) -> Iterator[tuple[str, Setting]]:
    for name, value in owner.slots.items():
        if isinstance(name, str):
            place = owner.places.get(name, call.head)
            statement = owner.places.get((name, "statement"), call.statement)
            known = UNKNOWN if value is MAYBE else frozen_copy(value)
            yield prefix + name, Setting(prefix + name, known, place, statement)


def keras_export(run: Run, model: CodeValue, call: CodeCall) -> Conversion:
    """`model.export(path, format="litert", **converter_settings)`."""
    given = {name: (value, call.where(name)) for name, value in call.kwargs.items()}
    spec, _ = given.pop("target_spec", (None, None))
    for key, value in entries_of(spec).items():
        assert isinstance(spec, Object)
        given[f"target_spec.{key}"] = (value, spec.places.get(key, call.head))
    settings = {
        name: Setting(name, frozen_copy(value), place, call.statement)
        for name, (value, place) in given.items()
        if name not in ("filepath", "format", "verbose", "input_signature")
    }
    run.facts.assignments += (Assignment(setting, "keras") for setting in settings.values())
    signature = call.get("input_signature", 3)
    conversion = Conversion(
        call=call,
        route="keras",
        settings=settings,
        complete=not call.more_kwargs
        and (spec is None or (isinstance(spec, Object) and spec.kind == "dict" and not spec.is_open)),
        quantized_model=_is_quantized(model),
        dynamic_input=call.head if is_none(signature) else _dynamic_spec(signature),
    )
    run.add_export(conversion)
    return conversion


def litert_torch_convert(run: Run, call: CodeCall, forward: Forward, *, plain: bool) -> Conversion:
    conversion = Conversion(
        call=call,
        route="litert-torch",
        settings={},
        complete=all(is_none(call.get(name)) for name in ("quant_config", "_ai_edge_converter_flags")),
        quantized_model=False if plain else None,
        dynamic_input=call.where("dynamic_shapes") if truth(call.get("dynamic_shapes")) else None,
        forward=forward,
    )
    run.add_export(conversion)
    return conversion


def open_size(model: CodeValue | None, signature: CodeValue | None) -> Place | None:
    """What leaves a size open: in the signature, or without one, in the Keras model."""
    if not is_none(signature):
        return _dynamic_spec(signature)
    return next((layer.call.head for layer in _unsized_inputs(model) if layer.call), None)


def _dynamic_spec(signature: CodeValue | None) -> Place | None:
    for spec in (items_of(signature) or Items(())).values:
        if isinstance(spec, Object) and spec.kind.endswith("Spec") and spec.call:
            shape = items_of(spec.call.get("shape", 0))
            if shape and Const(None) in shape.values:
                return spec.call.where("shape", 0)
    return None


def _parts(model: CodeValue | None) -> Iterator[CodeValue]:
    """Everything that went into building a Keras model."""
    pending, seen = [model or UNKNOWN], set()
    while pending:
        part = pending.pop()
        if (items := items_of(part)) is not None:
            pending += items.values if items.complete else (*items.values, UNKNOWN)
        elif not isinstance(part, Object):
            yield part
        elif part not in seen:
            seen.add(part)
            yield part
            if part.kind == "keras tensor" and part.call:
                pending += (*part.parents, *part.call.args)
            elif part.kind == "keras.Model" and part.call:
                pending.append(part.call.get("outputs", 1) or UNKNOWN)
            elif not part.kind.startswith("keras.") and part.call:
                pending += part.call.args


def _is_quantized(model: CodeValue | None) -> bool | None:
    kinds = [part.kind if isinstance(part, Object) else "" for part in _parts(model)]
    if any(kind.startswith(_QUANTIZING) for kind in kinds):
        return True
    plain = (
        "keras.layers.",
        "keras.applications.",
        "keras.Input",
        "keras.Model",
        "keras.Sequential",
        "keras tensor",
    )
    return False if all(kind.startswith(plain) for kind in kinds) else None


def _unsized_inputs(model: CodeValue | None) -> Iterator[Object]:
    """What declares each input that has no batch size."""
    if not (isinstance(model, Object) and model.call):
        return
    if model.kind.startswith("keras.applications.") and model.call.get("input_tensor") is None:
        yield model
    declared = model.call.get("inputs", 0) if model.kind == "keras.Model" else None
    candidates = (items_of(declared) or Items((declared or UNKNOWN,))).values
    if model.kind == "keras.Sequential" and model.items:
        candidates = model.items.values[:1]
    for layer in candidates:
        if isinstance(layer, Object) and layer.call and layer.kind.startswith("keras."):
            is_input = layer.kind in ("keras.Input", "keras.layers.InputLayer")
            sized = (
                layer.call.get("batch_size", 1 if is_input else None),
                *map(layer.call.get, _BATCH_KEYWORDS),
            )
            if (is_input or "input_shape" in layer.call.kwargs) and all(map(is_none, sized)):
                yield layer
