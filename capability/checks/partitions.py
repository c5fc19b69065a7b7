"""Splits a graph into the fewest pieces that run in turn on the device and on the CPU."""

from __future__ import annotations

from collections.abc import Set

import numpy as np

from capability.checks.placements import Placement
from capability.graph.model import Node
from capability.passes.view import View


def turns(view: View, on_cpu: Set[Node], *, in_order: bool = False) -> list[int]:
    """When each node runs: in the first turn of its side that has all its inputs.

    Even turns are the device's. It begins, or with `in_order` the side that has the first node, as in TFLite.
    """
    sides = np.fromiter(map(on_cpu.__contains__, view.nodes), np.int8, len(view.nodes))
    found: list[int] = (2 - sides if in_order and sides[:1].any() else sides).tolist()
    makers, readers, _ = view.lineup.edges
    changes_side = sides[makers] ^ sides[readers]
    for maker, reader, step in zip(makers.data, readers.data, changes_side.data, strict=True):
        if (turn := found[maker] + step) > found[reader]:
            found[reader] = turn
    return found


def partition(view: View, on_cpu: Set[Node], *, in_order: bool = False) -> tuple[Placement, ...]:
    taken = sorted(set(turns(view, on_cpu, in_order=in_order)))
    return tuple(["fallback" if turn % 2 else "native" for turn in taken])
