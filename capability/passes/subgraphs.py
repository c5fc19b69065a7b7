"""For an importer that reads only a file's main graph."""

from __future__ import annotations

from capability.passes import graph_pass
from capability.passes.folding import keep_nodes
from capability.passes.view import View


@graph_pass("first-subgraph")
def first_subgraph(view: View) -> View:
    return keep_nodes(view, (node for node in view.nodes if node.subgraph is None))
