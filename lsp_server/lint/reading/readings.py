"""Reads a script with its defaults, then with other options, and puts the facts together."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from lsp_server.lint.reading.facts import Facts
from lsp_server.lint.reading.interpreter import Interpreter, is_of_interest
from lsp_server.lint.reading.run import Loader
from lsp_server.lint.script import Place, Script

Fact = TypeVar("Fact")

_MOST_VARIANTS = 4
#: A script that takes longer than this to read is not read again for its other models.
_STEPS_FOR_VARIANTS = 20_000


def read_facts(script: Script, load: Loader) -> Facts:
    """`load` gives the text of another of the user's files."""
    if not is_of_interest(script):
        return Facts()
    run = Interpreter(script, load)
    facts = run.read()
    if run.passed_over:
        _add_missing(facts, Interpreter(script, load, beyond_defaults=True).read())
    steps = run.steps
    for variant in range(1, min(run.choices.count, _MOST_VARIANTS)):
        if steps > _STEPS_FOR_VARIANTS:
            break
        other = Interpreter(script, load, variant=variant)
        more = other.read()
        _add_uses(facts, more)
        _add_missing(facts, more)
        steps += other.steps
    return facts


def _add_uses(facts: Facts, more: Facts) -> None:
    """Adds what another of the script's models does, to the calls that both readings came to."""
    others = {(each.call.place.script, each.call.place.span): each for each in more.origins}
    for origin in facts.origins:
        if other := others.get((origin.call.place.script, origin.call.place.span)):
            origin.forward.include(other.forward, origin.call.head)


def _add_missing(facts: Facts, more: Facts) -> None:
    """Adds the calls and settings that only other options reach."""

    def add(known: list[Fact], found: list[Fact], place: Callable[[Fact], Place]) -> None:
        seen = {(place(each).script, place(each).span) for each in known}
        known += [each for each in found if (place(each).script, place(each).span) not in seen]

    add(facts.exports, more.exports, lambda each: each.call.place)
    add(facts.conversions, more.conversions, lambda each: each.call.place)
    add(facts.others, more.others, lambda each: each.call.place)
    add(facts.assignments, more.assignments, lambda each: each.setting.place)
    add(facts.commands, more.commands, lambda each: each.place)
    # A file's last writer speaks for it, and that should be the one that runs by default.
    usual = facts.links
    reached = {(link.call.place.script, link.call.place.span) for link in usual}
    facts.links = [x for x in more.links if (x.call.place.script, x.call.place.span) not in reached] + usual
    facts.assumed |= more.assumed
    facts.imported += [script for script in more.imported if script not in facts.imported]
