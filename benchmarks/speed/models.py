"""The models of the speed benchmark. Large ones are written piece by piece and never held in memory."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from capability.graph.protobuf import wire

WIDTH = 4096
LAYER_BYTES = WIDTH * WIDTH * 4
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def published(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def _model(nodes: list[onnx.NodeProto], shape: list[int], weights: list[TensorProto]) -> onnx.ModelProto:
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name in ("v0", nodes[-1].output[0])
    ]
    graph = helper.make_graph(nodes, "benchmark", *ends, weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def _layer() -> bytes:
    return np.random.default_rng(0).standard_normal(WIDTH * WIDTH, np.float32).tobytes()


def _products(layers: int) -> list[onnx.NodeProto]:
    return [helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"v{i + 1}"]) for i in range(layers)]


def _weight(index: int) -> TensorProto:
    return TensorProto(name=f"w{index}", data_type=TensorProto.FLOAT, dims=[WIDTH, WIDTH])


def weights_inside(path: Path, layers: int = 15) -> None:
    data = _layer()
    with path.open("wb") as file:
        file.write(_model(_products(layers), [1, WIDTH], []).SerializeToString())
        for index in range(layers):
            # Protobuf merges a repeated message field, so each weight can come in a `graph` of its own.
            tensor = _weight(index).SerializeToString() + wire.encode_field(9, data)
            file.write(wire.encode_field(7, wire.encode_field(5, tensor)))


def weights_outside(path: Path, layers: int = 150) -> None:
    data, weights = _layer(), []
    with path.with_suffix(".data").open("wb") as file:
        for index in range(layers):
            weight = _weight(index)
            weight.data_location = TensorProto.EXTERNAL
            for key, value in (
                ("location", Path(file.name).name),
                ("offset", file.tell()),
                ("length", LAYER_BYTES),
            ):
                weight.external_data.add(key=key, value=str(value))
            weights.append(weight)
            file.write(data)
    path.write_bytes(_model(_products(layers), [1, WIDTH], weights).SerializeToString())


def large_tflite(path: Path, layers: int = 15) -> None:
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    def filled(record: object, **fields: object) -> object:
        vars(record).update(fields)
        return record

    def tensor(name: str, shape: list[int], buffer: int) -> object:
        return filled(schema.TensorT(), name=name, shape=shape, buffer=buffer)

    tensors = [tensor(f"v{i}", [1, WIDTH], 0) for i in range(layers + 1)]
    tensors += [tensor(f"w{i}", [WIDTH, WIDTH], i + 1) for i in range(layers)]
    operators = [
        filled(
            schema.OperatorT(),
            inputs=[i, layers + 1 + i, -1],
            outputs=[i + 1],
            builtinOptionsType=schema.BuiltinOptions.FullyConnectedOptions,
            builtinOptions=schema.FullyConnectedOptionsT(),
        )
        for i in range(layers)
    ]
    code, data = schema.BuiltinOperator.FULLY_CONNECTED, np.frombuffer(_layer(), np.uint8)
    model = filled(
        schema.ModelT(),
        version=3,
        operatorCodes=[filled(schema.OperatorCodeT(), builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[
            filled(schema.SubGraphT(), tensors=tensors, operators=operators, inputs=[0], outputs=[layers])
        ],
        buffers=[schema.BufferT(), *(filled(schema.BufferT(), data=data) for _ in range(layers))],
    )
    builder = flatbuffers.Builder(layers * LAYER_BYTES + (1 << 20))
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())


def many_nodes(count: int) -> Callable[[Path], None]:
    """Blocks of five operators, of which some targets refuse one, each with a weight of its own."""

    def write(path: Path) -> None:
        nodes, weights = [], []
        for i in range(count):
            op = ("Add", "Relu", "Mul", "Erf", "Softsign")[i % 5]
            inputs = [f"v{i}", f"w{i}"] if op in ("Add", "Mul") else [f"v{i}"]
            nodes.append(helper.make_node(op, inputs, [f"v{i + 1}"], f"/block{i // 5}/{op}"))
            weights += [
                onnx.numpy_helper.from_array(np.full(16, i / count, np.float32), name) for name in inputs[1:]
            ]
        path.write_bytes(_model(nodes, [1, 16], weights).SerializeToString())

    return write
