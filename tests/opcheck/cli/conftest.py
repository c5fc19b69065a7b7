from typing import NamedTuple

import pytest

from opcheck.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def opcheck_cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        return Run(status, *capsys.readouterr())

    return run
