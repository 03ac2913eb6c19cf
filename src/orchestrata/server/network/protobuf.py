"""The messages of `orchestrata.proto`, to and from JSON.

They are described here, as generated code would tie the package to one release of protobuf.
"""

import functools
from typing import Any

import msgspec
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    json_format,
    message_factory,
    struct_pb2,
)
from google.protobuf.message import DecodeError

from orchestrata.kernel.tools.registry import BadArguments

SERVICE = "orchestrata.v1.Orchestrata"

_STRUCT, _VALUE = (
    f".{each.DESCRIPTOR.full_name}" for each in (struct_pb2.Struct, struct_pb2.Value)
)
_ONE, _MESSAGE = {"label": "LABEL_OPTIONAL"}, {"type": "TYPE_MESSAGE"}
_RPC = {"inputType": ".orchestrata.v1.Request", "outputType": ".orchestrata.v1.Reply"}
_FIELDS: dict[str, dict[str, dict[str, str]]] = {
    "Request": {
        "method": {**_ONE, "type": "TYPE_STRING"},
        "params": {**_ONE, **_MESSAGE, "typeName": _STRUCT},
    },
    "Reply": {
        "result": {**_ONE, **_MESSAGE, "typeName": _VALUE},
        "events": {"label": "LABEL_REPEATED", **_MESSAGE, "typeName": _STRUCT},
    },
}
_FILE = {
    "name": "orchestrata.proto",
    "syntax": "proto3",
    "package": "orchestrata.v1",
    "dependency": [struct_pb2.DESCRIPTOR.name],
    "messageType": [
        {
            "name": message,
            "field": [
                {"name": name, "jsonName": name, "number": number, **field}
                for number, (name, field) in enumerate(fields.items(), 1)
            ],
        }
        for message, fields in _FIELDS.items()
    ],
    "service": [
        {
            "name": "Orchestrata",
            "method": [
                {"name": "Call", **_RPC},
                {"name": "Stream", **_RPC, "serverStreaming": True},
            ],
        }
    ],
}
_described = descriptor_pool.Default().AddSerializedFile(
    json_format.ParseDict(_FILE, descriptor_pb2.FileDescriptorProto()).SerializeToString()
)
Request: Any = message_factory.GetMessageClass(_described.message_types_by_name["Request"])
Reply: Any = message_factory.GetMessageClass(_described.message_types_by_name["Reply"])


def call_in(data: bytes) -> tuple[str, dict[str, Any]]:
    try:
        request = Request.FromString(data)
        return request.method, _with_ints(json_format.MessageToDict(request.params))
    except (DecodeError, ValueError) as error:
        raise BadArguments(f"Not a Request: {error}.") from error


def _with_ints(value: Any) -> Any:
    """A Struct holds every number as a double."""
    if isinstance(value, dict):
        return {key: _with_ints(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_with_ints, value)]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def result_reply(result: msgspec.Raw) -> bytes:
    reply = json_format.ParseDict({"result": msgspec.json.decode(result)}, Reply())
    return bytes(reply.SerializeToString())


def events_reply(events: list[str]) -> bytes:
    """In protobuf, messages end to end read as one, with their repeated fields joined."""
    return b"".join(map(_event_reply, events))


# Every subscriber asks for the same few in turn.
@functools.lru_cache(256)
def _event_reply(event: str) -> bytes:
    reply = Reply()
    reply.events.add().update(msgspec.json.decode(event))
    return bytes(reply.SerializeToString())
