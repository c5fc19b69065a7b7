"""Finds everything that one target holds against a view."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from weakref import WeakKeyDictionary

from capability.checks.breach import Beyond, Breach, gathered
from capability.checks.fp16 import overflowing
from capability.checks.judgement import Cause, Effect
from capability.checks.limits import Check, Result, compile_limit, rule_of
from capability.checks.lookalikes import Family, families
from capability.checks.terms import Allowed
from capability.graph.dims import Dim
from capability.graph.dtypes import FP16_MAX
from capability.graph.formats import dialect_of
from capability.graph.model import Node
from capability.passes.view import View, is_stored_weight
from capability.targets.schema import Limit, Operator, Outcome
from capability.targets.target import Support, Target

#: A cause without its nodes, and the view's nodes that it holds for.
CauseAt = tuple[Cause, Sequence[Node]]

_NONE: Mapping[Result, Sequence[Node]] = {}
#: By operator. Planning a fix judges a great many small graphs.
_CHECKS: WeakKeyDictionary[Support, dict[str, list[Check]]] = WeakKeyDictionary()
_OPERATOR_RULES = {"flex": "flex-op", "": "unsupported-op", "ai.onnx.ml": "unsupported-op"}


def _dropped(view: View) -> View:
    """The file's nodes that nothing in the view stands for."""
    if view.lineup.is_whole:
        return replace(view, nodes=())
    left = filterfalse(set(view.originals(view.nodes)).__contains__, view.graph.nodes)
    return replace(view, nodes=tuple(node for node in left if not is_stored_weight(view.graph, node)))


def _stored(view: View) -> View:
    return replace(view, nodes=tuple(node for node in view.graph.nodes if is_stored_weight(view.graph, node)))


class Inspection:
    """One view before one target."""

    def __init__(self, view: View, target: Target) -> None:
        self.view = view
        self.target = target
        self.format = view.graph.format
        self.support = target.formats[self.format]
        self.entries: dict[str, Operator] = {}
        """The entry that was used for each operator."""
        self._dialect = dialect_of(self.format)
        self._checks = _CHECKS.setdefault(self.support, {})
        self._breaches: dict[tuple[Check, Family], Mapping[Result, Sequence[Node]]] = view.remember(
            "breaches", dict
        )
        """The nodes that do not pass. A vendor's targets have many limits in common."""

    def causes(self) -> Iterator[CauseAt]:
        yield from ((cause, ()) for cause in self._of_model())
        for family in families(self.view):
            yield from self._of_nodes(family)
        if self.support.imports_first:
            for family in families(self.view.remember("dropped", lambda: _dropped(self.view))):
                yield from self._of_nodes(family, dropped=True)
        yield from self._of_constant_nodes()
        if self.support.fp16:
            evidence = self.target.fp16_evidence(self.format)
            allowed = Allowed(min=-FP16_MAX, max=FP16_MAX)
            for node, value in overflowing(self.view).items():
                # A mask's fill is told apart from numbers that are merely large.
                found = float(value) if abs(value) >= 1e9 else Beyond("over", FP16_MAX, abs(float(value)))
                breach = Breach("fp16", "constant", found, allowed)
                yield Cause("fp16-overflow", "at-risk", node.op, breach, evidence), [node]

    def _effect(self, outcome: Outcome) -> Effect:
        return self.support.on_unsupported if outcome == "unsupported" else outcome

    def _of_model(self) -> Iterator[Cause]:
        graph, opset = self.view.graph, self.support.opset
        stated = graph.opsets.get("")
        if opset and stated is not None:
            evidence = self.target.evidence_of(opset)
            breach = Breach("opset", None, stated, Allowed(min=opset.min, max=opset.max))
            if opset.min is not None and stated < opset.min:
                yield Cause("unsupported-opset", "fails", None, breach, evidence)
            elif opset.max is not None and stated > opset.max and opset.above != "per-node":
                rule = "unsupported-opset" if opset.above == "fails" else "no-data"
                yield Cause(rule, opset.above, None, breach, evidence)
        model = Node("", graph.inputs, graph.outputs, version=stated or 1)
        for limit in self.support.model_limits:
            if cause := self._from_result(compile_limit(limit)(model, self.view), limit, None):
                yield self._with_dimensions(cause)

    def _with_dimensions(self, cause: Cause) -> Cause:
        if cause.rule != "dynamic-shape" or cause.depends_on_data:
            return cause
        dims = (dim for value in self.view.graph.inputs for dim in value.shape or ())
        names = tuple(dict.fromkeys(dim.name for dim in dims if isinstance(dim, Dim)))
        return replace(cause, breach=replace(cause.breach, names=names))

    def _of_nodes(self, family: Family, *, dropped: bool = False) -> Iterator[CauseAt]:
        nodes, first = family.nodes, family.nodes[0]
        op = first.qualified_op
        if op not in self.entries:
            self.entries[op] = self.target.lookup(self.format, op)
        if op not in self._checks:
            self._checks[op] = [compile_limit(limit) for limit in self.support.limits_on(op)]
        # A dropped node is imported but never lowered to layers.
        entry = self.support.ops.get(op, self.entries[op]) if dropped else self.entries[op]
        # A dropped node is not left to run anywhere, so it cannot fall back.
        if (cause := self._of_operator(first, entry)) and not (dropped and cause.effect == "fallback"):
            fatal = list(self._of_fatal_limits(family)) if cause.effect == "fallback" else []
            yield from fatal
            stopped = {node for _, sharing in fatal for node in sharing}
            if left := [node for node in nodes if node not in stopped] if stopped else nodes:
                yield cause, left
            if cause.effect != "unknown":
                return
        refused: set[Node] = set()
        for check in self._checks[op]:
            if dropped and not check.limit.on_import:
                continue
            for cause, sharing in self._of_check(check, family):
                yield cause, sharing
                if (cause.rule, cause.effect) == ("unsupported-opset", "fails"):
                    refused.update(sharing)
        if known := self._known_form(first, entry):
            for sharing in family.by_sizes.values():
                left = [node for node in sharing if node not in refused] if refused else sharing
                if left and (cause := self._of_newer_form(left[0], known)):
                    yield cause, left

    def _of_check(self, check: Check, family: Family) -> list[CauseAt]:
        if (broken := self._breaches.get((check, family))) is None:
            broken = self._breaches[check, family] = self._breaches_of(check, family)
        if not broken:
            return []
        return [
            (cause, nodes)
            for result, nodes in broken.items()
            if (cause := self._from_result(result, check.limit, nodes[0].op))
        ]

    def _breaches_of(self, check: Check, family: Family) -> Mapping[Result, Sequence[Node]]:
        view = self.view
        if len(family.nodes) == 1 or (check.reach == "outline" and not check.singling):
            result = check(family.nodes[0], view)
            return _NONE if result is True else {result: family.nodes}
        if check.spares(family.nodes[0], view):
            return _NONE
        singled_out = view.remember(
            check.singling, lambda: {x for each in check.singling for x in each(view)}
        )
        answers = family.answers(lambda node: check(node, view), check.reach, singled_out)
        broken = [
            (x, x.excess if isinstance(x, Breach) else 0, nodes) for x, nodes in answers if x is not True
        ]
        return gathered(broken) if broken else _NONE

    def _known_form(self, node: Node, entry: Operator) -> int | None:
        """The older opset at which the importer reads this node, if its operator has changed since."""
        opset = self.support.opset
        known = (entry.known_opset or opset.max) if opset and opset.above == "per-node" else None
        return known if known and node.version > known and self._dialect.has_changed(node, known) else None

    def _of_fatal_limits(self, family: Family) -> Iterator[CauseAt]:
        """A node that is left to the CPU can still stop the toolchain, where a limit names its operator."""
        for check in self._checks[family.nodes[0].qualified_op]:
            if check.limit.outcome == "fails" and check.limit.ops:
                yield from self._of_check(check, family)

    def _of_constant_nodes(self) -> Iterator[CauseAt]:
        limits = self.support.ops["Constant"].limits if "Constant" in self.support.ops else ()
        for check in map(compile_limit, limits):
            for family in families(self.view.remember("stored", lambda: _stored(self.view))):
                yield from self._of_check(check, family)

    def _of_operator(self, node: Node, entry: Operator) -> Cause | None:
        opset = self.support.opset
        listed = node.qualified_op in self.support.ops
        if not listed and opset and opset.above == "per-node" and opset.max and entry.status != "unknown":
            added = self._dialect.first_opset(node, opset.max)
            if added:
                breach = Breach("newer-operator", None, added, Allowed(max=opset.max))
                effect = self.support.on_unsupported if entry.status == "runs" else self._effect(entry.status)
                return Cause("unsupported-op", effect, node.op, breach, self.target.evidence_of(opset))
        if entry.status == "runs":
            return None
        op = node.op if node.domain in ("", "flex", "custom") else node.qualified_op
        effect, breach = self._effect(entry.status), Breach("operator")
        if effect == "unknown":
            return Cause("no-data", effect, op, breach, None, reason=entry.why, advice=entry.advice)
        rule = (
            "unsupported-op" if listed and not node.domain else _OPERATOR_RULES.get(node.domain, "custom-op")
        )
        evidence = self.target.evidence_of(entry)
        return Cause(rule, effect, op, breach, evidence, reason=entry.why, advice=entry.advice)

    def _of_newer_form(self, node: Node, known: int) -> Cause | None:
        opset = self.support.opset
        if not opset or not (feature := self._dialect.newer_feature(node, known)):
            return None
        effect = self._effect(opset.misread)
        rule = "no-data" if effect == "unknown" else "unsupported-opset"
        breach = Breach("newer-form", feature, node.version, Allowed(max=known))
        return Cause(rule, effect, node.op, breach, self.target.evidence_of(opset))

    def _from_result(self, result: Result, limit: Limit, op: str | None) -> Cause | None:
        effect = self._effect(limit.outcome)
        if result is None and effect in ("fails", "fallback"):
            return Cause("no-data", "unknown", op, Breach("undecided"), None, unchecked=limit)
        if not isinstance(result, Breach):
            return None
        rule = "no-data" if effect == "unknown" else limit.rule or rule_of(result)
        return Cause(rule, effect, op, result, self.target.evidence_of(limit), limit, advice=limit.advice)
