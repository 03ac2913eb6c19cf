"""The policies in force: those that we ship, the user's, and the project's."""

import functools
import hashlib
import itertools
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from orchestrata.domain.threads import off_loop
from orchestrata.policy.cedar.requests import CONTAINED, LAYERS, Decision, Needs, Request, Rule
from orchestrata.policy.cedar.statements import statements
from orchestrata.policy.sources import BrokenRule, files_in, text_of

if TYPE_CHECKING:
    from orchestrata.policy.cedar.layers import Layers

Sources = tuple[tuple[str, str], ...]

_KEPT = 32
_MAX_POLICIES = 1_000


class Rulebook:
    """`grants` are the project's permits, of which the `withheld` ones wait for trust.

    A forbid can only make an action harder, so a project's applies at once. Raises `BrokenRule`.
    """

    def __init__(
        self, own: Sources, project: Sources, trusted: Collection[str], methods: tuple[str, ...]
    ) -> None:
        self._methods = methods
        theirs = rules_of(project, methods)
        self.grants = [rule for rule in theirs if rule.effect == "permit"]
        self.withheld = [rule for rule in self.grants if digest_of(rule) not in trusted]
        self.added = [*rules_of(own, methods), *(r for r in theirs if r not in self.withheld)]
        self._layers: Layers | None = None
        if self.added:
            self.layers()

    def layers(self) -> "Layers":
        if self._layers is None:
            from orchestrata.policy.cedar.layers import Layers

            self._layers = Layers([*_shipped_rules(), *self.added], self._methods)
        return self._layers

    async def ready_for(self, request: Request) -> None:
        """After this, `decide` does nothing slow."""
        if self._layers is None and not self._is_plain(request):
            await off_loop(self.layers)

    def decide(self, request: Request) -> Decision:
        return Decision(Needs.NOTHING) if self._is_plain(request) else self.layers().decide(request)

    def for_every_command(self, request: Request) -> Literal["free", "each", "none"]:
        return "free" if self._is_plain(request) else self.layers().for_every_command(request)

    def _is_plain(self, request: Request) -> bool:
        """Whether the shipped policies alone surely allow it. That spares most tasks Cedar."""
        action = request.action
        if self.added or request.user is None:
            return False
        if not request.agents:
            return action in self._methods and f'"{action}"' not in dict(_shipped())[_file("user")]
        has_it = (agent.facts and action in agent.facts.tools for agent in request.agents)
        return action in CONTAINED and all(has_it)


class Rulebooks:
    """The files are read for every request, so an edit applies at once. Parsing is done once.

    The server fills in `methods`: those of its own that a policy may name.
    """

    def __init__(self) -> None:
        self.methods: tuple[str, ...] = ()
        self._kept: dict[object, Rulebook] = {}

    def now(self, folders: tuple[Path, ...], trusted: Collection[str]) -> Rulebook:
        key = self._key(folders, trusted)
        return self._kept.get(key) or self._keep(key, Rulebook(*key))

    async def load(self, folders: tuple[Path, ...], trusted: Collection[str]) -> Rulebook:
        """As `now`, with any parsing off the event loop."""
        key = self._key(folders, trusted)
        if key not in self._kept and any(key[:2]):
            return self._keep(key, await off_loop(Rulebook, *key))
        return self._kept.get(key) or self._keep(key, Rulebook(*key))

    def _key(
        self, folders: tuple[Path, ...], trusted: Collection[str]
    ) -> tuple[Sources, Sources, frozenset[str], tuple[str, ...]]:
        own, project = (sources(files_in(".cedar", *each)) for each in (folders[:1], folders[1:]))
        return own, project, frozenset(trusted if project else ()), self.methods

    def _keep(self, key: object, rulebook: Rulebook) -> Rulebook:
        if len(self._kept) >= _KEPT:
            del self._kept[next(iter(self._kept))]
        self._kept[key] = rulebook
        return rulebook


def sources(files: Iterable[Path]) -> Sources:
    return tuple((str(file), text_of(file)) for file in files)


def rules_of(files: Sources, methods: tuple[str, ...]) -> list[Rule]:
    every = (statement for file, text in files for statement in statements(file, text))
    found = list(itertools.islice(every, _MAX_POLICIES))
    if not found:
        return []
    if extra := next(every, None):
        problem = f"is one more than the {_MAX_POLICIES:,} policies that a folder may hold"
        raise BrokenRule(extra.file, extra.line, problem, "Merge some, or remove them.")
    from orchestrata.policy.cedar.parsing import parse, validate

    rules = list(map(parse, found))
    for rule in rules:
        validate(rule, methods)
    return rules


def digest_of(rule: Rule) -> str:
    return hashlib.sha256(f"cedar {rule.text}".encode()).hexdigest()


def _file(layer: str) -> str:
    return str(Path(__file__).with_name(f"{layer}.cedar"))


@functools.cache
def _shipped() -> Sources:
    return sources(Path(_file(layer)) for layer in LAYERS)


@functools.cache
def _shipped_rules() -> list[Rule]:
    from orchestrata.policy.cedar.parsing import parse

    return [parse(each) for file, text in _shipped() for each in statements(file, text)]
