"""The order of versions, and where one that has no file stands among those that have."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec import Struct

from capability.errors import OpcheckError

_VERSION = re.compile(
    r"v?(?P<series>\D*)(?P<numbers>\d+(?:\.\d+)*)(?P<build>[-+.]?[a-z][\w.+-]*|[-+][\w.+-]+)?"
)


def age(version: str) -> list[tuple[int, str]]:
    """Oldest first. A series that has a name, such as `tflite-2.8`, comes before the plain numbers."""
    return [(int(part), "") if part.isdigit() else (-1, part) for part in re.findall(r"\d+|[a-z]+", version)]


class VersionPlace(Struct, frozen=True):
    """Of a version among the known ones. With a patch of a known release, all three are that release."""

    version: str
    older: str
    newer: str


def _parts(version: str) -> tuple[str, tuple[int, ...]] | None:
    match = _VERSION.fullmatch(version) if len(version) < 100 else None
    return match and (match["series"], tuple(map(int, match["numbers"].split("."))))


def place(name: str, version: str, known: Sequence[str]) -> VersionPlace:
    """Only versions of one series are compared. Raises, naming the nearest, unless they enclose it."""
    parsed = {each: parts for each in known if (parts := _parts(each))}
    series, numbers = _parts(version) or (None, ())
    line = dict(sorted((parts[1], each) for each, parts in parsed.items() if parts[0] == series))
    if numbers in line:
        return VersionPlace(*[line[numbers]] * 3)
    if begun := [each for key, each in line.items() if key[: len(numbers)] == numbers]:
        raise OpcheckError(f"there is {_listed(name, begun)}")
    below, above = [key for key in line if key < numbers], [key for key in line if key > numbers]
    if below and numbers[: len(below[-1])] == below[-1]:
        return VersionPlace(*[line[below[-1]]] * 3)
    if below and above:
        release = ".".join(map(str, numbers[: max(len(below[-1]), len(above[0]), 2)]))
        return VersionPlace(f"{series}{release}", line[below[-1]], line[above[0]])
    if not line:
        raise OpcheckError(f"there is {_listed(name, known)}")
    side, nearest = ("newest", below[-1]) if below else ("oldest", above[0])
    alike = [each for each, parts in parsed.items() if parts[1] == numbers[: len(parts[1])]]
    hint = f"; did you mean {_listed(name, alike)}?" if alike else ""
    raise OpcheckError(f"the {side} that opcheck knows is {name}@{line[nearest]}{hint}")


def _listed(name: str, versions: Sequence[str]) -> str:
    return ", ".join(f"{name}@{version}" if version else name for version in versions)
