"""Opening an issue's place, and removing it."""

import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path

from msgspec import Struct

from orchestrata.domain.errors import Blocked, UsageError
from orchestrata.domain.issues import Issue, Workflow
from orchestrata.domain.places import Env
from orchestrata.domain.records import Session
from orchestrata.domain.threads import off_loop, to_the_end
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.tasks.hook_folders import HookFolder
from orchestrata.trackers.places import folders
from orchestrata.trackers.places.after_create import run_after_create
from orchestrata.trackers.places.archiving import archive_work
from orchestrata.trackers.places.before_remove import close_task
from orchestrata.trackers.places.folders import key_for, second_key_for
from orchestrata.workspace.repository import NoRepository, Repository


class Place(Struct, frozen=True):
    """`dirty` says that the task must start from uncommitted files that the hook left, and
    `is_clone` that the hook cloned it.
    """

    session: Session
    repository: Repository
    dirty: bool = False
    is_clone: bool = False


class Places:
    """`cwd` is where `serve` was run."""

    def __init__(self, kernel: Kernel, cwd: Path) -> None:
        self._kernel = kernel
        self._services = kernel.services
        self._hook_folders = kernel.services.hook_folders
        self._cwd = cwd

    def path_for(self, workflow: Workflow, identifier: str) -> Path:
        """Where `after_create` puts the issue's checkout."""
        root = Path(os.path.realpath(workflow.workspace_root))
        first, second = root / key_for(identifier), root / second_key_for(identifier, workflow.path)
        if self._hook_folders.at(second):
            return second
        known = self._hook_folders.at(first)
        is_free = not known or (known.workflow, known.identifier) == (workflow.path, identifier)
        return first if is_free else second

    async def session(self, workflow: Workflow, env: Env) -> Session:
        """The workflow's own, which all of its tasks are part of."""
        folder = Path(workflow.path).parent.resolve()
        if not workflow.hooks.after_create:
            return await self._kernel.session_in(await self._own_repository(workflow, env))
        try:
            return await self._kernel.session_in(await off_loop(Repository.find, folder, env))
        except NoRepository:
            return await self._kernel.session_at(folder, folder)

    async def open(self, workflow: Workflow, issue: Issue, env: Env) -> Place:
        if not workflow.hooks.after_create:
            repository = await self._own_repository(workflow, env)
            return Place(await self._kernel.session_in(repository), repository)
        while True:
            folder = self.path_for(workflow, issue.identifier)
            async with self._holding(folder):
                # Another issue may have taken the name while we waited.
                if folder == self.path_for(workflow, issue.identifier):
                    found = await off_loop(folders.finished, self._hook_folders, folder, env)
                    repository = found or await self._fill(workflow, issue, folder, env)
                    break
        dirty = await off_loop(folders.is_dirty, repository)
        is_clone = await off_loop(self._hook_folders.is_clone, repository)
        return Place(await self._kernel.session_in(repository), repository, dirty, is_clone)

    async def remove(
        self, workflow: Workflow, identifier: str, task_id: str | None, env: Env
    ) -> None:
        """Raises, and keeps the folder, if any of its work cannot be saved or is still wanted."""
        folder = self.path_for(workflow, identifier)
        # The root, or the issue's identifier, may have changed since the task began.
        own = (
            self._hook_folders.at(Path(self._kernel.stored(task_id).checkout)) if task_id else None
        )
        if own and own.workflow == workflow.path:
            folder = Path(own.folder)
        async with self._holding(folder):
            repository = await off_loop(folders.finished, self._hook_folders, folder, env)
            await close_task(self._kernel, workflow.hooks, identifier, task_id, repository, env)
            if repository and (hook_folder := self._hook_folders.of(repository)):
                await to_the_end(self._delete(hook_folder, repository))
            else:
                await off_loop(folders.clear_unfinished, self._hook_folders, folder)

    @contextlib.asynccontextmanager
    async def _holding(self, folder: Path) -> AsyncIterator[None]:
        async with self._services.lock(f"place {folder}".casefold()):
            try:
                yield
            except OSError as error:
                raise Blocked(f"The work on the folder {folder} failed: {error}.") from error

    async def _delete(self, hook_folder: HookFolder, repository: Repository) -> None:
        await archive_work(self._services, hook_folder, repository)
        await off_loop(folders.delete, self._hook_folders, hook_folder, repository)

    async def _fill(self, workflow: Workflow, issue: Issue, folder: Path, env: Env) -> Repository:
        hook_folder = HookFolder(
            folder=str(folder),
            workflow=workflow.path,
            identifier=issue.identifier,
            session=await self.session(workflow, env),
        )
        await off_loop(folders.begin, self._hook_folders, hook_folder)
        try:
            await run_after_create(workflow.hooks, folder, issue, env, self._services.redactor)
            self._services.pool.expire()
            return await off_loop(folders.finish, self._hook_folders, hook_folder, env)
        except BaseException:
            await off_loop(folders.delete, self._hook_folders, hook_folder)
            raise

    async def _own_repository(self, workflow: Workflow, env: Env) -> Repository:
        for folder in (Path(workflow.path).parent, self._cwd):
            try:
                return await off_loop(Repository.find, folder, env)
            except NoRepository:
                continue
        raise UsageError(
            f"The workflow has no `hooks.after_create`, and neither {workflow.path} nor "
            f"{self._cwd} is in a git repository.",
            "Run `serve` in your project, or add a hook such as `git clone URL .`.",
        )
