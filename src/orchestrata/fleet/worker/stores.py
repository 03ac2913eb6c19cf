"""A worker's copy of a project: a git directory for it and for each submodule, and no files."""

import os
import re
from collections.abc import Container, Mapping
from pathlib import Path

from orchestrata.config.private_files import write_private
from orchestrata.config.system import GIT_LFS, which
from orchestrata.domain.threads import off_loop
from orchestrata.fleet.shipping import Shipping
from orchestrata.fleet.wire.messages import Assignment, Bundle, Source
from orchestrata.kernel.services import Services
from orchestrata.workspace import refs
from orchestrata.workspace.git import NO_USER_CONFIG, write_git_folder
from orchestrata.workspace.lfs import Lfs
from orchestrata.workspace.repository import Repository, git_in
from orchestrata.workspace.settings import CORE

FOLDER = "projects"

_HAD = "refs/had"
_MAX_HAVES = 64
_SETTINGS = (*(f"core.{key}" for key in CORE), "user.name", "user.email", "remote.origin.promisor")


class Store:
    def __init__(
        self, services: Services, env: Mapping[str, str], assignment: Assignment, shipping: Shipping
    ) -> None:
        name = re.sub(r"[^\w.-]|^\.|^$", "_", assignment.task.project[:64])
        self._folder = services.state / FOLDER / assignment.store / name
        self._services, self._env = services, env
        self._assignment, self._shipping = assignment, shipping

    async def filled(self) -> Repository:
        """The project's repository, once all that the run starts from has been fetched."""
        for source in self._assignment.sources:
            async with self._services.lock(str(self._folder)):
                self._shipping.repositories[source.path] = await off_loop(self._open, source)
                os.utime(self._folder)
            await self.fetch(source.path, source.commits)
        return self._shipping.repositories[""]

    async def fetch(self, path: str, commits: tuple[str, ...]) -> None:
        repository = self._shipping.repositories[path]
        async with self._services.lock(str(self._folder)):
            had = await off_loop(_had, repository)
            if lacking := tuple(commit for commit in commits if commit not in had):
                # What a partial clone had of an earlier commit says nothing of this one's files.
                haves = () if repository.is_partial else (*had[:_MAX_HAVES],)
                wanted = Bundle(path, lacking, haves, tuple(repository.shallow()))
                edge = await self._shipping.fetch(wanted, trusted=True)
                await off_loop(_keep, repository, lacking, edge)
            if repository.lfs:
                for commit in commits:
                    files = await off_loop(repository.files, commit)
                    if any(name.endswith(".gitattributes") for name in files):
                        disk = self._assignment.limits.disk
                        await self._shipping.fetch_large(path, files.values(), disk)

    def _open(self, source: Source) -> Repository:
        """It behaves as the coordinator's does, whatever git's settings are on this machine."""
        folder = self._folder / source.path
        if not (folder / ".git/config").exists():
            write_git_folder(folder / ".git", source.commits[0], {})
        (folder / ".git/info").mkdir(exist_ok=True)
        if _text(excludes := folder / ".git/info/exclude") != source.excludes:
            write_private(excludes, source.excludes.encode())
        git = git_in(folder, {"PATH": self._env.get("PATH", "")}).using(**NO_USER_CONFIG)
        repository = Repository(git, folder / ".git", folder / ".git")
        given = {key: value for key, value in source.settings.items() if key in _SETTINGS}
        repository.settings = given | {"core.excludesfile": os.devnull}
        repository.sparse = source.sparse
        program = which(GIT_LFS.name, self._env.get("PATH"))
        lfs = Lfs(program and os.path.realpath(program), folder / ".git/lfs")
        repository.lfs = lfs if source.has_lfs else None
        return repository


def forget(repository: Repository, work: list[str], in_use: Container[str | None]) -> None:
    """Drop those refs, and all but the latest of what was received. It can be fetched again."""
    received = [f"{_HAD}/{each}" for each in _had(repository)[_MAX_HAVES:] if each not in in_use]
    commands = "".join(f"delete {ref}\n" for ref in dict.fromkeys((*work, *received)))
    repository.git("update-ref", "--stdin", stdin=commands.encode())


def _text(file: Path) -> str | None:
    return file.read_bytes().decode() if file.exists() else None


def _had(repository: Repository) -> list[str]:
    """The newest first."""
    options = ("--sort=-committerdate", "--format=%(objectname)")
    return repository.git.text("for-each-ref", *options, _HAD).split()


def _keep(repository: Repository, commits: tuple[str, ...], edge: tuple[str, ...]) -> None:
    """The ref comes last: it says that all of a commit is here."""
    if edge:
        shallow = "".join(f"{commit}\n" for commit in sorted({*repository.shallow(), *edge}))
        write_private(repository.common_folder / "shallow", shallow.encode())
    # The index tells which package managers the project uses, and so which caches to show.
    repository.git("read-tree", commits[0])
    refs.point(repository, {f"{_HAD}/{commit}": commit for commit in commits})
    repository.git.using("gc.auto=6700", "gc.autoDetach=false")("gc", "--auto", ok=(0, 1, 128))
