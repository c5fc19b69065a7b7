"""A model and some targets in; a proven, rewritten model out."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from capability import engine
from capability.data.dataset import Dataset
from capability.data.images import Scaling
from capability.errors import OpcheckError
from capability.estimates.budgets import Stated, read_budgets
from capability.fixes import child, half_precision, stages
from capability.fixes import request as requests
from capability.fixes.backends import backend_for
from capability.fixes.calibration import Metric
from capability.fixes.delivery import Destination, node_list_of
from capability.fixes.display import PrintableFixResult
from capability.fixes.interface import can_fix
from capability.fixes.mending import Mending
from capability.fixes.moves import Policy
from capability.fixes.naming import DefaultName
from capability.fixes.pieces import Role
from capability.fixes.preview import carry_over
from capability.fixes.progress import Progress, silently
from capability.fixes.progress_bar import progress_bar
from capability.fixes.request import Request
from capability.fixes.result import FixResult, Part, Scale, Skipped
from capability.fixes.schemes import QUANTIZE, STAGES
from capability.fixes.solving import Solution
from capability.fixes.states import State, as_the_original
from capability.fixes.workspace import workspace
from capability.graph.formats import FORMAT_TITLES
from capability.graph.model import Graph, Node
from capability.graph.reader import read_graph
from capability.lines.recording import carry
from capability.passes import Views
from capability.report.building import FindingWriter
from capability.report.gates import IDLE
from capability.report.locations import FileLocator, Locate
from capability.report.model import NodeRef
from capability.settings import Override, Settings, load_settings
from capability.targets.target import Target


def fix(
    model: object,
    *,
    targets: Sequence[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    opset: int | None = None,
    dims: Mapping[str, int] | None = None,
    only: Sequence[str] | None = None,
    allow: Sequence[str] | None = None,
    safe: bool = False,
    cut: bool = False,
    inputs: object = None,
    scaling: Scaling | None = None,
    quantize: bool = False,
    metric: Metric | None = None,
    min_snr: float | None = None,
    budget: Stated | None = None,
    tolerance: float | None = None,
    unverified: bool = False,
    strip_traces: bool = False,
    dry_run: bool = False,
    timeout: float | None = None,
    max_memory: float | None = None,
) -> FixResult:
    """Rewrites a model to suit some targets, checks that its outputs are unchanged, and writes a new file.

    Args:
        model: A path, bytes, a ModelProto or an ONNXProgram. It is never changed.
        targets: Names, aliases or globs. By default, those from the settings.
        output: The file to write. By default NAME.fixed.EXT, or a longer name if another file has that.
        opset: The ONNX opset to convert to. By default the nearest that suits the targets.
        dims: Sizes for dynamic dimensions, by name.
        only: The fixes to use. With no target, they are applied wherever they can be.
        allow: Fixes to apply even though their effect depends on the data, or they add much work.
        safe: Do not take `only` to mean `allow`.
        cut: Leave what no fix mends to the CPU, in files of its own. The result's `parts` lists them.
        inputs: Real data, to calibrate on and to compare the two models on: arrays or tensors, alone or by
            input name, with samples stacked on the first axis; a file or folder of them or of images; or a
            list, generator, DataLoader, tf.data set or representative_dataset that yields them.
        scaling: For images: "0..1", "-1..1", "0..255", "imagenet", "MEAN/STD", or a function of a PIL image.
        quantize: Quantize even if no target or budget calls for it.
        metric: Judges a quantized model. It is given a function from data to outputs, and returns a number
            that is higher when better.
        min_snr: The least signal-to-noise ratio of a quantized model's outputs, in decibels.
        budget: A board's name, or sizes such as {"ram": "256KiB"}.
        tolerance: The relative difference allowed in an output; a tenth of it is allowed as an absolute one.
        unverified: Write the model even if the original cannot be run for comparison.
        strip_traces: Remove the file names and line numbers by which findings point at the source.
        dry_run: Do everything but write the file.
        timeout: The seconds that one run of a model may take.
        max_memory: The GiB that one run of a model may take.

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
        allow=allow,
        safe=safe,
        cut=cut,
        inputs=inputs,
        scaling=scaling,
        quantize=quantize,
        metric=metric,
        min_snr=min_snr,
        budget=budget,
        tolerance=tolerance,
        unverified=unverified,
        strip_traces=strip_traces,
        dry_run=dry_run,
        timeout=timeout,
        max_memory=max_memory,
    )
    # A call with no data is quick, and a program's own output is its own affair.
    with nullcontext(silently) if inputs is None else progress_bar() as progress:
        return run_fix(model, request, progress=progress)


def run_fix(
    model: object,
    request: Request,
    *,
    settings: Settings | None = None,
    progress: Progress = silently,
    locator: Callable[[Path | None], Locate] = FileLocator,
) -> FixResult:
    name = os.fsdecode(model) if isinstance(model, str | os.PathLike) else None
    progress("reading the model")
    graph = read_fixable(model, name)
    settings = (settings or load_settings(graph.source.path or Path.cwd())).within(request.budget)
    settings = settings.at(graph.source.path).under(Override(ignore=frozenset({IDLE})))
    chosen, survey = engine.choose_targets(graph.format, request.targets, settings)
    chosen = [] if survey else chosen
    targets = [target for target in chosen if graph.format in target.formats]
    locate = locator(graph.source.path and graph.source.path.parent)

    asked, request = request, _checked(request, graph, chosen)
    views = Views(graph)
    before = {target.id: engine.verdict_on(target, views, settings.budgets) for target in chosen}
    calling = stages.calling_for_integers(request, views, targets, settings)
    data = requests.load_inputs(request, graph, singly=calling is not None, progress=progress)
    destination = _destination(asked, graph, name, chosen, data)
    originals = [graph.source.path] if graph.source.path else []
    if not request.dry_run:
        destination.check(originals)

    backend = backend_for(graph.format)
    limits = child.Limits.for_model(graph.size, request.timeout, request.max_memory)
    with workspace(None if request.dry_run else destination.likely) as folder, child.limited(limits):
        child.preload(backend.run.__module__)
        staged = folder / "original"
        originals += backend.stage(graph.source, staged)
        start = State.of(staged, as_the_original(read_graph(staged), graph), targets)
        demanded = _demanded(asked, graph, targets, request.only if not chosen else None)
        mending = Mending(start, data, request, progress, demanded, settings.ignore)
        try:
            solution = stages.run(mending, calling, _referrer(views, locate))
            solution, troubles, had_trouble = half_precision.mend(mending, solution)
        finally:
            backend.release()
        written: Mapping[Role, Path] = {}
        output, result = None, solution.state.graph if solution.applied else graph
        if solution.applied and not request.dry_run:
            progress("writing the model")
            parts = solution.parts or {"device": solution.state}
            written = destination.write(backend, parts, originals, solution.in_fp32)
            output = written["device"]
            result = read_graph(output)
            carry_over(solution.state.graph, result)
            if not request.strip_traces:
                carry(graph, result)
        after = None
        if chosen:
            after = engine.analyse(
                result,
                targets=list(before),
                settings=settings,
                name=name or "",
                locate=locator(output.absolute().parent) if output else locate,
                examine=(lambda graph, targets: troubles) if troubles else None,
            ).report

    remaining = tuple(each for each in after.findings if each.severity != "info") if after else ()
    verdicts = after.targets if after else ()
    return PrintableFixResult(
        input=name,
        output=str(output) if output else None,
        parts=tuple(_part(role, state.graph, written.get(role)) for role, state in solution.parts.items()),
        ok=not remaining and not any(each.id in demanded for each in solution.skipped),
        applied=solution.applied,
        skipped=solution.skipped + _idle(solution, mending.policy),
        max_abs_diff=solution.difference,
        compared_on=None if solution.difference is None else solution.basis,
        quantization=solution.quantization,
        scales=tuple(_scales(graph, result)),
        fp32_nodes=str(node_list_of(output)) if output and solution.in_fp32 else None,
        before={id: verdict for id, (verdict, _) in before.items()},
        after={each.target: each.verdict for each in verdicts},
        at_risk_before=tuple(
            id for id, (_, risk) in before.items() if risk or (had_trouble and id in troubles)
        ),
        at_risk_after=tuple(each.target for each in verdicts if each.at_risk),
        remaining=remaining,
    )


def _checked(request: Request, graph: Graph, chosen: Sequence[Target]) -> Request:
    """With the sizes that are still to be set."""
    requests.check_opset(request.opset, graph)
    requests.check_numbers(request)
    dims = requests.checked_dims(request.dims, graph)
    only, allow = (
        sorted(requests.checked_names(each, graph) or ()) for each in (request.only, request.allow)
    )
    if request.cut and not chosen:
        raise OpcheckError("--cut needs a target (-t), for which to cut")
    if not (chosen or request.opset or request.dims or only or request.strip_traces or request.quantize):
        raise OpcheckError("say what to fix for: a target (-t), --opset, --dim, --only or --strip-traces")
    return replace(
        request, dims=dims, only=only, allow=allow, quantize=request.quantize or QUANTIZE.id in only
    )


def _referrer(views: Views, locate: Locate) -> Callable[[Node], NodeRef]:
    """For nodes of a rewritten model. The original's have their lines, and rewrites keep tensors' names."""
    writer = FindingWriter(views, locate)

    def ref(node: Node) -> NodeRef:
        names = {value.name for value in node.outputs if value}
        alike = (each for each in views.graph.nodes if any(x and x.name in names for x in each.outputs))
        return writer.ref(next(alike, node))

    return ref


def _scales(original: Graph, result: Graph) -> Iterator[Scale]:
    known = {value.name for value in (*original.inputs, *original.outputs) if value.quantization}
    for value in (*result.inputs, *result.outputs):
        if value.name not in known and value.dtype and value.quantization and value.quantization.scales:
            yield Scale(
                name=value.name,
                role="input" if value in result.inputs else "output",
                dtype=value.dtype,
                scale=value.quantization.scales[0],
                zero_point=sum(value.quantization.zero_points[:1]),
            )


def _part(role: Role, graph: Graph, path: Path | None) -> Part:
    inputs, outputs = (tuple(value.name for value in side) for side in (graph.inputs, graph.outputs))
    return Part(role=role, path=str(path) if path else None, inputs=inputs, outputs=outputs)


def read_fixable(model: object, name: str | None) -> Graph:
    graph = read_graph(model, name)
    if not can_fix(graph.format):
        reason = f"a model in {FORMAT_TITLES[graph.format]} cannot be rewritten; fix its source model"
        raise OpcheckError(f"{name}: {reason}" if name else reason)
    return graph


def _demanded(
    request: Request, graph: Graph, targets: Sequence[Target], named: Sequence[str] | None
) -> set[str]:
    in_fp16 = any(target.formats[graph.format].fp16 for target in targets)
    rescale = "fp16-rescale" in request.only if request.only else in_fp16 and request.inputs is not None
    rescale = rescale and graph.format == "onnx"
    flags = {
        "opset": request.opset,
        "static-shapes": request.dims,
        "strip-traces": request.strip_traces or "strip-traces" in (request.only or ()),
        "fp16-rescale": rescale,
        QUANTIZE.id: request.quantize or QUANTIZE.id in (request.only or ()),
    }
    return {id for id, asked in flags.items() if asked} | set(named or ())


def _destination(
    request: Request, graph: Graph, name: str | None, targets: Sequence[Target], data: Dataset | None
) -> Destination:
    if request.output:
        return Destination(Path(request.output).expanduser(), graph)
    options = {
        "opset": request.opset,
        "dims": sorted((request.dims or {}).items()),
        "only": sorted(requests.checked_names(request.only, graph) or ()),
        "allow": sorted(requests.checked_names(request.allow, graph) or ()),
        "safe": request.safe,
        "inputs": data and data.digest,
        "quantize": request.quantize,
        "min-snr": request.min_snr,
        "metric": bool(request.metric),
        "budget": sorted(read_budgets(request.budget).items()),
        "tolerance": request.tolerance,
        "unverified": request.unverified,
        "cut": request.cut,
        "stripped": request.strip_traces,
    }
    path = Path(name).expanduser() if name else None
    return Destination(DefaultName.of(graph, path, targets, options), graph)


def _idle(solution: Solution, policy: Policy) -> tuple[Skipped, ...]:
    mentioned = {each.id for each in solution.applied} | {each.id for each in solution.skipped}
    idle = sorted(set(policy.named) - mentioned - {*policy.demanded, *(x.id for x in STAGES)})
    return tuple(Skipped(id=id, reason="no finding on the chosen targets calls for it") for id in idle)
