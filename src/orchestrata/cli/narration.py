"""The event stream, in words."""

from orchestrata.cli.render import outcome
from orchestrata.domain import events
from orchestrata.domain.events import Event, Payload
from orchestrata.domain.text import one_line, some

_WIDTH = 160


def line_for(event: Event[Payload]) -> str | None:  # noqa: C901
    """None for an event that a person following along has no need of."""
    match event.payload:
        case events.Progress(text):
            return f"  {one_line(text, _WIDTH)}" if text.strip() else None
        case events.ToolCall(_, tool, summary):
            return f"  > {one_line(f'{tool}: {summary}', _WIDTH)}"
        case events.Question(text) | events.Answer(text):
            return f"{event.kind}: {one_line(text, _WIDTH)}"
        case events.ApprovalRequested(name, action):
            return f"`{action}` needs approval {name}"
        case events.ApprovalResolved(name, _, status, why):
            return f"{name} is {status}. {why}".strip()
        case events.Artifact(commit, paths):
            return f"saved {commit[:12]}: {some(paths)}"
        case events.Checked() as check:
            return f"check {outcome(check)}"
        case events.Verdict(passed, _, _, reasons):
            return "the gate passed it" if passed else f"the gate refused it: {' '.join(reasons)}"
        case events.EgressRefused(host, port, _, command):
            return f"refused {host}:{port}" + (f"; `{command}` allows it" if command else "")
        case events.Degraded(agent, reason):
            return f"degraded: {agent} stands in. {reason}"
        case events.Fallback(source, target, reason) | events.Handover(source, target, reason):
            return f"fallback from {source} to {target}: {reason}"
        case events.Delayed(reason):
            return f"a model call waits: {reason}"
        case events.Paused(_, reason):
            return f"paused: {reason}"
        case events.Delegated(child, agent, text):
            return f"delegated to {agent} as {child}: {one_line(text, _WIDTH)}"
        case events.Returned(child, status):
            return f"{child} returned: {status.replace('_', ' ')}"
        case events.Chosen(what, choice, reason):
            return f"{what} {choice}: {one_line(reason, _WIDTH)}"
        case events.Posted(message):
            return f"{message.author}, {message.about}: {one_line(message.text, _WIDTH)}"
        case events.Relayed(_, channel, sender, body):
            return one_line(f"{sender} on {channel}: {body}", _WIDTH)
        case events.Moved(column):
            return f"moved to {column}"
        case events.StageEnter():
            return {"setup": "running setup", "execute": f"{event.volk} is working"}.get(
                event.stage
            )
        case events.StatusChange(status) if status != "running":
            return status.replace("_", " ")
        case _:
            return None
