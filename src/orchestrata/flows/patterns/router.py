"""A cheap model picks the one specialist that runs."""

from langgraph.graph import START
from msgspec import Struct
from msgspec.structs import replace

from orchestrata.domain.events import Chosen
from orchestrata.flows.graphs import Graph, State, new_graph
from orchestrata.flows.pieces import Piece
from orchestrata.flows.team import Team
from orchestrata.kernel.delegation.closing import closing

_ASK = """Choose the agent for a task.

Do none of it yourself. The task:
{text}

{roster}

End with JSON: {{"agent": "NAME", "reason": "one sentence"}}"""


class _Pick(Struct, frozen=True):
    agent: str
    reason: str = ""


def router(team: Team, piece: Piece) -> Graph:
    def read(answer: str) -> Chosen:
        pick = closing(answer, _Pick)
        return Chosen("agent", team.cast.require(pick.agent), pick.reason)

    async def choose() -> Chosen:
        cast = team.cast
        if begun := team.child(piece.key):
            return Chosen("agent", begun.agent, "It has begun the work.")
        if named := piece.agent or cast.routed(piece.intent):
            return Chosen("agent", named, "It was named, or a routing rule picked it.")
        if len(cast.specialists) == 1:
            return Chosen("agent", cast.coder(), "It is the only specialist.")
        text = _ASK.format(text=piece.text, roster=cast.roster())
        outcome = await team.work(piece.advice("classify", cast.playing("router"), text), read)
        if outcome.failure:
            return Chosen("agent", cast.coder(), f"It is the default. {outcome.failure}")
        return read(outcome.answer)

    async def classify(state: State) -> State:
        chosen = await choose()
        if not team.child(piece.key):
            team.announce(chosen)
        return {"agent": chosen.choice}

    async def specialist(state: State) -> State:
        outcome = await team.work(replace(piece, agent=state["agent"]))
        return {"failures": outcome.failures}

    graph = new_graph()
    graph.add_sequence([("classify", classify), ("specialist", specialist)])
    graph.add_edge(START, "classify")
    return graph
