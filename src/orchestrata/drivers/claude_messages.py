"""The parts of Claude Code's stream-json output that we read."""

from typing import Any

import msgspec
from msgspec import Struct, field

from orchestrata.domain.events import AgentActivity, Progress, ToolCall, ToolResult
from orchestrata.drivers.arguments import our_tool, telling_argument
from orchestrata.drivers.memory_bound import MemoryBound
from orchestrata.models.rates import Tokens


class Block(Struct):
    """One piece of a message. Which fields it has depends on its `type`."""

    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] = field(default_factory=dict)
    tool_use_id: str = ""
    content: "str | list[Block] | None" = None
    is_error: bool | None = None

    def activity(self) -> AgentActivity | None:
        match self.type:
            case "text" if self.text.strip():
                return Progress(self.text)
            case "tool_use":
                return ToolCall(self.id, our_tool(self.name) or self.name, self._summary())
            case "tool_result":
                return ToolResult(self.tool_use_id, not self.is_error, self._output())
        return None

    def _summary(self) -> str:
        return telling_argument(self.input) or msgspec.json.encode(self.input).decode()

    def _output(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(block.text for block in self.content if block.text)
        return self.content or ""


class Usage(Struct):
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cache_read_input_tokens: int | None = 0
    cache_creation_input_tokens: int | None = 0

    def tokens(self) -> Tokens:
        return Tokens.reported(*msgspec.structs.astuple(self))


class Body(Struct):
    content: str | list[Block]
    id: str = ""
    model: str = ""
    usage: Usage | None = None

    @property
    def blocks(self) -> list[Block]:
        return [Block("text", self.content)] if isinstance(self.content, str) else self.content


class Assistant(Struct, tag="assistant"):
    message: Body


class User(Struct, tag="user"):
    """Tool results, and text that Claude Code itself adds to the conversation."""

    message: Body


class System(Struct, tag="system"):
    """Mostly status. A notice that is meant for the user has `content`."""

    subtype: str
    session_id: str = ""
    claude_code_version: str = ""
    content: str = ""
    error: Any = None
    attempt: int = 0


class Request(Struct):
    subtype: str
    tool_name: str = ""
    input: dict[str, Any] = field(default_factory=dict)


class ControlRequest(Struct, tag="control_request"):
    request_id: str
    request: Request


class ControlCancel(Struct):
    request_id: str


class Result(Struct, tag="result"):
    """Only `is_error` tells a failure: `subtype` is `success` even if the key was refused."""

    is_error: bool
    subtype: str = ""
    result: str = ""
    errors: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)

    @property
    def reason(self) -> str:
        return self.result or " ".join(self.errors) or self.subtype


class Spending:
    """Each block of a message repeats its usage, with too little output. The result has it all."""

    def __init__(self) -> None:
        self._model = ""
        self._messages: dict[str, Tokens] = {}
        self._bound = MemoryBound()

    def of_message(self, body: Body) -> tuple[str, Tokens]:
        self._bound.keep(body.id)
        known = self._messages.get(body.id, Tokens())
        more = (body.usage or Usage()).tokens().beyond(known)
        if more != Tokens():
            self._messages[body.id], self._model = known + more, body.model
        return self._model, more

    def in_all(self, usage: Usage) -> tuple[str, Tokens]:
        return self._model, usage.tokens().beyond(sum(self._messages.values(), Tokens()))


class Envelope(Struct):
    type: str


Message = Assistant | User | System

NOISE = frozenset(
    {
        "command_lifecycle",
        "keep_alive",
        "stream_event",
        "tool_progress",
    }
)


def kind_of(line: msgspec.Raw) -> str:
    return msgspec.json.decode(line, type=Envelope).type


def parse(line: msgspec.Raw) -> Message | None:
    """None for noise. Raises `msgspec.DecodeError` for a message that we do not know."""
    if kind_of(line) in NOISE:
        return None
    message: Message = msgspec.json.decode(line, type=Message)
    return message
