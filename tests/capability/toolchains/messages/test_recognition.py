import re
from collections import Counter
from fnmatch import fnmatchcase
from string import Formatter

import pytest

from capability.checks.rules import MODEL_RULES
from capability.targets.catalog import load_catalog
from capability.toolchains.catalog import TOOLCHAINS
from capability.toolchains.messages.recognition import candidates, recognise, table
from capability.toolchains.records import read_record

TARGETS = [target.id for target in load_catalog().all()]


def recorded_reasons(target):
    """As a log would have them. A crash or a fallback that printed nothing leaves none."""
    answers = [entry.answer for entry in read_record(target).entries.values()]
    reasons = [answer.message for answer in answers if answer.verdict in ("fails", "fallback")]
    printed = [re.sub(r"^(at inference: )?(crashed \(.*?\):? ?)?", "", reason) for reason in reasons]
    return Counter(reason.replace(" | ", "\n") for reason in printed if reason)


def test_the_table_names_only_targets_rules_and_groups_that_exist():
    for message in table().messages:
        assert all(any(fnmatchcase(name, glob) for name in TARGETS) for glob in message.targets), message
        assert message.rule is None or message.rule in MODEL_RULES
        groups = {"op" if name == "ops" else name for name in re.compile(message.pattern).groupindex}
        assert {
            field for _, field, _, _ in Formatter().parse(message.says + message.advice) if field
        } <= groups
    assert all(any(fnmatchcase(name, hint.targets) for name in TARGETS) for hint in table().hints)
    assert all(reason.rule in MODEL_RULES for reason in table().reasons)


@pytest.mark.parametrize("target", [toolchain.target for toolchain in TOOLCHAINS])
def test_nine_in_ten_recorded_errors_are_recognised(target):
    reasons = recorded_reasons(target)
    missed = Counter({reason: count for reason, count in reasons.items() if not recognise(reason)})
    print(f"{target}: {reasons.total() - missed.total()} of {reasons.total()}")
    assert reasons
    assert missed.total() <= 0.1 * reasons.total(), missed.most_common(5)


@pytest.mark.parametrize(
    ("log", "target", "rule", "op", "nodes"),
    [
        (
            "RuntimeError: [ GENERAL_ERROR ] \n/build/src/vpu/frontend.cpp:441 "
            'Failed to compile layer "/head/ScatterND": unsupported layer type "ScatterNDUpdate"',
            "openvino-myriad@2021.4",
            "unsupported-op",
            "ScatterNDUpdate",
            ("/head/ScatterND",),
        ),
        (
            "Unknown Layer Type: ScatterNDUpdate",
            "openvino-gpu@2021.2",
            "unsupported-op",
            "ScatterNDUpdate",
            (),
        ),
        (
            "ERROR: PreOpCheck: OP TRANSPOSE_CONV (v4) is not supported ()",
            "mediatek-np6",
            "unsupported-op-version",
            "TRANSPOSE_CONV",
            (),
        ),
        (
            "ERROR: OP CONV_2D (v6) is not supported ()",
            "mediatek-np6",
            "unsupported-op-version",
            "CONV_2D",
            (),
        ),
        (
            "ERROR: OP BATCH_MATMUL (v1) is not supported (Unsupported operation type.)\r\n",
            "mediatek-np6",
            "unsupported-op",
            "BATCH_MATMUL",
            (),
        ),
        (
            "Exception from src\\plugins\\intel_npu\\plugin.cpp:472:\n"
            "-- No conversion rule found for operations: Det-18",
            "openvino-npu@2026.5",
            "unsupported-op",
            "Det",
            (),
        ),
        (
            "\x1b[0;93m2026-01-02 13:05:04.201 [W:onnxruntime:, qnn_model_wrapper.cc:565 CreateQnnNode] "
            "QNN.backendValidateOpConfig() failed for node `xor` "
            "of type `ElementWiseXor` with error code 3110",
            "qnn-htp@2.51",
            None,
            None,
            ("xor",),
        ),
        (
            "ERROR: Following operations are not supported by GPU delegate:\n"
            "CONV_2D: Max version supported: 6. Requested version 7.\n"
            "1 operations will run on the GPU, and the remaining 1 operations will run on the CPU.\nDONE: 1",
            "litert-gpu@2.4",
            "unsupported-op-version",
            "CONV_2D",
            (),
        ),
        (
            "Warning (supported operators) operator: SVDF, ofm: 'a'\nReason: Unsupported opType\n\n"
            "Warning (supported operators) operator: SVDF, ofm: 'b'\nReason: Unsupported opType\n"
            "Accelerator configuration               Ethos_U85_256",
            "ethos-u85@5.2",
            "unsupported-op",
            "SVDF",
            ("a", "b"),
        ),
        (
            "[E] [TRT] 3: getPluginCreator could not find plugin: Round version: 1",
            "tensorrt@8.5",
            "unsupported-op",
            "Round",
            (),
        ),
    ],
)
def test_a_message_gives_its_target_rule_operator_and_nodes(log, target, rule, op, nodes):
    (sighting,) = recognise(log)
    assert (sighting.rule, sighting.op, sighting.names) == (rule, op, nodes)
    assert target in candidates(sighting.message, log, TARGETS)


def test_the_rest_of_the_log_narrows_the_targets():
    log = 'OpenVINO 2021.2, device HDDL\nunsupported layer type "Abs"'
    assert candidates(recognise(log)[0].message, log, TARGETS) == ["openvino-hddl@2021.2"]


def test_a_vague_message_gives_way_to_a_precise_one():
    log = "ERROR: OP CONV_2D (v6) is not supported ()\nFail to create tflite context"
    assert [sighting.op for sighting in recognise(log)] == ["CONV_2D"]


@pytest.mark.parametrize(
    "log",
    [
        "",
        "Segmentation fault (core dumped)",
        "ERROR: pip's dependency resolver does not know all the packages\nTypeError: not supported",
        "INFO: Created TensorFlow Lite XNNPACK delegate for CPU.",
        "[I] [TRT] No importer registered for op: NMS. Attempting to import as plugin.",
    ],
)
def test_other_logs_are_not_recognised(log):
    assert recognise(log) == []
