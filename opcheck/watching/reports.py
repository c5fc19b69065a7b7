"""From what the watched processes left behind to records and reports."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from capability.errors import OpcheckError
from capability.graph.frames import Frame
from capability.lines.sightings import Sighting
from capability.report.locations import FileLocator, shown_path
from capability.report.model import Report
from capability.settings import Settings
from jupyter_ext.exports.failures import Failure
from jupyter_ext.exports.files import written_since
from lsp_server.lint.comments import read_comments
from lsp_server.lint.script import load_script
from opcheck.watching.watcher import Seen


def targets_for(script: Path | None, asked: Sequence[str] | None, settings: Settings) -> list[str]:
    """Those of `-t`, or else of the script's comment. Raises for a wrong name."""
    code = load_script(script) if script and not asked else None
    names = [name.text for name in read_comments(code).targets] if code else list(asked or ())
    settings.catalog.resolve(names or settings.targets)
    return names


def _left_in(folder: Path) -> Iterator[Seen]:
    for file in sorted(folder.glob("*.json"), key=lambda file: file.stat().st_mtime):
        # A process that was killed may have left half a file.
        with suppress(ValueError, msgspec.ValidationError):
            yield msgspec.convert(json.loads(file.read_text(encoding="ascii")), Seen)


def reports_on(
    folder: Path, started: float, words: Sequence[str], targets: Sequence[str], settings: Settings
) -> list[Report]:
    processes = list(_left_in(folder))
    sightings = [sighting for seen in processes for sighting in seen.sightings]
    # No hook sees what C++ code or another program writes.
    files: dict[Path, list[Frame]] = {path: [] for path in written_since(started, " ".join(words), {})}
    files.update((Path(path), stack) for seen in processes for path, stack in seen.files)
    reports = [
        _check(path, shown_path(path), sightings, stack, targets, settings)
        for path, stack in files.items()
        if path.is_file() and path.stat().st_size
    ]
    for seen in processes:
        reports += (_check(Path(copy), None, sightings, [], targets, settings) for copy in seen.unsaved)
        reports += [_failed(seen.failure)] if seen.failure else []
    return reports


def _check(
    path: Path,
    name: str | None,
    sightings: Sequence[Sighting],
    written_at: Sequence[Frame],
    targets: Sequence[str],
    settings: Settings,
) -> Report:
    from capability.engine import analyse
    from capability.graph.reader import read_graph
    from capability.lines.recording import record

    try:
        graph = read_graph(path, name or "the model in memory")
    except OpcheckError as error:
        return Report(path=name, kind=None, error=str(error))
    record(graph, sightings, written_at, is_saved=name is not None)
    # A script may write both formats, as it may name targets for both.
    reading = [target.id for target in settings.catalog.resolve(targets) if graph.format in target.formats]
    report = analyse(
        graph, targets=reading or targets, settings=settings, locate=FileLocator(Path.cwd())
    ).report
    return msgspec.structs.replace(report, path=name)


def _failed(failure: Failure) -> Report:
    finding = failure.finding(FileLocator())
    path = finding.location.path if finding.location else "the command"
    return Report(path=path, kind="python", findings=(finding,))
