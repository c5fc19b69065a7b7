"""Small pictures of a graph: a node among its neighbours, and the partitions of a fallback."""

from __future__ import annotations

from collections.abc import Sequence

from capability.checks.judgement import Judgement
from capability.graph.model import Graph, Node, Value, format_shape
from capability.report import words
from capability.report.html import MONO, text
from jupyter_ext.panel.style import LINE, PLACEMENT_NAMES, div, faint, fill, span

_MOST_NEIGHBOURS = 3
_MOST_PIECES = 48
_BOX = f"{MONO};font-size:11px;line-height:1.3;border-radius:5px;padding:2px 7px;text-align:center"


def _box(label: str, value: Value | None, border: str) -> str:
    detail = f"{value.dtype or '?'}{format_shape(value.shape)}" if value else ""
    cut = "overflow:hidden;text-overflow:ellipsis;white-space:nowrap"
    return span(
        f"{_BOX};border:{border}",
        div(cut, text(label)),
        div(f"{cut};opacity:.6;font-size:10px", text(detail)),
        title=f"{label} {detail}",
    )


def _column(boxes: Sequence[str]) -> str:
    more = [faint(f"+{len(boxes) - _MOST_NEIGHBOURS}", "text-align:center")] * (len(boxes) > _MOST_NEIGHBOURS)
    return div(
        "display:flex;flex-direction:column;gap:3px;min-width:0;max-width:170px",
        *boxes[:_MOST_NEIGHBOURS],
        *more,
    )


def neighbourhood(graph: Graph, node: Node, colour: str) -> str:
    before = []
    for value in filter(None, node.inputs[:50]):
        if value.binding == "stored":
            before.append(_box("constant", value, "1px dashed rgba(128,128,128,.4)"))
        else:
            producer = graph.producers.get(value)
            before.append(_box(producer.op if producer else value.name, value, LINE))
    after: list[str] = []
    for value in filter(None, node.outputs[:50]):
        after += (_box(user.op, user.output(), LINE) for user in graph.consumers.get(value, [])[:50])
        after += [_box("output", value, LINE)] * (value in graph.outputs)
    columns = (before, [_box(node.op, node.output(), f"2px solid {colour}")], after)
    arrow = span("opacity:.5", "→")
    return div(
        "display:flex;align-items:center;gap:5px;min-width:0;flex:0 1 auto",
        arrow.join(_column(boxes) for boxes in columns if boxes),
    )


def partitions(judgement: Judgement) -> str:
    pieces = judgement.partitions
    segments = []
    for placement, nodes in pieces[:_MOST_PIECES]:
        ops = list(dict.fromkeys(node.op for node in nodes))
        where = PLACEMENT_NAMES[placement]
        hint = f"{words.counted(len(nodes), 'node')} {where}: {', '.join(ops[:6])}{', ...' * (len(ops) > 6)}"
        label = ("device" if placement == "native" else "CPU") if len(pieces) <= 9 else ""
        segments.append(
            span(
                f"flex:{len(nodes) ** 0.5:.2f} 1 4px;min-width:0",
                div(f"height:14px;border-radius:3px;{fill(placement)}"),
                div(
                    "font-size:10px;opacity:.7;white-space:nowrap;overflow:hidden",
                    label and f"{label} · {len(nodes)}",
                ),
                title=hint,
            )
        )
    on_device = sum(placement == "native" for placement, _ in pieces)
    caption = f"In running order: {words.counted(on_device, 'partition')} on the device"
    caption += f", {len(pieces) - on_device} on the CPU (hatched)"
    if len(pieces) > _MOST_PIECES:
        caption += f"; the first {_MOST_PIECES} are drawn"
    return div("margin:4px 0 8px", faint(caption), div("display:flex;gap:2px;margin-top:2px", *segments))
