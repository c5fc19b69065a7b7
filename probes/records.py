"""The toolchains' answers to the probes, kept in the repository: one tab-separated file per target.

A file has the toolchain's version, a line for each probe, and then each distinct message once:

    toolchain   NAME VERSION
    PROBE       DIGEST   VERDICT   [right|wrong]   [CPU,OPS]   [@KEY]
    @KEY        MESSAGE

An earlier release's record has only the lines that differ from the next newer one's. Its first line goes on
with that target and a digest of its answers, and a line with nothing but a probe says that it was not asked.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

from capability.errors import OpcheckError
from capability.toolchains.catalog import find_toolchain
from capability.toolchains.runner import Answer, AnswerKind

NUMBERS = {None: "", False: "right", True: "wrong"}

#: By probe: the digest, the verdict, the numbers, the operators on the CPU and the message.
_Rows = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class RecordedAnswer:
    digest: str
    """Of the probe's model, so that an answer does not outlive a change to the probe."""
    answer: Answer


@dataclass(frozen=True)
class Record:
    version: str
    entries: dict[str, RecordedAnswer]
    """By probe id."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


def folder_of(target: str) -> Path:
    vendor = find_toolchain(target).vendor
    assert vendor
    return vendor.folder / "recorded"


def read_record(target: str, folder: Path | None = None) -> Record:
    version, rows = _read(target, folder or folder_of(target))
    wrong_numbers = {word: value for value, word in NUMBERS.items()}
    entries = {}
    for probe, (model, verdict, numbers, cpu_ops, message) in sorted(rows.items()):
        ops = tuple(cpu_ops.split(",")) if cpu_ops else ()
        entries[probe] = RecordedAnswer(
            model, Answer(cast(AnswerKind, verdict), message, ops, wrong_numbers[numbers], version)
        )
    return Record(version, entries)


def write_record(target: str, record: Record, folder: Path | None = None, follows: str | None = None) -> None:
    """Against the record of the target that it `follows`. Records that follow this one keep their answers."""
    folder = folder or folder_of(target)
    rows: _Rows = {}
    for probe, entry in record.entries.items():
        answer = entry.answer
        numbers = NUMBERS[answer.wrong_numbers]
        rows[probe] = entry.digest, answer.verdict, numbers, ",".join(answer.cpu_ops), answer.message
    followers = {
        path.stem: _read(path.stem, folder) for path in folder.glob("*.tsv") if _followed(path) == target
    }
    _write(target, record.version, rows, folder, follows)
    for name, (version, kept) in followers.items():
        _write(name, version, kept, folder, target)


def _followed(path: Path) -> str:
    with path.open(encoding="utf-8") as file:
        return "".join(file.readline().split("\t")[2:3])


def _seal(rows: _Rows) -> str:
    return digest("\n".join(sorted("\t".join((probe, *row)) for probe, row in rows.items())).encode())


def _write(target: str, version: str, rows: _Rows, folder: Path, follows: str | None) -> None:
    base = _read(follows, folder)[1] if follows else {}
    lines = ["\t".join(("toolchain", version, *((follows, _seal(base)) if follows else ())))]
    messages = {}
    for probe in sorted({*rows, *base}):
        if probe not in rows:
            lines.append(probe)
        elif rows[probe] != base.get(probe):
            *cells, message = rows[probe]
            key = f"@{digest(message.encode())}" if message else ""
            messages[key] = message
            lines.append("\t".join((probe, *cells, key)).rstrip("\t"))
    lines += [f"{key}\t{messages[key]}" for key in sorted(messages, key=messages.__getitem__) if key]
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"{target}.partial"
    partial.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
    partial.replace(folder / f"{target}.tsv")


def _read(target: str, folder: Path) -> tuple[str, _Rows]:
    path = folder / f"{target}.tsv"
    if not path.is_file():
        return "", {}
    try:
        text = path.read_text(encoding="utf-8")
        (_, version, *follows), *lines = (line.split("\t") for line in text.removesuffix("\n").split("\n"))
        rows = _read(follows[0], folder)[1] if follows else {}
        if follows and follows[1:] != [_seal(rows)]:
            raise ValueError(f"it was written against other answers of {follows[0]}")
        messages = {"": ""} | dict(line for line in lines if line[0].startswith("@"))
        for line in lines:
            if len(line) == 1:
                del rows[line[0]]
            elif not line[0].startswith("@"):
                probe, model, verdict, numbers, cpu_ops, key = line + [""] * (6 - len(line))
                if verdict not in get_args(AnswerKind) or numbers not in NUMBERS.values():
                    raise ValueError(f"{probe} has the verdict {f'{verdict} {numbers}'.strip()!r}")
                rows[probe] = model, verdict, numbers, cpu_ops, messages[key]
    except (ValueError, KeyError) as error:
        raise OpcheckError(f"{path} is not a record of probes: {error}") from error
    return version, rows
