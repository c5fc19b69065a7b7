"""A script in, its problems out: those of its code, and those of its artifacts."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from capability.errors import OpcheckError
from capability.ignoring import is_set_aside
from capability.lines.records import marker
from capability.rules import RULES
from capability.settings import Override, Settings
from capability.stamps import stamp_of
from capability.targets.catalog import Catalog
from capability.targets.target import Target
from capability.tomlfile import did_you_mean
from lsp_server.lint.artifacts import ArtifactRequest, Linked, Reader, speaking_links
from lsp_server.lint.comments import is_ignored, read_comments
from lsp_server.lint.problems import Problem
from lsp_server.lint.reading.readings import read_facts
from lsp_server.lint.reading.run import Loader
from lsp_server.lint.reading.values import assumed_in
from lsp_server.lint.relocation import relocate
from lsp_server.lint.rules.coverage import describe_defaults
from lsp_server.lint.rules.registry import CHECKS, Context
from lsp_server.lint.runs import add_recorded_links
from lsp_server.lint.script import Script, load_script

#: These foretell what an artifact's own findings tell for certain.
_FORECASTS = {"slice-assignment", "mask-indexing", "unsupported-call"}


@dataclass(frozen=True)
class LintResult:
    context: Context
    problems: tuple[Problem, ...]


def validate_settings(settings: Settings) -> None:
    """Raises for a name in `ignore` that is no rule, and for a wrong target anywhere."""
    importlib.import_module("capability.checks.rules")
    where = f"{settings.path}: " if settings.path else ""
    names: set[str] = set()
    parts: list[Settings | Override] = [settings, *settings.overrides]
    for part in parts:
        names |= {*part.ignore, *(each.rule.lower() for each in part.narrow_ignores)}
        settings.resolve(tuple(each.target for each in part.narrow_ignores if each.target), "ignore")
    for override in settings.overrides:
        settings.resolve(override.targets or ())
    for name in sorted(names - RULES.keys()):
        raise OpcheckError(f"{where}ignore: no rule is called {name!r}{did_you_mean(name, RULES)}")


def _choose(
    script: Script, targets: Sequence[str], settings: Settings, catalog: Catalog
) -> tuple[list[Target], Settings]:
    """The command line comes first, then the script's comments, then the settings."""
    if targets:
        return catalog.resolve(targets), settings
    commented: dict[str, Target] = {}
    for name in read_comments(script).targets:
        # A wrong name is a finding of its own.
        with suppress(OpcheckError):
            commented.update((target.id, target) for target in catalog.resolve([name.text]))
    if commented:
        return list(commented.values()), settings.under(Override(targets=tuple(commented)))
    return settings.resolve(settings.targets), settings


def lint(
    script: Script,
    *,
    settings: Settings,
    catalog: Catalog | None = None,
    targets: Sequence[str] = (),
    read: Reader | None = None,
    load: Loader = load_script,
) -> LintResult:
    """Without `read`, artifacts are left out."""
    validate_settings(settings)
    settings, catalog = settings.at(script.path), catalog or settings.catalog
    chosen, settings = _choose(script, targets, settings, catalog)
    facts = read_facts(script, load)
    artifacts = []
    if read:
        add_recorded_links(script, facts)
    for link in speaking_links(facts.links) if read else ():
        stamp = stamp_of(link.path)
        own = settings.under(Override(targets=())) if settings.excludes(link.path) else settings
        request = stamp and ArtifactRequest(link.path, stamp, tuple(targets), own, stamp_of(marker()))
        if read and request and (artifact := read(request)):
            lines, outdated = relocate(
                artifact.frames, [script, *facts.imported], load, request.stamp.modified
            )
            artifacts.append(Linked(link, request, artifact, lines, outdated))
    context = Context(script, facts, settings, catalog, chosen, artifacts)

    found = [problem for linked in artifacts for problem in _of_artifact(linked)]
    # A line whose finding is ignored counts too, or its forecast would take that finding's place.
    confirmed = {
        (finding.target, place.script, place.span.line)
        for linked in artifacts
        for finding, blamed in zip(linked.artifact.report.findings, linked.artifact.blamed, strict=True)
        for place in filter(None, map(linked.lines.get, blamed))
    }
    defaults = {
        origin.call.where(name): assumed_in(value)
        for origin in facts.origins
        for name, value in origin.call.kwargs.items()
        if name in origin.call.key_places
    }
    distinct: dict[object, Problem] = {}
    for name, check in CHECKS.items():
        for problem in check(context) if name not in settings.ignore else ():
            place = problem.place
            if name not in _FORECASTS or (problem.target, place.script, place.span.line) not in confirmed:
                key = (name, problem.message, place.script, place.span)
                # One line may serve several exports.
                if key not in distinct or problem.severity == "error":
                    assuming = describe_defaults((*defaults.get(place, ()), *problem.chosen))
                    why = "; ".join(filter(None, (problem.why, assuming)))
                    # The user may never export that one of the script's models.
                    severity = (
                        "warning" if problem.chosen and problem.severity == "error" else problem.severity
                    )
                    distinct[key] = replace(problem, rule=name, why=why, severity=severity)
    problems = [problem for problem in (*distinct.values(), *found) if not _is_silenced(problem, settings)]
    problems.sort(
        key=lambda p: (p.place.script is not script, str(p.place.script.path), p.place.span, p.rule)
    )
    problems.sort(key=lambda problem: problem.rule == "export-coverage")
    return LintResult(context, tuple(problems))


def _of_artifact(linked: Linked) -> Iterator[Problem]:
    link, artifact = linked.link, linked.artifact
    for finding, blamed in zip(artifact.report.findings, artifact.blamed, strict=True):
        lines = {then: linked.lines[then] for then in blamed if then in linked.lines}
        kept = {then: place for then, place in lines.items() if not is_ignored(finding.rule, place)}
        if kept or not lines or len(lines) < len(blamed):
            yield Problem(
                rule=finding.rule,
                severity=finding.severity,
                target=finding.target,
                message=f"{link.path.name}: {finding.message}",
                why=finding.why,
                evidence=finding.evidence,
                place=link.call.head,
                call=link.call.place,
                artifact=link.path,
                finding=finding,
                lines=kept,
            )


def _is_silenced(problem: Problem, settings: Settings) -> bool:
    is_error = problem.severity == "error"
    if is_set_aside(settings, problem.rule, problem.target, is_error=is_error):
        return True
    if is_ignored(problem.rule, problem.place):
        return True
    if problem.call is None:
        return False
    span = problem.call.span
    ends = (span._replace(end_line=span.line), span._replace(line=span.end_line))
    return any(is_ignored(problem.rule, problem.call.to(end)) for end in ends)
