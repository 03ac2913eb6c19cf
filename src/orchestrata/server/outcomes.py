"""A call's result or its error, in the form that every transport passes on."""

import asyncio
import logging
from typing import Any

import msgspec

from orchestrata.domain import jsonrpc
from orchestrata.domain.errors import Forbidden, OrchestrataError
from orchestrata.domain.text import encodable
from orchestrata.kernel.tools.registry import BadArguments, UnknownName
from orchestrata.ledger.rows import VERBATIM
from orchestrata.ledger.soundness import Damaged, is_damage, suspected
from orchestrata.redaction.redactor import Redactor
from orchestrata.server import guard
from orchestrata.server.caller import Caller
from orchestrata.server.stalls import unless_stalled

# Our own codes, from the range that JSON-RPC leaves to a server.
FAILED, FORBIDDEN = -32000, -32001
_CODES: dict[type, int] = {
    UnknownName: jsonrpc.METHOD_NOT_FOUND,
    BadArguments: jsonrpc.INVALID_PARAMS,
    Forbidden: FORBIDDEN,
}

log = logging.getLogger(__name__)


class Failure(msgspec.Struct, frozen=True):
    """JSON-RPC's error object. `data` has the error's `kind`."""

    code: int
    message: str
    data: dict[str, str]


async def of(caller: Caller, method: str, arguments: Any) -> msgspec.Raw | Failure:
    """The call outlives whoever waits for it, and the daemon does not stop before its end."""
    requests = caller.activity.requests
    requests.add(calling := asyncio.create_task(_call(caller, method, arguments)))
    calling.add_done_callback(requests.discard)
    return await asyncio.shield(calling)


def failure(caller: Caller, code: int, error: OrchestrataError) -> Failure:
    message = caller.kernel.services.redactor.redact(encodable(str(error)))
    if caller.token and "`export " in error.cure:
        message += " Then run any orchestrata command there, in the project's folder."
    return Failure(code, message, {"kind": error.kind})


async def _call(caller: Caller, method: str, arguments: Any) -> msgspec.Raw | Failure:
    try:
        if not (recovered := caller.activity.recovered).is_set():
            await unless_stalled(caller, recovered.wait(), goes_on=False)
        if not isinstance(arguments, dict):
            raise BadArguments("Parameters go by name.", "Give an object, not an array.")
        result = msgspec.json.encode(await guard.call(method, caller, arguments))
        if caller.only_reads:
            # A diff, a pending command and a roadmap are verbatim for whoever can approve them.
            result = await asyncio.to_thread(_redacted, result, caller.kernel.services.redactor)
        return msgspec.Raw(result)
    except Damaged as error:
        return _end_for(caller, error)
    except OrchestrataError as error:
        return failure(caller, _CODES.get(type(error), FAILED), error)
    except OSError as error:
        return failure(caller, FAILED, OrchestrataError(f"{error}."))
    except Exception as error:
        if is_damage(error):
            return _end_for(caller, suspected(caller.ledger.path, error))
        log.exception("%s failed", method)
        cause = f"Orchestrata itself failed: {error!r}."
        return failure(
            caller, jsonrpc.INTERNAL_ERROR, OrchestrataError(cause, "See the daemon's log.")
        )


def _end_for(caller: Caller, damage: Damaged) -> Failure:
    """Stop the daemon, since writing to a damaged ledger would make it worse."""
    log.error("%s", damage)
    caller.activity.stopping.set()
    return failure(caller, FAILED, damage)


def _redacted(json: bytes, redactor: Redactor) -> bytes:
    def clean(value: object) -> object:
        if isinstance(value, dict):
            return {key: each if key in VERBATIM else clean(each) for key, each in value.items()}
        if isinstance(value, list):
            return [*map(clean, value)]
        return redactor.redact(value) if isinstance(value, str) else value

    return msgspec.json.encode(clean(msgspec.json.decode(json)))
