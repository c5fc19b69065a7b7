"""Finds everything that one target holds against a view."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from capability.checks.fp16 import overflowing
from capability.checks.judgement import Cause, Effect
from capability.checks.limits import Breach, Check, Result, compile_limit
from capability.checks.lookalikes import Family, families
from capability.checks.opsets import first_opset, has_changed, newer_feature
from capability.graph.model import Dim, Node
from capability.passes.view import View, is_stored_weight
from capability.targets.schema import Limit, Operator, Outcome
from capability.targets.target import Target
from capability.targets.wording import describe_limit

#: A cause without its nodes, and the view's nodes that it holds for.
Found = tuple[Cause, Sequence[Node]]

_OPERATOR_RULES = {"flex": "flex-op", "": "unsupported-op", "ai.onnx.ml": "unsupported-op"}


def _dropped(view: View) -> View:
    """The file's nodes that nothing in the view stands for."""
    kept = {original for node in view.nodes for original in node.originals}
    left = (node for node in view.graph.nodes if node not in kept)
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
        self._checks: dict[str, list[Check]] = {}

    def causes(self) -> Iterator[Found]:
        yield from ((cause, ()) for cause in self._of_model())
        for family in families(self.view):
            yield from self._of_nodes(family)
        if self.support.imports_first:
            for family in families(self.view.remember("dropped", lambda: _dropped(self.view))):
                yield from self._of_nodes(family, dropped=True)
        yield from self._of_constant_nodes()
        if self.support.fp16:
            evidence = self.target.fp16_evidence(self.format)
            why = (
                "this device computes in fp16, where anything beyond 65504 is infinite and can turn into NaN"
            )
            for node, value in overflowing(self.view).items():
                size = f"of {value:.2g}" if abs(value) >= 1e9 else "beyond 65504"
                yield (
                    Cause("fp16-overflow", "at-risk", node.op, f"with a constant {size}", why, evidence),
                    [node],
                )

    def _effect(self, outcome: Outcome) -> Effect:
        return self.support.on_unsupported if outcome == "unsupported" else outcome

    def _of_model(self) -> Iterator[Cause]:
        graph, opset = self.view.graph, self.support.opset
        stated = graph.opsets.get("")
        if opset and stated is not None:
            evidence = self.target.evidence_of(opset)
            if opset.min is not None and stated < opset.min:
                why = f"its importer reads opset {opset.min} and later"
                yield Cause("unsupported-opset", "fails", None, f"opset {stated}", why, evidence)
            elif opset.max is not None and stated > opset.max and opset.above != "per-node":
                rule = "unsupported-opset" if opset.above == "fails" else "no-data"
                lead = "its importer reads" if opset.above == "fails" else "there is data for"
                why = f"{lead} opsets up to {opset.max}"
                yield Cause(rule, opset.above, None, f"opset {stated}", why, evidence)
        model = Node("", graph.inputs, graph.outputs, version=stated or 1)
        for limit in self.support.model_limits:
            if cause := self._from_result(compile_limit(limit)(model, self.view), limit, None):
                yield replace(cause, detail=self._model_detail(cause))

    def _model_detail(self, cause: Cause) -> str:
        dims = (dim for value in self.view.graph.inputs for dim in value.shape or ())
        names = list(dict.fromkeys(dim.name for dim in dims if isinstance(dim, Dim)))
        if cause.rule == "dynamic-shape" and names and "data" not in cause.detail:
            return f"a dynamic input shape ({', '.join(names[:4])}{', ...' * (len(names) > 4)})"
        lead = "" if cause.rule == "unsupported-ir-version" else "a model"
        return f"{lead} {cause.detail}".strip().removeprefix("with ")

    def _of_nodes(self, family: Family, *, dropped: bool = False) -> Iterator[Found]:
        nodes, first = family.nodes, family.nodes[0]
        op = first.qualified_op
        if op not in self.entries:
            self.entries[op] = self.target.lookup(self.format, op)
            self._checks[op] = [compile_limit(limit) for limit in self.support.limits_on(op)]
        # A dropped node is imported but never lowered to layers.
        entry = self.support.ops.get(op, self.entries[op]) if dropped else self.entries[op]
        # A dropped node is not left to run anywhere, so it cannot fall back.
        if (cause := self._of_operator(first, entry)) and not (dropped and cause.effect == "fallback"):
            fatal = list(self._of_fatal_limits(family)) if cause.effect == "fallback" else []
            yield from fatal
            stopped = {node for _, sharing in fatal for node in sharing}
            if left := [node for node in nodes if node not in stopped]:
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
            for sharing in family.groups("sizes"):
                left = [node for node in sharing if node not in refused]
                if left and (cause := self._of_newer_form(left[0], known)):
                    yield cause, left

    def _of_check(self, check: Check, family: Family) -> list[Found]:
        broken = family.breaches.get(check)
        if broken is None:
            broken = family.breaches[check] = {}
            for sharing in family.groups(check.reach):
                if (result := check(sharing[0], self.view)) is not True:
                    broken.setdefault(result, []).extend(sharing)
        if not broken:
            return []
        return [
            (cause, nodes)
            for result, nodes in broken.items()
            if (cause := self._from_result(result, check.limit, nodes[0].op))
        ]

    def _known_form(self, node: Node, entry: Operator) -> int | None:
        """The older opset at which the importer reads this node, if its operator has changed since."""
        opset = self.support.opset
        known = (entry.known_opset or opset.max) if opset and opset.above == "per-node" else None
        return known if known and node.version > known and has_changed(node, known) else None

    def _of_fatal_limits(self, family: Family) -> Iterator[Found]:
        """A node that is left to the CPU can still stop the toolchain, where a limit names its operator."""
        for check in self._checks[family.nodes[0].qualified_op]:
            if check.limit.outcome == "fails" and check.limit.ops:
                yield from self._of_check(check, family)

    def _of_constant_nodes(self) -> Iterator[Found]:
        limits = self.support.ops["Constant"].limits if "Constant" in self.support.ops else ()
        for check in map(compile_limit, limits):
            for family in families(self.view.remember("stored", lambda: _stored(self.view))):
                yield from self._of_check(check, family)

    def _of_operator(self, node: Node, entry: Operator) -> Cause | None:
        opset = self.support.opset
        listed = node.qualified_op in self.support.ops
        if not listed and opset and opset.above == "per-node" and opset.max and entry.status != "unknown":
            added = first_opset(node, opset.max)
            if added:
                why = f"{node.op} came with opset {added}, and this importer knows opsets up to {opset.max}"
                effect = self.support.on_unsupported if entry.status == "runs" else self._effect(entry.status)
                return Cause("unsupported-op", effect, node.op, "", why, self.target.evidence_of(opset))
        if entry.status == "runs":
            return None
        op = node.op if node.domain in ("", "flex", "custom") else node.qualified_op
        evidence = self.target.evidence_of(entry)
        if self._effect(entry.status) == "unknown":
            why = entry.why or "no source says whether this target takes it"
            return Cause("no-data", "unknown", op, "", why, None, entry.advice)
        rule = (
            "unsupported-op" if listed and not node.domain else _OPERATOR_RULES.get(node.domain, "custom-op")
        )
        why = (
            entry.why
            or {
                "flex-op": "it is a full TensorFlow kernel, which needs the Flex delegate",
                "custom-op": "it is not a standard operator, and this target has no kernel for it",
                "unsupported-op": "this target does not have the operator",
            }[rule]
        )
        return Cause(rule, self._effect(entry.status), op, "", why, evidence, entry.advice)

    def _of_newer_form(self, node: Node, known: int) -> Cause | None:
        opset = self.support.opset
        if not opset or not (feature := newer_feature(node, known)):
            return None
        effect = self._effect(opset.misread)
        why = f"this importer reads {node.op} as it was at opset {known}, before it had {feature}"
        rule = "no-data" if effect == "unknown" else "unsupported-opset"
        return Cause(rule, effect, node.op, f"at opset {node.version}", why, self.target.evidence_of(opset))

    def _from_result(self, result: Result, limit: Limit, op: str | None) -> Cause | None:
        effect = self._effect(limit.outcome)
        if result is None and effect in ("fails", "fallback"):
            why = f"a limit could not be checked: {limit.why or describe_limit(limit)}"
            return Cause("no-data", "unknown", op, "with a shape or value that is not known", why, None)
        if not isinstance(result, Breach):
            return None
        rule = "no-data" if effect == "unknown" else limit.rule or result.rule
        why = "; ".join(filter(None, (result.explanation, limit.why or describe_limit(limit))))
        if effect == "unknown" and limit.outcome == "unsupported":
            why = f"a related device refuses it, and nothing is known of this one: {why}"
        return Cause(
            rule, effect, op, result.detail, why, self.target.evidence_of(limit), limit.advice, limit
        )
