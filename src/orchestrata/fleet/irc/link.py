"""One connection to a server: lines in, and lines out at a pace that no server calls a flood."""

import asyncio
import contextlib
import ssl
import time
from collections.abc import Mapping
from typing import Self

from irctokens.line import Line, build, tokenise

from orchestrata.config.proxies import trusting_only
from orchestrata.config.settings import IrcSettings
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.places import expanded
from orchestrata.domain.threads import off_loop

# As RFC 1459 has it: a client may be five lines ahead of one line every two seconds.
_BURST = 5
_QUIET_SECONDS = 60
# 8,191 for the tags, and 512 for the rest.
_LONGEST_LINE = 8_703


class Lost(OrchestrataError):
    """The connection could not be made, or has ended."""


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, pace: float):
        self._reader = reader
        self._writer = writer
        self._pace = pace
        self._paid_until = 0.0
        self._turn = asyncio.Lock()

    @classmethod
    async def open(cls, settings: IrcSettings, env: Mapping[str, str]) -> Self:
        where = f"{settings.server}:{settings.port}"
        context = await off_loop(_context, settings, env) if settings.tls else None
        try:
            streams = await asyncio.open_connection(
                settings.server, settings.port, ssl=context, limit=_LONGEST_LINE
            )
        except ssl.SSLCertVerificationError as error:
            raise Lost(
                f"The certificate of {where} is not trusted: {error.verify_message.rstrip('.')}.",
                "If it is your own, name its authority's file in `irc.ca_file`.",
            ) from error
        except (ssl.SSLError, ConnectionResetError) as error:
            raise Lost(
                f"{where} does not answer in TLS.", "Give its TLS port in `irc.server`."
            ) from error
        except (OSError, UnicodeError) as error:
            raise Lost(f"{where} cannot be reached: {error}.", "Check `irc.server`.") from error
        return cls(*streams, settings.pace)

    async def send(self, command: str, *params: str) -> None:
        """Senders take turns line by line, so that a long message holds up no other."""
        async with self._turn:
            await asyncio.sleep(self._paid_until - time.monotonic() - (_BURST - 1) * self._pace)
            self.send_now(command, *params)

    def send_now(self, command: str, *params: str) -> None:
        text = build(command, list(params)).format()
        if not text.isprintable():
            raise ValueError(f"A line of {command} holds a control code.")
        if self._writer.is_closing():
            raise Lost("The connection is closed.")
        self._paid_until = max(self._paid_until, time.monotonic()) + self._pace
        self._writer.write(f"{text}\r\n".encode())

    def begin(self) -> None:
        """The few lines of a login do not count against the first burst."""
        self._paid_until = 0

    async def receive(self) -> Line:
        """The next line that makes sense. It answers pings, and pings a server that is quiet."""
        while True:
            try:
                line = tokenise(await self._next())
            except (ValueError, IndexError):
                continue
            if line.command == "ERROR":
                raise Lost(f"The server closed the connection: {' '.join(line.params)}.")
            if line.command != "PING":
                return line
            self.send_now("PONG", *filter(str.isprintable, line.params[-1:]))

    async def close(self) -> None:
        with contextlib.suppress(Lost):
            self.send_now("QUIT")
        self._writer.close()
        with contextlib.suppress(OSError):
            async with asyncio.timeout(1):
                await self._writer.wait_closed()
        self._writer.transport.abort()

    async def _next(self) -> bytes:
        for _ in range(2):
            try:
                async with asyncio.timeout(_QUIET_SECONDS):
                    return await self._reader.readuntil(b"\n")
            except TimeoutError:
                self.send_now("PING", "quiet")
            except asyncio.LimitOverrunError as error:
                raise Lost("The server sent a line that is too long for IRC.") from error
            except (OSError, asyncio.IncompleteReadError) as error:
                raise Lost("The server closed the connection.") from error
        raise Lost("The server stopped answering.")


def _context(settings: IrcSettings, env: Mapping[str, str]) -> ssl.SSLContext:
    file = expanded(settings.ca_file, env) if settings.ca_file else env.get("SSL_CERT_FILE")
    return trusting_only(file, "irc.ca_file")
