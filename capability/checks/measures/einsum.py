"""What an Einsum equation asks for."""

from __future__ import annotations

from capability.checks.measures import predicate
from capability.graph.model import Node
from capability.passes.view import View


@predicate("einsum-without-ellipsis", "with an ellipsis", local=True)
def einsum_without_ellipsis(node: Node, view: View) -> bool:
    return "..." not in node.attrs.get("equation", "")


@predicate("einsum-without-diagonal", "with a letter repeated in one operand", local=True)
def einsum_without_diagonal(node: Node, view: View) -> bool:
    operands = str(node.attrs.get("equation", "")).partition("->")[0].split(",")
    letters = ([letter for letter in operand if letter.isalpha()] for operand in operands)
    return all(len(set(operand)) == len(operand) for operand in letters)
