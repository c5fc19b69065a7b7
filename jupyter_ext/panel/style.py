"""The panel's building blocks. Styles are inline, so that they survive in a saved or converted notebook."""

from __future__ import annotations

from html import escape

from capability.report.escaping import printable
from capability.report.html import COLOURS, MONO, text

LINE = "1px solid rgba(128,128,128,.25)"
WASH = "rgba(128,128,128,.09)"
PLACEMENT_COLOURS = {
    "native": COLOURS["runs"],
    "fallback": COLOURS["fallback"],
    "unsupported": COLOURS["fails"],
    "unknown": COLOURS["unknown"],
}
PLACEMENT_NAMES = {
    "native": "on device",
    "fallback": "on CPU",
    "unsupported": "unsupported",
    "unknown": "no data",
}


def element(tag: str, style: str, *content: str, title: str = "") -> str:
    """`content` is HTML already; `title` is text."""
    hint = f' title="{escape(printable(title))}"' if title else ""
    return f'<{tag} style="{style}"{hint}>{"".join(content)}</{tag}>'


def div(style: str, *content: str) -> str:
    return element("div", style, *content)


def span(style: str, *content: str, title: str = "") -> str:
    return element("span", style, *content, title=title)


def row(*content: str, style: str = "") -> str:
    return div(f"display:flex;flex-wrap:wrap;align-items:center;gap:2px 10px;{style}", *content)


def code(content: object, style: str = "") -> str:
    return span(f"{MONO};{style}", text(content))


def faint(content: object, style: str = "") -> str:
    return span(f"opacity:.68;{style}", text(content))


def pill(content: str, colour: str, style: str = "") -> str:
    look = f"color:{colour};background:{colour}1f;border-radius:10px;padding:0 8px;font-weight:600"
    return span(f"{look};line-height:17px;white-space:nowrap;display:inline-block;{style}", text(content))


def fill(placement: str) -> str:
    """What is not on the device is hatched, so that colour is not the only signal."""
    colour = PLACEMENT_COLOURS[placement]
    if placement == "native":
        return f"background:{colour}"
    angle = {"fallback": 135, "unsupported": 45, "unknown": 90}[placement]
    return f"background:repeating-linear-gradient({angle}deg,{colour} 0 3px,{colour}66 3px 5px)"


def disclosure(summary: str, body: str, *, opened: bool = False) -> str:
    head = element("summary", "cursor:pointer;padding:4px 0", summary)
    return f'<details style="border-top:{LINE}"{" open" * opened}>{head}{body}</details>'


def frame(*content: str) -> str:
    font = "font-family:var(--jp-ui-font-family,system-ui,sans-serif);font-size:13px;line-height:1.55"
    style = f"{font};max-width:1000px;padding:0 4px;overflow-wrap:anywhere"
    return f'<div class="opcheck tex2jax_ignore mathjax_ignore" style="{style}">{"".join(content)}</div>'
