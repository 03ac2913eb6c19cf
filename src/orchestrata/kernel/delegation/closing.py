"""The JSON object that an agent was asked to end its last message with."""

import json
from typing import Any, TypeVar

import msgspec

from orchestrata.domain.errors import OrchestrataError

T = TypeVar("T")

_TRIES = 200


class Unreadable(OrchestrataError):
    """Its message tells the agent what to put right."""


def split(message: str) -> tuple[str, dict[str, Any]]:
    """The message's words, and the object that ends it, which may be in a code fence.

    An object that more words follow is only a quotation.
    """
    text, decoder = message.rstrip().removesuffix("```").rstrip(), json.JSONDecoder()
    start, problem = text.find("{"), ""
    for tried in range(_TRIES):
        if start < 0:
            break
        try:
            found, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            end = start + 1
            if start == 0 or text[start - 1] == "\n":
                problem = f" Its JSON is broken: {error}."
        else:
            if end == len(text):
                return text[:start].rstrip().removesuffix("```json").removesuffix(
                    "```"
                ).rstrip(), found
        # A long message may quote a lot of code first.
        later = text.rfind("\n{", end) if tried == _TRIES // 2 else -1
        start = later + 1 if later >= 0 else text.find("{", end)
    raise Unreadable(f"The last message must end with the JSON object that was asked for.{problem}")


def closing(message: str, shape: type[T]) -> T:
    try:
        return msgspec.convert(split(message)[1], shape)
    except msgspec.ValidationError as error:
        raise Unreadable(f"The JSON that ends the last message is wrong: {error}.") from None
