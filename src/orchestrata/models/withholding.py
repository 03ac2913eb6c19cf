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
    # With these, OpenRouter would choose a model that we have neither vetted nor priced.
    *("models", "route", "preset"),
)

_SEARCHING_MODELS = (":online", "-search-", "perplexity/", "groq/compound", "@preset/")
_CONTENT_FIELDS = ("content", "output", "source", "file", "tool", "tool_changes")
_BY_URL = "The model gateway does not relay files by URL. Send their data."

# Google's API takes every field in two spellings, and one item in place of a list.
_GEMINI_LOCAL_TOOLS = ("functionDeclarations", "function_declarations")
# Cached content can bring tools of its own.
_GEMINI_WITHHELD_FIELDS = ("cachedContent", "cached_content")
_GEMINI_CONTENT_FIELDS = (
    *("contents", "parts", "systemInstruction", "system_instruction"),
    *("functionResponse", "function_response"),
    *("generateContentRequest", "generate_content_request"),
)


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


def withhold_gemini_network(body: object) -> None:
    """The same for Gemini's API, where each key of a tool is a tool of its own."""
    for holder in _objects(body):
        if "fileData" in holder or "file_data" in holder:
            raise Refused(400, _BY_URL)
        for field in _GEMINI_WITHHELD_FIELDS:
            holder.pop(field, None)
        offered = _objects(holder.pop("tools", None))
        kept = [{key: tool[key]} for tool in offered for key in _GEMINI_LOCAL_TOOLS if key in tool]
        if kept:
            holder["tools"] = kept
        for field in _GEMINI_CONTENT_FIELDS:
            withhold_gemini_network(holder.get(field))


def _objects(value: object) -> list[dict[str, Any]]:
    if isinstance(value, list):
        return [found for item in value for found in _objects(item)]
    return [value] if isinstance(value, dict) else []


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
            raise Refused(400, _BY_URL)
        if content.get("type") == "tool_definition" and not _is_local(content.get("definition")):
            raise Refused(400, "The model gateway does not relay tools that the provider runs.")
        _withhold_tools(content)
        for field in _CONTENT_FIELDS:
            if field in content:
                _inspect(content[field])


def _is_fetched(block: dict[str, Any]) -> bool:
    for field, value in block.items():
        if field.endswith("_url") and value:
            url = value.get("url") if isinstance(value, dict) else value
            if not (isinstance(url, str) and url.startswith("data:")):
                return True
        elif field == "file_data" and str(value).lower().startswith("http"):
            return True
    return block.get("type") == "url"
