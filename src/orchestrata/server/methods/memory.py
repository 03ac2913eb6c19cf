"""Memory, as the user sees it: every scope of the project."""

from orchestrata.domain import memory as rq
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.memory import USER, Entry, Forget
from orchestrata.domain.requests import Params
from orchestrata.domain.text import some
from orchestrata.domain.threads import off_loop
from orchestrata.ledger.memory import Reader
from orchestrata.ledger.stamps import now
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE

_RIVALS = 6


@TABLE.add("memory.search", token="read")
async def search(caller: Caller, params: rq.Search) -> list[Entry]:
    reader = Reader(caller.session.project_root)
    return await off_loop(caller.ledger.memory.search, reader, params.query, params.limit)


@TABLE.add("memory.list", token="read")
async def list_entries(caller: Caller, params: rq.ListEntries) -> list[Entry]:
    reader = Reader(caller.session.project_root)
    return await off_loop(caller.ledger.memory.newest, reader, params.limit)


@TABLE.add("memory.get", token="read")
async def get(caller: Caller, params: rq.OneEntry) -> Entry:
    """With no scope, it is the newest entry that has the key."""
    return (await _with_key(caller, params))[0]


@TABLE.add("memory.put", token="full")
async def put(caller: Caller, params: rq.Put) -> Entry:
    entry = Entry(
        key=params.key,
        value=params.value,
        tags=params.tags or (caller.session.project,),
        scope=USER,
        author=USER,
        updated=now(),
        project_root=caller.session.project_root,
    )
    await caller.ledger.writer.write(entry)
    return await get(caller, rq.OneEntry(params.key, USER))


@TABLE.add("memory.delete", token="full")
async def delete(caller: Caller, params: rq.OneEntry) -> Entry:
    entry, *rivals = found = await _with_key(caller, params)
    if rivals:
        raise UsageError(
            f"Several scopes have that key, such as {some([e.scope for e in found], _RIVALS)}.",
            "Name one with --scope.",
        )
    await caller.ledger.writer.write(Forget(entry.project_root, (entry.scope, entry.key)))
    return entry


@TABLE.add("memory.clear", token="full")
async def clear(caller: Caller, params: Params) -> int:
    """Returns the number of entries that were deleted."""
    root = caller.session.project_root
    count = await off_loop(caller.ledger.memory.count, root)
    await caller.ledger.writer.write(Forget(root, None))
    return count


async def _with_key(caller: Caller, params: rq.OneEntry) -> list[Entry]:
    reader = Reader(caller.session.project_root, params.scope)
    key = caller.kernel.services.redactor.redact(params.key)
    if found := await off_loop(caller.ledger.memory.newest, reader, _RIVALS, key):
        return found
    where = f" in the scope {params.scope}" if params.scope else ""
    raise OrchestrataError(
        f"No entry{where} has the key {key!r}.", "`orchestrata memory list` shows them."
    )
