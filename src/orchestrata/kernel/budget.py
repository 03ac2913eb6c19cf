"""A task's limits on tokens and money, as the gateway and the gate ask about them."""

from orchestrata.config.settings import Limits
from orchestrata.domain.events import ModelCall
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.stamps import start_of_today
from orchestrata.ledger.ledger import Ledger


class TaskBudget:
    def __init__(self, ledger: Ledger, journal: Journal, limits: Limits) -> None:
        self._ledger = ledger
        self._journal = journal
        self._limits = limits

    def refusal(self) -> str | None:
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
