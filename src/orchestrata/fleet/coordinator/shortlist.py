"""Which worker to ask, once some have refused a task or have no quota for it."""

import math
import random
import time

from orchestrata.config.settings import Agent
from orchestrata.fleet.coordinator.hub import Hub
from orchestrata.fleet.wire.letters import Presence
from orchestrata.kernel.executor import ExhaustedRemotely


class Shortlist:
    """`refusals` has each worker's reason, by its name. One with no quota rests until its reset."""

    def __init__(self, hub: Hub, agent: Agent) -> None:
        self.agent = agent
        self.refusals: dict[str, str] = {}
        self._hub = hub
        self._resting: dict[str, ExhaustedRemotely] = {}

    def rest(self, worker: str, spent: ExhaustedRemotely) -> None:
        self._resting[worker] = spent

    def willing(self) -> dict[str, Presence]:
        self._resting = {n: e for n, e in self._resting.items() if _until(e) > time.time()}
        workers = self._hub.able(self.agent.target, self.agent.agent)
        return {n: each for n, each in workers.items() if n not in (*self.refusals, *self._resting)}

    def has_someone_to_ask(self) -> bool:
        """Until one has refused, the task can wait for any worker that may come."""
        return not self.refusals or bool(self.willing())

    def first_back(self) -> ExhaustedRemotely | None:
        return min(self._resting.values(), key=_until, default=None)

    def target(self, asked: str | None) -> str | None:
        """The worker to name in the envelope, or None for any.

        An envelope cannot leave a worker out, so after a refusal it names one of the others. The
        one that was `asked` is passed over if it has left, or is busy while another is free.
        """
        willing = self.willing()
        if not (willing and (self.refusals or self._resting)):
            return asked if self.refusals else self.agent.target
        best = [name for name, each in willing.items() if each.working < each.slots] or [*willing]
        return asked if asked in best else random.choice(best)


def _until(spent: ExhaustedRemotely) -> float:
    return math.inf if spent.until is None else spent.until
