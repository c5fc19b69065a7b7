"""Installs opcheck as users do, in new environments outside the checkout, and tries each front end there.

Python 3.11 gets the built wheel with the lowest declared version of every dependency. Python 3.13 gets the
last commit through a `git+file://` URL, with the newest versions. Neither has torch or TensorFlow.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def find_python(version: str) -> str:
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    for candidate in (shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")):
        if candidate and subprocess.run([candidate, "--version"], capture_output=True).returncode == 0:
            return str(candidate)
    sys.exit(f"Python {version} is needed, on PATH or in pyenv")


def run(*command: str | Path, cwd: Path) -> str:
    done = subprocess.run(command, cwd=cwd, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))}\n{done.stdout}")
    return done.stdout


def lowest_versions() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [
        need.replace(">=", "==") for need in project["dependencies"] + project["optional-dependencies"]["fix"]
    ]


def try_install(version: str, from_wheel: bool) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(find_python(version), "-m", "venv", "env", cwd=folder)
        python = folder / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
        if from_wheel:
            run(python, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=folder)
            wanted = [f"{next(folder.glob('opcheck-*.whl'))}[fix]", *lowest_versions()]
        else:
            wanted = [f"opcheck[fix] @ git+{ROOT.as_uri()}"]
        run(python, "-m", "pip", "install", "--no-compile", *wanted, cwd=folder)
        shutil.copy(ROOT / ".ci" / "try_installed.py", folder)
        return f"Python {version}, {run(python, 'try_installed.py', cwd=folder).splitlines()[-1]}"


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        print(*pool.map(try_install, ("3.11", "3.13"), (True, False)), sep="\n")
