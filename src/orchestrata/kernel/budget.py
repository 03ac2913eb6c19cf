"""A task's limits on tokens and money, as the gateway and the gate ask about them."""

from orchestrata.domain.events import ModelCall
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.stamps import start_of_today


class TaskBudget:
    """A child's comes out of its parent's, so the limits of every task above it hold too."""

    def __init__(self, job: Job, journal: Journal) -> None:
        self._ledger = job.services.ledger
        self._journal = journal
        self._limits = job.limits
        parent = job.services.live.get(journal.task.parent_id or "")
        self._above = parent and TaskBudget(parent.job, parent.journal)

    def refusal(self) -> str | None:
        if self._above and (reason := self._above.refusal()):
            return reason
        task, limits = self._journal.task, self._limits
        if task.usage.tokens >= limits.tokens:
            return (
                f"The task has used {task.usage.tokens:,} tokens, and its limit is "
                f"{limits.tokens:,}. Go on with `orchestrata resume --max-tokens N`."
            )
        if (spent := self._ledger.charged_to(task.id)) >= limits.usd:
            rate = "" if task.usage.usd is not None else ", at the rate for an unknown price"
            return (
                f"The task has spent ${spent:.4g}{rate}, and its limit is ${limits.usd:g}. "
                "Go on with `orchestrata resume --max-usd N`."
            )
        if (spent := self._ledger.charged_since(start_of_today())) >= limits.usd_per_day:
            return (
                f"Today's tasks have spent ${spent:.4g}, and the limit is ${limits.usd_per_day:g}. "
                "Raise `limits.usd_per_day`, or resume tomorrow."
            )
        return None

    async def charge(self, call: ModelCall) -> None:
        await self._journal.charge(call)
