"""The subscription logins that a user has added. Each is a private file, changed under a lock."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from orchestrata.config.credentials import parsed, refresh_tokens_in, tokens_in
from orchestrata.config.private_files import write_private
from orchestrata.config.settings import Agent, AgentKind
from orchestrata.domain.errors import UsageError

_RETIRED_TOKENS = 64


class Login(Struct, frozen=True, kw_only=True):
    """`credentials` and `settings` are files of the harness's home folder, by their paths in it.

    It serves only the program that made it. `retired` are its earlier tokens, the oldest first.
    """

    id: str
    name: str
    kind: AgentKind
    command: tuple[str, ...]
    hosts: tuple[str, ...]
    credentials: dict[str, dict[str, object]]
    settings: dict[str, str]
    retired: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Login({self.name!r})"

    @property
    def entries(self) -> tuple[str, ...]:
        return tuple(key for document in self.credentials.values() for key in document)

    @property
    def secrets(self) -> set[str]:
        return {*tokens_in(self.credentials), *self.retired}

    def renewed(self, path: str, text: str) -> "Login":
        """The login with the tokens in `text`, unless that file is stale or was wiped."""
        current, found = self.credentials[path], parsed(text)
        found = {name: found[name] for name in current if name in found}
        refresh = refresh_tokens_in(found)
        if not refresh or refresh.intersection(self.retired) or tokens_in(found) <= self.secrets:
            return self
        retired = (*self.retired, *sorted(tokens_in(current) - tokens_in(found)))
        credentials = self.credentials | {path: found}
        return replace(self, credentials=credentials, retired=retired[-_RETIRED_TOKENS:])


class Logins:
    def __init__(self, state: Path) -> None:
        self._folder = state / "logins"

    def get(self, name: str) -> Login | None:
        try:
            return msgspec.json.decode(self._path(name).read_bytes(), type=Login)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise UsageError(
                f"The login in {self._path(name)} is damaged.", f"Run `orchestrata login {name}`."
            ) from error

    def names(self) -> list[str]:
        return [file.stem for file in self._folder.glob("*.json")]

    def serving(self, name: str, agent: Agent) -> Login | None:
        """The agent's own login, or else its harness's."""
        logins = filter(None, map(self.get, (name, agent.kind)))
        return next((e for e in logins if (e.kind, e.command) == (agent.kind, agent.command)), None)

    def add(self, login: Login) -> None:
        with self._locked():
            write_private(self._path(login.name), msgspec.json.encode(login))

    def renew(self, lent: Login, path: str, text: str) -> None:
        """Keep a rotated token, unless the login has been removed or replaced meanwhile."""
        with self._locked():
            login = self.get(lent.name)
            if login and login.id == lent.id and (renewed := login.renewed(path, text)) != login:
                write_private(self._path(login.name), msgspec.json.encode(renewed))

    def remove(self, name: str) -> bool:
        with self._locked(), contextlib.suppress(FileNotFoundError):
            self._path(name).unlink()
            return True
        return False

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.json"

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self._folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
