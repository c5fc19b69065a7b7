"""The same node, stating the attributes that it left to their defaults. Some toolchains fill none in."""

from __future__ import annotations

from typing import Any

from capability.formats.onnx.fixes.builder import Builder, Built, rank_of, tensor_at
from capability.formats.onnx.fixes.recipes.arithmetic import REDUCTIONS
from capability.formats.onnx.fixes.recipes.conditions import only_for
from capability.graph.model import Node

OPERATORS = {
    "Conv": ("strides", "dilations"),
    **dict.fromkeys(("AveragePool", "MaxPool"), ("strides",)),
    "LayerNormalization": ("axis", "epsilon"),
    **dict.fromkeys(("Pad", "Resize"), ("mode",)),
    **dict.fromkeys(REDUCTIONS, ("keepdims",)),
    "Transpose": ("perm",),
}


@only_for(lambda node: not node.explicit.issuperset(OPERATORS[node.op]))
def stated(node: Node, b: Builder) -> Built:
    def default(name: str) -> Any:
        if name in node.attrs:
            return node.attrs[name]
        rank = rank_of(tensor_at(node, 0))
        return list(reversed(range(rank))) if name == "perm" else [1] * (rank - 2)

    return b.copy(node, **{name: default(name) for name in OPERATORS[node.op] if name not in node.explicit})
