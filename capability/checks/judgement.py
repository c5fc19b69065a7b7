"""What judging a graph against one target gives, still in terms of the graph's own nodes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from capability.checks.breach import Beyond, Breach
from capability.checks.placements import Placement, Placements
from capability.checks.terms import Allowed, CauseKind, Verdict
from capability.graph.model import Node
from capability.passes.view import View
from capability.targets.limit_ids import default_id
from capability.targets.schema import Evidence, EvidenceKind, Limit, Scalar
from capability.targets.target import Target

#: Worst first.
Effect = Literal["fails", "fallback", "at-risk", "unknown", "note"]
EFFECTS: tuple[Effect, ...] = ("fails", "fallback", "at-risk", "unknown", "note")


@dataclass(frozen=True)
class Cause:
    rule: str
    effect: Effect
    op: str | None
    """None for a cause in the model as a whole."""
    breach: Breach
    evidence: Evidence | None
    limit: Limit | None = None
    """The limit that was broken; None where the operator itself is the cause."""
    unchecked: Limit | None = None
    """For an `undecided` cause: the limit that could not be checked."""
    reason: str = ""
    """The `why` of the operator's entry in the target file. Like `advice`, it is only shown."""
    advice: str = ""
    left_to_cpu: bool = False
    """It is the host's objection to nodes that fell back."""
    nodes: tuple[Node, ...] = field(default=(), compare=False)
    """Nodes of the file, not of the view."""

    @property
    def kind(self) -> CauseKind:
        return self.breach.kind

    @property
    def subject(self) -> str | None:
        return self.breach.subject

    @property
    def found(self) -> Scalar | tuple[Scalar, ...] | None:
        found = self.breach.found
        return found.value if isinstance(found, Beyond) else found

    @property
    def allowed(self) -> Allowed | None:
        return self.breach.allowed

    @property
    def limit_id(self) -> str | None:
        limit = self.limit or self.unchecked
        return (limit.id or default_id(limit, self.op or "model")) if limit else None

    @property
    def depends_on_data(self) -> bool:
        """It is about a size that follows from the data, which no choice of input sizes would fix."""
        return self.kind == "static" and self.found == "data"

    @property
    def is_consequence(self) -> bool:
        """Its nodes fall back only because another cause ends the device's one partition before them."""
        return self.limit is not None and self.limit.in_partition == "later"

    @property
    def is_in_file(self) -> bool:
        """It stands for one of the Graph's problems, which are the same on every target."""
        return self.kind == "file"


@dataclass(frozen=True)
class Judgement:
    target: Target
    view: View
    verdict: Verdict
    evidence: EvidenceKind
    causes: tuple[Cause, ...]
    """Worst first."""
    placements: Placements
    partitions: tuple[Placement, ...] = ()
    """With fallback: the pieces in the order that they run, each `native` or `fallback`."""
    saw_data: bool = False
    """Its causes include what the user's inputs showed."""

    @property
    def fp16_checked(self) -> Literal["constants", "data"] | None:
        support = self.target.formats.get(self.view.graph.format)
        return ("data" if self.saw_data else "constants") if support and support.fp16 else None

    @property
    def at_risk(self) -> bool:
        return any(cause.effect == "at-risk" for cause in self.causes)
