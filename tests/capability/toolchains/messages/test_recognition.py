import html
import json
import re
import textwrap
from collections import Counter
from functools import cache
from string import Formatter

import pytest

from capability.checks.rules import MODEL_RULES
from capability.loading import load_catalog
from capability.toolchains.catalog import TOOLCHAINS
from capability.toolchains.messages.explanation import explain_log
from capability.toolchains.messages.pasted import LONGEST_LINE, tidy_log
from capability.toolchains.messages.patterns import across_lines, keys
from capability.toolchains.messages.recognition import recognise
from capability.toolchains.messages.signs import Log
from capability.toolchains.messages.table import message_table
from probes.records import read_record

pytestmark = pytest.mark.slow

RECORDED = [toolchain.target for toolchain in TOOLCHAINS]
EXAMPLES = [message for message in message_table().messages if message.example and message.says]


@cache
def recorded_reasons(target):
    """As a log would have them. A crash or a fallback that printed nothing leaves none."""
    answers = [entry.answer for entry in read_record(target).entries.values()]
    reasons = [answer.message for answer in answers if answer.verdict in ("fails", "fallback")]
    printed = [re.sub(r"^(at inference: )?(crashed \(.*?\):? ?)?", "", reason) for reason in reasons]
    kinds = {}
    return Counter(
        kinds.setdefault(re.sub(r"\d+", "", reason), reason.replace(" | ", "\n"))
        for reason in printed
        if reason
    )


def test_the_table_names_only_targets_rules_and_groups_that_exist():
    names, toolchains = {target.name for target in load_catalog().newest()}, message_table().toolchains
    for message in message_table().messages:
        assert message.toolchain is None or message.toolchain in toolchains
        assert set(message.targets or ()) <= names, message
        assert message.rule is None or message.rule in MODEL_RULES
        assert message.says or message.heading
        fields = {field for _, field, _, _ in Formatter().parse(message.says + message.advice) if field}
        assert fields <= {"op", "node", *across_lines(message.pattern).groupindex}
    for name, toolchain in toolchains.items():
        assert {*toolchain.targets, *toolchain.devices} <= {*names, "other"}
        assert {*toolchain.embeds, toolchain.versions_of or name} <= set(toolchains)
        assert all(re.compile(pattern).groups == 2 for pattern in toolchain.versions)
    assert all(reason.rule in MODEL_RULES for reason in message_table().reasons)


def test_a_message_with_no_example_is_in_the_records():
    text = "\n".join(tidy_log(reason) for target in RECORDED for reason in recorded_reasons(target))
    patterns = [message.pattern for message in message_table().messages if not message.example]
    assert [pattern for pattern in patterns if not across_lines(pattern).search(text)] == []


def test_each_example_is_its_own_messages():
    assert [m.example for m in EXAMPLES if m not in [each.message for each in recognise(m.example)]] == []


@pytest.mark.parametrize("target", RECORDED)
def test_nine_in_ten_recorded_errors_are_recognised(target):
    reasons = recorded_reasons(target)
    missed = Counter({reason: n for reason, n in reasons.items() if not recognise(Log(reason, [target]))})
    print(f"{target}: {reasons.total() - missed.total()} of {reasons.total()}")
    assert reasons
    assert missed.total() <= 0.1 * reasons.total(), missed.most_common(5)


@pytest.mark.parametrize("target", RECORDED)
def test_no_recorded_error_is_laid_at_another_toolchains_door(target):
    name = target.partition("@")[0]
    # TFLite's and ONNX Runtime's CPU kernels also run, and fail, beside a delegate or a provider.
    allowed = {name, *(host.name for host in load_catalog().get(target).hosts.values())}
    allowed |= {"litert-xnnpack"} if name == "litert-gpu" else set()
    allowed |= {"ort-cpu"} if name == "ort-webgpu" else set()
    kinds = {re.sub(r"\d+|[A-Z]\w+", "", reason)[:120]: reason for reason in recorded_reasons(target)}
    named = {t: reason for reason in kinds.values() for d in explain_log(reason).diagnoses for t in d.targets}
    assert {t: reason for t, reason in named.items() if t not in allowed} == {}


def prefixed(prefix):
    return lambda log: textwrap.indent(log, prefix)


def wrapped(width):
    return lambda log: "\n".join(
        textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False) for line in log.split("\n")
    )


PASTINGS = {
    "crlf": lambda log: log.replace("\n", "\r\n") + "\r\n",
    "fence": lambda log: f"It fails:\n\n```shell\n{log}\n```\nAny ideas?",
    "quote": prefixed("> "),
    "indent": prefixed("    "),
    "colours": lambda log: "\n".join(f"\x1b[1;31m{line}\x1b[0m" for line in log.split("\n")),
    "lost-escapes": lambda log: "\n".join(f"[1;31m{line}[0m" for line in log.split("\n")),
    "json": lambda log: json.dumps({"message": f"\x1b[0m\n{log}\n"}, ensure_ascii=False, indent=1),
    "html": html.escape,
    "box": lambda log: "\n".join(f"│ {line}   │" for line in log.split("\n")),
    "ci": prefixed("2026-03-04T10:11:12.1234567Z "),
    "logcat": prefixed("03-04 10:11:12.123  4711  4712 E tflite  : "),
    "logcat-brief": prefixed("E/flutter ( 4711): "),
    "android-studio": prefixed("2026-03-04 10:11:12.123  4711-4712  System.err   com.example.app   W  "),
    "serial": prefixed("10:11:12.123 -> "),
    "docker": prefixed("#12 3.456 "),
    "compose": prefixed("worker-1  | "),
    "pytest": prefixed("E   "),
    "traceback": lambda log: (
        f'Traceback (most recent call last):\n  File "run.py", line 3, in <module>\n    main()\n{log}'
    ),
    "mail": wrapped(72),
    "terminal": lambda log: re.sub(r"(.{80})(?=.)", "\\1\n", log),
}


def gist(log):
    return [(each.message.toolchain, each.rule, each.op, each.names) for each in recognise(log)]


def test_the_line_after_the_longest_is_no_part_of_an_operators_name():
    log = (
        "Didn't find op for builtin opcode 'SELECT'\n"
        "Failed to get registration from op code SELECT\n"
        "TFLM failed to allocate tensors"
    )
    assert {each.op for each in recognise(log)} == {"SELECT"}


@pytest.mark.parametrize("pasting", PASTINGS)
def test_a_log_means_the_same_however_it_is_pasted(pasting):
    paste = PASTINGS[pasting]
    assert [paste(m.example) for m in EXAMPLES if gist(paste(m.example)) != gist(m.example)] == []


TRTEXEC = """[03/04/2026-10:11:12] [W] [TRT] onnx2trt_utils.cpp:374: Your ONNX model has been generated with INT64 weights, while TensorRT
[03/04/2026-10:11:12] [E] [TRT] ModelImporter.cpp:726: While parsing node number 21 [TopK -> "/head/values"]:
[03/04/2026-10:11:12] [E] [TRT] ModelImporter.cpp:727: --- Begin node ---
[03/04/2026-10:11:12] [E] [TRT] ModelImporter.cpp:728: input: "scores"
op_type: "TopK"
[03/04/2026-10:11:12] [E] [TRT] ModelImporter.cpp:729: --- End node ---
[03/04/2026-10:11:12] [E] [TRT] ModelImporter.cpp:731: ERROR: {}
[03/04/2026-10:11:12] [E] Failed to parse onnx file
"""


@pytest.mark.parametrize(
    ("log", "causes"),
    [
        (
            TRTEXEC.format(
                'builtin_op_importers.cpp:4519 In function importTopK:\n[8] Assertion failed: (inputs.at(1).is_weights()) && "K must be an initializer."'
            ),
            [("non-constant-input", "TopK", ("/head/values",))],
        ),
        (
            TRTEXEC.format(
                "ModelImporter.cpp:168 In function parseGraph:\n[6] Invalid Node - /head/TopK\nThis version of TensorRT only supports input K as an initializer. Try applying constant folding"
            ),
            [("non-constant-input", "TopK", ("/head/TopK",))],
        ),
        (
            "[I] [TRT] No importer registered for op: Round. Attempting to import as plugin.\n"
            "[E] [TRT] 3: getPluginCreator could not find plugin: Round version: 1\n"
            'In function importFallbackPluginImporter:\n[8] Assertion failed: creator && "Plugin not found, are the plugin name, version, and namespace correct?"',
            [("unsupported-op", "Round", ())],
        ),
        (
            "[I] [TRT] No importer registered for op: NMS. Attempting to import as plugin.\n[I] [TRT] Successfully created plugin: NMS\n"
            "[E] Error[2]: Error Code 2: OutOfMemory (no further information)\n"
            "[E] Error[2]: [builder.cpp::buildSerializedNetwork::751] Error Code 2: Internal Error (Assertion engine != nullptr failed. )",
            [("over-budget", None, ())],
        ),
        (
            "OP[0]: CONV_2D\n ├ MDLA: Cannot support Float32 input\n ├ MDLA: Cannot support Float32 output\n ├ EDPA: unsupported operation\n"
            "OP[4]: COS\n ├ MDLA: unsupported operation\nERROR: Cannot find an execution plan because of unsupported operations",
            [("unsupported-dtype", "CONV_2D", ()), ("unsupported-op", "COS", ())],
        ),
        (
            "[apusys][error]memAlloc: alloc mem(160/0/0/0x5) fail(Cannot allocate memory)\n[apusys][error]construct: Cmd v2(0xaaaafc834160): alloc execInfo fail\n"
            "ERROR: Neuron returned error NEURON_BAD_STATE at line 1393 while creating Neuron execution.",
            [("over-budget", None, ())],
        ),
        (
            "ERROR: OP CONV_2D (v6) is not supported ()\nFail to create tflite context",
            [("unsupported-op-version", "CONV_2D", ())],
        ),
        (
            "ERROR: Following operations are not supported by GPU delegate:\n"
            "CONV_2D: Max version supported: 6. Requested version 7.\nCUSTOM Detect: Not supported op Detect\n"
            "1 operations will run on the GPU, and the remaining 1 operations will run on the CPU.\nDONE: 1",
            [("unsupported-op-version", "CONV_2D", ()), ("unsupported-op", "Detect", ())],
        ),
        (
            "Following operations are not supported by GPU delegate:\nDEQUANTIZE: \nGATHER: Operation is not supported.",
            [(None, "DEQUANTIZE", ()), ("unsupported-op", "GATHER", ())],
        ),
        (
            "Unsupported ONNX data type: UINT8 (2)\nERROR: image:188 In function importInput:\n[8] Assertion failed: convertDtype(onnxDtype.elem_type(), &trtDtype)",
            [("unsupported-dtype", None, ())],
        ),
        (
            "Next operations are not supported by GPU delegate: EXP: Operation is not supported. SUB: Expected 2 input tensor(s), but node has 1 runtime input(s). First 1 operations will run on the GPU",
            [("unsupported-op", "EXP", ()), ("non-constant-input", "SUB", ())],
        ),
        (
            "Warning (supported operators) operator: SVDF, ofm: 'a'\nReason: Unsupported opType\n\n"
            "Warning (supported operators) operator: SVDF, ofm: 'b'\nReason: Unsupported opType\nCPU operators = 2 (50.0%)",
            [("unsupported-op", "SVDF", ("a", "b"))],
        ),
        (
            "Select TensorFlow op(s), included in the given model, is(are) not supported by this interpreter.\nNode number 3 (FlexErf) failed to prepare.",
            [("flex-op", "FlexErf", ())],
        ),
        (
            "-- No conversion rule found for operations: Det-18, aten::fft_rfft\nTo facilitate the conversion",
            [("unsupported-op", "Det", ()), ("unsupported-op", "aten::fft_rfft", ())],
        ),
        (
            "OnnxImportException: Unexpected error while parsing layer 17 of type Reshape.\nOnly tensors of rank 4 or less are supported, but got rank 5",
            [("unsupported-shape", "Reshape", ("17",))],
        ),
    ],
)
def test_a_whole_log_gives_its_causes_and_no_more(log, causes):
    assert [(each.rule, each.op, each.names) for each in recognise(log)] == causes


@pytest.mark.parametrize(
    "log",
    [
        "",
        "Segmentation fault (core dumped)",
        "ERROR: pip's dependency resolver does not know all the packages\nTypeError: not supported",
        "TypeError: unsupported operand type(s) for +: 'NoneType' and 'int'",
        "io.UnsupportedOperation: fileno\nOSError: [Errno 95] Operation not supported",
        "INFO: Created TensorFlow Lite XNNPACK delegate for CPU.",
        "[I] [TRT] Some tactics do not have sufficient workspace memory to run.\n&&&& PASSED TensorRT.trtexec",
        "number of partitions supported by CoreML: 1 number of nodes in the graph: 23 number of nodes supported by CoreML: 23",
        "Vela\nCPU operators = 0 (0.0%)",
        "Build failed : see above",
    ],
)
def test_other_logs_are_not_recognised(log):
    assert recognise(log) == []


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"Op (?P<op>\w+) is (?:not )?K\.", (" is ",)),
        (r"(?i)a(?:long one|longer two)s?", ("long one", "longer two")),
        (r"first|sec[o]nd thing", ("first", "nd thing")),
        (r"(?!never this)ab(?:optional)?(?P=x)", ("ab",)),
        (r"text|\d+", ("text", "")),
    ],
)
def test_a_patterns_keys_are_in_every_match(pattern, expected):
    assert keys(pattern) == expected


def test_an_error_at_the_end_of_a_huge_line_is_found():
    log = "loc(callsite) " * 5000 + "error: 'tf.Erf' op is neither a custom op nor a flex op"
    assert max(map(len, tidy_log(log).split("\n"))) <= LONGEST_LINE
    assert [each.op for each in recognise(log)] == ["Erf"]


def test_a_reason_does_not_start_with_what_followed_the_toolchains_file_name():
    (mention,) = recognise("[E] [TRT] ModelImporter.cpp:726: Something new went wrong")
    assert mention.detail == "Something new went wrong"
