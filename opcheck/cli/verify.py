"""`opcheck verify`: the real toolchain's answer beside the prediction."""

from __future__ import annotations

import argparse
import math
import sys
from bisect import bisect
from dataclasses import replace
from pathlib import Path

from capability.engine import analyse
from capability.errors import OpcheckError
from capability.estimates.sizes import show_size
from capability.graph.formats import FORMAT_TITLES
from capability.report.escaping import command_line, printable
from capability.report.model import Report, TargetResult
from capability.settings import load_settings
from capability.targets.versions import age
from capability.toolchains import environments
from capability.toolchains.agreement import MEANINGS, disagreement
from capability.toolchains.catalog import ALL_TOOLCHAINS, REFERENCES
from capability.toolchains.definitions import Toolchain
from capability.toolchains.figures import describe_figures
from capability.toolchains.runner import Answer, ask
from opcheck.cli.options import add_target_option

DEFAULT_TIMEOUT = 600
MAX_CAUSES = 5
NUMBERS = {False: "match those of the reference runtime", True: "DIFFER from those of the reference runtime"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path)
    add_target_option(parser)
    parser.add_argument(
        "--install", action="store_true", help="first install the toolchain, into an environment of its own"
    )
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="how long to wait for an answer (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    # A toolchain knows nothing of the user's budgets.
    settings = replace(load_settings(args.model), budgets={}, overrides=())
    report = analyse(args.model, targets=args.targets, settings=settings).report
    if report.survey:
        raise OpcheckError("name the target to ask with -t")
    status = 0
    for number, predicted in enumerate(report.targets):
        if number:
            print()
        print(f"{printable(str(args.model))} on {predicted.target}")
        _show_prediction(report, predicted)
        try:
            toolchain = _toolchain(predicted.target, report.kind or "")
            if any(finding.rule == "missing-external-data" for finding in report.findings):
                raise OpcheckError("it needs the model's weights")
            answer = _ask(args, toolchain)
        except OpcheckError as error:
            _row("toolchain", f"not asked: {error}")
            if isinstance(error, environments.NotInstalledError):
                words = ["opcheck", "verify", str(args.model), "-t", predicted.target, "--install"]
                _row("install", command_line(words))
            status = 2
            continue
        _show_answer(answer, predicted)
        failed = answer.verdict == "fails" or bool(answer.wrong_numbers)
        status = max(status, 2 if answer.verdict == "timeout" else int(failed))
    return status


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise argparse.ArgumentTypeError("expected a number above 0")
    return seconds


def _toolchain(target: str, model_format: str) -> Toolchain:
    toolchain = next((each for each in ALL_TOOLCHAINS if each.target == target), None)
    if toolchain is None:
        others = [each.target for each in ALL_TOOLCHAINS if each.target.split("@")[0] == target.split("@")[0]]
        others.sort(key=age)
        after = bisect(others, age(target), key=age)
        nearest = others[max(after - 1, 0) : after + 1]
        hint = f" ({' and '.join(nearest)} can be asked)" if nearest else ""
        raise OpcheckError(f"this target has no toolchain that opcheck can run{hint}")
    if model_format not in toolchain.formats:
        formats = " and ".join(FORMAT_TITLES[name] for name in toolchain.formats)
        raise OpcheckError(f"opcheck can give this toolchain only {formats} models")
    return toolchain


def _ask(args: argparse.Namespace, toolchain: Toolchain) -> Answer:
    sys.stdout.flush()
    if args.install:
        environments.install(toolchain, lambda text: print(printable(text), file=sys.stderr))
    environments.require(toolchain)
    if toolchain.executes:
        environments.require(REFERENCES[toolchain.formats[0]])
    return ask(args.model, toolchain.target, timeout=args.timeout, compare=True)


def _show_prediction(report: Report, predicted: TargetResult) -> None:
    _row("opcheck", f"{predicted.verdict}{', at risk' if predicted.at_risk else ''} ({predicted.evidence})")
    causes = [
        ": ".join(filter(None, (finding.cause or finding.message, finding.why)))
        for finding in report.findings
        if finding.target in (predicted.target, None)
        and (finding.severity != "info" or finding.rule == "no-data")
    ]
    for cause in causes[:MAX_CAUSES]:
        _row("", cause)
    if len(causes) > MAX_CAUSES:
        _row("", f"and {len(causes) - MAX_CAUSES} more, which `opcheck check` lists")
    if predicted.estimates and predicted.estimates.peak_bytes is not None:
        _row("estimate", f"{show_size(predicted.estimates.peak_bytes)} of working memory")


def _show_answer(answer: Answer, predicted: TargetResult) -> None:
    if answer.verdict == "timeout":
        _row("toolchain", f"{answer.message}, which is no verdict ({answer.version})")
        return
    _row("toolchain", f"{answer.verdict} ({answer.version})")
    if answer.cpu_ops:
        _row("", f"on the CPU: {', '.join(answer.cpu_ops)}")
    for line in filter(None, answer.message.split(" | ")):
        _row("", line)
    if answer.figures:
        _row("reports", describe_figures(answer.figures))
    if answer.verdict != "fails":
        _row("outputs", "not compared" if answer.wrong_numbers is None else NUMBERS[answer.wrong_numbers])
    kind = disagreement(predicted.verdict, predicted.at_risk, answer)
    _row("result", MEANINGS[kind] if kind else "they agree")


def _row(label: str, text: str) -> None:
    print(f"  {label:<11}{printable(text)}")
