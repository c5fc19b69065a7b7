"""Evaluates expressions as far as they can be known."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Hashable

from lsp_server.lint.parsing import SHELL, UNREAD
from lsp_server.lint.reading import choices, constants, options, tensors
from lsp_server.lint.reading.names import library_name
from lsp_server.lint.reading.run import MAX_STEPS, Run
from lsp_server.lint.reading.values import (
    GAP,
    ITEMS,
    MAYBE,
    OPEN,
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Default,
    Function,
    Imported,
    Items,
    Method,
    Name,
    Object,
    Tensor,
    any_of,
    int_of,
    items_of,
    join,
    text_of,
    truth,
)
from lsp_server.lint.script import Place

#: A scope's slot for the modules that it imports `*` from.
STARS = ("stars",)
_MAX_UNROLLED = 32
_BUILTINS = {*dir(builtins), "get_ipython", SHELL, UNREAD}


def _leaning_on(value: Const, defaults: tuple[Default, ...]) -> Const:
    return Const(value.value, value.place, tuple(dict.fromkeys((*value.assumed, *defaults))))


class Evaluator(Run):
    def evaluate(self, node: ast.expr) -> CodeValue:
        self.steps += 1
        handler = _HANDLERS.get(type(node))
        if not (handler and self.has_defaults):
            return handler(self, node) if handler else UNKNOWN
        outer, self.leaning = self.leaning, ()
        value = handler(self, node)
        inner: tuple[Default, ...] = self.leaning
        if type(value) is Const:
            value = _leaning_on(value, inner) if inner else value
            inner = value.assumed
        elif type(value) is Items and inner and type(node) is ast.Call:
            parts = (_leaning_on(part, inner) if type(part) is Const else part for part in value.values)
            value = Items(tuple(parts), value.complete)
        elif type(value) not in (Items, Method):
            inner = ()
        self.leaning = tuple(dict.fromkeys((*outer, *inner))) if outer and inner else outer or inner
        return value

    def test(self, node: ast.expr) -> bool | None:
        """A condition's outcome, noting one that depends on a tensor's values."""
        value = self.evaluate(node)
        tensors.note_branch(self, value, node)
        return truth(value)

    def doubtfully(self, node: ast.expr) -> CodeValue:
        self.doubt += 1
        value = self.evaluate(node)
        self.doubt -= 1
        return value

    def elements(self, iterable: CodeValue) -> Items:
        """What a loop goes through. It is never empty unless the loop certainly does not run."""
        iterable = constants.contents(iterable)
        items = items_of(iterable) if self.steps < MAX_STEPS else None
        if isinstance(iterable, Object) and iterable.kind == "dict" and self.steps < MAX_STEPS:
            items = constants.dict_view(iterable, "keys")
        if items is not None and (items.values or items.complete):
            return Items(items.values[:_MAX_UNROLLED], items.complete and len(items.values) <= _MAX_UNROLLED)
        if isinstance(iterable, Tensor):
            return Items((iterable,), complete=False)
        return Items((UNKNOWN,), complete=False)

    def lookup(self, scope: Object, name: str) -> CodeValue | None:
        while (value := scope.slots.get(name)) is None and scope.parents:
            assert isinstance(scope.parents[0], Object)
            scope = scope.parents[0]
        if value is None and (stars := items_of(scope.slots.get(STARS))):
            for module in stars.values:
                if isinstance(module, Imported):
                    value = value or self.member(self.resolve(module), name)
                elif module == Name("torch.onnx") and name == "export":
                    value = Name("torch.onnx.export")
        return self.resolve(value) if isinstance(value, Imported) else value

    def member(self, owner: CodeValue, name: str, after: Object | None = None) -> CodeValue | None:
        """An attribute that the user's code defines. `after` is the class that `super()` starts behind."""
        if not isinstance(owner, Object):
            return None
        if after is None and (own := owner.slots.get(name)) is not None and type(own) is not Imported:
            return own
        holders = (owner, *owner.inherited)
        for holder in holders[holders.index(after) + 1 :] if after and after in holders else holders:
            if isinstance(holder, Object) and name in holder.slots:
                value = holder.slots[name]
                if owner.is_open and holder is not owner and isinstance(value, Const):
                    return UNKNOWN
                return self.resolve(value) if isinstance(value, Imported) else value
        return None

    def attribute(
        self, owner: CodeValue, name: str, node: ast.expr, after: Object | None = None
    ) -> CodeValue:
        if isinstance(owner, Name):
            return options.flag_value(self, owner, name) or library_name(f"{owner.dotted}.{name}")
        if isinstance(owner, Tensor):
            return tensors.attribute(owner, name)
        if isinstance(owner, Const):
            return constants.attribute(owner, name)
        if not isinstance(owner, Object):
            return Method(UNKNOWN, name)
        if owner.kind == "super":
            defining, instance = owner.parents
            return self.attribute(instance, name, node, defining if isinstance(defining, Object) else None)
        if owner.kind == "dict" and owner.is_settings and name in owner.slots:
            return UNKNOWN if owner.slots[name] is MAYBE else owner.slots[name]
        if owner.kind in ("list", "dict"):
            return Method(owner, name)
        if name == "training" and self.trace and self.trace.training is not None:
            return Const(self.trace.training)
        if owner.kind == "torch.finfo":
            return tensors.finfo_limit(self, owner, name, node)
        value = self.member(owner, name, after)
        if value is None:
            return Method(owner, name)
        if name in self.heap.clobbered and owner.kind != "scope" and not isinstance(value, Function):
            return UNKNOWN
        if isinstance(value, Function) and value.owner and "staticmethod" not in value.decorators:
            if "classmethod" in value.decorators:
                return Method(owner.parents[0] if owner.kind == "instance" else owner, value)
            if owner.kind == "instance" and "property" in value.decorators:
                return self.apply(
                    Method(owner, value), CodeCall(self.here(node), self.here(self.frame.statement))
                )
            return Method(owner, value) if owner.kind == "instance" else value
        return UNKNOWN if value is MAYBE else value

    def _constant(self, node: ast.Constant) -> CodeValue:
        return Const(node.value, Place(self.frame.script, node, self.frame.shift))

    def _name(self, node: ast.Name) -> CodeValue:
        value = self.frame.scope.slots.get(node.id)
        if value is None or type(value) is Imported:
            value = self.lookup(self.frame.scope, node.id)
        if value is None and node.id in _BUILTINS:
            return Name(f"builtins.{node.id}")
        return UNKNOWN if value is None else value

    def _attribute(self, node: ast.Attribute) -> CodeValue:
        return self.attribute(self.evaluate(node.value), node.attr, node)

    def _call(self, node: ast.Call) -> CodeValue:
        callee = self.evaluate(node.func)
        frame = self.frame
        call = CodeCall(
            Place(frame.script, node, frame.shift), Place(frame.script, frame.statement, frame.shift)
        )
        for argument in node.args:
            if type(argument) is ast.Starred:
                items = items_of(self.evaluate(argument.value)) or Items((), complete=False)
                call.args += items.values if items.complete and not call.more_args else ()
                call.more_args |= not items.complete
                call.some_args += items.values if call.more_args else ()
            elif call.more_args:
                call.some_args += (self.evaluate(argument),)
            else:
                call.args.append(self.evaluate(argument))
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            if keyword.arg is not None:
                call.kwargs[keyword.arg] = value
                call.key_places[keyword.arg] = self.here(keyword)
            elif isinstance(value, Object) and value.kind == "dict":
                call.kwargs.update((key, item) for key, item in value.slots.items() if isinstance(key, str))
                call.key_places.update((key, at) for key, at in value.places.items() if isinstance(key, str))
                call.more_kwargs |= value.is_open
            else:
                call.more_kwargs = True
        if callee is UNKNOWN and self.trace is not None and self._is_part_of_self(node.func):
            return tensors.unfollowed(self, call)
        return self.apply(callee, call)

    def _is_part_of_self(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        return bool(
            self.frame.method and isinstance(node, ast.Name) and self._name(node) is self.frame.method[1]
        )

    def _spread(self, nodes: list[ast.expr]) -> Items:
        values: list[CodeValue] = []
        complete = True
        for node in nodes:
            if isinstance(node, ast.Starred):
                items = items_of(self.evaluate(node.value)) or Items((), complete=False)
                values += items.values
                complete &= items.complete
            else:
                values.append(self.evaluate(node))
        return Items(tuple(values), complete)

    def _tuple(self, node: ast.Tuple) -> CodeValue:
        return self._spread(node.elts)

    def _list(self, node: ast.List | ast.Set) -> CodeValue:
        made = self.heap.new_list(self._spread(node.elts))
        made.is_written_as_list = True
        return made

    def _dict(self, node: ast.Dict) -> CodeValue:
        made = self.heap.new("dict")
        for key, item in zip(node.keys, node.values, strict=True):
            if key is None:
                constants.update_dict(self, made, self.evaluate(item))
            else:
                self.set_item(made, self.evaluate(key), self.evaluate(item), key)
        return made

    def set_item(self, owner: Object, key: CodeValue, value: CodeValue, key_node: ast.expr) -> None:
        owner = constants.contents(owner)
        if owner.kind == "dict" and isinstance(key, Const) and isinstance(key.value, Hashable):
            self.heap.write(owner, key.value, value)
            owner.places[key.value] = self.here(key_node)
        elif owner.kind == "dict":
            constants.update_dict(self, owner, UNKNOWN)
        elif (items := owner.items) is not None:
            index = int_of(key)
            values = [join(old, value, likely=True) for old in items.values]
            if index is not None and items.complete and -len(values) <= index < len(values):
                values = list(items.values)
                values[index] = value
            self.heap.write(
                owner, ITEMS, Items(tuple(values), items.complete and not isinstance(key_node, ast.Slice))
            )

    def _subscript(self, node: ast.Subscript) -> CodeValue:
        owner, key = self.evaluate(node.value), self.evaluate(node.slice)
        if isinstance(owner, Tensor):
            return tensors.index(self, owner, key, node)
        if isinstance(owner, Const):
            return constants.item(owner, key)
        if isinstance(owner, Name) and owner.dotted.endswith(".__dict__") and (name := text_of(key)):
            return library_name(owner.dotted.removesuffix("__dict__") + name)
        owner = constants.contents(owner)
        if isinstance(owner, Object) and owner.kind == "dict":
            if not isinstance(key, Const):
                return choices.registered_model(self, owner, node.slice)
            value = owner.slots.get(key.value, UNKNOWN)
            return UNKNOWN if value is MAYBE else value
        items = items_of(owner)
        if items is None:
            return UNKNOWN
        if isinstance(key, Const) and isinstance(key.value, slice):
            return self.heap.new_list(Items(items.values[key.value]) if items.complete else Items((), False))
        if isinstance(node.slice, ast.Slice):
            return UNKNOWN
        index = int_of(key)
        if index is not None and items.complete and -len(items.values) <= index < len(items.values):
            return items.values[index]
        return any_of(items)

    def _slice(self, node: ast.Slice) -> CodeValue:
        parts = [self.evaluate(part) if part else None for part in (node.lower, node.upper, node.step)]
        bounds = [int_of(part) for part in parts]
        known = all(part is None or bound is not None for part, bound in zip(parts, bounds, strict=True))
        return Const(slice(*bounds)) if known and bounds[2] != 0 else UNKNOWN

    def _joined_string(self, node: ast.JoinedStr) -> CodeValue:
        parts = []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                value = self.evaluate(part.value)
                parts.append(GAP if part.format_spec or part.conversion > 0 else constants.as_text(value))
            else:
                parts.append(text_of(self.evaluate(part)) or "")
        return constants.string("".join(parts))

    def _binary(self, node: ast.BinOp) -> CodeValue:
        return self.operate(node.op, self.evaluate(node.left), self.evaluate(node.right), node)

    def operate(self, operator: ast.operator, left: CodeValue, right: CodeValue, node: ast.AST) -> CodeValue:
        if isinstance(left, Tensor) or isinstance(right, Tensor):
            return tensors.arithmetic(self, operator, left, right)
        return constants.binary(self, operator, left, right, self.here(node))

    def _unary(self, node: ast.UnaryOp) -> CodeValue:
        if isinstance(node.op, ast.Not):
            outcome = self.test(node.operand)
            return UNKNOWN if outcome is None else Const(not outcome)
        value = self.evaluate(node.operand)
        if (
            isinstance(value, Const)
            and isinstance(value.value, int | float)
            and isinstance(node.op, ast.USub)
        ):
            written_here = isinstance(node.operand, ast.Constant | ast.BinOp | ast.Attribute)
            return Const(-value.value, self.here(node) if written_here else None)
        return value if isinstance(value, Tensor) else UNKNOWN

    def _boolean(self, node: ast.BoolOp) -> CodeValue:
        decisive = isinstance(node.op, ast.Or)
        unsure = False
        for operand in node.values:
            value = self.doubtfully(operand) if unsure else self.evaluate(operand)
            outcome = truth(value)
            if outcome is decisive:
                # An earlier operand may have been the result, but it would have had the same truth.
                return (
                    value if not unsure or (isinstance(value, Const) and value.value is decisive) else UNKNOWN
                )
            if operand is not node.values[-1] and not unsure:
                tensors.note_branch(self, value, operand)
            unsure_before, unsure = unsure, unsure or outcome is None
        return UNKNOWN if unsure_before else value

    def _compare(self, node: ast.Compare) -> CodeValue:
        values = [self.evaluate(operand) for operand in (node.left, *node.comparators)]
        if len(values) > 2:
            return UNKNOWN
        return tensors.compare(node.ops[0], *values) or constants.compare(node.ops[0], *values)

    def _conditional(self, node: ast.IfExp) -> CodeValue:
        outcome = self.test(node.test)
        if outcome is None:
            sides = self.doubtfully(node.body), self.doubtfully(node.orelse)
            return choices.one_model(self, sides) or join(*sides)
        self.decisive.update(dict.fromkeys(self.leaning))
        return self.evaluate(node.body if outcome else node.orelse)

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> CodeValue:
        outer = self.frame.scope
        self.frame.scope = self.heap.new("scope", parents=(outer,))
        made = self.heap.new("dict")
        values: list[CodeValue] = []
        complete = len(node.generators) == 1
        if complete:
            loop = node.generators[0]
            items = self.elements(self.evaluate(loop.iter))
            complete = items.complete
            for item in items.values:
                self.assign(loop.target, item)
                outcomes = [truth(self.evaluate(condition)) for condition in loop.ifs]
                if False in outcomes or None in outcomes:
                    complete &= False in outcomes
                elif isinstance(node, ast.DictComp):
                    self.set_item(made, self.evaluate(node.key), self.evaluate(node.value), node.key)
                else:
                    values.append(self.evaluate(node.elt))
        self.frame.scope = outer
        if not isinstance(node, ast.DictComp):
            return self.heap.new_list(Items(tuple(values), complete))
        if not complete:
            made.slots[OPEN] = UNKNOWN
        return made

    def _lambda(self, node: ast.Lambda) -> CodeValue:
        return Function(node, self.frame.scope, self.here(node))

    def _walrus(self, node: ast.NamedExpr) -> CodeValue:
        value = self.evaluate(node.value)
        self.assign(node.target, value)
        return value

    def _await(self, node: ast.Await) -> CodeValue:
        return self.evaluate(node.value)

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> CodeValue:
        self.frame.returns.append(UNKNOWN)
        if node.value:
            self.heap.escape(self.evaluate(node.value))
        return UNKNOWN


_HANDLERS: dict[type, Callable[..., CodeValue]] = {
    ast.Attribute: Evaluator._attribute,
    ast.Await: Evaluator._await,
    ast.BinOp: Evaluator._binary,
    ast.BoolOp: Evaluator._boolean,
    ast.Call: Evaluator._call,
    ast.Compare: Evaluator._compare,
    ast.Constant: Evaluator._constant,
    ast.Dict: Evaluator._dict,
    ast.DictComp: Evaluator._comprehension,
    ast.GeneratorExp: Evaluator._comprehension,
    ast.IfExp: Evaluator._conditional,
    ast.JoinedStr: Evaluator._joined_string,
    ast.Lambda: Evaluator._lambda,
    ast.List: Evaluator._list,
    ast.ListComp: Evaluator._comprehension,
    ast.Name: Evaluator._name,
    ast.NamedExpr: Evaluator._walrus,
    ast.Set: Evaluator._list,
    ast.SetComp: Evaluator._comprehension,
    ast.Slice: Evaluator._slice,
    ast.Subscript: Evaluator._subscript,
    ast.Tuple: Evaluator._tuple,
    ast.UnaryOp: Evaluator._unary,
    ast.Yield: Evaluator._yield,
    ast.YieldFrom: Evaluator._yield,
}
