"""From an order in the channel to a call of the RPC table."""

import re
from typing import NamedTuple

from orchestrata.cli.irc.projects import Project, Projects
from orchestrata.cli.irc.results import Asker, Results
from orchestrata.cli.output import note
from orchestrata.cli.render import standing
from orchestrata.domain.authority import DenyApproval, OneApproval
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.messages import PostMessage, SurfaceMessage
from orchestrata.domain.records import ACTIVE, Approval, Task
from orchestrata.domain.requests import Approve, Intent, OneTask, Respond
from orchestrata.domain.text import head
from orchestrata.fleet.irc.wording import READ_ONLY

_HELP = (
    f"Say TASK [{READ_ONLY}] <what> in <project>; respond <task> <text>; approve <task> [commit]; "
    "approve or deny <approval>; cancel, reject or status <task>."
)
_ON_A_TASK = ("respond", "approve", "deny", "cancel", "reject", "status")
_TASK = re.compile(rf"({READ_ONLY}\s+)?(\S.*)\s+in\s+(\S+?)[.!?]?")


class Order(NamedTuple):
    """`more` is the text of the `MORE` lines that went ahead of it."""

    asker: Asker
    word: str
    text: str
    more: str


class Orders:
    def __init__(self, channel: str, projects: Projects, results: Results) -> None:
        self._channel = channel
        self._projects = projects
        self._results = results

    async def carry_out(self, order: Order) -> None:
        if order.word == "task":
            await self._start(order)
        elif order.word not in _ON_A_TASK or not order.text:
            word = "NOTE" if order.word == "help" else "FAILED"
            await self._results.answer(order.asker.nick, word, _HELP)
        elif order.text.startswith("apr_"):
            await self._decide(order)
        else:
            await self._steer(order)

    async def _start(self, order: Order) -> None:
        if not (found := _TASK.fullmatch(order.text)):
            raise UsageError("A task ends with `in <project>`.", _HELP)
        project = self._projects.named(found[3])
        intent = Intent(_whole(found[2], order.more), read_only=bool(found[1]))
        task = await project.client.call("task.create", intent, Task)
        await self._results.answer(order.asker.nick, "ACK", f"{task.id} in {project.name}")
        self._results.follow(project, task.id, order.asker)
        await self._record(project, task.id, order)

    async def _steer(self, order: Order) -> None:
        name, _, rest = order.text.partition(" ")
        project, task = await self._projects.task(name.rstrip(":,"))
        params = {
            "respond": Respond(task.id, _whole(rest.strip(), order.more)),
            "approve": Approve(task.id, rest.strip() or None),
            **dict.fromkeys(("cancel", "reject", "status"), OneTask(task.id)),
        }.get(order.word)
        if params is None:
            raise UsageError("Only an approval can be denied.", "Reject or cancel a task.")
        was_followed = self._results.forget(task.id, order.asker)
        try:
            if order.word != "status":
                await self._record(project, task.id, order)
                task = await project.client.call(f"task.{order.word}", params, Task)
        except OrchestrataError:
            if was_followed:
                self._results.follow(project, task.id, order.asker)
            raise
        is_ended = order.word in ("cancel", "reject")
        if is_ended or task.status in ACTIVE:
            said = f"{task.id} {standing(task)}"
            await self._results.answer(order.asker.nick, "DONE" if is_ended else "ACK", said)
        if not is_ended:
            self._results.follow(project, task.id, order.asker)

    async def _decide(self, order: Order) -> None:
        """Approve or deny what a run has asked to do."""
        name, _, why = order.text.partition(" ")
        project, approval = await self._projects.approval(name)
        if order.word not in ("approve", "deny"):
            raise UsageError("An approval can only be approved or denied.")
        params = (
            DenyApproval(approval.id, why) if order.word == "deny" else OneApproval(approval.id)
        )
        await self._record(project, approval.task_id, order)
        approval = await project.client.call(f"approval.{order.word}", params, Approval)
        await self._results.answer(order.asker.nick, "ACK", f"{approval.id} {approval.status}")

    async def _record(self, project: Project, task_id: str, order: Order) -> None:
        """The daemon knows only its user, so the ledger is told whose order it was."""
        message = PostMessage(
            task_id,
            channel=f"irc:{self._channel}",
            sender=order.asker.account,
            body=head(f"{order.word} {order.text}", 1_000),
        )
        await project.client.call("message.post", message, SurfaceMessage)
        note(f"{order.asker.account}: {order.word} {task_id}")


def _whole(last: str, more: str) -> str:
    """The lines that went ahead, and the last one unless it only repeats their beginning."""
    is_repeated = " ".join(more.split()).startswith(last.removesuffix("…"))
    return more if more and is_repeated else f"{last}\n\n{more}".strip()
