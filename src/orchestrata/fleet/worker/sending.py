"""Sending a run's work to the coordinator: as it goes, when a child needs it, and at the end."""

import asyncio
import logging
import time

from orchestrata.domain.errors import Blocked, OrchestrataError
from orchestrata.domain.text import some
from orchestrata.domain.threads import off_loop
from orchestrata.fleet.shipping import Shipping
from orchestrata.fleet.wire.messages import Work
from orchestrata.fleet.wire.peer import Peer
from orchestrata.fleet.worker.relaying import RelayingJournal
from orchestrata.fleet.worker.stores import Store
from orchestrata.kernel.job import Job
from orchestrata.workspace.base import LiveWorkspace
from orchestrata.workspace.review import holding

_LONGEST_PAUSE_SECONDS, _SHORTEST_PAUSE_SECONDS = 10, 0.5
# In a large tree a snapshot is slow, and must still leave the machine to the agent.
_PAUSE_PER_SECOND = 4

log = logging.getLogger(__name__)


class Sender:
    def __init__(
        self, job: Job, journal: RelayingJournal, store: Store, shipping: Shipping, peer: Peer
    ) -> None:
        self._job, self._journal, self._store = job, journal, store
        self._shipping, self._peer = shipping, peer
        self._one_at_a_time = asyncio.Lock()

    async def as_it_goes(self, lease: float) -> None:
        """Send what has changed, now and then, until cancelled."""
        pause, sent = max(min(lease / 3, _LONGEST_PAUSE_SECONDS), _SHORTEST_PAUSE_SECONDS), None
        await asyncio.sleep(pause)
        while not self._journal.task.read_only:
            started = time.monotonic()
            try:
                if (
                    self._journal.task.id in self._job.services.live
                    and (tree := await self._tree()) != sent
                ):
                    await self._peer.call(await self._work_of(tree), None)
                    sent = tree
            except OrchestrataError as error:
                log.debug("Its work so far was not sent: %s", error)
            await asyncio.sleep(max(pause, _PAUSE_PER_SECOND * (time.monotonic() - started)))

    async def snapshot(self) -> Work:
        return await self._work_of(await self._tree())

    async def bring_in(self, old: str, new: str) -> None:
        await self._store.fetch("", (new, old))
        async with self._one_at_a_time:
            await self._workspace().bring_in(old, new)

    async def last(self) -> Work | None:
        """What the executor saved, if it came that far."""
        task = self._journal.task
        if not self._journal.has_collected:
            return None
        return await self._offered(Work(task.commit, task.left_out_commit, task.left_out))

    async def _tree(self) -> str:
        async with self._one_at_a_time:
            return await self._workspace().snapshot()

    def _workspace(self) -> LiveWorkspace:
        if live := self._job.services.live.get(self._journal.task.id):
            return live.workspace
        raise OrchestrataError("The agent is not at work.")

    async def _work_of(self, tree: str) -> Work:
        task = self._journal.task
        commit = await off_loop(self._job.repository.commit, tree, [task.base], "So far\n")
        return await self._offered(Work(commit))

    async def _offered(self, work: Work) -> Work:
        """The coordinator's gate cannot know the tokens of this machine's logins."""
        tokens = self._job.services.lender.tokens_in(self._journal.task)
        repository = self._job.repository
        if (
            work.commit
            and tokens
            and (leaks := await off_loop(holding, repository, work.commit, tokens))
        ):
            raise Blocked(
                f"A token of its login is in {some(sorted(leaks))}, so the work stays there.",
                "Have the agent remove it, with `orchestrata respond`.",
            )
        self._shipping.offered.update(filter(None, (work.commit, work.aside)))
        return work
