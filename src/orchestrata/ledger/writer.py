"""The one writer. It batches records, and commits them on its own thread."""

import asyncio
import itertools
import logging
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchestrata.domain.backoff import backoff
from orchestrata.domain.errors import OrchestrataError
from orchestrata.ledger.audit import Chain
from orchestrata.ledger.numbers import Numbers
from orchestrata.ledger.reading import last_seq
from orchestrata.ledger.rows import Record, Rows
from orchestrata.ledger.soundness import is_damage, is_of_the_disk, suspected
from orchestrata.redaction.redactor import Redactor

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.01, 1


class Writer:
    """A batch that the disk refuses is tried until it goes in, and nothing overtakes it.

    `trouble` says why, once that has lasted for a second.
    """

    def __init__(
        self, path: Path, database: sqlite3.Connection, redactor: Redactor, chain: Chain
    ) -> None:
        self._path = path
        self._numbers = Numbers(path)
        self._database = database
        self._chain = chain
        self._rows = Rows(database, redactor, chain)
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._batch: list[Record] = []
        self._batch_done: asyncio.Future[None] | None = None
        self._draining: asyncio.Task[None] | None = None
        self._is_patient, self._has_given_up = True, False
        self.trouble: str | None = None
        self.committed = asyncio.Event()
        self.followers: list[Callable[[list[Record]], None]] = []

    @property
    def backlog(self) -> int:
        return len(self._batch)

    def write(self, *records: Record) -> asyncio.Future[None]:
        """Commit the records together, after all earlier ones. Awaiting the result is optional."""
        self._batch += records
        if self._batch_done is None:
            self._batch_done = asyncio.get_running_loop().create_future()
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        done = asyncio.shield(self._batch_done)
        done.add_done_callback(lambda future: future.cancelled() or future.exception())
        return done

    def along(self, record: Record) -> None:
        """Have the next `write` commit this too, and cause no commit until then."""
        self._batch.append(record)

    def require_writable(self) -> None:
        if self.trouble:
            raise OrchestrataError(
                f"The ledger cannot be written: {self.trouble}.",
                "Make room in the state folder, or make it writable. "
                "Nothing is lost: tasks wait, and then go on by themselves.",
            )

    def stop_waiting(self) -> None:
        """For a daemon that must end. What the disk then refuses is left as a crash would."""
        self._is_patient = False

    async def close(self) -> None:
        self.stop_waiting()
        if self._draining:
            await self._draining
        self._thread.shutdown()
        self._database.close()

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while done := self._batch_done:
            batch, self._batch, self._batch_done = self._batch, [], None
            try:
                await self._persist(batch)
            except Exception as error:
                if not self._has_given_up:
                    log.exception("The ledger could not be written")
                failure = OrchestrataError(f"The ledger could not be written: {error}.")
                done.set_exception(suspected(self._path, error) if is_damage(error) else failure)
            else:
                done.set_result(None)
                for follower in self.followers:
                    loop.call_soon(follower, batch)
            committed, self.committed = self.committed, asyncio.Event()
            committed.set()
        self._draining = None

    async def _persist(self, batch: list[Record]) -> None:
        failures = 0
        while not self._has_given_up:
            try:
                await asyncio.get_running_loop().run_in_executor(self._thread, self._commit, batch)
            except sqlite3.OperationalError as error:
                if not is_of_the_disk(error):
                    raise
                failures += 1
                pause = backoff(failures, _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
                if pause == _LONGEST_PAUSE_SECONDS and not self.trouble:
                    log.error("The ledger cannot be written, so every task waits: %s", error)
                    self.trouble = str(error)
                self._has_given_up = bool(self.trouble) and not self._is_patient
                await asyncio.sleep(0 if self._has_given_up else pause)
            else:
                self.trouble = None
                return
        raise sqlite3.OperationalError(self.trouble)

    def _commit(self, batch: list[Record]) -> None:
        if not batch:
            return
        self._begin()
        with self._chain.extending(), self._database:
            numbers = itertools.count(self._numbers.first_of(last_seq(self._database), len(batch)))
            for record in batch:
                self._rows.store(record, numbers)

    def _begin(self) -> None:
        """Wait for as long as someone else holds the write lock: giving up would lose events."""
        while not self._database.in_transaction:
            try:
                self._database.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
