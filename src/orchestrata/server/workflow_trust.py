"""What workflow files ask to be trusted with. Their parser is imported only if there is one."""

import contextlib
import os
from pathlib import Path
from types import ModuleType

from msgspec.structs import replace

from orchestrata.config.files import WORKFLOW_FILE
from orchestrata.config.overlay import located, served_in
from orchestrata.domain.errors import UsageError
from orchestrata.domain.project import Setting
from orchestrata.domain.text import visible
from orchestrata.domain.threads import imported, off_loop
from orchestrata.server.caller import Caller


async def in_project(caller: Caller) -> list[Setting]:
    """A broken file asks for nothing, and does not stand in the way of trusting the others."""
    checkout, root = caller.repository.checkout, caller.session.project_root
    served = await off_loop(served_in, caller.kernel.services.state, root)
    found = []
    for path in filter(os.path.exists, dict.fromkeys([checkout / WORKFLOW_FILE, *served])):
        name = visible(os.path.relpath(path, checkout))
        with contextlib.suppress(UsageError):
            asked = await _asked(caller, path, root, checkout)
            found += [replace(each, key=f"{name}, {each.key}") for each in asked]
    return found


async def of_file(caller: Caller, path: Path, granted: tuple[str, ...]) -> list[Setting]:
    path = located(path)
    project = await off_loop((await _projects()).project_of, path, caller.env)
    if granted:
        await grant(caller, project.root, granted)
    return await _asked(caller, path, project.root, project.checkout)


async def grant(caller: Caller, root: str, digests: tuple[str, ...]) -> None:
    known = caller.ledger.trust(root)
    await caller.ledger.writer.write(replace(known, digests=tuple({*known.digests, *digests})))


async def _asked(caller: Caller, path: Path, root: str, checkout: Path | None) -> list[Setting]:
    powers = await off_loop((await _projects()).asked_by, path, checkout, caller.env)
    trusted = caller.ledger.trust(root).digests
    return [Setting(each.key, each.value, each.digest, each.digest in trusted) for each in powers]


async def _projects() -> ModuleType:
    return await imported("orchestrata.trackers.workflow.project")
