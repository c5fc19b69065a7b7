"""The notation of the probe tables: one model per precision, then one thing varied at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from probes.probe import Probe
from probes.tflite_probes.builder import Model

ModelWriter = Callable[..., object]
"""Adds an operator to a `Model`. Its keyword arguments are what a probe can vary."""

FLOAT = ("float32",)
INT8 = ("int8",)
USUAL = ("float32", "int8")
QUANTIZED = ("float32", "int8", "uint8", "int16")
NUMERIC = (*QUANTIZED, "int32", "int64", "float16")
EVERY = (*NUMERIC, "bool")
WEIGHTED = (*QUANTIZED, "fp16-weights", "dynamic-range")

SHAPE = (1, 6, 8, 4)
RANKS = [(8,), (3, 8), (2, 3, 8), (2, 6, 8, 4), (1, 2, 3, 4, 4), (1, 2, 2, 3, 2, 4)]
"""Every rank, with a batch above 1 where `SHAPE` has none."""


def cases(
    op: str,
    recipe: ModelWriter,
    precisions: Sequence[str] = (),
    *together: Mapping[str, Any],
    on: Sequence[str] = USUAL,
    **varied: Sequence[Any],
) -> Iterator[Probe]:
    """Probes of `op`: the recipe's defaults in each of `precisions`, and its variations in each of `on`.

    A variation is one value of one keyword in `varied`, or one mapping of `together`.
    """
    for precision in precisions:
        yield _probe(op, recipe, precision, {})
    variations = [{name: value} for name, values in varied.items() for value in values]
    for variation in (*variations, *together):
        for precision in on:
            yield _probe(op, recipe, precision, variation)


def _probe(op: str, recipe: ModelWriter, precision: str, variation: Mapping[str, Any]) -> Probe:
    words = [precision, *(f"{name}={_spell(value)}" for name, value in variation.items())]
    make = partial(_model, op, recipe, precision, variation)
    return Probe(f"{op}/{','.join(words)}", op, lambda: make().to_bytes(), lambda: make().sample_inputs())


def _model(op: str, recipe: ModelWriter, precision: str, variation: Mapping[str, Any]) -> Model:
    model = Model(precision)
    recipe(model, op, **variation)
    return model


def _spell(value: object) -> str:
    if isinstance(value, tuple):
        return "x".join("N" if size == -1 else str(size) for size in value) or "scalar"
    if isinstance(value, list):
        return "(" + "_".join(_spell(item) for item in value) + ")"
    return str(value).lower() if isinstance(value, bool) else str(value)
