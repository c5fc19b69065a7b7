"""Writes the files in this folder with BVLC Caffe 1.0. Run it here, with a Python that has pycaffe."""

import json
import subprocess
from pathlib import Path

import caffe
from caffe import layers
from caffe.proto import caffe_pb2

FILLER = {"weight_filler": {"type": "xavier"}}
MAX, AVE = caffe.params.Pooling.MAX, caffe.params.Pooling.AVE


def classifier():
    """Every layer that Arm NN takes."""
    n = caffe.NetSpec()
    n.data = layers.Input(shape={"dim": [1, 3, 15, 15]})
    n.conv = layers.Convolution(n.data, num_output=8, kernel_size=3, stride=2, pad=1, **FILLER)
    n.norm = layers.BatchNorm(n.conv, in_place=True)
    n.scale = layers.Scale(n.norm, bias_term=True, in_place=True)
    n.relu = layers.ReLU(n.scale, in_place=True)
    n.grouped = layers.Convolution(n.relu, num_output=8, kernel_size=1, group=2, **FILLER)
    n.depthwise = layers.Convolution(n.relu, num_output=8, kernel_size=3, pad=1, group=8, **FILLER)
    n.sum = layers.Eltwise(n.grouped, n.depthwise)
    n.lrn = layers.LRN(n.sum, local_size=3, alpha=1e-4, beta=0.75)
    n.joined = layers.Concat(n.sum, n.lrn)
    n.pool = layers.Pooling(n.joined, pool=MAX, kernel_size=3, stride=2)
    n.mean = layers.Pooling(n.pool, pool=AVE, global_pooling=True)
    n.drop = layers.Dropout(n.mean, in_place=True)
    n.scores = layers.InnerProduct(n.drop, num_output=5, **FILLER)
    n.prob = layers.Softmax(n.scores)
    return n


def segmenter():
    """The other layers whose shapes are worked out."""
    n = caffe.NetSpec()
    n.data = layers.Input(shape={"dim": [2, 4, 11, 14]})
    n.dilated = layers.Convolution(n.data, num_output=6, kernel_size=3, dilation=2, **FILLER)
    n.wide = layers.Convolution(n.dilated, num_output=6, kernel_h=1, kernel_w=3, stride_h=1, stride_w=2)
    n.padded = layers.Pooling(n.wide, pool=MAX, kernel_size=2, stride=2, pad=1)
    n.up = layers.Deconvolution(n.padded, convolution_param={"num_output": 6, "kernel_size": 4, "stride": 2})
    n.left, n.right = layers.Slice(n.up, slice_point=[2], ntop=2)
    n.rows = layers.Reshape(n.left, shape={"dim": [0, -1, 4]})
    n.flat = layers.Flatten(n.right)
    n.gate = layers.Sigmoid(n.flat)
    return n


def training():
    n = caffe.NetSpec()
    shapes = [{"dim": [2, 3]}, {"dim": [2]}]
    n.data, n.label = layers.DummyData(shape=shapes, ntop=2, include={"phase": caffe.TRAIN})
    n.scores = layers.InnerProduct(n.data, num_output=2, **FILLER)
    n.loss = layers.SoftmaxWithLoss(n.scores, n.label)
    return n


def deprecated():
    net = caffe_pb2.NetParameter(name="deprecated", input=["data"], input_dim=[1, 3, 8, 8])
    kinds = caffe_pb2.V1LayerParameter
    conv = net.layers.add(name="conv", type=kinds.CONVOLUTION, bottom=["data"], top=["conv"])
    conv.convolution_param.num_output = 2
    conv.convolution_param.kernel_size.append(3)
    net.layers.add(name="relu", type=kinds.RELU, bottom=["conv"], top=["conv"])
    return net


def main():
    caffe.set_random_seed(0)
    shapes = {}
    for make, phase in ((classifier, caffe.TEST), (segmenter, caffe.TEST), (training, caffe.TRAIN)):
        name = make.__name__
        Path(f"{name}.prototxt").write_text(str(make().to_proto()))
        net = caffe.Net(f"{name}.prototxt", phase)
        net.save(f"{name}.caffemodel")
        shapes[name] = {blob: list(net.blobs[blob].shape) for blob in net.blobs}
        if make is classifier:
            shapes["first weights"] = net.params["conv"][0].data.ravel()[:4].tolist()
    Path("expected.json").write_text(json.dumps(shapes) + "\n")
    Path("deprecated.prototxt").write_text(str(deprecated()))
    Path("deprecated.caffemodel").write_bytes(deprecated().SerializeToString())
    subprocess.run(["upgrade_net_proto_text", "deprecated.prototxt", "upgraded.prototxt"], check=True)


if __name__ == "__main__":
    main()
