"""The error codes that JSON-RPC 2.0 defines."""

import msgspec

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603


def code_for_unreadable(error: Exception) -> int:
    """For a message that could not be decoded: is it not JSON, or JSON but not a request?"""
    return INVALID_REQUEST if isinstance(error, msgspec.ValidationError) else PARSE_ERROR
