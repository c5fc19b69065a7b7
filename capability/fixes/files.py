"""Where a fix works and what it writes. An interrupt or a full disk leaves things as they were."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from capability.errors import OpcheckError


def default_output(source: Path | None, model_format: str) -> Path:
    if source is None:
        return Path(f"model.fixed.{model_format}")
    return source.with_name(f"{source.stem}.fixed{source.suffix}")


def check_destinations(destinations: Sequence[Path], originals: Sequence[Path]) -> None:
    for path in destinations:
        if path.exists() and not path.is_file():
            raise OpcheckError(f"{path} is not a file; -o takes the name of the file to write")
        if not path.parent.is_dir():
            raise OpcheckError(f"cannot write {path}: there is no folder {path.parent}")
        if path.exists() and any(path.samefile(original) for original in originals):
            raise OpcheckError(
                f"{path} belongs to the original, which is never overwritten; choose another -o"
            )


@contextmanager
def workspace(output: Path | None) -> Iterator[Path]:
    """A folder beside the output, where there is room for the weights and from where a rename is atomic."""
    try:
        with tempfile.TemporaryDirectory(
            prefix=".opcheck-", dir=output and output.parent, ignore_cleanup_errors=True
        ) as folder:
            yield Path(folder).absolute()
    except OSError as error:
        raise OpcheckError(
            f"cannot write {output or 'a temporary file'}: {error.strerror or error}"
        ) from error


def publish(model: Path, companions: Sequence[Path], output: Path) -> None:
    """Moves a model and the files that go with it into place: all of them, or none."""
    for path in (*companions, model):
        with path.open("r+b") as stream:
            os.fsync(stream.fileno())
    if not companions:
        model.replace(output)
        return
    # The old model leaves first and the new one comes last, so neither is ever beside the other's weights.
    arrivals = [(path, output.with_name(path.name)) for path in (*companions, model)]
    attic = Path(tempfile.mkdtemp(dir=model.parent))
    moves = [(old, attic / old.name) for _, old in reversed(arrivals) if old.exists()] + arrivals
    started: list[tuple[Path, Path]] = []
    try:
        for source, destination in moves:
            started.append((source, destination))
            source.replace(destination)
    except BaseException:
        for source, destination in reversed(started):
            if not source.exists():
                destination.replace(source)
        raise
