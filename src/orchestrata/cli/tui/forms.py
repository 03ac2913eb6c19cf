"""What a dialog asks for: a new task, a new card, an assignment, or the words for an action."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, get_args

from textual import events
from textual.containers import Horizontal
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Checkbox, Input, Label, Select, Static, TextArea

from orchestrata.cli.tui import looks
from orchestrata.cli.tui.lines import Line, Lines
from orchestrata.domain.errors import UsageError
from orchestrata.domain.subagents import Pattern
from orchestrata.domain.teams import CardRole
from orchestrata.domain.text import some
from orchestrata.domain.views import Agents, Offer, Row

_LIMITS = "usd=2 timeout=10m attempts=1"


# A method and its parameters.
Request = tuple[str, Mapping[str, Any]]


class Form(Protocol):
    """`verb` labels the button that sends it."""

    heading: str
    verb: str

    def fields(self) -> Iterable[Widget]: ...

    def request(self) -> Request:
        """Raises a `UsageError` if a field cannot be read."""


class Words(TextArea):
    """Enter sends, and Ctrl+J starts a new line. A paste keeps its lines."""

    class Submitted(Message):
        pass

    def __init__(self, placeholder: str, *, compact: bool = False) -> None:
        super().__init__(placeholder=placeholder, highlight_cursor_line=False, compact=compact)

    def on_key(self, event: events.Key) -> None:
        if event.key in ("enter", "ctrl+j", "shift+enter"):
            event.prevent_default()
            event.stop()
            if event.key == "enter":
                self.post_message(self.Submitted())
            else:
                self.insert("\n")


class OfferForm:
    """One of the daemon's offers, below the lines that the user should read first."""

    def __init__(self, offer: Offer, heading: str, about: Sequence[Line]) -> None:
        self.heading, self.verb = heading, offer.label
        self.is_empty = not (about or offer.confirm or offer.text)
        self.page = Lines("about")
        self._offer, self._about = offer, about
        self._words = Words("Your words" if offer.needs_text else "A note, if you like")

    def fields(self) -> Iterable[Widget]:
        if self._about:
            self.page.show(self._about)
            yield self.page
        if self._offer.confirm or not self._about:
            yield Static(looks.plain(self._offer.confirm or self._offer.label, "bold"), id="sure")
        if self._offer.text:
            yield self._words

    def request(self) -> Request:
        offer = self._offer
        return offer.method, offer.params | ({offer.text: self._words.text} if offer.text else {})


class CardForm:
    heading, verb = "New card", "Add"

    def __init__(self, agents: Agents) -> None:
        self._words = Words("What should be done?")
        usual = looks.title("; ".join(agents.checks) or "the project's own").plain
        self._check = Input(placeholder=usual, compact=True, id="check")
        self._allow = Input(placeholder="any path; or such as src/** docs/*.md", compact=True)
        self._accept = Words("what must be so, one criterion a line", compact=True)
        self._limits = Input(placeholder=f"the usual; or such as {_LIMITS}", compact=True)

    def fields(self) -> Iterable[Widget]:
        yield from (self._words, _labelled("Check", self._check), _labelled("Allow", self._allow))
        yield from (_labelled("Accept", self._accept), _labelled("Limits", self._limits))

    def request(self) -> Request:
        check = self._check.value.strip()
        return "board.create", {
            "text": self._words.text,
            "checks": [check] if check else None,
            "allow": _words_in("Allow", self._allow.value),
            "accept": [line.strip() for line in self._accept.text.split("\n") if line.strip()],
            "limits": _limits_in(self._limits.value),
        }


class IntentForm(CardForm):
    heading, verb = "New task", "Start"

    def __init__(self, agents: Agents, uncommitted: list[str]) -> None:
        super().__init__(agents)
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

    def request(self) -> Request:
        return "task.create", {
            **super().request()[1],
            "agent": self._agent.selection,
            "pattern": self._team.selection,
            "read_only": self._read_only.value,
            "dirty": self._dirty.value,
        }


class AssignForm:
    def __init__(self, agents: Agents, card: Row) -> None:
        self.heading, self.verb = card.title, "Assign"
        self._card = card.id
        self._agent = _choice(agents.names, "choose one", agents.default)
        self._role = _choice(get_args(CardRole), "choose one", "coder")
        self._remove = Checkbox("Remove this assignment", compact=True)

    def fields(self) -> Iterable[Widget]:
        return _labelled("Agent", self._agent), _labelled("Role", self._role), self._remove

    def request(self) -> Request:
        who = {"agent": self._agent.selection or "", "role": self._role.selection or "coder"}
        return "board.assign", {"task": self._card, "remove": self._remove.value, **who}


def _words_in(label: str, text: str) -> list[str]:
    """Split as a shell would, less the comma that may follow each word."""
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
