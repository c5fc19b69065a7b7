"""A real JupyterLab, and a headless Chromium that shows it.

with jupyterlab(folder) as lab, chromium() as page:
    lab.open(page, "export.ipynb")
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

#: Generous, because the tests may share their cores.
PATIENCE = 180


@dataclass(frozen=True)
class Lab:
    url: str
    token: str
    log: Path

    def open(self, page, name):
        """Shows a file, alone in a fresh workspace."""
        page.goto(f"{self.url}lab/workspaces/{secrets.token_hex(4)}/tree/{name}?token={self.token}")
        page.wait_for_selector(".jp-MainAreaWidget:not(.lm-mod-hidden) .cm-content")

    def run_all(self, page):
        page.wait_for_function(
            "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
        )
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")


def write_notebook(path, *sources):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    language = {"name": "python", "mimetype": "text/x-python", "file_extension": ".py"}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    metadata = {"kernelspec": kernel, "language_info": language}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), path)


@contextmanager
def jupyterlab(root, *, config=None, settings=None):
    """Serves `root`, apart from the user's own Jupyter files, and with no connection to the outside.

    `config` is a jupyter_server_config.json. `settings` maps a plugin's id to its user settings.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = Path(scratch)
        (home / "config").mkdir()
        (home / "config/jupyter_server_config.json").write_text(json.dumps(config or {}))
        quiet = {"@jupyterlab/apputils-extension:notification": {"fetchNews": "false"}}
        for plugin, values in {**quiet, **(settings or {})}.items():
            file = home / "config/lab/user-settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(values))
        environment = os.environ | {
            "JUPYTER_CONFIG_DIR": str(home / "config"),
            "JUPYTER_DATA_DIR": str(home / "data"),
            "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
            "IPYTHONDIR": str(home / "ipython"),
        }
        token, log = secrets.token_hex(16), home / "server.log"
        options = [
            "--no-browser",
            "--allow-root",
            "--expose-app-in-browser",
            "--ServerApp.ip=127.0.0.1",
            "--ServerApp.port=0",
            f"--IdentityProvider.token={token}",
            "--LabApp.extension_manager=readonly",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ]
        with log.open("wb") as output:
            command = [sys.executable, "-m", "jupyterlab", *options]
            server = subprocess.Popen(command, cwd=root, env=environment, stdout=output, stderr=output)
        try:
            yield Lab(_wait_for_url(server, home / "runtime", log), token, log)
        finally:
            server.terminate()
            try:
                server.wait(30)
            except subprocess.TimeoutExpired:
                server.kill()


def _wait_for_url(server, runtime, log):
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        if "is running at" in log.read_text(errors="replace"):
            return json.loads(next(runtime.glob("jpserver-*.json")).read_text())["url"]
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text(errors='replace')}")


@contextmanager
def chromium(*, width=1200, height=900, **context_options):
    """A page in the Chromium that is on the PATH."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "these tests need Chromium on the PATH (Debian: apt install chromium)"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        try:
            page = browser.new_page(viewport={"width": width, "height": height}, **context_options)
            page.set_default_timeout(PATIENCE * 1000)
            yield page
        finally:
            browser.close()
