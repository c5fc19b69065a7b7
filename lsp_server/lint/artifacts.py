"""The model files that a script writes or loads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from capability.errors import OpcheckError
from capability.graph.external import DataFiles, data_changed
from capability.graph.frames import Frame
from capability.graph.model import Graph
from capability.lines import Lines
from capability.report.locations import library_location
from capability.report.model import Report
from capability.settings import Settings
from capability.stamps import Stamp
from lsp_server.lint.reading.facts import Link
from lsp_server.lint.script import Place


class ArtifactRequest(NamedTuple):
    """All that an artifact's report depends on, but for the files of weights that it turns out to name."""

    path: Path
    stamp: Stamp
    targets: tuple[str, ...]
    settings: Settings
    records: Stamp | None = None
    """When an export's lines were last recorded."""


@dataclass(frozen=True, eq=False)
class Artifact:
    report: Report
    """Its locations are those of the traces, as they were at the export."""
    frames: tuple[Frame, ...] = ()
    """All of the user's lines that the traces name."""
    blamed: tuple[tuple[tuple[str | None, int], ...], ...] = ()
    """For each finding: the distinct paths and lines of its nodes."""
    data_files: DataFiles = field(default_factory=dict)


@dataclass(frozen=True)
class Linked:
    link: Link
    request: ArtifactRequest
    artifact: Artifact
    lines: dict[tuple[str | None, int], Place]
    """Where the lines of its traces are now."""
    outdated: bool
    """A line of its traces is no longer in the code."""


#: Gives None while an artifact is still being read.
Reader = Callable[[ArtifactRequest], Artifact | None]


@lru_cache(maxsize=2)
def _graph_at(path: Path, stamp: Stamp) -> Graph:
    from capability.graph.reader import read_graph

    return read_graph(path, path.name)


def read_artifact(request: ArtifactRequest) -> Artifact:
    from capability.engine import analyse

    name = request.path.name
    try:
        # Other targets or settings call for judging it again, not for reading it again.
        if data_changed(_graph_at(request.path, request.stamp).data_files):
            _graph_at.cache_clear()
        analysis = analyse(
            _graph_at(request.path, request.stamp),
            targets=request.targets,
            settings=request.settings,
            name=name,
            locate=library_location,
        )
    except OpcheckError as error:
        return Artifact(Report(path=name, kind=None, error=str(error)))
    report = analysis.report
    if report.survey:
        report = replace(report, findings=tuple(finding for finding in report.findings if not finding.target))
    sources = dict.fromkeys(map(Lines(analysis.graph).of, analysis.graph.nodes))
    blamed = (
        tuple(
            dict.fromkeys((node.location.path, node.location.line) for node in finding.nodes if node.location)
        )
        for finding in report.findings
    )
    frames = tuple({frame: None for source in sources for frame in source.own})
    return Artifact(report, frames, tuple(blamed), analysis.graph.data_files)


def speaking_links(links: Sequence[Link]) -> Iterator[Link]:
    """For each file, the link that its findings are shown at: its last writer, or else its first reader."""
    chosen: dict[Path, Link] = {}
    for link in links:
        if link.writes or link.path not in chosen:
            chosen[link.path] = link
    return iter(chosen.values())
