"""A task's limits on tokens and money, as the gateway and the gate ask about them."""

from orchestrata.domain.events import Delayed, Fallback, ModelCall
from orchestrata.domain.records import Run
from orchestrata.kernel.agents.owner_budget import todays_allowances
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.models.grant import Allowance, binding, refusal


class TaskBudget:
    """A child spends from its parent's budget, so the limits of every task above it hold too."""

    def __init__(self, job: Job, journal: Journal) -> None:
        self.owner = journal.task.id
        self._ledger = job.services.ledger
        self._journal = journal
        self._limits = job.limits
        models = () if job.choice.login else job.choice.models
        self._free = bool(models) and all(model.free for model in models)
        parent = job.services.live.get(journal.task.parent_id or "")
        self._above = parent and TaskBudget(parent.job, parent.journal)

    def refusal(self) -> str | None:
        return refusal(binding(self.allowances(), free=self._free))

    def allowances(self) -> list[Allowance]:
        run = self._journal.run
        return [
            *self._of_tasks(),
            *todays_allowances(self._ledger, self._limits),
            *(self._of_run(run) if run and run.status == "running" else ()),
        ]

    async def charge(self, call: ModelCall) -> None:
        await self._journal.charge(call)

    def record(self, event: Fallback | Delayed) -> None:
        self._journal.tell(event)

    def _of_tasks(self) -> list[Allowance]:
        task, limits = self._journal.task, self._limits
        spent = self._ledger.charged_to(task.id)
        rate = "" if task.usage.usd is not None else ", at the rate for an unknown price"
        cure = "" if task.parent_id else " Go on with `orchestrata resume --max-{} N`."
        return [
            *(self._above._of_tasks() if self._above else ()),
            Allowance(
                task.id,
                "tokens",
                limits.tokens - task.usage.tokens,
                f"The task has used {task.usage.tokens:,} tokens, and its limit is "
                f"{limits.tokens:,}.{cure.format('tokens')}",
            ),
            Allowance(
                task.id,
                "usd",
                limits.usd - spent,
                f"The task has spent ${spent:.4g}{rate}, and its limit is ${limits.usd:g}."
                + cure.format("usd"),
            ),
        ]

    def _of_run(self, run: Run) -> list[Allowance]:
        limits, spent = self._limits, self._ledger.charged_to_run(run)
        cure = "`orchestrata resume` goes on in a new run."
        return [
            Allowance(
                run.id,
                "tokens",
                limits.tokens_per_run - run.usage.tokens,
                f"The run has used {run.usage.tokens:,} tokens, and `limits.tokens_per_run` is "
                f"{limits.tokens_per_run:,}. {cure}",
            ),
            Allowance(
                run.id,
                "usd",
                limits.usd_per_run - spent,
                f"The run has spent ${spent:.4g}, and `limits.usd_per_run` is "
                f"${limits.usd_per_run:g}. {cure}",
            ),
        ]
