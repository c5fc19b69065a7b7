"""The rules of the replay, on a small target file and record of their own."""

import pytest

from capability.errors import OpcheckError
from capability.loading import load_catalog
from capability.toolchains.runner import Answer
from probes import listing, recording, replay
from probes.backing import unbacked_facts
from probes.probe import Probe
from probes.records import Record, RecordedAnswer, write_record
from tests.support.toolchains import onnx_bytes

TARGET = """
format-version = 1
name = "acme"
sources.probes = { kind = "measured", source = "Acme 1" }
sources.manual = { kind = "documented", source = "the manual" }
[onnx]
evidence = "probes"
groups = [{ ops = ["Relu", "Neg"], dtypes = ["float32"] }]
ops.Sin = { status = "unsupported" }
ops.Cos = { evidence = "manual" }
"""
AGREEING = {
    "Relu/float": Answer("runs"),
    "Relu/double": Answer("fails"),
    "Neg/float": Answer("runs"),
    "Neg/double": Answer("fails"),
    "Sin/float": Answer("fails"),
}


def probe(name):
    op, dtype = name.split("/")
    return Probe(name, op, lambda: onnx_bytes(f"g ({dtype}[2] x) => ({dtype}[2] y) {{ y = {op}(x) }}"))


@pytest.fixture
def replayed(tmp_path):
    (tmp_path / "acme.toml").write_text(TARGET)
    target = load_catalog([tmp_path / "acme.toml"]).get("acme")

    def run(answers, digest=None):
        built = recording.build([probe(name) for name in answers])
        entries = {
            each.probe.id: RecordedAnswer(digest or each.digest, answers[each.probe.id]) for each in built
        }
        write_record("acme", Record("Acme 1", entries), tmp_path)
        return replay.replay(built, [target], tmp_path)[0]

    return run


def test_facts_that_agreeing_probes_show_are_backed(replayed):
    result = replayed(AGREEING)
    assert (result.disagreements, unbacked_facts(result.target, result.cases)) == ([], [])


@pytest.mark.parametrize(
    ("name", "fact"),
    [
        ("Neg/float", "Neg, the status runs"),
        ("Neg/double", "Neg, the limit"),
        ("Sin/float", "Sin, the status"),
    ],
)
@pytest.mark.parametrize("answer", [None, Answer("timeout"), Answer("fallback")])
def test_a_fact_is_unbacked_without_an_agreeing_probe_of_its_own(replayed, name, fact, answer):
    result = replayed({key: value for key, value in (AGREEING | {name: answer}).items() if value})
    (unbacked,) = unbacked_facts(result.target, result.cases)
    assert unbacked.startswith(f"onnx: {fact}")


@pytest.mark.parametrize(
    ("name", "answer", "kind"),
    [
        ("Relu/float", Answer("fails", "no"), "missed"),
        ("Relu/float", Answer("runs", wrong_numbers=True), "missed-risk"),
        ("Sin/float", Answer("runs"), "false-alarm"),
        ("Sin/float", Answer("fallback"), "wrong-outcome"),
        ("Tan/float", Answer("runs"), "unknown"),
    ],
)
def test_a_disagreement_is_listed_with_its_kind(replayed, name, answer, kind):
    lines = list(listing.list_disagreements(replayed({name: answer}).surprises))
    assert lines[:2] == [name.split("/")[0], f"  {kind}: float"]


def test_an_answer_to_an_earlier_form_of_the_probe_does_not_count(replayed):
    result = replayed({"Relu/float": Answer("runs")}, digest="00000000")
    assert (result.cases, result.unrecorded) == ([], ["Relu/float"])


def test_a_known_disagreement_is_no_surprise_until_it_changes(replayed, tmp_path):
    path = replay.accept(replayed({"Sin/float": Answer("runs")}), tmp_path)
    path.write_text(path.read_text().rstrip() + "\tfolded away\n")
    result = replayed({"Sin/float": Answer("runs")})
    assert (result.surprises, result.outdated) == ([], [])
    assert replay.accept(result, tmp_path).read_text() == "Sin/float\tfalse-alarm\tfolded away\n"

    assert len(replayed({"Sin/float": Answer("fallback")}).surprises) == 1
    assert replayed({"Sin/float": Answer("fails")}).outdated == ["Sin/float"]

    path.write_text("Sin/float false-alarm\n")
    with pytest.raises(OpcheckError, match=r"acme\.tsv:1: expected"):
        replayed({"Sin/float": Answer("runs")})
