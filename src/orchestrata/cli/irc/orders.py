"""From a line for the bot to a call of the RPC table, for listed accounts alone."""

import asyncio
import collections
import re
import time
import weakref
from typing import NamedTuple

from orchestrata.cli.irc.projects import Project, Projects
from orchestrata.cli.irc.results import Asker, Results
from orchestrata.cli.output import note
from orchestrata.cli.render import standing
from orchestrata.config.settings import IrcSettings
from orchestrata.domain.authority import DenyApproval, OneApproval
from orchestrata.domain.errors import OrchestrataError, SecondFactorNeeded, UsageError
from orchestrata.domain.messages import PostMessage, SurfaceMessage
from orchestrata.domain.records import ACTIVE, Approval, Task
from orchestrata.domain.requests import Approve, Intent, OneTask, Respond
from orchestrata.domain.text import head
from orchestrata.fleet.irc.visit import Member, Said
from orchestrata.fleet.irc.wording import ANSWERS, MOST_MORE_LINES, READ_ONLY, same

_HELP = (
    f"Say TASK [{READ_ONLY}] <what> in <project>; respond <task> <text>; approve <task> [commit]; "
    "approve or deny <approval>; cancel, reject or status <task>."
)
_ON_A_TASK = ("respond", "approve", "deny", "cancel", "reject", "status")
_TASK = re.compile(rf"({READ_ONLY}\s+)?(\S.*)\s+in\s+(\S+?)[.!?]?")
_REFUSAL_SECONDS = 60
_MORE_SECONDS = 120


class _Inbox:
    """One member's lines, which are dealt with in order. `more` gathers its `MORE` lines."""

    def __init__(self) -> None:
        self.waiting: collections.deque[Said] = collections.deque()
        self.more: list[str] = []
        self.more_from = ""
        self.more_at = 0.0
        self.overflowed = False
        self.refused = float("-inf")


class _Order(NamedTuple):
    asker: Asker
    word: str
    text: str
    more: str


class Orders:
    def __init__(
        self, settings: IrcSettings, projects: Projects, results: Results, tasks: asyncio.TaskGroup
    ) -> None:
        self._settings = settings
        self._projects = projects
        self._results = results
        self._tasks = tasks
        self._inboxes: weakref.WeakKeyDictionary[Member, _Inbox] = weakref.WeakKeyDictionary()

    def hear(self, said: Said) -> None:
        """Private messages are ignored: an order is given in the channel, where all can see it."""
        if said.private or said.word.removesuffix(":") in ANSWERS:
            return
        inbox = self._inboxes.setdefault(said.member, _Inbox())
        if len(inbox.waiting) > MOST_MORE_LINES * 2:
            inbox.overflowed = True
            return
        inbox.waiting.append(said)
        if len(inbox.waiting) == 1:
            self._tasks.create_task(self._serve(inbox))

    async def _serve(self, inbox: _Inbox) -> None:
        while inbox.waiting:
            said = inbox.waiting[0]
            try:
                await self._take(inbox, said)
            except SecondFactorNeeded as error:
                await self._refuse(said, f"{error.cause} Give that order in a terminal.")
            except OrchestrataError as error:
                await self._refuse(said, str(error))
            finally:
                inbox.waiting.popleft()

    async def _refuse(self, said: Said, why: str) -> None:
        await self._results.answer(said.nick, "FAILED", why)

    async def _take(self, inbox: _Inbox, said: Said) -> None:
        account = await said.account()
        if not (account and any(same(account, each) for each in self._settings.accounts)):
            return await self._turn_away(inbox, said, account)
        word = said.word.lower().removesuffix(":")
        if inbox.more_from != account or said.at - inbox.more_at > _MORE_SECONDS:
            inbox.more = []
        if said.word == "MORE":
            inbox.overflowed |= len(inbox.more) >= MOST_MORE_LINES
            inbox.more = [*inbox.more[-MOST_MORE_LINES:], said.text]
            inbox.more_from, inbox.more_at = account, said.at
            return None
        more, inbox.more = "\n".join(inbox.more), []
        if inbox.overflowed:
            inbox.overflowed = False
            raise UsageError(f"That was more than {MOST_MORE_LINES} lines, so nothing was done.")
        order = _Order(Asker(said.nick, account), word, said.text.strip(), more)
        if word == "task":
            return await self._start(order)
        if word not in _ON_A_TASK or not order.text:
            return await self._results.answer(
                said.nick, "NOTE" if word == "help" else "FAILED", _HELP
            )
        return await (self._decide if order.text.startswith("apr_") else self._steer)(order)

    async def _turn_away(self, inbox: _Inbox, said: Said, account: str | None) -> None:
        if time.monotonic() - inbox.refused > _REFUSAL_SECONDS:
            inbox.refused = time.monotonic()
            why = f"the account {account} is not listed" if account else "the server shows no login"
            note(f"Refused {said.nick}: {why}.", "yellow")
            await self._refuse(said, f"Only listed accounts give orders, and {why}.")

    async def _start(self, order: _Order) -> None:
        if not (found := _TASK.fullmatch(order.text)):
            raise UsageError("A task ends with `in <project>`.", _HELP)
        project = self._projects.named(found[3])
        intent = Intent(_whole(found[2], order.more), read_only=bool(found[1]))
        task = await project.client.call("task.create", intent, Task)
        await self._results.answer(order.asker.nick, "ACK", f"{task.id} in {project.name}")
        self._results.follow(project, task.id, order.asker)
        await self._record(project, task.id, order)

    async def _steer(self, order: _Order) -> None:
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

    async def _decide(self, order: _Order) -> None:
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

    async def _record(self, project: Project, task_id: str, order: _Order) -> None:
        """The daemon knows only its user, so the ledger is told whose order it was."""
        message = PostMessage(
            task_id,
            channel=f"irc:{self._settings.channel}",
            sender=order.asker.account,
            body=head(f"{order.word} {order.text}", 1_000),
        )
        await project.client.call("message.post", message, SurfaceMessage)
        note(f"{order.asker.account}: {order.word} {task_id}")


def _whole(last: str, more: str) -> str:
    """The lines that went ahead, and the last one unless it only repeats their beginning."""
    is_repeated = " ".join(more.split()).startswith(last.removesuffix("…"))
    return more if more and is_repeated else f"{last}\n\n{more}".strip()
