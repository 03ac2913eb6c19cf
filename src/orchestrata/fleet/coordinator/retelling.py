"""What a worker may add to a task's record.

It gives only an event's payload. The task, run, agent and time in that event are set here.
"""

import contextlib
from typing import Any

import msgspec
from msgspec.structs import replace

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import (
    AgentActivity,
    Degraded,
    EgressRefused,
    ModelCall,
    Payload,
)
from orchestrata.domain.usage import Usage
from orchestrata.fleet.wire.messages import TELLABLE, Charge, Told, WorkerStage
from orchestrata.fleet.wire.sealing import Dropped
from orchestrata.kernel.journal import Journal

_KINDS: dict[str, Any] = {each.kind: each for each in TELLABLE}
# An agent's activity has a bound of its own, in the journal.
_MAX_OTHER_EVENTS, _MAX_MODEL_CALLS = 2_000, 100_000
_OTHER_CHARS = 8_000


class Retelling:
    def __init__(self, journal: Journal, worker: str) -> None:
        self._journal = journal
        self._worker = worker
        self._stage = contextlib.ExitStack()
        self._others = self._calls = 0

    async def tell(self, told: Told) -> None:
        try:
            payload: Payload = msgspec.convert(told.payload, _KINDS[told.kind])
        except (KeyError, msgspec.ValidationError):
            raise Dropped("is no event that a worker may send") from None
        if isinstance(payload, AgentActivity):
            await self._journal.emit(payload)
            return
        self._count(len(repr(payload)))
        if isinstance(payload, EgressRefused):
            cure = f"Only `sandbox.egress` on the worker {self._worker} can allow it."
            self._journal.record(replace(payload, reason=f"{payload.reason} {cure}", command=None))
        elif isinstance(payload, Degraded):
            self._journal.record(payload, degraded=True)
        else:
            self._journal.tell(payload)

    def enter(self, stage: WorkerStage | None) -> None:
        self._stage.close()
        if stage:
            self._count(0)
            self._stage.enter_context(self._journal.stage(stage))

    async def charge(self, call: Charge) -> None:
        self._calls += 1
        if self._calls > _MAX_MODEL_CALLS:
            raise OrchestrataError(f"A run may make {_MAX_MODEL_CALLS:,} calls to its model.")
        usage = Usage(call.input_tokens, call.output_tokens, call.cache_read_tokens, call.usd)
        await self._journal.charge(
            ModelCall(
                call.provider, call.model, usage, call.charged_usd, call.estimated, call.seconds
            )
        )

    def _count(self, chars: int) -> None:
        self._others += 1
        if self._others > _MAX_OTHER_EVENTS or chars > _OTHER_CHARS:
            raise Dropped("is more than a run may record")
