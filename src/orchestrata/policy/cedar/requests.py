"""What Cedar is asked, and what it answers."""

import enum
from typing import Literal

from msgspec import Struct

Layer = Literal["tool", "delegation", "user"]
LAYERS: tuple[Layer, ...] = ("tool", "delegation", "user")
CONTAINED = ("shell", "edit")


class Needs(enum.IntEnum):
    """The least that a person must give for a request to be allowed."""

    NOTHING = 0
    APPROVAL = 1
    SECOND_FACTOR = 2
    REFUSED = 3


class AgentFacts(Struct, frozen=True):
    trust: int
    namespace: str
    stage: str
    tools: tuple[str, ...]


class Actor(Struct, frozen=True):
    """An agent with no `facts` is not configured."""

    name: str
    facts: AgentFacts | None


class User(Struct, frozen=True):
    """`enrolled` says that they have a second factor."""

    name: str
    role: str
    enrolled: bool = False


class Request(Struct, frozen=True, kw_only=True):
    """`agents` runs from the first agent to the one that acts, and is empty if the user does.

    `detail` is the command, or the arguments as JSON. A delegation has a `target`, and the `tools`
    that it would get.
    """

    action: str
    user: User | None
    project: str
    agents: tuple[Actor, ...] = ()
    detail: str = ""
    target: Actor | None = None
    tools: tuple[str, ...] = ()


class Rule(Struct, frozen=True):
    """One policy of a file."""

    file: str
    line: int
    text: str
    layer: Layer
    effect: Literal["permit", "forbid"]
    reason: str

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"


class Ruling(Struct, frozen=True):
    """One layer's answer for one principal. `rules` decided it, and `why` says so in words."""

    layer: Layer
    principal: str
    allowed: bool
    rules: tuple[Rule, ...]
    why: str
    broken: bool = False


class Decision(Struct, frozen=True):
    """The rulings that refuse are those that a person would lift, or else those that none can."""

    needs: Needs
    rulings: tuple[Ruling, ...] = ()

    @property
    def reasons(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.why for each in self.rulings if not each.allowed))
