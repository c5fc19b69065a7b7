"""python -m benchmarks.accuracy build | measure | score | repair"""

import argparse
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.accuracy import build, measure, repair, score, tables
from benchmarks.accuracy.suite import OPERATORS, SET_ASIDE, TUNING, Model, built_models, cache_folder, sample
from capability.errors import OpcheckError
from capability.toolchains.catalog import TOOLCHAINS, Toolchain, find_toolchain
from capability.toolchains.runner import Answer


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except OpcheckError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.accuracy", description="See docs/accuracy.md."
    )
    commands = parser.add_subparsers(required=True)

    building = commands.add_parser("build", help="make the models that the cache lacks")
    building.add_argument("--source", action="append", choices=build.BUILDERS, help="default: all")
    building.add_argument("--only", default="*", metavar="GLOB", help="only files with such names")
    building.add_argument("--extra", type=Path, metavar="FOLDER", help="copy in this folder's models instead")
    building.set_defaults(run=_build)

    choice = argparse.ArgumentParser(add_help=False)
    choice.add_argument("-t", "--target", action="append", default=[], help="a name or glob; default: all")
    choice.add_argument("--only", action="append", default=[], metavar="GLOB", help="files with such names")
    choice.add_argument("--sample", type=int, metavar="N", help="only N files, chosen by a hash of the name")
    parts = choice.add_mutually_exclusive_group()
    for part, text in (
        (SET_ASIDE, "the third that nobody tunes on, instead of the tuning part"),
        (OPERATORS, "ONNX's one-operator tests, instead of whole models"),
    ):
        parts.add_argument(
            f"--{part}", dest="part", action="store_const", const=part, default=TUNING, help=text
        )

    measuring = commands.add_parser("measure", parents=[choice], help="record the real toolchains' answers")
    measuring.add_argument("--timeout", type=float, default=120, metavar="SECONDS")
    measuring.add_argument("--again", action="store_true", help="ask even where there is an answer")
    measuring.set_defaults(run=_measure)

    scoring = commands.add_parser("score", parents=[choice], help="compare opcheck with the recorded answers")
    scoring.add_argument("--markdown", action="store_true", help="only the table, as Markdown")
    scoring.set_defaults(run=_score)

    repairing = commands.add_parser("repair", parents=[choice], help="fix what was rejected, and ask again")
    repairing.add_argument("--timeout", type=float, default=120, metavar="SECONDS")
    repairing.add_argument("--markdown", action="store_true", help="the table as Markdown")
    repairing.set_defaults(run=_repair)
    return parser


def _toolchains(arguments: argparse.Namespace) -> list[Toolchain]:
    chosen = []
    for name in arguments.target or ["*"]:
        chosen += [each for each in TOOLCHAINS if fnmatchcase(each.target, name)] or [find_toolchain(name)]
    return list(dict.fromkeys(chosen))


def _models(arguments: argparse.Namespace) -> list[Model]:
    models = built_models(arguments.part, arguments.only)
    if not models:
        raise OpcheckError(f"no {arguments.part} model matches {' or '.join(arguments.only)}")
    return sample(models, arguments.sample) if arguments.sample else models


def _build(arguments: argparse.Namespace) -> int:
    if arguments.extra:
        return not build.add_extra_models(arguments.extra)
    succeeded = [build.build(source, arguments.only) for source in arguments.source or build.BUILDERS]
    return not all(succeeded)


def _measure(arguments: argparse.Namespace) -> int:
    models, status = _models(arguments), 0
    folder = measure.ANSWERS / arguments.part
    for toolchain in _toolchains(arguments):
        try:
            answers = measure.measure(
                toolchain, models, folder, timeout=arguments.timeout, again=arguments.again
            )
        except OpcheckError as error:
            print(f"error: {error}", file=sys.stderr)
            status = 1
        else:
            if answers:
                print(f"{toolchain.target}: {measure.tally(answers)}", flush=True)
    return status


def _recorded(arguments: argparse.Namespace) -> dict[str, dict[Model, Answer]]:
    models, answers = _models(arguments), {}
    for toolchain in _toolchains(arguments):
        readable = [model for model in models if model.format in toolchain.formats]
        known = measure.recorded(toolchain.target, readable, measure.ANSWERS / arguments.part)
        if missing := len(readable) - len(known):
            print(
                f"note: {toolchain.target} has no answer for {missing} of {len(readable)} files",
                file=sys.stderr,
            )
        if known:
            answers[toolchain.target] = known
    if not answers:
        raise OpcheckError(
            "no answers are recorded for these models: run `python -m benchmarks.accuracy measure`"
        )
    return answers


def _score(arguments: argparse.Namespace) -> int:
    answers = _recorded(arguments)
    cases = list(score.cases(answers))
    if not arguments.markdown:
        print(
            *tables.disagreements(cases), f"\nThe files are in {cache_folder() / arguments.part}\n", sep="\n"
        )
    print(tables.score_table(cases, list(answers), markdown=arguments.markdown))
    return 0


def _repair(arguments: argparse.Namespace) -> int:
    results: dict[str, list[repair.Repair]] = {}
    for target, answers in _recorded(arguments).items():
        results[target] = []
        for each in repair.repairs(target, answers, timeout=arguments.timeout):
            results[target].append(each)
            # Why a set-aside model was not repaired is just what must not guide the tuning.
            if arguments.part != SET_ASIDE:
                for line in tables.repair_lines(target, each):
                    print(line, flush=True)
    print(tables.repair_table(results, markdown=arguments.markdown))
    return 0


if __name__ == "__main__":
    sys.exit(main())
