"""Lending a login to runs.

A refresh token works once, and a harness replaces its file when it has used one. So each run has a
copy, and whichever is newest goes to the store and from there to the other runs.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec

from orchestrata.config.logins import Login, Logins
from orchestrata.domain.errors import Blocked, UsageError
from orchestrata.domain.records import Task
from orchestrata.domain.threads import wait_at_most
from orchestrata.redaction.redactor import Redactor
from orchestrata.workspace.home import Home

_POLL_SECONDS = 0.05
# Runs that start together would all refresh an expired token, so the first gets a head start.
_HEAD_START_SECONDS, _TOGETHER_SECONDS = 20, 60


class Loan:
    """`rotated` says that this run or another has changed the token since it was lent."""

    def __init__(self, lender: "Lender", login: Login, home: Path) -> None:
        self.rotated = False
        self.in_use = asyncio.Event()
        self._lender = lender
        self._login = login
        self._home = Home(home)
        self._seen: dict[str, str] = {}

    def hand_out(self) -> None:
        for path, text in self._login.settings.items():
            self._home.write(path, text.encode())
        self._hand_out_tokens()

    def _hand_out_tokens(self) -> None:
        """Only the tokens: replacing a settings file would undo the launch's restrictions."""
        for path, document in self._login.credentials.items():
            self._home.write(path, msgspec.json.encode(document))

    def sync(self) -> None:
        """A copy is replaced only for a newer token: one that looks wrong may be half written."""
        held = self._take_in()
        latest = self._lender.current(self._login.name)
        if latest and latest.id == held.id and latest.credentials != self._login.credentials:
            self._login, self.rotated = latest, True
            if latest.credentials != held.credentials:
                self._hand_out_tokens()
            self.in_use.set()

    def take_back(self) -> None:
        self._take_in()
        self._lender.current(self._login.name)
        for path in self._login.credentials:
            self._home.remove(path)

    def _take_in(self) -> Login:
        """Store any token that this run has rotated. Returns the login as the run has it."""
        held = self._login
        for path in held.credentials:
            if (text := self._home.read(path)) != self._seen.get(path):
                self._lender.logins.renew(held, path, text)
                self._seen[path] = text
            held = held.renewed(path, text)
        return held


class Lender:
    """A marker beside each scratch home names the login that it holds, in case of a crash."""

    def __init__(self, state: Path, redactor: Redactor) -> None:
        self.logins = Logins(state)
        self._redactor = redactor
        self._redacted: set[str] = set()
        self._starts: dict[str, tuple[float, asyncio.Event]] = {}

    def current(self, name: str) -> Login | None:
        """The stored login. From now on, its tokens are redacted."""
        login = self.logins.get(name)
        for token in login.secrets - self._redacted if login else ():
            self._redactor.add_secret(token)
            self._redacted.add(token)
        return login

    def tokens_in(self, task: Task) -> set[str]:
        """The tokens that the task's work may hold. With fallbacks, they may be any login's."""
        if not task.login:
            return set()
        logins = [self.current(task.login)]
        for other in self.logins.names():
            with contextlib.suppress(UsageError):
                logins.append(self.current(other))
        return {token for login in logins if login for token in login.secrets}

    @contextlib.asynccontextmanager
    async def lend(self, name: str, home: Path) -> AsyncIterator[Loan]:
        in_use = await self._after_the_first(name)
        try:
            if (login := self.current(name)) is None:
                raise Blocked("The login has been removed.", f"Run `orchestrata login {name}`.")
            loan = Loan(self, login, home)
            loan.in_use = in_use
            _marker(home).write_text(f"{name} {login.id}")
            loan.hand_out()
            yield loan
        finally:
            in_use.set()
            self.recall(home)

    def recall(self, home: Path) -> None:
        """Keep what a run that has ended rotated, and take the tokens out of its home."""
        if _marker(home).exists():
            name, _, lent_id = _marker(home).read_text().partition(" ")
            if login := self.current(name):
                Loan(self, msgspec.structs.replace(login, id=lent_id), home).take_back()
            _marker(home).unlink()

    async def _after_the_first(self, name: str) -> asyncio.Event:
        if name in self._starts and time.monotonic() < self._starts[name][0]:
            await wait_at_most(self._starts[name][1], _HEAD_START_SECONDS)
        else:
            self._starts[name] = time.monotonic() + _TOGETHER_SECONDS, asyncio.Event()
        return self._starts[name][1]


async def keep_in_step(loan: Loan) -> str:
    """Sync the loan until that fails, and then return why."""
    try:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            loan.sync()
    except (Blocked, OSError) as error:
        return f"Its login could not be kept in step. {error}"


def _marker(home: Path) -> Path:
    return home.with_name("loan")
