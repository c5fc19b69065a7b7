"""Where a script can export one of several models and no default says which, each reading takes another."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from lsp_server.lint.reading.run import Run
from lsp_server.lint.reading.values import UNKNOWN, CodeValue, Function, Object, entries_of


def registered_model(run: Run, registry: Object, key: ast.expr) -> CodeValue:
    """`MODELS[name]`, where the name is not known. Inside a model, such a table only offers parts."""
    entries = entries_of(registry)
    builds = (isinstance(v, Function) or (isinstance(v, Object) and v.is_module) for v in entries.values())
    if run.is_inside_model or not entries or not all(builds):
        return UNKNOWN
    # A registry often has one model under two names.
    names = {id(value): name for name, value in entries.items()}
    return entries[run.choices.take(run.here(key).text, list(names.values())).value]


def one_model(run: Run, values: Sequence[CodeValue | None]) -> CodeValue | None:
    """Of those that the sides of a condition give. None unless they are models of different classes."""
    models = [
        each for each in values if isinstance(each, Object) and each.kind == "instance" and each.is_module
    ]
    if run.is_inside_model or len(models) < len(values):
        return None
    by_class = {each.parents[0]: each for each in models if isinstance(each.parents[0], Object)}
    named = {each.call.head.text: each for each in by_class.values() if each.call}
    return named[str(run.choices.take("the model", list(named)).value)] if len(named) > 1 else None
