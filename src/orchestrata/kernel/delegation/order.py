"""What a child is asked to do, and where its work goes."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from orchestrata.config.agents import Choice
from orchestrata.domain.requests import Intent
from orchestrata.domain.subagents import ContextMode, Duty, Pattern
from orchestrata.kernel.delivery.landing import Target
from orchestrata.kernel.running.live import LiveRun


class Order(Struct, frozen=True, kw_only=True):
    """Of `intent`, only the text, allowlist, criteria, limits and `read_only` are the order's.

    `checks` are the child's own. `background` is told to it in any context mode.
    """

    choice: Choice
    intent: Intent
    checks: tuple[str, ...] = ()
    tools: tuple[str, ...] | None = None
    context: ContextMode | None = None
    background: str = ""
    pattern: Pattern = "subagent"
    duty: Duty = "work"
    step: str | None = None
    epoch: int = 0


class Place(Target, Protocol):
    """The parent's work so far. Hold `lock` while using it."""

    lock: asyncio.Lock


# It is given the parent, and the child's base once it has one.
PlaceOf = Callable[[LiveRun, str | None], Place]
