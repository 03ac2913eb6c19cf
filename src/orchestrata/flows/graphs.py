"""Running a LangGraph graph, with checkpoints that are only a cache of the ledger."""

import hashlib
import operator
from pathlib import Path
from typing import Annotated, Any, TypedDict

import aiosqlite
import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import StateGraph
from langgraph.types import Command

from orchestrata.domain.events import Progress
from orchestrata.flows.team import Team
from orchestrata.models.compaction.cut import cut

# Each graph bounds its own loops.
_MAX_STEPS = 1_000_000
_DIGEST_BYTES = 32
_HEARD_TOKENS = 30_000


class State(TypedDict, total=False):
    """`position` counts turns, stages or rounds. `heard` is what the next agent is told.

    It is written to disk, so it holds only text that is redacted, as the ledger's is.
    """

    failures: Annotated[list[str], operator.add]
    heard: Annotated[list[str], operator.add]
    parts: list[dict[str, Any]]
    position: int
    since_user: int
    agent: str | None
    message: str


Graph = StateGraph[State, None, State, State]


def new_graph() -> Graph:
    return StateGraph(State)


def background(*texts: str) -> str:
    """What an agent is told of those before it."""
    return cut("\n\n".join(filter(None, texts)), _HEARD_TOKENS)


async def follow(team: Team, name: str, graph: Graph) -> State:
    """Run it to its end, or until it needs the user. One that was cut short goes on from there."""
    folder = team.job.services.workspaces / team.journal.task.id / "checkpoints"
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.sqlite"
    config: RunnableConfig = {
        "configurable": {"thread_id": name},
        "metadata": {"epoch": team.epoch},
        "recursion_limit": _MAX_STEPS,
    }
    start = await _input_for(team, graph, file, config)
    async with aiosqlite.connect(file) as database:
        with langsmith.tracing_context(enabled=False):
            compiled = graph.compile(AsyncSqliteSaver(database, serde=_Checksummed()))
            state: State = await compiled.ainvoke(start, config)  # type: ignore[assignment]
    if "__interrupt__" not in state:
        _discard(file)
    return state


async def _input_for(team: Team, graph: Graph, file: Path, config: RunnableConfig) -> Any:
    """The input that resumes the graph from its checkpoint, or else starts it afresh.

    Starting afresh repeats no work, as each node finds its child in the ledger.
    """
    if file.exists():
        try:
            async with aiosqlite.connect(file) as database:
                compiled = graph.compile(AsyncSqliteSaver(database, serde=_Checksummed()))
                saved = await compiled.aget_state(config)
            if saved.interrupts:
                return Command(resume=True)
            # One of an earlier epoch may hold a failure that is now to be tried again.
            if saved.next and (saved.metadata or {}).get("epoch") == team.epoch:
                return None
        except Exception as error:
            said = f"A checkpoint is damaged ({error}). It is rebuilt from the ledger."
            team.journal.record(Progress(said))
    _discard(file)
    return {"failures": [], "heard": [], "position": 0}


def _discard(file: Path) -> None:
    for part in file.parent.glob(f"{file.name}*"):
        part.unlink()


class _Checksummed(JsonPlusSerializer):
    """Each value is stored behind its SHA-256, so that a damaged one is never taken for true."""

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        kind, data = super().dumps_typed(obj)
        return kind, hashlib.sha256(kind.encode() + data).digest() + data

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        kind, digest, body = data[0], data[1][:_DIGEST_BYTES], data[1][_DIGEST_BYTES:]
        if hashlib.sha256(kind.encode() + body).digest() != digest:
            raise ValueError("its SHA-256 does not match")
        return super().loads_typed((kind, body))
