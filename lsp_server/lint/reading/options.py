"""The defaults of a script's options: argparse, absl, click, typer, parameters and dataclasses.

A default is what the script does when it is run with no arguments. Each is marked as assumed, and so is
whatever is computed from it.
"""

from __future__ import annotations

import ast
from pathlib import PurePath

from lsp_server.lint.reading.constants import keywords
from lsp_server.lint.reading.run import Run
from lsp_server.lint.reading.values import (
    ITEMS,
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Default,
    Function,
    Items,
    Name,
    Object,
    is_none,
    items_of,
    text_of,
    truth,
)

PARSERS = ("argparse.ArgumentParser", "configargparse.ArgumentParser", "configargparse.ArgParser")
_SAME_PARSER = ("add_argument_group", "add_mutually_exclusive_group", "add_subparsers", "add_parser")
_FLAG_MODULES = ("absl.flags.", "tensorflow.app.flags.", "tensorflow.compat.v1.flags.")
_TYPES: dict[str, type] = {
    "builtins.str": str,
    "builtins.int": int,
    "builtins.float": float,
    "pathlib.Path": PurePath,
}
_SWITCHES = {"store_true": False, "store_false": True}
_DATACLASS = "dataclasses.dataclass"
FIELDS = ("fields",)


def assume(run: Run, name: str, value: CodeValue) -> CodeValue:
    run.has_defaults = True
    if isinstance(value, Const):
        return Const(value.value, value.place, (Default(name, value.value),))
    if isinstance(value, Items):
        return Items(tuple(assume(run, name, item) for item in value.values), value.complete)
    if isinstance(value, Object) and value.kind == "list" and value.items:
        made = run.heap.new("list")
        made.slots[ITEMS] = assume(run, name, value.items)
        return made
    return value


def new_settings(run: Run, values: dict[str, CodeValue]) -> Object:
    """A dictionary whose keys are also attributes."""
    made = run.heap.new("dict")
    made.slots.update(values.items())
    made.is_settings = True
    return made


def _converted(value: CodeValue, kind: CodeValue | None) -> CodeValue:
    """argparse and click pass a default that is a string through the option's type."""
    if kind is None or not (isinstance(value, Const) and isinstance(value.value, str)):
        return value
    if isinstance(kind, Object) and kind.kind in ("click.Path", "click.Choice"):
        return Const(PurePath(value.value)) if kind.call and kind.call.get("path_type") else value
    try:
        return Const(_TYPES[kind.dotted](value.value), value.place) if isinstance(kind, Name) else UNKNOWN
    except (KeyError, ValueError):
        return UNKNOWN


def call_function(run: Run, name: str, call: CodeCall) -> CodeValue | None:
    """None if the function has nothing to do with options."""
    first = call.args[0] if call.args else None
    if name in PARSERS:
        parser = run.heap.new(PARSERS[0], call)
        parents = (items_of(call.get("parents")) or Items(())).values
        run.parsers[parser] = {
            key: value for each in parents if isinstance(each, Object)
            for key, value in run.parsers.get(each, {}).items()
        }  # fmt: skip
        return parser
    if name.startswith(_FLAG_MODULES) and ".DEFINE_" in name and (flag := text_of(call.get("name", 0))):
        default = call.get("default", 1) or UNKNOWN
        plain = name.endswith(("string", "integer", "float", "bool", "boolean", "enum"))
        run.flags[flag] = assume(run, f"--{flag}", default) if plain and not is_none(default) else UNKNOWN
        return new_settings(run, {"value": run.flags[flag]})
    if name in ("os.getenv", "os.environ.get") and len(call.args) == 2 and (variable := text_of(first)):
        return assume(run, f"${variable}", call.args[1])
    if name in ("argparse.Namespace", "types.SimpleNamespace"):
        made = keywords(run, call)
        made.is_settings = True
        return made
    if name == "builtins.vars" and isinstance(first, Object) and first.is_settings:
        return first
    if name == "tyro.cli" and isinstance(first, Object) and is_dataclass(first):
        return run.apply(first, CodeCall(call.place, call.statement, more_kwargs=True))
    if name == "dataclasses.field":
        return call.get("default") or UNKNOWN
    return None


def flag_value(run: Run, owner: Name, name: str) -> CodeValue | None:
    is_flags = owner.dotted.endswith("flags.FLAGS") and owner.dotted.startswith(_FLAG_MODULES)
    return run.flags.get(name, UNKNOWN) if is_flags else None


def call_parser(run: Run, parser: Object, method: str, call: CodeCall) -> CodeValue:
    declared = run.parsers[parser]
    if method in _SAME_PARSER:
        return parser
    if method in ("add_argument", "add"):
        _add_argument(run, declared, call)
    elif method == "set_defaults":
        declared.update((key, assume(run, key, value)) for key, value in call.kwargs.items())
    elif method in ("parse_args", "parse_known_args", "parse_intermixed_args"):
        given = items_of(call.get("args", 0))
        made = new_settings(run, dict.fromkeys(declared, UNKNOWN) if given and given.values else declared)
        return Items((made, UNKNOWN)) if method == "parse_known_args" else made
    return UNKNOWN


def _add_argument(run: Run, declared: dict[str, CodeValue], call: CodeCall) -> None:
    flags = [text for value in call.args if (text := text_of(value))]
    if not flags or len(flags) < len(call.args):
        return
    flag = next((flag for flag in flags if flag.startswith("--")), flags[0])
    key = text_of(call.get("dest")) or flag.lstrip("-").replace("-", "_")
    default = call.get("default")
    is_optional = flag.startswith("-") or text_of(call.get("nargs")) == "?"
    if truth(call.get("required")) is not False or not (is_optional or default):
        value: CodeValue = UNKNOWN
    elif default is None:
        value = Const(_SWITCHES.get(text_of(call.get("action")) or ""))
    else:
        value = _converted(default, call.get("type"))
    value = assume(run, flag, value)
    names = [text_of(each) for each in (items_of(call.get("choices")) or Items(())).values]
    if value is UNKNOWN and default is None and names and all(names) and call.get("nargs") is None:
        taken = run.choices.take(flag, names)
        value = Const(taken.value, None, (taken,))
    # Of `--x` and `--no-x` the first gives the default. Two subcommands may each have their own.
    if key not in declared:
        declared[key] = value
    elif declared[key] != value and call.get("dest") is None:
        declared[key] = UNKNOWN


def parameter_default(run: Run, name: str, default: CodeValue) -> CodeValue:
    """Of a function that nothing in the script calls, as one that fire or typer makes a command of."""
    if isinstance(default, Object) and default.kind in ("typer.Option", "typer.Argument") and default.call:
        inner = default.call.get("default", 0)
        is_required = inner is None or (isinstance(inner, Const) and inner.value is ...)
        return UNKNOWN if inner is None or is_required else assume(run, f"--{name.replace('_', '-')}", inner)
    return assume(run, name, default)


def click_defaults(run: Run, function: Function) -> dict[str, CodeValue]:
    """By parameter. The decorators are evaluated in the current frame."""
    found: dict[str, CodeValue] = {}
    for node, name in zip(getattr(function.node, "decorator_list", ()), function.decorators, strict=True):
        if name not in ("click.option", "click.argument") or not isinstance(node, ast.Call):
            continue
        made = run.evaluate(node)
        if not (isinstance(made, Object) and (call := made.call)):
            continue
        words = [text for value in call.args if (text := text_of(value))] or [""]
        flag = next((word for word in words if word.startswith("--")), words[0]).partition("/")[0]
        key = next((word for word in words if word.isidentifier()), flag.lstrip("-").replace("-", "_"))
        default = call.get("default")
        is_switch = truth(call.get("is_flag")) or any("/" in word for word in words)
        if default is None and name == "click.option" and truth(call.get("required")) is False:
            default = Const(False if is_switch else None)
        plain = all(call.get(other) is None for other in ("callback", "prompt", "multiple", "flag_value"))
        found[key.lower()] = (
            assume(run, flag, _converted(default, call.get("type"))) if default and plain else UNKNOWN
        )
    return found


def mark_dataclass(made: Object, node: ast.ClassDef, decorators: tuple[str, ...]) -> None:
    if _DATACLASS in decorators:
        targets = (line.target for line in node.body if isinstance(line, ast.AnnAssign))
        made.slots[FIELDS] = Items(tuple(Const(each.id) for each in targets if isinstance(each, ast.Name)))


def name_members(choices: Object) -> None:
    """A StrEnum's members are their strings."""
    for name, value in choices.slots.items():
        if isinstance(value, Object) and value.kind == "enum.auto":
            choices.slots[name] = Const(str(name).lower())


def is_dataclass(cls: Object) -> bool:
    return FIELDS in cls.slots


def fill_dataclass(run: Run, instance: Object, call: CodeCall) -> None:
    lists = (
        items_of(each.slots.get(FIELDS)) for each in instance.inherited[::-1] if isinstance(each, Object)
    )
    names = dict.fromkeys(text_of(name) or "" for fields in lists if fields for name in fields.values)
    for position, name in enumerate(names):
        value = call.kwargs.get(name) or (call.args[position] if position < len(call.args) else None)
        if value is None:
            value = run.member(instance, name) or UNKNOWN
            value = assume(run, name, value) if call.more_args or call.more_kwargs else value
        instance.slots[name] = value
    instance.is_settings = True
