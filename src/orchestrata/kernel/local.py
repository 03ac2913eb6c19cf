"""The executor for a harness on this machine. Nothing else starts one.

It prepares the workspace, runs the harness in its sandbox, and saves the work however that ended.
"""

from orchestrata.domain.text import tail
from orchestrata.domain.threads import to_the_end
from orchestrata.domain.work import Candidate
from orchestrata.drivers.base import Driver, Reply
from orchestrata.kernel.agents.routing import Routing
from orchestrata.kernel.harness_run import HarnessRun
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.running.hooks import around_attempt
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.running.oversight import Oversight
from orchestrata.kernel.saving import save_work

SUMMARY_CHARS = 64_000


class LocalExecutor:
    def __init__(self, driver: Driver, routing: Routing | None) -> None:
        self._driver = driver
        self.routing = routing

    @property
    def driver(self) -> str:
        return self._driver.name

    async def execute(self, job: Job, journal: Journal, *, interrupted: bool) -> Candidate:
        task, reply = journal.task, Reply()
        workspace = job.services.workspace(task.id, job.repository)
        try:
            with journal.stage("prepare"):
                await workspace.prepare(task.base, task.commit or task.base, task.branch)
            workspace.stand_by()
            live = LiveRun(job, journal, workspace)
            with journal.stage("execute"):
                async with around_attempt(job, journal, workspace):
                    with live.reachable():
                        oversight = (job.oversee or Oversight)(live)
                        run = HarnessRun(self._driver, self.routing, oversight, workspace)
                        reply = await run.to_its_end(interrupted)
        finally:
            summary = tail(reply.summary.strip(), SUMMARY_CHARS)
            await to_the_end(save_work(job.services, job.repository, workspace, journal, summary))
        if task.read_only:
            # Nobody has to close a task that gave an answer, so its clone would stay for ever.
            await workspace.release()
        return Candidate(journal.task.commit, summary, live.questions.open, journal.task.left_out)
