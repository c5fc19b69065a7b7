"""How much of a model's outputs is left in a lower precision."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capability.fixes.interface import Arrays
from capability.fixes.result import OutputQuality
from capability.fixes.schemes import CONVERSIONS
from capability.graph.model import Graph, Node, Value
from capability.graph.work import RESHAPES

MIN_SNR = 20.0
MIN_AGREEMENT = 0.95
#: The share of itself by which the user's metric may fall.
MAX_DROP = 0.01
#: Stands for no noise at all, and its negative for no signal.
BEST_SNR = 120.0

_NAMED_AS_SCORES = re.compile(r"logit|prob|softmax", re.IGNORECASE)
_PASSING = RESHAPES | CONVERSIONS


@dataclass
class Noise:
    """Sums over a tensor's elements. The signal is their variance, so that an offset does not count."""

    count: int = 0
    mean: float = 0.0
    spread: float = 0.0
    error: float = 0.0
    largest: float = 0.0

    def add(self, wanted: NDArray[Any], got: NDArray[Any]) -> None:
        if wanted.shape != got.shape:
            self.error = math.inf
            return
        finite = np.isfinite(wanted)
        wanted, got = wanted[finite].astype(np.float64), got[finite].astype(np.float64)
        if not wanted.size:
            return
        gap = np.nan_to_num(np.abs(got - wanted), nan=math.inf, posinf=math.inf)
        self.error += float(gap @ gap)
        self.largest = max(self.largest, float(gap[np.isfinite(gap)].max(initial=0)))
        shift, total = float(wanted.mean()) - self.mean, self.count + wanted.size
        self.spread += float(wanted.var()) * wanted.size + shift**2 * self.count * wanted.size / total
        self.mean += shift * wanted.size / total
        self.count = total

    @property
    def snr(self) -> float:
        """In decibels."""
        # An output that never changes has only its size to go by.
        signal = self.spread or self.mean**2 * self.count
        if not self.error or not signal / self.error:
            return -BEST_SNR if self.error else BEST_SNR
        return max(min(10 * math.log10(signal / self.error), BEST_SNR), -BEST_SNR)


@dataclass(frozen=True)
class Quality:
    outputs: tuple[OutputQuality, ...]
    largest_difference: float

    def shortfalls(self, min_snr: float) -> list[str]:
        found = []
        for each in self.outputs:
            if each.snr_db is not None and each.snr_db < min_snr:
                found.append(
                    f"{each.name} has a signal-to-noise ratio of {each.snr_db:.1f} dB (floor: {min_snr:g})"
                )
            if each.is_scores and each.top1_agreement is not None and each.top1_agreement < MIN_AGREEMENT:
                found.append(
                    f"{each.name} has {each.top1_agreement:.1%} top-1 agreement (floor: {MIN_AGREEMENT:.0%})"
                )
        return found

    @property
    def rank(self) -> float:
        """Higher is better."""
        return min(
            (100 * (x.top1_agreement or 0) if x.snr_db is None else x.snr_db for x in self.outputs), default=0
        )


def quality_of(graph: Graph, pairs: Iterable[tuple[Arrays, Arrays]]) -> Quality:
    """Each pair is the original's outputs and the other model's, as real numbers."""
    declared = {value.name: value for value in graph.outputs}
    noises: dict[str, Noise] = defaultdict(Noise)
    votes: dict[str, NDArray[np.int64]] = defaultdict(lambda: np.zeros(2, np.int64))
    sure: dict[str, bool] = {}
    for expected, actual in pairs:
        for name, wanted in expected.items():
            got = actual[name]
            if wanted.dtype.kind == "f":
                noises[name].add(wanted, got)
                axis, sure[name] = _score_axis(graph, declared.get(name), wanted.shape)
            else:
                axis, sure[name] = None, True
            if wanted.shape != got.shape:
                votes[name] += (0, 1)
            elif wanted.dtype.kind != "f" or axis is not None:
                same = wanted == got if axis is None else wanted.argmax(axis) == got.argmax(axis)
                votes[name] += (int(np.count_nonzero(same)), np.size(same))
    outputs = tuple(
        OutputQuality(
            name=name,
            snr_db=round(noises[name].snr, 1) if name in noises else None,
            top1_agreement=float(votes[name][0] / votes[name][1]) if votes[name][1] else None,
            is_scores=is_scores,
        )
        for name, is_scores in sure.items()
    )
    return Quality(outputs, max((noise.largest for noise in noises.values()), default=0.0))


def _score_axis(graph: Graph, value: Value | None, shape: tuple[int, ...]) -> tuple[int | None, bool]:
    """The axis along which it may hold scores, and whether it surely does."""
    if value is None or not shape or not math.prod(shape):
        return None, False
    node = graph.producers.get(value)
    while node and node.op in _PASSING and (source := node.input(0)):
        node = graph.producers.get(source)
    is_row = shape[-1] > 1 and math.prod(shape[1:-1]) == 1
    if node and node.op.upper().replace("_", "") in ("SOFTMAX", "LOGSOFTMAX"):
        axis = node.attrs.get("axis", -1) if node.output() is value else -1
        if node.output() is value or is_row:
            return (axis, True) if shape[axis] > 1 else (None, False)
    if _NAMED_AS_SCORES.search(value.name) and shape[-1] > 1 and len(shape) <= 3:
        return -1, True
    return -1 if is_row else None, False


def losses(graph: Graph, noises: Mapping[str, Noise]) -> list[tuple[Node, float, float]]:
    """The nodes that lose most first, each with the SNR of its worst input and of its output."""

    # A tensor that was fused away counts as its node's input.
    known, found = {name: noise.snr for name, noise in noises.items()}, []
    for node in graph.nodes:
        before = min((known[x.name] for x in node.inputs if x and x.name in known), default=BEST_SNR)
        after = min((known.setdefault(x.name, before) for x in node.outputs if x), default=before)
        if after < before:
            found.append((node, before, after))
    # What is lost far above the floor does no harm.
    ranked = ((min(before, 2 * MIN_SNR) - after, at) for at, (_, before, after) in enumerate(found))
    return [found[at] for loss, at in sorted(ranked, reverse=True) if loss >= 1]
