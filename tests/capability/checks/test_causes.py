"""A cause's fields, which fixes and the JSON report rely on."""

import json

import pytest

from capability.engine import analyse
from capability.graph.formats import FORMATS
from capability.loading import load_catalog
from capability.report.json import render_json
from capability.settings import Settings
from capability.targets.catalog import built_in_files, read_target_file
from capability.targets.limit_ids import default_id
from tests.support.toolchains import onnx_bytes

TARGET = """
format-version = 1
name = "acme"
sources.probes = { kind = "measured", source = "Acme 1" }
[onnx]
evidence = "probes"
unlisted = "unsupported"
probed = ["Sin"]
model-limits = [{ static = "inputs" }]
ops.Relu.limits = [{ id = "floats", dtype = "in0", in = ["float32"] }]
ops.Neg.limits = [{ dim = "in0", axes = [0], max = 4 }]
ops.Elu.limits = [{ attr = "alpha", min = 0.5, max = 2 }]
"""


@pytest.fixture
def check(tmp_path):
    (tmp_path / "acme.toml").write_text(TARGET)
    (tmp_path / "heir.toml").write_text(
        'format-version = 1\nname = "heir"\nextends = "acme"\n'
        'sources.probes = { kind = "measured", source = "Heir 1" }'
    )
    settings = Settings(target_paths=(tmp_path,))
    return lambda text, target="acme": analyse(onnx_bytes(text), targets=[target], settings=settings).report


def causes_in(report):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    (file,) = json.loads(render_json([report]), parse_constant=refuse)["files"]
    (finding,) = file["findings"]
    (cause,) = finding["causes"]
    allowed = {key: value for key, value in (cause["allowed"] or {}).items() if value is not None}
    return cause["kind"], cause["op"], cause["subject"], cause["found"], allowed, cause["limit"]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (
            "g (double[2] x) => (double[2] y) { y = Relu(x) }",
            ("dtype", "Relu", "input", "float64", {"among": ["float32"]}, "floats"),
        ),
        (
            "g (float[5] a, float[9] b, float[6] c) => (float[5] x, float[9] y, float[6] z)"
            " { x = Neg(a) y = Neg(b) z = Neg(c) }",
            ("dim", "Neg", "input", 9, {"max": 4}, "Neg.dim-in0"),
        ),
        (
            "g (float[2] x) => (float[2] y) { y = Elu<alpha = 4.0>(x) }",
            ("attr", "Elu", "alpha", 4.0, {"min": 0.5, "max": 2}, "Elu.alpha"),
        ),
        (
            "g (float[2] x) => (float[2] y) { y = Elu<alpha = inf>(x) }",
            ("attr", "Elu", "alpha", "inf", {"min": 0.5, "max": 2}, "Elu.alpha"),
        ),
        (
            "g (float[n] x) => (float[n] y) { y = Relu(x) }",
            ("static", None, None, "input", {}, "model.static"),
        ),
        ("g (float[2] x) => (float[2] y) { y = Sin(x) }", ("operator", "Sin", None, None, {}, None)),
    ],
)
def test_a_finding_holds_its_cause_as_data(check, model, expected):
    assert causes_in(check(model)) == expected


@pytest.mark.parametrize("name", ["data", "metadata", "x"])
def test_an_input_of_any_name_is_offered_a_size(check, name):
    (finding,) = check(f"g (float[?] {name}) => (float[?] y) {{ y = Relu({name}) }}").findings
    assert finding.fixes[0].arguments[0] == "--dim"


@pytest.mark.parametrize(
    ("op", "target", "kind"),
    [("Sin", "acme", "measured"), ("Cos", "acme", "inferred"), ("Sin", "heir", "inferred")],
)
def test_an_operator_that_no_probe_tried_is_not_measured(check, op, target, kind):
    report = check(f"g (float[2] x) => (float[2] y) {{ y = {op}(x) }}", target)
    assert (report.targets[0].evidence, report.findings[0].evidence.kind) == (kind, kind)


def test_every_built_in_limit_has_an_id():
    nameless = []
    for path in built_in_files():
        file = read_target_file(path)
        for section in filter(None, (getattr(file, name) for name in FORMATS)):
            lists = [("model", section.model_limits), ("any", section.limits)]
            lists += ((group.ops[0], group.limits) for group in section.groups)
            lists += ((op, entry.limits) for op, entry in section.ops.items())
            nameless += (
                f"{path.name}: {default_id(x, op)}" for op, limits in lists for x in limits if not x.id
            )
    assert nameless == []


def test_no_two_limits_on_one_operator_share_an_id():
    for target in load_catalog().all():
        for support in target.formats.values():
            for limits in (support.model_limits, *map(support.limits_on, support.ops)):
                ids = [limit.id for limit in limits]
                assert len(ids) == len(set(ids)), (target.id, ids)
