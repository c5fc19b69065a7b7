"""Problems as diagnostics, and as the code actions that mend them."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from capability.report import words
from capability.report.escaping import command_line, printable
from capability.report.model import FixOffer
from lsp_server.lint.comments import ignoring, read_comments
from lsp_server.lint.problems import Problem, QuickFix
from lsp_server.lint.script import Place
from lsp_server.positions import Positions
from lsp_server.session import Workspace

FIX_COMMAND = "opcheck.fix"
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
}
_MOST_RELATED = 20


def _shown(session: Workspace, positions: Positions) -> Iterator[tuple[Problem, Place, types.Location]]:
    """Each problem at each of its places. A closed file's export shows only in the files that are open."""
    seen = set()
    for problem, is_open in session.problems():
        places = [problem.place, *problem.lines.values()]
        if problem.call and not positions.is_open(problem.place.script):
            # Many editors show nothing of a file that is closed.
            places.append(problem.call.head)
        for place in places:
            cause = None if problem.lines else (problem.place.script, problem.place.span)
            key = (problem.rule, problem.message, place.script, place.span, cause)
            if key not in seen and (is_open or positions.is_open(place.script)):
                seen.add(key)
                if location := positions.location(place):
                    yield problem, place, location


def _fix_arguments(problem: Problem, offer: FixOffer) -> list[str]:
    return [*(["-t", problem.target] if problem.target else []), *offer.arguments]


def _offers(problem: Problem) -> Iterator[tuple[FixOffer, list[str]]]:
    """The fixes that `opcheck fix` can make, one for each distinct command."""
    offers = (offer for offer in (problem.finding.fixes if problem.finding else ()) if offer.kind != "manual")
    by_command = {tuple(_fix_arguments(problem, offer)): offer for offer in reversed(list(offers))}
    return ((offer, list(arguments)) for arguments, offer in reversed(by_command.items()))


def _message(problem: Problem, place: Place, *, has_actions: bool) -> str:
    """Whatever the client cannot offer as an action is spelled out."""
    fixes = [remedy.title for remedy in problem.remedies if not (has_actions and remedy.edits)]
    lines = [problem.message]
    if not problem.lines and place is not problem.place:
        lines.append(f"at: {problem.place.location}   {problem.place.location.text}")
    if inside := words.inside(problem.finding or problem.to_finding()):
        lines.append(f"in: {inside}")
    if problem.finding is not None and problem.artifact is not None:
        for offer, arguments in () if has_actions else _offers(problem):
            command = command_line(["opcheck", "fix", problem.artifact.name, *arguments])
            fixes.append(f"{command}  ({offer.kind}: {offer.title})")
        fixes += [offer.title for offer in problem.finding.fixes if offer.kind == "manual"]
        scopes = (
            []
            if problem.lines or inside
            else list(dict.fromkeys(n.scope for n in problem.finding.nodes[:100] if n.scope))
        )
        lines += [f"in: {', '.join(scopes[:4])}{', ...' * (len(scopes) > 4)}"] if scopes else []
    lines += [f"why: {problem.why}"] if problem.why else []
    lines += [f"{'or' if position else 'fix'}: {fix}" for position, fix in enumerate(fixes)]
    return "\n".join(map(printable, lines))


def _diagnostic(
    problem: Problem, place: Place, at: types.Range, positions: Positions, *, has_actions: bool
) -> types.Diagnostic:
    if place is problem.place and problem.lines:
        others = [(line, "made by this line") for line in list(problem.lines.values())[:_MOST_RELATED]]
    elif not problem.lines and place is not problem.place:
        others = [(problem.place, "caused by this line")]
    elif problem.related is not None:
        others = [(problem.related, "caused by this line")]
    elif problem.call is not None and (
        problem.call.script is not place.script
        or not problem.call.span.line <= place.span.line <= problem.call.span.end_line
    ):
        others = [(problem.call, "for this call")]
    else:
        others = []
    others += [(problem.inside, "in an installed package")] if problem.inside else []
    related = [
        types.DiagnosticRelatedInformation(location, note)
        for other, note in others
        if (location := positions.location(other))
    ]
    return types.Diagnostic(
        range=at,
        message=_message(problem, place, has_actions=has_actions),
        severity=_SEVERITIES[problem.severity],
        code=problem.rule,
        source="opcheck",
        related_information=related or None,
    )


def diagnostics(
    session: Workspace, positions: Positions, *, has_actions: bool
) -> dict[str, list[types.Diagnostic]]:
    """By URI."""
    found: dict[str, list[types.Diagnostic]] = {}
    for key, document in session.documents.items():
        found.update((part.uri, []) for part in document.parts)
        error, result = session.configuration(document.folder).error, session.result(key)
        facts = result.context.facts if result else None
        is_affected = facts and (facts.exports or facts.conversions or facts.links or facts.commands)
        if error and document.parts and (is_affected or read_comments(document.script).targets):
            top = types.Range(types.Position(0, 0), types.Position(1, 0))
            found[document.parts[0].uri].append(
                types.Diagnostic(top, printable(error), types.DiagnosticSeverity.Error, source="opcheck")
            )
    for problem, place, location in _shown(session, positions):
        diagnostic = _diagnostic(problem, place, location.range, positions, has_actions=has_actions)
        if (other := positions.stand_in(place)) and (moved := positions.location(other)):
            where = f"in a cell with a magic, {'below' if other.span < place.span else 'above'}"
            diagnostic.message += "\n" + printable(f"{where}: {place.location.text}")
            diagnostic.range = moved.range
        found.setdefault(location.uri, []).append(diagnostic)
    return found


def _workspace_edit(remedy: QuickFix, positions: Positions) -> types.WorkspaceEdit | None:
    changes: dict[str, list[types.TextEdit]] = {}
    for edit in remedy.edits:
        location = positions.location(edit.place)
        if location is None:
            return None
        changes.setdefault(location.uri, []).append(types.TextEdit(location.range, edit.text))
    return types.WorkspaceEdit(changes=dict(changes)) if changes else None


def code_actions(
    session: Workspace, positions: Positions, uri: str, within: types.Range
) -> list[types.CodeAction]:
    """For the problems on the lines of a range: edits first, then `opcheck fix`, then ignore comments."""
    ranked: dict[tuple[int, str], types.CodeAction] = {}
    for problem, place, location in _shown(session, positions):
        at = location.range
        if location.uri != uri or at.end.line < within.start.line or at.start.line > within.end.line:
            continue
        diagnostic = [_diagnostic(problem, place, at, positions, has_actions=True)]
        is_plain = problem.rule not in ("invalid-comment", "export-coverage")
        comment = ignoring(problem, place) if is_plain else None
        for rank, remedy in (*((0, remedy) for remedy in problem.remedies), (2, comment)):
            if remedy and (edit := _workspace_edit(remedy, positions)):
                title = printable(remedy.title[0].upper() + remedy.title[1:])
                action = types.CodeAction(title, types.CodeActionKind.QuickFix, diagnostic, edit=edit)
                ranked.setdefault((rank, title + repr(edit)), action)
        for offer, arguments in _offers(problem):
            title = printable(f"Run opcheck fix {' '.join(arguments)} ({offer.kind}: {offer.title})")
            command = types.Command(title, FIX_COMMAND, arguments=[str(problem.artifact), *arguments])
            action = types.CodeAction(title, types.CodeActionKind.QuickFix, diagnostic, command=command)
            ranked.setdefault((1, title), action)
    return [ranked[key] for key in sorted(ranked, key=lambda key: key[0])]
