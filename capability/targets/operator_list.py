"""Makes a target file from a vendor's list of supported operators."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from capability.errors import OpcheckError
from capability.graph.formats import dialect_of
from capability.targets.operators import fold_name
from capability.targets.schema import FORMAT_VERSION
from capability.targets.target import Target

_SEPARATORS = re.compile(r"[,;\t|]|\s{2,}|:\s")
_DECORATION = re.compile(r"^(?:[-*•]\s+|\d+[.):]\s*)|[\"'`*]|\((?:deprecated|[\d\s.,+v-]*)\)", re.IGNORECASE)
_PREFIX = re.compile(
    r"^(?:ai\.onnx|onnx|tfl|builtinoperator|ktflitebuiltin)(?:::|\.|_)?(?=\w)", re.IGNORECASE
)
_NO = re.compile(r"no|n|false|none|n/a|✗|❌|(?:not|un) ?-?(?:supported|implemented)", re.IGNORECASE)
_YES = re.compile(r"yes|y|true|✓|✔|✅|supported|[\d\s.+-]*", re.IGNORECASE)
_PLAIN_TITLE = re.compile(
    r"[#\s]*(?:not |un)?supported(?: (?:operators|operations|ops|layers))?:?", re.IGNORECASE
)
_UNSUPPORTED_TITLE = re.compile(r"\b(?:not |un)supported\b", re.IGNORECASE)


@dataclass(frozen=True)
class OperatorList:
    model_format: str
    supported: tuple[str, ...]
    refused: tuple[str, ...]
    not_understood: tuple[tuple[int, str], ...]
    """Line numbers, with the text that was left over."""


def _cells(line: str) -> Iterator[str]:
    for cell in _SEPARATORS.split(line):
        if cell := _DECORATION.sub("", cell.strip()).strip():
            yield cell


def _read_as(text: str, model_format: str, base: Target) -> OperatorList:
    names = {*base.formats[model_format].ops, *dialect_of(model_format).standard_operators()}
    # A standard operator wins over another domain's of the same name.
    known = {fold_name(name): name for name in sorted(names, key=lambda name: "::" not in name)}
    exact = {name.lower(): name for name in names}

    def operator(cell: str) -> str | None:
        bare = _PREFIX.sub("", cell)
        return exact.get(cell.lower()) or (None if "::" in bare else known.get(fold_name(bare)))

    verdicts: dict[str, bool] = {}
    left_over: list[tuple[int, str]] = []
    under_refusals = False
    for number, line in enumerate(text.splitlines(), 1):
        if line.lstrip().startswith("#") and not _UNSUPPORTED_TITLE.search(line):
            continue
        cells = list(_cells(line))
        if not any(map(operator, cells)):
            # Single spaces separate too, but only where every word makes sense: "Sum of all" is a title.
            split = [word for cell in cells for word in cell.replace("not supported", "no").split()]
            if all(operator(word) or _NO.fullmatch(word) or _YES.fullmatch(word) for word in split):
                cells = split
        found = [name for cell in cells if (name := operator(cell))]
        others = [cell for cell in cells if not operator(cell) and re.search(r"\w|[✗❌]", cell)]
        if not found and len(others) == 1 and re.search(r"supported", line, re.IGNORECASE):
            under_refusals = bool(_UNSUPPORTED_TITLE.search(line))
            if _PLAIN_TITLE.fullmatch(others[0]):
                continue
        refused = under_refusals or any(_NO.fullmatch(cell) for cell in others)
        for name in found:
            verdicts[name] = verdicts.get(name, True) and not refused
        if rest := [cell for cell in others if not (found and (_NO.fullmatch(cell) or _YES.fullmatch(cell)))]:
            left_over.append((number, ", ".join(rest)))
    return OperatorList(
        model_format,
        tuple(sorted(name for name, runs in verdicts.items() if runs)),
        tuple(sorted(name for name, runs in verdicts.items() if not runs)),
        tuple(left_over),
    )


def read_operator_list(text: str, base: Target) -> OperatorList:
    """Read in whichever of the target's formats has the most of its names."""
    readings = [_read_as(text, model_format, base) for model_format in base.formats]
    best = max(
        readings, key=lambda r: (len(r.supported + r.refused), sum(name in text for name in r.supported))
    )
    if not best.supported and not best.refused:
        raise OpcheckError(
            f"it names no operator of a format that {base.id} reads ({', '.join(base.formats)})"
        )
    return best


def gained(listed: OperatorList, base: Target) -> list[str]:
    return [op for op in listed.supported if base.lookup(listed.model_format, op).status != "runs"]


def left_out(listed: OperatorList, base: Target) -> list[str]:
    """What the extended target runs and the list does not name. Vendors' lists are known to have gaps."""
    named = {*listed.supported, *listed.refused}
    ops = base.formats[listed.model_format].ops
    return sorted(
        op for op in ops if op not in named and base.lookup(listed.model_format, op).status == "runs"
    )


def target_file_text(listed: OperatorList, base: Target, name: str, list_name: str) -> str:
    """States only the differences, so the extended target's limits still hold."""

    def quoted(text: str) -> str:
        return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False).replace("\x7f", "")

    key = "operator-list" if "operator-list" not in base.sources else f"operator-list-{len(base.sources)}"
    entries = dict.fromkeys(gained(listed, base), "{}")
    entries |= dict.fromkeys(listed.refused, '{ status = "unsupported" }')
    stem, _, version = name.partition("@")
    lines = [
        f"format-version = {FORMAT_VERSION}",
        f"name = {quoted(stem)}",
        *([f"version = {quoted(version)}"] if version else []),
        f"title = {quoted(f'{base.title}, with the operators of {list_name}')}",
        f"extends = {quoted(base.id)}",
        "",
        "[sources]",
        f'{key} = {{ kind = "documented", source = {quoted(list_name)} }}',
        "",
        f"[{listed.model_format}]",
        f'evidence = "{key}"',
        "",
        f"[{listed.model_format}.ops]",
        *(f"{op if op.isidentifier() else quoted(op)} = {entry}" for op, entry in sorted(entries.items())),
    ]
    return "\n".join(lines) + "\n"
