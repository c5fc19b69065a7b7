"""The extension in a real IPython kernel, with real torch and TensorFlow."""

import html
import re
import threading
from dataclasses import dataclass

import pytest
from jupyter_client.manager import start_new_kernel

from tests.support.jupyterlab import PATIENCE
from tests.support.onnx_text import model

pytestmark = pytest.mark.slow

NET = """

class Net(torch.nn.Module):
    def forward(self, x):
        y = x.sigmoid()
        y[:, 0:2] = y[:, 0:2] * 2
        return y

net, example = Net().eval(), (torch.rand(1, 4),)"""
SINE = model("g (float[2] x) => (float[2] y) { y = Sin(x) }", 13).SerializeToString()
KERAS = """import keras, tensorflow as tf
decoder = keras.Sequential([keras.Input((8, 8, 4), batch_size=1), keras.layers.Conv2DTranspose(4, 3, activation="relu", bias_initializer="ones", name="up")])"""


@dataclass
class Output:
    status: str
    messages: list

    def _bundles(self):
        return [
            message["content"]["data"]
            for message in self.messages
            if message["msg_type"] in ("display_data", "execute_result")
        ]

    @property
    def panels(self):
        return sum("application/vnd.jupyter.widget-view+json" in bundle for bundle in self._bundles())

    @property
    def html(self):
        return "".join(bundle.get("text/html", "") for bundle in self._bundles())

    @property
    def text(self):
        streams = "".join(
            message["content"]["text"] for message in self.messages if message["msg_type"] == "stream"
        )
        return streams + html.unescape(re.sub(r"<[^>]*>", "", self.html))


class Kernel:
    def __init__(self, client, folder):
        self.client, self.folder = client, folder

    def run(self, code, status="ok"):
        messages = []
        reply = self.client.execute_interactive(
            code, output_hook=messages.append, timeout=PATIENCE, stop_on_error=False
        )["content"]
        self.count = reply["execution_count"]
        output = Output(reply["status"], messages)
        assert output.status == status, (reply.get("evalue"), output.text)
        return output


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    manager, client = start_new_kernel(cwd=folder, startup_timeout=PATIENCE)
    running = Kernel(client, folder)
    # torch comes before the extension, and TensorFlow after it.
    running.run(
        "import inspect, io, shutil, sys, torch, onnx\nfrom pathlib import Path\nfrom torch.onnx import export"
    )
    running.run(
        "from torch.onnx._internal.exporter import _compat\noriginal = _compat.export_compat\n%load_ext opcheck"
    )
    running.run("assert 'tensorflow' not in sys.modules")
    running.run(NET)
    running.net_cell = running.count
    (folder.parent / "sine.bin").write_bytes(SINE)
    running.run("sine = Path('../sine.bin').read_bytes()")
    yield running
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_a_panel_follows_an_export_and_blames_the_cells_line(kernel):
    output = kernel.run("program = export(net, example, 'net.onnx', verbose=False)")
    assert output.panels == 1
    assert f"In[{kernel.net_cell}], line 6y[:, 0:2] = y[:, 0:2] * 2" in output.text
    assert kernel.run("1 + 1").panels == 0


@pytest.mark.parametrize(
    "code",
    [
        "torch.onnx.export(net, example, 'legacy.bin', dynamo=False)",
        "torch.onnx.export(net, example, io.BytesIO(), dynamo=False)",
        "torch.onnx.export(net, example, verbose=False).save('saved.onnx')",
        "torch.onnx.export(net, example, 'twice.onnx', dynamo=False); onnx.save(onnx.load('twice.onnx'), 'twice.onnx')",
        "onnx.save(onnx.load_from_string(sine), Path.cwd().parent / ('else' + 'where.onnx'))",
        "onnx.save(torch.onnx.export(net, example, verbose=False).model_proto, 'by-proto.onnx')",
        "b = io.BytesIO(); export(net, example, b, dynamo=False); onnx.save(onnx.load_from_string(b.getvalue()), 'by-buffer.onnx')",
        "export(net, example, 'draft.tmp.onnx', dynamo=False); Path('draft.tmp.onnx').rename('draft.onnx');",
        "import onnxruntime as o; s = o.SessionOptions(); s.optimized_model_filepath = 'optimized.onnx'; o.InferenceSession(sine, s);",
        "!mkdir -p out/deep && cp ../sine.bin out/deep/copied.onnx",
    ],
)
def test_each_route_gives_one_panel(kernel, code):
    assert kernel.run(code).panels == 1


def test_an_export_that_is_copied_into_place_gets_one_panel(kernel):
    output = kernel.run("""import tempfile
staging = tempfile.TemporaryDirectory()
torch.onnx.export(net, example, Path(staging.name, "model.onnx"), dynamo=False)
shutil.copyfile(Path(staging.name, "model.onnx"), "final.onnx");""")
    assert output.panels == 1
    assert "final.onnx" in output.text


def test_a_program_that_is_saved_later_keeps_its_one_panel(kernel):
    assert kernel.run("kept = torch.onnx.export(net, example, verbose=False)").panels == 1
    later = kernel.run("kept.save('later.onnx')")
    assert later.panels == 0
    assert any(
        message["msg_type"] == "update_display_data" and "later.onnx" in str(message["content"])
        for message in later.messages
    )


@pytest.mark.parametrize(
    "code",
    [
        "flat = tf.lite.TFLiteConverter.from_keras_model(decoder).convert()",
        "decoder.export('saved', verbose=False); Path('a.tflite').write_bytes(tf.lite.TFLiteConverter.from_saved_model('saved').convert());",
        "f = tf.function(decoder).get_concrete_function(tf.TensorSpec((1, 8, 8, 4))); tf.lite.TFLiteConverter.from_concrete_functions([f], decoder).convert();",
        "decoder.export('b.tflite', format='litert')",
        "with tf.io.gfile.GFile('c.tflite', 'wb') as f: f.write(tf.lite.TFLiteConverter.from_keras_model(decoder).convert())",
    ],
)
def test_each_tflite_route_gives_one_panel_that_names_the_layer(kernel, code):
    kernel.run(KERAS)
    output = kernel.run(code)
    assert output.panels == 1
    assert re.search(
        r"TRANSPOSE_CONV [^✗]*?\(1 node\).{0,99}?In\[\d+\], line \d+.{0,200}?layer up", output.text
    )


def test_a_loop_gives_one_panel(kernel):
    output = kernel.run("for i in range(100):\n    Path(f'loop{i}.onnx').write_bytes(sine)")
    assert output.panels == 1
    assert "100 models" in output.text
    assert "loop99.onnx" in output.text


def test_a_re_export_shows_what_changed(kernel):
    kernel.run("export(net, example, 'again.onnx', dynamo=False)")
    text = kernel.run("export(torch.nn.ReLU(), example, 'again.onnx', dynamo=False)").text
    assert "was: fails" in text
    assert re.search(r"Since the last export: .*better on .*; no more .*; \d+ → 1 nodes", text)
    worse = kernel.run("export(net, example, 'again.onnx', dynamo=False)").text
    assert "↓ was: runs" in worse and re.search("worse on .*; now .*; 1 → ", worse)


def test_only_exports_of_one_model_are_compared(kernel):
    to_memory = "export({}, example, io.BytesIO(), dynamo=False)"
    kernel.run(to_memory.format("net"))
    assert "Since the last" not in kernel.run(to_memory.format("torch.nn.Tanh()")).text
    assert "Since the last" not in kernel.run(to_memory.format("torch.nn.Tanh()")).text
    assert "the same findings" in kernel.run("net = Net().eval()\n" + to_memory.format("net")).text


def test_an_earlier_panel_says_that_its_file_was_written_again(kernel):
    kernel.run("export(net, example, 'rewritten.onnx', dynamo=False)")
    messages = kernel.run("export(torch.nn.Tanh(), example, 'rewritten.onnx', dynamo=False)").messages
    updates = [str(each["content"]) for each in messages if each["msg_type"] == "update_display_data"]
    assert len([each for each in updates if "Out of date" in each and "rewritten.onnx" in each]) == 1


@pytest.mark.parametrize("waiting", ["time.sleep(1.5)", "!sleep 1.5"])
def test_another_notebooks_file_gets_no_panel(kernel, waiting):
    kernel.run("import time")
    other = threading.Timer(0.5, (kernel.folder / "foreign.onnx").write_bytes, [SINE])
    other.start()
    output = kernel.run(waiting)
    other.join()
    assert output.panels == 0


def test_a_copy_or_a_move_of_a_shown_file_gets_no_second_panel(kernel):
    kernel.run("export(net, example, 'first.onnx', dynamo=False)")
    assert kernel.run("shutil.copy('first.onnx', 'second.onnx');").panels == 0
    assert kernel.run("Path('first.onnx').rename('third.onnx');").panels == 0


def test_the_bare_magic_takes_the_latest_export_and_leaves_the_others_their_panels(kernel):
    output = kernel.run("""export(net, example, 'older.onnx', dynamo=False)
export(torch.nn.Tanh(), example, io.BytesIO(), dynamo=False)
r = %opcheck -t ort
assert (r.path, r.model.nodes) == (None, 1)""")
    assert output.panels == 2 and "older.onnx" in output.text
    kernel.run("%opcheck off\nexport(net, example, 'unseen.onnx', dynamo=False)")
    assert "not watched" in kernel.run("%opcheck", "error").text
    assert "no export has been seen" in kernel.run("%opcheck on\n%opcheck", "error").text


@pytest.mark.parametrize("dynamo", [True, False])
def test_sizes_come_from_the_example_input(kernel, dynamo):
    kernel.run(f"""axes = {{'x': {{2: 'height', 3: 'width'}}}}
export(torch.nn.Conv2d(3, 4, 3).eval(), (torch.rand(1, 3, 64, 48),), 'sized.onnx', dynamo={dynamo}, input_names=['x'], dynamic_axes=axes, verbose=False)
r = %opcheck -t ncs2
assert r.findings[0].fixes[0].dims == {{'height': 64, 'width': 48}}, r""")


def test_a_preview_and_a_fixed_file_keep_recorded_lines(kernel):
    kernel.run("export(net, example, 'traced.onnx', dynamo=False)")
    kernel.run("""r = %opcheck traced.onnx -t ncs2 --opset 16
assert r.model.opset == 16 and r.findings[0].location.line == 6, r
%opcheck fix traced.onnx --opset 16 -o traced16.onnx
r = %opcheck traced16.onnx -t ncs2
assert r.findings[0].location.line == 6, r""")


def test_a_model_from_another_kernel_shows_no_temporary_path(kernel):
    output = kernel.run("""foreign = onnx.load_from_string(sine)
foreign.graph.node[0].op_type = 'Det'
foreign.graph.node[0].doc_string = '  File "/tmp/ipykernel_1/99.py", line 3, in forward\\n    y = x.det()'
%opcheck foreign -t ncs2""")
    assert "a notebook's cell, line 3" in output.text and "ipykernel" not in output.text


@pytest.mark.parametrize(
    ("code", "said"),
    [
        (
            "class Branch(torch.nn.Module):\n    def forward(self, x):\n        return x if x.sum() > 0 else -x\nexport(Branch().eval(), example, verbose=False)",
            "torch.where",
        ),
        (
            "class Round(torch.nn.Module):\n    def forward(self, x):\n        return x.round()\nexport(Round(), example, 'r.onnx', dynamo=False, opset_version=9)",
            "Pass opset_version=11",
        ),
        (
            "class Fft(torch.nn.Module):\n    def forward(self, x):\n        return torch.fft.rfft(x).real\nexport(Fft(), example, 'r.onnx', dynamo=False)",
            "no translation for aten::fft_rfft",
        ),
        (
            "class Digamma(torch.nn.Module):\n    def forward(self, x):\n        return x.digamma()\nexport(Digamma().eval(), example, verbose=False)",
            "no translation for",
        ),
        (
            KERAS
            + "\ng = tf.function(lambda x: tf.raw_ops.Digamma(x=x)).get_concrete_function(tf.TensorSpec([2]))\ntf.lite.TFLiteConverter.from_concrete_functions([g], decoder).convert()",
            "no kernel for Digamma",
        ),
        (
            KERAS
            + "\ng = tf.function(lambda x: tf.math.erf(x)).get_concrete_function(tf.TensorSpec([2]))\ntf.lite.TFLiteConverter.from_concrete_functions([g], tf.Module()).convert()",
            "no builtin for Erf",
        ),
        (
            KERAS
            + "\ntf.lite.TFLiteConverter.from_keras_model(keras.Sequential([keras.Input((3, 2)), keras.layers.LSTM(2)])).convert()",
            "fixed batch size",
        ),
        (
            KERAS
            + "\nc = tf.lite.TFLiteConverter.from_keras_model(decoder); c.inference_input_type = tf.int8; c.convert()",
            "fully quantized",
        ),
        (
            KERAS
            + "\nc = tf.lite.TFLiteConverter.from_keras_model(decoder); c.optimizations = [tf.lite.Optimize.DEFAULT]; c.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]; c.convert()",
            "generator of sample inputs",
        ),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_a_failed_export_is_explained(kernel, code, said):
    assert said in kernel.run(code, "error").text


@pytest.mark.parametrize("dynamo", [True, False])
@pytest.mark.parametrize(
    ("line", "inputs", "said"),
    [
        ("y = y.digamma()", "example", "no translation"),
        ("y = y @ torch.ones(5, 2)", "example", "shape of the example input"),
        ("y = torch.nn.functional.embedding(y, torch.ones(4, 2))", "example", "dtype or the device"),
    ],
)
def test_a_failed_export_is_blamed_on_the_users_line_under_the_exception(kernel, line, inputs, said, dynamo):
    code = f"class Odd(torch.nn.Module):\n    def forward(self, x):\n        y = x + 1\n        {line}\n        return y\nexport(Odd().eval(), {inputs}, 'odd.onnx', dynamo={dynamo}, verbose=False)"
    output = kernel.run(code, "error")
    assert said in output.text and f"In[{kernel.count}], line 4{line}" in output.text
    kinds = [each["msg_type"] for each in output.messages]
    assert kinds.index("error") < kinds.index("display_data")


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("export(net, example * 2, verbose=False)", "arguments of forward"),
        ("export(net, (example[0].numpy(),), verbose=False)", "tuple of torch tensors"),
        ("export(net.state_dict(), example, verbose=False)", "state_dict"),
        (
            "from unittest import mock\nwith mock.patch.dict(sys.modules, onnx=None):\n    export(net, example, 'odd.onnx', dynamo=False)",
            "needs the package onnx",
        ),
    ],
)
def test_a_wrong_call_is_blamed_on_the_call(kernel, code, said):
    text = kernel.run(code, "error").text
    assert said in text and f"In[{kernel.count}], line {code.count(chr(10)) + 1}" in text


def test_a_file_that_is_no_model_does_not_break_the_cell(kernel):
    output = kernel.run("Path('junk.onnx').write_text('junk');")
    assert (output.panels, output.text.split(":")[:3]) == (0, ["opcheck", " junk.onnx", " not a model"])


@pytest.mark.parametrize(
    "argument",
    [
        '"my model.onnx"',
        "$path",
        "{path}",
        "path",
        "sine",
        "~/'my model.onnx'",
        "'$folder/my model.onnx'",
        "check path",
        "",
    ],
)
def test_the_magic_takes_a_path_a_variable_or_nothing(kernel, argument):
    kernel.run(
        "import os; folder = os.environ['HOME'] = os.getcwd(); path = Path('my model.onnx'); path.write_bytes(sine)"
    )
    output = kernel.run(
        f"r = %opcheck {argument} -t ort  # the user's comment\nassert (r.model.nodes, r.targets[0].verdict) == (1, 'runs')"
    )
    assert output.panels == 1


def test_the_magic_sees_a_functions_variables(kernel):
    kernel.run("""path = 'none.onnx'
def look(path, name):
    first = %opcheck $path -t ort
    second = %opcheck {name}.onnx -t ort
    return first.path, second.path
Path('local.onnx').write_bytes(sine)
assert look('local.onnx', 'local') == ('local.onnx', 'local.onnx')""")


def test_the_magic_shows_its_report_once(kernel):
    assert [message["msg_type"] for message in kernel.run("%opcheck sine").messages].count(
        "execute_result"
    ) == 0


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("none.onnx", "no such file"),
        ("sine -t nsc2", "did you mean ncs2"),
        ("net", "export it first"),
        ("--what", "%opcheck?"),
        ("targets", "!opcheck targets"),
        ("diff a b", "!opcheck diff a b"),
        ("$nothing", "no variable is called nothing"),
        ("sine --dim batch=2", "no dynamic dimension is called batch"),
        ("fix sine --dim batch=2", "no dynamic dimension is called batch"),
    ],
)
def test_a_wrong_argument_gets_one_line(kernel, line, said):
    output = kernel.run(f"%opcheck {line}", "error")
    assert said in output.text
    assert len(output.text.strip().splitlines()) == 1


def test_fix_and_explain(kernel):
    kernel.run("export(net, example, 'broken.onnx', dynamo=False)")
    fixed = kernel.run("result = %opcheck fix -t ncs2\nassert result.ok")
    assert "broken.fixed.onnx" in fixed.text and not fixed.panels
    assert "65504" in kernel.run("%opcheck explain fp16-overflow").text


def test_a_fixed_model_still_blames_the_cells_line(kernel):
    kernel.run("torch.onnx.export(net, example, 'shipped.onnx', verbose=False)")
    kernel.run("from opcheck import fix; fix('shipped.onnx', opset=17, output='shipped.17.onnx')")
    assert b"y[:, 0:2]" not in (kernel.folder / "shipped.17.onnx").read_bytes()
    text = kernel.run("%opcheck shipped.17.onnx -t ncs2").text
    assert re.search(r"In\[\d+\], line 6", text) and "y[:, 0:2] = y[:, 0:2] * 2" in text


def test_the_cell_magic_lints_runs_and_checks(kernel):
    output = kernel.run(
        "%%opcheck -t ncs2\nran = True\ntorch.onnx.export(net, example, 'cell.onnx', dynamo=False, input_names=['x'], dynamic_axes={'input': {0: 'b'}})"
    )
    assert output.panels == 1
    assert f"In[{kernel.count}], line 3" in output.text
    kernel.run("assert ran")
    kernel.run("%%opcheck\n1 / 0", "error")
    awaiting = kernel.run(
        f"%%opcheck -t ncs2\nimport asyncio; await asyncio.sleep(0)\n{NET.strip()}\nexport(net, example, 'cell.onnx', dynamo=False)"
    )
    assert awaiting.panels == 1 and f"In[{kernel.count}], line 6y[:, 0:2]" in awaiting.text
    assert kernel.run("%%opcheck\n%%time\nexport(net, example, 'cell.onnx', dynamo=False)").panels == 1
    kernel.run(NET)
    kernel.net_cell = kernel.count


def test_help_and_completion(kernel):
    assert "%opcheck fix" in kernel.client.inspect("%opcheck", reply=True)["content"]["data"]["text/plain"]
    line = "%opcheck m.onnx -t openvino-my"
    reply = kernel.client.complete(line, reply=True)["content"]
    assert "%opcheck m.onnx -t openvino-myriad" in [
        line[: reply["cursor_start"]] + match for match in reply["matches"]
    ]


def test_names_are_escaped_and_a_large_graph_gives_a_small_panel(kernel):
    output = kernel.run("""h = onnx.helper

nodes = [h.make_node('Softsign' if i % 2 else 'Relu', [f'v{i}'], [f'v{i + 1}'], '<img src=x>') for i in range(10_000)]
ends = [[h.make_tensor_value_info(name, 1, ['<img src=y>'])] for name in ('v0', 'v10000')]
onnx.save(h.make_model(h.make_graph(nodes, 'g', *ends), ir_version=8, opset_imports=[h.make_opsetid('', 13)]), 'big.onnx')""")
    assert "<img" not in output.html
    assert "<img src=x>" in output.text
    assert len(output.html) < 500_000


def test_hooks_keep_signatures_and_come_off(kernel):
    kernel.run(
        "assert _compat.export_compat is not original\nassert inspect.signature(_compat.export_compat) == inspect.signature(original)"
    )
    for off, on in (("%opcheck off", "%opcheck on"), ("%unload_ext opcheck", "%load_ext opcheck")):
        kernel.run(f"{off}\nassert _compat.export_compat is original")
        assert kernel.run("export(net, example, 'quiet.onnx', dynamo=False)").panels == 0
        assert kernel.run(on).panels == 0
        assert kernel.run("export(net, example, 'loud.onnx', dynamo=False)").panels == 1
