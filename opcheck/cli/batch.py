"""Checks many files: finds them in folders, and spreads the models over all cores."""

from __future__ import annotations

import glob
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from capability.baseline import nearest_baseline
from capability.errors import OpcheckError
from capability.graph.formats import FORMATS, MODEL_SUFFIXES
from capability.graph.sniff import sniff
from capability.graph.source import Source
from capability.project import OTHERS_FOLDERS
from capability.report.model import Report
from capability.rules import Severity
from capability.settings import Override, load_settings
from lsp_server.lint.script import CODE_SUFFIXES
from opcheck.cli.startup import tune_for_checking

if TYPE_CHECKING:
    from capability.engine import Analysis, Examine

_SHARED_SUFFIXES = {suffix for each in FORMATS.values() for suffix in each.shared_suffixes}

#: Starting a worker costs about as much as checking this many small models, or this many scripts.
_FEWEST_MODELS, _FEWEST_FILES = 4, 200


@dataclass(frozen=True)
class Options:
    targets: Sequence[str] | None
    format: str
    budgets: Mapping[str, int]
    inputs: str | None
    scaling: str | None
    fail_on: Severity | None = None
    with_baseline: bool = True


class Checked(NamedTuple):
    report: Report
    drawing: str = ""
    """Of a model, for the formats that show its graph."""


def check_all(paths: Sequence[str], options: Options) -> list[Checked]:
    errors: list[OSError] = []
    files = list(dict.fromkeys(file for path in paths for file in _expand(path, errors.append)))
    unlisted = [
        Checked(
            Report(path=error.filename, kind=None, error=f"{error.filename}: {str(error.strerror).lower()}")
        )
        for error in errors
    ]
    if not files and not unlisted:
        raise OpcheckError(f"no model, script or notebook in {', '.join(paths)}")
    reports: Iterable[Checked] = _reports(files, partial(_check, options=options, is_alone=len(files) == 1))
    if len(files) > 1 and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        reports = track(reports, "Checking", total=len(files), console=Console(stderr=True), transient=True)
    return [*reports, *unlisted]


def _expand(argument: str, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    # Windows' shells leave wildcards to the program.
    matches = [] if os.path.lexists(argument) else sorted(glob.glob(argument))  # noqa: PTH207
    for path in map(Path, matches or [argument]):
        if os.path.isdir(path):  # noqa: PTH112 - never raises
            yield from _walk(path, on_error)
        else:
            yield path


def _walk(root: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    for folder, folders, names in os.walk(root, onerror=on_error):
        excludes = load_settings(Path(folder)).excludes
        inner = (Path(folder, name) for name in folders)
        folders[:] = sorted(path.name for path in inner if not (_is_skipped(path) or excludes(path)))
        for name in sorted(names):
            path = Path(folder, name)
            suffix = path.suffix.lower()
            wanted = (suffix in MODEL_SUFFIXES or suffix in CODE_SUFFIXES) and not excludes(path)
            if wanted and not name.startswith(".") and (suffix not in _SHARED_SUFFIXES or _is_model(path)):
                yield path


def _is_skipped(folder: Path) -> bool:
    is_environment = any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110
    return folder.name.startswith(".") or folder.name in OTHERS_FOLDERS or is_environment


def _is_model(path: Path) -> bool:
    try:
        return path.is_file() and bool(sniff(Source(path), trust_suffix=False))
    except (OpcheckError, OSError):
        return False


def is_other_file(name: str) -> bool:
    """A MediaPipe graph or an ONNX tensor starts as a model does, so only reading it tells."""
    from capability.graph.reader import read_graph

    path = Path(name)
    if load_settings(path).excludes(path):
        return True
    if path.suffix.lower() not in _SHARED_SUFFIXES or not os.path.isfile(path):  # noqa: PTH113
        return False
    try:
        return not (_is_model(path) and read_graph(path).nodes)
    except OpcheckError:
        return True


def _check(path: Path, options: Options, is_alone: bool) -> Checked:
    from lsp_server.lint.files import check_path

    try:
        settings = load_settings(path).under(Override(budgets=options.budgets, fail_on=options.fail_on))
        if options.with_baseline and not options.targets and (baseline := nearest_baseline(path)):
            settings = baseline.lending_targets(path, settings)
        is_model = path.suffix.lower() not in CODE_SUFFIXES
        if options.format == "model-explorer" and not (is_alone and is_model):
            raise OpcheckError("--format model-explorer is for one model file")

        def check(examine: Examine | None = None) -> Checked:
            drawings: list[str] = []
            report = check_path(
                path,
                targets=options.targets,
                settings=settings,
                brief=options.format == "text",
                examine=examine,
                analysed=lambda analysis: drawings.append(_drawing(analysis, options.format)),
            )
            return Checked(report, *drawings)

        if options.inputs is None:
            return check()
        from capability.engine import on_data
        from capability.fixes.progress_bar import progress_bar

        if not (is_alone and is_model):
            raise OpcheckError("--inputs is for one model file")
        with progress_bar() as progress:
            return check(examine=on_data(options.inputs, options.scaling, progress))
    except OpcheckError:
        raise
    except Exception as error:
        # A fault of ours on one file must not cost the reports on the others.
        said = f"{path}: internal error ({type(error).__name__}: {error})"
        return Checked(Report(path=str(path), kind=None, error=said))


def _drawing(analysis: Analysis, report_format: str) -> str:
    if report_format == "html":
        from capability.picture.drawing import for_a_page

        return for_a_page(analysis)
    if report_format == "model-explorer":
        from capability.picture.overlay import overlay

        if len(analysis.judgements) != 1:
            raise OpcheckError("--format model-explorer is for one target; choose it with -t")
        return overlay(analysis, *analysis.judgements)
    return ""


@contextmanager
def _interrupts_held_back() -> Iterator[None]:
    """Workers inherit the mask. Ctrl-C would make one that is still starting print a traceback."""
    if sys.platform == "win32":
        yield
        return
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tune_for_checking()


def _reports(files: list[Path], check: Callable[[Path], Checked]) -> Iterator[Checked]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    models = sum(file.suffix.lower() not in CODE_SUFFIXES for file in files)
    if cores == 1 or (models < _FEWEST_MODELS and len(files) < _FEWEST_FILES):
        yield from map(check, files)
        return

    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Forking is unsafe once the progress bar has started its thread. Windows waits on at most 61 workers.
    pool = ProcessPoolExecutor(
        min(cores, len(files), 61),
        mp_context=get_context("spawn"),
        initializer=_start_worker,
    )
    try:
        with _interrupts_held_back():
            reports = pool.map(check, files)
        yield from reports
    finally:
        pool.shutdown(cancel_futures=True)
