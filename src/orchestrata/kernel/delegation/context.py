"""What a child is shown of its parent. It is text, so it passes between any two harnesses."""

from orchestrata.domain.events import Answer, Payload, Progress, Question, ToolCall, ToolResult
from orchestrata.domain.subagents import ContextMode
from orchestrata.domain.text import head
from orchestrata.kernel.running.live import LiveRun
from orchestrata.ledger.ledger import Ledger
from orchestrata.models.compaction.cut import cut

CONTEXT_TOKENS = 20_000
_EVENTS = 400
_EVENT_CHARS = 4_000
_KINDS = [each.kind for each in (Progress, ToolCall, ToolResult, Question, Answer)]


async def context_for(parent: LiveRun, mode: ContextMode) -> str:
    """A shared context also holds what the parent's earlier shared children did."""
    if mode == "isolated":
        return ""
    ledger, task, brief = parent.job.services.ledger, parent.journal.task, parent.job.brief
    await ledger.writer.write()
    parts = [
        brief.descent.context if brief.descent else "",
        f"The task of {task.agent}: {brief.intent.text}",
        *brief.responses,
        transcript(ledger, task.id),
    ]
    for child in reversed(ledger.tasks(parent_id=task.id) if mode == "shared" else []):
        if child.spec and child.spec.context == "shared":
            parts += [f"The task of {child.agent}: {child.title}", transcript(ledger, child.id)]
    return cut("\n\n".join(filter(None, parts)), CONTEXT_TOKENS)


def transcript(ledger: Ledger, task_id: str) -> str:
    events = reversed(ledger.latest_events(task_id, _KINDS, _EVENTS))
    return "\n".join(head(_line(event.volk, event.payload), _EVENT_CHARS) for event in events)


def _line(agent: str, payload: Payload) -> str:
    match payload:
        case ToolCall(_, tool, summary):
            return f"{agent} called {tool}: {summary}"
        case ToolResult(_, ok, output):
            return f"{'Result' if ok else 'Failure'}: {output}"
        case Answer(text):
            return f"The user: {text}"
        case Progress(text) | Question(text):
            return f"{agent}: {text}"
    return ""
