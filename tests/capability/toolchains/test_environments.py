import sys

import pytest

from capability.errors import OpcheckError
from capability.toolchains import environments
from capability.toolchains.catalog import find_toolchain
from capability.toolchains.definitions import Environment, SystemPackage, Toolchain
from tests.support.toolchains import lend_runtimes


def test_a_bare_name_is_the_newest_version():
    assert find_toolchain("OpenVINO-CPU").target == "openvino-cpu@2026.5"
    assert find_toolchain("openvino-cpu@2021.4").target == "openvino-cpu@2021.4"
    with pytest.raises(OpcheckError, match=r"no toolchain.*ort-cpu@1\.\d+"):
        find_toolchain("ort-cpu@1.9")


def test_an_environment_with_other_versions_is_not_installed(tmp_path, monkeypatch):
    lend_runtimes(tmp_path, monkeypatch)
    toolchain = find_toolchain("ort-cpu")
    environments.require(toolchain)
    (tmp_path / "onnxruntime" / "installed.txt").write_text("onnxruntime==1.0\n")
    with pytest.raises(environments.NotInstalledError, match="onnxruntime=="):
        environments.require(toolchain)


def test_a_missing_system_package_is_named_and_nothing_is_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCHECK_TOOLCHAINS", str(tmp_path))
    needs = (SystemPackage("libabsent1", library="absent"), SystemPackage("python3", program=sys.executable))
    toolchain = Toolchain("device", ("onnx",), Environment("device", system=needs), "ort")
    with pytest.raises(OpcheckError, match=r"apt install libabsent1$"):
        environments.install(toolchain, print)
    assert not list(tmp_path.iterdir())


def test_a_missing_conda_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCHECK_TOOLCHAINS", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    toolchain = Toolchain("device", ("onnx",), Environment("device", conda=("mesa-lavapipe",)), "ort")
    with pytest.raises(OpcheckError, match="takes micromamba"):
        environments.install(toolchain, print)
    assert not environments.is_set_up(toolchain.environment)


def test_packages_from_npm_call_for_node_and_are_found_by_it(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCHECK_TOOLCHAINS", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    toolchain = Toolchain("device", ("onnx",), Environment("device", npm=("runtime@1.0.0",)), "ort")
    with pytest.raises(OpcheckError, match=r"apt install nodejs npm$"):
        environments.install(toolchain, print)
    found = environments.variables(toolchain.environment)["NODE_PATH"]
    assert found == str(tmp_path / "device" / "node_modules")


def test_a_package_can_be_installed_without_what_it_asks_for(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCHECK_TOOLCHAINS", str(tmp_path))
    commands = []
    monkeypatch.setattr(environments, "_run", commands.append)
    environment = Environment("device", pip=("numpy",), pip_no_deps=("greedy==1",))
    environments.install(Toolchain("device", ("onnx",), environment, "ort"), print)
    assert [command[-2:] for command in commands[1:]] == [["--quiet", "numpy"], ["--no-deps", "greedy==1"]]
    assert not environments.is_set_up(Environment("device", pip=("numpy",), pip_no_deps=("greedy==2",)))


def test_a_python_from_conda_sees_the_packages_that_come_with_it(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCHECK_TOOLCHAINS", str(tmp_path))
    commands = []
    monkeypatch.setattr(environments, "_run", commands.append)
    monkeypatch.setattr(environments, "_conda_create", lambda prefix, packages: None)
    environment = Environment("device", pip=("numpy",), conda=("python=3.11", "pytorch"))
    environments.install(Toolchain("device", ("onnx",), environment, "ort"), print)
    assert commands[0][0] == str(tmp_path / "device" / "conda" / "bin" / "python")
    assert "--system-site-packages" in commands[0]
