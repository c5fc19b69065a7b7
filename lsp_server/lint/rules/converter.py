"""Rules on what a TFLite conversion is set to produce."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from lsp_server.lint import devices
from lsp_server.lint.edits import assigned_value, insert_before, remedy, remove_statement
from lsp_server.lint.problems import Edit, Problem, QuickFix
from lsp_server.lint.reading.facts import Conversion, Setting
from lsp_server.lint.reading.values import Const, Name, is_none, items_of, truth
from lsp_server.lint.rules.registry import Context, rule

_OPS = "target_spec.supported_ops"
_TYPES = "target_spec.supported_types"
_IO_TYPES = ("inference_input_type", "inference_output_type")
_INTEGERS = {
    f"{library}.{name}" for library in ("tensorflow", "numpy") for name in ("int8", "uint8", "int16")
}


def _members(conversion: Conversion, name: str) -> set[str] | None:
    """The last part of each name in a list such as `supported_ops`. None if it is not known."""
    setting = conversion.settings.get(name)
    if setting is None:
        return set() if conversion.complete else None
    items = items_of(setting.value)
    if items is None or not items.complete or not all(isinstance(item, Name) for item in items.values):
        return None
    return {item.dotted.rpartition(".")[2] for item in items.values if isinstance(item, Name)}


def _lacks_dataset(conversion: Conversion) -> bool:
    setting = conversion.settings.get("representative_dataset")
    return conversion.complete and (setting is None or is_none(setting.value))


def _asks_for_int8(conversion: Conversion) -> Setting | None:
    if "TFLITE_BUILTINS_INT8" in (_members(conversion, _OPS) or ()):
        return conversion.settings[_OPS]
    return conversion.settings[_TYPES] if _members(conversion, _TYPES) == {"int8"} else None


def _integer_io(conversion: Conversion) -> list[Setting]:
    settings = (conversion.settings.get(name) for name in _IO_TYPES)
    return [
        s for s in settings if s is not None and isinstance(s.value, Name) and s.value.dotted in _INTEGERS
    ]


def _set_optimizations(conversion: Conversion, integer_type: Setting) -> QuickFix:
    if _lacks_dataset(conversion) and not conversion.quantized_model:
        return QuickFix("set optimizations and a representative_dataset")
    title = "set optimizations to [Optimize.DEFAULT]"
    value = assigned_value(integer_type.statement)
    # `tf.int8` shows the name that TensorFlow goes by here.
    library = re.fullmatch(r"(tf|tensorflow)\.u?int\d+", value.text) if value else None
    converter = receiver.text if (receiver := integer_type.place.receiver) else None
    if not (library and converter) or "optimizations" in conversion.settings:
        return QuickFix(title)
    line = f"{converter}.optimizations = [{library[1]}.lite.Optimize.DEFAULT]"
    return remedy(title, insert_before(integer_type.statement, line))


@rule
def missing_representative_dataset(context: Context) -> Iterator[Problem]:
    """A conversion asks for int8 operators and has no `representative_dataset`.

    `convert()` raises, unless the model was trained quantization-aware. That cannot always be seen in the
    code, so this is a warning, and a model that visibly comes from `tfmot.quantization` is not reported.
    """
    for conversion in context.facts.conversions:
        asked = _asks_for_int8(conversion)
        if asked and _lacks_dataset(conversion) and not conversion.quantized_model:
            yield Problem(
                severity="warning",
                message="int8 is asked for, and there is no representative_dataset",
                why="the conversion raises, unless the model is quantization-aware",
                place=asked.place,
                call=conversion.call.place,
                remedies=(QuickFix("set representative_dataset to a generator of typical inputs"),),
            )


@rule
def integer_io_without_quantization(context: Context) -> Iterator[Problem]:
    """`inference_input_type` or `inference_output_type` is an integer type, and the model is not fully
    quantized.

    `convert()` raises. It takes `optimizations`, and either a `representative_dataset` or a
    quantization-aware model.
    """
    for conversion in context.facts.conversions:
        settings = _integer_io(conversion)
        strict = conversion.settings.get("_experimental_strict_qdq")
        if not settings or conversion.route == "converter-v1" or strict is not None:
            continue
        if _members(conversion, "optimizations") == set():
            certain, lack, fix = True, "optimizations is not set", _set_optimizations(conversion, settings[0])
        elif _lacks_dataset(conversion) and not conversion.quantized_model and not _asks_for_int8(conversion):
            certain, lack = conversion.quantized_model is False, "there is no representative_dataset"
            fix = QuickFix("set representative_dataset to a generator of typical inputs")
        else:
            continue
        removals = [remove_statement(s.statement) if conversion.route != "keras" else None for s in settings]
        yield Problem(
            severity="error" if certain else "warning",
            message=f"{settings[0].name} is an integer type, but {lack}",
            why="the conversion raises" + ("" if certain else ", unless the model is quantization-aware"),
            place=settings[0].place,
            call=conversion.call.place,
            remedies=(fix, remedy("keep float inputs and outputs", *removals)),
        )


def _operator_refusals(
    context: Context, conversion: Conversion, setting: Setting, op: str, what: str, fix: QuickFix
) -> Iterator[Problem]:
    for target in context.reading("tflite"):
        if refusal := devices.operator_refusal(target, "tflite", op):
            yield Problem(
                severity="warning",
                target=target.id,
                message=f"{what}, and such an operator {refusal.consequence}",
                why="without this setting, the conversion names the layers that need one",
                evidence=refusal.evidence,
                place=setting.place,
                call=conversion.call.place,
                remedies=(fix,),
            )


def _without_flex(setting: Setting) -> Edit | None:
    value = assigned_value(setting.statement)
    if value is None or not isinstance(value.at, ast.List | ast.Tuple | ast.Set):
        return None
    kept = [text for item in value.at.elts if not (text := value.to(item).text).endswith("SELECT_TF_OPS")]
    if len(kept) == len(value.at.elts):
        return None
    return Edit(value, f"[{', '.join(kept)}]") if kept else remove_statement(setting.statement)


@rule
def flex_ops_enabled(context: Context) -> Iterator[Problem]:
    """`SELECT_TF_OPS` lets TensorFlow kernels into the model, and a chosen target cannot run them."""
    for conversion in context.facts.conversions:
        if "SELECT_TF_OPS" in (_members(conversion, _OPS) or ()):
            setting = conversion.settings[_OPS]
            fix = remedy("remove SELECT_TF_OPS", _without_flex(setting))
            what = "SELECT_TF_OPS allows Flex operators"
            yield from _operator_refusals(context, conversion, setting, "flex::FlexAny", what, fix)


@rule
def custom_ops_enabled(context: Context) -> Iterator[Problem]:
    """`allow_custom_ops` lets operators with no kernel into the model, and a chosen target cannot run them.

    A target that has kernels for some custom operators is not reported, since the model may use only those.
    """
    takers = {
        t.id
        for t in context.reading("tflite")
        if any(op.startswith("custom::") for op in t.formats["tflite"].ops)
    }
    for conversion in context.facts.conversions:
        setting = conversion.settings.get("allow_custom_ops")
        if setting is not None and truth(setting.value):
            literal = setting.value.place if isinstance(setting.value, Const) else None
            fix = remedy("set allow_custom_ops to False", Edit(literal, "False") if literal else None)
            what = "allow_custom_ops allows custom operators"
            problems = _operator_refusals(context, conversion, setting, "custom::Any", what, fix)
            yield from (problem for problem in problems if problem.target not in takers)


@rule
def float_model(context: Context) -> Iterator[Problem]:
    """The conversion leaves activations in floating point, and a chosen target computes only in integers.

    `optimizations` alone quantizes just the weights. Full quantization also takes a `representative_dataset`.
    A model that cannot be seen in the code may be quantization-aware, and is reported only if `optimizations`
    is not set either.
    """
    for conversion in context.facts.conversions:
        optimizations = _members(conversion, "optimizations")
        plain = conversion.quantized_model is False
        if conversion.route == "converter-v1" or conversion.quantized_model or not conversion.complete:
            continue
        unquantized = (optimizations == set() and (plain or conversion.route != "litert-torch")) or (
            plain and _lacks_dataset(conversion)
        )
        unsure = _members(conversion, _OPS) is None or _members(conversion, _TYPES) is None
        if not unquantized or unsure or _asks_for_int8(conversion) or _integer_io(conversion):
            continue
        advice = (
            "give a quant_config"
            if conversion.route == "litert-torch"
            else "set optimizations and a representative_dataset"
        )
        for target in context.reading("tflite"):
            if refusal := devices.float_refusal(target):
                yield Problem(
                    severity="warning",
                    target=target.id,
                    message=f"this gives a float model, which {refusal.consequence}",
                    why=refusal.why,
                    evidence=refusal.evidence,
                    place=conversion.call.head,
                    call=conversion.call.place,
                    remedies=(QuickFix(advice),),
                )
