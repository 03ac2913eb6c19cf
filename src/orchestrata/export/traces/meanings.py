"""What each event means as a span. Attribute names follow OpenInference and HALO."""

import msgspec
from msgspec import Struct

from orchestrata.domain import events
from orchestrata.domain.events import Event, Payload
from orchestrata.domain.records import Run, Task
from orchestrata.domain.text import one_line
from orchestrata.export.traces.spans import Attributes, Kind

_PROBLEM_CHARS = 500


class Outcome(Struct, frozen=True):
    """`problem` is None for a success."""

    attributes: Attributes
    problem: str | None = None


class Meaning(Struct, frozen=True):
    kind: Kind
    name: str
    outcome: Outcome


def pairing(event: Event[Payload]) -> tuple[str, Meaning | Outcome] | None:
    """For an event that opens a span or closes one: the key that the two share, and its part."""
    match event.payload:
        case events.StageEnter():
            return f"stage {event.stage}", Meaning("CHAIN", f"stage.{event.stage}", Outcome({}))
        case events.StageExit():
            return f"stage {event.stage}", Outcome({})
        case events.ToolCall(call, tool, summary):
            given = Outcome({"tool.name": tool, "tool.id": call, "input.value": summary})
            return f"tool {call}", Meaning("TOOL", tool, given)
        case events.ToolResult(call, ok, output):
            return f"tool {call}", _result(output, ok)
        case events.Question(text):
            return "question", Meaning("CHAIN", "question", Outcome({"input.value": text}))
        case events.Answer(text):
            return "question", _result(text, True)
        case events.ApprovalRequested(name, action, detail, reasons):
            asked = Outcome({"input.value": detail, "orchestrata.reasons": " ".join(reasons)})
            return name, Meaning("GUARDRAIL", f"approval.{action}", asked)
        case events.ApprovalResolved(name, _, status, note):
            return name, _result(f"{status}. {note}".strip(), status == "approved")
        case events.Delegated(child, agent, text):
            handed = Outcome({"input.value": text, "orchestrata.child.id": child})
            return child, Meaning("CHAIN", f"delegate.{agent}", handed)
        case events.Returned(child, status, output):
            good = status in ("landed", "resolved")
            return child, Outcome({"output.value": _json(output)}, None if good else status)
        case _:
            return None


def alone(event: Event[Payload]) -> Meaning:
    """For an event that is a whole span."""
    payload = event.payload
    whole: Attributes = {"output.value": _json(payload), "output.mime_type": "application/json"}
    match payload:
        case events.ModelCall():
            return Meaning("LLM", f"llm.{payload.model}", Outcome(_of_call(payload)))
        case events.Checked(command, exit_code, output):
            ran: Attributes = {"input.value": command, "output.value": output}
            failure = "stopped" if exit_code is None else f"exit status {exit_code}"
            return Meaning("GUARDRAIL", "check", Outcome(ran, failure if exit_code != 0 else None))
        case events.Verdict(passed, _, _, reasons):
            refusal = None if passed else " ".join(reasons)
            return Meaning("GUARDRAIL", "may_complete", Outcome(whole, refusal))
        case events.GovernanceBlocked(reasons):
            return Meaning("GUARDRAIL", "may_execute", Outcome(whole, " ".join(reasons)))
        case events.EgressRefused(_, _, reason):
            return Meaning("GUARDRAIL", "egress", Outcome(whole, reason))
        case events.ApprovalResolved(_, action):
            return Meaning("GUARDRAIL", f"approval.{action}", Outcome(whole))
        case events.StatusChange(status):
            return Meaning("CHAIN", f"task.{status}", Outcome(whole))
        case _:
            return Meaning("CHAIN", event.kind, Outcome(whole))


def of_run(task: Task, run: Run) -> Meaning:
    """Tokens go under our own names here, since readers add up those of every span."""
    facts: dict[str, str | bool | int | float | None] = {
        "input.value": task.title,
        "output.value": run.summary,
        "orchestrata.task.labels": ", ".join(task.labels) or None,
        "orchestrata.task.parent_id": task.parent_id,
        "orchestrata.driver": run.driver,
        "orchestrata.run.attempt": run.attempt,
        "orchestrata.run.status": run.status,
        "orchestrata.run.passed": run.passed,
        "orchestrata.run.commit": run.commit,
        "orchestrata.run.tokens": run.usage.tokens,
        "orchestrata.run.usd": run.usage.usd,
    }
    failed = run.passed is False or run.status in ("failed", "interrupted", "exhausted")
    problem = (" ".join(run.reasons) or run.status) if failed else None
    known = {name: value for name, value in facts.items() if value is not None}
    return Meaning("AGENT", f"agent.{run.agent}", Outcome(known, problem))


def _of_call(call: events.ModelCall) -> Attributes:
    usage = call.usage
    prompt = usage.input_tokens + usage.cache_read_tokens
    return {
        "llm.provider": call.provider,
        "llm.model_name": call.model,
        "llm.token_count.prompt": prompt,
        "llm.token_count.prompt_details.cache_read": usage.cache_read_tokens,
        "llm.token_count.completion": usage.output_tokens,
        "llm.token_count.total": prompt + usage.output_tokens,
        **({} if usage.usd is None else {"llm.cost.total": usage.usd}),
        "inference.llm.model_name": call.model,
        "inference.llm.input_tokens": prompt,
        "inference.llm.output_tokens": usage.output_tokens,
        "orchestrata.usage.estimated": call.estimated,
    }


def _result(output: str, ok: bool) -> Outcome:
    return Outcome({"output.value": output}, None if ok else one_line(output, _PROBLEM_CHARS))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
