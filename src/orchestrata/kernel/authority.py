"""What one live run may do."""

from orchestrata.domain.errors import OrchestrataError
from orchestrata.drivers.base import ShellGuard
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.waiting import Waits


class Denied(OrchestrataError):
    """An action was refused. The agent is told why, and its run goes on."""


class Authority:
    def __init__(self, job: Job, journal: Journal, waits: Waits) -> None:
        self._job = job
        self._journal = journal
        self._waits = waits

    def offers(self, tool: str) -> bool:
        tools = self._job.choice.agent.tools
        return tools is None or tool in tools

    @property
    def shell(self) -> ShellGuard:
        return "free" if self.offers("shell") else "none"

    async def require(self, tool: str, detail: str = "") -> None:
        """Raises `Denied`. `detail` is the command, or the arguments of the call as JSON."""
        if not self.offers(tool):
            raise Denied(f"The agent `{self._job.choice.name}` does not have the tool `{tool}`.")
