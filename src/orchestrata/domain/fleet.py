"""The fleet, as commands show it."""

from msgspec import Struct


class WorkerView(Struct, frozen=True):
    """`state` is ready, busy, draining, or else ignored for a `problem`.

    `agents` gives the kind of each. Of its `tasks`, those that wait for someone are not `working`.
    """

    name: str
    state: str
    agents: dict[str, str] = {}
    slots: int = 0
    working: int = 0
    tasks: tuple[str, ...] = ()
    problem: str | None = None
