import json
import re
import sys

import pytest

from opcheck.cli import doctor, main


@pytest.fixture
def jupyter(tmp_path, monkeypatch):
    """Jupyter's configuration folder, empty, in an empty project."""
    folder = tmp_path / "jupyter"
    (folder / "jupyter_server_config.d").mkdir(parents=True)
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(folder))
    monkeypatch.chdir(tmp_path)
    return folder


def set_server_settings(jupyter, servers):
    path = jupyter / "lab/user-settings" / doctor._LAB_SETTINGS
    path.parent.mkdir(parents=True)
    path.write_text("// JupyterLab writes comments.\n" + json.dumps({"language_servers": servers}))


def test_pylsp_keeps_its_place_and_carries_the_plugin(jupyter, capsys):
    assert main(["doctor"]) == 0
    output = capsys.readouterr().out
    assert "opcheck is active, as a plugin of pylsp" in output
    assert "none chosen" in output


def test_a_priority_makes_opcheck_the_server(jupyter, capsys):
    set_server_settings(jupyter, {"zz-opcheck": {"priority": 60}})
    assert main(["doctor"]) == 0
    assert "opcheck is active, as the Python server" in capsys.readouterr().out


def test_a_plugin_that_is_turned_off(jupyter, capsys):
    set_server_settings(jupyter, {"pylsp": {"serverSettings": {"pylsp.plugins.opcheck.enabled": False}}})
    assert main(["doctor"]) == 1
    assert "turned off" in capsys.readouterr().out


@pytest.mark.parametrize("defined_in", ["jupyter_server_config.json", "jupyter_server_config.d/another.json"])
def test_following_the_advice_for_another_server_activates_opcheck(jupyter, capsys, defined_in):
    other = {
        "another": {"version": 2, "argv": [sys.executable, "another server.py"], "languages": ["python"]}
    }
    (jupyter / defined_in).write_text(json.dumps({"LanguageServerManager": {"language_servers": other}}))
    assert main(["doctor"]) == 1
    output = capsys.readouterr().out
    assert "runs another, so opcheck is not active" in output

    path = re.search("this (?:as|into) (.*) and restart", output)[1]
    (jupyter / path).write_text(next(line for line in output.splitlines() if line.strip().startswith("{")))
    assert main(["doctor"]) == 0
    assert "opcheck is active, in front of another" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("settings", "status", "expected"),
    [
        ('targets = ["ncs2"]', 0, "openvino-myriad@2021.4"),
        ('targets = ["ncs3"]', 1, "did you mean ncs2"),
        ('ignore = ["training-mod"]', 1, "did you mean training-mode"),
    ],
)
def test_settings(jupyter, capsys, settings, status, expected):
    (jupyter.parent / "opcheck.toml").write_text(settings)
    assert main(["doctor"]) == status
    assert expected in capsys.readouterr().out
