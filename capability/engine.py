"""A model and some targets in, a Report out."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from capability.baseline import nearest_baseline
from capability.checks.judge import judge
from capability.checks.judgement import Cause, Judgement
from capability.checks.terms import Verdict
from capability.estimates.budgets import Budgets, Stated, standings, verdict_within
from capability.estimates.estimator import Estimator
from capability.fixes.progress import Progress, silently
from capability.graph.model import Graph, Node
from capability.graph.reader import read_graph, source_of
from capability.ignoring import Ignoring
from capability.lines import Lines
from capability.passes import Views
from capability.report import gates
from capability.report.building import FindingWriter, model_info, target_result
from capability.report.estimates import budget_findings, estimates
from capability.report.locations import FileLocator, Locate, shown_path
from capability.report.model import Finding, FixOffer, NodeRef, Report, TargetResult
from capability.report.printable import PrintableReport
from capability.rules import SEVERITIES
from capability.settings import Settings, load_settings
from capability.targets.target import Target

if TYPE_CHECKING:
    from capability.data.images import Scaling
    from capability.fixes.half_precision import Trouble

#: Runs a model on some data, and tells by target what goes wrong in fp16.
Examine = Callable[[Graph, Sequence[Target]], Mapping[str, "Trouble"]]


@dataclass(frozen=True)
class Analysis:
    graph: Graph
    judgements: Mapping[str, Judgement]
    """By target, in the report's order."""
    report: Report
    lines: Lines
    ref: Callable[[Node], NodeRef]


def choose_targets(
    model_format: str, targets: Sequence[str] | None, settings: Settings
) -> tuple[list[Target], bool]:
    """The targets to judge a model of this format on, and whether that is a survey."""
    catalog = settings.catalog
    if targets:
        named = catalog.resolve([targets] if isinstance(targets, str) else targets)
        return catalog.for_format(named, model_format), False
    if not settings.targets:
        return catalog.reading(model_format), True
    configured = settings.resolve(settings.targets)
    for candidates in (configured, catalog.for_format(configured, model_format)):
        if chosen := [target for target in candidates if model_format in target.formats]:
            return chosen, False
    return catalog.reading(model_format), True


def on_data(inputs: object, scaling: Scaling | None, progress: Progress = silently) -> Examine | None:
    if inputs is None:
        return None
    from capability.fixes.half_precision import examine

    return partial(examine, inputs=inputs, scaling=scaling, progress=progress)


@contextmanager
def _uncollected() -> Iterator[None]:
    """Judging makes a great many small objects, and each search for cycles walks all of a kernel's too."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_uncollected()
def analyse(
    model: object,
    *,
    targets: Sequence[str] | None = None,
    settings: Settings | None = None,
    name: str | None = None,
    locate: Locate | None = None,
    brief: bool = False,
    examine: Examine | None = None,
) -> Analysis:
    """`model` is whatever `read_graph` takes, or a Graph. `name` stands in for its path in the report.

    A `brief` survey is for its table alone, and spends no time on its targets' lines and fixes.
    """
    source = model.source if isinstance(model, Graph) else source_of(model)
    if name is None and source.path is not None:
        name = os.fsdecode(model) if isinstance(model, str | os.PathLike) else shown_path(source.path)
    graph = model if isinstance(model, Graph) else read_graph(source, name)
    settings = (settings or load_settings(source.path or Path.cwd())).at(source.path)
    chosen, survey = choose_targets(graph.format, targets, settings)

    views = Views(graph)
    offers = None if brief and survey else _offers
    writer = FindingWriter(views, locate or FileLocator(source.path and source.path.parent), offers)
    judgements = {target.id: judge(graph, target, views) for target in chosen}
    if examine:
        from capability.fixes.half_precision import with_troubles

        troubles = examine(graph, chosen)
        judgements = {id: with_troubles(each, troubles) for id, each in judgements.items()}
    findings, results, estimator = writer.of_file(), [], Estimator(views)
    if survey and settings.targets:
        findings.append(gates.unread(graph.format, settings.resolve(settings.targets)))
    ignoring = Ignoring(settings, writer)
    for judgement in judgements.values():
        result, found = _on_target(judgement, writer, estimator, settings.budgets, ignoring)
        found += () if survey else gates.idle_device(result)
        results.append(replace(result, outlook=None) if brief and survey else result)
        findings += found
    report = PrintableReport(
        path=name,
        kind=graph.format,
        survey=survey,
        model=model_info(graph),
        targets=tuple(results),
        findings=tuple(filter(ignoring.leaves, findings)),
        fail_on=settings.fail_on or "error",
    )
    return Analysis(graph, judgements, report, writer.lines, writer.ref)


def _offers(cause: Cause, judgement: Judgement) -> Iterable[FixOffer]:
    from capability.fixes.offers import offers_for

    return offers_for(cause, judgement)


def _to_save_memory(judgement: Judgement) -> Sequence[FixOffer]:
    from capability.fixes.schemes import to_save_memory

    return to_save_memory(judgement)


def verdict_on(target: Target, views: Views, budgets: Budgets) -> tuple[Verdict, bool]:
    """With whether the model is at risk there."""
    judgement = judge(views.graph, target, views)
    against = []
    if (budgets or target.budget) and views.graph.format in target.formats:
        against = standings(Estimator(views).of(judgement), target, views.graph.format, budgets)
    return verdict_within(judgement.verdict, against), judgement.at_risk


def _on_target(
    judgement: Judgement, writer: FindingWriter, estimator: Estimator, budgets: Budgets, ignoring: Ignoring
) -> tuple[TargetResult, list[Finding]]:
    """The result rests on all the findings, and those that come with it only on what is heeded."""
    found, target, model_format = writer.of_target(judgement), judgement.target, judgement.view.graph.format
    heeded = ignoring.heeded(judgement)
    shown = found if heeded is judgement else writer.of_target(heeded)
    if model_format not in target.formats:
        return target_result(judgement, found, judgement.verdict, None), shown
    estimate = estimator.of(judgement)
    against = standings(estimate, target, model_format, budgets)
    verdict = verdict_within(judgement.verdict, against)
    if any(each.outcome not in ("fits", "likely fits") for each in against):
        is_vela = target.formats[model_format].memory == "vela"
        offers = _to_save_memory(judgement) if writer.offers else ()
        over = [*budget_findings(estimate, against, target.id, writer.ref, offers, is_vela=is_vela)]
        found, shown = (
            sorted([*each, *over], key=lambda finding: SEVERITIES.index(finding.severity))
            for each in (found, shown)
        )
    return target_result(judgement, found, verdict, estimates(estimate, against, writer.ref)), shown


def check(
    model: object,
    *,
    targets: Sequence[str] | None = None,
    budget: Stated | None = None,
    inputs: object = None,
    scaling: Scaling | None = None,
) -> Report:
    """Judges a model on some targets.

    `model` is a path, bytes, a ModelProto or an ONNXProgram. With no `targets`, those from the settings are
    used, or else every target that reads the format. Raises OpcheckError for an unreadable model or a wrong
    target.

    `budget` is a board's name, or sizes such as `{"ram": "256KiB"}`. With `inputs`, in any form that `fix`
    takes, the model is run to find what overflows or drifts on an fp16 target.
    """
    path = source_of(model).path
    settings = load_settings(path or Path.cwd()).within(budget)
    baseline = nearest_baseline(path) if path else None
    settings = baseline.lending_targets(path, settings) if path and baseline else settings
    report = analyse(model, targets=targets, settings=settings, examine=on_data(inputs, scaling)).report
    return baseline.applied_to(report, settings.fail_on) if baseline else report
