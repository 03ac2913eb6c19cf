"""Which strings of a request or a reply are text, in every dialect.

Whatever is not named here counts as text, so a field that a provider adds is sanitised too.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from orchestrata.redaction.names import looks_secret

_UNTOUCHED = frozenset(
    {"id", "type", "role", "model", "name", "namespace", "file_data", "encrypted_index"}
    | {"signature", "thoughtSignature", "thought_signature", "encrypted_content"}
)
_ID_ENDINGS = ("_id", "Id", "_ids")
_ENCRYPTED = ("redacted_thinking", "reasoning.encrypted")
# These may be signed, and a stream says so only at their end. So they are never restored.
_SIGNABLE = ("thinking", "thinking_delta", "reasoning.text", "reasoning.summary")
# Here the names are not the API's but a tool's or a client's, and say nothing about the value.
_FREE_FORM = ("args", "arguments", "parameters", "input_schema", "parametersJsonSchema", "schema")
_TOOL_RESULTS = ("functionResponse", "function_response")
_MODEL_ROLES = ("assistant", "model")
_MODEL_ITEMS = ("function_call", "custom_tool_call", "reasoning")
_BINARY_URL = re.compile(r"data:[\w/+.;=-]*;base64,[\w+/=\s-]*", re.ASCII)


class Place(NamedTuple):
    """Where a string is. `label` is the name that it goes by, if that can mark it as a secret."""

    label: str = ""
    is_json: bool = False
    by_model: bool = False
    signable: bool = False


Change = Callable[[str, Place], str]
_TOP = Place()


def with_texts(node: Any, change: Change, place: Place = _TOP) -> Any:
    """A copy in which each text has been changed."""
    if isinstance(node, str):
        return change(node, place)
    if isinstance(node, list):
        return [with_texts(item, change, place) for item in node]
    if not isinstance(node, dict):
        return node
    kind = node.get("type")
    if kind in _ENCRYPTED or (kind in _SIGNABLE and node.get("signature")):
        return node
    if kind in _SIGNABLE:
        place = place._replace(signable=True)
    elif node.get("role") in _MODEL_ROLES or kind in _MODEL_ITEMS:
        place = place._replace(by_model=True)
    return {name: _field(node, name, change, place) for name in node}


def label_for(name: str) -> str:
    return name if len(name) < 80 and (looks_secret(name) or "uthorization" in name) else ""


def _field(holder: dict[str, Any], name: str, change: Change, place: Place) -> Any:
    value = holder[name]
    if isinstance(value, str):
        if name in _UNTOUCHED or name.endswith(_ID_ENDINGS) or _is_binary(holder, name):
            return value
        return change(value, place._replace(is_json=True) if name == "arguments" else place)
    if name in _FREE_FORM or (name == "input" and str(holder.get("type")).endswith("tool_use")):
        return _with_data(value, change, place)
    if name in _TOOL_RESULTS and isinstance(value, dict) and "response" in value:
        rest = with_texts(value | {"response": None}, change, place)
        return rest | {"response": _with_data(value["response"], change, place)}
    return with_texts(value, change, place)


def _is_binary(holder: dict[str, Any], name: str) -> bool:
    if name == "data":
        is_media = not holder.keys().isdisjoint(("mimeType", "mime_type", "format", "transcript"))
        return is_media or holder.get("type") == "base64"
    if name == "result":
        return holder.get("type") == "image_generation_call"
    return name.endswith("_b64") or (
        name.endswith("url") and _BINARY_URL.fullmatch(holder[name]) is not None
    )


def _with_data(node: Any, change: Change, place: Place) -> Any:
    if isinstance(node, str):
        return change(node, place)
    if isinstance(node, list):
        return [_with_data(item, change, place) for item in node]
    if not isinstance(node, dict):
        return node
    plain = place._replace(label="")
    return {
        change(name, plain): _with_data(value, change, place._replace(label=label_for(name)))
        for name, value in node.items()
    }


def asks_for_json(request: dict[str, Any]) -> bool:
    """Whether the text of the reply will itself be JSON."""
    match request:
        case (
            {"response_format": {"type": str(kind)}}
            | {"text": {"format": {"type": str(kind)}}}
            | {"output_format": {"type": str(kind)}}
            | {"output_config": {"format": {"type": str(kind)}}}
            | {"generationConfig": {"responseMimeType": str(kind)}}
            | {"generation_config": {"response_mime_type": str(kind)}}
        ):
            return "json" in kind
    return False
