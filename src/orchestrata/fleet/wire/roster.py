"""Who is in the fleet. Each machine renews a record of its own, which lasts for one lease."""

from typing import Literal

from coredis import Redis
from msgspec import Struct

from orchestrata.domain.text import one_line, printable
from orchestrata.fleet.wire.fleet import Fleet
from orchestrata.fleet.wire.letters import Presence
from orchestrata.fleet.wire.sealing import Dropped, Key

Role = Literal["worker", "coordinator"]

_INDEX_MS = 24 * 3600 * 1000


class Member(Struct, frozen=True):
    """One with no `presence` cannot work with this machine, and `problem` says why."""

    name: str
    inbox: str
    presence: Presence | None
    problem: str | None = None


def _record(role: Role, entry: str) -> str:
    return f"fleet.{role}:{entry}"


async def announce(redis: Redis[str], fleet: Fleet, role: Role, member: Member) -> None:
    """A member with no `presence` leaves."""
    entry = f"{member.inbox}:{member.name}"
    async with redis.pipeline(transaction=False) as pipe:
        if member.presence is None:
            pipe.delete([_record(role, entry)])
            return
        sealed = fleet.key.seal(member.presence, fleet.lease)
        pipe.set(_record(role, entry), sealed, px=round(fleet.lease * 1000))
        pipe.sadd(f"fleet.{role}s", [entry])
        pipe.pexpire(f"fleet.{role}s", _INDEX_MS)


async def members(redis: Redis[str], key: Key, role: Role) -> list[Member]:
    entries = [each for each in await redis.smembers(f"fleet.{role}s") if isinstance(each, str)]
    records = await redis.mget([_record(role, each) for each in entries]) if entries else ()
    found = dict(zip(entries, records, strict=True))
    if gone := [entry for entry, record in found.items() if record is None]:
        await redis.srem(f"fleet.{role}s", gone)
    present = [_member(key, role, entry, text) for entry, text in found.items() if text]
    return sorted(present, key=lambda member: member.name)


def _member(key: Key, role: Role, entry: str, record: str) -> Member:
    inbox, _, name = printable(one_line(entry, 100)).partition(":")
    try:
        return Member(name, inbox, key.open(record, Presence))
    except Dropped as why:
        return Member(name, inbox, None, f"The {role} {name} is ignored: what it sends {why}.")
