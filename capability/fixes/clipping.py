"""The fix `fp16-clip`: constants that fp16 cannot hold.

A constant that `masks` proves to be an attention mask gets a fill that leaves room for the scores, under
which the masked weight is still exactly 0. The old fill also rounded away any score that was added to it, so
that a row that is wholly masked came out even. A floor before the Softmax keeps that so.

Any other becomes ±65504, or ±10000 if it may be a mask. That is right only for some data, and so is a caveat.
Only finite values change, and not the bounds of a Clip or of a comparison, which act the same when infinite.

This is what the formats share. Graphs are in ONNX's terms, as for `masks`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from capability.checks.judgement import Cause, Judgement
from capability.fixes import masks
from capability.fixes.interface import Change, Fix, Job, Proposal
from capability.graph.dtypes import FP16_MAX, WIDE_FLOATS
from capability.graph.model import Graph, Node, Value
from capability.phrases import counted, listing

T = TypeVar("T")
ClipExtent = Literal["proved masks", "likely masks", "all"]

#: By the number of times that one score can be masked.
_FILLS = {1: 40_000.0, 2: 24_000.0}
_LIKELY_MASK = 10_000.0
#: No weight is left of a score that lies this far below the best.
_FAR_BELOW = 1000.0


@dataclass(frozen=True)
class Floor:
    """Makes the scores equal that are masked equally often."""

    depth: float
    levels: int
    keeps_infinity: bool

    def under(
        self,
        scores: T,
        clip: Callable[[T, float, float | None], T],
        add: Callable[[T, T | float], T],
        least: Callable[[T, T], T],
    ) -> T:
        floored = clip(scores, -self.depth / 2, None)
        if self.levels == 2:
            floored = add(floored, clip(add(scores, 1.5 * self.depth), -min(_FAR_BELOW, self.depth / 8), 0))
        return least(floored, add(scores, self.levels * self.depth)) if self.keeps_infinity else floored


def _limits(graph: Graph, reach: ClipExtent, dtypes: Collection[str]) -> dict[float, float]:
    """For each magnitude that is to change, what it becomes."""
    found = masks.masks_in(graph)
    in_scores = masks.before_softmax(graph) if found.unproved and reach != "proved masks" else set()
    likely = {fill for value, fill in found.sources.items() if value in in_scores}
    limits = {}
    for fill in {fill for value, fill in found.sources.items() if value.dtype in dtypes}:
        if fill not in found.unproved:
            limits[fill] = _FILLS[max((x.levels for x in found.ends.values() if x.fill == fill), default=1)]
        elif fill in likely or reach == "all":
            limits[fill] = _LIKELY_MASK if fill in likely else FP16_MAX
    return limits


def caveat(graph: Graph, reach: ClipExtent, dtypes: Collection[str] = WIDE_FLOATS) -> str | None:
    limits = _limits(graph, reach, dtypes)
    if not (fills := limits.keys() & masks.masks_in(graph).unproved):
        return None
    fill = min(fills, key=lambda each: (limits[each] == _LIKELY_MASK, each))
    if limits[fill] == _LIKELY_MASK:
        return f"a mask of {fill:.3g} becomes {_LIKELY_MASK:.0f}, which changes results where all is masked"
    return f"a constant of {fill:.3g} becomes {FP16_MAX:.0f}, which changes results where the data reach that"


def new_sizes(graph: Graph, reach: ClipExtent, dtypes: Collection[str] = WIDE_FLOATS) -> dict[Value, float]:
    """The constants that are to change, each with the magnitude that it is clipped to."""
    limits, sources = _limits(graph, reach, dtypes), masks.masks_in(graph).sources
    return {x: limits[fill] for x, fill in sources.items() if fill in limits and x.dtype in dtypes}


def floors(graph: Graph, reach: ClipExtent, dtypes: Collection[str] = WIDE_FLOATS) -> dict[Node, Floor]:
    """By the Softmax nodes that need one."""
    limits = _limits(graph, reach, dtypes)
    return {
        node: Floor(-each.factor * limits[each.fill], each.levels, masks.may_hold_infinity(graph, node))
        for node, each in masks.masks_in(graph).ends.items()
        if each.has_scores and each.fill in limits
    }


def clipped(array: NDArray[Any], limit: float) -> NDArray[Any]:
    wide = array.astype(np.float64)
    if array.dtype.itemsize == 2:
        # bfloat16 would round 65504 up to 65536.
        limit = min(limit, 65280.0)
    return np.where(np.isfinite(wide) & (np.abs(wide) > FP16_MAX), np.copysign(limit, wide), wide).astype(
        array.dtype
    )


def summary(limits: Iterable[float], floored: int) -> str:
    constants = [
        f"{counted(count, 'constant' if limit == FP16_MAX else 'mask constant')} clipped to ±{limit:.0f}"
        for limit, count in sorted(Counter(limits).items())
    ]
    floor = f", with a floor before {counted(floored, 'Softmax node')} for rows that are wholly masked"
    return listing(constants) + floor * bool(floored)


def _propose(
    cause: Cause, judgement: Judgement, *, reach: ClipExtent, terms: Callable[[Graph], Graph]
) -> Proposal | None:
    if cause.rule != "fp16-overflow":
        return None
    graph = terms(judgement.view.graph)
    if reach != "proved masks":
        difference = caveat(graph, reach)
        return Proposal(caveat=difference) if difference else None
    found, blamed = masks.masks_in(graph), set(cause.nodes)
    fills = {fill for node, read in found.readers.items() if node.originals[0] in blamed for fill in read}
    return Proposal() if fills and fills.isdisjoint(found.unproved) else None


def fixes(
    rewriting: Callable[[ClipExtent], Callable[[Job], Change | None]],
    terms: Callable[[Graph], Graph] = lambda graph: graph,
) -> tuple[Fix, ...]:
    """If clipping everything changes the outputs on the user's data, the masks alone are tried."""
    title = "clip constants to the fp16 range"
    reaches: tuple[ClipExtent, ...] = ("proved masks", "all", "likely masks")
    return tuple(
        Fix(
            "fp16-clip",
            "approximate",
            title,
            partial(_propose, reach=reach, terms=terms),
            rewriting(reach),
            checked_in_fp16=True,
        )
        for reach in reaches
    )
