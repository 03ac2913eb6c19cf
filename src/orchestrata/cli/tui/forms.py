"""The forms for a new task, a new card and an assignment."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Checkbox, Input, Label, Select

from orchestrata.cli.tui import looks
from orchestrata.cli.tui.dialogs import Call, Dialog, Words
from orchestrata.domain.errors import UsageError
from orchestrata.domain.subagents import Pattern
from orchestrata.domain.teams import CardRole
from orchestrata.domain.text import some
from orchestrata.domain.views import Agents, Row

_LIMITS = "usd=2 timeout=10m attempts=1"


class CardForm(Dialog):
    def __init__(self, call: Call, agents: Agents, noun: str = "card", verb: str = "Add") -> None:
        super().__init__(call, f"New {noun}", verb)
        self.words = Words("What should be done?")
        usual = looks.title("; ".join(agents.checks) or "the project's own").plain
        self._check = Input(placeholder=usual, compact=True, id="check")
        self._allow = Input(placeholder="any path; or such as src/** docs/*.md", compact=True)
        self._accept = Words("what must be so, one criterion a line", compact=True)
        self._limits = Input(placeholder=f"the usual; or such as {_LIMITS}", compact=True)

    def fields(self) -> Iterable[Widget]:
        yield from (self.words, _labelled("Check", self._check), _labelled("Allow", self._allow))
        yield from (_labelled("Accept", self._accept), _labelled("Limits", self._limits))

    def request(self) -> tuple[str, Mapping[str, Any]]:
        check = self._check.value.strip()
        return "board.create", {
            "text": self.words.text,
            "checks": [check] if check else None,
            "allow": _words_in("Allow", self._allow.value),
            "accept": [line.strip() for line in self._accept.text.split("\n") if line.strip()],
            "limits": _limits_in(self._limits.value),
        }


class IntentForm(CardForm):
    def __init__(self, call: Call, agents: Agents, uncommitted: list[str]) -> None:
        super().__init__(call, agents, "task", "Start")
        default = f"the default ({agents.default})" if agents.default else "the default"
        self._agent = _choice(agents.names, default)
        self._team = _choice(["auto", *get_args(Pattern)], "one agent")
        self._read_only = Checkbox("Read-only: an answer, not a change", compact=True)
        unsaved = looks.title(f"Start from uncommitted work: {some(uncommitted, 3)}")
        self._dirty = Checkbox(unsaved, compact=True)
        self._dirty.display = bool(uncommitted)

    def fields(self) -> Iterable[Widget]:
        yield from super().fields()
        yield from (_labelled("Agent", self._agent), _labelled("Team", self._team))
        yield from (self._read_only, self._dirty)

    def request(self) -> tuple[str, Mapping[str, Any]]:
        return "task.create", {
            **super().request()[1],
            "agent": self._agent.selection,
            "pattern": self._team.selection,
            "read_only": self._read_only.value,
            "dirty": self._dirty.value,
        }


class AssignForm(Dialog):
    def __init__(self, call: Call, agents: Agents, card: Row) -> None:
        super().__init__(call, card.title, "Assign")
        self._card = card.id
        self._agent = _choice(agents.names, "choose one", agents.default)
        self._role = _choice(get_args(CardRole), "choose one", "coder")
        self._remove = Checkbox("Remove this assignment", compact=True)

    def fields(self) -> Iterable[Widget]:
        return _labelled("Agent", self._agent), _labelled("Role", self._role), self._remove

    def request(self) -> tuple[str, Mapping[str, Any]]:
        who = {"agent": self._agent.selection or "", "role": self._role.selection or "coder"}
        return "board.assign", {"task": self._card, "remove": self._remove.value, **who}


def _words_in(label: str, text: str) -> list[str]:
    """As a shell parts them, and a comma may follow each."""
    try:
        return [word for each in shlex.split(text) if (word := each.removesuffix(","))]
    except ValueError as error:
        raise UsageError(f"{label} cannot be read: {str(error).lower()}.") from None


def _limits_in(text: str) -> dict[str, str]:
    pairs = [word.partition("=") for word in _words_in("Limits", text)]
    if not all(name and value for name, _, value in pairs):
        raise UsageError("A limit needs a name and a value.", f"Write them as {_LIMITS}.")
    return {name: value for name, _, value in pairs}


def _choice(names: Iterable[str], blank: str, first: str | None = None) -> Select[str]:
    options = {name: looks.title(name) for name in names}
    value = first if first in options else Select.NULL
    pairs = [(label, name) for name, label in options.items()]
    return Select(pairs, prompt=blank, value=value, compact=True)


def _labelled(label: str, field: Widget) -> Widget:
    return Horizontal(Label(label), field, classes="field")
