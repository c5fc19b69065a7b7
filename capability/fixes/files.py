"""Puts a fixed model in place. Nothing else is lost, and an interrupt leaves things as they were."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from capability.errors import OpcheckError
from capability.graph.formats import FORMAT_TITLES, dialect_of
from capability.graph.protobuf.wire import WireError
from capability.graph.reader import read_graph
from capability.graph.sniff import sniff
from capability.graph.source import Source


def check_destination(path: Path, model_format: str, originals: Sequence[Path]) -> None:
    if not path.parent.is_dir():
        raise OpcheckError(f"cannot write {path}: there is no folder {path.parent}")
    if not path.exists():
        return
    if not path.is_file():
        raise OpcheckError(f"{path} is not a file; -o takes the name of the file to write")
    if any(map(path.samefile, originals)):
        raise OpcheckError(f"{path} belongs to the original, which is never overwritten; choose another -o")
    if path.stat().st_size and not _is_model(path, model_format):
        title = FORMAT_TITLES[model_format]
        raise OpcheckError(f"{path} is not a model in {title}, so it is not overwritten; choose another -o")


def _is_model(path: Path, model_format: str) -> bool:
    try:
        return read_graph(path).format == model_format
    except OpcheckError:
        return False


def weights_beside(output: Path, originals: Sequence[Path]) -> Path:
    """OUT.data, unless a file of that name is there and is not the replaced model's alone."""
    for number in count(1):
        path = output.with_name(f"{output.name}{f'.{number}' * (number > 1)}.data")
        if not os.path.lexists(path):
            break
        is_own = path.is_file() and not any(map(path.samefile, originals)) and _mentions(output, path.name)
        if is_own and not any(
            _mentions(other, path.name) for other in output.parent.iterdir() if other not in (output, path)
        ):
            break
    return path


def _mentions(model: Path, location: str) -> bool:
    """A renamed or copied model may have any suffix, and still reads the weights by their old name."""
    try:
        source = Source(model)
        return model.is_file() and dialect_of(sniff(source)).mentions(source, location)
    except (OpcheckError, WireError, OSError):
        return False


def publish(moves: Sequence[tuple[Path, Path]], originals: Sequence[Path], *, replace: bool) -> None:
    """Moves each file to its destination, the model last: all of them, or none.

    Without `replace`, raises FileExistsError if somebody else has taken the model's name meanwhile.
    """
    for source, destination in moves:
        with source.open("r+b") as stream:
            os.fsync(stream.fileno())
        _keep_private(source, [*originals, *filter(Path.exists, [destination])])
    model, output = moves[-1]
    attic = Path(tempfile.mkdtemp(dir=model.parent))
    # The old model leaves first and the new one comes last, so neither is ever beside the other's weights.
    departures = [
        (old, attic / old.name) for _, old in reversed(moves) if replace and len(moves) > 1 and old.exists()
    ]
    started: list[tuple[Path, Path]] = []
    claimed = False
    try:
        if not replace:
            output.touch(exist_ok=False)
            claimed = True
        for source, destination in (*departures, *moves):
            started.append((source, destination))
            source.replace(destination)
    except BaseException:
        # One file takes its place in a single step, which cannot be undone and need not be.
        for source, destination in reversed(started if len(moves) > 1 else []):
            if not source.exists():
                destination.replace(source)
        if claimed and model.exists():
            output.unlink(missing_ok=True)
        raise


def _keep_private(path: Path, others: Sequence[Path]) -> None:
    """Gives nobody else a right that one of the other files denies them."""
    own = path.stat()
    mode = stat.S_IMODE(own.st_mode)
    for other in map(Path.stat, others):
        everyone = other.st_mode & stat.S_IRWXO
        group = other.st_mode & stat.S_IRWXG if other.st_gid == own.st_gid else everyone << 3
        mode &= stat.S_IRWXU | group | everyone
    if mode != stat.S_IMODE(own.st_mode):
        path.chmod(mode)
