"""A run's journal, budget and tools on a worker, each of which also asks the coordinator.

So the rules and limits of both machines hold.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any, get_args

import msgspec
from msgspec.structs import asdict, replace

from orchestrata.config.launch import ShellGuard
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import AgentActivity, ModelCall, Stage
from orchestrata.fleet.wire import messages as say
from orchestrata.fleet.wire.peer import Peer
from orchestrata.kernel.agents.budget import TaskBudget
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal, Told
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.running.oversight import Oversight, Prompts
from orchestrata.ledger.ledger import Ledger
from orchestrata.models.grant import Allowance
from orchestrata.workspace.repository import Repository

_STRICTEST_LAST: tuple[ShellGuard, ...] = ("free", "each", "none")


class RelayingJournal(Journal):
    """The worker's own ledger keeps what was spent and what was allowed, and none of the output.

    `allowances` are the coordinator's, as of the last call to the model.
    """

    def __init__(
        self, ledger: Ledger, assignment: say.Assignment, repository: Repository, peer: Peer
    ) -> None:
        here = str(repository.checkout)
        task = replace(assignment.task, checkout=here, project_root=here, parent_id=None)
        super().__init__(ledger, task)
        self.run = assignment.run
        self.peer = peer
        self.allowances = assignment.allowances
        self.has_collected = False

    def record(self, *told: Told, **changes: Any) -> asyncio.Future[None]:
        for each in told:
            if isinstance(each, say.TELLABLE):
                self.peer.tell(say.Told(each.kind, msgspec.structs.asdict(each)))
        return super().record(*(t for t in told if not isinstance(t, AgentActivity)), **changes)

    async def emit(self, activity: AgentActivity) -> None:
        await super().emit(activity)
        await self.peer.link.drained()

    @contextlib.contextmanager
    def stage(self, stage: Stage) -> Iterator[None]:
        if stage not in get_args(say.WorkerStage):
            yield
            self.has_collected = True
            return
        self.peer.tell(say.InStage(stage))  # type: ignore[arg-type]
        try:
            yield
        finally:
            self.peer.tell(say.InStage(None))

    async def charge(self, call: ModelCall) -> None:
        """No further call is made until the coordinator has counted this one."""
        await super().charge(call)
        fields = asdict(call)
        charge = say.Charge(**asdict(fields.pop("usage")), **fields)
        try:
            self.allowances = await self.peer.call(charge, list[Allowance])
        except OrchestrataError as error:
            self.allowances = [Allowance("link", "tokens", 0, str(error))]


class RelayedBudget(TaskBudget):
    def __init__(self, job: Job, journal: RelayingJournal) -> None:
        super().__init__(job, journal)
        self._relaying = journal

    def allowances(self) -> list[Allowance]:
        theirs = [replace(a, scope=f"coordinator {a.scope}") for a in self._relaying.allowances]
        return [*theirs, *super().allowances()]


class Relayed(Oversight):
    def __init__(self, live: LiveRun, journal: RelayingJournal, assignment: say.Assignment) -> None:
        super().__init__(live)
        self.shell = max(self.shell, assignment.shell, key=_STRICTEST_LAST.index)
        self.may_edit = self.may_edit and assignment.may_edit
        self.budget = RelayedBudget(live.job, journal)
        self.tools = self
        self._peer = journal.peer
        self._theirs = assignment.tools

    async def prompts(self, interrupted: bool) -> Prompts:
        prompts: Prompts = await self._peer.call(say.Prompt(interrupted), Prompts)
        return prompts

    async def ask(self, question: str) -> str:
        arguments = msgspec.json.encode({"question": question}).decode()
        refusal = await self.refusal("ask_human", arguments)
        return refusal or await self._peer.call(say.Ask(question), str)

    async def permit(self, command: str) -> str | None:
        return await super().permit(command) or await self._peer.call(
            say.Permit(command), str | None
        )

    def listing(self) -> list[dict[str, object]]:
        return [tool for tool in self._theirs if self.live.authority.offers(tool["name"])]

    async def call(self, name: str, arguments: object) -> object:
        if any(tool["name"] == name for tool in self._theirs):
            await self.live.authority.require(name, msgspec.json.encode(arguments).decode())
        return await self._peer.call(say.UseTool(name, arguments), Any)
