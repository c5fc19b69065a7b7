"""Scores `opcheck explain --log` on the logs of `logs.toml`: `python -m benchmarks.vendors.logs`."""

import tomllib
from pathlib import Path

from benchmarks.accuracy.suite import benchmark_cache
from capability.toolchains.messages.explanation import Diagnosis, explain_log

#: The rules that stand for each labelled cause.
_RULES = {
    "operator": {"unsupported-op", "custom-op", "flex-op"},
    "attribute": {"unsupported-attribute", "unsupported-structure"},
    "constant": {"non-constant-input"},
    "dtype": {"unsupported-dtype", "unsupported-quantization"},
    "opset": {"unsupported-opset", "unsupported-op-version"},
    "shape": {"unsupported-shape", "dynamic-shape"},
    "size": {"unsupported-shape", "over-budget"},
    "memory": {"over-budget"},
}


def _plain(op: str) -> str:
    return op.rpartition(":")[2].lower().replace("_", "")


def _has_the_cause(diagnosis: Diagnosis, label: dict) -> bool:
    rules = set().union(*(_RULES[cause] for cause in (label["cause"], *label["also"])))
    is_another_op = (
        diagnosis.op and label["operators"] and _plain(diagnosis.op) not in map(_plain, label["operators"])
    )
    return diagnosis.rule in rules and not is_another_op


def main() -> None:
    labels = tomllib.loads(Path(__file__).with_name("logs.toml").read_text(encoding="utf-8"))["log"]
    right = wrong_targets = 0
    for label in labels:
        log = (benchmark_cache() / "logs" / f"{label['id']}.txt").read_text(encoding="utf-8")
        diagnoses = explain_log(log).diagnoses
        is_right = any(_has_the_cause(each, label) for each in diagnoses)
        wrong = {target.partition("@")[0] for each in diagnoses for target in each.targets} - {
            *label["targets"]
        }
        right, wrong_targets = right + is_right, wrong_targets + bool(wrong)
        if wrong or not is_right:
            said = [(each.rule, each.op, each.cause) for each in diagnoses[:2]]
            print(
                f"{label['id']} {label['toolchain']}, {label['cause']} {label['operators']}: {said}", *wrong
            )
    print(f"{len(labels)} logs: {right} with the right cause, {wrong_targets} with a wrong target")


if __name__ == "__main__":
    main()
