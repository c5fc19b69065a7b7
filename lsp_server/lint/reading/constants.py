"""Python's own operations on numbers, strings, paths, lists and dictionaries."""

from __future__ import annotations

import ast
import ntpath
import operator
import os
import re
import shlex
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, TypeVar

from lsp_server.lint.reading.run import Run
from lsp_server.lint.reading.values import (
    GAP,
    INDEX,
    ITEMS,
    MAYBE,
    OPEN,
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Items,
    Method,
    Name,
    Object,
    Tensor,
    Text,
    entries_of,
    int_of,
    is_maker,
    is_none,
    items_of,
    text_of,
)
from lsp_server.lint.script import Place

_MAX_TEXT = 4096
_MOST_ROUNDS = 4
#: A ModuleDict's slot for the dictionary of its layers.
ENTRIES = ("entries",)
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
}
#: Functions and methods that give the same result anywhere and touch no file.
_PURE_FUNCTIONS: dict[str, Callable[..., object]] = {
    "builtins.str": str,
    "builtins.int": int,
    "builtins.float": float,
    "builtins.bool": bool,
    "os.fspath": str,
    "os.path.join": os.path.join,
    "os.path.dirname": os.path.dirname,
    "os.path.basename": os.path.basename,
    "ntpath.basename": ntpath.basename,
    "os.getcwd": lambda: ".",
    "pathlib.Path.cwd": PurePath,
    "os.path.splitext": os.path.splitext,
    "os.path.split": os.path.split,
    "os.path.normpath": os.path.normpath,
    "os.path.abspath": str,
    "os.path.realpath": str,
    "os.path.expanduser": os.path.expanduser,
    "pathlib.Path": PurePath,
    "pathlib.PurePath": PurePath,
}
_PLAIN_TYPES: dict[str, type] = {
    f"builtins.{each.__name__}": each for each in (str, int, float, bool, list, tuple, dict)
}
_NEVER_NONE = ("list", "dict", "instance")
_PURE_METHODS = {
    *("replace", "lower", "upper", "strip", "removesuffix", "removeprefix", "startswith", "endswith"),
    *("split", "rsplit", "partition", "rpartition", "lstrip", "rstrip"),
    *("with_suffix", "with_name", "with_stem", "joinpath", "as_posix"),
}


def string(text: str) -> CodeValue:
    if len(text) > _MAX_TEXT:
        return UNKNOWN
    return Text(text) if GAP in text else Const(text)


def as_text(value: CodeValue) -> str:
    if isinstance(value, Const):
        return str(value.value)
    return value.text if isinstance(value, Text) else GAP


def _is_text(value: CodeValue) -> bool:
    return isinstance(value, Text) or (isinstance(value, Const) and isinstance(value.value, str))


def _computed(function: Callable[..., object], *values: CodeValue, place: Place | None = None) -> CodeValue:
    arguments = [value.value for value in values if isinstance(value, Const)]
    if len(arguments) < len(values):
        return UNKNOWN
    try:
        result = function(*arguments)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return UNKNOWN
    if isinstance(result, tuple | list):
        return Items(tuple(map(Const, result)))
    if isinstance(result, str | PurePath) and len(str(result)) > _MAX_TEXT:
        return UNKNOWN
    return UNKNOWN if isinstance(result, int) and result.bit_length() > 256 else Const(result, place)


Held = TypeVar("Held", bound=CodeValue)


def contents(value: Held) -> Held | Object:
    """A ModuleDict's dictionary, and anything else as it is."""
    inner = value.slots.get(ENTRIES) if isinstance(value, Object) else None
    return inner if isinstance(inner, Object) else value


def item(owner: Const, key: CodeValue) -> CodeValue:
    return _computed(operator.getitem, owner, key) if isinstance(owner.value, str) else UNKNOWN


def binary(run: Run, op: ast.operator, left: CodeValue, right: CodeValue, place: Place) -> CodeValue:
    if INDEX in (left, right) and isinstance(op, ast.Add | ast.Sub | ast.Mult | ast.FloorDiv):
        whole = all(side is INDEX or int_of(side) is not None for side in (left, right))
        return INDEX if whole else UNKNOWN
    if _is_text(left) or _is_text(right):
        if isinstance(op, ast.Add):
            return string(as_text(left) + as_text(right))
        if isinstance(op, ast.Mod):
            arguments = iter(right.values if isinstance(right, Items) else (right,))
            return string(
                re.sub(
                    r"%[^a-zA-Z%]*[a-zA-Z]",
                    lambda field: (
                        as_text(value) if (value := next(arguments, UNKNOWN)) and field[0] in "%s%d" else GAP
                    ),
                    as_text(left),
                )
            )
        if not isinstance(op, ast.Div):
            return UNKNOWN
    if isinstance(op, ast.Add) and (items_of(left) or items_of(right)):
        return run.heap.new_list(_concatenated(items_of(left), items_of(right)))
    if isinstance(op, ast.BitOr) and isinstance(left, Object) and left.kind == "dict":
        return _new_dict(run, left, right)
    numbers = all(
        isinstance(side, Const) and isinstance(side.value, int | float | PurePath | str)
        for side in (left, right)
    )
    if not numbers or type(op) not in _OPERATORS or (isinstance(op, ast.Pow) and (int_of(right) or 0) > 128):
        return UNKNOWN
    return _computed(_OPERATORS[type(op)], left, right, place=place)


def _concatenated(first: Items | None, second: Items | None) -> Items:
    values = tuple(value for items in (first, second) if items for value in items.values)
    complete = bool(first and first.complete and second and second.complete)
    return Items(values, complete)


def compare(op: ast.cmpop, left: CodeValue, right: CodeValue) -> CodeValue:
    if isinstance(op, ast.In | ast.NotIn):
        items = items_of(right)
        if isinstance(left, Const) and isinstance(right, Object) and right.kind == "dict":
            items = dict_view(right, "keys")
            if left in items.values:
                return Const(isinstance(op, ast.In))
        if isinstance(left, Const) and isinstance(right, Const):
            return _computed(lambda part, whole: (part in whole) == isinstance(op, ast.In), left, right)
        if (
            isinstance(left, Const)
            and items
            and items.complete
            and all(isinstance(v, Const) for v in items.values)
        ):
            return Const((left in items.values) == isinstance(op, ast.In))
        return UNKNOWN
    if isinstance(op, ast.Is | ast.IsNot) and is_none(right):
        made = isinstance(left, Object) and (left.kind in _NEVER_NONE or left.is_module)
        if (
            made
            or is_maker(left)
            or isinstance(left, Items | Text)
            or (isinstance(left, Tensor) and left.sure)
        ):
            return Const(isinstance(op, ast.IsNot))
    return _computed(_OPERATORS[type(op)], left, right)


def attribute(owner: Const, name: str) -> CodeValue:
    if isinstance(owner.value, PurePath) and name in ("parent", "name", "stem", "suffix"):
        return Const(getattr(owner.value, name))
    if isinstance(owner.value, PurePath) and name == "parents":
        return Items(tuple(map(Const, owner.value.parents)))
    # Of strings, only an enumeration's members have a `value`.
    return owner if name == "value" and isinstance(owner.value, str) else Method(owner, name)


def update_dict(run: Run, target: Object, source: CodeValue) -> None:
    known = isinstance(source, Object) and source.kind == "dict"
    if not isinstance(source, Object) or not known or source.is_open:
        for key in list(target.slots):
            run.heap.write(target, key, MAYBE if target.slots[key] is MAYBE else UNKNOWN)
        run.heap.write(target, OPEN, UNKNOWN)
    if isinstance(source, Object) and known:
        for key, value in list(source.slots.items()):
            run.heap.write(target, key, value)
        target.places.update(source.places)


def _new_dict(run: Run, *sources: CodeValue) -> Object:
    made = run.heap.new("dict")
    for source in sources:
        update_dict(run, made, source)
    return made


def keywords(run: Run, call: CodeCall) -> Object:
    """A call's keyword arguments as a dictionary."""
    made = run.heap.new("dict")
    made.slots.update(call.kwargs.items())
    made.places.update(call.key_places.items())
    if call.more_kwargs:
        made.slots[OPEN] = UNKNOWN
    return made


def dict_view(owner: Object, view: str) -> Items:
    entries = entries_of(owner)
    pairs = [(Const(key, owner.places.get(key)), value) for key, value in entries.items()]
    values = [
        key if view == "keys" else value if view == "values" else Items((key, value)) for key, value in pairs
    ]
    return Items(tuple(values), len(entries) == len(owner.slots))


def call_function(run: Run, name: str, call: CodeCall) -> CodeValue | None:
    """None if the function is not one of Python's that is followed."""
    first = call.args[0] if call.args else None
    items = items_of(first)
    if name in _PURE_FUNCTIONS:
        plain = not (call.kwargs or call.more_args)
        return _computed(_PURE_FUNCTIONS[name], *call.args, place=call.place) if plain else UNKNOWN
    match name:
        case "builtins.dict" | "collections.OrderedDict":
            return _new_dict(run, *call.args, keywords(run, call))
        case "builtins.list" | "builtins.tuple" | "builtins.set":
            if isinstance(first, Object) and first.kind == "dict":
                items = dict_view(first, "keys")
            return (
                first if isinstance(first, Tensor) else run.heap.new_list(items or Items((), first is None))
            )
        case "builtins.len" if items and items.complete:
            return Const(len(items.values))
        case "builtins.len" if isinstance(first, Const) and isinstance(first.value, str):
            return Const(len(first.value))
        case "os.path.relpath" if first and all(text_of(start) == "." for start in call.values[1:]):
            # It names the same file.
            return _computed(str, first)
        case "builtins.range":
            return _range(call)
        case "builtins.getattr" if first and len(call.args) > 1 and (wanted := text_of(call.args[1])):
            assert isinstance(call.place.at, ast.expr)
            found = run.attribute(first, wanted, call.place.at)
            return UNKNOWN if isinstance(found, Method) and isinstance(found.function, str) else found
        case "builtins.eval" if (text := text_of(first)) and text.isidentifier() and len(call.args) == 1:
            return run.lookup(run.frame.scope, text) or UNKNOWN
        case "functools.partial" if first:
            return run.heap.new(name, call)
        case "builtins.enumerate" if first:
            items = run.elements(first)
            counted = items.complete and len(call.values) == 1
            pairs = (Items((Const(i) if counted else INDEX, value)) for i, value in enumerate(items.values))
            return Items(tuple(pairs), items.complete)
        case "builtins.zip" if first:
            columns = [run.elements(argument) for argument in call.args]
            if all(column.complete for column in columns):
                return Items(tuple(map(Items, zip(*(column.values for column in columns), strict=False))))
            samples = (column.values[0] if len(column.values) == 1 else UNKNOWN for column in columns)
            return Items((Items(tuple(samples)),), complete=False)
        case "builtins.isinstance" if isinstance(first, Tensor) and first.sure and len(call.args) == 2:
            return Const(True) if call.args[1] == Name("torch.Tensor") and not first.scalar else UNKNOWN
        case "builtins.isinstance" if first and len(call.args) == 2:
            return _is_instance(first, call.args[1])
        case "builtins.callable" if first and is_maker(first):
            return Const(True)
        case "shlex.split" if first:
            return _words(run, as_text(first))
        case "copy.deepcopy" | "copy.copy" if isinstance(first, Object) and first.kind == "dict":
            copied = _new_dict(run, first)
            copied.is_settings = first.is_settings
            return copied
    return None


def _range(call: CodeCall) -> Items:
    """A short one in full. Of a long one, the first two rounds, which often differ, and one for the rest."""
    bounds = [bound for value in call.args if (bound := int_of(value)) is not None]
    if call.more_args or len(bounds) != len(call.args) or not 0 < len(bounds) < 4 or bounds[2:] == [0]:
        return Items((INDEX,), complete=False)
    first = tuple(map(Const, range(*bounds)[: _MOST_ROUNDS + 1]))
    return Items(first) if len(first) <= _MOST_ROUNDS else Items((*first[:2], INDEX), complete=False)


def _is_instance(value: CodeValue, classes: CodeValue) -> CodeValue:
    """Only Python's plain types are told apart."""
    named = classes.values if isinstance(classes, Items) and classes.complete else (classes,)
    types = [_PLAIN_TYPES.get(each.dotted) if isinstance(each, Name) else None for each in named]
    plain = tuple(filter(None, types))
    if isinstance(value, Const) and isinstance(value.value, plain):
        return Const(True)
    is_other = isinstance(value, Const) or is_maker(value) or (isinstance(value, Object) and value.is_module)
    if isinstance(value, Const):
        types = [kind for kind, each in zip(types, named, strict=True) if not _holds_no_constant(each)]
    return Const(False) if is_other and None not in types else UNKNOWN


def _holds_no_constant(cls: CodeValue) -> bool:
    return isinstance(cls, Object) and (cls.kind == "collections.namedtuple" or cls.is_module)


def _words(run: Run, text: str) -> CodeValue:
    try:
        return run.heap.new_list(Items(tuple(map(string, shlex.split(text)))))
    except ValueError:
        return UNKNOWN


def call_on_constant(run: Run, owner: Const, name: str, call: CodeCall) -> CodeValue:
    text = text_of(owner)
    if text is None:
        return UNKNOWN
    if name in ("resolve", "absolute"):
        return owner
    if name == "split" and not call.values:
        return _words(run, text)
    if name == "join" and call.args and (items := items_of(call.args[0])) and items.complete:
        return string(text.join(map(as_text, items.values)))
    if name == "format":
        fields = {str(position): value for position, value in enumerate(call.args)} | call.kwargs
        order = iter(range(len(text)))

        def fill(field: re.Match[str]) -> str:
            key = field[1] or str(next(order))
            return GAP if field[2] else as_text(fields.get(key, UNKNOWN))

        return string(re.sub(r"\{(\w{0,64})([^{}]*)\}", fill, text))
    if name in ("startswith", "endswith") and call.args and isinstance(affixes := call.args[0], Items):
        return _computed(lambda *each: getattr(text, name)(each), *affixes.values)
    if name in _PURE_METHODS and hasattr(owner.value, name) and not call.kwargs:
        return _computed(getattr(owner.value, name), *call.args)
    return UNKNOWN


def call_on_list(run: Run, owner: Object, name: str, call: CodeCall) -> CodeValue:
    items = owner.items
    if name in ("append", "add", "add_module") and call.args:
        run.heap.write(owner, ITEMS, _concatenated(items, Items((call.args[-1],))))
    elif name in ("extend", "update") and call.args:
        run.heap.write(owner, ITEMS, _concatenated(items, items_of(call.args[0])))
    elif name == "copy":
        return run.heap.new_list(items or Items((), complete=False))
    elif name not in ("index", "count"):
        run.heap.write(owner, ITEMS, Items((), complete=False))
    return UNKNOWN


def call_on_dict(run: Run, owner: Object, name: str, call: CodeCall) -> CodeValue:
    key = call.args[0] if call.args else None
    if name == "update":
        for source in (*call.args, keywords(run, call)):
            update_dict(run, owner, source)
    elif name in ("keys", "values", "items"):
        return dict_view(owner, name)
    elif name == "copy":
        return _new_dict(run, owner)
    elif name in ("get", "pop", "setdefault") and isinstance(key, Const) and isinstance(key.value, str | int):
        default = call.get("default", 1) or Const(None)
        value = owner.slots.get(key.value, UNKNOWN if owner.is_open else default)
        value = UNKNOWN if value is MAYBE else value
        if name != "get":
            run.heap.write(owner, key.value, None if name == "pop" else value)
        return value
    elif name != "get":
        run.heap.escape(owner)
    return UNKNOWN
