"""Where in the graph a node stands, what it is given there, and whose operator it is."""

from __future__ import annotations

from capability.checks.measures import measure, predicate
from capability.checks.measures.singling import at_the_edge
from capability.graph.model import Node
from capability.passes.view import View


@predicate(
    "reads-model-input", "away from the model's inputs", rule="unsupported-structure", singles_out=at_the_edge
)
def reads_model_input(node: Node, view: View) -> bool:
    return any(value in view.graph.inputs for value in node.inputs)


@predicate(
    "writes-model-output",
    "away from the model's outputs",
    rule="unsupported-structure",
    singles_out=at_the_edge,
)
def writes_model_output(node: Node, view: View) -> bool:
    return any(value in view.outputs for value in node.outputs)


@predicate("stands-first", "behind a node that falls back", rule="partitioning")
def stands_first(node: Node, view: View) -> bool:
    """For `in-partition = "later"`, which keeps of the others only those that wait for the CPU."""
    return node is view.nodes[0]


@measure(
    "edge-dtypes", "with {} as the model's input or output", rule="unsupported-dtype", singles_out=at_the_edge
)
def edge_dtypes(node: Node, view: View) -> tuple[str, ...]:
    edge = [value for value in node.inputs if value in view.graph.inputs]
    edge += [value for value in node.outputs if value in view.outputs]
    return tuple(sorted({value.dtype for value in edge if value and value.dtype}))


@measure("input-dtypes", "with inputs of type {}", rule="unsupported-dtype", local="outline")
def input_dtypes(node: Node, view: View) -> str | None:
    """For a kernel that exists only for some combinations, such as "int64, int64, float32"."""
    names = [value.dtype for value in node.inputs if value]
    return ", ".join(filter(None, names)) if all(names) else None


@predicate("has-neighbours", "on its own", rule="unsupported-structure")
def has_neighbours(node: Node, view: View) -> bool:
    return any(value in view.producers for value in node.inputs) or any(
        value in view.consumers for value in node.outputs
    )


@measure("domain", "from the domain {}", rule="custom-op", local="outline")
def domain(node: Node, view: View) -> str:
    return node.domain
