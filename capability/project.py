"""What counts as the user's project, and where opcheck keeps its own files."""

from __future__ import annotations

import json
import os
import site
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlparse

_MARKERS = ("opcheck.toml", "pyproject.toml", ".git")

#: A search for the user's own files does not enter these.
OTHERS_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages"})


def project_root(start: Path) -> Path:
    """The nearest folder at or above `start` with settings, a `pyproject.toml` or a `.git`, links resolved.

    Without one it is the folder itself, or a file's own folder. The search stops short of the home folder and
    the file system's root, so those come back only for what lies directly in them; see `is_in_project`.
    """
    start = Path(os.path.realpath(start))
    folder = start if os.path.isdir(start) else start.parent  # noqa: PTH112 - never raises
    for above in (folder, *folder.parents):
        if _holds_everything(above):
            break
        if is_marked(above):
            return above
    return folder


def is_in_project(path: Path, root: Path) -> bool:
    """Links are resolved. The home folder, and any above it, count only for the files directly in them."""
    path = Path(os.path.realpath(path))
    return path.parent == root if _holds_everything(root) else path.is_relative_to(root)


def cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("opcheck", appauthor=False, opinion=False)


def _holds_everything(folder: Path) -> bool:
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111 - never raises
    return folder == folder.parent or home.is_relative_to(folder)


def is_marked(root: Path) -> bool:
    """Whether a root is one by its own files, and not only for want of any."""
    return any(os.path.lexists(root / marker) for marker in _MARKERS)


@cache
def installed_roots() -> tuple[Path, ...]:
    """The folders of this Python's packages, with those that are installed as editable."""
    folders = [Path(os.path.realpath(each)) for each in (*site.getsitepackages(), site.getusersitepackages())]
    for record in [record for folder in folders for record in folder.glob("*.dist-info/direct_url.json")]:
        with suppress(OSError, ValueError, LookupError, TypeError):
            origin = json.loads(record.read_bytes())
            if origin["dir_info"]["editable"]:
                from urllib.request import url2pathname

                folders.append(Path(os.path.realpath(url2pathname(urlparse(origin["url"]).path))))
    return tuple(folders)
