"""Methods on the messages of control surfaces. They are a record, and no agent is told of them."""

from msgspec.structs import replace

from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import Event, Payload, Relayed
from orchestrata.domain.messages import ListMessages, PostMessage, SurfaceMessage
from orchestrata.kernel.agents.owner_budget import event_of
from orchestrata.kernel.journal import Journal
from orchestrata.ledger.stamps import new_id, now
from orchestrata.server import selection
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE


@TABLE.add("message.post", token="full")
async def post(caller: Caller, params: PostMessage) -> SurfaceMessage:
    """Returns it as stored, and so redacted. It is also an event, of its task if it has one."""
    ledger = caller.ledger
    task = None if params.task is None else selection.named_task(caller, params.task)
    owner = task or (caller.session if caller.in_project else None)
    message = SurfaceMessage(
        id=new_id("msg", 16),
        ts=now(),
        channel=params.channel,
        sender=params.sender,
        body=params.body,
        via=caller.token.name if caller.token else None,
        task_id=task.id if task else None,
        project_root=owner.project_root if owner else None,
    )
    said = Relayed(message.id, params.channel, params.sender, params.body)
    if task:
        Journal(ledger, task).record(said)
    else:
        ledger.writer.along(_of_no_task(caller, said))
    await ledger.writer.write(message)
    return ledger.messages(None, 1, id=message.id)[0]


@TABLE.add("message.list", token="read")
async def list_messages(caller: Caller, params: ListMessages) -> list[SurfaceMessage]:
    """The newest first: those of the task, or else of the call's project, or else all."""
    ledger, redact = caller.ledger, caller.kernel.services.redactor.redact
    if params.before is not None and not ledger.messages(None, 1, id=params.before):
        raise UsageError(f"No message has the id {params.before!r}.")
    task_id = None if params.task is None else selection.named_task(caller, params.task).id
    root = caller.session.project_root if caller.in_project and not task_id else None
    channel = params.channel and redact(params.channel)
    return ledger.messages(
        params.before, params.limit, task_id=task_id, project_root=root, channel=channel
    )


def _of_no_task(caller: Caller, said: Relayed) -> Event[Payload]:
    event = replace(event_of("", said), driver="", stage="queue")
    if not caller.in_project:
        return event
    return replace(event, project=caller.session.project, session_id=caller.session.id)
