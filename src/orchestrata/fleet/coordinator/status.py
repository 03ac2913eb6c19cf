"""What `fleet status` shows."""

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.fleet import WorkerView
from orchestrata.fleet.connection import OUTAGES, client, trouble
from orchestrata.fleet.wire import roster
from orchestrata.fleet.wire.fleet import Fleet


async def workers(fleet: Fleet) -> list[WorkerView]:
    async with client(fleet.address) as redis:
        try:
            return [*map(_view, await roster.members(redis, fleet.key, "worker"))]
        except OUTAGES as error:
            problem = trouble(fleet.address, error)
    raise OrchestrataError(problem)


def _view(member: roster.Member) -> WorkerView:
    if (own := member.presence) is None:
        return WorkerView(member.name, "ignored", problem=member.problem)
    state = "draining" if own.draining else "busy" if own.working >= own.slots else "ready"
    return WorkerView(member.name, state, own.agents, own.slots, own.working, own.tasks)
