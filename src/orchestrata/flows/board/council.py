"""A card's agents discuss it in moderated rounds. Their consensus becomes its spec."""

import asyncio

from langgraph.graph import END, START
from msgspec import Struct

from orchestrata.domain.board import assigned
from orchestrata.domain.teams import Message
from orchestrata.flows.board.memory import remember
from orchestrata.flows.graphs import State, background, follow, new_graph
from orchestrata.flows.pieces import Outcome, Piece, with_criteria
from orchestrata.flows.team import Team
from orchestrata.kernel.delegation.closing import Unreadable, closing

_TURN = """Give your view in a council, round {turn}.

It is to agree on a spec for the task below. Say briefly what to build, how, and what could go \
wrong, and answer what the others have said.

{text}"""
_MODERATE = """Moderate a council, round {turn}.

It is to agree on a spec for the task below. Write that spec as it now stands, complete enough to \
build from. End with JSON: {{"consensus": "the spec", "dissent": ["who disagrees, and with what"], \
"done": whether another round would add nothing}}

{text}"""


class _Minutes(Struct, frozen=True):
    consensus: str
    dissent: tuple[str, ...] = ()
    done: bool = True

    def __str__(self) -> str:
        dissent = "".join(f"\n- {each}" for each in self.dissent)
        return self.consensus.strip() + (f"\n\nDissent:{dissent}" if dissent else "")


async def sit(team: Team) -> list[str]:
    """`message` is the latest consensus, and `agent` is set once its moderator calls it final."""
    council = _Council(team)
    graph = new_graph()
    graph.add_node("speak", council.speak)
    graph.add_node("moderate", council.moderate)
    graph.add_edge(START, "speak")
    graph.add_conditional_edges("speak", lambda s: END if s["failures"] else "moderate")
    graph.add_conditional_edges(
        "moderate", lambda s: END if s["failures"] or s["agent"] else "speak"
    )
    state = await follow(team, council.name, graph)
    if not state["failures"]:
        await council.close(str(state["agent"]), state["message"])
    return state["failures"]


class _Council:
    def __init__(self, team: Team) -> None:
        self.name = f"council-{team.notes.sitting}"
        self._team = team
        self._card = card = team.journal.task
        speaking = (each.agent for each in card.assignments if each.role != "moderator")
        self._members = [*dict.fromkeys(speaking)]
        chairs = (*assigned(card, "moderator"), *team.cast.with_role("moderator"))
        self._moderators = [
            *dict.fromkeys([*chairs, *assigned(card, "brainstormer"), *self._members])
        ]

    async def speak(self, state: State) -> State:
        turn = state["position"] + 1
        asked = (self._hear(turn, f"by-{agent}", agent, _TURN, state) for agent in self._members)
        outcomes = await asyncio.gather(*asked)
        heard = []
        for agent, outcome in zip(self._members, outcomes, strict=True):
            if not outcome.failure:
                await self._note(
                    f"round-{turn}:{agent}", Message(agent, f"round {turn}", outcome.summary)
                )
                heard.append(f"{agent}, in round {turn}: {outcome.summary}")
        failures = [] if heard or state["heard"] else [f for o in outcomes for f in o.failures]
        return {"position": turn, "heard": heard, "failures": failures}

    async def moderate(self, state: State) -> State:
        """If the moderator fails, the next in line does it."""
        turn, failures = state["position"], []
        for agent in self._moderators:
            outcome = await self._hear(turn, f"moderated-by-{agent}", agent, _MODERATE, state)
            if not outcome.failure:
                minutes = _minutes(outcome.answer)
                is_final = minutes.done or turn >= self._team.job.limits.rounds
                heard = [f"The moderator, after round {turn}: {minutes}"]
                return {
                    "heard": heard,
                    "message": str(minutes),
                    "agent": agent if is_final else None,
                }
            failures += outcome.failures
        return {"failures": failures, "agent": None}

    async def close(self, moderator: str, consensus: str) -> None:
        await self._note("consensus", Message(moderator, "consensus", consensus))
        self._team.notes.spec = consensus
        await self._team.save_notes()
        self._team.journal.record(card_spec=consensus)

    async def _hear(self, turn: int, name: str, agent: str, ask: str, state: State) -> Outcome:
        """One that fails is noted, and not tried again."""
        draft = self._team.notes.spec and f"The spec so far: {self._team.notes.spec}"
        intent = self._team.job.brief.intent
        piece = Piece(
            key=f"{self.name}/{turn}/{name}",
            text=ask.format(turn=turn, text=with_criteria(intent.text, intent.accept)),
            agent=agent,
            read_only=True,
            background=background(draft, *state["heard"]),
            duty="advice",
            attempts=1,
        )
        outcome = await self._team.work(piece)
        if outcome.failure:
            self._team.post(f"{piece.key}/skipped", Message(agent, "skipped", outcome.failure))
        return outcome

    async def _note(self, name: str, message: Message) -> None:
        self._team.post(f"{self.name}/{name}", message)
        await remember(self._team, f"council:{self._card.id}:{name}", message.author, message.text)


def _minutes(answer: str) -> _Minutes:
    """Plain text is the consensus itself."""
    try:
        minutes = closing(answer, _Minutes)
    except Unreadable:
        return _Minutes(answer)
    return minutes if minutes.consensus.strip() else _Minutes(answer)
