import numpy as np
import pytest

import opcheck
from tests.support.onnx_text import check_on, model, write_target

CONV = "g (float[1,4,8,8] x) => (float[] y) { y = Conv<dilations = [1, 2], group = 2>(x, w) }"
WEIGHTS = np.ones((4, 2, 3, 3), np.float32)
CHAIN = "g (float[4] x) => (float[4] y) { a = Relu(x)  b = Sin(a)  c = Relu(b)  d = Sin(c)  y = Relu(d) }"
RUNS = 'unlisted = "runs"\n'


def outcome(report):
    return report.targets[0].verdict, [(finding.rule, finding.cause) for finding in report.findings]


@pytest.mark.parametrize(
    ("broken", "kept", "rule", "cause"),
    [
        (
            'dtype = "in0", in = ["int8"]',
            'dtype = "all", not-in = ["int8"]',
            "unsupported-dtype",
            "with a float32 input",
        ),
        ('rank = "out0", max = 3', 'rank = "all", max = 4', "unsupported-shape", "with an output of rank 4"),
        (
            'dim = "data", max = 7',
            'dim = "constants", max = 4',
            "unsupported-shape",
            "with a size over 7 of a tensor",
        ),
        (
            'elements = "in1", max = 71',
            'elements = "in1", max = 72',
            "unsupported-shape",
            "with over 71 elements in input 1",
        ),
        (
            'attr = "dilations", max = 1',
            'attr = "dilations", axes = [0], max = 1',
            "unsupported-attribute",
            "with dilations = [1, 2]",
        ),
        (
            'attr = "auto_pad", in = ["VALID"]',
            'attr = "pads", max = 0',
            "unsupported-attribute",
            "with auto_pad = NOTSET",
        ),
        (
            'value = "in1", min = 2',
            'value = "in0", min = 2',
            "unsupported-attribute",
            "with a value under 2 in input 1",
        ),
        ('constant = "in0"', 'constant = ["in1", "in2"]', "non-constant-input", "with a run-time input"),
        ('present = "in2"', 'absent = "in2"', "unsupported-attribute", "without input 2"),
        (
            'measure = "groups", max = 1',
            'measure = "groups", in = [2]',
            "unsupported-attribute",
            "with 2 groups",
        ),
        (
            'quantization = "in0", in = ["per-tensor"]',
            'quantization = "all", in = ["none"]',
            "unsupported-quantization",
            "with an unquantized input",
        ),
        (
            'when = [{ attr = "group", min = 2 }]',
            'when = [{ attr = "pads", max = 9 }]',
            "unsupported-attribute",
            "with group = 2",
        ),
        (
            'any = [{ constant = "in0" }, { present = "in2" }]',
            'any = [{ constant = "in0" }, { constant = "in1" }]',
            "non-constant-input",
            "with a run-time input",
        ),
        (
            'constant = "in0", unless = [{ present = "in2" }]',
            'constant = "in0", unless = [{ present = "in1" }]',
            "non-constant-input",
            "with a run-time input",
        ),
    ],
)
def test_each_subject(tmp_path, broken, kept, rule, cause):
    proto = model(CONV, w=WEIGHTS)
    assert outcome(check_on(tmp_path, f"ops.Conv.limits = [{{ {broken} }}]", proto)) == (
        "fails",
        [(rule, f"Conv {cause}")],
    )
    assert outcome(check_on(tmp_path, f"ops.Conv.limits = [{{ {kept} }}]", proto)) == ("runs", [])


def test_no_data_is_unknown_and_never_green(tmp_path):
    report = check_on(tmp_path, "ops.Relu = {}", model(CHAIN))
    assert outcome(report) == ("unknown", [("no-data", "no data for Sin")])
    assert (report.targets[0].nodes.native, report.targets[0].nodes.unknown, report.ok) == (3, 2, True)


def test_a_shape_that_was_not_worked_out_is_never_a_failure(tmp_path):
    proto = model(
        "g (float[4] x) => (float[4] z) { a = local.Mystery(x)  y = Relu(a)  z = local.Mystery(y) }"
    )
    limits = 'ops.Relu.limits = [{ rank = "in0", max = 0 }, { static = "all" }]'
    assert check_on(tmp_path, RUNS + limits, proto).targets[0].verdict == "unknown"


def test_dynamic_and_data_dependent_shapes_read_differently(tmp_path):
    proto = model("g (float[B] x, float[4] f) => (float[] y, int64[] z) { y = Relu(x)  z = NonZero(f) }")
    report = check_on(
        tmp_path, RUNS + 'limits = [{ static = "all" }]\nmodel-limits = [{ static = "inputs" }]', proto
    )
    assert [finding.cause for finding in report.findings] == [
        "a dynamic input shape (B)",
        "Relu with a dynamic shape",
        "NonZero with a shape that depends on the data",
    ]


def test_a_limit_on_many_operators_is_one_finding_with_all_its_nodes(tmp_path):
    (finding,) = check_on(tmp_path, RUNS + 'limits = [{ rank = "in0", min = 2 }]', model(CHAIN)).findings
    assert finding.message == "Relu and Sin with an input of rank 1 (5 nodes) do not compile on device"
    assert [node.index for node in finding.nodes] == [0, 1, 2, 3, 4]


def test_fallback_counts_partitions(tmp_path):
    body = RUNS + 'on-unsupported = "fallback"\nops.Sin.status = "unsupported"'
    (result,) = check_on(tmp_path, body, model(CHAIN)).targets
    assert (result.verdict, result.partitions, result.nodes.fallback) == ("fallback", 3, 2)
    branches = (
        "g (float[4] x) => (float[4] y) { a = Relu(x)  b = Sin(a)  c = Neg(a)  d = Sin(c)  y = Add(b, d) }"
    )
    assert check_on(tmp_path, body, model(branches)).targets[0].partitions == 2


def test_a_device_that_is_given_nothing_has_no_share(tmp_path):
    proto = model("g (float[1] x) => (float[1] y) { s = Sin(w)  y = Add(x, s) }", w=np.ones(1, np.float32))
    (result,) = check_on(tmp_path, 'unlisted = "fallback"\npasses = ["fold-constants"]', proto).targets
    assert (result.nodes.native, result.nodes.fallback, result.partitions) == (0, 2, 0)


def test_what_the_cpu_cannot_take_either_fails(tmp_path):
    write_target(tmp_path, 'unlisted = "unsupported"', name="cpu")
    body = RUNS + 'host = "cpu"\non-unsupported = "fallback"\nops.Sin.status = "unsupported"'
    assert outcome(check_on(tmp_path, body, model(CHAIN))) == ("fails", [("unsupported-op", "Sin")])


def test_folded_nodes_are_not_held_against_a_target_that_folds(tmp_path):
    proto = model("g (float[1] x) => (float[1] y) { s = Sin(w)  y = Add(x, s) }", w=np.ones(1, np.float32))
    body = 'unlisted = "unsupported"\nops.Add.limits = [{ constant = "in1" }]\n'
    assert len(check_on(tmp_path, body, proto).findings) == 2
    assert outcome(check_on(tmp_path, body + 'passes = ["fold-constants"]', proto)) == ("runs", [])


@pytest.mark.parametrize(
    ("body", "weight", "at_risk"),
    [
        ("y = Add(x, w)", np.float32(-3.4e38), True),
        ("y = Add(x, w)", np.float32(65504), False),
        ("y = Add(x, w)", np.float32(-np.inf), False),
        ("y = Clip(x, w)", np.float32(-3.4e38), False),
        ("big = Mul(w, w)  y = Add(x, big)", np.float32(1000), True),
        ("small = Sqrt(w)  y = Add(x, small)", np.float32(1e6), False),
        ("mask = ConstantOfShape<value = float[1] {-1e9}>(w)  y = Add(x, mask)", [200, 200], True),
        ("z = Constant<value_ints = [0]>()  y = Slice(x, z, w)", [2**63 - 1], False),
    ],
)
def test_fp16_range(tmp_path, body, weight, at_risk):
    proto = model(f"g (float[200] x) => (float[] y) {{ {body} }}", w=weight)
    (result,) = check_on(tmp_path, RUNS + 'fp16 = true\npasses = ["fold-constants"]', proto).targets
    assert (result.verdict, result.at_risk) == ("runs", at_risk)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = ReduceMean(x, axes)", ("runs", [("unsupported-opset", "ReduceMean at opset 20")])),
        ("y = ReduceMean(x)", ("runs", [])),
        ("y = Reshape<allowzero = 1>(x, axes)", ("runs", [])),
        ("y = Gelu(x)", ("fails", [("unsupported-op", "Gelu")])),
    ],
)
def test_an_old_importer_is_judged_node_by_node(tmp_path, body, expected):
    proto = model(f"g (float[2,2] x) => (float[] y) {{ {body} }}", 20, axes=[-1])
    assert outcome(check_on(tmp_path, RUNS + 'opset = { max = 13, above = "per-node" }', proto)) == expected


def test_opset_and_ir_ceilings(tmp_path):
    body = RUNS + 'opset = { max = 17 }\nmodel-limits = [{ measure = "ir-version", max = 9 }]'
    assert outcome(check_on(tmp_path, body, model(CHAIN))) == (
        "fails",
        [("unsupported-opset", "opset 18"), ("unsupported-ir-version", "IR version 10")],
    )


def test_running_is_as_sure_as_its_weakest_fact_and_failing_as_its_strongest(tmp_path):
    body = 'ops.Relu = {}\nops.Sin = { evidence = "probe", status = "%s" }'
    assert check_on(tmp_path, body % "runs", model(CHAIN)).targets[0].evidence == "documented"
    assert check_on(tmp_path, body % "fails", model(CHAIN)).targets[0].evidence == "measured"


def test_an_invalid_model_fails_everywhere_and_counts_in_a_survey():
    report = opcheck.check(model("g (float[2] x) => (float[2] y) { y = Gelu(x) }", 17))
    assert {result.verdict for result in report.targets} == {"fails"}
    assert (report.findings[0].rule, report.findings[0].target, report.ok) == ("invalid-model", None, False)


def test_a_chosen_target_that_reads_another_format_says_which():
    (finding,) = opcheck.check(model(CHAIN), targets=["genio-700"]).findings
    assert (finding.rule, finding.severity, finding.why) == ("unsupported-format", "error", "it reads TFLite")


@pytest.mark.filterwarnings("error")
def test_an_infinite_constant_raises_no_warning_of_numpys(tmp_path):
    text = 'g (float[1,1,4,4] x) => (float[] y) { y = Resize(x, "", s) }'
    body = RUNS + 'limits = [{ predicate = "scales-exact" }]'
    report = check_on(tmp_path, body, model(text, s=np.array([1, 1, np.inf, 2], np.float32)))
    assert report.targets[0].verdict == "fails"
