"""One repository on GitHub: its people, and the comments on its issues and pull requests."""

import time
from collections.abc import Mapping
from urllib.parse import quote

from orchestrata.forge import text
from orchestrata.forge.address import Address
from orchestrata.forge.api import Api
from orchestrata.forge.errors import GitHubError
from orchestrata.forge.records import Account, Comment, Permission, Repo

_BELIEVED_SECONDS = 60


class GitHub:
    def __init__(self, address: Address, env: Mapping[str, str]) -> None:
        self.api = Api(address, env)
        self._writers: dict[str, bool] = {}
        self._repo: Repo | None = None
        self._learnt = time.monotonic()
        self._login: str | None = None

    async def repo(self) -> Repo:
        self._forget()
        self._repo = self._repo or await self.api.get("", Repo)
        return self._repo

    async def is_public(self) -> bool:
        """An internal repository is open to a whole enterprise, so it counts."""
        repo = await self.repo()
        return not repo.private or repo.visibility == "internal"

    async def may_write(self, account: Account | None) -> bool:
        """Whether it is a person with write access. `author_association` does not tell that."""
        if account is None or account.type != "User":
            return False
        self._forget()
        if (allowed := self._writers.get(account.login)) is None:
            path = f"/collaborators/{quote(account.login, safe='')}/permission"
            try:
                allowed = (await self.api.get(path, Permission)).permission in ("admin", "write")
            except GitHubError as error:
                if error.status != 404:
                    raise
                allowed = False
            self._writers[account.login] = allowed
        return allowed

    async def is_us(self, account: Account | None) -> bool:
        """Whether it is the token's owner. An app's token may not ask that, and posts as a bot."""
        if self._login is None:
            try:
                self._login = (await self.api.viewer(Account)).login
            except GitHubError as error:
                if error.status != 403:
                    raise
                self._login = ""
        if account is None:
            return False
        return account.login == self._login if self._login else account.type == "Bot"

    async def comments(self, number: int) -> list[Comment]:
        return await self.api.all(f"/issues/{number}/comments", Comment)

    async def post(self, number: int, key: str, words: str, *, by_agent: bool = False) -> Comment:
        """Add a comment, unless ours with that key is there."""
        mark = text.mark(key, by_agent=by_agent)
        for each in await self.comments(number):
            if (each.body or "").startswith(mark) and await self.is_us(each.user):
                return each
        body = {"body": text.comment(key, words, by_agent=by_agent)}
        return await self.api.write("POST", f"/issues/{number}/comments", body, Comment)

    async def close(self) -> None:
        await self.api.close()

    def _forget(self) -> None:
        if time.monotonic() - self._learnt > _BELIEVED_SECONDS:
            self._writers, self._repo, self._learnt = {}, None, time.monotonic()
