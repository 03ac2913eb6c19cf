"""Changing a task's brief and its record in the ledger as one: both happen, or neither."""

import contextlib
import hashlib
from collections.abc import AsyncIterator

import msgspec

from orchestrata.kernel.brief import Brief
from orchestrata.kernel.services import Services


@contextlib.asynccontextmanager
async def with_brief(services: Services, brief: Brief) -> AsyncIterator[None]:
    """The block commits a change to the task. If it never does, the old brief comes back."""
    briefs, task_id = services.briefs, brief.task_id
    if briefs.has(task_id):
        await services.ledger.writer.write()
    undo = await briefs.keep_old(task_id, _mark(services, task_id))
    try:
        await briefs.save(brief)
        yield
    except Exception:
        briefs.put_back(undo)
        raise
    undo.unlink()


def undo_unfinished(services: Services) -> None:
    """After a crash: put back the old brief of each task whose record never changed."""
    for task_id, mark, undo in services.briefs.old_ones():
        if mark == _mark(services, task_id):
            services.briefs.put_back(undo)
        else:
            undo.unlink()


def _mark(services: Services, task_id: str) -> str:
    return hashlib.sha256(msgspec.json.encode(services.ledger.task(task_id))).hexdigest()[:16]
