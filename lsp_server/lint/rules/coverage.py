"""Says at each export how far it was checked, so that silence is never taken for approval."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from capability.phrases import counted, listing, plural
from capability.report.escaping import command_line
from capability.report.locations import shown_path
from capability.stamps import stamp_of
from lsp_server.lint.parsing import parse
from lsp_server.lint.problems import Problem, QuickFix
from lsp_server.lint.reading.facts import Conversion, Link, Origin, OtherExport, TorchExport
from lsp_server.lint.reading.torch_calls import effective_opset
from lsp_server.lint.reading.values import Default, Object
from lsp_server.lint.rules.artifacts import is_stale
from lsp_server.lint.rules.registry import Context, rule
from lsp_server.lint.script import Place

_MOST_DEFAULTS = 4
_SPELLED_LIKE_AN_EXPORT = re.compile(
    r"""(onnx\._?export|converter\w*\.convert|\.export(?=\(format=["'](?:onnx|tflite|litert)["']))\(""", re.I
)


class Understood(NamedTuple):
    """What reading found out about an export. What it does not have, such as a TFLite opset, is known."""

    path: bool
    exporter: bool
    opset: bool


def file_of(context: Context, origin: Origin) -> Link | None:
    return next((link for link in reversed(context.facts.links) if link.origin is origin), None)


def _stays_in_memory(origin: Origin) -> bool:
    target = origin.call.get("f", 2) if isinstance(origin, TorchExport) else None
    return origin.format is None or (isinstance(target, Object) and target.kind == "io.BytesIO")


def understood_of(context: Context, origin: Origin) -> Understood:
    path = file_of(context, origin) is not None or _stays_in_memory(origin)
    if isinstance(origin, TorchExport):
        return Understood(path, origin.exporter is not None, effective_opset(origin) is not None)
    return Understood(path, True, not isinstance(origin, OtherExport) or origin.opset_known)


def describe_defaults(defaults: Sequence[Default]) -> str:
    def one(default: Default) -> str:
        value = os.fspath(default.value) if isinstance(default.value, os.PathLike) else default.value
        return f"{default.name}={value!r:.60}"

    usual = [each for each in defaults if not each.is_choice]
    rest = len(usual) - _MOST_DEFAULTS
    named = [*map(one, usual[:_MOST_DEFAULTS]), *([f"{rest} more"] if rest > 0 else [])]
    chosen = [one(each) for each in defaults if each.is_choice]
    parts = [f"assuming the {plural(len(usual), 'default')} {listing(named)}"] if usual else []
    return "; ".join(parts + ([f"with {listing(chosen)}"] if chosen else []))


def _options(context: Context, origin: Origin) -> tuple[str, str]:
    if isinstance(origin, Conversion):
        return "the settings", "" if origin.complete else "settings that other code may make"
    facts = understood_of(context, origin)
    lacking = [name for name in ("exporter", "opset") if not getattr(facts, name)]
    return "the options", f"the {listing(lacking)}, which only a run shows" if lacking else ""


def _model(origin: Origin) -> tuple[str, str]:
    forward = origin.forward
    if not forward.followed:
        return "", "the model's code"
    if not forward.gaps:
        return "forward()", ""
    places = list(dict.fromkeys(str(gap.location) for gap in forward.gaps))
    more = f" and {counted(len(places) - 1, 'more line')}" if len(places) > 1 else ""
    return "forward() in part", f"what lies behind {places[0]}{more}"


def _file(context: Context, origin: Origin) -> tuple[str, str]:
    link = file_of(context, origin)
    if link is None:
        in_memory = _stays_in_memory(origin)
        return "", "the exported model, " + (
            "which stays in memory" if in_memory else "whose path is not known"
        )
    name = link.path.name
    linked = next((each for each in context.artifacts if each.link.path == link.path), None)
    if linked is None:
        return "", f"{name}, which " + (
            "has not been read yet" if stamp_of(link.path) else "does not exist yet"
        )
    if linked.artifact.report.error:
        return "", f"{name}, which cannot be read"
    return name, f"changes since {name} was written" if is_stale(context, linked) else ""


def _unreached(context: Context) -> Iterator[Place]:
    """Calls that look like exports, and that reading never came to or could not resolve."""
    script = context.script
    if not any(word in script.text for word in ("TFLiteConverter", "torch", "format=")):
        return
    spans = [x.call.place.span for x in context.facts.origins if x.call.place.script is script]
    seen = {link.call.place.span.line for link in context.facts.links if link.seen}
    for match in _SPELLED_LIKE_AN_EXPORT.finditer(script.text):
        line = script.text.count("\n", 0, match.start()) + 1
        is_other = "convert" in match[0] and "TFLiteConverter" not in script.text
        if is_other or line in seen or any(span.line <= line <= span.end_line for span in spans):
            continue
        for shift, statement in parse(script).body:
            if statement.lineno <= line - shift <= (statement.end_lineno or 0):
                calls = (x.func for x in ast.walk(statement) if isinstance(x, ast.Call))
                heads = (Place(script, head, shift) for head in calls if head.end_lineno == line - shift)
                yield from (head for head in heads if f"{head.text}(".endswith(match[0]))


def _next_step(context: Context) -> str:
    path = context.script.path
    if context.script.cells or path is None or path.suffix.lower() == ".ipynb":
        return "run the cell after %load_ext opcheck"
    return f"{command_line(['opcheck', 'run', shown_path(path)])}, with your usual arguments"


@rule
def export_coverage(context: Context) -> Iterator[Problem]:
    """Says what was checked of an export and what was not, and the step that would check the rest.

    Code is read and never run, so a model from a checkpoint or a path from a required argument stays unknown.
    Options are taken at their defaults, and the note names those that mattered.
    """
    for origin in context.facts.origins:
        file = _file(context, origin)
        parts = [_options(context, origin), _model(origin), file]
        checked = [done for done, _ in parts if done]
        # The file holds all that the options and the code came to.
        left = [rest for _, rest in parts if rest] if file[1] else []
        step = _next_step(context) if origin.format else "export the program to ONNX or TFLite"
        remedies = (QuickFix(step),) if left else ()
        if origin.format and not file[0] and not context.reading(origin.format):
            left.append("any device, since no target is chosen")
        link = file_of(context, origin)
        defaults = [*(link.assumed if link else ()), *context.facts.assumed.get(origin, ())]
        yield Problem(
            severity="info",
            message=f"checked {listing(checked)}" + (f"; not checked: {'; '.join(left)}" if left else ""),
            why=describe_defaults(list(dict.fromkeys(defaults))),
            place=origin.call.head,
            call=origin.call.place,
            remedies=remedies,
        )
    for place in _unreached(context):
        message = "not checked: reading did not come to this call, or could not tell what it calls"
        yield Problem(
            severity="info", message=message, place=place, remedies=(QuickFix(_next_step(context)),)
        )
