"""The phrases that every rendering of a report shares."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator

from msgspec.structs import asdict

from capability.estimates.sizes import show_size
from capability.graph.formats import FORMAT_TITLES
from capability.phrases import counted, listing
from capability.report.escaping import command_line
from capability.report.model import (
    Finding,
    FixOffer,
    Location,
    NodeRef,
    Outlook,
    Report,
    TargetResult,
    TargetState,
    TensorInfo,
)
from capability.rules import SEVERITIES
from capability.targets.schema import DeviceKind, Evidence

MARKS = {"runs": "✓", "fallback": "◐", "fails": "✗", "unknown": "?"}
_ORDER = ("runs", "fallback", "unknown", "fails")
DEVICES: dict[DeviceKind | None, str] = {
    "npu": "NPUs and accelerators",
    "gpu": "GPUs",
    "microcontroller": "Microcontrollers",
    "cpu": "CPUs",
    None: "Other devices",
}
DISCONTINUED = "Discontinued"
_PROSPECTS = {
    "fix": "Would run after a fix",
    "data": "May run after a fix, given data or consent",
    "partly": "Partly fixable. May need a change in the source",
    "source": "Needs a change in the source",
}
_EVIDENCE_LEADS = {
    "measured": "measured with",
    "source": "the vendor's source,",
    "documented": "documented at",
    "inferred": "inferred from",
}


def file_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if size < 1000:
            return f"{size:.3g} {unit}" if size < 999.5 else f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:.3g} GB"


def title(report: Report) -> str:
    return report.path or ("this cell" if report.kind == "notebook" else "model in memory")


def tensor(info: TensorInfo) -> str:
    shape = "[...]" if info.shape is None else f"[{', '.join(map(str, info.shape))}]"
    return f"{info.name} {info.dtype or '?'}{shape}"


def model_facts(report: Report) -> str:
    if report.model is None:
        return ""
    kind = FORMAT_TITLES.get(report.kind or "", "")
    opset = f" opset {report.model.opset}" if report.kind == "onnx" and report.model.opset else ""
    return f"{kind}{opset}, {counted(report.model.nodes, 'node')}, {file_size(report.model.size)}"


def mark(result: TargetResult | TargetState) -> str:
    return "!" if result.at_risk and result.verdict == "runs" else MARKS[result.verdict]


def verdict(result: TargetResult | TargetState) -> str:
    return f"{result.verdict}, at risk" if result.at_risk and result.verdict != "fails" else result.verdict


def marked(result: TargetResult | TargetState) -> str:
    return f"{mark(result)} {verdict(result)}"


def native_share(result: TargetResult) -> str:
    """By work. It is all only if every node is there, and has no figure where the whole file is refused."""
    share = result.estimates.work_on_device if result.estimates else None
    if share is None or (result.verdict == "fails" and not result.nodes.unsupported):
        return "-"
    return percent(share, is_whole=result.nodes.native == result.nodes.total)


def percent(share: float, *, is_whole: bool) -> str:
    return "100%" if is_whole else f"{min(max(round(100 * share), int(share > 0)), 99)}%"


def bar_widths(result: TargetResult) -> dict[str, int]:
    """In thousandths, by placement. The device's is its share of the work, and the rest is split by nodes."""
    counts, share = asdict(result.nodes), result.estimates.work_on_device if result.estimates else None
    elsewhere = result.nodes.total - counts["native"]
    if share is None or not elsewhere:
        return counts
    widths = {
        name: math.ceil(1000 * max(1 - share, 1e-9) * count / elsewhere) for name, count in counts.items()
    }
    return widths | {"native": math.ceil(1000 * share)}


def main_cause(result: TargetResult) -> str:
    return (result.cause or "") + (f" ({split})" if (split := pieces(result)) else "")


def pieces(result: TargetResult) -> str:
    if not (result.partitions and result.estimates):
        return ""
    crossing = f" of {show_size(size)} in all" if (size := result.estimates.crossing_bytes) else ""
    handovers = counted(result.estimates.handovers, "hand-over")
    return f"{counted(result.partitions, 'partition')}, {handovers}{crossing}"


def remarks(report: Report, *, with_source: bool = True) -> Iterator[tuple[str, str]]:
    """What follows the table of targets, each with a label, or none where it continues the one before."""
    yield from _estimates(report, with_source)
    unseen = [
        each.target for each in report.targets if each.fp16_checked == "constants" and each.verdict != "fails"
    ]
    if unseen:
        where = f" for {listing(unseen)}" if len(unseen) < len(report.targets) else ""
        yield "fp16", f"only constants were examined{where}; --inputs DATA examines the activations too"


def remarks_as_sentences(report: Report) -> list[str]:
    sentences: list[str] = []
    for label, remark in remarks(report, with_source=False):
        lead = {"estimate": "Estimate: ", "fp16": "In fp16, "}.get(label) or f"{sentences.pop()[:-1]}; "
        sentences.append(f"{lead}{remark}.")
    return sentences


def _estimates(report: Report, with_source: bool) -> Iterator[tuple[str, str]]:
    known = [(each.target, each.estimates) for each in report.targets if each.estimates]
    if not known:
        return
    first = known[0][1]
    facts = [f"{show_size(first.weight_bytes)} of weights"]
    peaks = [each.peak_bytes for _, each in known if each.peak_bytes is not None]
    if not peaks or first.macs is None:
        yield "estimate", f"{facts[0]}; working memory and work depend on the dynamic sizes"
        return
    span = " to ".join(dict.fromkeys(map(show_size, (min(peaks), max(peaks)))))
    span += " or more" * any(each.peak_is_partial for _, each in known)
    facts += [f"{span} of working memory", f"{rounded(first.macs)} multiply-accumulates"]
    yield "estimate", ", ".join(facts) + ", at a batch of 1" * bool(first.assumed_batch)
    for target, each in () if report.survey else known:
        if each.peak_node and each.peak_bytes is not None:
            amount = f"{target}: {show_size(each.peak_bytes)}" if len(known) > 1 else "the peak is"
            yield "", f"{amount} at {each.peak_node.op}, {place_of(each.peak_node, with_source)}"
        if each.fits:
            yield "", f"{target}: fits the budget" if len(known) > 1 else "it fits the budget"


def rounded(count: float) -> str:
    for unit, size in ((" billion", 1e9), (" million", 1e6)):
        if count >= size:
            return f"{float(f'{count / size:.3g}'):,g}{unit}"
    return f"{float(f'{count:.3g}'):,.0f}"


def ranked(report: Report) -> list[TargetResult]:
    """A survey's best targets first; chosen targets as they were asked for."""
    if not report.survey:
        return list(report.targets)

    def rank(result: TargetResult) -> tuple[int, bool, int]:
        prospect = list(_PROSPECTS).index(result.outlook.kind) if result.outlook else 0
        return _ORDER.index(result.verdict), result.at_risk, prospect

    return sorted(report.targets, key=rank)


def groups(report: Report) -> list[tuple[str, list[TargetResult]]]:
    """A survey's targets by kind of device, and last those that are discontinued."""
    if not report.survey:
        return [("", ranked(report))]
    found: dict[str, list[TargetResult]] = {heading: [] for heading in (*DEVICES.values(), DISCONTINUED)}
    for result in ranked(report):
        found[DISCONTINUED if result.discontinued else DEVICES[result.device]].append(result)
    return [(heading, results) for heading, results in found.items() if results]


def most_troubled(report: Report) -> list[TargetResult]:
    """Those with something to show, today's devices first, and of them those whose nodes are to blame."""
    troubled = (each for each in report.targets if each.cause)
    if not report.survey:
        return list(troubled)
    return sorted(
        troubled,
        key=lambda x: (
            x.discontinued,
            not 0 < x.nodes.native < x.nodes.total,
            x.verdict == "unknown",
            x.evidence != "measured",
        ),
    )


def outlook_lines(found: Outlook) -> tuple[str, str]:
    """A lead, and what follows it."""
    titles = [offer.id if offer.kind == "manual" else offer.title for offer in found.fixes]
    fixes = "; ".join(titles[:2]) + f"; and {len(titles) - 2} more" * (len(titles) > 2)
    return _PROSPECTS[found.kind], f": {found.cause or fixes}"


def detailed(report: Report) -> list[Finding]:
    """The findings to spell out, worst first. A survey's table speaks for those on its targets."""
    shown = (
        finding
        for finding in report.findings
        if not (finding.accepted or (report.survey and report.model and finding.target))
    )
    return sorted(shown, key=lambda finding: SEVERITIES.index(finding.severity))


def evidence(fact: Evidence) -> str:
    if fact.kind in ("measured", "inferred") or fact.source.startswith("http"):
        return f"{_EVIDENCE_LEADS[fact.kind]} {fact.source}"
    return f"{fact.kind}: {fact.source}"


def fix_command(report: Report, finding: Finding, offer: FixOffer) -> str | None:
    """None for advice, and where there is no file to name."""
    if offer.kind == "manual" or not (report.model or finding.artifact):
        return None
    path = finding.artifact or report.path or "MODEL"
    target = ["-t", finding.target] if finding.target else []
    return command_line(
        ["opcheck", "fix", f"./{path}" if path.startswith("-") else path, *target, *offer.arguments]
    )


def places(finding: Finding) -> list[tuple[str, str]]:
    """Each distinct place to blame, with its source text: a line if known, else a module, else a node."""
    if not finding.nodes and finding.location:
        return [_line(finding.location)]
    return list(dict.fromkeys(_places(finding.nodes)))


def place_of(node: NodeRef, with_source: bool = True) -> str:
    ((place, source),) = _places([node])
    return f"{place}   {source}" if source and with_source else place


def inside(finding: Finding) -> str:
    """What the user's line leads to: an installed package's own line with the module, or Keras layers."""
    if finding.library is None:
        layers = list(dict.fromkeys(node.layer for node in finding.nodes if node.layer))
        return f"layer {', '.join(layers[:4])}{', ...' * (len(layers) > 4)}" if layers else ""
    scope = next((node.scope for node in finding.nodes if node.library == finding.library), None)
    return "   ".join(
        filter(None, (library_line(finding.library), finding.library.text, scope and f"({scope})"))
    )


def library_line(location: Location) -> str:
    """From the package's own folder on."""
    path = re.split(r"[\\/](?:site|dist)-packages[\\/]", location.path or "")[-1]
    return f"{path}:{location.line}"


def _line(location: Location) -> tuple[str, str]:
    return str(location), location.text or ""


def _places(nodes: Iterable[NodeRef]) -> Iterable[tuple[str, str]]:
    for node in nodes:
        if node.location:
            yield _line(node.location)
        elif node.scope:
            yield f"in {'module ' * node.scope[0].isdigit()}{node.scope}", ""
        else:
            within = f" of {node.subgraph}" if node.subgraph else ""
            yield f"node {node.index}{within}", node.name or node.op
