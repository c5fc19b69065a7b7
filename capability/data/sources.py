"""Goes through data as people have it, one item at a time. An item is a sample or a batch of them."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from capability.data import images
from capability.errors import OpcheckError

_ARRAYS = (".npy", ".npz")


@dataclass(frozen=True)
class SampleStream:
    each: Iterator[tuple[str, Any]]
    """With where it comes from, to open a message."""
    count: int | None


def spread(count: int, most: int) -> list[int]:
    """Positions from all over, since data are often sorted by class."""
    return list(range(count)) if count <= most else [index * count // most for index in range(most)]


def is_array(item: object) -> bool:
    is_literal = (
        isinstance(item, list) and bool(item) and (isinstance(item[0], Number) or _is_nested(item[0]))
    )
    return hasattr(item, "__array__") or isinstance(item, Number) or is_literal


def _is_nested(item: object) -> bool:
    return isinstance(item, list) and is_array(item)


def stream_of(data: Any, inputs: int, most: int, read_image: Callable[[Path], Any] | None) -> SampleStream:
    """`inputs` is how many the model has. Of a collection that can be indexed, `most` items are taken."""
    data = getattr(data, "representative_dataset", data)
    data = getattr(data, "input_gen", data)
    if isinstance(data, str | os.PathLike):
        return _files(Path(data).expanduser(), most, read_image)
    if callable(data) and not isinstance(data, Iterable):
        data = data()
    is_one_each = isinstance(data, list) and 1 < inputs == len(data) and all(map(is_array, data))
    if isinstance(data, Mapping | tuple) or is_array(data) or is_one_each:
        return SampleStream(iter([("", data)]), 1)
    is_indexed = hasattr(data, "__len__") and hasattr(data, "__getitem__")
    if isinstance(data, list) or (is_indexed and not isinstance(data, Iterable)):
        positions = spread(len(data), most)
        return SampleStream(((f"item {at}: ", data[at]) for at in positions), len(positions))
    if isinstance(data, Iterable) and not isinstance(data, bytes):
        return SampleStream(((f"item {at}: ", item) for at, item in enumerate(data)), None)
    raise OpcheckError(
        f"inputs of type {type(data).__name__} cannot be read; give arrays, a file or folder of them, or "
        "something that yields them"
    )


def _files(path: Path, most: int, read_image: Callable[[Path], Any] | None) -> SampleStream:
    files = [path]
    if path.is_dir():
        # Hidden files are what macOS and Jupyter leave.
        found = [x for x in path.rglob("*") if not any(part[0] == "." for part in x.relative_to(path).parts)]
        files = sorted(x for x in found if x.suffix.lower() in _ARRAYS and x.is_file())
        files = files or sorted(x for x in found if x.suffix.lower() in images.SUFFIXES and x.is_file())
        if not files:
            raise OpcheckError(f"{path} has no .npy, .npz or image files")

    def read(file: Path) -> Any:
        if file.suffix.lower() not in images.SUFFIXES:
            return _read_arrays(file)
        if read_image is None:
            raise OpcheckError(f"{path}: images need a scaling; {images.HOW_TO_SCALE}")
        return read_image(file)

    chosen = [files[at] for at in spread(len(files), most)]
    return SampleStream(((f"{file}: " * path.is_dir(), read(file)) for file in chosen), len(chosen))


def _read_arrays(path: Path) -> Any:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return {name: loaded[name] for name in loaded.files}
    except OSError as error:
        raise OpcheckError(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise OpcheckError(
            f"{path} is not an .npz or .npy file of plain arrays; write it with numpy.savez"
        ) from error
