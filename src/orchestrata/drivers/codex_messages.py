"""The parts of Codex's app-server protocol that we read.

`codex app-server generate-json-schema` describes the whole of it.
"""

import contextlib
from typing import Any

import msgspec
from msgspec import Struct, field

from orchestrata.domain.events import AgentActivity, Progress, ToolCall, ToolResult
from orchestrata.domain.shell_words import words_of
from orchestrata.drivers.arguments import telling_argument
from orchestrata.models.rates import Tokens

# Notifications that say nothing about the work, or that a completed item repeats.
_NOISE = (
    *("thread/", "account/", "app/", "project/", "skills/", "remoteControl/", "serverRequest/"),
    *("turn/diff/", "turn/plan/", "turn/moderationMetadata", "mcpServer/", "model/", "fs/"),
    *("item/agentMessage/", "item/plan/", "item/reasoning/", "item/commandExecution/"),
    *("item/fileChange/", "item/mcpToolCall/", "configWarning", "deprecationNotice"),
)


def is_noise(method: str) -> bool:
    return method.startswith(_NOISE)


class Error(Struct, rename="camel"):
    message: str
    codex_error_info: Any = None


class Initialized(Struct, rename="camel"):
    """`user_agent` starts with our name, a slash and Codex's version."""

    user_agent: str = ""

    @property
    def version(self) -> str:
        return self.user_agent.partition(" ")[0].partition("/")[2]


class Thread(Struct):
    id: str


class ThreadOpened(Struct):
    thread: Thread
    model: str = ""


class TokenCounts(Struct, rename="camel"):
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    cache_write_input_tokens: int = 0

    def tokens(self) -> Tokens:
        read, written = self.cached_input_tokens, self.cache_write_input_tokens
        return Tokens.reported(
            self.input_tokens - read - written, self.output_tokens, read, written
        )


class ThreadUsage(Struct):
    last: TokenCounts
    total: TokenCounts


class UsageEvent(Struct, rename="camel"):
    thread_id: str
    token_usage: ThreadUsage


class TurnState(Struct):
    status: str
    error: Error | None = None


class TurnEvent(Struct, rename="camel"):
    thread_id: str
    turn: TurnState


class CommandRequest(Struct, rename="camel"):
    thread_id: str
    turn_id: str
    command: str | None = None

    @property
    def line(self) -> str:
        return _script(self.command or "")


class FileChange(Struct):
    path: str
    diff: str = ""


class Item(Struct, rename="camel"):
    """One thing that happened in a turn. Which fields it has depends on its `type`."""

    type: str
    id: str
    status: str = ""
    text: str = ""
    command: str = ""
    aggregated_output: str | None = None
    changes: list[FileChange] = field(default_factory=list)
    tool: str = ""
    arguments: Any = None
    prompt: str | None = None
    result: Any = None
    error: Error | None = None
    kind: str = ""
    agent_path: str = ""
    agent_thread_id: str = ""

    def started(self) -> ToolCall | None:
        match self.type:
            case "commandExecution":
                return ToolCall(self.id, "shell", _script(self.command))
            case "fileChange":
                paths = ", ".join(change.path for change in self.changes)
                return ToolCall(self.id, "apply_patch", paths)
            case "mcpToolCall" | "collabAgentToolCall":
                summary = self.prompt or telling_argument(self.arguments) or _json(self.arguments)
                return ToolCall(self.id, self.tool, summary)
        return None

    def completed(self) -> AgentActivity | None:
        if self.started():
            return ToolResult(self.id, self.status == "completed", self._output())
        match self.type:
            case "agentMessage" | "plan":
                return Progress(self.text) if self.text.strip() else None
            case "subAgentActivity":
                return Progress(f"Subagent {self.agent_path} {self.kind}.")
            case "userMessage" | "reasoning":
                return None
        return Progress(f"Codex reports {self.type}.")

    def _output(self) -> str:
        if self.error:
            return self.error.message
        match self.result:
            case {"content": [{"text": str(text)}]}:
                return text
        diffs = "\n".join(change.diff for change in self.changes)
        return self.aggregated_output or diffs or _json(self.result)


class ItemEvent(Struct, rename="camel"):
    thread_id: str
    item: Item


def _json(value: object) -> str:
    return "" if value is None else msgspec.json.encode(value).decode()


def _script(command: str) -> str:
    """What the model wrote, without the `bash -c` that Codex puts around it."""
    with contextlib.suppress(ValueError):
        match words_of(command):
            case [_, "-c" | "-lc", script]:
                return script
    return command
