"""Give dynamic dimensions a size, and replace the arithmetic on shapes with its results.

While an entry point has a dimension left open, only its inputs change.
"""

from __future__ import annotations

from msgspec.structs import replace

from capability.checks.judgement import Cause, Judgement
from capability.fixes.interface import Change, Job, Proposal, Refusal
from capability.fixes.samples import dynamic_dimensions
from capability.formats.tflite.fixes import runtime
from capability.formats.tflite.fixes.folding import OF_SHAPES, propagate, set_shape
from capability.graph.dims import Dim
from capability.graph.model import Graph, Node, Value
from capability.phrases import plural

_EXAMPLE_SIZES = {"height": 224, "width": 224, "channels": 3, "sequence": 128}


def propose(cause: Cause, judgement: Judgement) -> Proposal | None:
    arguments = example_arguments(judgement.view.graph)
    if not arguments or cause.effect == "note" or not _follows_from_inputs(cause):
        return None
    return Proposal(arguments=arguments)


def example_arguments(graph: Graph) -> tuple[str, ...]:
    """A `--dim` for each dynamic dimension."""
    settings = [
        f"{name}={_EXAMPLE_SIZES.get(name.partition('_')[0], 1)}" for name in dynamic_dimensions(graph)
    ]
    return tuple(word for setting in settings for word in ("--dim", setting))


def sized(graph: Graph, node: Node) -> tuple[Node, tuple[str, ...]] | None:
    static = _as_if_static(node)
    return (static, example_arguments(graph)) if static else None


def _as_if_static(node: Node) -> Node | None:
    """The node at the file's default sizes. None unless it has dynamic dimensions that `--dim` would fix."""
    values = [value for value in (*node.inputs, *node.outputs) if value]
    if {dim.kind for value in values for dim in value.shape or () if isinstance(dim, Dim)} != {"input"}:
        return None

    def sized(value: Value | None) -> Value | None:
        if value is None or value.shape is None or value.static_shape is not None:
            return value
        return replace(
            value, shape=tuple(dim.default or 1 if isinstance(dim, Dim) else dim for dim in value.shape)
        )

    return replace(node, inputs=tuple(map(sized, node.inputs)), outputs=tuple(map(sized, node.outputs)))


def _follows_from_inputs(cause: Cause) -> bool:
    inputs = [value for node in cause.nodes for value in node.inputs if value]
    outputs = [value for node in cause.nodes for value in node.outputs if value]
    if cause.rule == "dynamic-shape":
        dims = [dim for value in (*inputs, *outputs) for dim in value.shape or () if isinstance(dim, Dim)]
        return not dims or any(dim.kind == "input" for dim in dims)
    concerned = inputs if cause.rule == "non-constant-input" else outputs
    return any(value.binding == "dynamic-shapes" for value in concerned)


def fix_dimensions(job: Job) -> Change | None:
    from capability.formats.tflite.fixes.editor import Editor

    open_dims = dynamic_dimensions(job.graph)
    sizes = {name: size for name, size in job.dims.items() if name in open_dims}
    if not sizes:
        return None
    editor = Editor(job.source, job.graph)
    inputs = dict(zip(runtime.boundary(editor.model, "inputs"), dict.fromkeys(job.graph.inputs), strict=True))
    still_open = set()
    for (position, index), value in inputs.items():
        shape = [sizes.get(dim.name, dim) if isinstance(dim, Dim) else dim for dim in value.shape or ()]
        if value.shape and value.static_shape is None:
            set_shape(editor.model.subgraphs[position].tensors[index], shape)
        if any(isinstance(dim, Dim) for dim in shape):
            still_open.add(position)

    closed = set(runtime.entry_points(editor.model)) - still_open
    remarks = [", ".join(f"{name} is {sizes.get(name, 'still dynamic')}" for name in open_dims)]
    try:
        nodes = [node for node in job.graph.nodes if editor.place(node)[0] in closed]
        if folded := len(propagate(job, editor, nodes, OF_SHAPES)):
            remarks.append(f"{folded} {plural(folded, 'node')} of shape arithmetic folded")
    except Refusal as refusal:
        # With a custom or Flex operator, sized inputs are still worth having under --unverified.
        remarks.append(f"only the inputs have their sizes, since {refusal}")
    editor.save(job.destination)
    return Change("; ".join(remarks))
