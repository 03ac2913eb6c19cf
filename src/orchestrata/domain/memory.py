"""Shared memory: its entries, and the requests that agents and users make of it."""

from typing import Annotated

from msgspec import Meta, Struct

from orchestrata.domain.requests import Count, Params

MAX_VALUE_CHARS = 32_000
# The scope, and the author, of what a person puts in.
USER = "user"

Key = Annotated[str, Meta(min_length=1, max_length=200)]
Tags = Annotated[
    tuple[Annotated[str, Meta(min_length=1, max_length=100)], ...], Meta(max_length=16)
]


class Entry(Struct, frozen=True, kw_only=True):
    """`scope` is a task's id, or `user`. `author` is the agent of the run `run_id`, or `user`."""

    key: str
    value: str
    tags: tuple[str, ...]
    scope: str
    author: str
    run_id: str | None = None
    updated: str
    project_root: str


class Forget(Struct, frozen=True):
    """Deletes one entry, given as its scope and key, or else all of the project's."""

    project_root: str
    entry: tuple[str, str] | None


class Search(Params, frozen=True):
    query: str
    limit: Annotated[int, Meta(ge=1, le=50)] = 10


class Get(Params, frozen=True):
    key: Key


class Put(Get, frozen=True):
    value: Annotated[str, Meta(min_length=1, max_length=MAX_VALUE_CHARS)]
    tags: Tags = ()


class OneEntry(Get, frozen=True):
    """`scope` is needed only if several have the key."""

    scope: str | None = None


class ListEntries(Params, frozen=True):
    limit: Count = 100
