"""Steps through statements. Where a condition is not known, both sides are read and their states joined."""

from __future__ import annotations

import ast
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence

from lsp_server.lint.reading import choices, constants, options, tensors, tflite
from lsp_server.lint.reading.expressions import STARS, Evaluator
from lsp_server.lint.reading.heap import Changes
from lsp_server.lint.reading.installed import LibraryScript
from lsp_server.lint.reading.run import MAX_STEPS, Flow, Loader
from lsp_server.lint.reading.values import (
    ITEMS,
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Function,
    Items,
    Name,
    Object,
    Tensor,
    any_of,
    assumed_in,
    items_of,
    truth,
)
from lsp_server.lint.script import Script

_GLOBALS = ("globals",)
_VERSION_CHECK = re.compile(r"version|torch_?[gl]?[et]?_?\d|dynamo", re.I)
_ABOUT_EXPORTS = re.compile(r"export|convert|onnx|lite|qaic|subprocess|system", re.I)
_EXITS: tuple[Flow, ...] = ("next", "loop", "return")


def _exits(statement: ast.stmt) -> bool:
    if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)):
        return False
    callee = statement.value.func
    if isinstance(callee, ast.Attribute) and isinstance(callee.value, ast.Name):
        return (callee.value.id, callee.attr) in (("sys", "exit"), ("parser", "error"))
    return isinstance(callee, ast.Name) and callee.id in ("exit", "quit")


class Executor(Evaluator):
    def __init__(self, script: Script, load: Loader, *, beyond_defaults: bool, variant: int) -> None:
        super().__init__(script, load, variant)
        self.beyond_defaults = beyond_defaults
        """Whether to read export code that only runs when an option is given."""
        self.passed_over = False
        """There is such code, and it was not read."""
        self.functions: list[Function] = []

    @abstractmethod
    def base_class(self, base: CodeValue) -> CodeValue: ...

    @abstractmethod
    def import_member(self, dotted: str, level: int, name: str) -> CodeValue: ...

    def execute(self, body: Sequence[ast.stmt]) -> Flow:
        for statement in body:
            self.frame.statement, self.leaning = statement, ()
            handler = _HANDLERS.get(type(statement))
            if handler and (flow := handler(self, statement)) and flow != "next":
                return flow
        return "next"

    def assign(self, target: ast.expr, value: CodeValue) -> None:
        if isinstance(target, ast.Name):
            self._bind(target.id, value)
        elif isinstance(target, ast.Attribute):
            self.set_attribute(self.evaluate(target.value), target.attr, value, target)
        elif isinstance(target, ast.Subscript):
            owner, key = self.evaluate(target.value), self.evaluate(target.slice)
            if isinstance(owner, Tensor):
                changed = tensors.assign_index(self, owner, key, value, target)
                if isinstance(target.value, ast.Name):
                    self._bind(target.value.id, changed)
            elif isinstance(owner, Object):
                self.set_item(owner, key, value, target.slice)
        elif isinstance(target, ast.Tuple | ast.List):
            items = items_of(value)
            aligned = items is not None and items.complete and len(items.values) == len(target.elts)
            for position, part in enumerate(target.elts):
                if items is not None:
                    self.assign(part, items.values[position] if aligned else any_of(items))
                else:
                    self.assign(part, value if isinstance(value, Tensor) else UNKNOWN)
        elif isinstance(target, ast.Starred):
            self.assign(target.value, UNKNOWN)

    def _bind(self, name: str, value: CodeValue) -> None:
        scope = self.frame.scope
        shared = scope.slots.get(_GLOBALS)
        if isinstance(shared, Items) and Const(name) in shared.values:
            while scope.parents and isinstance(scope.parents[0], Object):
                scope = scope.parents[0]
                if name in scope.slots:
                    break
        self.heap.write(scope, name, value)

    def set_attribute(self, owner: CodeValue, name: str, value: CodeValue, node: ast.expr) -> None:
        if isinstance(owner, Object) and (owner.is_settings or owner.kind not in ("list", "dict")):
            self.heap.write(owner, name, value)
            if owner.kind.startswith("tensorflow."):
                tflite.note_assignment(self, owner, name, value, node)
        elif not (isinstance(owner, Tensor) or isinstance(self.frame.script, LibraryScript)):
            self.heap.clobbered.add(name)
            self.heap.escape(value)

    def _either(self, bodies: Sequence[Sequence[ast.stmt]]) -> Flow:
        """Reads each of several bodies from the same state, when one of them runs."""
        flows, branches = [], []
        before, sides = self.doubt, []
        doubted = self.trace.doubted if self.trace else []
        for body in bodies:
            self.doubt, start = before + 1, len(doubted)
            self.heap.begin()
            flows.append(self.execute(body))
            branches.append(self.heap.undo())
            sides += [slice(start, len(doubted))] if flows[-1] != "raise" else []
        if self.trace:
            tensors.note_common(self.trace, sides, before)
        if "next" in flows:
            for flow, changes in zip(flows, branches, strict=True):
                if flow == "return":
                    for slot in [slot for slot in changes if slot[0] is self.frame.scope]:
                        del changes[slot]
        taken = [changes for flow, changes in zip(flows, branches, strict=True) if flow != "raise"]
        self.heap.merge(taken)
        self._choose_models(taken)
        # After an exit that may have been taken, the rest may not run.
        self.doubt = before + ("return" in flows or "loop" in flows)
        return next((flow for flow in _EXITS if flow in flows), "raise")

    def _choose_models(self, branches: Sequence[Changes]) -> None:
        for slot in branches[0] if len(branches) > 1 and self.trace is None else ():
            given = [changes[slot] for changes in branches if slot in changes]
            if slot[0] is self.frame.scope and (model := choices.one_model(self, given)):
                self.heap.write(*slot, model)

    def _if(self, node: ast.If) -> Flow:
        condition = self.evaluate(node.test)
        tensors.note_branch(self, condition, node.test)
        outcome = truth(condition)
        if outcome is not None and isinstance(condition, Const) and condition.assumed:
            if self._defaults_hold(node, outcome):
                self.decisive.update(dict.fromkeys(condition.assumed))
            else:
                outcome = None
        if outcome is not None:
            return self.execute(node.body if outcome else node.orelse)
        on_version = self.trace is None and _VERSION_CHECK.search(self.here(node.test).text) is not None
        self.fallbacks += on_version
        flow = self._either([node.body, node.orelse])
        self.fallbacks -= on_version
        return flow

    def _defaults_hold(self, node: ast.If, outcome: bool) -> bool:
        """Not where they make the script stop, nor where other options are being tried."""
        taken, other = (node.body, node.orelse) if outcome else (node.orelse, node.body)
        if taken and (isinstance(taken[-1], ast.Raise) or _exits(taken[-1])):
            return False
        if self.trace is not None or self.frame.origin is not None:
            return True
        texts = [self.here(statement).text for statement in other]
        if taken and isinstance(taken[-1], ast.Return) and self.frame.function is not None:
            last = self.here(self.frame.function).span.end_line
            texts += self.frame.script.lines[self.here(node).span.end_line : last]
        if not any(map(_ABOUT_EXPORTS.search, texts)):
            return True
        self.passed_over = True
        return not self.beyond_defaults

    def _for(self, node: ast.For | ast.AsyncFor) -> Flow:
        items = self.elements(self.evaluate(node.iter))
        return self._loop(node, node.target, items)

    def _while(self, node: ast.While) -> Flow:
        return "next" if self.test(node.test) is False else self._loop(node, None, Items((UNKNOWN,), False))

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, target: ast.expr | None, items: Items) -> Flow:
        before = self.doubt
        self.loops += 1
        certain = items.complete
        for value in items.values:
            self.heap.begin()
            if target is not None:
                self.assign(target, value)
            flow = self.execute(node.body)
            changes = self.heap.undo()
            # After a `break`, a `continue` or a `return`, it is not known which rounds run.
            certain &= flow == "next" and self.doubt == before and self.steps < MAX_STEPS
            self.heap.merge([changes] if certain else [{}, changes], likely=True)
            self.doubt = before
            if self.steps > MAX_STEPS:
                break
        self.loops -= 1
        if node.orelse:
            self._either([node.orelse, []])
        return "next"

    def _try(self, node: ast.Try) -> Flow:
        handlers = [handler.body for handler in node.handlers]
        self.heap.begin()
        flow = self.execute([*node.body, *node.orelse])
        branches = [self.heap.undo()]
        for body in handlers:
            self.doubt += 1
            self.fallbacks += 1
            self.heap.begin()
            handled = self.execute(body)
            changes = self.heap.undo()
            self.doubt -= 1
            self.fallbacks -= 1
            if handled in ("next", "loop"):
                flow = "next"
                # A fallback import stands for the same library.
                branches.append({slot: new for slot, new in changes.items() if not isinstance(new, Name)})
        self.heap.merge(branches)
        return final if (final := self.execute(node.finalbody)) != "next" else flow

    def _match(self, node: ast.Match) -> Flow:
        self.evaluate(node.subject)
        for case in node.cases:
            for pattern in ast.walk(case.pattern):
                if isinstance(pattern, ast.MatchAs | ast.MatchStar) and pattern.name:
                    self._bind(pattern.name, UNKNOWN)
        return self._either([*(case.body for case in node.cases), []])

    def _with(self, node: ast.With | ast.AsyncWith) -> Flow:
        for item in node.items:
            value = self.evaluate(item.context_expr)
            if item.optional_vars is not None:
                is_file = isinstance(value, Object) and value.kind in ("builtins.open", "io.BytesIO")
                self.assign(item.optional_vars, value if is_file else UNKNOWN)
        return self.execute(node.body)

    def _expression(self, node: ast.Expr) -> Flow:
        if type(node.value) is not ast.Constant:
            self.evaluate(node.value)
        return "raise" if _exits(node) else "next"

    def _assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _annotated(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self.assign(node.target, self.evaluate(node.value))

    def _augmented(self, node: ast.AugAssign) -> None:
        old, operand = self.evaluate(node.target), self.evaluate(node.value)
        call = CodeCall(self.here(node), self.here(node), [operand])
        if isinstance(old, Object) and old.kind == "list" and isinstance(node.op, ast.Add | ast.BitOr):
            constants.call_on_list(self, old, "extend", call)
        elif isinstance(old, Object) and old.kind == "dict":
            constants.call_on_dict(self, old, "update", call)
        else:
            value = self.operate(node.op, old, operand, node)
            if isinstance(value, Const):
                value = Const(value.value, None, assumed_in(old, operand))
            self.assign(node.target, value)

    def _delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Name):
                self._bind(target.id, UNKNOWN)
            elif isinstance(target, ast.Subscript | ast.Attribute):
                owner = self.evaluate(target.value)
                self.heap.escape(owner)
                if isinstance(owner, Object) and owner.items:
                    self.heap.write(owner, ITEMS, Items((), complete=False))

    def _return(self, node: ast.Return) -> Flow:
        self.frame.returns.append(self.evaluate(node.value) if node.value else Const(None))
        return "return"

    def _global(self, node: ast.Global | ast.Nonlocal) -> None:
        earlier = items_of(self.frame.scope.slots.get(_GLOBALS)) or Items(())
        self.frame.scope.slots[_GLOBALS] = Items((*earlier.values, *map(Const, node.names)))

    def _import(self, node: ast.Import) -> None:
        for alias in node.names:
            dotted = alias.name if alias.asname else alias.name.partition(".")[0]
            self._bind(alias.asname or dotted, self.import_module(dotted))

    def _import_from(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            if alias.name != "*":
                self._bind(
                    alias.asname or alias.name, self.import_member(node.module or "", node.level, alias.name)
                )
            else:
                stars = items_of(self.frame.scope.slots.get(STARS)) or Items(())
                module = self.import_module(node.module or "", node.level)
                self.frame.scope.slots[STARS] = Items((module, *stars.values))

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        scope, owner = self.frame.scope, None
        if self.frame.defining is not None and isinstance(scope.parents[0], Object):
            scope, owner = scope.parents[0], self.frame.defining
        if any(isinstance(item, ast.Attribute) and item.attr == "setter" for item in node.decorator_list):
            return
        function = Function(node, scope, self.here(node), owner, self._decorators(node))
        self.functions.append(function)
        self._bind(node.name, function)

    def _decorators(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> tuple[str, ...]:
        if not node.decorator_list:
            return ()
        written = [item.func if isinstance(item, ast.Call) else item for item in node.decorator_list]
        if isinstance(self.frame.script, LibraryScript):
            # Resolving them would mean reading a package's machinery for docstrings and registries.
            texts = map(ast.unparse, written)
            return tuple("dataclasses.dataclass" if text == "dataclass" else text for text in texts)
        names = map(self.evaluate, written)
        return tuple(
            name.dotted.removeprefix("builtins.") if isinstance(name, Name) else "" for name in names
        )

    def _class(self, node: ast.ClassDef) -> None:
        made = self.heap.new_class(tuple(self.base_class(self.evaluate(base)) for base in node.bases))
        frame = self.frame
        outer = frame.scope, frame.defining
        frame.scope, frame.defining = self.heap.new("scope", parents=(frame.scope,)), made
        self.execute(node.body)
        made.slots = frame.scope.slots
        frame.scope, frame.defining = outer
        if Name("enum.StrEnum") in made.parents:
            options.name_members(made)
        options.mark_dataclass(made, node, self._decorators(node))
        self._bind(node.name, made)


_HANDLERS: dict[type, Callable[..., Flow | None]] = {
    ast.AnnAssign: Executor._annotated,
    ast.Assign: Executor._assign,
    ast.AsyncFor: Executor._for,
    ast.AsyncFunctionDef: Executor._function,
    ast.AsyncWith: Executor._with,
    ast.AugAssign: Executor._augmented,
    ast.Break: lambda run, node: "loop",
    ast.ClassDef: Executor._class,
    ast.Continue: lambda run, node: "loop",
    ast.Delete: Executor._delete,
    ast.Expr: Executor._expression,
    ast.For: Executor._for,
    ast.FunctionDef: Executor._function,
    ast.Global: Executor._global,
    ast.If: Executor._if,
    ast.Import: Executor._import,
    ast.ImportFrom: Executor._import_from,
    ast.Match: Executor._match,
    ast.Nonlocal: Executor._global,
    ast.Raise: lambda run, node: "raise",
    ast.Return: Executor._return,
    ast.Try: Executor._try,
    ast.TryStar: Executor._try,
    ast.While: Executor._while,
    ast.With: Executor._with,
}
