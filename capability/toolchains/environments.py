"""Where each toolchain's environment is, how to install it, and how to start its Python."""

from __future__ import annotations

import ctypes.util
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from capability.errors import OpcheckError
from capability.project import cache_folder
from capability.toolchains.catalog import REFERENCES
from capability.toolchains.definitions import Environment, SystemPackage, Toolchain

WINE = SystemPackage("wine wine64", program="wine")
NODE = (SystemPackage("nodejs", program="node"), SystemPackage("npm", program="npm"))
WINDOWS_PYTHON = "3.11"
QUIET_AND_ON_ONE_THREAD = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "LP_NUM_THREADS": "1",
}


class NotInstalledError(OpcheckError):
    """A toolchain's environment, or a system package that it needs, is missing."""


def home() -> Path:
    if chosen := os.environ.get("OPCHECK_TOOLCHAINS"):
        return Path(chosen).expanduser().absolute()
    return cache_folder() / "toolchains"


def is_set_up(environment: Environment) -> bool:
    if environment.system_module:
        return not _missing_packages(environment)
    receipt = _folder(environment) / "installed.txt"
    return receipt.is_file() and receipt.read_text(encoding="utf-8") == _receipt(environment)


def require(toolchain: Toolchain) -> None:
    """Raises, saying what to install, unless the toolchain can start."""
    environment = toolchain.environment
    _require_system(toolchain)
    if not is_set_up(environment):
        packages = ", ".join(environment.packages)
        raise NotInstalledError(f"the toolchain of {toolchain.target} is not installed ({packages})")


def install(toolchain: Toolchain, say: Callable[[str], None]) -> None:
    """Installs the toolchain, and the reference runtime that its outputs are compared with."""
    _require_system(toolchain)
    wanted = [toolchain.environment]
    if toolchain.executes:
        wanted.append(REFERENCES[toolchain.formats[0]].environment)
    for environment in wanted:
        if not is_set_up(environment):
            say(f"installing {', '.join(environment.packages)} into {_folder(environment)}")
            try:
                _build(environment)
            except OSError as error:
                raise OpcheckError(f"cannot install into {_folder(environment)}: {error}") from error


def python_command(environment: Environment) -> list[str]:
    if environment.system_module:
        return [shutil.which("python3", path=os.defpath) or "python3"]
    if _under_wine(environment):
        return ["wine", str(_folder(environment) / "python" / "python.exe")]
    program = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
    return [str(_folder(environment) / "venv" / program)]


def variables(environment: Environment) -> dict[str, str]:
    folder = _folder(environment)
    values = {**os.environ, **QUIET_AND_ON_ONE_THREAD}
    if "mesa-lavapipe" in environment.conda:
        drivers = (folder / "conda" / "share" / "vulkan" / "icd.d").glob("lvp_icd*.json")
        values["VK_ICD_FILENAMES"] = os.pathsep.join(map(str, drivers))
        values["LD_LIBRARY_PATH"] = str(folder / "conda" / "lib")
    if environment.npm:
        values["NODE_PATH"] = str(folder / "node_modules")
    if environment.python:
        # Old wheels link to the shared libpython, which conda's interpreter does not load by itself, and to
        # libraries of their own that they put in the environment's `lib`.
        libraries = (folder / "venv" / "lib", folder / "python" / "lib")
        values["LD_LIBRARY_PATH"] = os.pathsep.join(str(path) for path in libraries if path.is_dir())
    if _under_wine(environment):
        values["WINEPREFIX"] = str(folder / "prefix")
        values["WINEDEBUG"] = "-all"
        # No offers to download .NET or a browser engine, no menu entries, and no debugger after a crash.
        values["WINEDLLOVERRIDES"] = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe="
    return values


def _folder(environment: Environment) -> Path:
    return home() / environment.name


def _under_wine(environment: Environment) -> bool:
    return environment.windows and sys.platform != "win32"


def _receipt(environment: Environment) -> str:
    return "".join(f"{package}\n" for package in environment.packages)


def _missing_packages(environment: Environment) -> list[str]:
    implied = (*([WINE] if _under_wine(environment) else ()), *(NODE if environment.npm else ()))
    return [
        package.debian
        for package in (*environment.system, *implied)
        if (package.library and not ctypes.util.find_library(package.library))
        or (package.program and not shutil.which(package.program))
    ]


def _require_system(toolchain: Toolchain) -> None:
    if toolchain.environment.linux_only and sys.platform != "linux":
        raise OpcheckError(f"the toolchain of {toolchain.target} can be asked only on Linux")
    if missing := _missing_packages(toolchain.environment):
        raise OpcheckError(
            f"the toolchain of {toolchain.target} needs system packages; "
            f"on Debian 12: sudo apt install {' '.join(missing)}"
        )


def _build(environment: Environment) -> None:
    folder = _folder(environment)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "installed.txt").unlink(missing_ok=True)
    if environment.conda:
        _conda_create(folder / "conda", environment.conda)
    if environment.npm:
        npm = [shutil.which("npm") or "npm", "install", "--prefix", str(folder)]
        _run([*npm, "--ignore-scripts", "--no-audit", "--no-fund", "--save-exact", *environment.npm])
    base, options = sys.executable, ["--clear"]
    if any(package.startswith("python=") for package in environment.conda):
        base = str(folder / "conda" / "bin" / "python")
        options.append("--system-site-packages")
    elif environment.python:
        base = _find_python(environment.python) or _conda_python(folder / "python", environment.python)
    _run([base, "-m", "venv", *options, str(folder / "venv")])
    python = folder / "venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    pip = [str(python), "-I", "-m", "pip", "install", "--quiet"]
    if _under_wine(environment):
        _conda_create(folder / "python", [f"python={WINDOWS_PYTHON}"], subdir="win-64")
        pip += ["--platform", "win_amd64", "--python-version", WINDOWS_PYTHON, "--only-binary", ":all:"]
        pip += ["--upgrade", "--target", str(folder / "python" / "Lib" / "site-packages")]
        _run(["wine", "winecfg", "-v", "win10"], variables(environment))
    _run([*pip, *environment.pip])
    if environment.pip_no_deps:
        _run([*pip, "--no-deps", *environment.pip_no_deps])
    (folder / "installed.txt").write_text(_receipt(environment), encoding="utf-8")


def _find_python(version: str) -> str | None:
    # A version manager's shim is on PATH even when its version is not active, and not every build has venv
    # and the shared library.
    trial = f"import ctypes, ensurepip, sys; ctypes.CDLL('libpython{version}' + sys.abiflags + '.so.1.0')"
    for candidate in _python_candidates(version):
        if subprocess.run([candidate, "-c", trial], capture_output=True).returncode == 0:
            return candidate
    return None


def _python_candidates(version: str) -> Iterator[str]:
    if on_path := shutil.which(f"python{version}"):
        yield on_path
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from map(str, sorted(pyenv.glob(f"versions/{version}.*/bin/python")))


def _conda_python(prefix: Path, version: str) -> str:
    _conda_create(prefix, [f"python={version}"])
    return str(prefix / "bin" / "python")


def _conda_create(prefix: Path, packages: Sequence[str], subdir: str | None = None) -> None:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        raise OpcheckError(f"installing {', '.join(packages)} takes micromamba, mamba or conda on PATH")
    shutil.rmtree(prefix, ignore_errors=True)
    command = [conda, "create", "--yes", "--quiet", "--prefix", str(prefix)]
    command += ["--override-channels", "--channel", "conda-forge", *packages]
    _run([*command, "--platform", subdir] if subdir else command)


def _run(command: Sequence[str], env: dict[str, str] | None = None) -> None:
    done = subprocess.run(
        command, env=env, input="", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    if done.returncode:
        reason = " ".join(done.stdout.strip().splitlines()[-3:])
        raise OpcheckError(f"installing failed at `{' '.join(command)}`: {reason}")
