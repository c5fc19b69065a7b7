"""Another commit's code, to time beside this one's."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path


def checked_out(commit: str, folder: Path) -> Path:
    """The tree to put on PYTHONPATH."""
    subprocess.run(
        ["git", "archive", "-o", folder / "tree.zip", commit], cwd=Path(__file__).parents[2], check=True
    )
    shutil.unpack_archive(folder / "tree.zip", folder / "tree")
    return folder / "tree"
