"""The types that flow into and out of the bodies of If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from capability.graph.model import DimKind, Shape, Subgraph, Value
from capability.graph.symbols import Size, Symbols

Typed = tuple[str | None, Shape | None]


def _typed(value: Value | None) -> Typed:
    return (value.dtype, value.shape) if value else (None, None)


def body_inputs(op: str, attrs: Mapping[str, Any], inputs: Sequence[Value | None]) -> list[Typed]:
    if op == "Loop":
        return [("int64", ()), ("bool", ()), *map(_typed, inputs[2:])]
    if op != "Scan" or attrs.get("scan_input_axes"):
        return []
    carried = len(inputs) - int(attrs.get("num_scan_inputs", 0))
    scanned = [(dtype, shape and shape[1:]) for dtype, shape in map(_typed, inputs[carried:])]
    return [*map(_typed, inputs[:carried]), *scanned]


def _either(one: Typed, other: Typed, kind: DimKind, symbols: Symbols) -> Typed:
    dtype, first, second = one[0] or other[0], one[1], other[1]
    if first is None or second is None or len(first) != len(second):
        return dtype, None

    def merged(a: Size, b: Size) -> Size:
        unsure = any(not isinstance(size, int) and size.kind == "unknown" for size in (a, b))
        return a if a == b else symbols.fresh("unknown" if unsure else kind)

    return dtype, tuple(map(merged, first, second))


def _stacked(value: Value, length: Size) -> Typed:
    return value.dtype, None if value.shape is None else (length, *value.shape)


def owner_outputs(
    op: str,
    attrs: Mapping[str, Any],
    inputs: Sequence[Value | None],
    bodies: Sequence[Subgraph],
    symbols: Symbols,
) -> list[Typed]:
    first = inputs[0] if inputs else None
    if op == "If" and len(bodies) == 2 and first:
        if first.array is not None:
            return [_typed(value) for value in bodies[0 if first.array.any() else 1].outputs]
        kinds: dict[str, DimKind] = {"runtime": "data", "dynamic-shapes": "input"}
        pairs = zip(bodies[0].outputs, bodies[1].outputs, strict=False)
        return [_either(_typed(a), _typed(b), kinds.get(first.binding, "unknown"), symbols) for a, b in pairs]
    if op == "Loop" and bodies:
        carried, results = inputs[2:], bodies[0].outputs[1:]
        pairs_ = zip(carried, results, strict=False)
        finals = [_either(_typed(before), _typed(after), "data", symbols) for before, after in pairs_]
        return finals + [
            _stacked(value, _trips(inputs, bodies[0], symbols)) for value in results[len(carried) :]
        ]
    if op == "Scan" and bodies and not attrs.get("scan_input_axes") and not attrs.get("scan_output_axes"):
        count = len(inputs) - int(attrs.get("num_scan_inputs", 0))
        scanned = _typed(inputs[-1] if inputs else None)[1]
        length = scanned[0] if scanned else symbols.fresh("unknown")
        results = bodies[0].outputs
        return [*map(_typed, results[:count]), *(_stacked(value, length) for value in results[count:])]
    return []


def _trips(inputs: Sequence[Value | None], body: Subgraph, symbols: Symbols) -> Size:
    limit, condition = (*inputs, None, None)[:2]
    goes_on = body.outputs[0]
    passed_through = any(
        node.op == "Identity" and node.outputs == (goes_on,) and node.inputs == body.inputs[1:2]
        for node in body.nodes
    )
    never_stops = condition is None or (
        _is_true(condition) and (_is_true(goes_on) or passed_through or goes_on in body.inputs[1:2])
    )
    if never_stops and limit and limit.array is not None and limit.array.size == 1 and limit.dtype == "int64":
        return max(int(limit.array.item()), 0)
    return symbols.fresh("input" if never_stops and limit and limit.binding == "dynamic-shapes" else "data")


def _is_true(value: Value) -> bool:
    return value.array is not None and bool(value.array.all())
