"""Summing up a tool call for a reader: its name, and its most telling argument."""

import re

from orchestrata.config.launch import MCP_NAME

_OURS = re.compile(f"(?:mcp_+)?{MCP_NAME}_+([a-z]+(?:_[a-z]+)*)")
_TELLING = (
    *("command", "file_path", "filePath", "notebook_path"),
    *("pattern", "query", "path", "description"),
    *("key", "question", "task"),
)


def our_tool(name: str) -> str | None:
    """Our own name for one of our tools. Each harness puts something else before it."""
    found = _OURS.match(name)
    return found[1] if found else None


def telling_argument(arguments: object) -> str | None:
    if not isinstance(arguments, dict):
        return None
    return next((str(arguments[name]) for name in _TELLING if name in arguments), None)
