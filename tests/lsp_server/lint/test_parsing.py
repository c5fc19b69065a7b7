import ast
import random

import pytest

from lsp_server.lint.parsing import parse
from lsp_server.lint.script import Script
from tests.support.lint import FIXTURES, problems_in, rules_in

EXPORT = "torch.onnx.export(model, args, opset_version=11)"


def test_chunks_give_the_tree_of_the_whole_file():
    with open(ast.__file__, encoding="utf-8") as file:  # noqa: PTH123
        text = (
            file.read()
            + 'x = """\ndef not_one():\n"""\n@a\n@b(\n 1)\nclass C: y = 1 \\\n  % 2\nz = (1\n!= 2)\n'
        )
    parsed = parse(Script.of_text(None, text))
    assert not parsed.errors
    assert [(shift + node.lineno, ast.dump(node)) for shift, node in parsed.body] == [
        (node.lineno, ast.dump(node)) for node in ast.parse(text).body
    ]


@pytest.mark.parametrize(
    "broken",
    [
        "x = (1,",
        "x = 'open",
        "x.",
        "if x",
        "for",
        "else:",
        "try:",
        "def f(",
        "class",
        "x = 1)",
        "print 'a'",
        "  x = 1",
        "@",
    ],
)
@pytest.mark.parametrize("indent", ["", "    "])
def test_the_statements_around_a_syntax_error_are_checked(broken, indent):
    body = "".join(f"{indent}{line}\n" for line in (EXPORT, broken, "y = 1", EXPORT))
    found = rules_in("import torch\n" + "def main():\n" * bool(indent) + body)
    assert found.count("opset-below-dynamo") >= (1 if broken == "  x = 1" else 2)
    assert "syntax-error" in found


def test_a_block_is_kept_when_its_header_is_broken():
    assert "opset-below-dynamo" in rules_in(f"import torch\nif x ==:\n    {EXPORT}\n")


def test_a_half_typed_setting_raises_no_alarm():
    code = """
        import tensorflow as tf
        c = tf.lite.TFLiteConverter.from_saved_model(folder)
        c.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        c.representative_dataset =
        c.convert()
    """
    assert rules_in(code) == ["syntax-error"]


def test_magics_are_not_syntax_errors():
    cells = [
        "%pip install it's",
        "%%html\n<b>",
        "files = !ls\nx?\n?x\nif x:\n    !echo (",
        "  x = 1\n  y = 2",
        "await x",
        "# Once.\npip install -e .",
        "",
    ]
    assert not parse(Script.of_cells(None, enumerate(cells, 1))).errors


def test_no_prefix_or_mutation_of_a_fixture_crashes(tmp_path):
    rng = random.Random(0)
    for fixture in sorted(FIXTURES.glob("*.py")):
        text = fixture.read_text(encoding="utf-8")
        for _ in range(12):
            cut, other = rng.randrange(len(text)), rng.randrange(len(text))
            for mutant in (text[:cut], text[:cut] + text[other : other + 9] + text[cut + 4 :]):
                for problem in problems_in(mutant, tmp_path / "export.py"):
                    assert problem.to_finding().location.line <= mutant.count("\n") + 1
