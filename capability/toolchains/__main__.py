"""`python -m capability.toolchains`: install the toolchains, record their answers, and replay the records."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial

from capability.errors import OpcheckError
from capability.toolchains import environments, recording
from capability.toolchains.catalog import TOOLCHAINS, Toolchain, find_toolchain
from capability.toolchains.records import read_record
from capability.toolchains.runner import TIMEOUT, Answer, Session

say = partial(print, flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        status: int = args.run(args, _chosen(args.targets))
    except OpcheckError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m capability.toolchains")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    for name, run in {"install": _install, "record": _record, "show": _show}.items():
        parsers[name] = command = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        command.set_defaults(run=run)
        command.add_argument("targets", nargs="*", metavar="TARGET", help="a name or a glob; default: all")
        if name != "install":
            command.add_argument(
                "--only", action="append", default=[], metavar="GLOB", help="probe ids, or an operator"
            )
    parsers["record"].add_argument("--again", action="store_true", help="also probes that have an answer")
    parsers["record"].add_argument("--timeout", type=float, default=TIMEOUT, metavar="SECONDS")
    return parser


def _chosen(names: Sequence[str]) -> list[Toolchain]:
    chosen = []
    for name in names or ["*"]:
        chosen += [each for each in TOOLCHAINS if fnmatchcase(each.target, name)] or [find_toolchain(name)]
    return list(dict.fromkeys(chosen))


def _by_format(toolchains: Sequence[Toolchain]) -> dict[str, list[Toolchain]]:
    groups: dict[str, list[Toolchain]] = {}
    for toolchain in toolchains:
        groups.setdefault(toolchain.formats[0], []).append(toolchain)
    return groups


def _install(args: argparse.Namespace, toolchains: Sequence[Toolchain]) -> int:
    """Install each toolchain into an environment of its own."""
    status = 0
    for toolchain in toolchains:
        try:
            environments.install(toolchain, say)
            with Session(toolchain) as session:
                say(f"{toolchain.target}: {session.version}")
        except OpcheckError as error:
            print(f"error: {error}", file=sys.stderr)
            status = 2
    return status


def _record(args: argparse.Namespace, toolchains: Sequence[Toolchain]) -> int:
    """Ask the toolchains about the probes that are new or changed, and keep the answers."""
    for toolchain in toolchains:
        environments.require(toolchain)
    for kind, group in _by_format(toolchains).items():
        probes = recording.all_probes(kind)
        built = recording.build(probes, args.only)
        if not built:
            say(f"no {kind} probe matches {', '.join(args.only)}")
            continue
        for toolchain in group:
            recording.record(toolchain, probes, built, say=say, again=args.again, timeout=args.timeout)
    return 0


def _show(args: argparse.Namespace, toolchains: Sequence[Toolchain]) -> int:
    """Print the recorded answers."""
    for toolchain in toolchains:
        record = read_record(toolchain.target)
        say(f"{toolchain.target}: {record.version or 'no record'}")
        for probe, entry in record.entries.items():
            if not args.only or any(recording.matches(probe, glob) for glob in args.only):
                say(f"  {probe}: {describe(entry.answer)}")
    return 0


def describe(answer: Answer) -> str:
    notes = [answer.verdict, "with wrong numbers" if answer.wrong_numbers else ""]
    notes += [f"[{', '.join(answer.cpu_ops)}]" if answer.cpu_ops else "", answer.message]
    return " ".join(filter(None, notes))


if __name__ == "__main__":
    sys.exit(main())
