"""The listed projects. Nothing outside them can be named, steered or shown."""

import asyncio
import contextlib
import os
from collections.abc import Mapping
from typing import NamedTuple, Self, TypeVar

from orchestrata.client import DaemonLost
from orchestrata.client.aio import AsyncClient
from orchestrata.domain.authority import OneApproval
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.places import expanded
from orchestrata.domain.records import Approval, Task
from orchestrata.domain.requests import OneTask, Opened, OpenSession, Params
from orchestrata.domain.text import some
from orchestrata.fleet.irc.wording import same

R = TypeVar("R", Task, Approval)


class Project(NamedTuple):
    """`client` calls as the CLI would in the project's checkout."""

    name: str
    root: str
    client: AsyncClient

    async def task(self, task_id: str) -> Task:
        return await self.client.call("task.get", OneTask(task_id), Task)


class Projects:
    def __init__(self, listed: list[Project]) -> None:
        self.listed = listed

    @classmethod
    async def open(
        cls, paths: Mapping[str, str], env: dict[str, str], stack: contextlib.AsyncExitStack
    ) -> Self:
        listed = []
        for name, written in paths.items():
            session = None
            if os.path.isdir(path := expanded(written, env)):
                client = await stack.enter_async_context(AsyncClient.local(path, env))
                session = (
                    await client.call("session.open", OpenSession(path, env), Opened)
                ).session
            if session is None:
                raise UsageError(
                    f"`irc.projects` lists {path}, which is not a git checkout.",
                    "Correct the path, or remove it.",
                )
            listed.append(Project(name, session.project_root, client))
        return cls(listed)

    def named(self, name: str) -> Project:
        for project in self.listed:
            if same(project.name, name):
                return project
        names = some([project.name for project in self.listed], 10)
        raise UsageError("That project takes no orders here.", f"These do: {names}.")

    async def task(self, name: str) -> tuple[Project, Task]:
        return await self._find("task.get", OneTask(name), Task)

    async def approval(self, name: str) -> tuple[Project, Approval]:
        return await self._find("approval.get", OneApproval(name), Approval)

    async def _read(self, method: str, params: Params, kind: type[R]) -> R:
        """Unlike an order, a look-up that a dying daemon dropped is safe to repeat."""
        with contextlib.suppress(DaemonLost):
            return await self.listed[0].client.call(method, params, kind)
        await asyncio.sleep(1)
        return await self.listed[0].client.call(method, params, kind)

    async def _find(self, method: str, params: Params, kind: type[R]) -> tuple[Project, R]:
        """The daemon's own refusal could name what belongs to another project."""
        try:
            found = await self._read(method, params, kind)
        except DaemonLost:
            raise
        except OrchestrataError:
            pass
        else:
            for project in self.listed:
                if project.root == found.project_root:
                    return project, found
        raise UsageError(f"That is not the id of one {kind.__name__.lower()} of the projects here.")
