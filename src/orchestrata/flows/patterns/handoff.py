"""Control passes between specialists and the user, until one of them finishes."""

from langgraph.graph import END, START
from langgraph.types import interrupt
from msgspec import Struct
from msgspec.structs import replace

from orchestrata.flows.graphs import Graph, State, background, new_graph
from orchestrata.flows.pieces import Piece
from orchestrata.flows.team import Team
from orchestrata.kernel.delegation.closing import Unreadable, closing

USER = "user"

_TOO_OFTEN = "To go on, raise `limits.children`, and run `orchestrata resume`."
_HOW = """{roster}

If another agent should go on, end with JSON: {{"handoff": "NAME", "message": "what it should do"}}.
To put a question to the user, name "user". If the task is finished, end with no JSON."""


class _Handoff(Struct, frozen=True):
    handoff: str | None = None
    message: str = ""


def handoff(team: Team, piece: Piece) -> Graph:
    """`agent` is who has control, and `message` is a question for the user, if there is one."""

    async def specialist(state: State) -> State:
        turn, since_user = state["position"] + 1, state.get("since_user", 0) + 1
        how = _HOW.format(roster=team.cast.roster())
        work = replace(
            piece,
            key=f"{piece.key}/turn-{turn}",
            agent=state.get("agent") or piece.agent,
            background=background(piece.background, *state["heard"], how),
            checks=(),
            duty="turn",
        )
        outcome = await team.work(work, lambda answer: _read(team, answer))
        passed = _Handoff() if outcome.failure else _read(team, outcome.answer)
        failures, is_question = outcome.failures, passed.handoff == USER
        if passed.handoff and not is_question and since_user >= team.job.limits.children:
            failures = [f"Control passed {since_user} times. {_TOO_OFTEN}"]
        return {
            "position": turn,
            "since_user": since_user,
            "failures": failures,
            "heard": [f"{outcome.agent} said: {outcome.summary}"],
            "agent": outcome.agent if is_question else passed.handoff,
            "message": passed.message if is_question else "",
        }

    async def user(state: State) -> State:
        key = f"{piece.key}/question-{state['position']}"
        while key not in team.notes.answered:
            team.questions[key] = state["message"]
            interrupt(key)
            team.questions.pop(key)
        # Each child is told all that the user has said, verbatim, so no checkpoint holds it.
        return {"heard": ["The user has answered that question."], "since_user": 0}

    def onward(state: State) -> str:
        if state["failures"] or not state["agent"]:
            return END
        return "user" if state["message"] else "specialist"

    graph = new_graph()
    graph.add_node("specialist", specialist)
    graph.add_node("user", user)
    graph.add_edge(START, "specialist")
    graph.add_conditional_edges("specialist", onward, ["specialist", "user", END])
    graph.add_edge("user", "specialist")
    return graph


def _read(team: Team, answer: str) -> _Handoff:
    if '"handoff"' not in answer:
        return _Handoff()
    passed = closing(answer, _Handoff)
    if passed.handoff == USER and not passed.message.strip():
        raise Unreadable('A handoff to the user needs the question as its "message".')
    if passed.handoff not in (None, USER):
        team.cast.require(str(passed.handoff))
    return passed
