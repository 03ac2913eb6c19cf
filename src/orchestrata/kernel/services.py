"""The long-lived parts that every task shares."""

import asyncio
import contextlib
import logging
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from orchestrata.config.load import Configuration, load, overlaid, user_file
from orchestrata.config.overlay import overlay_in
from orchestrata.config.system import PROLOG, locate
from orchestrata.domain.threads import imported, off_loop
from orchestrata.kernel.agents.loans import Lender
from orchestrata.kernel.brief import Briefs
from orchestrata.kernel.permissions.second_factor import SecondFactor
from orchestrata.kernel.permissions.tokens import Signer
from orchestrata.kernel.tasks.hook_folders import HookFolders
from orchestrata.kernel.tasks.scheduler import Scheduler
from orchestrata.kernel.tools.registry import Registry
from orchestrata.ledger.ledger import Ledger
from orchestrata.ledger.stamps import new_id
from orchestrata.models import catalogue
from orchestrata.models.health import Health
from orchestrata.policy.cedar.rulebook import Rulebooks
from orchestrata.policy.gates import Gates
from orchestrata.redaction.redactor import Redactor
from orchestrata.workspace.checkout import Checkout
from orchestrata.workspace.clone import Clone
from orchestrata.workspace.pool import Pool
from orchestrata.workspace.repository import Repository

if TYPE_CHECKING:
    from orchestrata.forge.github import GitHub
    from orchestrata.kernel.executor import Executor
    from orchestrata.kernel.job import Job
    from orchestrata.kernel.permissions.approvals import Pending
    from orchestrata.kernel.running.live import LiveRun
    from orchestrata.models.gateway import Gateway

log = logging.getLogger(__name__)


class Services:
    """`live` holds the runs whose harness is up, by task. The server fills `tools`, and
    `executors` with a way to hire each kind of agent that the kernel does not know.
    """

    def __init__(self, state: Path) -> None:
        self.state = state
        self.workspaces = state / "workspaces"
        self.checkouts = state / "checkouts"
        self.setups = state / "setups"
        self.archives = state / "archives"
        self.hook_folders = HookFolders(state / "fillings")
        for folder in (self.workspaces, self.checkouts, state / "briefs"):
            folder.mkdir(mode=0o700, exist_ok=True)
        self.pool = Pool(state / "pool", state / "packs")
        self.redactor = Redactor()
        self.ledger = Ledger(state / "ledger.sqlite", self.redactor)
        self.health = Health(self.ledger.quotas(), self.ledger.writer.write)
        self.briefs = Briefs(state / "briefs")
        self.lender = Lender(state, self.redactor)
        self.scheduler = Scheduler()
        self.live: dict[str, LiveRun] = {}
        self.tools: Registry[LiveRun] = Registry()
        self.executors: dict[str, Callable[[Job, Mapping[str, str]], Awaitable[Executor]]] = {}
        self.approvals: dict[str, Pending] = {}
        self.forges: dict[object, GitHub] = {}
        self.rulebooks = Rulebooks()
        self.signer = Signer()
        self.second_factor = SecondFactor(state / "totp.json")
        self._gates: Gates | None = None
        self._gateway: Gateway | None = None
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._chores: set[asyncio.Task[None]] = set()

    def configuration(self, repository: Repository, env: Mapping[str, str]) -> Configuration:
        trusted = self.ledger.trust(self.hook_folders.project_of(repository)).digests
        loaded = overlaid(load(user_file(env), repository.checkout, trusted), overlay_in(env))
        return replace(loaded, discovered=catalogue.facts(self.state))

    def own_configuration(self, env: Mapping[str, str]) -> Configuration:
        """The user's, outside any project."""
        return replace(load(user_file(env), None, ()), discovered=catalogue.facts(self.state))

    def new_task_id(self) -> str:
        """It is short enough to type, and so must be checked against those that exist."""
        return new_id("tsk", 6, self.ledger.task)

    def workspace(self, task_id: str, repository: Repository) -> Clone:
        return Clone(self.workspaces / task_id, repository, self.pool)

    @contextlib.asynccontextmanager
    async def clean_checkout(
        self, repository: Repository, base: str, commit: str
    ) -> AsyncIterator[Checkout]:
        """A checkout that holds the commit and nothing else, for as long as the block lasts."""
        checkout = Checkout(self.checkouts / new_id("check"))
        try:
            await off_loop(self.pool.fill, checkout, repository, base, commit, None)
            yield checkout
        finally:
            self.later(off_loop(self._recycle, checkout, repository, base))

    def _recycle(self, checkout: Checkout, repository: Repository, base: str) -> None:
        self.pool.release(checkout)
        self.pool.top_up(checkout, repository, base)

    def lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    def gates(self, env: Mapping[str, str]) -> Gates:
        if self._gates is None:
            self._gates = Gates(locate(PROLOG, env.get("PATH")))
        return self._gates

    async def gateway(self) -> "Gateway":
        """Its HTTP stack is slow to import, and a task with no model never needs it."""
        if self._gateway is None:
            module = await imported("orchestrata.models.gateway")
            self._gateway = self._gateway or module.Gateway(
                self.health, self.redactor, self.state, self.ledger.writer.write
            )
        return self._gateway

    def later(self, chore: Coroutine[Any, Any, None]) -> None:
        """Do something that nobody should have to wait for, such as removing a folder."""
        self._chores.add(task := asyncio.create_task(chore))
        task.add_done_callback(self._chore_done)

    def _chore_done(self, task: asyncio.Task[None]) -> None:
        self._chores.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("Cleaning up failed", exc_info=error)

    async def close(self) -> None:
        await asyncio.gather(*self._chores, return_exceptions=True)
        for part in (*self.forges.values(), self._gateway, self._gates, self.ledger):
            if part is not None:
                await part.close()
