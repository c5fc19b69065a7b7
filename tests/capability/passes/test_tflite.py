from capability.graph.reader import read_graph
from capability.passes import Views
from tests.support.tflite_models import probe_model


def after(probe, *passes):
    return Views(read_graph(probe_model(probe))).after(passes)


def ops(view):
    return [node.op for node in view.nodes]


def test_fp16_weights_become_constants_of_the_original_node():
    view = after("CONV_2D/fp16-weights", "unpack-fp16-weights")
    (conv,) = view.nodes
    assert [view.is_constant(value) for value in conv.inputs] == [False, True, True]
    assert conv.originals == (view.graph.nodes[-1],)


def test_only_stored_weights_of_the_named_type_are_unpacked():
    assert ops(after("DEQUANTIZE/float16", "unpack-fp16-weights")) == ["DEQUANTIZE"]
    assert ops(after("DEQUANTIZE/dynamic-range,user=ADD", "unpack-fp16-weights")) == ["DEQUANTIZE", "ADD"]
    assert ops(after("DEQUANTIZE/dynamic-range,user=ADD", "unpack-int8-weights")) == ["ADD"]


def test_a_quantized_reshape_needs_no_arithmetic_on_the_batch():
    passes = "trust-stated-reshapes", "prune"
    assert ops(after("SHAPE/int8,batch=-1", *passes)) == ["ADD", "RESHAPE", "ADD"]
    assert "SHAPE" in ops(after("SHAPE/float32,batch=-1", *passes))


def test_a_reshape_to_other_dynamic_sizes_keeps_its_input():
    (reshape,) = after("RESHAPE/int8,size=runtime", "trust-stated-reshapes").nodes
    assert len(reshape.inputs) == 2


def test_only_a_quantized_convolution_absorbs_its_space_to_batch():
    name = "fuse-dilated-convolutions"
    assert ops(after("SPACE_TO_BATCH_ND/int8,inside=CONV_2D", name)) == ["CONV_2D"]
    assert len(after("SPACE_TO_BATCH_ND/float32,inside=CONV_2D", name).nodes) == 3
    assert ops(after("SPACE_TO_BATCH_ND/int8", name)) == ["SPACE_TO_BATCH_ND"]
