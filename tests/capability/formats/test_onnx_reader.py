import tracemalloc

import numpy as np
import onnx
import pytest

from capability.errors import OpcheckError
from capability.graph.constant import ByteSpan
from capability.graph.reader import read_graph
from tests.support.onnx_text import graph, model, values

MATMUL = "g (float[1,512] x) => (float[1,N] y) { y = MatMul(x, w) }"


def weights(columns=512):
    array = np.ones((512, columns), np.float32)
    array[-1, -2:] = -1e9, np.inf
    return array


def weight_of(read):
    return read.nodes[0].inputs[1].constant


def test_attributes_have_their_defaults():
    (node,) = graph("g (float[2] x) => (float[2] y) { y = HardSigmoid<beta = 0.3>(x) }").nodes
    assert node.attrs == {"alpha": 0.2, "beta": 0.3}
    assert node.explicit == {"beta"}


def test_weights_stay_on_disk_and_are_scanned_in_chunks(tmp_path):
    onnx.save(model(MATMUL, w=weights(16384)), tmp_path / "m.onnx")
    tracemalloc.start()
    constant = weight_of(read_graph(tmp_path / "m.onnx"))
    extreme, peak = constant.extreme, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert isinstance(constant.stored, ByteSpan)
    assert extreme == -1e9
    assert peak < weights(16384).nbytes / 4


@pytest.mark.parametrize(
    "dtype", [onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.BFLOAT16]
)
@pytest.mark.parametrize("size", [4, 2000])
def test_typed_data_fields_are_read(dtype, size):
    proto = model("g (float[1] x) => (float[1] y) { y = Identity(w) }")
    proto.graph.initializer.append(
        onnx.helper.make_tensor("w", dtype, [size], [1.0] * (size - 1) + [2.0**20])
    )
    assert read_graph(proto).nodes[0].inputs[0].constant.extreme == 2.0**20


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "models" / "m.onnx"
    path.parent.mkdir()
    onnx.save(model(MATMUL, w=weights()), path, save_as_external_data=True, location="m.data")
    return path


def test_external_data_is_scanned(external):
    read = read_graph(external)
    assert (weight_of(read).extreme, read.problems, read.external_bytes) == (-1e9, (), weights().nbytes)


@pytest.mark.parametrize(("damage", "said"), [("unlink", "is missing"), ("truncate", "is too short")])
def test_lost_external_data_leaves_the_graph(external, damage, said):
    data = external.with_suffix(".data")
    data.unlink() if damage == "unlink" else data.write_bytes(b"1234")
    read = read_graph(external)
    assert read.outputs[0].shape == (1, 512)
    assert [(p.rule, p.message) for p in read.problems] == [
        ("missing-external-data", f"m.data {said}, so w cannot be loaded")
    ]


@pytest.mark.parametrize("route", ["parent", "absolute", "link"])
def test_external_data_outside_the_folder_is_not_read(external, route):
    outside = external.with_suffix(".data").rename(external.parent.parent / "m.data")
    external.with_name("link").symlink_to(outside)
    proto = onnx.load(external, load_external_data=False)
    location = {"parent": "../m.data", "absolute": str(outside), "link": "link"}[route]
    proto.graph.initializer[0].external_data[0].value = location
    external.write_bytes(proto.SerializeToString())
    read = read_graph(external)
    assert weight_of(read).extreme is None
    assert "outside the model's folder" in read.problems[0].message


def test_a_download_cache_of_links_is_followed(external, tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for name in ("m.onnx", "m.data"):
        (snapshot / name).symlink_to(external.with_name(name))
    assert weight_of(read_graph(snapshot / "m.onnx")).extreme == -1e9


def test_local_functions_are_inlined_with_their_attributes():
    read = graph("""
        g (float[2,3] x) => (float[2,3] y) { a = local.Act<slope = 0.5>(x)  y = local.Act(a) }
        <domain: "local", opset_import: ["": 18]> Act <slope> (i) => (o) { o = LeakyRelu<alpha: float = @slope>(i) }
    """)
    assert [(n.op, n.attrs["alpha"], n.subgraph) for n in read.nodes] == [
        ("LeakyRelu", 0.5, "local::Act"),
        ("LeakyRelu", 0.01, "local::Act"),
    ]
    assert (read.outputs[0].name, read.outputs[0].shape, read.functions) == ("y", (2, 3), ("local::Act",))
    assert read.producers[read.outputs[0]] is read.nodes[1]


def test_bodies_come_before_their_owner_and_see_outer_values():
    read = graph("""g (bool c, float[2,3] x) => (float[] y) {
        y = If(c) <then_branch = t () => (float[] a) { a = Relu(x) },
                   else_branch = e () => (float[] b) { b = Concat<axis = 0>(x, x) }> }""")
    assert [node.op for node in read.nodes] == ["Relu", "Concat", "If"]
    assert read.nodes[0].inputs[0] is read.inputs[1]
    assert (read.outputs[0].shape[0].kind, read.outputs[0].shape[1]) == ("data", 3)


def test_unsorted_nodes_are_sorted():
    read = graph("g (float[2] x) => (float[2] y) { y = Relu(a)  a = Neg(x) }")
    assert [(node.op, node.index) for node in read.nodes] == [("Neg", 1), ("Relu", 0)]
    assert read.problems == ()


@pytest.mark.parametrize(
    ("body", "opset", "said"),
    [
        (
            "y, z = Split<num_outputs = 2>(x)",
            17,
            "Split is not valid at opset 17: Unrecognized attribute: num_outputs",
        ),
        ("y = Gelu(x)", 17, "Gelu does not exist at opset 17"),
        ("y = Add(x, nowhere)", 18, "Add reads 'nowhere', which nothing makes"),
        ("z = Relu(x)", 18, "nothing makes the output 'y'"),
        ("y = Relu(x)  y = Neg(x)", 18, "Neg makes 'y', which is already made"),
        ("i = Cast<to = 7>(x)  y = Add(x, i)", 18, "Add is not valid"),
        ("c = Concat<axis = 0>(x, x)  y = Add(x, c)", 18, "Add is not valid"),
    ],
)
def test_invalid_models(body, opset, said):
    (problem,) = graph(f"g (float[2] x) => (float[] y) {{ {body} }}", opset).problems
    assert problem.rule == "invalid-model"
    assert problem.message.startswith(said)


def test_an_attribute_of_the_wrong_type_is_reported_and_left_out():
    proto = model('g (float[n,2] x) => (float[] y) { y = Einsum<equation="ij->ji">(x) }')
    proto.graph.node[0].attribute[0].CopyFrom(onnx.helper.make_attribute("equation", 1.0))
    read = read_graph(proto)
    assert [problem.rule for problem in read.problems] == ["invalid-model"] and not read.nodes[0].attrs


def test_an_opset_newer_than_onnx_knows_is_not_called_invalid():
    assert graph("g (float[2] x) => (float[2] y) { y = Relu<new = 1>(x) }", 999).problems == ()


def test_a_cycle_is_refused():
    with pytest.raises(OpcheckError, match=r"cycle through the .* node that makes"):
        graph("g (float[2] x) => (float[2] y) { y = Add(x, a)  a = Relu(y) }")


def test_recursive_and_exploding_functions_are_refused():
    def function(name, body):
        return f'<domain: "local", opset_import: ["": 18, "local": 1]> {name} (i) => (o) {{ {body} }}'

    main = "g (float[2] x) => (float[2] y) { y = local.F0(x) }"
    with pytest.raises(OpcheckError, match="call themselves"):
        graph(main + function("F0", "o = local.F0(i)"))
    doubling = [function(f"F{n}", f"a = local.F{n + 1}(i)  o = local.F{n + 1}(a)") for n in range(30)]
    with pytest.raises(OpcheckError, match="more than 2,000,000 nodes"):
        graph(main + "".join(doubling) + function("F30", "o = Relu(i)"))


def test_folding_does_not_compute_large_constants():
    read = graph("g () => (float[] y) { y = ConstantOfShape(s) }", s=[100_000, 100_000])
    assert (values(read)["y"].shape, values(read)["y"].constant) == ((100_000, 100_000), None)


def long_chain(length):
    nodes = [onnx.helper.make_node("Add", [f"v{at}", f"w{at}"], [f"v{at + 1}"]) for at in range(length)]
    weights = [onnx.numpy_helper.from_array(np.full(4, at, np.float32), f"w{at}") for at in range(length)]
    ends = ([onnx.helper.make_tensor_value_info(f"v{at}", 1, [4])] for at in (0, length))
    return onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", *ends, weights))


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_graph_of_several_batches_is_read_whole_and_in_running_order(is_reversed):
    proto = long_chain(2500)
    if is_reversed:
        proto.graph.node.reverse()
    read = read_graph(proto)
    assert not read.problems
    assert [node.inputs[1].array[0] for node in read.nodes] == list(range(2500))
    assert [read.position(node) for node in read.nodes] == list(range(2500))
    assert read.nodes[0].index == (2499 if is_reversed else 0)


def test_a_graph_that_is_written_in_two_pieces_keeps_its_order():
    first, second = long_chain(1500), onnx.ModelProto()
    second.graph.node.extend(first.graph.node[-3:])
    del first.graph.node[-3:]
    read = read_graph(first.SerializeToString() + second.SerializeToString())
    assert [node.index for node in read.nodes] == list(range(1500)) and not read.problems


def test_each_of_two_equal_damaged_constants_is_named():
    proto = long_chain(1)
    short = onnx.TensorProto(data_type=1, dims=[4], raw_data=b"1234")
    proto.graph.node.extend(onnx.helper.make_node("Constant", [], [name], name, value=short) for name in "ab")
    (problem,) = read_graph(proto).problems
    assert problem.message == "the data of a, b does not fit its shape"


@pytest.mark.parametrize(
    "call", ["Pad(x, f)", "Tile(x, f)", "Expand(x, f)", "Reshape(x, f)", "Slice(x, f, f)", "Split(x, f)"]
)
def test_floats_in_place_of_sizes_make_a_model_invalid(call):
    (problem,) = graph(f"g (float[N] x) => (float[] y) {{ y = {call} }}", f=np.ones(2, np.float32)).problems
    assert problem.rule == "invalid-model"


def test_damage_inside_a_whole_file_is_not_called_a_cut():
    content = long_chain(1).SerializeToString()
    at = content.index(b"\n\x02v0\n\x02w0") - 1
    with pytest.raises(OpcheckError, match="damaged"):
        read_graph(content[:at] + b"\x7f" + content[at + 1 :])
