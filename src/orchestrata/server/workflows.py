"""The workflow that `serve` runs in the daemon."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from msgspec import Struct

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.issues import TrackerError
from orchestrata.domain.records import Task
from orchestrata.kernel.kernel import Kernel
from orchestrata.server import loopback
from orchestrata.trackers.places import Places
from orchestrata.trackers.service.logs import tell
from orchestrata.trackers.service.once import run_once
from orchestrata.trackers.service.service import Service
from orchestrata.trackers.workflow.errors import Untrusted
from orchestrata.trackers.workflow.source import WorkflowSource


class ServedWorkflow(Struct, kw_only=True):
    """What `serve` was asked for. It fills in `facts` before it is ready, and `task` at its end."""

    path: Path
    named: bool
    cwd: Path
    env: Mapping[str, str]
    port: int | None
    issue: str | None
    facts: dict[str, str] = {}
    task: Task | None = None

    @contextlib.asynccontextmanager
    async def opened(self, kernel: Kernel) -> AsyncIterator[Service | None]:
        """None for a file that was neither named nor trusted."""
        source = WorkflowSource(kernel.services, self.path, self.env, named=self.named)
        try:
            workflow = await source.load()
            service = Service(kernel, source, workflow, Places(kernel, self.cwd), bool(self.issue))
        except TrackerError as error:
            raise UsageError(error.cause, error.cure) from None
        except Untrusted as untrusted:
            if self.issue:
                raise
            tell("workflow_ignored", error=untrusted)
            yield None
            return
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(service.close)
            await service.context.places.session(workflow, service.context.env)
            self.facts["workflow"] = workflow.path
            if (port := workflow.port if self.port is None else self.port) is not None:
                from orchestrata.server.workflow_api import serving

                token = loopback.token_in(file := kernel.services.state / "api.token")
                kernel.services.redactor.add_secret(token)
                port = await stack.enter_async_context(serving(service, port, token))
                self.facts |= {"api": f"http://{loopback.HOST}:{port}", "token_file": str(file)}
            yield service

    async def run(self, service: Service) -> None:
        if self.issue is None:
            return await service.run()
        case = await run_once(service, self.issue)
        self.task = case.task
        if case.claim.held:
            raise OrchestrataError(str(case.claim.error))
        return None
