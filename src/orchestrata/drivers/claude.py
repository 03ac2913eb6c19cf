"""Claude Code, over its two-way stream-json protocol."""

from pathlib import Path

import msgspec

from orchestrata.domain.events import Progress, ToolResult
from orchestrata.drivers import instructions
from orchestrata.drivers.base import (
    PLACEHOLDER_KEY,
    ConversationLost,
    Launch,
    Listener,
    Pipe,
    Reply,
    Turn,
)
from orchestrata.drivers.channel import MODEL_RETRIES, Channel
from orchestrata.drivers.claude_messages import (
    Assistant,
    ControlRequest,
    Message,
    Request,
    Result,
    Spending,
    System,
    User,
    kind_of,
    parse,
)
from orchestrata.drivers.questions import ANSWER_LATER, questions_in

_UNUSABLE_TOOLS = (
    # These need the network, or a person to approve a plan.
    *("WebSearch", "WebFetch", "EnterPlanMode", "ExitPlanMode"),
    # These would move the work out of the tree that we collect.
    *("EnterWorktree", "ExitWorktree"),
    # These go on working after the turn has ended.
    *("CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "Monitor", "Workflow"),
)
_FLAGS = (
    *("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--permission-prompt-tool", "stdio", "--permission-mode", "default"),
    *("--disallowed-tools", ",".join(_UNUSABLE_TOOLS)),
    # Without these, programs that the workspace's settings name would start.
    *("--setting-sources", "user", "--strict-mcp-config"),
)
_ENV = {
    "CLAUDE_CODE_MAX_RETRIES": str(MODEL_RETRIES),
    # With `--add-dir`, this loads the project's instructions, which `--setting-sources` drops.
    "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
    # A result can come while background tasks still run, and nothing tells a test run that is
    # worth the wait from a server that never ends. In the foreground, a result is the end.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
}


class ClaudeDriver:
    name = "headless:claude"

    def launch(self, turn: Turn) -> Launch:
        argv = [*turn.agent.command, *_FLAGS, f"--add-dir={turn.cwd}"]
        if turn.agent.model:
            argv.append(f"--model={turn.agent.model}")
        if turn.conversation:
            argv.append(f"--resume={turn.conversation}")
        env = dict(_ENV)
        if turn.model_url:
            env |= {"ANTHROPIC_API_KEY": PLACEHOLDER_KEY, "ANTHROPIC_BASE_URL": turn.model_url}
        return Launch(tuple(argv), env, _instruction_files(turn))

    async def converse(self, turn: Turn, pipe: Pipe, listener: Listener) -> Reply:
        channel = Channel(turn.agent, pipe, listener)
        return await channel.outcome(_Exchange(channel, listener).run(turn))


def _instruction_files(turn: Turn) -> dict[Path, bytes]:
    """The user's own files, and the project's `AGENTS.md`, which `--add-dir` does not load."""
    theirs = instructions.user_folder(turn, "CLAUDE_CONFIG_DIR", ".claude")
    ours = turn.home / ".claude"
    memory = instructions.render(
        instructions.user_files(turn, theirs / "CLAUDE.md"),
        instructions.project_files(turn, "AGENTS.md"),
        known=instructions.claude_files(turn).values(),
    )
    rules = {
        ours / path.relative_to(theirs): text.encode()
        for path in theirs.glob("rules/**/*.md")
        if (text := instructions.host_text(path))
    }
    return {ours / "CLAUDE.md": memory, **rules}


class _Exchange:
    """One turn: our message, then Claude Code's, up to its result."""

    def __init__(self, channel: Channel, listener: Listener) -> None:
        self._channel = channel
        self._listener = listener
        self._started = False
        self._questions: list[str] = []
        self._result: Result | None = None
        self._spending = Spending()

    async def run(self, turn: Turn) -> Reply:
        # Text that starts with a slash would be run as one of Claude Code's own commands.
        content = f" {turn.message}" if turn.message.startswith("/") else turn.message
        self._channel.send({"type": "user", "message": {"role": "user", "content": content}})
        async with self._channel.handshake():
            while not self._started and self._result is None:
                await self._channel.receive(msgspec.Raw, self._handle)
        while self._result is None:
            await self._channel.receive(msgspec.Raw, self._handle)
        if turn.conversation and self._result.is_error and not self._started:
            raise ConversationLost(self._result.reason)
        await self._channel.close()
        if self._result.is_error:
            return Reply(failure=f"Claude Code failed: {self._result.reason}")
        return Reply(self._result.result, tuple(dict.fromkeys(self._questions)))

    async def _handle(self, line: msgspec.Raw) -> None:
        """Claude Code waits after a request and after its result, so neither can be passed over."""
        match kind_of(line):
            case "control_request":
                asked = self._channel.require(
                    msgspec.json.decode(line), ControlRequest, "a request"
                )
                response = {"request_id": asked.request_id, **self._answer(asked.request)}
                self._channel.send({"type": "control_response", "response": response})
            case "result":
                self._result = self._channel.require(msgspec.json.decode(line), Result, "a result")
                await self._listener.spent(*self._spending.in_all(self._result.usage))
            case _:
                await self._report(parse(line))

    async def _report(self, message: Message | None) -> None:
        match message:
            case Assistant(body) | User(body):
                for activity in filter(None, (block.activity() for block in body.blocks)):
                    if isinstance(message, Assistant) or isinstance(activity, ToolResult):
                        await self._listener.emit(activity)
                if body.usage:
                    await self._listener.spent(*self._spending.of_message(body))
            case System():
                await self._notice(message)

    async def _notice(self, notice: System) -> None:
        if notice.subtype == "init":
            self._started = True
            self._channel.version = notice.claude_code_version
            await self._listener.remember(notice.session_id)
        elif notice.subtype == "api_retry":
            text = f"The model call failed ({notice.error}). Retry {notice.attempt}."
            await self._listener.emit(Progress(text))
        elif notice.content:
            await self._listener.emit(Progress(notice.content))

    def _answer(self, request: Request) -> dict[str, object]:
        if request.subtype != "can_use_tool":
            return {"subtype": "error", "error": f"Unsupported request: {request.subtype}"}
        if request.tool_name != "AskUserQuestion":
            allowed = {"behavior": "allow", "updatedInput": request.input}
            return {"subtype": "success", "response": allowed}
        if not (asked := questions_in(request.input)):
            return {"subtype": "error", "error": "The questions could not be read."}
        self._questions += map(str, asked)
        return {"subtype": "success", "response": {"behavior": "deny", "message": ANSWER_LATER}}
