"""Runs a float32 model as an fp16 device would, by rounding what each node reads to fp16."""

from __future__ import annotations

import copy
from collections.abc import Collection
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

from capability.fixes.backends import rounded_path
from capability.formats.tflite.fixes import file


def rounded_copy(path: Path, exact: Collection[str]) -> Path:
    rounded = rounded_path(path, exact)
    contents = file.load(path)
    model, cast = contents.model, schema.BuiltinOperator.CAST
    model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=cast, builtinCode=cast, version=1))
    for subgraph in model.subgraphs:
        tensors, ordered = subgraph.tensors, []
        stand_ins: dict[int, int] = {}
        for operator in subgraph.operators or ():
            names = [(tensors[index].name or b"").decode(errors="replace") for index in operator.outputs[:1]]
            for index in map(int, operator.inputs if set(names).isdisjoint(exact) else ()):
                tensor = tensors[index]
                if index < 0 or index in stand_ins or tensor.type != schema.TensorType.FLOAT32:
                    continue
                if tensor.isVariable or tensor.sparsity:
                    continue
                stand_ins[index] = index
                for dtype in (schema.TensorType.FLOAT16, schema.TensorType.FLOAT32):
                    tensors.append(copy.copy(tensor))
                    tensors[-1].type, tensors[-1].buffer, tensors[-1].name = dtype, 0, b""
                    code, source = len(model.operatorCodes) - 1, stand_ins[index]
                    stand_ins[index] = len(tensors) - 1
                    ordered.append(
                        schema.OperatorT(opcodeIndex=code, inputs=[source], outputs=[len(tensors) - 1])
                    )
            if set(names).isdisjoint(exact):
                operator.inputs = [stand_ins.get(int(index), index) for index in operator.inputs]
            ordered.append(operator)
        subgraph.operators = ordered
    file.save(contents, rounded)
    return rounded
