"""Reads a script from top to bottom, into the functions, classes and local modules that it uses."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from lsp_server.lint.parsing import parse
from lsp_server.lint.reading import choices, library, modules, options, settings_files, tensors
from lsp_server.lint.reading.constants import keywords
from lsp_server.lint.reading.facts import Facts
from lsp_server.lint.reading.imports import find_module
from lsp_server.lint.reading.installed import LibraryScript
from lsp_server.lint.reading.names import library_name
from lsp_server.lint.reading.packages import Packages
from lsp_server.lint.reading.run import MAX_STEPS, CallFrame, Loader
from lsp_server.lint.reading.statements import Executor
from lsp_server.lint.reading.values import (
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Function,
    Imported,
    Items,
    Method,
    Name,
    Object,
    Tensor,
    join,
)
from lsp_server.lint.script import Script

#: Code that has none of these words has nothing to report, and is not read.
_OF_INTEREST = re.compile(
    r"onnx|tflite|litert|ai_edge|qaic|read_model|compile_model|\.lite\b|torch\.export\b", re.I
)
_MAX_DEPTH = 24
#: How often one function is followed. A model is made of many like blocks, of which a few tell enough.
_MAX_METHOD_CALLS, _MAX_FUNCTION_CALLS = 4, 32
_MAX_MODULES = 40
#: For each call from the user's code into a package. Some build their models by decoding long tables.
_MAX_INSTALLED_STEPS = 12_000
#: In `forward()`, the only decorators in the user's code that are known to leave what is exported as it is.
_TRANSPARENT = {
    *("staticmethod", "classmethod", "property", "torch.no_grad", "torch.inference_mode"),
    *("torch.jit.export", "typing.override", "typing_extensions.override"),
    *("torch.autocast", "torch.amp.autocast", "torch.cuda.amp.autocast"),
}
#: Anywhere, these change what a call passes or gives, or how it is exported.
_OPAQUE = re.compile(
    r"click\.|hydra\.|tensorflow\.function|(torch\.)?jit\.(?!export)|.*(contextmanager|overload)"
)


def is_of_interest(script: Script) -> bool:
    return _OF_INTEREST.search(script.text) is not None


class Interpreter(Executor):
    packages: Packages

    def __init__(
        self, script: Script, load: Loader, *, beyond_defaults: bool = False, variant: int = 0
    ) -> None:
        super().__init__(script, load, beyond_defaults=beyond_defaults, variant=variant)
        self.packages = Packages(self)
        self._modules: dict[Path, Object] = {}
        self._active: list[ast.AST] = []
        self._followed: set[ast.AST] = set()
        self._allowance = 0

    @property
    def is_inside_model(self) -> bool:
        constructing = any(getattr(node, "name", "") == "__init__" for node in self._active)
        return constructing or self.trace is not None or self.frame.origin is not None

    def read(self) -> Facts:
        self._run_module(self.script, "__main__")
        aliases = [
            name
            for name, value in self.frame.scope.slots.items()
            if isinstance(name, str) and isinstance(value, Name) and _OF_INTEREST.search(value.dotted)
        ]
        hints = re.compile("|".join([_OF_INTEREST.pattern, "export|convert", *map(re.escape, aliases)]), re.I)
        # From the bottom, where callers tend to be, so that a function is read with its arguments.
        while self.functions and self.steps < 2 * MAX_STEPS:
            function = self.functions.pop()
            is_unread = function.place.script is self.script and function.node not in self._followed
            if is_unread and hints.search(text := function.place.text):
                self._read_uncalled(function, set(re.findall(r"\w+", text)))
        library.finish(self)
        # Functions refer back to what holds them. Left so, they would cost a later edit a collection.
        scopes = (self.frame.scope, *self._modules.values(), *self.packages.scopes.values())
        for holder in (*scopes, *self.heap.classes):
            holder.slots.clear()
        del self.packages
        return self.facts

    def _read_uncalled(self, function: Function, words: set[str]) -> None:
        """With its defaults, and nothing known of its other arguments, nor of what ran before it."""
        frame, decisive = self.frame, dict(self.decisive)
        self.calls.clear()
        self.heap.begin()
        for name in words & frame.scope.slots.keys():
            value = frame.scope.slots[name]
            if name in self._reassigned:
                self.heap.write(frame.scope, name, UNKNOWN)
            elif isinstance(value, Object) and value.kind not in ("list", "dict"):
                self.heap.escape(value)
        with suppress(RecursionError):
            call = CodeCall(function.place, function.place, more_args=True, more_kwargs=True)
            frame.shift = function.place.shift
            call.kwargs = options.click_defaults(self, function)
            config = settings_files.hydra_config(self, function)
            call.args = [config] if config else []
            self.heap.escape(self._enter(function, call, uncalled=True))
        self._recover(frame, depth=1)
        self.decisive = decisive
        self.heap.undo()

    @cached_property
    def _reassigned(self) -> set[str]:
        return set(re.findall(r"\w+", " ".join(re.findall(r"\n[ \t]+global ([\w, ]+)", self.script.text))))

    def _recover(self, frame: CallFrame, depth: int) -> None:
        """Goes on after code too deeply nested to be read."""
        self.frame, self.trace = frame, None
        self.doubt = self.loops = self.fallbacks = 0
        self._active.clear()
        self.heap.unwind(depth)

    def _run_module(self, script: Script, name: str) -> None:
        frame, scope = self.frame, self.frame.scope
        scope.slots["__name__"] = Const(name)
        if script.path is not None:
            scope.slots["__file__"] = Const(str(script.path.absolute()))
        for shift, statement in parse(script).body:
            frame.shift = shift
            if script is not self.script:
                self.execute([statement])
                continue
            try:
                self.execute([statement])
            except RecursionError:
                frame.scope, frame.defining = scope, None
                self._recover(frame, depth=0)

    def import_module(self, dotted: str, level: int = 0) -> CodeValue:
        if isinstance(script := self.frame.script, LibraryScript) and script.path:
            found = self.packages.imported(dotted, level, script.path)
            return found or (UNKNOWN if level else library_name(dotted))
        path = find_module(dotted, level, self.frame.script.path, self.folders)
        if path is not None:
            return Imported(path)
        return UNKNOWN if level else library_name(dotted)

    def import_member(self, dotted: str, level: int, name: str) -> CodeValue:
        module = self.import_module(dotted, level)
        if isinstance(module, Imported):
            return Imported(module.path, name)
        return library_name(f"{dotted}.{name}") if isinstance(module, Name) else UNKNOWN

    def base_class(self, base: CodeValue) -> CodeValue:
        found = self.packages.find(base.dotted) if isinstance(base, Name) else None
        return found if isinstance(found, Object) and found.is_module else base

    def resolve(self, imported: Imported) -> CodeValue:
        if imported.path in self.packages.paths:
            path, name = imported.path, imported.member
            return self.packages.member(path, name) if name else self.packages.scope(path)
        module = self._module(imported.path)
        if imported.member is None:
            return module
        value = module.slots.get(imported.member) if isinstance(module, Object) else None
        if value == imported or value is None:
            package = imported.path / "__init__.py" if imported.path.is_dir() else None
            inner = find_module(imported.member, 1, package) if package else None
            if inner is not None:
                return self._module(inner)
            starred = value is None and isinstance(module, Object) and self.lookup(module, imported.member)
            return starred or UNKNOWN
        return self.resolve(value) if isinstance(value, Imported) else value

    def _module(self, path: Path) -> CodeValue:
        """A module's names. What importing it exports is that file's business."""
        if path in self._modules:
            return self._modules[path]
        if len(self._modules) >= _MAX_MODULES or self.steps > MAX_STEPS:
            return UNKNOWN
        script = self.load(path / "__init__.py" if path.is_dir() else path)
        scope = self._modules[path] = self.heap.new("scope")
        if script is not None:
            self.facts.imported.append(script)
            outer = self.frame, self.facts, self.trace, self.doubt
            self.frame, self.trace = CallFrame(script, scope, ast.Pass()), None
            self.facts = Facts(imported=self.facts.imported)
            try:
                self._run_module(script, path.stem)
            finally:
                self.frame, self.facts, self.trace, self.doubt = outer
        if path.is_dir():
            for child in path.glob("[!.]*.py"):
                scope.slots.setdefault(child.stem, Imported(child))
        return scope

    def apply(self, callee: CodeValue, call: CodeCall) -> CodeValue:
        if isinstance(callee, Name):
            return library.call_function(self, callee.dotted, call)
        if isinstance(callee, Method):
            if isinstance(callee.function, str):
                return library.call_method(self, callee.receiver, callee.function, call)
            return self._follow(callee.function, call, callee.receiver)
        if isinstance(callee, Function):
            return self._follow(callee, call)
        if isinstance(callee, Object):
            return (modules.construct if callee.kind == "class" else modules.call_object)(self, callee, call)
        if isinstance(callee, Tensor) and not callee.sure:
            # `features.values()`, of what may be a dictionary of tensors.
            return callee
        return self.lose_track(call)

    def lose_track(self, call: CodeCall) -> CodeValue:
        tensors.note_gap(self, call)
        for value in call.values if self.frame.origin is None else ():
            if isinstance(value, Object | Items):
                self.heap.escape(value)
        return UNKNOWN

    def _follow(self, function: Function, call: CodeCall, receiver: CodeValue | None = None) -> CodeValue:
        node, is_installed = function.node, isinstance(function.place.script, LibraryScript)
        if is_installed and (value := self.packages.intercept(function, call)) is not None:
            return value
        # `_make_layer(block, ...)` tells something new for each kind of block.
        key = (node, *(value for value in call.args if isinstance(value, Object) and value.kind == "class"))
        is_opaque = bool(function.decorators) and (
            any(map(_OPAQUE.match, function.decorators))
            or not (is_installed or self.trace is None or _TRANSPARENT.issuperset(function.decorators))
        )
        if (
            node in self._active
            or len(self._active) >= _MAX_DEPTH
            or self.calls[key] >= (_MAX_METHOD_CALLS if function.owner or self.trace else _MAX_FUNCTION_CALLS)
            or self.steps > MAX_STEPS
            or is_opaque
            or (self.frame.origin is not None and self.steps > self._allowance)
        ):
            if self.trace is not None and self.calls[key] and not is_opaque:
                # It has been read already.
                return tensors.some_output(call) if getattr(node, "name", "") == "forward" else UNKNOWN
            if getattr(node, "name", "") == "forward":
                return tensors.unfollowed(self, call)
            if receiver is not None and self.trace is None and self.frame.origin is None:
                self.heap.escape(receiver)
            return self.lose_track(call)
        self.calls[key] += 1
        return self._enter(function, call, receiver)

    def _enter(
        self, function: Function, call: CodeCall, receiver: CodeValue | None = None, *, uncalled: bool = False
    ) -> CodeValue:
        node = function.node
        outer, doubt, leaning = self.frame, self.doubt, self.leaning
        scope = self.heap.new("scope", parents=(function.scope,))
        method = (function.owner, receiver) if function.owner and receiver else None
        frame = self.frame = CallFrame(function.place.script, scope, node, method, function.place.shift)
        frame.function = node
        if isinstance(frame.script, LibraryScript):
            own = receiver.origin if isinstance(receiver, Object) else None
            frame.origin = own or outer.origin or call.head
            if outer.origin is None:
                self._allowance = self.steps + _MAX_INSTALLED_STEPS
        self._active.append(node)
        self._followed.add(node)
        self._bind_arguments(node.args, call, [receiver] if receiver else [], uncalled)
        if isinstance(node, ast.Lambda):
            frame.returns.append(self.evaluate(node.body))
        elif self.execute(node.body) == "next":
            frame.returns.append(Const(None))
        self._active.pop()
        self.frame, self.doubt, self.leaning = outer, doubt, leaning
        if len(frame.returns) > 1 and (model := choices.one_model(self, frame.returns)):
            return model
        result = frame.returns[0] if frame.returns else UNKNOWN
        for value in frame.returns[1:]:
            result = join(result, value)
        return result

    def _bind_arguments(
        self, parameters: ast.arguments, call: CodeCall, leading: list[CodeValue], uncalled: bool
    ) -> None:
        given, slots = [*leading, *call.args], self.frame.scope.slots
        positional = parameters.posonlyargs + parameters.args
        first_default = len(positional) - len(parameters.defaults)
        for position, parameter in enumerate(positional + parameters.kwonlyargs):
            by_position = position < len(positional)
            value = (
                given[position] if by_position and position < len(given) else call.kwargs.get(parameter.arg)
            )
            if value is None and (uncalled or not (call.more_kwargs or (by_position and call.more_args))):
                defaults = [*parameters.defaults, *parameters.kw_defaults]
                default = defaults[position - first_default] if position >= first_default else None
                value = self.evaluate(default) if default else None
                if uncalled and value is not None:
                    value = options.parameter_default(self, parameter.arg, value)
            if parameter.annotation and isinstance(value, Tensor) and not value.sure:
                value = tensors.annotated(value, self.evaluate(parameter.annotation))
            slots[parameter.arg] = UNKNOWN if value is None else value
        if parameters.vararg:
            slots[parameters.vararg.arg] = Items(
                (*given[len(positional) :], *call.some_args), not call.more_args
            )
        if parameters.kwarg:
            rest = slots[parameters.kwarg.arg] = keywords(self, call)
            for parameter in parameters.args + parameters.kwonlyargs:
                rest.slots.pop(parameter.arg, None)
