"""The fixes that a finding offers. Every check comes here, so nothing is rewritten or run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from capability.checks.judgement import Cause, Judgement
from capability.checks.lookalikes import signature
from capability.fixes import conversion, pieces, remedies, schemes
from capability.fixes.interface import Refusal, can_fix, catalog_for
from capability.fixes.legalizer import for_offers
from capability.fixes.preview import INHERITED
from capability.fixes.remedies import Remedy
from capability.graph.model import Graph, Node
from capability.report.model import FixKind, FixOffer

#: An offer looks at this many kinds of node at most, to stay cheap on a model with thousands.
_MOST_KINDS = 3
_MOST_NODES = 50
#: With fewer operations, the CPU may as well run all of a model.
_LEAST_WORK = 100_000


def offers_for(cause: Cause, judgement: Judgement) -> tuple[FixOffer, ...]:
    model_format = judgement.view.graph.format
    if model_format not in judgement.target.formats:
        return tuple(conversion.offers(judgement))
    if not can_fix(model_format):
        return ()
    if by_stage := tuple(schemes.offers(cause, judgement)):
        return (*by_stage, *catalog_for(model_format).advice(cause, judgement))
    offers: dict[str, FixOffer] = {}
    found = sorted(
        _found(cause, judgement), key=lambda each: (bool(each.permissions), each.fix.kind != "exact")
    )
    for remedy in found:
        # What changes values is not worth showing beside a way that is ready and safer.
        is_second_best = remedy.fix.kind == "approximate" or remedy.permissions
        if remedy.fix.id not in offers and not (
            is_second_best and any(not x.arguments for x in offers.values())
        ):
            offers[remedy.fix.id] = _offer(remedy)
    advice = catalog_for(model_format).advice(cause, judgement)
    return (*offers.values(), *advice, *(() if found else _cut(cause, judgement)))


def _found(cause: Cause, judgement: Judgement) -> list[Remedy]:
    """Kept, since the offer of a cut asks about every cause of a judgement."""
    known: dict[object, list[Remedy]] = judgement.view.remember("remedies", dict)
    if (key := (judgement.target, cause, cause.nodes)) not in known:
        known[key] = list(remedies_for(cause, judgement))
    return known[key]


def _cut(cause: Cause, judgement: Judgement) -> Iterator[FixOffer]:
    """As advice, since the application has to run the parts in turn."""
    if cause.effect != "fails" or not cause.nodes:
        return
    cut = judgement.view.remember(f"cut for {judgement.target.id}", partial(_plan_cut, judgement))
    if cut and cut.share >= pieces.FAIR_SHARE and cut.work >= _LEAST_WORK and not cut.is_guess:
        title = f"leave it to the CPU with opcheck fix --cut; {pieces.share(cut)}"
        yield FixOffer(id="cut", kind="manual", title=title, arguments=("--cut",))


def _goes_with_a_cut(cause: Cause) -> bool:
    if cause.left_to_cpu:
        # The CPU lacks it too, and only for a custom operator can the application bring a kernel.
        return all(node.domain for node in cause.nodes)
    return bool(cause.nodes) or cause.depends_on_data or cause.rule == "unsupported-opset"


def _plan_cut(judgement: Judgement) -> pieces.Cut | None:
    failures = (cause for cause in judgement.causes if cause.effect == "fails")
    hopeless = [cause for cause in failures if not _found(cause, judgement)]
    if not all(map(_goes_with_a_cut, hopeless)):
        return None
    unfit = frozenset(node for cause in hopeless for node in cause.nodes)
    return judgement.view.shared.remember(("cut", unfit), partial(_cut_around, judgement.view.graph, unfit))


def _cut_around(graph: Graph, unfit: Iterable[Node]) -> pieces.Cut | None:
    try:
        return pieces.plan_cut(graph, unfit)
    except Refusal:
        return None


def model_remedies(cause: Cause, judgement: Judgement) -> Iterator[Remedy]:
    for fix in catalog_for(judgement.view.graph.format).FIXES:
        with suppress(Refusal):
            if remedy := remedies.on_the_model(fix, cause, judgement):
                yield remedy


def remedies_for(cause: Cause, judgement: Judgement) -> Iterator[Remedy]:
    yield from model_remedies(cause, judgement)
    if cause.rule in INHERITED:
        return
    legalizer = for_offers(judgement)
    for node in islice(_kinds(filter(legalizer.ways, cause.nodes[:_MOST_NODES])), _MOST_KINDS):
        if found := list(remedies.on_nodes(legalizer, cause, [node], {})):
            yield from found
            return


def _kinds(nodes: Iterable[Node]) -> Iterator[Node]:
    seen = set()
    for node in nodes:
        if (look := signature(node)) not in seen:
            seen.add(look)
            yield node


def _offer(remedy: Remedy) -> FixOffer:
    fix, then = remedy.fix, tuple(each.id for each in remedy.then)
    if remedy.permissions:
        # As advice, so that no button, quick fix or printed command applies it on the user's behalf.
        arguments = (*remedy.sizes, *remedy.permissions)
        title = f"{remedy.title}, but {remedies.way_forward(remedy)}"
        return FixOffer(id=fix.id, kind="manual", title=title, arguments=arguments, then=then)
    only = (
        [] if remedy.automatic else [*(word for id in (fix.id, *then) for word in ("--only", id)), "--safe"]
    )
    kind: FixKind = "exact" if all(each.kind == "exact" for each in (fix, *remedy.then)) else "approximate"
    arguments = (*remedy.sizes, *only)
    return FixOffer(
        id=fix.id, kind=kind, title=remedy.title, arguments=arguments, then=then, opset=remedy.opset
    )
