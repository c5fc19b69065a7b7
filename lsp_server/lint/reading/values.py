"""What is known of a value without running the code.

These are made by the thousand after every edit, and a Struct is several times cheaper to make than a
dataclass.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator
from pathlib import Path, PurePath

from msgspec import Struct, field

from lsp_server.lint.script import Place

#: In a `Text`, a part that is not known.
GAP = "\0"
#: Slots that no attribute or dictionary key can collide with.
ITEMS = ("items",)
OPEN = ("open",)
_MAX_ITEMS = 1024


class Unknown:
    pass


UNKNOWN = Unknown()
#: An attribute or key that is set on some paths only.
MAYBE = Unknown()
#: A whole number that is not known, such as a loop's counter.
INDEX = Unknown()


class Default(Struct, frozen=True):
    """An option, a parameter or a setting that is taken to be left as it is."""

    name: str
    value: object
    is_choice: bool = False
    """It has no default, and this is one of the few values that it can have."""


class Const(Struct, eq=False):
    """A number, string, path or None."""

    value: object
    place: Place | None = None
    """The expression that an edit would have to change."""
    assumed: tuple[Default, ...] = ()
    """The defaults that it follows from."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Const) and self.value == other.value


class Text(Struct):
    """A string with gaps."""

    text: str


class Name(Struct):
    """Something from a library, by its full dotted name."""

    dotted: str


class Imported(Struct):
    """A module whose source is at hand, or a member of it. It is read when it is first used."""

    path: Path
    member: str | None = None


class Tensor(Struct, frozen=True):
    data: bool = True
    """It depends on the model's inputs, so an exporter cannot fold it away."""
    sure: bool = True
    """If not, it may also be a number or a collection of tensors."""
    boolean: bool = False
    scalar: bool = False
    """A Python value taken out of a tensor, as by `item()`."""


class Items(Struct):
    """A tuple, or the contents of a list."""

    values: tuple[CodeValue, ...]
    complete: bool = True
    """If not, these are some of the elements, at no particular positions."""
    size: int = 0

    def __post_init__(self) -> None:
        # Doubling a sequence in each of a few lines would otherwise make one too large to go through.
        self.size = len(self.values)
        for value in self.values:
            if type(value) is Items:
                self.size += value.size
        if self.size > _MAX_ITEMS:
            self.values, self.complete, self.size = (), False, 0


class Object(Struct, eq=False):
    """Anything with state: a scope, a list, a dictionary, a class, an instance, or a library call's
    result."""

    kind: str
    """`scope`, `list`, `dict`, `class`, `instance`, or the dotted name that was called."""
    birth: int
    slots: dict[Hashable, CodeValue] = field(default_factory=dict)
    places: dict[Hashable, Place] = field(default_factory=dict)
    """Where each attribute was last assigned, or each key written."""
    call: CodeCall | None = None
    parents: tuple[CodeValue, ...] = ()
    """A scope's enclosing scope, a class's bases, or an instance's class."""
    inherited: tuple[CodeValue, ...] = ()
    """For a class or an instance: the classes that its attributes are looked up in, in order."""
    is_module: bool = False
    """A `torch.nn.Module`, or a class of them."""
    is_settings: bool = False
    """Parsed options or the like. Code that is not followed is taken to leave them alone."""
    is_written_as_list: bool = False
    """Tuples that are built up are kept as lists too, so the kind alone does not tell."""
    origin: Place | None = None
    """For a layer that an installed package makes: the user's call that led to it."""

    @property
    def items(self) -> Items | None:
        items = self.slots.get(ITEMS)
        return items if isinstance(items, Items) else None

    @property
    def is_open(self) -> bool:
        """Code that was not followed may have changed it."""
        return OPEN in self.slots


class Function(Struct, eq=False):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Object
    place: Place
    owner: Object | None = None
    decorators: tuple[str, ...] = ()


class Method(Struct):
    """A function bound to its receiver, or by name a method that the user did not write."""

    receiver: CodeValue
    function: Function | str


CodeValue = Unknown | Const | Text | Name | Imported | Tensor | Items | Object | Function | Method


class CodeCall(Struct):
    place: Place
    statement: Place
    args: list[CodeValue] = field(default_factory=list)
    kwargs: dict[str, CodeValue] = field(default_factory=dict)
    more_args: bool = False
    more_kwargs: bool = False
    key_places: dict[str, Place] = field(default_factory=dict)
    some_args: tuple[CodeValue, ...] = ()
    """With `more_args`: those of the rest that are known, at no particular positions."""

    def get(self, name: str, position: int | None = None) -> CodeValue | None:
        """An argument, or None if it is certainly not given."""
        if name in self.kwargs:
            return self.kwargs[name]
        if position is not None and position < len(self.args):
            return self.args[position]
        return UNKNOWN if self.more_kwargs or (self.more_args and position is not None) else None

    def where(self, name: str, position: int | None = None) -> Place:
        """The argument as it is written, or else the name that is called."""
        node = self.place.at
        if name in self.key_places:
            return self.key_places[name]
        if isinstance(node, ast.Call) and position is not None and position < len(node.args):
            return self.place.to(node.args[position])
        return self.head

    @property
    def head(self) -> Place:
        return self.place.head

    @property
    def values(self) -> list[CodeValue]:
        return [*self.args, *self.kwargs.values()]


def text_of(value: CodeValue | None) -> str | None:
    if isinstance(value, Const) and isinstance(value.value, str | PurePath):
        return str(value.value)
    return None


def assumed_in(*values: CodeValue | None) -> tuple[Default, ...]:
    return tuple(dict.fromkeys(each for v in values if isinstance(v, Const) for each in v.assumed))


def int_of(value: CodeValue | None) -> int | None:
    return value.value if isinstance(value, Const) and type(value.value) is int else None


def items_of(value: CodeValue | None) -> Items | None:
    if isinstance(value, Object):
        return value.items
    return value if isinstance(value, Items) else None


def entries_of(value: CodeValue | None) -> dict[Hashable, CodeValue]:
    """The keys that a dictionary certainly has."""
    if not (isinstance(value, Object) and value.kind == "dict"):
        return {}
    return {key: item for key, item in value.slots.items() if key != OPEN and item is not MAYBE}


def is_none(value: CodeValue | None) -> bool:
    """Whether an argument is left out or None."""
    return value is None or (isinstance(value, Const) and value.value is None)


def is_maker(value: CodeValue) -> bool:
    """A function or a class, such as a layer's that is passed as an argument."""
    if isinstance(value, Name):
        return value.dotted.rpartition(".")[0] == "torch.nn"
    return isinstance(value, Function) or (
        isinstance(value, Object) and value.kind in ("class", "functools.partial")
    )


def truth(value: CodeValue | None) -> bool | None:
    if value is None:
        return False
    if isinstance(value, Const):
        return bool(value.value)
    if is_maker(value):
        return True
    if (items := items_of(value)) is not None:
        return bool(items.values) if items.complete else None
    if isinstance(value, Object) and value.kind == "dict":
        return True if entries_of(value) else None if value.slots else False
    return None


def join(first: CodeValue, second: CodeValue, *, likely: bool = False) -> CodeValue:
    """What is known of a value that is either. `likely`: the second comes of a loop, which is taken to
    run."""
    if first is second:
        return first
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        return Tensor(
            data=second.data if likely else first.data and second.data,
            sure=first.sure and second.sure,
            boolean=first.boolean and second.boolean,
            scalar=first.scalar and second.scalar,
        )
    if isinstance(first, Items) and isinstance(second, Items):
        pairs = tuple(join(*pair, likely=likely) for pair in zip(first.values, second.values, strict=False))
        if len(first.values) == len(second.values):
            return Items(pairs, first.complete and second.complete)
        return Items(second.values if likely else pairs, complete=False)
    if first is MAYBE or second is MAYBE:
        return MAYBE
    if INDEX in (first, second) and (int_of(first) is not None or int_of(second) is not None):
        return INDEX
    if first == second:
        return Const(first.value, None, assumed_in(first, second)) if isinstance(first, Const) else first
    # An optional import: `except ImportError: tf = None`.
    for imported, other in ((first, second), (second, first)):
        if isinstance(imported, Name) and "." not in imported.dotted and is_none(other):
            return imported
    return UNKNOWN


def any_of(items: Items) -> CodeValue:
    """What is known of an element at a position that is not known."""
    element = items.values[0] if items.values else UNKNOWN
    kinds = {
        (v.kind, *map(id, v.parents)) if isinstance(v, Object) and v.is_module else None for v in items.values
    }
    if len(kinds) == 1 and None not in kinds:
        # Layers of one kind, which a loop is taken to go through.
        return element
    for value in items.values[1:]:
        element = join(element, value)
    return element if items.complete or isinstance(element, Tensor) else UNKNOWN


def reachable(value: CodeValue) -> Iterator[Object]:
    """An object, and those that it holds."""
    pending, seen = [value], set()
    while pending:
        current = pending.pop()
        if type(current) is Items:
            pending += current.values
        elif type(current) is Object and current not in seen and current.kind not in ("scope", "class"):
            seen.add(current)
            pending += current.slots.values()
            yield current
