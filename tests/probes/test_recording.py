import pytest

from capability.errors import OpcheckError
from capability.toolchains.catalog import find_toolchain
from capability.toolchains.runner import Answer
from probes import recording
from probes.probe import Probe
from probes.records import Record, RecordedAnswer, read_record, write_record
from tests.support.toolchains import RELU, UNKNOWN_OP, lend_runtimes, onnx_bytes

ORT = find_toolchain("ort-cpu")
GOOD = Probe("Relu/base", "Relu", lambda: onnx_bytes(RELU))
BAD = Probe("Frobnicate/base", "Frobnicate", lambda: onnx_bytes(UNKNOWN_OP))


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Records some probes, and gives the stored record with the number of probes that were asked."""
    lend_runtimes(tmp_path / "home", monkeypatch)

    def run(probes, only=(), **options):
        said = []
        recording.record(
            ORT, probes, recording.build(probes, only), say=said.append, folder=tmp_path, **options
        )
        return read_record(ORT.target, tmp_path), int(said[-1].split(" about ")[1].split()[0])

    return run


def test_recording_asks_only_about_what_is_new_or_changed(record):
    stored, asked = record([GOOD, BAD], only=["Relu"])
    assert (list(stored.entries), asked) == (["Relu/base"], 1)

    stored, asked = record([GOOD, BAD])
    assert asked == 1
    assert stored.entries["Relu/base"].answer.wrong_numbers is False
    assert "No Op registered for Frobnicate" in stored.entries["Frobnicate/base"].answer.message

    stored, asked = record([Probe(GOOD.id, GOOD.op, BAD.build)])
    assert asked == 1
    assert {name: entry.answer.verdict for name, entry in stored.entries.items()} == {"Relu/base": "fails"}


def test_another_version_of_the_toolchain_starts_afresh(record, tmp_path):
    stored, _ = record([GOOD, BAD])
    write_record(ORT.target, Record("ONNX Runtime 0.1", stored.entries), tmp_path)
    assert record([GOOD, BAD]) == (stored, 2)


def test_an_interrupted_recording_keeps_its_answers(record, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        record([GOOD, Probe(BAD.id, BAD.op, BAD.build, inputs=interrupt)])
    assert list(read_record(ORT.target, tmp_path).entries) == ["Relu/base"]


def test_a_record_reads_back_and_holds_each_message_once(tmp_path):
    answers = [
        Answer("runs", wrong_numbers=True, version="v 1"),
        Answer("fallback", "no such type", ("ADD", "MUL"), version="v 1"),
        Answer("fails", "no such type", version="v 1"),
        Answer("timeout", version="v 1"),
    ]
    written = Record(
        "v 1", {f"Op/{i}": RecordedAnswer("0a1b2c3d", answer) for i, answer in enumerate(answers)}
    )
    write_record("device", written, tmp_path)
    assert read_record("device", tmp_path) == written
    assert (tmp_path / "device.tsv").read_text().count("no such type") == 1


@pytest.mark.parametrize(
    "text", ["", "toolchain\tv\nOp/a\t00\tmaybe\n", "toolchain\tv\nOp/a\t00\tfails\t\t\t@1\n"]
)
def test_a_damaged_record_is_an_error(tmp_path, text):
    (tmp_path / "device.tsv").write_text(text)
    with pytest.raises(OpcheckError, match="is not a record"):
        read_record("device", tmp_path)


def answered(version, **verdicts):
    return Record(
        version, {name: RecordedAnswer("00", Answer(v, version=version)) for name, v in verdicts.items()}
    )


def test_an_earlier_release_keeps_only_its_differences_and_outlives_a_change_to_the_newer(tmp_path):
    older = answered("v 1", Same="runs", Other="fails")
    write_record("new", answered("v 2", Same="runs", Other="runs"), tmp_path)
    write_record("old", older, tmp_path, "new")
    assert (tmp_path / "old.tsv").read_text().splitlines()[1:] == ["Other\t00\tfails"]

    write_record("new", answered("v 2", Same="fails", Other="fails", Added="runs"), tmp_path)
    assert (tmp_path / "old.tsv").read_text().splitlines()[1:] == ["Added", "Same\t00\truns"]
    assert read_record("old", tmp_path) == older


def test_an_earlier_release_never_borrows_an_answer_that_came_later(tmp_path):
    write_record("new", answered("v 2", Same="runs"), tmp_path)
    write_record("old", answered("v 1", Same="runs"), tmp_path, "new")
    with (tmp_path / "new.tsv").open("a") as file:
        file.write("Added\t00\truns\n")
    with pytest.raises(OpcheckError, match="written against other answers of new"):
        read_record("old", tmp_path)
