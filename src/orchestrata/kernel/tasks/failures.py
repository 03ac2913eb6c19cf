"""What a task says of the error that stopped it."""

import logging
import os

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Task
from orchestrata.kernel.services import Services
from orchestrata.workspace.clone import is_unsaved

log = logging.getLogger(__name__)


def reason_for(error: Exception, task_id: str) -> str:
    if isinstance(error, OrchestrataError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        log.warning("Task %s met an error of the system: %s", task_id, error)
        where = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror}{where}. Put that right, then run `orchestrata resume`."
    log.error("Task %s met an unexpected error", task_id, exc_info=error)
    return f"Orchestrata itself failed: {error!r}. The daemon's log has the details."


def unsaved(services: Services, task: Task) -> tuple[str, ...]:
    """Sentences that say where the task's work is, if it could not be saved."""
    found = []
    if not os.path.lexists(os.path.join(task.checkout, ".git")):
        found.append(f"The checkout {task.checkout} is gone. Put it back, or a link to it.")
    if is_unsaved(folder := services.workspaces / task.id):
        found.append(f"Its workspace could not be saved, and is kept as it is: {folder}")
    return tuple(found)
