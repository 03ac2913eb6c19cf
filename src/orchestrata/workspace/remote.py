"""The remote `origin`. This is the only git of ours that uses the network, and it never forces."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Mapping
from urllib.parse import urlsplit

from orchestrata.domain.errors import UsageError
from orchestrata.domain.text import tail
from orchestrata.domain.threads import off_loop
from orchestrata.workspace import lfs
from orchestrata.workspace.git import INERT, GitError
from orchestrata.workspace.repository import GIT_VARIABLES, SETTING_VARIABLES, Repository

_SECONDS = 600
# Git's other variables could point it at another repository, or have it log the token.
_KEPT = (*GIT_VARIABLES, "GIT_ASKPASS", "GIT_PROXY_COMMAND", "GIT_EXEC_PATH")
_KEPT_PREFIXES = ("GIT_SSH", "GIT_SSL_", *SETTING_VARIABLES)
_UNATTENDED = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
_HELPER = '!f() { echo username=x-access-token; echo "password=$ORCHESTRATA_GIT_TOKEN"; }; f'


def origin_url(repository: Repository) -> str:
    try:
        return repository.git.text("remote", "get-url", "origin")
    except GitError as error:
        raise UsageError(
            "A pull request needs the remote `origin`, and this repository has none.",
            "Add it with `git remote add origin URL`.",
        ) from error


def reaches(repository: Repository, commit: str | None, ancestor: str) -> bool:
    return bool(commit) and not repository.git("rev-list", "-1", ancestor, f"^{commit}")


class Remote:
    """With a `token`, it tries that before the user's own credentials."""

    def __init__(
        self, repository: Repository, url: str, env: Mapping[str, str], token: str | None
    ) -> None:
        self._repository = repository
        self._url = url
        self._token = token
        self._env = {
            name: value
            for name, value in env.items()
            if not name.startswith("GIT_") or name in _KEPT or name.startswith(_KEPT_PREFIXES)
        } | _UNATTENDED

    async def tip(self, branch: str) -> str | None:
        """The branch's commit, whose objects are then here. No ref of the user's moves."""
        ref = f"refs/heads/{branch}"
        rows = (line.split("\t") for line in (await self._git("ls-remote", "origin", ref)))
        tip = next((commit for commit, name in rows if name == ref), None)
        here = ("rev-parse", "-q", "--verify", f"{tip}^{{commit}}")
        if tip and not await off_loop(self._repository.git, *here, ok=(0, 1)):
            options = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
            await self._git("fetch", "-q", "--no-prune", *options, "origin", ref)
        return tip

    async def push(self, commit: str, branch: str) -> None:
        if large := await off_loop(self._large_files, commit):
            await self._git("lfs", "push", "--object-id", "origin", *large)
        options = ("--no-verify", "--no-follow-tags", "--recurse-submodules=no")
        await self._git("push", "-q", *options, "origin", f"{commit}:refs/heads/{branch}")

    def _large_files(self, commit: str) -> list[str]:
        """The hook that would upload them does not run."""
        repository = self._repository
        if repository.lfs is None:
            return []
        options = ("--objects", "--no-object-names", "--missing=allow-any")
        new = repository.git.text("rev-list", *options, commit, "--not", "--remotes=origin")
        pointers = lfs.pointers(repository.git, new.split())
        return [each.oid for each in pointers.values() if repository.lfs.file_of(each)]

    async def _git(self, *arguments: str) -> list[str]:
        if self._token is None:
            return await self._run(arguments, (), {})
        # The user's helpers are left out, as git would have them store the token.
        url = urlsplit(self._url)
        site = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
        settings = ("credential.helper=", f"credential.{site}.helper={_HELPER}")
        try:
            return await self._run(arguments, settings, {"ORCHESTRATA_GIT_TOKEN": self._token})
        except GitError as refused:
            with contextlib.suppress(GitError):
                return await self._run(arguments, (), {})
            raise refused

    async def _run(
        self, arguments: tuple[str, ...], settings: tuple[str, ...], env: Mapping[str, str]
    ) -> list[str]:
        git = self._repository.git
        settings = (*INERT, *git.settings, *settings)
        options = [word for setting in settings for word in ("-c", setting)]
        process = await asyncio.create_subprocess_exec(
            *(git.program, "-C", str(git.cwd), *options, *arguments),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env={**self._env, **git.env, **env},
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(_SECONDS):
                out, errors = await process.communicate()
        except TimeoutError:
            raise GitError(arguments[0], f"it did not end in {_SECONDS} seconds") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
        if process.returncode:
            raise GitError(arguments[0], tail(errors.decode(errors="replace").strip(), 2_000))
        return os.fsdecode(out).splitlines()
