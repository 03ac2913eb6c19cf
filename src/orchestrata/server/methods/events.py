"""Methods that send the ledger's events."""

from orchestrata.domain.records import Task
from orchestrata.domain.remote import Subscribe, Subscribed, Unsubscribe
from orchestrata.domain.requests import Watch
from orchestrata.server import stream, subscriptions
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE


@TABLE.add("events.watch", token="read")
async def watch(caller: Caller, params: Watch) -> Task | None:
    """Sends each event as an `event` notification, and returns once the task has settled."""
    return await stream.watch(caller, params)


@TABLE.add("events.subscribe", token="read")
async def subscribe(caller: Caller, params: Subscribe) -> Subscribed:
    """Returns at once. `events` notifications follow, each with `subscription` and `events`."""
    return subscriptions.subscribe(caller, params)


@TABLE.add("events.unsubscribe", token="read")
async def unsubscribe(caller: Caller, params: Unsubscribe) -> bool:
    """Returns whether this connection had that subscription."""
    return subscriptions.unsubscribe(caller, params.subscription)
