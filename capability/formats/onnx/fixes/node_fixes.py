"""Makes a Fix of some recipes, among which the legalizer chooses for each node."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from capability.fixes.interface import Change, Fix, Job, Refusal, never
from capability.formats.onnx.fixes.builder import Builder, Built
from capability.formats.onnx.fixes.editor import Editor, counted_nodes, editing, refusal_reasons
from capability.formats.onnx.fixes.recipes.conditions import suited
from capability.formats.onnx.fixes.recipes.table import Recipes
from capability.formats.onnx.fixes.sketches import ByRecipe
from capability.graph.model import Graph, Node
from capability.phrases import listing


def node_fix(
    id: str,
    title: str,
    recipes: Recipes,
    *,
    concerns: Callable[[Node], object] = lambda node: True,
    kind: Literal["exact", "approximate"] = "exact",
) -> Fix:
    """`concerns` tells the nodes that the fix is about at all, as against those that it must refuse."""

    def ways(node: Node) -> list[ByRecipe]:
        found = suited(recipes, node)
        return list(map(ByRecipe, found)) if found and concerns(node) else []

    def rewrite(editor: Editor, job: Job) -> Change | None:
        def chosen(node: Node, b: Builder) -> Built:
            way = job.choices[node] if job.choices else _first_that_holds(job.graph, node, ways(node))
            assert isinstance(way, ByRecipe)
            return way.recipe(node, b)

        done, refused = editor.rewrite(
            filter(ways, job.nodes) if job.choices is None else job.choices, chosen
        )
        if not done:
            if refused:
                raise Refusal("; ".join(refusal_reasons(refused)))
            return None
        made = {new.op_type for replacement in done.values() for new in replacement.nodes}
        became = "another form" if made <= {node.op for node in done} else listing(sorted(made))
        return Change(
            f"{counted_nodes(done)} became {became if made else 'nothing'}", refusal_reasons(refused)
        )

    return Fix(id, kind, title, never, editing(rewrite), ways=ways)


def _first_that_holds(graph: Graph, node: Node, ways: list[ByRecipe]) -> ByRecipe:
    refusals = []
    for way in ways:
        try:
            Builder(graph, graph.opsets.get("", 0), sketch=True).build(node, way.recipe)
        except Refusal as refusal:
            refusals.append(refusal)
        else:
            return way
    raise refusals[0]
