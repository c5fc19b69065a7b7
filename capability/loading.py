"""Finds the target files: the built-in ones, and the installed and the user's, which are validated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

from capability.discovery import installed_packages, installed_vendors
from capability.errors import OpcheckError
from capability.stamps import Stamp, stamp_of
from capability.targets.catalog import Catalog, built_in_files
from capability.targets.schema import TargetFile
from capability.targets.target import Target


def validate(file: TargetFile, target: Target, path: Path) -> None:
    from capability.validation import mistakes

    for mistake in mistakes(file, target):
        raise OpcheckError(f"{path}: {mistake}")


def target_files(path: Path) -> list[Path]:
    """A folder's target files. Hidden ones are what macOS and editors leave: `._a.toml`, `.#a.toml`."""
    if path.is_dir():
        files = (file for file in path.iterdir() if file.suffix.lower() == ".toml" and not file.is_dir())
        others = ("pyproject.toml", "opcheck.toml")
        return sorted(file for file in files if file.name[0] != "." and file.name.lower() not in others)
    if not path.exists():
        raise OpcheckError(f"target-paths: {path} does not exist")
    return [path]


@cache
def _installed_folders() -> tuple[Path, ...]:
    folders = (vendor.folder / "targets" for vendor in installed_vendors())
    return (*filter(Path.is_dir, folders), *(folder for _, folder in installed_packages("opcheck.targets")))


def _stamped(paths: Sequence[Path]) -> Iterator[tuple[Path, Stamp | None]]:
    for path in (*_installed_folders(), *paths):
        yield from ((file, stamp_of(file)) for file in target_files(path))


@lru_cache(maxsize=8)
def _catalog(files: tuple[tuple[Path, Stamp | None], ...]) -> Catalog:
    return Catalog(dict.fromkeys((*built_in_files(), *(path for path, _ in files))), validate)


def load_catalog(paths: Sequence[Path] = ()) -> Catalog:
    """Shared between calls until one of the user's files changes."""
    return _catalog(tuple(dict.fromkeys(_stamped(paths))))
