"""The measures that mean the same on every target."""

from __future__ import annotations

from collections.abc import Sequence

from capability.checks.measures import measure
from capability.graph.formats import dialect_of
from capability.graph.model import Node
from capability.passes.view import View


def _with_own_versions(view: View) -> Sequence[Node]:
    return view.nodes if view.graph.format == "tflite" else ()


def _why_version(node: Node, view: View) -> str:
    if view.graph.format != "tflite":
        return ""
    needed = dialect_of(view.graph.format).needed_version(node)
    if needed and needed[0] >= (version(node, view) or 0):
        return f"it needs version {needed[0]} because {needed[1]}" if needed[1] else ""
    return f"the file states version {node.version}, which none of its {node.op} nodes is known to need"


@measure(
    "version",
    "version {}",
    rule="unsupported-op-version",
    explain=_why_version,
    singles_out=_with_own_versions,
)
def version(node: Node, view: View) -> int:
    """TFLite states one version for all the nodes of an operator. It is held against those that need it, or
    against all of them if none does, since a toolchain goes by the stated number."""
    if node.version == 1:
        return node.version
    needed = dialect_of(view.graph.format).needed_version(node)
    if needed is None or needed[0] >= node.version:
        return node.version
    return needed[0] if (node.op, node.version) in _needed_versions(view) else node.version


def _needed_versions(view: View) -> frozenset[tuple[str, int]]:
    return view.remember(
        "needed-versions",
        lambda: frozenset(
            (node.op, min(needed[0], node.version))
            for node in view.graph.nodes
            if (needed := dialect_of(view.graph.format).needed_version(node))
        ),
    )


@measure("stated-version", "version {}", rule="unsupported-op-version", local="outline")
def stated_version(node: Node, view: View) -> int:
    return node.version


@measure("activation", "with a fused {} activation", local="outline")
def activation(node: Node, view: View) -> str:
    return str(node.attrs.get("fused_activation_function", "NONE"))


@measure("groups", "with {} groups", local=True)
def groups(node: Node, view: View) -> int | None:
    if node.op not in ("CONV_2D", "CONV_3D"):
        return int(node.attrs.get("group", 1))
    data, weights = node.input(0), node.input(1)
    if not data or not weights or not data.shape or not weights.shape or len(weights.shape) < 2:
        return None
    channels, per_group = data.shape[-1], weights.shape[-1 if node.op == "CONV_2D" else -2]
    if isinstance(channels, int) and isinstance(per_group, int) and per_group:
        return channels // per_group
    return None


@measure("input-count", "with {} inputs", local="outline")
def input_count(node: Node, view: View) -> int:
    return sum(value is not None for value in node.inputs)


@measure("output-count", "with {} outputs", local="outline")
def output_count(node: Node, view: View) -> int:
    return sum(value is not None for value in node.outputs)


#: Where an operator has its axes as an input: (that input, the data's).
_AXIS_INPUTS = {"SPLIT": (0, 1), "SPLIT_V": (2, 0), "Slice": (3, 0), "Pad": (3, 0), "GatherV2": (2, 0)}


def _axes(node: Node) -> tuple[tuple[int, ...], int] | None:
    """The axes that a node works along, and the rank that they count in."""
    axis_input, data_input = _AXIS_INPUTS.get(node.op, (1, 0))
    grows = node.op in ("Unsqueeze", "PACK", "EXPAND_DIMS", "OneHot", "ONE_HOT")
    data = node.output() if grows else node.input(data_input)
    if data is None or data.rank is None:
        return None
    stated = node.attrs.get("axis", node.attrs.get("axes"))
    if stated is None:
        given = node.input(axis_input)
        if given is None:
            return tuple(range(data.rank)), data.rank
        if given.array is None:
            return None
        stated = tuple(given.array.reshape(-1).tolist())
    return (stated if isinstance(stated, tuple) else (stated,)), data.rank


@measure("axis", "along axis {}", local=True)
def axis(node: Node, view: View) -> int | tuple[int, ...] | None:
    if (found := _axes(node)) is None:
        return None
    axes = tuple(axis + found[1] if axis < 0 else axis for axis in found[0])
    return axes[0] if len(axes) == 1 else axes


@measure("axis-from-end", "along axis {}", local=True)
def axis_from_end(node: Node, view: View) -> int | tuple[int, ...] | None:
    if (found := _axes(node)) is None:
        return None
    axes = tuple(axis if axis < 0 else axis - found[1] for axis in found[0])
    return axes[0] if len(axes) == 1 else axes


@measure("ir-version", "IR version {}", rule="unsupported-ir-version")
def ir_version(node: Node, view: View) -> int | None:
    return view.graph.ir_version


@measure("subgraphs", "with {} subgraphs", rule="unsupported-structure")
def subgraphs(node: Node, view: View) -> int:
    return view.graph.subgraph_count


@measure("functions", "with {} local functions", rule="unsupported-structure")
def functions(node: Node, view: View) -> int:
    return len(view.graph.functions)


@measure("size", "of {} bytes", rule="unsupported-shape")
def size(node: Node, view: View) -> int:
    return view.graph.size
