"""A supervisor divides the work. Its parts run side by side, or as stages in order."""

from collections.abc import Awaitable, Callable

import msgspec
from langgraph.graph import END, START
from langgraph.types import Send
from msgspec import Struct
from msgspec.structs import replace

from orchestrata.flows.graphs import Graph, State, background, new_graph
from orchestrata.flows.pieces import Piece, with_criteria
from orchestrata.flows.team import Team
from orchestrata.kernel.delegation.closing import Unreadable, closing
from orchestrata.kernel.tasks import intake

MAX_STAGES = 50

_ASK = """Divide a task into {parts}.

Do none of it yourself. Use from 1 to {most}, and no more than the task needs.

The task:
{text}

{roster}

End with JSON: {{"parts": [{{"task": "all that its agent needs to know", "agent": "NAME", \
"allow": ["globs of the paths it may change"], "read_only": false}}]}}. Only "task" is required."""
_PARALLEL = "parts that run at the same time, each unaware of the others and on files of its own"
_IN_ORDER = "stages that run in order, each on the work of the one before"


class Part(Struct, frozen=True, forbid_unknown_fields=True):
    task: str
    agent: str | None = None
    allow: tuple[str, ...] = ()
    read_only: bool = False


class _Division(Struct, frozen=True):
    parts: tuple[Part, ...]


def subagent(team: Team, piece: Piece) -> Graph:
    async def specialist(state: State) -> State:
        outcome = await team.work(_part(piece, state, "part"))
        return {"failures": outcome.failures}

    def fan_out(state: State) -> list[Send]:
        positions = range(len(state["parts"]))
        return [Send("specialist", {**state, "position": position}) for position in positions]

    graph = new_graph()
    graph.add_node("divide", _divide(team, piece, _PARALLEL, team.job.limits.children))
    graph.add_node("specialist", specialist)
    graph.add_edge(START, "divide")
    graph.add_conditional_edges("divide", fan_out, ["specialist"])
    return graph


def pipeline(team: Team, piece: Piece) -> Graph:
    async def stage(state: State) -> State:
        work = _part(piece, state, "stage")
        outcome = await team.work(
            replace(work, background=background(work.background, *state["heard"]))
        )
        heard = f"Stage {state['position'] + 1}, by {outcome.agent}: {outcome.summary}"
        return {"failures": outcome.failures, "heard": [heard], "position": state["position"] + 1}

    def onward(state: State) -> str:
        return END if state["failures"] or state["position"] == len(state["parts"]) else "stage"

    graph = new_graph()
    graph.add_node("divide", _divide(team, piece, _IN_ORDER, MAX_STAGES))
    graph.add_node("stage", stage)
    graph.add_edge(START, "divide")
    for node in ("divide", "stage"):
        graph.add_conditional_edges(node, onward, ["stage", END])
    return graph


def _divide(team: Team, piece: Piece, parts: str, most: int) -> Callable[..., Awaitable[State]]:
    def read(answer: str) -> tuple[Part, ...]:
        division = closing(answer, _Division).parts
        if not 0 < len(division) <= most:
            raise Unreadable(f"There are {len(division)} parts, and there must be 1 to {most}.")
        for part in division:
            intake.checked_text(part.task, "Add a test for leap years")
            intake.checked_allow(part.allow, team.journal.task.checkout)
            if part.agent is not None:
                team.cast.require(part.agent)
        return division

    async def divide(state: State) -> State:
        whole = with_criteria(piece.text, piece.accept)
        if piece.allow:
            whole += f"\n\nIt may change only: {', '.join(piece.allow)}"
        text = _ASK.format(parts=parts, most=most, text=whole, roster=team.cast.roster())
        outcome = await team.work(piece.advice("divide", team.cast.playing("planner"), text), read)
        division = () if outcome.failure else read(outcome.answer)
        return {"parts": msgspec.to_builtins(list(division)), "failures": outcome.failures}

    return divide


def _part(piece: Piece, state: State, name: str) -> Piece:
    part = msgspec.convert(state["parts"][state["position"]], Part)
    return Piece(
        key=f"{piece.key}/{name}-{state['position'] + 1}",
        text=part.task,
        agent=part.agent or piece.agent,
        allow=part.allow,
        read_only=part.read_only,
        background=with_criteria(f"Yours is one {name} of this task: {piece.text}", piece.accept),
        pattern=piece.pattern,
    )
