"""What `fleet status` shows."""

from orchestrata.domain.fleet import WorkerView
from orchestrata.fleet.connection import once
from orchestrata.fleet.wire import roster
from orchestrata.fleet.wire.fleet import Fleet


async def workers(fleet: Fleet) -> list[WorkerView]:
    members = await once(fleet.address, lambda redis: roster.members(redis, fleet.key, "worker"))
    return [*map(_view, members)]


def _view(member: roster.Member) -> WorkerView:
    if (own := member.presence) is None:
        return WorkerView(member.name, "ignored", problem=member.problem)
    state = "draining" if own.draining else "busy" if own.working >= own.slots else "ready"
    return WorkerView(member.name, state, own.agents, own.slots, own.working, own.tasks)
