"""A FixResult for the terminal and for a notebook."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape

from rich.text import Text

from capability.fixes.quality import BEST_SNR
from capability.fixes.result import Attempt, FixResult, LayerLoss, QuantizingResult
from capability.fixes.schemes import KEEP_FP32
from capability.phrases import some
from capability.report import words
from capability.report.escaping import command_line, printable

_COLOURS = {"runs": "green", "fallback": "yellow", "fails": "red", "unknown": "default"}
_MOST_REASONS = 4
_STYLES = {"applied": "green", "skipped": "yellow", "remains": "red"}


def _lines(result: FixResult) -> Iterator[tuple[str, str]]:
    """Each a label, or none where it continues the one before, and a text."""
    for applied in result.applied:
        yield "applied", f"{applied.id} ({applied.kind}): {applied.detail}"
        if applied.caveat:
            yield "", f"mind that {applied.caveat}"
    for part in result.parts:
        yield "part", f"{part.path or part.role}: {_tensors(part.inputs)} -> {_tensors(part.outputs)}"
    for id in dict.fromkeys(each.id for each in result.skipped):
        reasons = [each.reason for each in result.skipped if each.id == id]
        yield from (("skipped", f"{id}: {reason}") for reason in reasons[:_MOST_REASONS])
        if len(reasons) > _MOST_REASONS:
            yield "", f"and {len(reasons) - _MOST_REASONS} more, which the JSON lists"
    for finding in result.remaining:
        yield "remains", f"[{finding.rule}] {finding.message}"
        if finding.location:
            yield "", f"{finding.location}   {finding.location.text or ''}".rstrip()
        for offer in finding.fixes:
            if offer.kind == "manual":
                yield "", f"try: {offer.title}"
            elif len(result.after) > 1 and not offer.arguments:
                yield "", f"try: a file for this target alone, with -t {finding.target} ({offer.title})"
    rewritten = [each for each in result.applied if each.id != KEEP_FP32.id]
    if rewritten and not result.quantization and result.max_abs_diff is None:
        yield "outputs", "NOT compared: the models could not be run"
    elif rewritten and not result.quantization:
        allowed = f" (allowed: {rewritten[-1].tolerance})" * bool(rewritten[-1].tolerance)
        yield "outputs", f"differ by at most {result.max_abs_diff:.2g} on {result.compared_on}{allowed}"
    yield from precision_lines(result)


def precision_lines(result: FixResult) -> Iterator[tuple[str, str]]:
    if found := result.quantization:
        groups = {
            "quality": _quality(found),
            "loses": map(_loss, found.layers),
            "tried": map(_attempt, found.attempts if len(found.attempts) > 1 else ()),
        }
        for label, lines in groups.items():
            yield from ((label * (not position), line) for position, line in enumerate(lines))
    for each in result.scales:
        yield (
            each.role,
            f"{_tensors([each.name])}: {each.dtype}, scale {each.scale:.9g}, zero point {each.zero_point}",
        )
    if result.fp32_nodes:
        yield (
            "compile",
            f"with -convert-to-fp16 {command_line([f'-node-precision-info={result.fp32_nodes}'])}",
        )


def _quality(found: QuantizingResult) -> Iterator[str]:
    yield f"in {found.activations}, on {found.held_out_samples} samples that calibration did not see"
    for each in found.outputs:
        facts = [] if each.snr_db is None else [f"signal-to-noise {each.snr_db:.1f} dB"]
        if each.top1_agreement is not None:
            what = "equal" if each.snr_db is None else "top-1 agreement"
            facts.append(f"{what} {each.top1_agreement:.1%}" + ", if it holds scores" * (not each.is_scores))
        yield f"{_tensors([each.name])}: {', '.join(facts)}"
    if found.metric_before is not None:
        yield f"your metric: {found.metric_before:.4g} -> {found.metric_after:.4g}"


def _loss(layer: LayerLoss) -> str:
    before = f"{layer.snr_in_db:.0f} to " * (layer.snr_in_db < BEST_SNR)
    return f"{layer.node.op}, {before}{layer.snr_out_db:.0f} dB: {words.place_of(layer.node)}"


def _attempt(attempt: Attempt) -> str:
    scales = "channel" if attempt.per_channel else "tensor"
    return f"{attempt.activations}, per {scales}, {attempt.calibration}: {attempt.outcome}"


def _tensors(names: Sequence[str]) -> str:
    # The TFLite converter names a tensor after every step that was fused into it.
    return some((name if len(name) <= 60 else f"{name[:57]}..." for name in names), 6)


def _verdicts(result: FixResult) -> Iterator[tuple[str, str, str]]:
    for target, before in result.before.items():
        yield (
            target,
            before + (", at risk" if target in result.at_risk_before else ""),
            result.after[target] + (", at risk" if target in result.at_risk_after else ""),
        )


def _conclusion(result: FixResult) -> str:
    if result.output and result.parts:
        paths = ", then ".join(str(part.path) for part in result.parts)
        return f"Wrote a model in {len(result.parts)} parts. Run {paths}." + " Not everything is fixed." * (
            not result.ok
        )
    if result.output:
        return (
            f"Wrote {result.output}." if result.ok else f"Wrote {result.output}, but not everything is fixed."
        )
    if result.applied:
        return "Nothing was written (dry run)."
    if result.quantization:
        return "The quantized model falls short; no file was written."
    if not result.ok:
        return "Nothing could be fixed; no file was written."
    if unknown := [target for target, verdict in result.after.items() if verdict == "unknown"]:
        return f"No fault is known, nor whether it runs on {some(unknown)}; no file was written."
    return "Nothing needs fixing; no file was written."


def render_text(result: FixResult) -> Text:
    text = Text()
    for label, line in _lines(result):
        text.append(f"{label:9}", _STYLES.get(label, "bold")).append(f"{printable(line)}\n")
    rows = list(_verdicts(result))
    if rows and text:
        text.append("\n")
    for target, before, after in rows:
        text.append(f"{target:{max(len(row[0]) for row in rows)}}  ")
        text.append(f"{before:{max(len(row[1]) for row in rows)}}", _COLOURS[result.before[target]]).append(
            " -> "
        )
        text.append(f"{after}\n", _COLOURS[result.after[target]])
    return text.append("\n" if text else "").append(printable(_conclusion(result)), "bold")


def render_html(result: FixResult) -> str:
    def row(*cells: str, tag: str = "td") -> str:
        style = "text-align:left;vertical-align:top;padding:2px 16px 2px 0"
        return (
            "<tr>"
            + "".join(f'<{tag} style="{style}">{escape(printable(cell))}</{tag}>' for cell in cells)
            + "</tr>"
        )

    parts = [f"<p><strong>{escape(printable(_conclusion(result)))}</strong></p>"]
    if result.before:
        rows = "".join(row(*each) for each in _verdicts(result))
        parts.append(f"<table>{row('Target', 'Before', 'After', tag='th')}{rows}</table>")
    if lines := "".join(row(*each) for each in _lines(result)):
        parts.append(f"<table>{lines}</table>")
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class PrintableFixResult(FixResult, frozen=True, kw_only=True):
    """What users are handed."""

    def __repr__(self) -> str:
        return render_text(self).plain

    def _repr_html_(self) -> str:
        return render_html(self)
