"""The fixes that a finding offers. Every check comes here, so nothing is rewritten or run."""

from __future__ import annotations

from capability.checks.judgement import Cause, Judgement
from capability.fixes.interface import Refusal, can_fix, catalog_for
from capability.report.model import FixOffer


def offers_for(cause: Cause, judgement: Judgement) -> tuple[FixOffer, ...]:
    model_format = judgement.view.graph.format
    if not can_fix(model_format) or model_format not in judgement.target.formats:
        return ()
    catalog = catalog_for(model_format)
    offers: dict[str, FixOffer] = {}
    for fix in catalog.FIXES:
        # An approximation is not worth showing beside an exact way.
        if fix.id in offers or (
            fix.kind == "approximate" and any(not each.arguments for each in offers.values())
        ):
            continue
        try:
            proposal = fix.propose(cause, judgement)
        except Refusal:
            continue
        if proposal is not None:
            arguments = proposal.arguments + (() if fix.is_automatic_for(cause) else ("--only", fix.id))
            offers[fix.id] = FixOffer(
                id=fix.id, kind=fix.kind, title=proposal.title or fix.title, arguments=arguments
            )
    return (*offers.values(), *catalog.advice(cause, judgement))
