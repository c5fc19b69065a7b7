"""Finds the files that hold a model's weights apart from its graph."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Literal, NamedTuple

from capability.errors import OpcheckError
from capability.stamps import Stamp, stamp_of

Fault = Literal["missing", "too-short", "lfs-pointer", "outside", "unreadable", "in-memory"]

#: What each fault means for a verdict. A file that opcheck may not open could still be whole, and a model in
#: memory is commonly loaded without its weights on purpose.
EFFECTS: dict[Fault, Literal["fails", "unknown", "note"]] = {
    "missing": "fails",
    "too-short": "fails",
    "lfs-pointer": "fails",
    "outside": "unknown",
    "unreadable": "unknown",
    "in-memory": "note",
}
REASONS: dict[Fault, str] = {
    "missing": "is missing",
    "too-short": "is too short",
    "lfs-pointer": "is a Git LFS pointer (run `git lfs pull`)",
    "outside": "is outside the model's folder",
    "unreadable": "cannot be read",
    "in-memory": "cannot be found for a model in memory",
}
_LFS_POINTER = re.compile(rb"version https://(git-lfs|hawser)\.github\.com/spec/")
_BLOB_NAME = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


#: By path, what each file looked like when a model was read; None for one that was not there.
DataFiles = Mapping[Path, Stamp | None]


class ExternalTensor(NamedTuple):
    """What a model says of a tensor that is in another file."""

    location: str
    offset: int
    length: int
    """Up to the file's end if the model does not state it."""
    needed: int
    """The bytes that its shape and type call for; 0 if that is not known."""
    in_node: bool
    """It is a node's attribute, not an initializer."""


class DataError(OpcheckError):
    """A file of weights cannot be used."""

    def __init__(self, location: str, fault: Fault) -> None:
        super().__init__(location, fault)
        self.location = location
        self.fault: Fault = fault

    def __str__(self) -> str:
        return f"{self.location or 'the file of weights'} {REASONS[self.fault]}"


def find_data(model_path: Path | None, location: str) -> Path:
    """The readable file, links resolved, that a model means by `location`. Raises DataError otherwise.

    The location comes from the model, so it must not lead to just any file of whoever opens that.
    """
    if model_path is None:
        raise DataError(location, "in-memory")
    if (named := named_path(model_path, location)) is None:
        raise DataError(location, "outside")
    try:
        path = named.resolve()
        if not path.exists():
            raise DataError(location, "missing")
        if not _belongs(path, model_path, named.relative_to(model_path.parent)):
            raise DataError(location, "outside")
        if not path.is_file():
            raise DataError(location, "missing")
        with path.open("rb") as stream:
            if _LFS_POINTER.match(stream.read(64)):
                raise DataError(location, "lfs-pointer")
    except (OSError, ValueError, RuntimeError):
        raise DataError(location, "unreadable") from None
    return path


def named_path(model_path: Path, location: str) -> Path | None:
    """Where the file is looked for, whether or not it is there. None if that is not in the model's folder."""
    relative = PureWindowsPath(location)
    return None if relative.anchor or ".." in relative.parts else model_path.parent.joinpath(*relative.parts)


def data_changed(files: DataFiles) -> bool:
    """Whether a file of weights has come, gone or been written since its model was read."""
    return any(stamp_of(path) != state for path, state in files.items())


def _belongs(path: Path, model_path: Path, relative: Path) -> bool:
    folder = model_path.parent.resolve()
    return (
        path.is_relative_to(folder)
        # A link to a model reaches the very file that the model reaches where it lies, and no other.
        or path == model_path.resolve().parent / relative
        or _is_cached_blob(path, folder)
    )


def _is_cached_blob(path: Path, folder: Path) -> bool:
    """A Hugging Face snapshot links into its repository's `blobs`, which may link into the whole cache's."""
    repositories = (above.parent for above in folder.parents if above.name == "snapshots")
    return bool(_BLOB_NAME.fullmatch(path.name)) and any(
        path.parent in (repository / "blobs", repository.parent / "blobs" / path.name[:2])
        for repository in repositories
    )
