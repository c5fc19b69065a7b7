"""Results as text."""

from collections.abc import Iterator, Mapping, Sequence

from benchmarks.accuracy.repair import Repair
from benchmarks.accuracy.score import Case, score
from capability.toolchains.runner import Answer

_SCORE_HEADER = (
    "Target",
    "Caught",
    "False alarms",
    "Unknown",
    "Other rejection",
    "Wrong numbers flagged",
    "Unconfirmed risks",
    "Time-outs",
)


def table(header: Sequence[str], rows: Sequence[Sequence[object]], *, markdown: bool) -> str:
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    if markdown:
        cells.insert(1, ["---", *["--:"] * (len(header) - 1)])
        return "\n".join(f"| {' | '.join(row)} |" for row in cells)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def score_table(cases: Sequence[Case], targets: Sequence[str], *, markdown: bool) -> str:
    groups = {target: [case for case in cases if case.target == target] for target in targets}
    if len(groups) > 1:
        groups["all"] = list(cases)
    rows = [(name, *vars(score(group)).values()) for name, group in groups.items()]
    return table(_SCORE_HEADER, rows, markdown=markdown)


def disagreements(cases: Sequence[Case]) -> Iterator[str]:
    differing = [case for case in cases if case.disagreement]
    for case in sorted(differing, key=lambda case: (case.target, case.disagreement, case.model.name)):
        prediction = case.prediction
        yield f"{case.target}  {case.disagreement}  {case.model.name}"
        yield f"  toolchain  {_said(case.answer)}"
        yield f"  opcheck    {prediction.verdict}{', at risk' if prediction.at_risk else ''}"
        yield from (f"    {finding}" for finding in prediction.findings)


def repair_table(by_target: Mapping[str, Sequence[Repair]], *, markdown: bool) -> str:
    groups = dict(by_target)
    if len(groups) > 1:
        groups["all"] = [repair for repairs in by_target.values() for repair in repairs]
    rows = [
        (
            name,
            len(repairs),
            sum(repair.answer is not None for repair in repairs),
            sum(repair.accepted for repair in repairs),
            sum(repair.promised_in_vain for repair in repairs),
            sum(repair.raised for repair in repairs),
        )
        for name, repairs in groups.items()
    ]
    header = (
        "Target",
        "Not accepted",
        "Rewritten",
        "Accepted after the fix",
        "Wrongly said to run",
        "Errors",
    )
    return table(header, rows, markdown=markdown)


def repair_lines(target: str, repair: Repair) -> Iterator[str]:
    if not (repair.applied or repair.skipped):
        return
    outcome = (
        "accepted" if repair.accepted else "WRONGLY SAID TO RUN" if repair.promised_in_vain else "remains"
    )
    yield f"{target}  {outcome}  {repair.model.name}  {', '.join(repair.applied)}".rstrip()
    if not repair.accepted:
        yield from (f"  skipped    {reason}" for reason in repair.skipped)
        if repair.answer:
            yield f"  toolchain  {_said(repair.answer)}"


def _said(answer: Answer) -> str:
    numbers = {None: "", False: ", right numbers", True: ", wrong numbers"}[answer.wrong_numbers]
    on_cpu = f" [{', '.join(answer.cpu_ops)}]" if answer.cpu_ops else ""
    return f"{answer.verdict}{numbers}{on_cpu}  {answer.message}".rstrip()
