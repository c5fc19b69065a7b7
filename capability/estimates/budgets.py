"""Budgets for memory, and how an estimate stands against them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import tomli
from msgspec import Struct
from msgspec.structs import asdict

from capability.errors import OpcheckError
from capability.estimates.sizes import parse_size
from capability.targets.schema import Budget
from capability.targets.target import Target
from capability.tomlfile import did_you_mean

if TYPE_CHECKING:
    from capability.checks.terms import Verdict
    from capability.estimates.estimator import Estimate

#: Bytes, by the fields of Budget.
Budgets = Mapping[str, int]
#: A board's name or `KIND=SIZE`, several of those, or sizes by kind.
Stated = str | Iterable[str] | Mapping[str, int | str] | Budget


@cache
def boards() -> Mapping[str, Mapping[str, Any]]:
    return tomli.loads(Path(__file__).with_name("boards.toml").read_text(encoding="utf-8"))


def read_budgets(stated: Stated | None) -> Budgets:
    """A later figure replaces an earlier one, so that a board's can be narrowed."""
    if isinstance(stated, Budget):
        stated = {kind: size for kind, size in asdict(stated).items() if size is not None}
    if isinstance(stated, Mapping):
        return {kind.lower(): _size(kind.lower(), size) for kind, size in stated.items()}
    budgets: dict[str, int] = {}
    for word in ",".join([stated] if isinstance(stated, str) else stated or ()).split(","):
        name, equals, size = (part.strip() for part in word.lower().partition("="))
        if equals:
            budgets[name] = _size(name, size)
        elif name in boards():
            budgets |= {kind: boards()[name][kind] for kind in ("ram", "flash")}
        elif name:
            hint = did_you_mean(name, boards()) or f"; give ram=SIZE, or one of {', '.join(boards())}"
            raise OpcheckError(f"budget: no board is called {word.strip()!r}{hint}")
    return budgets


def _size(kind: str, size: int | str) -> int:
    if kind not in Budget.__struct_fields__:
        raise OpcheckError(f"budget: expected ram, flash or tensor, not {kind!r}")
    try:
        return parse_size(size)
    except ValueError as error:
        raise OpcheckError(f"budget: {kind}: {error}") from None


class Standing(Struct, frozen=True):
    kind: str
    budget: int
    needed: int | None
    outcome: Literal["fits", "likely fits", "unsure", "likely over", "over"]

    @property
    def is_over(self) -> bool:
        return self.outcome in ("likely over", "over")


def standings(estimate: Estimate, target: Target, model_format: str, own: Budgets) -> list[Standing]:
    """The user's `own` budgets replace the target's."""
    support, memory = target.formats.get(model_format), estimate.memory
    found = []
    for kind, budget in {**read_budgets(target.budget), **own}.items():
        margin: float | None = 0
        if kind == "flash":
            # Vela compresses the weights, by as much as their values allow, and adds its commands.
            # A toolchain that quantizes writes a file of its own, too.
            needed, can_shrink = estimate.stored_bytes, bool(support and support.memory in ("vela", "int8"))
            margin = None if can_shrink else 0
        elif memory is None:
            found.append(Standing(kind, budget, None, "unsure"))
            continue
        else:
            if kind == "ram":
                needed, margin, can_shrink = memory.total, memory.margin, memory.can_shrink
            else:
                needed, can_shrink = memory.largest[0].size if memory.largest else 0, False
            margin = margin if memory.is_whole else None
        if needed > budget:
            is_sure = not can_shrink and needed * (1 - (margin or 0)) > budget
            found.append(Standing(kind, budget, needed, "over" if is_sure else "likely over"))
        elif needed * (2 if margin is None else 1 + margin) > budget:
            found.append(Standing(kind, budget, needed, "unsure"))
        else:
            found.append(Standing(kind, budget, needed, "likely fits" if margin is None else "fits"))
    return found


def verdict_within(verdict: Verdict, found: Iterable[Standing]) -> Verdict:
    outcomes = {each.outcome for each in found}
    if verdict == "fails" or "over" in outcomes:
        return "fails"
    return "unknown" if "likely over" in outcomes and verdict == "runs" else verdict
