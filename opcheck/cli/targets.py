"""`opcheck targets`."""

from __future__ import annotations

import argparse
from pathlib import Path

from rich.padding import Padding

from capability.discovery import BUILT_IN
from capability.errors import OpcheckError
from capability.loading import validate
from capability.report.escaping import printable
from capability.report.text import columns, terminal
from capability.settings import load_settings
from capability.targets.catalog import Catalog, built_in_files
from capability.targets.target import Target
from capability.targets.versions import age


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "query", nargs="?", metavar="QUERY", help="a name, alias or glob, or part of a title or vendor"
    )
    parser.add_argument(
        "--validate", nargs="+", type=Path, metavar="FILE", help="look for mistakes in these target files"
    )


def _validate(paths: list[Path]) -> None:
    """Each stands in for the built-in file of the same name."""
    given = [path.resolve() if path.resolve().is_relative_to(BUILT_IN) else path for path in paths]
    catalog = Catalog({path.name: path for path in (*built_in_files(), *given)}.values(), validate)
    for target in map(catalog.validate, given):
        counts = (f"{name}: {len(support.ops)} operators" for name, support in target.formats.items())
        print(printable(target.id), *counts)


def _search(catalog: Catalog, query: str) -> list[Target]:
    found = [
        target
        for target in catalog.all()
        if any(
            query.lower() in text.lower()
            for text in (target.id, target.title, target.vendor, *catalog.other_names(target))
        )
    ]
    try:
        return sorted({*found, *catalog.resolve([query])}, key=lambda t: (t.name, age(t.version or "")))
    except OpcheckError:
        if not found:
            raise
        return found


def run(args: argparse.Namespace) -> int:
    if args.validate:
        _validate(args.validate)
        return 0
    catalog = load_settings(Path.cwd()).catalog
    targets = _search(catalog, args.query) if args.query else catalog.all()
    newest = catalog.newest()
    rows = [[(heading, "dim") for heading in ("target", "evidence", "reads", "device", "aliases")]]
    for target in targets:
        kinds = dict.fromkeys(map(target.usual_evidence, target.formats))
        rows.append(
            [
                (target.id, "bold" if target in newest else ""),
                (", ".join(kinds), "green" if "measured" in kinds else ""),
                (", ".join(target.formats), ""),
                (target.title, ""),
                (", ".join(catalog.other_names(target)), ""),
            ]
        )
    console = terminal()
    lines = list(columns(rows))
    if max(line.cell_len for line in lines) <= console.width:
        console.print(*lines, sep="\n")
        return 0
    # Cutting the lines would hide the aliases and devices, which are what people know a target by.
    for line, (*_, (device, _), (also, _)) in zip(columns([row[:3] for row in rows]), rows, strict=True):
        console.print(line)
        console.print(Padding.indent(printable(f"{device} ({also})" if also else device), 4), style="dim")
    return 0
