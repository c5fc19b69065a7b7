"""A judgement's memory and work. Targets that see a graph alike share the working out."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import compress

from msgspec import Struct

from capability.checks.judgement import Judgement
from capability.checks.lookalikes import families
from capability.checks.placements import Placements
from capability.estimates.lifetimes import Buffer
from capability.estimates.runtimes import RUNTIMES, Layout, usual
from capability.estimates.tensors import Sizer
from capability.graph.model import Node, Value
from capability.graph.work import macs_of, work_of
from capability.passes import Views
from capability.passes.lineup import Lineup
from capability.passes.view import View


class Memory(Struct, frozen=True, eq=False):
    """A Layout, with only what a report shows of its timeline."""

    total: int
    margin: float | None
    can_shrink: bool
    is_whole: bool
    node: Node | None
    """The one that runs at the peak."""
    alive: Sequence[tuple[Buffer, Node | None]]
    """At the peak and the largest first, each with the node that writes it."""
    largest: tuple[Buffer, Node | None] | None

    @classmethod
    def of(cls, layout: Layout) -> Memory:
        line = layout.timeline
        step = line.busiest()[0]

        def writer(at: int) -> Node | None:
            return line.nodes[at - 1].originals[0] if 0 < at <= len(line.nodes) else None

        alive = sorted((x for x in line.buffers if x.first <= step <= x.last), key=lambda x: -x.size)
        largest = max((x for x in line.buffers if x.value), key=lambda x: x.size, default=None)
        return cls(
            layout.total,
            layout.margin,
            layout.can_shrink,
            line.is_whole,
            writer(step),
            [(x, writer(x.first)) for x in alive],
            (largest, writer(largest.first)) if largest else None,
        )


class Estimate(Struct, frozen=True):
    weight_bytes: int
    stored_bytes: int
    """Of the files, which a microcontroller holds whole."""
    memory: Memory | None
    """None where the inputs' sizes are open."""
    macs: int | None
    work_on_device: float | None
    handovers: int
    crossing_bytes: int | None
    assumes_a_batch: bool


class Estimator:
    def __init__(self, views: Views) -> None:
        self._views, self._graph = views, views.graph
        self._sizer = Sizer(views.graph)
        self._memories: dict[tuple[View, str | None, int], Memory] = {}
        self._crossings: dict[Hashable, int] = {}

    def of(self, judgement: Judgement) -> Estimate:
        support = judgement.target.formats.get(self._graph.format)
        saved = self._saved_in_int8 if support and support.memory == "int8" else 0
        return Estimate(
            self._weight_bytes - saved,
            self._graph.size - saved,
            None if self._sizer.is_open else self._memory(judgement),
            None if self._sizer.is_open else self._macs,
            self._share(judgement),
            max(len(judgement.partitions) - 1, 0),
            self._crossing(judgement),
            self._sizer.assumes_a_batch,
        )

    @cached_property
    def _weight_bytes(self) -> int:
        return self._weights(32)

    @cached_property
    def _saved_in_int8(self) -> int:
        return self._weight_bytes - self._weights(8)

    def _weights(self, float_bits: int) -> int:
        stored = (value for value in self._graph.constants_read if value.binding == "stored")
        return self._sizer.total(stored, float_bits=float_bits)

    @cached_property
    def _macs(self) -> int:
        def sizes(value: Value | None) -> Sequence[int]:
            shape = self._sizer.shape(value) if value else ()
            return (0,) if shape is None else shape

        groups = (alike for family in families(self._views.after([])) for alike in family.by_sizes.values())
        return sum((macs_of(alike[0], sizes) or 0) * len(alike) for alike in groups)

    @cached_property
    def _work(self) -> tuple[Sequence[int], int]:
        """Of each node of the graph, and in all."""
        work, position = [0] * len(self._graph.nodes), self._graph.position
        for family in families(self._views.after([])):
            for alike in family.by_sizes.values():
                each = work_of(alike[0])
                for node in alike:
                    work[position(node)] = each
        return work, sum(work)

    def _share(self, judgement: Judgement) -> float | None:
        placements = judgement.placements
        if judgement.verdict == "fails" and not placements.count("unsupported"):
            return None
        if not placements:
            return 1.0
        work, total = self._work
        if not total:
            return 1 - len(placements) / len(work)
        return 1 - sum(compress(work, placements.codes)) / total

    def _memory(self, judgement: Judgement) -> Memory:
        support = judgement.target.formats[self._graph.format]
        runtime, bits = support.memory, 16 if support.fp16 else 32
        view = judgement.view if runtime else self._views.after(["fuse-qdq"])
        if (key := (view, runtime, bits)) not in self._memories:
            layout = RUNTIMES[runtime](view, self._sizer) if runtime else usual(view, self._sizer, bits)
            self._memories[key] = Memory.of(layout)
        return self._memories[key]

    def _crossing(self, judgement: Judgement) -> int | None:
        """What one side computes and the other reads. The model's own inputs and outputs are not counted."""
        if len(judgement.partitions) < 2:
            return 0
        if self._sizer.is_open:
            return None
        if (key := (judgement.view.lineup, judgement.placements.codes)) not in self._crossings:
            self._crossings[key] = self._crossing_bytes(judgement.view.lineup, judgement.placements)
        return self._crossings[key]

    def _crossing_bytes(self, lineup: Lineup, placements: Placements) -> int:
        on_cpu, edges = placements.mask("fallback")[lineup.in_file], lineup.edges
        crossing = set(compress(edges.values, (on_cpu[edges.makers] != on_cpu[edges.readers]).data))
        return self._sizer.total(value for value in crossing if value.binding == "runtime")
