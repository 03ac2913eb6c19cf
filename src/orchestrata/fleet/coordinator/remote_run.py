"""One run on a worker, from its assignment to its saved work."""

import asyncio
import contextlib
import time

from orchestrata.config.units import format_duration
from orchestrata.domain.errors import Blocked, OrchestrataError
from orchestrata.domain.text import head, tail
from orchestrata.domain.threads import to_the_end
from orchestrata.domain.work import Candidate
from orchestrata.fleet.coordinator.assigning import A_LOGIN, assign
from orchestrata.fleet.coordinator.hub import Granted
from orchestrata.fleet.coordinator.remote_workspace import RemoteWorkspace
from orchestrata.fleet.coordinator.retelling import Retelling
from orchestrata.fleet.shipping import MAX_FILE_BYTES, Shipping
from orchestrata.fleet.wire import messages as say
from orchestrata.fleet.wire.link import wait_for_any
from orchestrata.fleet.wire.peer import Lost, Peer, Side, Stream
from orchestrata.kernel.executor import ExhaustedRemotely, Interrupted
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.local import SUMMARY_CHARS
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.running.oversight import Oversight
from orchestrata.kernel.saving import message_for, record_work
from orchestrata.sandbox.clock import Clock
from orchestrata.workspace.history import DEPTH

# How long a worker that is heard from may take to stop, and then to hand over its work.
_STOPPING_SECONDS, _HANDING_OVER_SECONDS = 60, 600
_REASON_CHARS = 4_000


class Refused(Blocked):
    """The worker will not run it. Nothing was started."""


class _Backstop(Clock):
    """Ends a run whose worker has not enforced the timeout itself.

    While the run waits for a person or a child, this clock stops, and so does the worker's.
    """

    def __init__(self, seconds: float, peer: Peer) -> None:
        super().__init__(seconds)
        self._peer = peer

    def start(self) -> None:
        super().start()
        self._peer.tell(say.Waiting(False))

    def stop(self) -> None:
        super().stop()
        self._peer.tell(say.Waiting(True))

    def end(self) -> None:
        super().stop()


class RemoteRun:
    def __init__(self, job: Job, journal: Journal, granted: Granted) -> None:
        self._job, self._journal, self._worker = job, journal, granted.worker
        self._peer = Peer(granted.link, f"The worker {granted.worker}")
        self._shipping = Shipping(self._peer, job.services.checkouts, DEPTH + 1)
        self._workspace = RemoteWorkspace(job, journal.task.base, self._peer, self._shipping)
        self._retelling = Retelling(journal, granted.worker)
        self._live = LiveRun(job, journal, self._workspace)
        self._oversight = Oversight(self._live)
        self._ended: asyncio.Future[say.Ended] = asyncio.get_running_loop().create_future()
        self._saving = asyncio.Lock()

    async def to_its_end(self, interrupted: bool, free_only: bool) -> Candidate:
        journal, peer = self._journal, self._peer
        journal.amend_run(driver=(driver := f"fleet:{self._worker}"))
        journal.record(driver=driver)
        # Once for the code and `setup`, and once for the agent.
        allowed = 2 * self._job.limits.timeout + _STOPPING_SECONDS
        clock = _Backstop(allowed, peer)
        side = Side(say.WorkerNote, self._on_note, say.WorkerCall, self._on_call)
        assignment = await assign(
            self._oversight, self._shipping, interrupted=interrupted, free_only=free_only
        )
        with self._live.reachable(), self._oversight.timed_by(clock):
            async with peer.serving(side):
                peer.tell(assignment)
                clock.start()
                try:
                    await wait_for_any(self._ended, peer.link.ended, clock.expired)
                except asyncio.CancelledError:
                    # No failure may take the cancellation's place, or another run would start.
                    with contextlib.suppress(OrchestrataError):
                        await to_the_end(self._wind_up(clock))
                    raise
                await to_the_end(self._wind_up(clock))
        if clock.expired.done():
            raise Blocked(f"{peer.name} had not ended the run after {format_duration(allowed)}.")
        return self._candidate()

    async def _wind_up(self, clock: _Backstop) -> None:
        clock.end()
        if not self._ended.done():
            self._peer.tell(say.Stop())
            await wait_for_any(self._ended, self._peer.link.ended, timeout=_STOPPING_SECONDS)
        self._retelling.enter(None)
        if not (self._ended.done() and (work := (ended := self._ended.result()).work)):
            return
        try:
            with self._journal.stage("collect"):
                async with asyncio.timeout(_HANDING_OVER_SECONDS):
                    await self._save(work, _summary(ended), quietly=False)
        except Lost as lost:
            raise Interrupted(str(lost)) from lost
        except TimeoutError:
            raise Interrupted(f"{self._peer.name} did not hand over its work.") from None

    async def _save(self, work: say.Work, summary: str, *, quietly: bool) -> None:
        job, journal = self._job, self._journal
        async with self._saving:
            if quietly and self._shipping.received_bytes > min(MAX_FILE_BYTES, job.limits.disk):
                raise OrchestrataError("It has sent so much that only its last work is taken.")
            collected = await self._workspace.take(work)
            message = await message_for(job.services.redactor, journal, summary)
            await to_the_end(
                record_work(job.repository, journal, collected, message, quietly=quietly)
            )

    def _candidate(self) -> Candidate:
        name, task = self._peer.name, self._journal.task
        if not self._ended.done():
            raise Interrupted(self._peer.loss)
        ended = self._ended.result()
        reason = head(ended.text, _REASON_CHARS)
        match ended.outcome:
            case "refused":
                raise Refused(f"{name} refused it. {reason}")
            case "stopped":
                raise Interrupted(f"{name} was stopped.")
            case "exhausted":
                until = None if ended.rest_seconds is None else time.time() + ended.rest_seconds
                raise ExhaustedRemotely(f"On the worker {self._worker}: {reason}", until)
            case "failed":
                raise Blocked(f"On the worker {self._worker}: {reason}")
        return Candidate(task.commit, _summary(ended), self._live.questions.open, task.left_out)

    async def _on_note(self, note: say.WorkerNote) -> None:
        match note:
            case _ if self._ended.done():
                pass
            case say.Told():
                await self._retelling.tell(note)
            case say.InStage(stage):
                self._retelling.enter(stage)
            case say.HoldsLogin() if not self._journal.task.login:
                self._journal.record(login=A_LOGIN)
            case say.Ended():
                self._ended.set_result(note)

    async def _on_call(self, call: say.WorkerCall, stream: Stream) -> object:
        oversight = self._oversight
        match call:
            case _ if self._ended.done() and not isinstance(call, say.Charge):
                raise OrchestrataError("The run has ended.")
            case say.Bundle() | say.LargeFile():
                return await self._shipping.give(call, stream)
            case say.Work():
                await self._save(call, "", quietly=True)
                return None
            case say.Prompt(interrupted):
                return await oversight.prompts(interrupted)
            case say.Ask(question):
                return await oversight.ask(question)
            case say.Permit(command):
                return await oversight.permit(command)
            case say.UseTool(name, arguments):
                return await oversight.tools.call(name, arguments)
            case say.Charge():
                await self._retelling.charge(call)
                return oversight.budget.allowances()


def _summary(ended: say.Ended) -> str:
    return tail(ended.text.strip(), SUMMARY_CHARS) if ended.outcome == "finished" else ""
