"""Run the probes that a target's record lacks, and keep the answers."""

from __future__ import annotations

import importlib
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from capability.errors import OpcheckError
from capability.graph.reader import read_graph
from capability.toolchains.definitions import Toolchain
from capability.toolchains.runner import TIMEOUT, Answer, ToolchainSession
from probes.inputs import probe_inputs
from probes.probe import Probe
from probes.records import Record, RecordedAnswer, digest, read_record, write_record

SAVE_EVERY_SECONDS = 15


@dataclass(frozen=True)
class Built:
    probe: Probe
    model: bytes

    @property
    def digest(self) -> str:
        return digest(self.model)


def all_probes(kind: str) -> list[Probe]:
    probes = list(importlib.import_module(f"probes.{kind}_probes").probes())
    if repeated := [name for name, count in Counter(probe.id for probe in probes).items() if count > 1]:
        raise OpcheckError(f"probe ids are used twice: {', '.join(repeated[:5])}")
    return probes


def matches(probe: str, glob: str) -> bool:
    return glob in (probe, probe.partition("/")[0]) or fnmatchcase(probe, glob)


def build(probes: Sequence[Probe], only: Sequence[str] = ()) -> list[Built]:
    """The probes whose id or operator matches one of the globs; all of them if there is none."""
    return [
        Built(probe, probe.build())
        for probe in probes
        if not only or any(matches(probe.id, glob) for glob in only)
    ]


def record(
    toolchain: Toolchain,
    probes: Sequence[Probe],
    built: Sequence[Built],
    *,
    say: Callable[[str], None],
    again: bool = False,
    timeout: float = TIMEOUT,
    folder: Path | None = None,
) -> Record:
    """Asks about those of `built` that are new or changed, and forgets answers to what is not in `probes`.

    Another version of the toolchain starts the record afresh.
    """
    with ToolchainSession(toolchain) as session:
        version = session.version
        earlier = read_record(toolchain.target, folder)
        known = earlier.entries if earlier.version == version else {}
        pending = [
            each
            for each in built
            if again or each.probe.id not in known or known[each.probe.id].digest != each.digest
        ]
        forgotten = known.keys() - {probe.id for probe in probes}
        fresh: dict[str, RecordedAnswer] = {}

        def save() -> Record:
            # Read again, so that two runs on different probes keep each other's answers.
            stored = read_record(toolchain.target, folder)
            entries = (stored.entries if stored.version == version else {}) | fresh
            result = Record(version, {name: entries[name] for name in entries.keys() - forgotten})
            write_record(toolchain.target, result, folder, toolchain.follows)
            return result

        saved = time.monotonic()
        try:
            for each in pending:
                fresh[each.probe.id] = RecordedAnswer(each.digest, _ask(session, each, timeout))
                if time.monotonic() - saved > SAVE_EVERY_SECONDS:
                    save()
                    saved = time.monotonic()
                    say(f"{toolchain.target}: {len(fresh)} of {len(pending)}")
        finally:
            result = save()
    verdicts = Counter(entry.answer.verdict for entry in result.entries.values())
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    say(f"{toolchain.target}: asked {version} about {len(fresh)} probes; the record has {counts or 'none'}")
    return result


def _ask(session: ToolchainSession, built: Built, timeout: float) -> Answer:
    with tempfile.TemporaryDirectory(prefix="opcheck-") as scratch:
        path = Path(scratch) / f"probe.{session.toolchain.formats[0]}"
        path.write_bytes(built.model)
        inputs = probe_inputs(built.probe, read_graph(built.model)) if session.toolchain.executes else None
        answer = session.ask(path, timeout=timeout, compare=True, inputs=inputs)
    # Serial numbers in generated names depend on the models that came before.
    return replace(answer, message=re.sub(r"(?<=[A-Za-z])_\d{2,}\b", "_N", answer.message), log="")
