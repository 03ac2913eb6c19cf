"""Memory, as one run may use it."""

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.memory import Entry, Put
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.tasks.summaries import tags_of
from orchestrata.ledger.memory import Reader
from orchestrata.ledger.stamps import now

MAX_ENTRIES = 1_000


class Recall:
    def __init__(self, run: LiveRun) -> None:
        self._task = task = run.journal.task
        self._services = run.job.services
        self._memory = run.job.services.ledger.memory
        self._scope = run.job.brief.scope
        self._own = Reader(task.project_root, self._scope)
        tags = tuple(map(self._services.redactor.redact, tags_of(task)))
        self._reader = self._own._replace(tags=tags)
        # An outsider may have written the issue, so its run may not tag notes for other tasks.
        self._may_tag = run.job.root.brief.issue is None

    async def search(self, query: str, limit: int) -> list[Entry]:
        return await off_loop(self._memory.search, self._reader, query, limit)

    async def get(self, key: str) -> Entry:
        """Its own entry, or else the newest that it may read."""
        for reader in (self._own, self._reader):
            if found := await self._under(reader, key):
                return found
        raise OrchestrataError("No entry that you may read has that key.", "Try `memory_search`.")

    async def put(self, put: Put) -> None:
        """An entry has the run's tags as well, or no later run would find it."""
        task = self._task
        count = await off_loop(self._memory.count, task.project_root, self._scope)
        if count >= MAX_ENTRIES and not await self._under(self._own, put.key):
            raise OrchestrataError(
                f"A task may store {MAX_ENTRIES:,} entries.", "Rewrite one that it has."
            )
        entry = Entry(
            key=put.key,
            value=put.value,
            tags=tuple(dict.fromkeys((*self._reader.tags, *(put.tags if self._may_tag else ())))),
            scope=self._scope,
            author=task.agent,
            run_id=task.runs[-1],
            updated=now(),
            project_root=task.project_root,
        )
        await self._services.ledger.writer.write(entry)

    async def _under(self, reader: Reader, key: str) -> Entry | None:
        stored_as = self._services.redactor.redact(key)
        return next(iter(await off_loop(self._memory.newest, reader, 1, stored_as)), None)
