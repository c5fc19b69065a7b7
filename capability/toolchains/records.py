"""The toolchains' answers to the probes, kept in the repository: one tab-separated file per target.

A file has the toolchain's version, a line for each probe, and then each distinct message once:

    toolchain   NAME VERSION
    PROBE       DIGEST   VERDICT   [right|wrong]   [CPU,OPS]   [@KEY]
    @KEY        MESSAGE
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

from capability.errors import OpcheckError
from capability.toolchains.runner import Answer, Verdict

FOLDER = Path(__file__).parent / "recorded"
NUMBERS = {None: "", False: "right", True: "wrong"}


@dataclass(frozen=True)
class Entry:
    digest: str
    """Of the probe's model, so that an answer does not outlive a change to the probe."""
    answer: Answer


@dataclass(frozen=True)
class Record:
    version: str
    entries: dict[str, Entry]
    """By probe id."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


def read_record(target: str, folder: Path = FOLDER) -> Record:
    path = folder / f"{target}.tsv"
    if not path.is_file():
        return Record("", {})
    try:
        return _parse(path.read_text(encoding="utf-8"))
    except (ValueError, KeyError) as error:
        raise OpcheckError(f"{path} is not a record of probes: {error}") from error


def write_record(target: str, record: Record, folder: Path = FOLDER) -> None:
    lines = [f"toolchain\t{record.version}"]
    messages = {}
    for probe, entry in sorted(record.entries.items()):
        answer = entry.answer
        key = f"@{digest(answer.message.encode())}" if answer.message else ""
        messages[key] = answer.message
        cells = (
            probe,
            entry.digest,
            answer.verdict,
            NUMBERS[answer.wrong_numbers],
            ",".join(answer.cpu_ops),
            key,
        )
        lines.append("\t".join(cells).rstrip("\t"))
    lines += [f"{key}\t{messages[key]}" for key in sorted(messages, key=messages.__getitem__) if key]
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"{target}.partial"
    partial.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
    partial.replace(folder / f"{target}.tsv")


def _parse(text: str) -> Record:
    (_, version), *rows = (line.split("\t") for line in text.removesuffix("\n").split("\n"))
    messages = {"": ""} | dict(row for row in rows if row[0].startswith("@"))
    wrong_numbers = {word: value for value, word in NUMBERS.items()}
    entries = {}
    for row in rows:
        if row[0].startswith("@"):
            continue
        probe, model, verdict, numbers, cpu_ops, key = row + [""] * (6 - len(row))
        if verdict not in get_args(Verdict):
            raise ValueError(f"{probe} has the verdict {verdict!r}")
        ops = tuple(cpu_ops.split(",")) if cpu_ops else ()
        answer = Answer(cast(Verdict, verdict), messages[key], ops, wrong_numbers[numbers], version)
        entries[probe] = Entry(model, answer)
    return Record(version, entries)
