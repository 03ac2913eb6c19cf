"""The daemon's client: JSON-RPC on its private socket. It starts the daemon when there is none.

`orchestrata.client.aio` has the client for asyncio programs, which the CLI need not import.
"""

import os
import socket
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

import msgspec

from orchestrata import __version__
from orchestrata.domain.errors import (
    Blocked,
    Forbidden,
    OrchestrataError,
    SecondFactorNeeded,
    UnusableState,
    UsageError,
)
from orchestrata.domain.places import LOG_NAME, SOCKET_NAME, state_folder
from orchestrata.domain.records import Session
from orchestrata.domain.requests import (
    CODE_PARAMETER,
    MAX_REQUEST_BYTES,
    Opened,
    OpenSession,
    Params,
    Stop,
    Stopping,
)
from orchestrata.domain.text import encodable

R = TypeVar("R")

_START_SECONDS = 60
_LOG_BYTES = _LEAST_FREE_BYTES = 2**20
_ERRORS = {
    error.kind: error
    for error in (OrchestrataError, UsageError, Blocked, SecondFactorNeeded, Forbidden)
}
# All that the daemon inherits. Keys reach it by request, and so are not in its `environ` file.
# It may outlive a shell's own `TMPDIR`.
_DAEMON_VARIABLES = (
    *("PATH", "HOME", "LANG", "TZ", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH"),
)
# Each of its threads would otherwise keep a heap of its own.
_ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}
_SOCKET_PATH_BYTES = 103


class DaemonLost(OrchestrataError):
    def __init__(
        self,
        cause: str = "The daemon ended before it answered.",
        cure: str = "Run the command again.",
    ) -> None:
        super().__init__(cause, cure)


class Message(msgspec.Struct):
    id: int | None = None
    params: msgspec.Raw = msgspec.Raw()
    result: msgspec.Raw = msgspec.Raw()
    error: dict[str, Any] | None = None


class Client:
    """`ask_code` is told why a call needs a code from the second factor, and returns one."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._lines = connection.makefile("rb")
        self.session: Session | None = None
        self.ask_code: Callable[[str], str] | None = None

    @classmethod
    def running(cls, env: Mapping[str, str]) -> Self | None:
        """A connection to the daemon, if there is one."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            _connect(connection, state_folder(env))
        except (FileNotFoundError, ConnectionRefusedError):
            connection.close()
            return None
        except OSError as error:
            raise UnusableState(state_folder(env), error) from error
        return cls(connection)

    @classmethod
    def open(cls, cwd: str, env: Mapping[str, str]) -> "Client":
        """A connection with its session open, to a daemon no older than an idle one need be."""
        opening = OpenSession(encodable(cwd), {encodable(k): encodable(v) for k, v in env.items()})
        client = cls.running(env) or _start(env)
        try:
            opened = client.call("session.open", opening, Opened)
            client.session, version = opened.session, opened.version
            if _numbers(version) >= _numbers(__version__) or not client.stop(if_idle=True).stopping:
                return client
        except DaemonLost:
            # It was on its way out when we connected.
            pass
        client.close()
        client = _start(env)
        client.session = client.call("session.open", opening, Opened).session
        return client

    def call(
        self,
        method: str,
        params: Params | dict[str, Any],
        result: type[R],
        on_event: Callable[[msgspec.Raw], None] = lambda _: None,
    ) -> R:
        try:
            return self._call(method, params, result, on_event)
        except SecondFactorNeeded as needed:
            if self.ask_code is None:
                raise
            proved = msgspec.to_builtins(params) | {CODE_PARAMETER: self.ask_code(str(needed))}
        return self._call(method, proved, result, on_event)

    def _call(
        self, method: str, params: object, result: type[R], on_event: Callable[[msgspec.Raw], None]
    ) -> R:
        try:
            self._socket.sendall(request_line(1, method, params) + b"\n")
        except ConnectionError as error:
            raise DaemonLost from error
        while True:
            message = self._receive()
            if message.error:
                raise error_in(message.error)
            if message.result:
                return msgspec.json.decode(message.result, type=result)
            on_event(message.params)

    def stop(self, *, if_idle: bool = False) -> Stopping:
        """Returns once the daemon has saved its tasks' work and let go of the ledger."""
        answer = self.call("daemon.stop", Stop(if_idle), Stopping)
        if answer.stopping:
            self._lines.read()
        return answer

    def close(self) -> None:
        self._lines.close()
        self._socket.close()

    def detach(self) -> socket.socket:
        """Give up the connection, between calls."""
        self._lines.close()
        return self._socket

    def _receive(self) -> Message:
        try:
            line = self._lines.readline()
        except ConnectionError as error:
            raise DaemonLost from error
        if not line.endswith(b"\n"):
            raise DaemonLost
        return msgspec.json.decode(line, type=Message)


def request_line(number: int, method: str, params: object) -> bytes:
    request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    try:
        line = msgspec.json.encode(request)
    except UnicodeEncodeError as error:
        raise UsageError("An argument is not valid UTF-8.", "Retype it.") from error
    if len(line) >= MAX_REQUEST_BYTES:
        most = MAX_REQUEST_BYTES // 2**20
        raise UsageError(f"The input is larger than {most} MiB.", "Shorten it.")
    return line


def error_in(error: Mapping[str, Any]) -> OrchestrataError:
    return _ERRORS[error["data"]["kind"]](error["message"])


def _connect(connection: socket.socket, folder: str) -> None:
    if len(os.fsencode(path := f"{folder}/{SOCKET_NAME}")) <= _SOCKET_PATH_BYTES:
        return connection.connect(path)
    # Linux has a short name for a folder that is open.
    descriptor = os.open(folder, os.O_DIRECTORY)
    try:
        return connection.connect(f"/proc/self/fd/{descriptor}/{SOCKET_NAME}")
    finally:
        os.close(descriptor)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]


def _require_room(state: str) -> None:
    """A daemon on a full disk may not even be able to say why it ends."""
    disk = os.statvfs(state)
    if disk.f_bavail * disk.f_frsize < _LEAST_FREE_BYTES:
        raise UsageError(f"The disk of {state} is full.", "Make room, and try again.")


def _start(env: Mapping[str, str]) -> Client:
    import subprocess

    state = state_folder(env)
    try:
        os.makedirs(state, mode=0o700, exist_ok=True)
        log = os.open(os.path.join(state, LOG_NAME), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
    except OSError as error:
        raise UnusableState(state_folder(env), error) from error
    with open(log, "r+b") as file:
        if file.seek(0, os.SEEK_END) > _LOG_BYTES:
            file.truncate(file.seek(0))
        logged = file.tell()
        daemon = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-X",
                "utf8",
                "-X",
                "no_debug_ranges",
                "-m",
                "orchestrata.server",
                state,
            ],
            cwd="/",
            env={name: env[name] for name in _DAEMON_VARIABLES if name in env} | _ONE_HEAP,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
        deadline = time.monotonic() + _START_SECONDS
        while not (client := Client.running(env)):
            if daemon.poll() is not None or time.monotonic() > deadline:
                _require_room(state)
                said = os.pread(log, _LOG_BYTES, logged).decode(errors="replace").strip()
                raise UsageError(f"The daemon could not start. {said.rpartition(chr(10))[2]}")
            time.sleep(0.003)
    with open(os.path.join(state, "daemon.pid")) as lock:
        if lock.read().strip() != str(daemon.pid):
            # Another client's came first. Ours waits for its lock, and would outlast a `stop`.
            daemon.kill()
            daemon.wait()
    return client
