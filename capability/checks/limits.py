"""Evaluates a target's limits on one node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from msgspec import Struct

from capability.checks.breach import Beyond, Breach, Found
from capability.checks.lookalikes import Reach
from capability.checks.measures import all_measures
from capability.checks.subjects import (
    NOT_THERE,
    TENSOR_SUBJECTS,
    UNDECIDED,
    as_found,
    as_items,
    at_axes,
    select,
)
from capability.checks.terms import Allowed, CauseKind
from capability.graph.dims import Dim
from capability.graph.model import Node
from capability.passes.view import View
from capability.targets.schema import Limit, Test, subjects_of

if TYPE_CHECKING:
    from capability.checks.measures import SinglesOut

#: A test gives True, a Breach, or None where it cannot tell.
Result = bool | Breach | None
Evaluate = Callable[[Node, View], Result]

_MISSING = Breach("form")
_RULES: dict[CauseKind, str] = {
    "dtype": "unsupported-dtype",
    "rank": "unsupported-shape",
    "dim": "unsupported-shape",
    "elements": "unsupported-shape",
    "quantization": "unsupported-quantization",
    "constant": "non-constant-input",
    "static": "dynamic-shape",
    "operator": "unsupported-op",
}


def rule_of(breach: Breach) -> str:
    """The rule that follows from the subject, for a limit that names none."""
    if breach.kind in ("measure", "predicate"):
        return all_measures()[breach.subject or ""].rule
    return _RULES.get(breach.kind, "unsupported-attribute")


def _allowed(test: Test) -> Allowed | None:
    if test.among == ():
        return None
    return Allowed(among=test.among, not_among=test.not_among, min=test.min, max=test.max)


def _against_bounds(test: Test, item: Any) -> Found:
    if not isinstance(item, str):
        if test.max is not None and item > test.max:
            return Beyond("over", test.max, item)
        if test.min is not None and item < test.min:
            return Beyond("under", test.min, item)
    return as_found(item)


def _matches(test: Test, item: Any) -> bool:
    if test.among is not None and item not in test.among:
        return False
    if test.not_among is not None and item in test.not_among:
        return False
    if isinstance(item, str):
        return test.min is None and test.max is None
    return (test.min is None or item >= test.min) and (test.max is None or item <= test.max)


def _first_wrong(test: Test, items: Sequence[object], condition: bool) -> object:
    """The first item that fails the test; else UNDECIDED; else None."""
    outcome: object = None
    for item in items:
        if item is UNDECIDED:
            outcome = UNDECIDED
        elif item is NOT_THERE or item is None:
            if condition:
                return NOT_THERE
        elif not _matches(test, item):
            return item
    return NOT_THERE if condition and not items else outcome


def _tensors(test: Test, name: str, condition: bool) -> Evaluate:
    read, selectors, allowed = TENSOR_SUBJECTS[name], getattr(test, name), _allowed(test)

    def evaluate(node: Node, view: View) -> Result:
        result: Result = True
        for role, value in select(selectors, node, view):
            wrong = _first_wrong(test, read(value, test, view) if value else (), condition)
            if wrong is NOT_THERE:
                return _MISSING
            if wrong is UNDECIDED:
                result = None
            elif wrong is not None:
                found = as_found(wrong) if name == "rank" else _against_bounds(test, wrong)
                return Breach(cast(CauseKind, name), role, found, allowed, test.axes)
        return result

    return evaluate


def _attribute(test: Test, name: str, condition: bool) -> Evaluate:
    def evaluate(node: Node, view: View) -> Result:
        value = node.attrs.get(name)
        wrong = _first_wrong(test, at_axes(as_items(value), test.axes), condition)
        if wrong is None or wrong is UNDECIDED:
            return True if wrong is None else None
        return Breach("attr", name, as_found(value), _allowed(test), test.axes)

    return evaluate


def _named(test: Test, name: str, condition: bool) -> Evaluate:
    measure, untrue = all_measures()[name], Breach("predicate", name)

    def evaluate(node: Node, view: View) -> Result:
        value = measure.function(node, view)
        if value is None:
            return None
        if value == () and not condition:
            return True
        if measure.is_predicate:
            return True if value else untrue
        if _first_wrong(test, at_axes(as_items(value), test.axes), condition) is None:
            return True
        explanation = measure.explain(node, view) if measure.explain else ""
        return Breach("measure", name, as_found(value), _allowed(test), test.axes, explanation=explanation)

    return evaluate


def _constant(test: Test, condition: bool) -> Evaluate:
    def evaluate(node: Node, view: View) -> Result:
        for role, value in select(test.constant or (), node, view):
            if condition if value is None else not view.is_constant(value):
                return Breach("constant", role)
        return True

    return evaluate


def _static(test: Test, condition: bool) -> Evaluate:
    def evaluate(node: Node, view: View) -> Result:
        kinds: set[str] = set()
        for _, value in select(test.static or (), node, view):
            if value is None:
                if condition:
                    return _MISSING
            elif value.shape is None:
                kinds.add("unknown")
            else:
                kinds.update(dim.kind for dim in at_axes(value.shape, test.axes) if isinstance(dim, Dim))
        for origin in ("data", "input"):
            if origin in kinds:
                return Breach("static", found=origin, axes=test.axes)
        return None if kinds else True

    return evaluate


def _presence(test: Test) -> Evaluate:
    def evaluate(node: Node, view: View) -> Result:
        for role, value in select(test.present or test.absent or (), node, view):
            if (value is None) == bool(test.present):
                return Breach("present" if test.present else "absent", role)
        return True

    return evaluate


def _any(test: Test, condition: bool) -> Evaluate:
    options = [_compile(option, condition) for option in test.any]

    def evaluate(node: Node, view: View) -> Result:
        results = []
        for option in options:
            results.append(option(node, view))
            if results[-1] is True:
                return True
        return None if None in results else results[0]

    return evaluate


def _compile(test: Test, condition: bool) -> Evaluate:
    """In a `condition`, what is not there does not hold; in a requirement it passes."""
    subject = next(iter(subjects_of(test)), None)
    if subject in TENSOR_SUBJECTS:
        return _tensors(test, subject, condition)
    if test.attr:
        return _attribute(test, test.attr, condition)
    if name := test.measure or test.predicate:
        return _named(test, name, condition)
    if subject in ("constant", "static", "any"):
        return {"constant": _constant, "static": _static, "any": _any}[subject](test, condition)
    if subject:
        return _presence(test)
    return lambda node, view: Breach("operator")


def _reach(*tests: Test) -> Reach:
    reaches = {_reach(*test.any) for test in tests if test.any}
    for test in tests:
        if name := test.measure or test.predicate:
            reaches.add(all_measures()[name].reach)
        elif test.value or test.dim or test.elements:
            reaches.add("sizes")
    return "graph" if "graph" in reaches else "sizes" if "sizes" in reaches else "outline"


def _singling(*tests: Test) -> tuple[SinglesOut, ...]:
    names = filter(None, (test.measure or test.predicate for test in tests))
    own = filter(None, (all_measures()[name].singles_out for name in names))
    return (*own, *(each for test in tests if test.any for each in _singling(*test.any)))


def _reads_outline(*tests: Test) -> bool:
    return _reach(*tests) == "outline" and not _singling(*tests)


def _all_hold(conditions: Sequence[Evaluate], node: Node, view: View) -> bool | None:
    outcome: bool | None = True
    for condition in conditions:
        result = condition(node, view)
        if result is None:
            outcome = None
        elif result is not True:
            return False
    return outcome


def _opposite(test: Test) -> Evaluate:
    """Describes a node that meets a condition, by testing it against a bound that nothing passes."""
    if test.any:
        return lambda node, view: next(
            (
                _opposite(option)(node, view)
                for option in test.any
                if _compile(option, True)(node, view) is True
            ),
            None,
        )
    if test.present or test.absent:
        return _presence(Test(present=test.absent, absent=test.present))
    subject = subjects_of(test)[0]
    if subject in ("constant", "static", "predicate", "dim", "elements", "value"):
        return lambda node, view: None
    return _compile(Test(**{subject: getattr(test, subject)}, axes=test.axes, among=()), False)


class Check(Struct, frozen=True, eq=False):
    """A limit, ready to evaluate."""

    limit: Limit
    reach: Reach
    singling: tuple[SinglesOut, ...]
    """Between them, these give the nodes for which it reaches the graph after all."""
    test: Evaluate
    when: tuple[Evaluate, ...]
    unless: tuple[Evaluate, ...]
    spares: Callable[[Node, View], bool]
    """Whether a node's outline alone shows that it passes, as then do all that look like it."""

    def __call__(self, node: Node, view: View) -> Result:
        applies = _all_hold(self.when, node, view) if self.when else True
        if applies is False:
            return True
        result = self.test(node, view)
        if result is True:
            return True
        excused = _all_hold(self.unless, node, view) if self.unless else False
        if excused:
            return True
        return None if applies is None or excused is None else result


def _refusal(limit: Limit) -> Evaluate:
    """For a limit with no subject: names what made it apply."""
    describers = [_opposite(test) for test in limit.when] + [_compile(test, False) for test in limit.unless]

    def evaluate(node: Node, view: View) -> Result:
        found = [part for describe in describers if isinstance(part := describe(node, view), Breach)]
        if not found:
            return Breach("form" if describers else "operator")
        return replace(found[0], explanation="", also=found[1] if len(found) > 1 else None)

    return evaluate


@cache
def compile_limit(limit: Limit) -> Check:
    test = _compile(limit, False) if subjects_of(limit) else _refusal(limit)
    when, unless = (tuple(_compile(each, True) for each in tests) for tests in (limit.when, limit.unless))
    early = [each for each, stated in zip(when, limit.when, strict=True) if _reads_outline(stated)]
    is_early, is_excused_early = _reads_outline(limit), unless and _reads_outline(*limit.unless)

    def spares(node: Node, view: View) -> bool:
        return (
            _all_hold(early, node, view) is False
            or (is_early and test(node, view) is True)
            or bool(is_excused_early and _all_hold(unless, node, view))
        )

    tests = limit, *limit.when, *limit.unless
    return Check(limit, _reach(*tests), _singling(*tests), test, when, unless, spares)
