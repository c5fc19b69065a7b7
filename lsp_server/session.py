"""The open documents and their problems, kept up to date as documents, artifacts and settings change.

It speaks no protocol: the language server and the pylsp plugin both drive it.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from capability.errors import OpcheckError
from capability.graph.external import DataFiles, data_changed
from capability.lines.records import marker
from capability.settings import Settings, load_settings
from capability.stamps import Stamp, stamp_of
from capability.targets.catalog import Catalog
from lsp_server.background import BackgroundReader
from lsp_server.lint.artifacts import Artifact, ArtifactRequest
from lsp_server.lint.linter import LintResult, lint, validate_settings
from lsp_server.lint.problems import Problem
from lsp_server.lint.reading.imports import project_roots
from lsp_server.lint.script import CODE_SUFFIXES, MAX_SOURCE_BYTES, Script, load_script

logger = logging.getLogger(__name__)

#: How far to look for the closed files that export an open file's modules.
_MOST_NEIGHBOURS = 300
_MOST_EXPORTERS = 3
_LARGEST_NEIGHBOUR = 4 << 20


class UriText(NamedTuple):
    """What an editor knows by one URI: a file, or one cell."""

    uri: str
    first_line: int
    last_line: int
    version: int | None = None


@dataclass(frozen=True)
class Document:
    script: Script
    parts: tuple[UriText, ...]
    folder: Path
    """Where its settings are looked for."""
    hidden: tuple[range, ...] = ()
    """The lines on which the client shows no diagnostic."""


class Configuration(NamedTuple):
    settings: Settings
    catalog: Catalog
    error: str | None = None


@dataclass
class Linted:
    result: LintResult | None = None
    watched: dict[Path, Stamp | None] = field(default_factory=dict)
    data_files: list[DataFiles] = field(default_factory=list)
    waiting: set[ArtifactRequest] = field(default_factory=set)
    outdated: bool = False


class Workspace:
    def __init__(self, on_read: Callable[[], object]) -> None:
        self.reader = BackgroundReader(on_read)
        self.documents: dict[str, Document] = {}
        self._checked: dict[str | Path, Linted] = {}
        """By an open document's key, or a closed exporter's path."""
        self._exporters: dict[str, list[Path]] = {}
        self._configurations: dict[Path, Configuration] = {}

    def put(self, key: str, document: Document, *, from_disk: bool = False) -> None:
        """`from_disk`: it has just been opened or saved, which is when its neighbours are looked through."""
        self.documents[key] = document
        if from_disk:
            self._exporters[key] = list(islice(_exporters_of(document.script), _MOST_EXPORTERS))
        self._checked.setdefault(key, Linted()).outdated = True
        self._outdate_readers_of(document.script.path)

    def close(self, key: str) -> None:
        if document := self.documents.pop(key, None):
            self._exporters.pop(key, None)
            self._outdate_readers_of(document.script.path)

    def _outdate_readers_of(self, path: Path | None) -> None:
        for checked in self._checked.values():
            checked.outdated |= path in checked.watched

    def look_for_changes(self) -> bool:
        """Whether a file has changed or a read has ended, so that `update` has work to do."""
        for folder, old in list(self._configurations.items()):
            if (new := read_configuration(folder)) != old:
                self._configurations[folder] = new
                if new.catalog is not old.catalog:
                    self.reader.forget()
                for checked in self._checked.values():
                    checked.outdated = True
        for checked in self._checked.values():
            checked.outdated = (
                checked.outdated
                or any(stamp_of(path) != stamp for path, stamp in checked.watched.items())
                or any(map(data_changed, checked.data_files))
                or any(map(self.reader, checked.waiting))
            )
        return any(checked.outdated for checked in self._checked.values())

    def update(self) -> None:
        open_paths = {document.script.path for document in self.documents.values()}
        closed = {path for paths in self._exporters.values() for path in paths} - open_paths
        roots: list[str | Path] = [*self.documents, *closed]
        self._checked = {
            root: self._check(root) if (old := self._checked.get(root)) is None or old.outdated else old
            for root in roots
        }

    def result(self, key: str) -> LintResult | None:
        return self._checked[key].result if key in self._checked else None

    def results(self) -> Iterator[tuple[LintResult, bool]]:
        """Each with whether its script is open."""
        return ((c.result, root in self.documents) for root, c in self._checked.items() if c.result)

    def problems(self) -> Iterator[tuple[Problem, bool]]:
        for result, is_open in self.results():
            yield from ((problem, is_open) for problem in result.problems if problem.rule != "syntax-error")

    def configuration(self, folder: Path) -> Configuration:
        if folder not in self._configurations:
            self._configurations[folder] = read_configuration(folder)
        return self._configurations[folder]

    def _check(self, root: str | Path) -> Linted:
        checked = Linted(watched={marker(): stamp_of(marker())})
        by_path = {document.script.path: document.script for document in self.documents.values()}

        def load(path: Path) -> Script | None:
            checked.watched[path] = stamp_of(path)
            return by_path.get(path) or load_script(path)

        def read(request: ArtifactRequest) -> Artifact | None:
            checked.watched[request.path] = request.stamp
            artifact = self.reader(request)
            if artifact is None:
                checked.waiting.add(request)
            else:
                checked.data_files.append(artifact.data_files)
            return artifact

        script = load(root) if isinstance(root, Path) else self.documents[root].script
        if script is None or len(script.text) > MAX_SOURCE_BYTES:
            return checked
        settings, catalog, _ = self.configuration(
            root.parent if isinstance(root, Path) else self.documents[root].folder
        )
        try:
            checked.result = lint(script, settings=settings, catalog=catalog, read=read, load=load)
        except Exception:
            logger.exception("could not check %s", root)
            return checked
        for link in checked.result.context.facts.links:
            # A file that did not exist a moment ago is compared with that, not with now.
            checked.watched.setdefault(link.path, None)
        return checked


def read_configuration(folder: Path) -> Configuration:
    try:
        settings = load_settings(folder)
        validate_settings(settings)
        catalog = settings.catalog
    except OpcheckError as error:
        return Configuration(Settings(), Settings().catalog, str(error))
    try:
        catalog.resolve(settings.targets)
    except OpcheckError as error:
        return Configuration(Settings(), Settings().catalog, f"{settings.path}: targets: {error}")
    return Configuration(settings, catalog)


def _exporters_of(script: Script) -> Iterator[Path]:
    """Files nearby that seem to import this one and to export something."""
    path = script.path
    if path is None or path.suffix != ".py" or "def forward" not in script.text:
        return
    name = (path.parent.name if path.stem == "__init__" else path.stem).encode()
    for folder in (path.parent, *project_roots(path)):
        try:
            names = sorted(entry for entry in os.listdir(folder) if entry.endswith(CODE_SUFFIXES))  # noqa: PTH208
            names = [entry for entry in names if not entry.startswith(".")]
            for other in (folder / entry for entry in names[:_MOST_NEIGHBOURS]):
                stamp = stamp_of(other)
                if other != path and stamp and stamp.size < _LARGEST_NEIGHBOUR:
                    data = other.read_bytes()
                    if name in data and (b"onnx" in data or b"litert" in data) and b"export" in data:
                        yield other
        except OSError:
            continue
