"""How many default torch exports reach older opsets, with `opcheck fix` and with onnx's converter.

    python -m benchmarks.opsets [--part tuning|set-aside]

The models are the accuracy benchmark's. Both tools' files go through the same checks, apart from the proof
that `opcheck fix` makes itself: onnx's full checker, the opset in the file, and ONNX Runtime's outputs.
"""

import argparse
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import version_converter

import opcheck
from benchmarks.accuracy.suite import SET_ASIDE, TUNING, built_models
from capability.fixes.samples import seeded_inputs
from capability.graph.reader import read_graph
from capability.outputs import Tolerance, distance_between

OPSETS = (17, 13, 11)
OUTCOMES = ("right", "refused", "wrong")


def with_opcheck(model: Path, opset: int, output: Path) -> str | None:
    """The reason if it refuses."""
    result = opcheck.fix(model, opset=opset, output=output)
    return None if result.output else "; ".join(each.reason for each in result.skipped)


def with_onnx(model: Path, opset: int, output: Path) -> str | None:
    try:
        onnx.save(version_converter.convert_version(onnx.load(model), opset), output)
    except Exception as error:
        return str(error).strip().rpartition("failed: ")[2]
    return None


TOOLS: dict[str, Callable[[Path, int, Path], str | None]] = {
    "`opcheck fix`": with_opcheck,
    "`onnx.version_converter`": with_onnx,
}


def outputs(model: Path, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    onnxruntime.set_seed(0)
    return list(onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"]).run(None, inputs))


def fault(
    converted: Path, opset: int, inputs: dict[str, np.ndarray], expected: list[np.ndarray]
) -> str | None:
    try:
        onnx.checker.check_model(onnx.load(converted), full_check=True)
        assert read_graph(converted).opsets[""] == opset, "it is at another opset"
        for actual, wanted in zip(outputs(converted, inputs), expected, strict=True):
            assert actual.shape == wanted.shape, "an output has another shape"
            beyond = distance_between(wanted, actual, Tolerance()).beyond
            assert beyond is None, f"an output differs by up to {beyond:.3g}"
    except Exception as error:
        return " ".join(str(error).split())
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--part", choices=(TUNING, SET_ASIDE), action="append", help="default: both")
    parts = parser.parse_args().part or (TUNING, SET_ASIDE)
    models = [model for part in parts for model in built_models(part, ["*.default.onnx"])]
    counts: Counter[tuple[str, int, str]] = Counter()
    for model in models:
        # Not the inputs that the fix proved itself on.
        inputs = dict(seeded_inputs(read_graph(model.path), seed=1234))
        expected = outputs(model.path, inputs)
        for opset in OPSETS:
            for tool, convert in TOOLS.items():
                with tempfile.TemporaryDirectory() as folder:
                    converted = Path(folder, "converted.onnx")
                    refusal = convert(model.path, opset, converted)
                    reason = refusal or fault(converted, opset, inputs, expected)
                outcome = "right" if reason is None else "refused" if refusal else "wrong"
                counts[tool, opset, outcome] += 1
                if reason is not None:
                    print(f"{model.name}, opset {opset}, {tool}: {outcome}: {reason[:160]}")
    print(f"\n{len(models)} models, onnx {onnx.__version__}\n")
    print("| Tool | Opset | Valid and equal | Refused | Wrong file written |\n|---|--:|--:|--:|--:|")
    for tool in TOOLS:
        for opset in OPSETS:
            print(f"| {tool} | {opset} | {' | '.join(str(counts[tool, opset, each]) for each in OUTCOMES)} |")


if __name__ == "__main__":
    main()
