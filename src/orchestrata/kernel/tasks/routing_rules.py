"""The routing rules: which agent takes a task that names none."""

import re
from collections.abc import Sequence

from orchestrata.config.globs import matcher
from orchestrata.config.settings import Rule
from orchestrata.domain.events import Chosen
from orchestrata.domain.requests import Intent

_PATH = re.compile(r"[\w@.-]*[./][\w@./-]*[\w/]")
_SEARCHED_CHARS = 20_000


def route(rules: Sequence[Rule], intent: Intent, task_class: str | None = None) -> Chosen | None:
    """The first rule that fits."""
    for rule in rules:
        tests = {
            f"the label `{rule.label}`": rule.label and rule.label in intent.labels,
            f"the path `{rule.path}`": rule.path and _is_about(rule.path, intent),
            f"the class `{rule.task_class}`": rule.task_class and rule.task_class == task_class,
        }
        named = {what: holds for what, holds in tests.items() if holds is not None}
        if all(named.values()):
            return Chosen("agent", rule.agent, f"A routing rule matches {' and '.join(named)}.")
    return None


def _is_about(path: str, intent: Intent) -> bool:
    """All of its allowlist lies there, or with no allowlist, a path that its text names."""
    fits = matcher([path.removeprefix("./").rstrip("/")]).fullmatch
    if intent.allow:
        return all(fits(each) or fits(f"{each}/") for each in intent.allow)
    words = intent.text[:_SEARCHED_CHARS].split()
    found = (_PATH.search(word[:300]) for word in words)
    return any(fits(each[0].removeprefix("./")) for each in found if each)
