"""How much opcheck knows of each export call, what it finds, and how long that takes."""

from __future__ import annotations

import statistics
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks.scripts.corpus import CACHE, Repository, export_calls
from capability.settings import Settings
from lsp_server.lint.linter import LintResult, lint
from lsp_server.lint.rules.coverage import understood_of
from lsp_server.lint.script import Script, read_script
from lsp_server.server import collect_rarely

TARGETS = ("ncs2", "ethos-u55")
_COLUMNS = ("calls", "noted", "path", "exporter", "opset", "all three", "forward()")


def linted(script: Script, targets: Sequence[str] = TARGETS) -> LintResult:
    return lint(script, settings=Settings(), targets=targets)


def _at_call(result: LintResult, line: int) -> dict[str, bool]:
    context = result.context
    origins = [
        origin
        for origin in context.facts.origins
        if origin.call.place.script is context.script and origin.call.place.span.line == line
    ]
    noted = any(p.rule == "export-coverage" and p.place.span.line == line for p in result.problems)
    if not origins:
        return {"calls": True, "noted": noted}
    # A call that is reached several times counts by the time that least is known of.
    each = [understood_of(context, origin) for origin in origins]
    facts = {name: all(getattr(one, name) for one in each) for name in ("path", "exporter", "opset")}
    followed = all(origin.forward.followed for origin in origins)
    return {"calls": True, "noted": noted, **facts, "all three": all(facts.values()), "forward()": followed}


def _edit_times(path: Path, script: Script) -> list[float]:
    times = []
    for edit in range(5):
        started = time.process_time()
        linted(Script.of_text(path, f"{script.text}\nedit = {edit}\n"))
        times.append((time.process_time() - started) * 1000)
    return times


def report(repositories: Sequence[Repository], *, details: bool) -> None:
    totals = Counter[str]()
    times: list[float] = []
    collect_rarely()
    for repository in repositories:
        for path, lines in export_calls(repository):
            script = read_script(path)
            result = linted(script)
            times += _edit_times(path, script)
            for line in lines:
                row = _at_call(result, line)
                totals.update(name for name in row if row[name])
                if details:
                    lacking = [name for name in _COLUMNS if not row.get(name)]
                    print(f"{path.relative_to(CACHE)}:{line}  lacks: {', '.join(lacking) or 'nothing'}")
            for problem in result.problems:
                if problem.rule != "export-coverage":
                    totals["findings"] += 1
                    if details:
                        at = problem.place.location
                        print(f"    {problem.rule}: {problem.message} | {Path(str(at)).name} {at.text:.70}")
    print(", ".join(f"{name}: {totals[name]}" for name in (*_COLUMNS, "findings")))
    high = statistics.quantiles(times, n=20)[-1]
    print(f"Linting after an edit: median {statistics.median(times):.0f} ms, 95th percentile {high:.0f} ms")
