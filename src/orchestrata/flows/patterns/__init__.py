"""The four patterns. Each makes a graph that carries out one piece of work with a team."""

from collections.abc import Callable

from msgspec.structs import replace

from orchestrata.domain.subagents import Pattern
from orchestrata.flows.graphs import Graph, follow
from orchestrata.flows.patterns.divided import pipeline, subagent
from orchestrata.flows.patterns.handoff import handoff
from orchestrata.flows.patterns.router import router
from orchestrata.flows.pieces import Piece
from orchestrata.flows.team import Team

PATTERNS: dict[Pattern, Callable[[Team, Piece], Graph]] = {
    "subagent": subagent,
    "handoff": handoff,
    "router": router,
    "pipeline": pipeline,
}


async def carry_out(team: Team, pattern: Pattern, piece: Piece) -> list[str]:
    """Returns what failed. If it needs the user, `team.questions` says so."""
    graph = PATTERNS[pattern](team, replace(piece, pattern=pattern))
    return (await follow(team, f"{pattern} {piece.key}", graph))["failures"]
