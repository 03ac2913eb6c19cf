"""The parts of the Agent Client Protocol, version 1, that we read."""

import re
from typing import Any

import msgspec
from msgspec import Struct, field

from orchestrata.domain.events import ToolCall, ToolResult
from orchestrata.drivers.arguments import our_tool, telling_argument
from orchestrata.models.rates import Tokens

VERSION = 1

# Updates that say nothing about the work. The gateway does the metering.
NOISE = frozenset(
    {"user_message_chunk", "agent_thought_chunk", "plan", "usage_update", "session_info_update"}
    | {"available_commands_update", "current_mode_update", "config_option_update"}
)

# What Gemini CLI says of a command, which for it has completed however it ended.
_GEMINI_REPORT = re.compile(
    r"Output: (?P<output>.*?)(?P<failure>(?:\n(?:Exit Code|Signal): \w+){0,2})"
    r"(?:\nBackground PIDs: [\d, ]+)?\nProcess Group PGID: \d+",
    re.DOTALL,
)


class AgentInfo(Struct):
    version: str = ""


class Capabilities(Struct, rename="camel"):
    load_session: bool = False
    session_capabilities: dict[str, Any] = field(default_factory=dict)

    @property
    def resume_method(self) -> str | None:
        """`session/load` also replays the whole conversation to us."""
        if self.session_capabilities.get("resume") is not None:
            return "session/resume"
        return "session/load" if self.load_session else None


class Initialized(Struct, rename="camel"):
    protocol_version: int
    agent_info: AgentInfo | None = None
    agent_capabilities: Capabilities = field(default_factory=Capabilities)


class SessionOpened(Struct, rename="camel"):
    session_id: str


class TurnUsage(Struct, rename="camel"):
    input_tokens: int = 0
    output_tokens: int = 0
    thought_tokens: int | None = None
    cached_read_tokens: int | None = None
    cached_write_tokens: int | None = None


class TurnEnded(Struct, rename="camel"):
    stop_reason: str
    usage: Any = None
    meta: Any = field(default=None, name="_meta")

    def spent(self, model: str) -> tuple[str, Tokens]:
        try:
            usage = msgspec.convert(self.usage, TurnUsage)
        except msgspec.ValidationError:
            usage = TurnUsage()
        fresh, read = usage.input_tokens, usage.cached_read_tokens or 0
        match self.meta:
            # Gemini CLI names its model here, and counts what it read from the cache as input too.
            case {"quota": {"model_usage": [*_, {"model": str(model)}]}}:
                fresh -= read
        output = usage.output_tokens + (usage.thought_tokens or 0)
        return model, Tokens.reported(fresh, output, read, usage.cached_write_tokens)


class Block(Struct):
    """Only text has any `text`."""

    text: str = ""


class Chunk(Struct, rename="camel"):
    content: Block
    message_id: str | None = None


class ToolContent(Struct, rename="camel"):
    """A block, a diff or a terminal."""

    content: Block | None = None
    new_text: str = ""


class Tool(Struct, rename="camel"):
    """A tool call, or an update that holds only the fields that have changed."""

    tool_call_id: str
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    content: list[ToolContent] | None = None
    raw_input: Any = None
    raw_output: Any = None

    def updated(self, update: "Tool") -> "Tool":
        changed = {k: v for k, v in msgspec.structs.asdict(update).items() if v is not None}
        return msgspec.structs.replace(self, **changed)

    @property
    def finished(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def texts(self) -> list[str]:
        parts = self.content or ()
        return [text for part in parts if (text := (part.content or Block(part.new_text)).text)]

    def call(self) -> ToolCall:
        """The protocol gives a tool no name, only a kind. Ours are known by a title or an id."""
        name = "shell" if self.kind == "execute" else self.kind or "other"
        if name == "other":
            name = our_tool(self.title or "") or our_tool(self.tool_call_id) or name
        summary = telling_argument(self.raw_input) or self.title or ""
        return ToolCall(self.tool_call_id, name, summary)

    def result(self) -> ToolResult:
        ok = self.status == "completed"
        text = "\n".join(self.texts)
        if self.kind == "execute" and (report := _GEMINI_REPORT.fullmatch(text)):
            return ToolResult(self.tool_call_id, ok and not report["failure"], report["output"])
        match self.raw_output:
            # For OpenCode and Kilo, a command that fails has still completed.
            case {"metadata": {"exit": status}}:
                ok = ok and status == 0
        return ToolResult(self.tool_call_id, ok, text)


class PermissionOption(Struct, rename="camel"):
    option_id: str
    kind: str
    name: str = ""


class PermissionRequest(Struct, rename="camel"):
    tool_call: Tool
    options: list[PermissionOption]

    @property
    def answers(self) -> list[PermissionOption]:
        """Several ways to say yes once are the answers to a question. Else this is empty."""
        once = [option for option in self.options if option.kind == "allow_once"]
        return once if len(once) > 1 else []

    def option(self, kind: str) -> str | None:
        return next((option.option_id for option in self.options if option.kind == kind), None)
