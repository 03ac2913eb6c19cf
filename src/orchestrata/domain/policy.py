"""The parameters and results of `policy check` and `policy explain`."""

from typing import Literal

from msgspec import Struct

from orchestrata.domain.requests import Params


class PolicyFile(Struct, frozen=True):
    """`untrusted` holds the lines of the permits that wait for trust.

    `unknown_agents` are named in it but not configured here, and so may be misspelt.
    """

    file: str
    problem: str | None = None
    untrusted: tuple[int, ...] = ()
    unknown_agents: tuple[str, ...] = ()


class Explain(Params, frozen=True):
    """`agents` is a chain of delegation, which ends with the one that acts."""

    action: str
    agents: tuple[str, ...] = ()
    detail: str = ""
    target: str | None = None


class Cited(Struct, frozen=True):
    file: str
    line: int
    effect: str
    text: str


class LayerAnswer(Struct, frozen=True):
    layer: str
    principal: str
    allowed: bool
    why: str
    rules: tuple[Cited, ...]


class Explanation(Struct, frozen=True):
    decision: Literal["allowed", "needs_approval", "needs_second_factor", "denied"]
    layers: tuple[LayerAnswer, ...]
    notices: tuple[str, ...] = ()
