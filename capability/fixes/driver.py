"""A model and some targets in; a proven, rewritten model out."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from capability import engine
from capability.errors import OpcheckError
from capability.fixes import files
from capability.fixes import request as requests
from capability.fixes.interface import backend_for, can_fix
from capability.fixes.proof import Proof
from capability.fixes.request import Inputs, Request
from capability.fixes.result import FixResult, Skipped
from capability.fixes.search import Progress, Search, State
from capability.graph.model import Graph
from capability.graph.reader import read_graph
from capability.report.model import Report
from capability.settings import Settings, load_settings
from capability.targets.schema import FORMAT_TITLES
from capability.targets.target import Target

__all__ = ["Request", "fix", "run_fix"]


def fix(
    model: object,
    *,
    targets: Sequence[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    opset: int | None = None,
    dims: Mapping[str, int] | None = None,
    only: Sequence[str] | None = None,
    inputs: Inputs | None = None,
    tolerance: float | None = None,
    unverified: bool = False,
    strip_traces: bool = False,
    dry_run: bool = False,
) -> FixResult:
    """Rewrites a model to suit some targets, checks that its outputs are unchanged, and writes a new file.

    Args:
        model: A path, bytes, a ModelProto or an ONNXProgram. It is never changed.
        targets: Names, aliases or globs. By default, those from the settings.
        output: The file to write. By default NAME.fixed.EXT, or model.fixed.EXT for a model in memory.
        opset: The ONNX opset to convert to. By default the nearest that suits the targets.
        dims: Sizes for dynamic dimensions, by name.
        only: The fixes to use. With no target, they are applied wherever they can be.
        inputs: Arrays by input name, or an .npz file of them, to compare the two models on.
        tolerance: The relative difference allowed in an output; a tenth of it is allowed as an absolute one.
        unverified: Write the model even if the original cannot be run for comparison.
        strip_traces: Remove the stack traces, which hold the author's paths and source lines.
        dry_run: Do everything but write the file.

    Raises:
        OpcheckError: For an unreadable model or a wrong argument. A fix that falls short does not raise: see
            the result's `ok`, `skipped` and `remaining`.
    """
    request = Request(
        targets=targets,
        output=output,
        opset=opset,
        dims=dims,
        only=only,
        inputs=inputs,
        tolerance=tolerance,
        unverified=unverified,
        strip_traces=strip_traces,
        dry_run=dry_run,
    )
    return run_fix(model, request)


def run_fix(
    model: object, request: Request, *, settings: Settings | None = None, progress: Progress | None = None
) -> FixResult:
    progress = progress or (lambda message: None)
    name = os.fsdecode(model) if isinstance(model, str | os.PathLike) else None
    progress("reading the model")
    graph = read_fixable(model, name)
    settings = settings or load_settings(graph.source.path or Path.cwd())
    chosen, survey = engine.choose_targets(graph.format, request.targets, settings)
    chosen = [] if survey else chosen
    targets = [target for target in chosen if graph.format in target.formats]

    requests.check_opset(request.opset, graph)
    requests.check_tolerance(request.tolerance)
    dims = requests.checked_dims(request.dims, graph)
    only = requests.checked_names(request.only, graph)
    inputs = requests.load_inputs(request.inputs, graph, dims)
    if not (chosen or request.opset or request.dims or only or request.strip_traces):
        raise OpcheckError("say what to fix for: a target (-t), --opset, --dim, --only or --strip-traces")
    demanded = _demanded(request, graph, targets, only if not chosen else None)
    given = request.output
    output = (
        Path(given).expanduser()
        if given
        else files.default_output(Path(name).expanduser() if name else None, graph.format)
    )
    originals = [graph.source.path] if graph.source.path else []
    if not request.dry_run:
        files.check_destinations([output], originals)

    def report(of: Graph) -> Report:
        if not chosen:
            return Report(path=name, kind=of.format)
        return engine.check_model(
            of, targets=[target.id for target in chosen], settings=settings, name=name or ""
        )

    backend = backend_for(graph.format)
    with files.workspace(None if request.dry_run else output) as folder:
        originals += backend.stage(graph.source, folder / "original") or ()
        proof = Proof(backend, folder / "original", graph, dims, inputs)
        search = Search(request, proof, targets, demanded, only, settings.ignore, progress)
        state = search.run()
        before = report(graph)
        written = bool(state.applied) and not request.dry_run
        if not written:
            after = report(state.graph) if state.applied else before
        else:
            progress(f"writing {output}")
            (folder / "result").mkdir()
            result = folder / "result" / output.name
            companions = backend.export(state.path, state.graph, result)
            after = report(read_graph(result))
            destinations = [output.with_name(path.name) for path in (result, *companions)]
            files.check_destinations(destinations, originals)
            files.publish(result, companions, output)
    return _result(name, str(output) if written else None, search, state, before, after)


def read_fixable(model: object, name: str | None) -> Graph:
    graph = read_graph(model, name)
    if not can_fix(graph.format):
        reason = f"a model in {FORMAT_TITLES[graph.format]} cannot be rewritten; fix its source model"
        raise OpcheckError(f"{name}: {reason}" if name else reason)
    return graph


def _demanded(
    request: Request, graph: Graph, targets: Sequence[Target], named: frozenset[str] | None
) -> set[str]:
    in_fp16 = any(target.formats[graph.format].fp16 for target in targets)
    rescale = "fp16-rescale" in request.only if request.only else in_fp16 and request.inputs is not None
    flags = {
        "opset": request.opset,
        "static-shapes": request.dims,
        "strip-traces": request.strip_traces or "strip-traces" in (request.only or ()),
        "fp16-rescale": rescale,
    }
    return {id for id, asked in flags.items() if asked} | (named or set())


def _result(
    name: str | None, output: str | None, search: Search, state: State, before: Report, after: Report
) -> FixResult:
    remaining = tuple(finding for finding in after.findings if finding.severity != "info")
    skipped = search.skipped
    mentioned = {each.id for each in state.applied} | {each.id for each in skipped} | set(search.demanded)
    idle = sorted(set(search.only or ()) - mentioned)
    unmet = any(each.id in search.demanded for each in skipped)
    return FixResult(
        input=name,
        output=output,
        ok=not remaining and not unmet,
        applied=state.applied,
        skipped=skipped
        + tuple(Skipped(id=id, reason="no finding on the chosen targets calls for it") for id in idle),
        max_abs_diff=state.difference,
        before={each.target: each.verdict for each in before.targets},
        after={each.target: each.verdict for each in after.targets},
        at_risk_before=tuple(each.target for each in before.targets if each.at_risk),
        at_risk_after=tuple(each.target for each in after.targets if each.at_risk),
        remaining=remaining,
    )
