"""Named facts about a node, for the limits that the declarative subjects cannot state.

A module here or in a vendor's `measures` registers a function with `@measure` (it returns a number, a string
or a tuple of them, for `in`, `min` and `max`) or `@predicate` (it returns whether the node is fine). Either
returns None where it cannot tell. In `model-limits` the node stands for the whole model: its inputs and
outputs are the graph's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from msgspec import Struct

from capability.discovery import import_registering

if TYPE_CHECKING:
    from capability.checks.lookalikes import Reach
    from capability.graph.model import Node
    from capability.passes.view import View

    Function = TypeVar("Function", bound=Callable[[Node, View], Any])
    SinglesOut = Callable[[View], Iterable[Node]]

Local = bool | Literal["outline"]


class Measure(Struct, frozen=True):
    name: str
    function: Callable[[Node, View], Any]
    phrase: str
    rule: str
    local: Local
    is_predicate: bool
    singles_out: SinglesOut | None
    explain: Callable[[Node, View], str] | None = None

    @property
    def reach(self) -> Reach:
        """What it reads of the nodes that it does not single out."""
        if self.local is True:
            return "sizes"
        return "outline" if self.local or self.singles_out else "graph"


_MEASURES: dict[str, Measure] = {}


def _register(new: Measure) -> None:
    if new.name in _MEASURES:
        raise ValueError(f"two measures are called {new.name}")
    _MEASURES[new.name] = new


def measure(
    name: str,
    phrase: str,
    *,
    rule: str = "unsupported-attribute",
    local: Local = False,
    singles_out: SinglesOut | None = None,
    explain: Callable[[Node, View], str] | None = None,
) -> Callable[[Function], Function]:
    """Registers a measure. Its `phrase` follows the operator in a message: "with {} groups".

    `local` promises that it reads nothing but the node's attributes and its tensors' types, shapes,
    quantization, constancy and values. It is then evaluated once for all the nodes that look alike.
    With "outline" it reads no size or value of the node either, and far more nodes look alike.
    Both may read facts about the file as a whole, such as its opset.
    One that reads the graph may name in `singles_out` the only nodes for which that matters. It is evaluated
    once for all the others that have the same attributes, types and ranks.
    `explain` says in plain words why this node has this value.
    """

    def register(function: Function) -> Function:
        _register(Measure(name, function, phrase, rule, local, False, singles_out, explain))
        return function

    return register


def predicate(
    name: str,
    phrase: str,
    *,
    rule: str = "unsupported-attribute",
    local: Local = False,
    singles_out: SinglesOut | None = None,
) -> Callable[[Function], Function]:
    """Registers a predicate. Its `phrase` describes a node for which it is false: "with an ellipsis"."""

    def register(function: Function) -> Function:
        _register(Measure(name, function, phrase, rule, local, True, singles_out))
        return function

    return register


@cache
def all_measures() -> Mapping[str, Measure]:
    import_registering(__name__)
    return _MEASURES
