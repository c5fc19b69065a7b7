"""Any path, or a cell, to a Report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from capability.errors import OpcheckError
from capability.report.model import Report
from capability.report.printable import PrintableReport
from capability.settings import Settings, load_settings
from lsp_server.lint.script import CODE_SUFFIXES, Script, read_script

if TYPE_CHECKING:
    from capability.engine import Analysis, Examine


def check_path(
    path: Path,
    *,
    targets: Sequence[str] | None = None,
    settings: Settings | None = None,
    brief: bool = False,
    examine: Examine | None = None,
    analysed: Callable[[Analysis], None] = lambda analysis: None,
) -> Report:
    """Checks a model, or a script or notebook together with the models that it writes and loads.

    A file that cannot be read gives a Report with an `error`. A wrong target or bad settings raise.
    For a model, `analysed` is shown all that the report rests on.
    """
    settings = settings or load_settings(path)
    if targets:
        settings.catalog.resolve(targets)
    if path.suffix.lower() not in CODE_SUFFIXES:
        analysis = _analyse(path, targets, settings, brief, examine)
        if isinstance(analysis, Report):
            return analysis
        analysed(analysis)
        return analysis.report

    from lsp_server.lint.artifacts import read_artifact
    from lsp_server.lint.linter import lint

    try:
        script = read_script(path.absolute())
    except OpcheckError as error:
        return PrintableReport(path=str(path), kind=None, error=f"{path}: {error}")
    result = lint(script, settings=settings, targets=targets or (), read=read_artifact)
    return PrintableReport(
        path=str(path),
        kind="notebook" if path.suffix.lower() == ".ipynb" else "python",
        findings=tuple(problem.to_finding() for problem in result.problems),
        fail_on=result.context.settings.fail_on or "error",
    )


def _analyse(
    path: Path, targets: Sequence[str] | None, settings: Settings, brief: bool, examine: Examine | None
) -> Analysis | Report:
    """A Report if the file cannot be read."""
    from capability.engine import analyse
    from capability.graph.reader import read_graph

    if settings.ignore or settings.narrow_ignores or any(each.paths for each in settings.overrides):
        from lsp_server.lint.linter import validate_settings

        validate_settings(settings)
    try:
        graph = read_graph(path)
    except OpcheckError as error:
        return PrintableReport(path=str(path), kind=None, error=f"{path}: {error}")
    return analyse(graph, targets=targets, settings=settings, name=str(path), brief=brief, examine=examine)


def check_cell(source: str, *, earlier: Sequence[str] = (), targets: Sequence[str] | None = None) -> Report:
    """Checks a cell's code before it runs. The cells before it give its imports and names.

    A location's `cell` counts through `earlier` and then this one, from 1. An earlier cell is reported only
    for what this one exports, such as a line of its `forward()`. Artifacts are not read.
    """
    from lsp_server.lint.linter import lint

    script = Script.of_cells(None, enumerate([*earlier, source], 1))
    result = lint(script, settings=load_settings(Path.cwd()), targets=targets or ())
    first_line = script.cells[-1].first_line
    problems = (
        problem
        for problem in result.problems
        # The cell is about to run, and its exports are checked then.
        if problem.rule != "export-coverage"
        and any(p and p.script is script and p.span.line >= first_line for p in (problem.place, problem.call))
    )
    return PrintableReport(
        path=None, kind="notebook", findings=tuple(problem.to_finding() for problem in problems)
    )
