"""`opcheck explain`: what a rule means, or what a toolchain's error log says."""

from __future__ import annotations

import argparse
import importlib
import sys
from pathlib import Path

from capability.errors import OpcheckError
from capability.rules import RULES, Rule
from capability.tomlfile import did_you_mean

#: Importing them registers their rules.
RULE_MODULES = ("capability.checks.rules", "lsp_server.lint.rules")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [RULE]\n       %(prog)s --log FILE|- [MODEL]"
    parser.add_argument(
        "subject",
        nargs="?",
        metavar="RULE | MODEL",
        help="a rule's name (default: list them all); with --log, the model that the log is about",
    )
    parser.add_argument("--log", metavar="FILE", help="a toolchain's output, or - for standard input")


def run(args: argparse.Namespace) -> int:
    if args.log is not None:
        return _explain_log(args.log, args.subject)
    for module in RULE_MODULES:
        importlib.import_module(module)
    if args.subject is None:
        width = max(map(len, RULES))
        for rule in sorted(RULES.values(), key=lambda rule: (rule.subject != "model", rule.name)):
            print(f"{rule.name:<{width}}  {rule.summary}")
    else:
        rule = _find_rule(args.subject)
        print(f"{rule.name} (a rule on {'models' if rule.subject == 'model' else 'code'})\n\n{rule.doc}")
    return 0


def _find_rule(name: str) -> Rule:
    # As pasted from a finding: `error[unsupported-op]`.
    key = name.rpartition("[")[2].rstrip("]").lower()
    if key in RULES:
        return RULES[key]
    hint = did_you_mean(key, list(RULES)) or "; `opcheck explain` lists them, and `--log FILE` explains a log"
    raise OpcheckError(f"no rule is called {name!r}{hint}")


def _explain_log(source: str, model: str | None) -> int:
    from capability.toolchains.messages.explanation import explain_log, read_log
    from capability.toolchains.messages.text import render_explanation

    try:
        if source == "-":
            log = read_log(sys.stdin.buffer)
        else:
            with Path(source).open("rb") as stream:
                log = read_log(stream)
    except OSError as error:
        raise OpcheckError(f"{source}: {error.strerror or error}") from error
    explanation = explain_log(log, Path(model) if model else None)
    print(render_explanation(explanation))
    return 0 if explanation.recognised else 1
