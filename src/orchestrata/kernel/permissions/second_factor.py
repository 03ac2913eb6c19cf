"""The user's second factor: TOTP, with its secret in a private file."""

import asyncio
import math
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import msgspec
from msgspec import Struct

from orchestrata.config.private_files import write_private
from orchestrata.domain.backoff import backoff
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.threads import imported, off_loop
from orchestrata.domain.totp import Enrolment, FactorStatus
from orchestrata.ledger.stamps import now

_FREE_GUESSES = 3
_FIRST_PAUSE_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 3600
_CONFIRM_SECONDS = 600


class _Stored(Struct):
    """`used` is the time step of the last code that was accepted. All of it outlasts a restart."""

    secret: str
    since: str
    used: int
    failures: int = 0
    paused_until: float = 0


class SecondFactor:
    def __init__(self, file: Path, clock: Callable[[], float] = time.time) -> None:
        self._file = file
        self._clock = clock
        self._offered: tuple[str, float] | None = None
        self._turn = asyncio.Lock()

    @property
    def enrolled(self) -> bool:
        return self._file.exists()

    def status(self) -> FactorStatus:
        return FactorStatus(True, self._load().since) if self.enrolled else FactorStatus(False)

    async def begin(self, user: str) -> Enrolment:
        """Make a new secret. It takes effect only at `confirm`."""
        pyotp = await _library()
        secret = pyotp.random_base32()
        self._offered = secret, self._clock() + _CONFIRM_SECONDS
        return Enrolment(
            secret, pyotp.TOTP(secret).provisioning_uri(user, issuer_name="Orchestrata")
        )

    async def confirm(self, code: str) -> None:
        async with self._turn:
            if self._offered is None or self._clock() > self._offered[1]:
                raise UsageError("No enrolment is under way.", "Run `orchestrata totp enrol`.")
            secret = self._offered[0]
            if (step := await self._step(secret, code)) is None:
                raise _wrong()
            await self._save(_Stored(secret, now(), step))
            self._offered = None

    async def remove(self) -> None:
        async with self._turn:
            self._offered = None
            self._file.unlink(missing_ok=True)

    async def verify(self, code: str) -> None:
        """A code is good once. After a few wrong ones, each further one doubles a pause."""
        async with self._turn:
            stored = self._load()
            if (left := math.ceil(stored.paused_until - self._clock())) > 0:
                raise OrchestrataError(
                    "Too many codes were wrong.", f"Try again in {left} seconds."
                )
            step = await self._step(stored.secret, code)
            if step is None:
                stored.failures += 1
                if (beyond := stored.failures - _FREE_GUESSES) >= 0:
                    pause = backoff(beyond + 1, _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
                    stored.paused_until = self._clock() + pause
                await self._save(stored)
                raise _wrong()
            if step <= stored.used:
                raise OrchestrataError("That code has been used.", "Wait for the next one.")
            await self._save(_Stored(stored.secret, stored.since, step))

    async def _step(self, secret: str, code: str) -> int | None:
        pyotp, digits = await _library(), "".join(code.split())
        if not (len(digits) == 6 and digits.isascii() and digits.isdigit()):
            raise UsageError("A code has six digits.", "Read it from your authenticator app.")
        totp = pyotp.TOTP(secret)
        try:
            return int(totp.verify_and_get_timecode(digits, for_time=self._clock(), valid_window=1))
        except pyotp.exceptions.OTPVerificationError:
            return None

    def _load(self) -> _Stored:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=_Stored)
        except (OSError, msgspec.DecodeError):
            raise UsageError(
                f"The second factor in {self._file} cannot be read.",
                "Delete that file, and run `orchestrata totp enrol`.",
            ) from None

    async def _save(self, stored: _Stored) -> None:
        await off_loop(write_private, self._file, msgspec.json.encode(stored))


async def _library() -> ModuleType:
    return await imported("pyotp")


def _wrong() -> OrchestrataError:
    return OrchestrataError("That code is wrong.", "Check the clock of the device that made it.")
