"""The project and the environment for a call that comes from no terminal, such as the page's."""

import contextlib
import os

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.records import Session, Task
from orchestrata.domain.remote import Project
from orchestrata.domain.text import some
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks.cleanup import repository_of
from orchestrata.ledger.ledger import Ledger
from orchestrata.server.caller import Caller
from orchestrata.server.environments import ROUTING, environments_of

_LIST_THEM = "`project.list` gives those in which an orchestrata command has been run."


async def put(caller: Caller, place: str | None, task: Task | None) -> None:
    """Give one call's caller the named place, and the environment of its task or that place."""
    held = environments_of(caller.kernel.services)
    session = None if place is None else session_named(caller.ledger, place)
    sent = None
    if task:
        sent = held.sent_for(task.session_id, task.project_root)
    elif session:
        sent = held.sent_for(session.id, session.project_root)
    if not (sent or caller.env):
        sent = {**held.fallback, **_stored(caller.kernel.services, session, task)}
    caller.env = dict(sent or caller.env)
    if session:
        try:
            caller.folder = None
            caller.place = session, await repository_of(session.checkout, caller.env)
        except OrchestrataError as error:
            caller.folder, caller.place = session, error


def _stored(services: Services, session: Session | None, task: Task | None) -> dict[str, str]:
    """The variables that find the project's tools, from the task or the session's latest one."""
    if session and not task:
        task = next(iter(services.ledger.tasks(session_id=session.id, limit=1)), None)
    with contextlib.suppress(OrchestrataError):
        env = services.briefs.load(task.id).env if task else {}
        return {name: value for name, value in env.items() if name not in ROUTING}
    return {}


def projects(ledger: Ledger) -> list[Project]:
    found: dict[str, Project] = {}
    for each in ledger.sessions():
        project = found.setdefault(each.project_root, Project(each.project, each.project_root, {}))
        project.sessions[each.id] = each.checkout
    return sorted(found.values(), key=lambda project: (project.name, project.root))


def session_named(ledger: Ledger, place: str) -> Session:
    """By its id, or its project's root or name. A project stands for its main checkout."""
    known = ledger.sessions()
    found = [each for each in known if place in (each.id, each.project_root)]
    found = found or [each for each in known if each.project == place]
    if not found:
        raise UsageError(f"No project or session is known as {place!r}.", _LIST_THEM)
    if len(roots := sorted({each.project_root for each in found})) > 1:
        raise UsageError(f"{place!r} could be {some(roots)}.", "Give the project's root.")
    return min(found, key=lambda s: (s.checkout != s.project_root, not os.path.isdir(s.checkout)))
