"""Which files a name, an alias, a pin, a version or a glob stands for.

A built-in file is known by its file name and opened only when needed, so older versions cost nothing.
"""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from capability.discovery import BUILT_IN
from capability.errors import OpcheckError
from capability.targets.schema import FORMAT_VERSION, Header
from capability.targets.versions import age, place
from capability.tomlfile import convert, did_you_mean, parse_toml, read_text

#: By name, the file of each version, oldest first.
_Lines = Mapping[str, Mapping[str, "Entry"]]


class Entry:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_built_in = path.parent.parent.parent == BUILT_IN
        if self.is_built_in:
            self.name, _, self.version = path.stem.partition("@")
        else:
            self.name, self.version = self.header.name, self.header.version or ""
        self.id = f"{self.name}@{self.version}" if self.version else self.name

    @cached_property
    def text(self) -> str:
        return read_text(self.path)

    @cached_property
    def header(self) -> Header:
        data = parse_toml(self.text.partition("\n[")[0] if self.is_built_in else self.text, self.path)
        stated = data.get("format-version")
        if isinstance(stated, int) and stated != FORMAT_VERSION:
            raise OpcheckError(
                f"{self.path}: format-version: this opcheck reads {FORMAT_VERSION}, not {stated}"
            )
        return convert(data, Header, self.path)


class Gap(Struct, frozen=True):
    """A version that has no file."""

    name: str
    version: str
    older: Entry
    newer: Entry

    @property
    def id(self) -> str:
        return f"{self.name}@{self.version}"


class Index:
    def __init__(self, files: Iterable[Path]) -> None:
        self.entries: dict[str, Entry] = {}
        for entry in map(Entry, files):
            if other := self.entries.get(entry.id):
                taken = "a built-in target" if other.is_built_in else str(other.path)
                raise OpcheckError(
                    f"{entry.path}: name: {entry.id} is taken by {taken}; change it or `version`"
                )
            self.entries[entry.id] = entry
        self._by_name: dict[str, list[Entry]] = {}
        for entry in sorted(self.entries.values(), key=lambda entry: (entry.name, age(entry.version))):
            self._by_name.setdefault(entry.name, []).append(entry)

    def listed(self) -> list[Entry]:
        return [entry for each in self._by_name.values() for entry in each if not entry.header.abstract]

    @cached_property
    def newest(self) -> dict[str, Entry]:
        found = {}
        for name, entries in self._by_name.items():
            # Either all built-in versions of a name are abstract, or none is.
            candidates = (e for e in reversed(entries) if not e.is_built_in or e is self._last_built_in(name))
            if entry := next((entry for entry in candidates if not entry.header.abstract), None):
                found[name] = entry
        return found

    def _last_built_in(self, name: str) -> Entry | None:
        return next((entry for entry in reversed(self._by_name[name]) if entry.is_built_in), None)

    @cached_property
    def aliases(self) -> dict[str, str]:
        """Of a built-in target, the newest file has them."""
        entries = (e for e in self.entries.values() if not e.is_built_in or e is self._last_built_in(e.name))
        return {alias.lower(): e.name for e in entries if not e.header.abstract for alias in e.header.aliases}

    @cached_property
    def pins(self) -> dict[str, Entry]:
        entries = (entry for entry in self.entries.values() if "pins" in entry.text)
        pins = {pin: entry for entry in entries if not entry.header.abstract for pin in entry.header.pins}
        order = sorted(pins, key=lambda pin: (pin.partition("@")[0], age(pin.partition("@")[2])))
        return {pin: pins[pin] for pin in order}

    def matching(self, query: str) -> list[Entry | Gap]:
        pattern, _, version = query.lower().partition("@")
        names = set(fnmatch.filter(self.newest, pattern))
        if pattern not in self.newest:
            names.update(self.aliases[alias] for alias in fnmatch.filter(self.aliases, pattern))
        if names and not version:
            return [self.newest[name] for name in sorted(names)]
        own = {
            name: {e.version: e for e in self._by_name[name] if e.is_built_in or not e.header.abstract}
            for name in sorted(names)
        }
        if found := _spelled(own, version):
            return found
        pinned = self._pinned(pattern)
        if not own and not pinned:
            stems = [*self.newest, *self.aliases, *(pin.partition("@")[0] for pin in self.pins)]
            hint = did_you_mean(pattern, stems) or "; `opcheck targets` lists them"
            raise OpcheckError(f"no target is called {query!r}{hint}")
        if not version:
            return list(dict.fromkeys(line.get("") or [*line.values()][-1] for line in pinned.values()))
        try:
            return _spelled(pinned, version) or list(_placed(own or pinned, version))
        except OpcheckError as error:
            raise OpcheckError(f"no target is called {query!r}; {error}") from None

    def _pinned(self, pattern: str) -> _Lines:
        lines: dict[str, dict[str, Entry]] = {}
        for pin, entry in self.pins.items():
            name, _, version = pin.partition("@")
            if fnmatch.fnmatchcase(name, pattern):
                lines.setdefault(name, {})[version] = entry
        return lines


def _spelled(lines: _Lines, version: str) -> list[Entry | Gap]:
    found = (
        line[each] for line in lines.values() for each in line if each and fnmatch.fnmatchcase(each, version)
    )
    return list(dict.fromkeys(found))


def _placed(lines: _Lines, version: str) -> Iterator[Entry | Gap]:
    """For each name whose known versions enclose this one. Raises if there is none."""
    refusals = []
    for name, line in lines.items():
        try:
            spot = place(name, version, list(line))
        except OpcheckError as error:
            refusals.append(str(error))
            continue
        older, newer = line[spot.older], line[spot.newer]
        yield older if older is newer else Gap(name, spot.version, older, newer)
    if len(refusals) == len(lines):
        raise OpcheckError("; ".join(refusals))
