"""Takes from a request whatever would let an agent reach the network through its provider."""

from typing import Any

from orchestrata.models.endpoints import Refused

# Tools that the harness runs itself, or that only arrange other tools. Any other type is withheld,
# so one that a provider adds later is too. Anthropic's types end in a date.
_LOCAL_TOOLS = frozenset(
    {"custom", "function", "namespace", "apply_patch", "local_shell", "programmatic_tool_calling"}
    | {"bash", "text_editor", "memory", "wait", "browser_toolset"}
    | {"computer", "computer_toolset", "computer_use_preview"}
    | {"tool_search", "tool_search_tool_bm25", "tool_search_tool_regex"}
)

_WITHHELD_FIELDS = (
    "mcp_servers",
    "container",
    "web_search_options",
    "prompt",  # A prompt stored with OpenAI can bring tools of its own.
    "plugins",  # OpenRouter's web search.
    "search_parameters",  # xAI's.
)

_SEARCHING_MODELS = (":online", "-search-")
_CONTENT_FIELDS = ("content", "output", "source", "file", "tool", "tool_changes")


def withhold_network(body: dict[str, Any]) -> None:
    """Remove provider-side tools in place, and refuse what cannot go on without the network."""
    if any(mark in body["model"].lower() for mark in _SEARCHING_MODELS):
        raise Refused(400, "The model gateway does not relay to models that search the web.")
    for field in _WITHHELD_FIELDS:
        body.pop(field, None)
    if _withhold_tools(body) and not body["tools"]:
        for field in ("tools", "tool_choice", "parallel_tool_calls"):
            body.pop(field, None)
    _inspect([body.get("system"), body.get("messages"), body.get("input")])


def _withhold_tools(holder: dict[str, Any]) -> bool:
    """Whether any tool was withheld."""
    offered = holder.get("tools")
    if not isinstance(offered, list):
        return False
    holder["tools"] = kept = [tool for tool in offered if _is_local(tool)]
    for tool in kept:
        _withhold_tools(tool)
    return len(kept) < len(offered)


def _is_local(tool: object) -> bool:
    match tool:
        case {"type": "shell", **options}:
            return options.get("environment") in (None, {"type": "local"})
        case {"type": str(kind)}:
            return kind.rstrip("0123456789").removesuffix("_") in _LOCAL_TOOLS
        case _:
            return isinstance(tool, dict) and tool.get("type") is None


def _inspect(content: object) -> None:
    """Visit the conversation's blocks, but not the arguments of its tool calls."""
    if isinstance(content, list):
        for block in content:
            _inspect(block)
    elif isinstance(content, dict):
        if _is_fetched(content):
            raise Refused(400, "The model gateway does not relay files by URL. Send their data.")
        if content.get("type") == "tool_definition" and not _is_local(content.get("definition")):
            raise Refused(400, "The model gateway does not relay tools that the provider runs.")
        _withhold_tools(content)
        for field in _CONTENT_FIELDS:
            if field in content:
                _inspect(content[field])


def _is_fetched(block: dict[str, Any]) -> bool:
    if block.get("type") == "url" or str(block.get("file_data")).lower().startswith("http"):
        return True
    links = (link for field, link in block.items() if field.endswith("_url") and link)
    urls = (link.get("url") if isinstance(link, dict) else link for link in links)
    return not all(isinstance(url, str) and url.startswith("data:") for url in urls)
