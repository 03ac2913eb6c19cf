"""What is said under the fleet's own key: who is here, and who takes which run."""

from typing import Annotated

from msgspec import Meta, Struct

Name = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}\Z")]


class Presence(Struct, frozen=True, tag="fleet.presence"):
    """What a worker has on offer. A coordinator's is empty, and only says that it is there."""

    agents: dict[Name, Name] = {}
    default_agent: Name | None = None
    slots: int = 0
    working: int = 0
    tasks: tuple[Name, ...] = ()
    draining: bool = False


class Envelope(Struct, frozen=True, kw_only=True, tag="fleet.task"):
    """An offer of one run. The task itself goes only to the worker whose claim is granted."""

    id: Name
    session_id: Name
    task_id: Name
    run_id: Name
    attempt: int
    agent: Name | None
    target: Name | None
    coordinator: Name
    public_key: bytes
    lease: Annotated[float, Meta(gt=0)]

    @property
    def fence(self) -> str:
        return f"{self.id} {self.session_id} {self.task_id} {self.run_id} {self.attempt}"


class Claim(Struct, frozen=True, tag="fleet.claim"):
    """`link` is the id that the run's keys have, by the worker's reckoning."""

    envelope: Name
    worker: Name
    inbox: Name
    public_key: bytes
    link: Name


class Declined(Struct, frozen=True, tag="fleet.declined"):
    link: Name
