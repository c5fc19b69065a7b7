"""Finds the lines that a model's traces name, in code that may have been edited since.

A line is known by its text and its function. Where that fits several lines, the traced lines around it
decide, and where they cannot, it is left unplaced: no line is better than the wrong one.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from capability.graph.frames import Frame
from capability.report.locations import is_remote
from lsp_server.lint.script import Place, Script, load_script

_CELL = re.compile(r"ipykernel_\d+[\\/]\d+\.py$|^<ipython-input|ipython-input-\d+")
_DEFINITION = re.compile(r"(\s*)(?:async\s+)?(?:def|class)\s+(\w+)")
#: Traced lines this close in one function are taken to have stayed in one function.
_NEAR = 3


def relocate(
    frames: Iterable[Frame],
    scripts: Sequence[Script],
    load: Callable[[Path], Script | None],
    exported_at: float,
) -> tuple[dict[tuple[str | None, int], Place], bool]:
    """Each frame's place by its path and line, and whether the text of some frame is gone from its file.

    `scripts` is the exporting script and the files that it imports.
    """
    by_file: dict[str, list[Frame]] = defaultdict(list)
    for frame in frames:
        by_file[frame.path].append(frame)
    places: dict[tuple[str | None, int], Place] = {}
    outdated = False
    for path, traced in by_file.items():
        script = _script_for(path, scripts, load)
        if script is None:
            continue
        if all(frame.text is None for frame in traced):
            lines = {frame.line: frame.line for frame in traced} if _is_unchanged(script, exported_at) else {}
        else:
            lines = _align(
                script, sorted((frame for frame in traced if frame.text), key=lambda frame: frame.line)
            )
            outdated |= any(frame.text and frame.text not in _index(script) for frame in traced)
        places.update(((path, then), Place(script, script.whole_line(now))) for then, now in lines.items())
    return places, outdated


def _script_for(path: str, scripts: Sequence[Script], load: Callable[[Path], Script | None]) -> Script | None:
    main = scripts[0]
    if _CELL.search(path):
        return main if main.cells or (main.path and main.path.suffix.lower() == ".ipynb") else None
    parts = PureWindowsPath(path).parts[::-1]
    is_loadable = path.endswith(".py") and not is_remote(path)
    if is_loadable and main.path and Path(path).is_relative_to(main.path.parent):
        exact = next((script for script in scripts if script.path == Path(path)), None) or load(Path(path))
        if exact is not None:
            return exact

    def shared_ending(script: Script) -> int:
        own = script.path.parts[::-1] if script.path else ()
        return next(
            (i for i, pair in enumerate(zip(parts, own, strict=False)) if pair[0] != pair[1]),
            min(len(parts), len(own)),
        )

    # The project may have been copied or moved since the export, so a file of its own comes first.
    best = max(scripts, key=shared_ending)
    if shared_ending(best):
        return best
    if not is_loadable:
        return None
    beside = load(main.path.with_name(parts[0])) if main.path else None
    return (load(Path(path)) if Path(path).is_absolute() else None) or beside


def _is_unchanged(script: Script, since: float) -> bool:
    saved = load_script(script.path) if script.path and not script.cells else None
    return bool(saved and saved.path and saved.lines == script.lines and saved.path.stat().st_mtime <= since)


@lru_cache(maxsize=16)
def _index(script: Script) -> dict[str, list[int]]:
    numbers: dict[str, list[int]] = {}
    for number, line in enumerate(script.lines, 1):
        numbers.setdefault(line.strip(), []).append(number)
    return numbers


@lru_cache(maxsize=16)
def _definitions(script: Script) -> list[tuple[int, str]]:
    """For each line, the line and name of the innermost definition around it."""
    around = [(0, "")]
    stack: list[tuple[int, int, str]] = []
    for number, line in enumerate(script.lines, 1):
        code = line.lstrip()
        if code and code[0] not in "#)":
            while stack and len(line) - len(code) <= stack[-1][0]:
                stack.pop()
            if code.startswith(("def", "class", "async")) and (match := _DEFINITION.match(line)):
                stack.append((len(match[1]), number, match[2]))
        around.append(stack[-1][1:] if stack else (0, ""))
    return around


def _align(script: Script, frames: list[Frame]) -> dict[int, int]:
    """From the lines of then to those of now."""
    index, around = _index(script), _definitions(script)
    frames = list({frame.line: frame for frame in frames}.values())
    candidates = {
        frame.line: [
            line
            for line in index.get(frame.text or "", ())
            if frame.function.startswith("<") or around[line][1] == frame.function
        ]
        for frame in frames
    }
    shifts = set.intersection(*({line - then for line in lines} for then, lines in candidates.items()))
    if len(shifts) == 1 and len(frames) > 1:
        shift = shifts.pop()
        return {then: then + shift for then in candidates}

    twins = Counter((frame.text, frame.function) for frame in frames)
    unique = {
        frame.line: candidates[frame.line][0]
        for frame in frames
        if len(candidates[frame.line]) == 1 and twins[frame.text, frame.function] == 1
    }
    functions = {frame.line: frame.function for frame in frames}

    def has_strayed(then: int) -> bool:
        """Its own line is gone, and this is a look-alike in another class."""
        near = [
            now
            for other in range(then - _NEAR, then + _NEAR + 1)
            if other != then and (now := unique.get(other)) and functions[other] == functions[then]
        ]
        return (
            bool(near) and unique[then] != then and all(around[now] != around[unique[then]] for now in near)
        )

    anchors = {then: now for then, now in unique.items() if not has_strayed(then)}
    found = dict(anchors)
    for then, lines in candidates.items():
        if then in unique:
            continue
        before = max((other for other in anchors if other < then), default=None)
        after = min((other for other in anchors if other > then), default=None)
        guesses = {then + anchors[other] - other for other in (before, after) if other is not None}
        if len(fitting := guesses.intersection(lines)) == 1:
            found[then] = fitting.pop()
    claims = Counter(found.values())
    return {then: now for then, now in found.items() if claims[now] == 1}
