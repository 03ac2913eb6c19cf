"""A build's coders, in the order of their assignment, each on the work of the one before."""

from langgraph.graph import END, START

from orchestrata.domain.board import assigned
from orchestrata.flows.graphs import State, background, follow, new_graph
from orchestrata.flows.pieces import Piece
from orchestrata.flows.team import Team


async def code(team: Team) -> list[str]:
    coders, name = assigned(team.journal.task, "coder"), f"build-{team.notes.sitting}"
    team.move_card("in_dev")

    async def coder(state: State) -> State:
        position = state["position"]
        piece = Piece(
            key=f"{name}/{coders[position]}",
            text=team.goal,
            agent=coders[position],
            accept=team.job.brief.intent.accept,
            checks=team.job.checks if position == len(coders) - 1 else (),
            background=background(*state["heard"]),
            pattern="pipeline",
            duty="turn" if team.journal.task.commit else "work",
        )
        outcome = await team.work(piece)
        heard = f"{outcome.agent} has worked on it, and says: {outcome.summary}"
        return {"position": position + 1, "failures": outcome.failures, "heard": [heard]}

    def onward(state: State) -> str:
        return END if state["failures"] or state["position"] >= len(coders) else "coder"

    graph = new_graph()
    graph.add_node("coder", coder)
    graph.add_edge(START, "coder")
    graph.add_conditional_edges("coder", onward, ["coder", END])
    return (await follow(team, f"{name} {coders}", graph))["failures"]
