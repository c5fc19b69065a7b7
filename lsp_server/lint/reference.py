"""What `explain` says of the rules, on models and on code."""

from __future__ import annotations

import capability.checks.rules  # noqa: F401 - registers the rules on models
import lsp_server.lint.rules  # noqa: F401 - registers the rules on code
from capability.errors import OpcheckError
from capability.rules import RULES, Rule
from capability.tomlfile import did_you_mean


def explain_rule(name: str | None) -> str:
    """With no name, a line for each rule."""
    if name is None:
        width = max(map(len, RULES))
        rules = sorted(RULES.values(), key=lambda rule: (rule.subject != "model", rule.name))
        return "\n".join(f"{rule.name:<{width}}  {rule.summary}" for rule in rules)
    rule = _find_rule(name)
    return f"{rule.name} (a rule on {'models' if rule.subject == 'model' else 'code'})\n\n{rule.doc}"


def _find_rule(name: str) -> Rule:
    # As pasted from a finding: `error[unsupported-op]`.
    key = name.rpartition("[")[2].rstrip("]").lower()
    if key in RULES:
        return RULES[key]
    hint = did_you_mean(key, list(RULES)) or "; `opcheck explain` lists them, and `--log FILE` explains a log"
    raise OpcheckError(f"no rule is called {name!r}{hint}")
