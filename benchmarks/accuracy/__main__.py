"""python -m benchmarks.accuracy build | measure | score | repair | summary"""

import argparse
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import get_args

from benchmarks.accuracy import build, measure, repair, repair_tables, score, tables
from benchmarks.accuracy.families import ETHOS_U, family_of
from benchmarks.accuracy.suite import (
    OPERATORS,
    PARTS,
    PUBLISHED,
    SET_ASIDE,
    TUNING,
    Model,
    benchmark_cache,
    built_models,
    sample,
)
from benchmarks.accuracy.summary import summary
from capability.errors import OpcheckError
from capability.loading import load_catalog
from capability.toolchains.catalog import TOOLCHAINS, toolchains_named
from capability.toolchains.definitions import Toolchain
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
    for part, text in (
        (PUBLISHED, "full-size models that others published"),
        (TUNING, "the written models that rules are corrected on; the default"),
        (SET_ASIDE, "the third of the written models that nobody tunes on"),
        (OPERATORS, "ONNX's one-operator tests"),
    ):
        choice.add_argument(f"--{part}", dest="parts", action="append_const", const=part, help=text)

    measuring = commands.add_parser("measure", parents=[choice], help="record the real toolchains' answers")
    measuring.add_argument("--timeout", type=float, default=120, metavar="SECONDS")
    measuring.add_argument("--again", action="store_true", help="ask even where there is an answer")
    measuring.set_defaults(run=_measure)

    scoring = commands.add_parser("score", parents=[choice], help="compare opcheck with the recorded answers")
    scoring.add_argument("--markdown", action="store_true", help="only the tables, as Markdown")
    scoring.set_defaults(run=_score)

    repairing = commands.add_parser("repair", parents=[choice], help="fix what was rejected, and ask again")
    repairing.add_argument("--timeout", type=float, default=120, metavar="SECONDS")
    repairing.add_argument("--jobs", type=int, default=1, metavar="N", help="targets to work on at a time")
    repairing.add_argument("--again", action="store_true", help="fix and ask even where there is a record")
    repairing.add_argument("--patient", action="store_true", help="ask again where time ran out")
    repairing.add_argument(
        "--ask",
        choices=get_args(repair.Ask),
        default="all",
        help="which fixed models to ask about; the hopeful are those that opcheck does not reject itself",
    )
    repairing.add_argument("--recorded", action="store_true", help="run nothing, and print what is recorded")
    repairing.add_argument("--markdown", action="store_true", help="only the tables, as Markdown")
    repairing.set_defaults(run=_repair)

    summing = commands.add_parser("summary", parents=[choice], help="scores and recorded repairs, by family")
    summing.add_argument("--markdown", action="store_true", help="as Markdown")
    summing.set_defaults(run=_summary)
    return parser


def _toolchains(arguments: argparse.Namespace) -> list[Toolchain]:
    if not arguments.target:
        return [each for each in TOOLCHAINS if family_of(each.target)]
    return [each for each in toolchains_named(arguments.target, load_catalog()) if not each.follows]


def _parts(arguments: argparse.Namespace) -> list[str]:
    return [part for part in PARTS if part in (arguments.parts or [TUNING])]


def _models(arguments: argparse.Namespace, part: str) -> list[Model]:
    models = built_models(part, arguments.only)
    if not models:
        raise OpcheckError(f"no {part} model matches {' or '.join(arguments.only)}")
    return sample(models, arguments.sample) if arguments.sample else models


def _build(arguments: argparse.Namespace) -> int:
    if arguments.extra:
        return not build.add_extra_models(arguments.extra)
    succeeded = [build.build(source, arguments.only) for source in arguments.source or build.BUILDERS]
    return not all(succeeded)


def _measure(arguments: argparse.Namespace) -> int:
    status = 0
    for part in _parts(arguments):
        models = _models(arguments, part)
        for toolchain in _toolchains(arguments):
            try:
                answers = measure.record_answers(
                    toolchain,
                    models,
                    measure.ANSWERS / part,
                    timeout=arguments.timeout,
                    again=arguments.again,
                )
            except OpcheckError as error:
                print(f"error: {error}", file=sys.stderr)
                status = 1
            else:
                if answers:
                    print(f"{toolchain.target}: {measure.tally(answers)}", flush=True)
    return status


def _recorded(
    arguments: argparse.Namespace, part: str, toolchains: list[Toolchain]
) -> dict[str, dict[Model, Answer]]:
    models, answers = _models(arguments, part), {}
    for toolchain in toolchains:
        readable = [model for model in models if model.format in toolchain.formats]
        known = measure.recorded(toolchain.target, readable, measure.ANSWERS / part)
        if missing := len(readable) - len(known):
            print(
                f"note: {toolchain.target} has no answer for {missing} of {len(readable)} {part} files",
                file=sys.stderr,
            )
        if known:
            answers[toolchain.target] = known
    if not answers:
        raise OpcheckError(
            "no answers are recorded for these models: run `python -m benchmarks.accuracy measure`"
        )
    return answers


def _cases(arguments: argparse.Namespace) -> list[score.Case]:
    toolchains = _toolchains(arguments)
    return [
        case for part in _parts(arguments) for case in score.cases(_recorded(arguments, part, toolchains))
    ]


def _summary(arguments: argparse.Namespace) -> int:
    cases = _cases(arguments)
    scored = {(case.model.part, case.target, case.model.name) for case in cases}
    pairs = repair_tables.refused_pairs(_parts(arguments), list(dict.fromkeys(case.target for case in cases)))
    pairs = [pair for pair in pairs if (pair.part, pair.target, pair.model) in scored]
    print(summary(cases, pairs, markdown=arguments.markdown))
    return 0


def _score(arguments: argparse.Namespace) -> int:
    toolchains, cases = _toolchains(arguments), _cases(arguments)
    if not arguments.markdown:
        print(*tables.disagreements(cases), f"\nThe files are in {benchmark_cache()}\n", sep="\n")
    targets = [each.target for each in toolchains if any(case.target == each.target for case in cases)]
    print(*tables.score_tables(cases, targets, markdown=arguments.markdown), sep="\n\n")
    return 0


def _repair(arguments: argparse.Namespace) -> int:
    # No rewrite makes a float model an integer one, so Ethos-U is asked only if it is named.
    toolchains = [
        each for each in _toolchains(arguments) if arguments.target or family_of(each.target) != ETHOS_U
    ]
    if not arguments.recorded:
        jobs = [job for part in _parts(arguments) for job in _repair_jobs(arguments, part, toolchains)]
        with ProcessPoolExecutor(arguments.jobs) as pool:
            list(pool.map(repair.run, jobs))
    pairs = repair_tables.refused_pairs(_parts(arguments), [each.target for each in toolchains])
    current = repair.code_digest()
    if stale := sum(pair.repair.opcheck.split()[0] != current for pair in pairs if pair.repair):
        print(f"note: {stale} of {len(pairs)} repairs were made by other code than this", file=sys.stderr)
    if not arguments.markdown:
        print("\nWhat remains", *repair_tables.what_remains(pairs), sep="\n")
    published = [pair for pair in pairs if pair.part == PUBLISHED]
    for title, group in (
        ("Published", published),
        ("Written", [pair for pair in pairs if pair.part != PUBLISHED]),
    ):
        if group:
            print(f"\n{title} models\n\n{repair_tables.by_target(group, markdown=arguments.markdown)}")
            print(f"\n{repair_tables.by_families(group, markdown=arguments.markdown)}")
    print(f"\n{repair_tables.totals(pairs, markdown=arguments.markdown)}")
    return 0


def _repair_jobs(
    arguments: argparse.Namespace, part: str, toolchains: list[Toolchain]
) -> Iterator[repair.RepairBatch]:
    for target, answers in _recorded(arguments, part, toolchains).items():
        if refused := [model for model, answer in answers.items() if score.is_refusal(answer)]:
            version = answers[refused[0]].version
            options = (arguments.timeout, arguments.ask, arguments.again, arguments.patient)
            yield repair.RepairBatch(part, target, version, refused, *options)


if __name__ == "__main__":
    sys.exit(main())
