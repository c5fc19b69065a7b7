"""Scores the Edge TPU's target on models that its compiler has mapped.

    python -m benchmarks.vendors.coral FOLDER [--set-aside]

The folder holds pairs of `X.tflite` and `X_edgetpu.tflite`, at any depth. What the compiled file has outside
its `edgetpu-custom-op` is what the compiler left on the CPU. A third of the names are set aside by hash.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accuracy.suite import SET_ASIDE, TUNING, part_of
from capability.checks.judge import judge
from capability.graph.reader import read_graph
from capability.loading import load_catalog

_SUFFIX = "_edgetpu.tflite"


@dataclass(frozen=True)
class CompiledModel:
    name: str
    verdict: str
    left: Counter[str]
    """The operators that the compiler left on the CPU. It renumbers nodes, so they are matched by count."""
    foreseen: Counter[str]


def pairs_in(folder: Path, part: str) -> Iterator[CompiledModel]:
    target = load_catalog().get("coral")
    for compiled in sorted(folder.rglob(f"*{_SUFFIX}")):
        name = compiled.name.removesuffix(_SUFFIX)
        original = compiled.with_name(f"{name}.tflite")
        if original.is_file() and part_of(name) == part:
            judgement = judge(read_graph(original), target)
            yield CompiledModel(
                str(original.relative_to(folder)),
                judgement.verdict,
                Counter(node.op for node in read_graph(compiled).nodes if node.op != "edgetpu-custom-op"),
                Counter(node.op for node, place in judgement.placements.items() if place == "fallback"),
            )


def score(pairs: Sequence[CompiledModel]) -> Iterator[str]:
    """Each disagreement, then the counts. Every pair compiled, so `fails` is always wrong."""
    wrong = [each for each in pairs if each.left != each.foreseen or each.verdict in ("fails", "unknown")]
    for each in wrong:
        missed, extra = dict(each.left - each.foreseen), dict(each.foreseen - each.left)
        yield f"{each.name}: {each.verdict}; missed {missed}, wrongly on the CPU {extra}"
    split, whole = [each for each in pairs if each.left], [each for each in pairs if not each.left]
    alarms = sum(each.verdict in ("fails", "fallback") for each in whole)
    found = sum((each.left & each.foreseen).total() for each in pairs)
    caught = sum(each.verdict == "fallback" for each in split)
    yield f"caught: {caught} of {len(split)} with a part on the CPU"
    yield f"false alarms: {alarms} of {len(whole)} mapped whole"
    yield f"unknown: {sum(each.verdict == 'unknown' for each in pairs)} of {len(pairs)}"
    yield f"exactly the compiler's split: {len(pairs) - len(wrong)} of {len(pairs)}"
    yield (
        f"nodes on the CPU: {found} of {sum(each.left.total() for each in pairs)} found, "
        f"and {sum(each.foreseen.total() for each in pairs) - found} wrongly"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.vendors.coral")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set-aside", action="store_true", help="the third that rules are not written from")
    args = parser.parse_args()
    pairs = list(pairs_in(args.folder, SET_ASIDE if args.set_aside else TUNING))
    if not pairs:
        parser.error(f"{args.folder} has no X.tflite beside an X{_SUFFIX} in this part")
    print(*score(pairs), sep="\n")


if __name__ == "__main__":
    main()
