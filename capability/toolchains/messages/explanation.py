"""From a toolchain's log to the target, the cause, the nodes and the fix."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import webencodings

from capability.errors import OpcheckError
from capability.phrases import listing
from capability.report.model import Finding, NodeRef, Report
from capability.settings import load_settings
from capability.targets.catalog import Catalog
from capability.targets.target import Target
from capability.toolchains.messages import pasted
from capability.toolchains.messages.origin import LogOrigin, older_versions, origin_of
from capability.toolchains.messages.recognition import Mention, recognise
from capability.toolchains.messages.signs import Log
from capability.toolchains.messages.suspects import findings_of, mentioned, on, operator, sources, suspects
from capability.toolchains.messages.table import message_table

if TYPE_CHECKING:
    from capability.graph.model import Node
    from capability.toolchains.messages.subject import LoggedModel

MAX_LOG_BYTES = 16 << 20
MOST_DIAGNOSES = 20


@dataclass(frozen=True)
class Diagnosis:
    """One cause that the log shows."""

    quote: str
    toolchain: str | None
    targets: tuple[str, ...]
    """Empty unless the log shows the device or the user chose it. With a version only if either gives one."""
    cause: str
    rule: str | None = None
    op: str | None = None
    nodes: tuple[str, ...] = ()
    """As the log names them, or with a model, the nodes that those names stand for."""
    places: tuple[str, ...] = ()
    """The source lines of nodes that have no finding."""
    advice: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    """With a model: what opcheck finds of this cause, with the nodes, their source lines and the fixes."""
    judged_on: str | None = None
    """The target of those findings. Where `targets` is less exact, this is an assumption."""
    notes: tuple[str, ...] = ()
    confirm: tuple[str, ...] = ()
    """A command to run on the device."""
    concerns_devices: bool = True
    """False for a failure that has no target, such as an exporter's."""


@dataclass(frozen=True)
class Explanation:
    recognised: bool = False
    diagnoses: tuple[Diagnosis, ...] = ()
    """For a log that is not recognised: at most one, on the nodes of the model that it names."""
    omitted: int = 0
    """How many more causes the log has."""
    report: Report | None = None
    """With a model: its report on the targets that came into question."""
    others: tuple[Finding, ...] = ()
    """What else stands in the model's way, since most toolchains stop at their first error."""


def read_log(stream: BinaryIO) -> str:
    content = stream.read(MAX_LOG_BYTES + 1)
    if len(content) > MAX_LOG_BYTES:
        raise OpcheckError(f"the log is over {MAX_LOG_BYTES >> 20} MiB; give the part with the error")
    # Windows PowerShell redirects to UTF-16.
    return str(webencodings.decode(content, "utf-8")[0])


def explain_log(log: str, model: Any = None, *, targets: Sequence[str] | None = None) -> Explanation:
    """`model` is anything that the engine reads. `targets` says where the log comes from."""
    settings = load_settings(Path(model) if isinstance(model, str | Path) else Path.cwd())
    settings = replace(settings, targets=tuple(targets)) if targets else settings
    catalog = settings.catalog
    chosen = catalog.resolve(settings.targets)
    read = Log(log, [target.name for target in chosen] if targets else ())
    found = recognise(read)
    origins = {each: origin_of(each.message, read, catalog, chosen) for each in found[:MOST_DIAGNOSES]}
    omitted = len(found) - len(origins)
    if model is None:
        return Explanation(bool(found), tuple(_without_model(*pair) for pair in origins.items()), omitted)

    from capability.toolchains.messages.subject import LoggedModel

    first = dict.fromkeys(target.id for origin in origins.values() for target in origin.candidates)
    subject = LoggedModel(model, list(first), settings)
    diagnoses = [_with_model(each, origin, subject, catalog) for each, origin in origins.items()]
    diagnoses = diagnoses or _unrecognised(read, subject)
    explained = {id(finding) for diagnosis in diagnoses for finding in diagnosis.findings}
    judged = {None, *(diagnosis.judged_on for diagnosis in diagnoses)}
    if not found:
        judged |= {target.id for target in chosen}
    others = [f for f in subject.report.findings if f.target in judged and f.severity != "info"]
    others = [finding for finding in others if id(finding) not in explained]
    return Explanation(bool(found), tuple(diagnoses), omitted, subject.report, tuple(others))


def _advice(sighting: Mention, op: str | None, target: Target) -> list[str | None]:
    advice: list[str | None] = []
    for model_format, name in sources(op, target) if op else ():
        entry = target.lookup(model_format, name)
        if sighting.rule == "unsupported-op" and entry.status != "runs":
            advice.append(entry.advice)
        if sighting.rule == "unsupported-op-version":
            advice += [
                limit.advice for limit in entry.limits if limit.measure in ("version", "stated-version")
            ]
    return advice


def _diagnosis(
    sighting: Mention, origin: LogOrigin, targets: Sequence[Target], path: str | None
) -> Diagnosis:
    op, notes = operator(sighting.op, targets)
    cause = sighting.says.replace(sighting.op, op) if notes and sighting.op and op else sighting.says
    model = Path(path).name if path else "MODEL.tflite"
    advice = [sighting.advice, *(_advice(sighting, op, targets[0]) if origin.candidates else ())]
    if sighting.message.weight == "warning":
        notes += ("this is only a warning, and the log has no error that opcheck knows",)
    return Diagnosis(
        quote=sighting.quote,
        toolchain=origin.toolchain,
        targets=origin.targets,
        cause=f"{cause}: {sighting.detail}" if sighting.detail not in ("", sighting.quote) else cause,
        rule=sighting.rule,
        op=op,
        nodes=(*sighting.names, *(f"number {index}" for index in sighting.indices)),
        advice=tuple(dict.fromkeys(filter(None, advice))),
        notes=(*origin.notes, *notes),
        confirm=tuple(word.format(model=model) for word in sighting.message.confirm),
        concerns_devices=origin.concerns_devices,
    )


def _noted(diagnosis: Diagnosis, note: str) -> Diagnosis:
    return replace(diagnosis, notes=(*diagnosis.notes, note))


def _without_model(sighting: Mention, origin: LogOrigin) -> Diagnosis:
    diagnosis = _diagnosis(sighting, origin, origin.candidates, None)
    op = diagnosis.op or ""
    exported = {name for t in origin.candidates[:1] for f, name in sources(op, t) if f == "onnx"} - {op}
    if not 0 < len(exported) <= 3:
        return diagnosis
    return _noted(diagnosis, f"in an ONNX model, {op} comes from {listing(sorted(exported), 'or')}")


def _with_model(sighting: Mention, origin: LogOrigin, subject: LoggedModel, catalog: Catalog) -> Diagnosis:
    if not origin.concerns_devices:
        diagnosis = _diagnosis(sighting, origin, (), None)
        return _at(diagnosis, suspects(sighting, (), subject.graph), subject)
    if not origin.candidates:
        targets, _ = subject.survey()
        diagnosis = _diagnosis(sighting, origin, targets, None)
        return _surveyed(diagnosis, suspects(sighting, targets, subject.graph), subject)
    readers = subject.judge(origin.candidates)
    if not readers:
        diagnosis = _diagnosis(sighting, origin, origin.candidates, None)
        return _noted(diagnosis, "opcheck's targets for this toolchain do not read the model's format")

    target, findings = _first_to_foresee(sighting, readers, subject)
    if not findings and origin.is_version_open and (sighting.rule or sighting.op):
        older = subject.judge(older_versions(target, sighting.message, catalog))
        target, findings = _first_to_foresee(sighting, [target, *older], subject)
    diagnosis = replace(_diagnosis(sighting, origin, [target], subject.report.path), judged_on=target.id)
    if findings:
        nodes = _labels(node for finding in findings for node in finding.nodes)
        return replace(diagnosis, findings=tuple(findings), nodes=nodes)
    named = suspects(sighting, [target], subject.graph)
    if named or not diagnosis.op:
        diagnosis = _noted(diagnosis, "opcheck's data does not foresee this error")
    return _at(diagnosis, named, subject)


def _first_to_foresee(
    sighting: Mention, targets: Sequence[Target], subject: LoggedModel
) -> tuple[Target, list[Finding]]:
    for target in targets:
        findings = findings_of(sighting, target, subject.graph, subject.report)
        if findings is None and sighting.message.lists_findings:
            findings = [f for f in subject.findings([target]) if f.target and not f.at_risk]
        # That nothing is known of a node explains no error.
        if findings := [finding for finding in findings or () if finding.rule != "no-data"]:
            return target, findings
    return targets[0], []


def _at(diagnosis: Diagnosis, nodes: Sequence[Node], subject: LoggedModel) -> Diagnosis:
    if nodes:
        places = () if diagnosis.findings else subject.places(nodes)
        return replace(diagnosis, nodes=_labels(nodes), places=places)
    if diagnosis.op is None:
        return diagnosis
    lack = f"the model has no {diagnosis.op}: the log may be another model's, or the toolchain made the node"
    return _noted(diagnosis, lack)


def _surveyed(diagnosis: Diagnosis, nodes: Sequence[Node], subject: LoggedModel) -> Diagnosis:
    """For a log that shows none of opcheck's targets."""
    from capability.toolchains.messages.subject import unattributed

    targets, is_all = subject.survey()
    findings = subject.findings(targets)
    # A finding on nodes that the log does not name would be a guess.
    findings = on(findings, nodes) or [f for f in findings if f.rule == diagnosis.rule and not f.nodes]
    findings = [finding for finding in findings if diagnosis.rule in (None, finding.rule)]
    # The user's own targets are no answer to another toolchain's log.
    findings = unattributed(findings, len(targets)) if is_all or diagnosis.toolchain else findings
    return _at(replace(diagnosis, findings=tuple(findings)), nodes, subject)


def _unrecognised(log: Log, subject: LoggedModel) -> list[Diagnosis]:
    line, nodes = mentioned(pasted.tidy_log(log.readings[0].text), subject.graph)
    if not nodes:
        return []
    owner = log.owner(None)
    cause = "not known, but the log names these nodes of the model"
    diagnosis = Diagnosis(line, message_table().toolchains[owner].title if owner else None, (), cause)
    return [_surveyed(diagnosis, nodes, subject)]


def _labels(nodes: Iterable[Node | NodeRef]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"{node.op} {node.name or f'number {node.index}'}" for node in nodes))
