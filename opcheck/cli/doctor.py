"""`opcheck doctor`."""

from __future__ import annotations

import argparse
import importlib.metadata
import json
import platform
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from capability.errors import OpcheckError
from capability.report.escaping import command_line, printable
from lsp_server.jupyterlab import KEY, server_command
from opcheck import __version__

_LAB_SETTINGS = "@jupyter-lsp/jupyterlab-lsp/plugin.jupyterlab-settings"
_DEFAULT_PRIORITY = 50


class Line(NamedTuple):
    subject: str
    state: str
    change: str = ""
    broken: bool = False
    """Something that the user has set up does not work, as opposed to an extra that is not installed."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 1 if something that is set up does not work."


def run(args: argparse.Namespace) -> int:
    broken = False
    for look in (_opcheck, _settings, _exporters, _fixes, _jupyterlab, _toolchains):
        for line in look():
            print(f"{line.subject:<12}{printable(line.state)}")
            for position, text in enumerate(line.change.splitlines()):
                print(f"{'':<12}{'   ' if position else '-> '}{printable(text)}")
            broken |= line.broken
    return int(broken)


def _version(*distributions: str) -> str | None:
    """Of the first that is installed."""
    for name in distributions:
        try:
            return f"{name} {importlib.metadata.version(name)}"
        except importlib.metadata.PackageNotFoundError:
            continue
    return None


def _opcheck() -> Iterator[Line]:
    yield Line("opcheck", f"{__version__}, on Python {platform.python_version()}")
    yield Line("server", command_line(server_command()))


def _settings() -> Iterator[Line]:
    from lsp_server.session import read_configuration

    settings, catalog, error = read_configuration(Path.cwd())
    if error:
        yield Line("settings", error, "mend the file; until then, editors use no settings", broken=True)
        return
    yield Line("settings", str(settings.path or "no opcheck.toml, and no [tool.opcheck] in a pyproject.toml"))
    if settings.targets:
        yield Line("targets", ", ".join(target.id for target in catalog.resolve(settings.targets)))
    else:
        change = 'for findings on your lines, write targets = ["NAME"] in opcheck.toml; see `opcheck targets`'
        yield Line("targets", "none chosen, so models are surveyed on all", change)


def _exporters() -> Iterator[Line]:
    from lsp_server.lint.reading.torch_version import installed_torch

    torch, defaults = _version("torch"), installed_torch()
    assumed = f"the {defaults.exporter} exporter and opset {defaults.default_opset} by default"
    if torch and defaults.exporter == "dynamo" and not _version("onnxscript"):
        yield Line("torch", f"{torch} cannot use its default exporter", "pip install onnxscript", broken=True)
    else:
        yield Line(
            "torch", f"{torch}: {assumed}" if torch else f"not installed; code is checked for {assumed}"
        )


def _fixes() -> Iterator[Line]:
    from capability.fixes.platforms import is_intel_mac

    runtimes = {
        "ONNX": _version(*(f"onnxruntime{flavour}" for flavour in ("", "-gpu", "-directml", "-openvino"))),
        "TFLite": _version("ai-edge-litert"),
    }
    state = "; ".join(
        f"{name} with {found}" if found else f"no runtime for {name}" for name, found in runtimes.items()
    )
    if is_intel_mac():
        state += ", which has none for an Intel Mac" * (not runtimes["TFLite"])
        yield Line("fixes", state, "" if runtimes["ONNX"] else "pip install onnxruntime")
    else:
        yield Line("fixes", state, "" if all(runtimes.values()) else "pip install onnxruntime ai-edge-litert")


def _jupyterlab() -> Iterator[Line]:
    lab, client = _version("jupyterlab"), _version("jupyterlab-lsp")
    if not (lab and client):
        state = f"{lab} shows no diagnostics without jupyterlab-lsp" if lab else "not installed"
        yield Line("JupyterLab", state, "pip install jupyterlab jupyterlab-lsp")
        return
    servers, settings = _python_servers(), _lab_server_settings()
    order = sorted(
        servers, key=lambda key: (-settings.get(key, {}).get("priority", _DEFAULT_PRIORITY), key.lower())
    )
    if not order:
        change = (
            "set LanguageServerManager.autodetect to true in Jupyter's configuration, or reinstall opcheck"
        )
        yield Line("JupyterLab", f"{lab} finds no Python server", change, broken=True)
        return
    active, command = order[0], servers[order[0]]["argv"]
    if active == KEY or "opcheck" in {Path(word).stem for word in command}:
        beside = f"in front of {active}" if "--with" in command else "as the Python server"
        yield Line("JupyterLab", f"{lab}: opcheck is active, {beside}")
    elif command[:3] == [sys.executable, "-m", "pylsp"]:
        options = settings.get(active, {}).get("serverSettings", {})
        nested = options.get("pylsp", {}).get("plugins", {}).get("opcheck", {}).get("enabled", True)
        if options.get("pylsp.plugins.opcheck.enabled", nested):
            yield Line("JupyterLab", f"{lab}: opcheck is active, as a plugin of pylsp")
        else:
            change = "remove pylsp.plugins.opcheck.enabled under Settings > Language Servers"
            yield Line("JupyterLab", f"{lab}: opcheck's pylsp plugin is turned off", change, broken=True)
    else:
        yield Line(
            "JupyterLab",
            f"{lab} runs {active}, so opcheck is not active",
            _proxy_advice(active, servers[active]),
            broken=True,
        )


def _python_servers() -> dict[str, Any]:
    """As Jupyter's server would find them."""
    from jupyter_lsp.manager import LanguageServerManager
    from jupyter_server.serverapp import ServerApp

    class Unstarted(ServerApp):
        def _configure_logging(self) -> None:
            """Jupyter's own would close every log handler of this process, and absl's closes stderr."""

    application = Unstarted()
    application.log.disabled = True
    application.load_config_file()
    manager = LanguageServerManager(parent=application)
    manager.init_language_servers()
    return {key: spec for key, spec in manager.language_servers.items() if "python" in spec["languages"]}


def _lab_server_settings() -> dict[str, Any]:
    import json5
    from jupyterlab.commands import get_user_settings_dir

    path = Path(get_user_settings_dir(), _LAB_SETTINGS)
    if not path.is_file():
        return {}
    try:
        return dict(json5.loads(path.read_text(encoding="utf-8-sig")).get("language_servers", {}))
    except (OSError, ValueError, AttributeError, TypeError) as error:
        raise OpcheckError(f"{path}: {error}") from None


def _proxy_advice(key: str, spec: dict[str, Any]) -> str:
    """It keeps the server's key, so that the user's settings for that server still apply."""
    from jupyter_core.paths import jupyter_config_dir

    entry = {
        "version": 2,
        "argv": [*server_command(), "--with", command_line(spec["argv"])],
        "languages": spec["languages"],
        "mime_types": spec.get("mime_types", ["text/python", "text/x-ipython"]),
        "requires_documents_on_disk": False,
    }
    config = json.dumps({"LanguageServerManager": {"language_servers": {key: entry}}})
    main_file = Path(jupyter_config_dir(), "jupyter_server_config.json")
    # That file overrides those in the folder beside it.
    if main_file.is_file() and json.dumps(key) in main_file.read_text(encoding="utf-8", errors="replace"):
        return f"to run both, merge this into {main_file} and restart JupyterLab:\n{config}"
    path = main_file.with_suffix(".d") / "opcheck.json"
    return f"to run both, save this as {path} and restart JupyterLab:\n{config}"


def _toolchains() -> Iterator[Line]:
    from capability.toolchains.catalog import ALL_TOOLCHAINS
    from capability.toolchains.environments import is_set_up

    ready = [toolchain.target for toolchain in ALL_TOOLCHAINS if is_set_up(toolchain.environment)]
    change = "" if ready else "to ask a real one: opcheck verify MODEL -t TARGET --install"
    yield Line("toolchains", ", ".join(ready) or "none installed; checking needs none", change)
