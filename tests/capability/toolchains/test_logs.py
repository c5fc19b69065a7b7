from pathlib import Path

import pytest

from capability.toolchains.logs import MAX_LENGTH, refused_ops, summarise

MODEL = Path("/home/me/models/net.onnx")


@pytest.mark.parametrize(
    ("log", "error", "summary"),
    [
        (
            "\x1b[1;33m[Warning][VPU][Config] Deprecated option was used : VPU_MYRIAD_PLATFORM\x1b[0m",
            '[ GENERAL_ERROR ] \n/build/vpu/frontend.cpp:441 Failed to compile layer "/head/y": no',
            'Failed to compile layer "/head/y": no',
        ),
        (
            "[ERROR] 13:03:48.765 [vpux-compiler] Swap Pass failed : dynamic shape",
            "Exception from src\\inference\\src\\cpp\\core.cpp:120:\nCompilation failed",
            "Swap Pass failed : dynamic shape",
        ),
        ("", f"[ONNXRuntimeError] : 1 : FAIL : Load model from {MODEL} failed:Bad", "FAIL : Bad"),
        ("", f"cannot open {MODEL.parent / 'weights.bin'}", "cannot open FILE"),
        ("", "/head/conv/Add of type Sum: bad", "/head/conv/Add of type Sum: bad"),
        ("ERROR: no\nERROR: no\nINFO: an error-free line", "", "no"),
    ],
)
def test_a_summary_keeps_the_reason_and_nothing_of_the_machine(log, error, summary):
    assert summarise(log, MODEL, error) == summary


def test_a_long_reason_keeps_both_ends():
    summary = summarise("", MODEL, "first " + "word " * 200 + "last")
    assert summary.startswith("first")
    assert summary.endswith("last")
    assert len(summary) <= MAX_LENGTH + 5


def test_the_gpu_accelerators_refusals_name_operators():
    log = (
        "ERROR: Following operations are not supported by GPU delegate:\n"
        "CONV_2D: Tensor type(INT16) is not supported.\nTOPK_V2: Not supported op TOPK_V2\n"
        "1 operations will run on the GPU, and the remaining 2 operations will run on the CPU.\n"
        "INFO: Created TensorFlow Lite XNNPACK delegate for CPU.\n"
    )
    assert refused_ops(log) == ["CONV_2D", "TOPK_V2"]
