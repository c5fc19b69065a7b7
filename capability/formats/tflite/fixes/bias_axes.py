"""Mark a bias's scales with the only axis that it has.

Old converters gave a depthwise convolution's bias the axis of its weights. No kernel reads it, but runtimes
have since come to check it.
"""

from __future__ import annotations

from typing import Any

from capability.checks.judgement import Cause, Judgement
from capability.fixes.interface import Change, Job, Proposal
from capability.phrases import plural


def propose(cause: Cause, judgement: Judgement) -> Proposal | None:
    values = (value for node in cause.nodes for value in node.inputs if value and value.rank == 1)
    is_marked = cause.kind == "predicate" and any(x.quantization and x.quantization.axis for x in values)
    return Proposal() if is_marked else None


def rewrite(job: Job) -> Change | None:
    from capability.formats.tflite.fixes import file

    contents = file.load(job.source)
    if not (count := straighten(contents.model)):
        return None
    file.save(contents, job.destination)
    return Change(f"{count} {plural(count, 'tensor')} marked with axis 0")


def straighten(model: Any) -> int:
    """Returns how many tensors of a `ModelT` it changed."""
    tables = [
        tensor.quantization
        for subgraph in model.subgraphs
        for tensor in subgraph.tensors or ()
        if tensor.shape is not None and len(tensor.shape) == 1
        if tensor.quantization and tensor.quantization.quantizedDimension
    ]
    for table in tables:
        table.quantizedDimension = 0
    return len(tables)
