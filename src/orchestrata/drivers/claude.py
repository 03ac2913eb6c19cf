"""Claude Code, over its two-way stream-json protocol."""

from pathlib import Path

import msgspec

from orchestrata.domain.events import Progress, ToolResult
from orchestrata.domain.usage import Api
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
from orchestrata.drivers.channel import MODEL_RETRIES, Channel, HarnessFailed
from orchestrata.drivers.claude_messages import (
    Assistant,
    ControlRequest,
    Request,
    Result,
    System,
    User,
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
    "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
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
    api: Api | None = "anthropic"

    def launch(self, turn: Turn) -> Launch:
        assert turn.model_url, "A driver with an API always gets a provider."
        argv = [*turn.agent.command, *_FLAGS, f"--add-dir={turn.cwd}"]
        if turn.agent.model:
            argv.append(f"--model={turn.agent.model}")
        if turn.conversation:
            argv.append(f"--resume={turn.conversation}")
        env = {**_ENV, "ANTHROPIC_BASE_URL": turn.model_url}
        return Launch(tuple(argv), env, _instruction_files(turn))

    async def converse(self, turn: Turn, pipe: Pipe, listener: Listener) -> Reply:
        return await _Exchange(Channel("Claude Code", pipe, listener), listener).run(turn)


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

    async def run(self, turn: Turn) -> Reply:
        # Text that starts with a slash would be run as one of Claude Code's own commands.
        content = f" {turn.message}" if turn.message.startswith("/") else turn.message
        self._channel.send({"type": "user", "message": {"role": "user", "content": content}})
        try:
            while self._result is None:
                await self._channel.receive(msgspec.Raw, self._handle)
        except HarnessFailed as failure:
            return Reply(failure=str(failure))
        if turn.conversation and self._result.is_error and not self._started:
            raise ConversationLost(self._result.reason)
        await self._channel.close()
        if self._result.is_error:
            return Reply(failure=f"Claude Code failed: {self._result.reason}")
        return Reply(self._result.result, tuple(dict.fromkeys(self._questions)))

    async def _handle(self, line: msgspec.Raw) -> None:
        match message := parse(line):
            case Assistant(body) | User(body):
                for activity in filter(None, (block.activity() for block in body.blocks)):
                    if isinstance(message, Assistant) or isinstance(activity, ToolResult):
                        await self._listener.emit(activity)
            case System():
                await self._notice(message)
            case ControlRequest(request_id, request):
                response = {"request_id": request_id, **self._answer(request)}
                self._channel.send({"type": "control_response", "response": response})
            case Result():
                self._result = message

    async def _notice(self, notice: System) -> None:
        if notice.subtype == "init":
            self._started = True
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
