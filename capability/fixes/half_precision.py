"""What overflows or drifts when a model computes in fp16 on the user's data, and where."""

from __future__ import annotations

import heapq
import json
import math
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from capability.checks.breach import Breach
from capability.checks.judgement import EFFECTS, Cause, Judgement
from capability.data.dataset import Spool, load_dataset
from capability.data.images import Scaling
from capability.data.sources import spread
from capability.errors import OpcheckError
from capability.fixes import child, comparison, quality, samples
from capability.fixes.backends import backend_for
from capability.fixes.interface import Arrays, Refusal, can_fix
from capability.fixes.mending import Mending
from capability.fixes.naming import FP32_KEY
from capability.fixes.progress import Progress, silently, tracked
from capability.fixes.request import Request
from capability.fixes.result import Applied, Skipped
from capability.fixes.schemes import KEEP_FP32, computes_in_float
from capability.fixes.solving import Solution
from capability.fixes.states import State, as_the_original
from capability.fixes.workspace import workspace
from capability.graph.dtypes import FP16_MAX
from capability.graph.formats import dialect_of
from capability.graph.model import Graph, Node
from capability.graph.reader import read_graph
from capability.graph.work import total_work
from capability.phrases import counted
from capability.targets.target import Target

MOST_SAMPLES = 32
#: Each is a run of the model with only some of its nodes in fp16.
_MOST_EXPERIMENTS = 40
_MOST_BLAMED = 8
_MOST_ROUNDS = 2


@dataclass(frozen=True)
class Trouble:
    overflow: Mapping[str, float]
    """The tensors that pass the range of fp16, each with its peak."""
    drift: tuple[str, float] | None
    """The output that moves most, and by how much."""
    culprits: Sequence[str]
    """For the drift: the first outputs of the nodes that add most to it, the worst first."""

    def __bool__(self) -> bool:
        return bool(self.overflow or self.drift)


def fp16_targets(targets: Sequence[Target], graph: Graph) -> list[Target]:
    chosen = [x for x in targets if graph.format in x.formats and x.formats[graph.format].fp16]
    # No device computes the integer sums of dynamic quantization in fp16.
    has_sums = any(node.op in ("ConvInteger", "MatMulInteger") for node in graph.nodes)
    return chosen if can_fix(graph.format) and computes_in_float(graph) and not has_sums else []


class Examination:
    def __init__(self, mending: Mending, state: State) -> None:
        assert mending.data is not None
        self._backend, self._progress = backend_for(state.graph.format), mending.progress
        self._state = mending.step(state, KEEP_FP32.id, self._backend.for_fp16) or state
        self._data, self._dims = mending.data, mending.trials.dims
        self._positions = spread(len(mending.data), MOST_SAMPLES)
        self._nodes = {
            result.name: node
            for node in self._state.graph.nodes
            if (result := node.output()) and any(x and x.dtype == "float32" for x in node.inputs)
        }

    def _samples(self, step: str) -> Iterator[Arrays]:
        return tracked(map(self._sample, self._positions), len(self._positions), step, self._progress)

    def _sample(self, position: int) -> Arrays:
        return samples.seeded_inputs(self._state.graph, self._dims, self._data[position])

    @cached_property
    def _expected(self) -> Spool:
        return Spool(self._backend.run(self._state.path, each) for each in self._samples("running in fp32"))

    @cached_property
    def _peaks(self) -> dict[str, float]:
        """Less what only hands on an oversized constant, which is a finding of its own."""
        peaks: dict[str, float] = {}
        for sample in self._samples("looking for overflow"):
            for name, glimpse in self._backend.watch(self._state.path, sample).items():
                if FP16_MAX < (peak := max(glimpse.high, -glimpse.low)) < math.inf:
                    peaks[name] = max(peak, peaks.get(name, 0))
        from_constants: set[str] = set()
        for node in self._state.graph.nodes:
            for value in filter(None, node.inputs):
                is_oversized = value.constant and abs(value.constant.extreme or 0) > FP16_MAX
                if value.name in from_constants or (is_oversized and value.dtype == "float32"):
                    from_constants.update(x.name for x in node.outputs if x and x.name in peaks)
        return {name: peak for name, peak in peaks.items() if name not in from_constants}

    def _touching(self, tensors: Collection[str]) -> set[str]:
        return {
            name
            for name, node in self._nodes.items()
            if any(value and value.name in tensors for value in (*node.inputs, *node.outputs))
        }

    def _worst(self, exact: Collection[str]) -> tuple[int, str, float] | None:
        """The sample and the output that move furthest past the tolerance, and by how much."""
        path, graph = self._backend.in_fp16(self._state.path, exact), self._state.graph
        found = []
        for position, sample in enumerate(self._samples("running in fp16")):
            actual = self._backend.run(path, sample)
            for name, wanted in self._expected[position].items():
                try:
                    comparison.checked_difference(
                        {name: wanted}, {name: actual[name]}, graph, comparison.FP16
                    )
                except Refusal:
                    (noise := quality.Noise()).add(wanted, actual[name])
                    found.append(
                        (noise.snr, position, name, math.inf if math.isinf(noise.error) else noise.largest)
                    )
        return min(found)[1:] if found else None

    def _ranked(self, position: int, output: str, exact: Collection[str]) -> list[list[str]]:
        """Runs of nodes, by what each adds to the drift. The worst run is halved again and again."""
        sample, wanted = self._sample(self._positions[position]), self._expected[position][output]

        def entry(names: list[str]) -> tuple[float, list[str]]:
            path = self._backend.in_fp16(self._state.path, self._nodes.keys() - set(names))
            (noise := quality.Noise()).add(wanted, self._backend.run(path, sample)[output])
            path.unlink()
            return -noise.error, names

        pending = [(-math.inf, [name for name in self._nodes if name not in exact])]
        single = []
        for _ in tracked(
            range(_MOST_EXPERIMENTS // 2), _MOST_EXPERIMENTS // 2, "tracing the drift", self._progress
        ):
            while pending and len(pending[0][1]) < 2:
                single.append(heapq.heappop(pending))
            if pending:
                names = heapq.heappop(pending)[1]
                for half in (names[: len(names) // 2], names[len(names) // 2 :]):
                    heapq.heappush(pending, entry(half))
        runs = [(error / len(names), names) for error, names in (*single, *pending) if error and names]
        return [names for _, names in sorted(runs)]

    @cached_property
    def _all_in_fp16(self) -> tuple[set[str], tuple[int, str, float] | None, list[list[str]]]:
        exact = self._touching(self._peaks)
        worst = self._worst(exact)
        return exact, worst, self._ranked(*worst[:2], exact) if worst else []

    def trouble(self, exact: Collection[str] = ()) -> Trouble:
        """The nodes that overflow are left in fp32 while the drift is measured, or it would be infinite."""
        overflow = {name: x for name, x in self._peaks.items() if self._touching([name]) - set(exact)}
        worst = self._worst({*exact, *self._touching(overflow)}) if exact else self._all_in_fp16[1]
        runs = self._all_in_fp16[2] if worst else []
        culprits = [name for names in runs for name in names if name not in exact][:_MOST_BLAMED]
        return Trouble(overflow, worst and worst[1:], culprits)

    def to_keep(self) -> list[str]:
        """Few nodes that, left in fp32, end the trouble. It may come to all of them."""
        exact, worst, runs = self._all_in_fp16
        for _ in range(_MOST_ROUNDS):
            if not worst:
                break
            # The worst nodes hide the next, so the search is made again without them.
            short = list(takewhile(lambda names: len(names) <= _MOST_BLAMED, runs)) or runs[:1]
            if not (worst := self._worst(exact.union(*short))):
                exact = self._with_fewest(exact, short)
                break
            exact = exact.union(*short)
            runs = self._ranked(*worst[:2], exact)
        else:
            exact = self._with_fewest(exact, [*runs[:-1], list(self._nodes)])
        return [name for name in self._nodes if name in exact]

    def _with_fewest(self, exact: set[str], runs: Sequence[list[str]]) -> set[str]:
        """With as few of the runs as end the drift, which all of them do."""
        count = bisect_left(
            range(len(runs)), True, lo=1, key=lambda n: not self._worst(exact.union(*runs[:n]))
        )
        return exact.union(*runs[:count])


def _causes(trouble: Trouble, graph: Graph, target: Target) -> Iterator[Cause]:
    makers = {value.name: node for node in graph.nodes for value in node.outputs if value}
    makers |= {x.name: readers[0] for x in graph.inputs if (readers := graph.consumers.get(x))}

    def nodes(names: Collection[str]) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(makers[name] for name in names if name in makers))

    evidence = target.fp16_evidence(graph.format)
    if trouble.overflow:
        breach = Breach("fp16-activation", "tensor", float(f"{max(trouble.overflow.values()):.3g}"))
        in_order = [name for name in makers if name in trouble.overflow]
        yield Cause("fp16-overflow", "at-risk", None, breach, evidence, nodes=nodes(in_order))
    if trouble.drift:
        breach = Breach("fp16-drift", trouble.drift[0], float(f"{trouble.drift[1]:.2g}"))
        yield Cause("fp16-drift", "at-risk", None, breach, evidence, nodes=nodes(trouble.culprits))


def with_troubles(judgement: Judgement, troubles: Mapping[str, Trouble]) -> Judgement:
    """`troubles` are by target."""
    if (trouble := troubles.get(judgement.target.id)) is None:
        return judgement
    causes = (*judgement.causes, *_causes(trouble, judgement.view.graph, judgement.target))
    return replace(
        judgement, causes=tuple(sorted(causes, key=lambda x: EFFECTS.index(x.effect))), saw_data=True
    )


def _troubles(
    examination: Examination, targets: Sequence[Target], graph: Graph, exact: Collection[str]
) -> dict[str, Trouble]:
    kept = {target.id: bool(exact and target.formats[graph.format].keeps_fp32) for target in targets}
    found = {keeps: examination.trouble(exact if keeps else ()) for keeps in set(kept.values())}
    return {id: found[keeps] for id, keeps in kept.items()}


def examine(
    graph: Graph,
    targets: Sequence[Target],
    inputs: object,
    scaling: Scaling | None,
    progress: Progress = silently,
) -> dict[str, Trouble]:
    """For `check`. By target, of those that compute in fp16."""
    data = load_dataset(inputs, graph, {}, scaling, singly=True, most=MOST_SAMPLES)
    if not (targets := fp16_targets(targets, graph)):
        return {}
    backend = backend_for(graph.format)
    limits = child.Limits.for_model(graph.size, None, None)
    with workspace(None) as folder, child.limited(limits):
        backend.stage(graph.source, staged := folder / "original")
        mending = Mending(
            State.of(staged, as_the_original(read_graph(staged), graph), ()), data, Request(), progress
        )
        if mending.trials.lacking:
            raise OpcheckError(f"the data lack the input {', '.join(mending.trials.lacking)}")
        try:
            return _troubles(Examination(mending, mending.start), targets, graph, _kept_in_fp32(graph))
        except Refusal as refusal:
            raise OpcheckError(f"the model cannot be run on your inputs: {refusal}") from None
        finally:
            backend.release()


def _kept_in_fp32(graph: Graph) -> list[str]:
    with suppress(ValueError, TypeError):
        return [
            str(name) for name in json.loads(dialect_of(graph.format).metadata(graph).get(FP32_KEY, "[]"))
        ]
    return []


def mend(mending: Mending, solution: Solution) -> tuple[Solution, dict[str, Trouble], bool]:
    """For `fix`: also what remains by target, and whether the model had any trouble before this stage."""
    state = solution.state
    targets = [] if solution.parts else fp16_targets(state.targets, state.graph)
    if not targets or not mending.trials.has_data():
        return solution, {}, False
    try:
        examination = Examination(mending, state)
        had_trouble = bool(examination.trouble())
        can_keep = any(target.formats[state.graph.format].keeps_fp32 for target in targets)
        noted = _kept_in_fp32(state.graph)
        if noted and not examination.trouble(noted):
            solution = replace(solution, in_fp32=tuple(noted))
        elif had_trouble and can_keep and mending.policy.wants(KEEP_FP32):
            names = tuple(examination.to_keep())
            kept = (node for node in state.graph.nodes if (result := node.output()) and result.name in names)
            share = total_work(kept) / max(total_work(state.graph.nodes), 1)
            detail = f"{counted(len(names), 'node')}, with {share:.0%} of the work; fp32 is slower"
            applied = Applied(
                id=KEEP_FP32.id, kind="exact", title=KEEP_FP32.title, detail=detail, tolerance=None
            )
            solution = replace(solution, applied=(*solution.applied, applied), in_fp32=names)
        troubles = _troubles(examination, targets, state.graph, solution.in_fp32)
        if solution.in_fp32 and not any(troubles.values()):
            # That fix gives up on the very nodes that are now kept.
            solution = replace(solution, skipped=tuple(x for x in solution.skipped if x.id != "fp16-rescale"))
        return solution, troubles, had_trouble
    except Refusal as refusal:
        skipped = Skipped(id=KEEP_FP32.id, reason=f"the model cannot be tried in fp16: {refusal}")
        return replace(solution, skipped=(*solution.skipped, skipped)), {}, False
