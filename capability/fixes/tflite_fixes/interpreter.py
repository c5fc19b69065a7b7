"""Run a model with LiteRT's own CPU kernels. This is a program, because a bad model can abort the process.

Each line of its input is `[MODEL, FOLDER]` in JSON, and is answered with `{"error": ...}`, empty on success.
FOLDER holds `request.json` and `inputs.npz`, and receives `results.npz`. Arrays are named `SUBGRAPH_TENSOR`
by index. The request lists each subgraph to call, its inputs, and the tensors whose values and
whose shapes are wanted.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def run(model: str, folder: Path) -> None:
    calls = json.loads((folder / "request.json").read_text(encoding="utf-8"))
    interpreter = Interpreter(
        model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=any(call[3] for call in calls),
    )
    # The public class reaches other subgraphs only through signatures, which a model need not have.
    core: Any = interpreter._interpreter
    results: dict[str, Any] = {}
    with np.load(folder / "inputs.npz") as inputs:
        for subgraph, tensors, wanted, measured in calls:
            arrays = {tensor: inputs[f"{subgraph}_{tensor}"] for tensor in tensors}
            for tensor, array in arrays.items():
                if array.shape != tuple(core.TensorSize(tensor, subgraph)):
                    core.ResizeInputTensor(tensor, np.array(array.shape, np.int32), False, subgraph)
            core.AllocateTensors(subgraph)
            for tensor, array in arrays.items():
                core.SetTensor(tensor, array, subgraph)
            core.Invoke(subgraph)
            for tensor in wanted:
                shape = core.TensorSize(tensor, subgraph)
                # Python cannot read a tensor that has no elements.
                results[f"{subgraph}_{tensor}"] = (
                    core.GetTensor(tensor, subgraph)
                    if np.prod(shape)
                    else np.zeros(shape, core.TensorType(tensor, subgraph))
                )
            for tensor in measured:
                results[f"{subgraph}_{tensor}_shape"] = core.TensorSize(tensor, subgraph)
    np.savez(folder / "results.npz", **results)


def serve() -> None:
    for line in sys.stdin:
        model, folder = json.loads(line)
        try:
            run(model, Path(folder))
            problem = ""
        except (RuntimeError, ValueError) as error:
            problem = " ".join(str(error).split()) or type(error).__name__
        print("\n" + json.dumps({"error": problem}), flush=True)


if __name__ == "__main__":
    serve()
