"""What people and companions say on a control surface, such as a chat or a dashboard."""

from typing import Annotated

from msgspec import Meta, Struct

from orchestrata.domain.requests import OneTask

Name = Annotated[str, Meta(min_length=1, max_length=200)]


class SurfaceMessage(Struct, frozen=True, kw_only=True):
    """`sender` is unverified. `via` names the companion's token, or is None on the Unix socket."""

    id: str
    ts: str
    channel: str
    sender: str
    body: str
    via: str | None = None
    task_id: str | None = None
    project_root: str | None = None


class PostMessage(OneTask, frozen=True, kw_only=True):
    """With no `task`, it belongs to the call's project, if there is one."""

    channel: Name
    sender: Name
    body: Annotated[str, Meta(min_length=1, max_length=16_000)]


class ListMessages(OneTask, frozen=True):
    """`before` is the id of the oldest message that the caller already has."""

    channel: str | None = None
    before: str | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
