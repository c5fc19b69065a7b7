"""Results as text."""

from collections.abc import Iterator, Sequence

from benchmarks.accuracy.score import Case, score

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
        answer, prediction = case.answer, case.prediction
        numbers = {None: "", False: ", right numbers", True: ", wrong numbers"}[answer.wrong_numbers]
        on_cpu = f" [{', '.join(answer.cpu_ops)}]" if answer.cpu_ops else ""
        yield f"{case.target}  {case.disagreement}  {case.model.name}"
        yield f"  toolchain  {answer.verdict}{numbers}{on_cpu}  {answer.message}".rstrip()
        yield f"  opcheck    {prediction.verdict}{', at risk' if prediction.at_risk else ''}"
        yield from (f"    {finding}" for finding in prediction.findings)
