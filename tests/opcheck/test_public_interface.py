import inspect
import io
import subprocess
import sys

import pytest

import opcheck
from tests.support.onnx_text import model

RELU = model("g (float[2] x) => (float[2] y) { y = Relu(x) }")
HEAVY = {"torch", "tensorflow", "onnx_ir", "onnxscript", "onnxruntime", "ai_edge_litert", "pygls"}


def test_the_public_names():
    names = [
        "FixResult",
        "OpcheckError",
        "Report",
        "check",
        "fix",
        "load_ipython_extension",
        "unload_ipython_extension",
    ]
    assert opcheck.__all__ == names
    assert all(callable(getattr(opcheck, name)) for name in names)


@pytest.mark.parametrize("name", ["check", "fix"])
def test_options_are_keyword_only(name):
    _, *options = inspect.signature(getattr(opcheck, name)).parameters.values()
    assert {option.kind for option in options} == {inspect.Parameter.KEYWORD_ONLY}


def test_every_form_of_a_model_gives_the_same_verdicts(tmp_path):
    content = RELU.SerializeToString()
    (tmp_path / "m.onnx").write_bytes(content)
    forms = [RELU, content, io.BytesIO(content), tmp_path / "m.onnx", str(tmp_path / "m.onnx")]
    assert len({opcheck.check(form).targets for form in forms}) == 1


def test_a_report_offers_its_json_fields_as_attributes():
    report = opcheck.check(RELU, targets=["ort-cpu"])
    assert all(hasattr(report, name) for name in report.to_dict())
    assert (report.ok, report.targets[0].verdict, report.to_dict()["targets"][0]["verdict"]) == (
        True,
        "runs",
        "runs",
    )


def imported_by(code):
    script = (
        f"import sys\ntry:\n    {code}\nexcept SystemExit:\n    pass\nprint(*sys.modules, file=sys.stderr)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(run.stderr.split())


@pytest.mark.parametrize(
    "code",
    [
        "import opcheck.cli; opcheck.cli.main(['--help'])",
        "import opcheck.cli; opcheck.cli.main(['targets'])",
        "import IPython; IPython.InteractiveShell.instance().run_line_magic('load_ext', 'opcheck')",
    ],
)
def test_what_needs_no_model_does_not_import_onnx(code):
    assert not imported_by(code) & {"onnx", *HEAVY}


def test_checking_imports_no_framework_or_runtime(tmp_path):
    path = tmp_path / "m.onnx"
    path.write_bytes(model("g (float[B] x) => (float[B] y) { y = Gelu(x) }", 20).SerializeToString())
    modules = imported_by(
        f"import opcheck.cli; sys.argv[1:] = 'check', {str(path)!r}, '--format=json'; opcheck.cli.main()"
    )
    assert "capability.fixes.offers" in modules
    assert not modules & set(HEAVY)
