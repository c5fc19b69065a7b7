"""Judge every probe with the engine, and set each verdict beside the toolchain's recorded answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from capability.checks.judge import judge
from capability.checks.judgement import Judgement
from capability.errors import OpcheckError
from capability.graph.reader import read_graph
from capability.passes import Views
from capability.targets.target import Target
from capability.toolchains.agreement import MEANINGS, Disagreement, disagreement
from capability.toolchains.runner import Answer
from probes.probe import Probe
from probes.recording import Built
from probes.records import folder_of, read_record


@dataclass(frozen=True)
class Replayed:
    probe: Probe
    answer: Answer
    judgement: Judgement = field(repr=False)

    @property
    def kind(self) -> Disagreement | None:
        return disagreement(self.judgement.verdict, self.judgement.at_risk, self.answer)


@dataclass(frozen=True)
class Known:
    """A disagreement that is put up with."""

    kind: str
    reason: str = ""


@dataclass(frozen=True, repr=False)
class Replay:
    target: Target
    known: Mapping[str, Known]
    cases: list[Replayed] = field(default_factory=list)
    """The probes on which the toolchain gave a verdict."""
    unrecorded: list[str] = field(default_factory=list)
    """The probes that are new or changed since the record was made."""

    @property
    def disagreements(self) -> list[Replayed]:
        return [case for case in self.cases if case.kind]

    @property
    def surprises(self) -> list[Replayed]:
        return [case for case in self.disagreements if not self._is_known(case)]

    @property
    def outdated(self) -> list[str]:
        """Entries of the known list that no longer hold. Only meaningful when all probes were replayed."""
        current = {case.probe.id for case in self.disagreements if self._is_known(case)}
        return [name for name in self.known if name not in current and name not in self.unrecorded]

    def _is_known(self, case: Replayed) -> bool:
        return case.probe.id in self.known and self.known[case.probe.id].kind == case.kind


def replay(built: Sequence[Built], targets: Sequence[Target], folder: Path | None = None) -> list[Replay]:
    """The probes are of one format, which all the targets read."""
    records = [read_record(target.id, folder) for target in targets]
    replays = [Replay(target, read_known(target.id, folder)) for target in targets]
    for each in built:
        try:
            graph = read_graph(each.model)
        except OpcheckError as error:
            raise OpcheckError(f"the probe {each.probe.id} cannot be read: {error}") from error
        views, digest = Views(graph), each.digest
        for result, record in zip(replays, records, strict=True):
            entry = record.entries.get(each.probe.id)
            if entry is None or entry.digest != digest:
                result.unrecorded.append(each.probe.id)
            elif entry.answer.verdict != "timeout":
                result.cases.append(Replayed(each.probe, entry.answer, judge(graph, result.target, views)))
    return replays


def read_known(target: str, folder: Path | None = None) -> dict[str, Known]:
    """A line is a probe, the kind of disagreement and, if it is understood, the reason, with tabs between."""
    path = _known_path(target, folder)
    known = {}
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines() if path.is_file() else [], 1):
        probe, kind, reason, *_ = *line.split("\t", 2), "", ""
        if kind in MEANINGS:
            known[probe] = Known(kind, reason)
        elif line.strip():
            raise OpcheckError(f"{path}:{number}: expected a probe, a tab, and one of {', '.join(MEANINGS)}")
    return known


def accept(result: Replay, folder: Path | None = None) -> Path:
    """Makes today's disagreements the known ones, keeping the reasons that were given."""
    lines = []
    for case in result.disagreements:
        earlier = result.known.get(case.probe.id)
        reason = earlier.reason if earlier and earlier.kind == case.kind else ""
        lines.append(f"{case.probe.id}\t{case.kind}\t{reason}".rstrip() + "\n")
    path = _known_path(result.target.id, folder)
    if lines:
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(sorted(lines)), encoding="utf-8", newline="\n")
    else:
        path.unlink(missing_ok=True)
    return path


def _known_path(target: str, folder: Path | None) -> Path:
    return (folder or folder_of(target)) / "known" / f"{target}.tsv"
