"""`opcheck op`."""

from __future__ import annotations

import argparse
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from capability.report import words
from capability.report.escaping import printable
from capability.report.text import VERDICT_STYLES, columns, terminal
from capability.settings import load_settings
from capability.targets.operators import OperatorSupport, find_operator, operator_support
from capability.targets.schema import FORMAT_TITLES, FORMATS
from opcheck.cli.options import add_target_option


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="such as ScatterND or CONV_2D, in any letter case")
    add_target_option(parser)


def run(args: argparse.Namespace) -> int:
    catalog = load_settings(Path.cwd()).catalog
    targets = catalog.resolve(args.targets) if args.targets else catalog.all()
    console = terminal()
    found = sorted(find_operator(args.name, targets), key=lambda pair: FORMATS.index(pair[0]))
    for position, (model_format, op) in enumerate(found):
        console.print(
            Text("\n" * bool(position) + f"{printable(op)} ({FORMAT_TITLES[model_format]})", "bold")
        )
        _print([operator_support(t, model_format, op) for t in targets if model_format in t.formats], console)
    return 0


def _print(entries: list[OperatorSupport], console: Console) -> None:
    rows = [
        [
            (f"  {entry.target.id}", "cyan"),
            (f"{entry.status}, with limits" if entry.limits else entry.status, VERDICT_STYLES[entry.status]),
            (words.evidence(entry.evidence) if entry.evidence else "no data", "dim"),
        ]
        for entry in entries
    ]
    said: dict[tuple[str, ...], str] = {}
    for entry, line in zip(entries, columns(rows), strict=True):
        console.print(line, soft_wrap=True)
        details = (*entry.notes, *entry.limits)
        earlier = said.setdefault(details, entry.target.id)
        for detail in [f"as {earlier}"] if len(details) > 1 and earlier != entry.target.id else details:
            console.print(Padding.indent(Text(printable(detail)), 6))
