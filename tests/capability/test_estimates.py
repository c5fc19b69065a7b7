"""Memory, work and budgets."""

import numpy as np
import pytest

import opcheck
from capability.engine import analyse
from capability.errors import OpcheckError
from capability.estimates.budgets import boards, read_budgets
from capability.settings import Settings, load_settings
from tests.support.fixing import lacking
from tests.support.onnx_text import check_on, model, write_target
from tests.support.tflite_rewrites import grouped

WEIGHTS = {"w": np.ones((8, 3, 3, 3), np.float32), "v": np.ones((4, 8, 1, 1), np.float32)}
NET = """g (float[{},3,{},16] x) => (float[?,4,?,16] y) {{
    a = Conv <pads = [1,1,1,1]> (x, w)  b = Relu(a)  c = Sin(b)  y = Conv(c, v) }}"""
FALLBACK = 'on-unsupported = "fallback"'


def net(batch=1, height=16):
    return model(NET.format(batch, height), **WEIGHTS)


def estimates(folder, body=lacking(), proto=None):  # noqa: B008
    return check_on(folder, body, proto or net()).targets[0].estimates


@pytest.mark.parametrize("batch", [1, "N"])
def test_weights_peak_and_work_follow_from_the_shapes(tmp_path, batch):
    found = estimates(tmp_path, proto=net(batch))
    assert (found.weight_bytes, found.macs) == (4 * (216 + 32), 256 * (216 + 32))
    # Relu works in place, and Sin does not.
    assert (found.peak_bytes, found.peak_node.op) == (2 * 8 * 256 * 4, "Sin")
    assert sorted(each.node.op for each in found.peak_tensors) == ["Conv", "Sin"]
    assert found.assumed_batch == (1 if batch == "N" else None)


def test_an_fp16_target_needs_half(tmp_path):
    assert estimates(tmp_path, lacking(more="fp16 = true")).peak_bytes == 8 * 256 * 4


def test_nothing_is_made_up_for_an_open_size(tmp_path):
    found = estimates(tmp_path, proto=net(height="H"))
    assert (found.peak_bytes, found.macs, found.weight_bytes) == (None, None, 992)
    report = opcheck.check(net(height="H"), targets=["ort-cpu"], budget={"ram": "1GiB"})
    assert report.targets[0].estimates.fits is None
    assert [(each.rule, each.severity) for each in report.findings] == [("over-budget", "warning")]


def test_the_share_on_the_device_is_of_the_work(tmp_path):
    light, heavy = (check_on(tmp_path, lacking(op, more=FALLBACK), net()) for op in ("Sin", "Conv"))
    assert light.targets[0].estimates.work_on_device > 0.9
    assert heavy.targets[0].estimates.work_on_device < 0.15 < heavy.targets[0].nodes.native / 4
    found = light.targets[0].estimates
    assert (found.handovers, found.crossing_bytes) == (2, 2 * 8 * 256 * 4)
    assert "2 hand-overs of 16 KiB in all" in repr(light)


def test_a_budget_has_three_answers_on_a_runtime_that_is_known():
    content = grouped("int8", groups=1).to_bytes()

    def within(factor):
        needed = opcheck.check(content, targets=["tflm"]).targets[0].estimates.peak_bytes
        report = opcheck.check(content, targets=["tflm"], budget={"ram": int(needed * factor)})
        (result,) = report.targets
        return result.verdict, result.estimates.fits, [each.severity for each in report.findings], report.ok

    assert within(1.2) == ("runs", True, [], True)
    assert within(1.05) == ("runs", None, ["warning"], True)
    assert within(0.95) == ("unknown", None, ["error"], False)
    assert within(0.5) == ("fails", False, ["error"], False)


def test_fits_is_not_said_where_the_runtime_is_not_known():
    report = opcheck.check(net(), targets=["ort-cpu"], budget="ram=1GiB")
    assert (report.targets[0].estimates.fits, report.findings) == (None, ())


def test_a_target_states_a_budget_and_the_user_replaces_it(tmp_path):
    write_target(tmp_path, lacking(), top='budget = { tensor = "4KiB", flash = "1MiB" }')
    settings = Settings(target_paths=(tmp_path,))
    (finding,) = analyse(net(), targets=["device"], settings=settings).report.findings
    (cause,) = finding.causes
    assert (cause.subject, cause.found, cause.allowed.max, finding.nodes[0].op) == (
        "tensor",
        8192,
        4096,
        "Conv",
    )
    assert analyse(net(), targets=["device"], settings=settings.within("tensor=8K")).report.findings == ()


@pytest.mark.parametrize(
    "text",
    [
        'budget = "Nano33BLE"',
        'budget = ["nano33ble"]',
        'budget = { ram = "256 KB", flash = 983040 }',
        'budget = "ram=256k, flash = 960KiB"',
    ],
)
def test_budgets_in_the_settings(tmp_path, text):
    (tmp_path / "opcheck.toml").write_text(text)
    assert load_settings(tmp_path).budgets == {"ram": 262144, "flash": 983040}


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ("nano33", "did you mean nano33ble"),
        ("rom=1M", "ram, flash or tensor"),
        ("ram=lots", "such as 256KiB"),
        ({"ram": 0}, "such as"),
        ({"ram": True}, "such as"),
    ],
)
def test_a_wrong_budget_is_named(stated, message):
    with pytest.raises(OpcheckError, match=message):
        read_budgets(stated)


def test_every_board_has_a_source():
    assert all(name in board["source"] and board["ram"] < board["flash"] for name, board in boards().items())


@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("target", "figure", "share"), [("tflite-micro", "arena", 0.1), ("ethos-u55", "sram", 0.25)]
)
def test_the_estimate_is_near_the_toolchains_own_figure(tmp_path, target, figure, share):
    from capability.toolchains.runner import ask
    from probes.tflite_probes.builder import Model
    from tests.support.tflite_rewrites import conv

    m = Model("int8")
    conv(m, conv(m, conv(m, m.input((1, 48, 48, 3))), 24), 8)
    (path := tmp_path / "model.tflite").write_bytes(m.to_bytes())
    estimate = opcheck.check(path, targets=[target]).targets[0].estimates.peak_bytes
    assert estimate == pytest.approx(ask(path, target).figures[figure], rel=share)
