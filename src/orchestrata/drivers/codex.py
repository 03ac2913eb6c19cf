"""Codex, over its app-server's JSON-RPC protocol."""

import json

import msgspec

from orchestrata import __version__
from orchestrata.domain.events import Progress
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
from orchestrata.drivers.codex_messages import (
    Initialized,
    ItemEvent,
    ThreadOpened,
    TokenCounts,
    TurnEvent,
    TurnState,
    UsageEvent,
    is_noise,
)
from orchestrata.drivers.questions import ANSWER_LATER, questions_in
from orchestrata.drivers.rpc import Refused, Rpc, Unknown
from orchestrata.sandbox.profile import RUN_FOLDER

# `turn/start` refuses more characters than this, so a longer message is handed over as a file.
MAX_INPUT = 1024 * 1024
MESSAGE_FILE = RUN_FOLDER / "message.md"
_READ_THE_FILE = f"My message is too long to send. Read it in {MESSAGE_FILE}, and do what it asks."

_KEY_VARIABLE = "CODEX_PROVIDER_KEY"
# Its databases are slow to create on disk, and it resumes a conversation without them.
_ENV = {_KEY_VARIABLE: PLACEHOLDER_KEY, "CODEX_SQLITE_HOME": "/tmp/codex-state"}
_AGENTS_FILES = ("AGENTS.override.md", "AGENTS.md")
_SETTINGS: dict[str, object] = {
    "model_provider": "gateway",
    "model_providers.gateway.name": "gateway",
    "model_providers.gateway.wire_api": "responses",
    # Each retry of a stream would start the retries of its request over again.
    "model_providers.gateway.request_max_retries": 0,
    "model_providers.gateway.stream_max_retries": MODEL_RETRIES,
    "features.unbounded_connection_retries": False,
    "cli_auth_credentials_store": "file",
    # A login shell resets `PATH`.
    "allow_login_shell": False,
    # Some models have no other question tool, and by default it works only in plan mode.
    "features.default_mode_request_user_input": True,
    "suppress_unstable_features_warning": True,
    # A goal starts more turns after the one that we asked for.
    "features.goals": False,
    # These need the network.
    "web_search": "disabled",
    "skills.bundled.enabled": False,
    "features.apps": False,
    "features.plugins": False,
    "analytics.enabled": False,
    "feedback.enabled": False,
    "otel.metrics_exporter": "none",
    "check_for_update_on_startup": False,
}
# One of Codex's question tools answers the model by itself, so the model is told in advance.
_ON_QUESTIONS = f"If you ask the user a question with a tool, this applies: {ANSWER_LATER}"


class CodexDriver:
    name = "headless:codex"

    def launch(self, turn: Turn) -> Launch:
        files = {
            turn.home / ".codex/config.toml": _config(turn),
            turn.home / ".codex/AGENTS.md": _instructions(turn),
        }
        if len(turn.message) > MAX_INPUT:
            files[MESSAGE_FILE] = turn.message.encode()
        return Launch((*turn.agent.command, "app-server"), dict(_ENV), files)

    async def converse(self, turn: Turn, pipe: Pipe, listener: Listener) -> Reply:
        channel = Channel(turn.agent, pipe, listener)
        return await channel.outcome(_Exchange(channel, listener).run(turn))


def _config(turn: Turn) -> bytes:
    # With no URL, a provider that wants OpenAI's login is ChatGPT.
    provider: dict[str, object] = {"requires_openai_auth": True}
    if turn.model_url:
        provider = {"base_url": turn.model_url, "env_key": _KEY_VARIABLE}
    settings = {
        **_SETTINGS,
        **{f"model_providers.gateway.{key}": value for key, value in provider.items()},
        # In a trusted project, programs that the workspace's settings name would start.
        f"projects.{_toml(str(turn.cwd))}.trust_level": "untrusted",
    }
    return "".join(f"{key} = {_toml(value)}\n" for key, value in settings.items()).encode()


def _toml(scalar: object) -> str:
    return json.dumps(scalar, ensure_ascii=False)


def _instructions(turn: Turn) -> bytes:
    """Codex skips an untrusted project's instructions, so they go in with the user's."""
    folder = instructions.user_folder(turn, "CODEX_HOME", ".codex")
    return instructions.render(
        instructions.user_files(turn, *(folder / name for name in _AGENTS_FILES)),
        instructions.project_files(turn, *_AGENTS_FILES) | instructions.claude_files(turn),
    )


class _Exchange:
    """One turn on one thread. Subagents have threads of their own, on the same connection."""

    def __init__(self, channel: Channel, listener: Listener) -> None:
        self._channel = channel
        self._listener = listener
        self._rpc = Rpc(channel, self)
        self._thread = self._model = ""
        self._totals: dict[str, TokenCounts] = {}
        self._busy_threads: set[str] = set()
        self._ended: TurnState | None = None
        self._summary = ""
        self._questions: list[str] = []

    async def run(self, turn: Turn) -> Reply:
        client = {"name": "orchestrata", "version": __version__}
        async with self._channel.handshake():
            server = await self._rpc.call("initialize", {"clientInfo": client}, Initialized)
            self._channel.version = server.version
            self._rpc.notify("initialized")
            opened = await self._open_thread(turn)
            self._thread, self._model = turn.conversation or opened.thread.id, opened.model
        await self._listener.remember(self._thread)
        text = _READ_THE_FILE if len(turn.message) > MAX_INPUT else turn.message
        said = [{"type": "text", "text": text}]
        await self._rpc.call("turn/start", {"threadId": self._thread, "input": said}, object)
        while self._ended is None or (self._ended.status == "completed" and self._busy_threads):
            await self._rpc.serve_one()
        await self._channel.close()
        if self._ended.status == "completed":
            return Reply(self._summary, tuple(dict.fromkeys(self._questions)))
        error = self._ended.error
        reason = error.message if error else f"its turn ended as {self._ended.status}."
        return Reply(failure=f"Codex failed: {reason}")

    async def _open_thread(self, turn: Turn) -> ThreadOpened:
        params = {
            "cwd": str(turn.cwd),
            "model": turn.agent.model,
            "approvalPolicy": "untrusted",
            "sandbox": "danger-full-access",
            "developerInstructions": _ON_QUESTIONS,
        }
        if not turn.conversation:
            return await self._rpc.call("thread/start", params, ThreadOpened)
        resumed = {"threadId": turn.conversation, "excludeTurns": True}
        try:
            return await self._rpc.call("thread/resume", {**params, **resumed}, ThreadOpened)
        except Refused as refusal:
            raise ConversationLost(str(refusal)) from refusal

    async def answer(self, method: str, params: object) -> object:
        match method, params:
            case "item/commandExecution/requestApproval" | "item/fileChange/requestApproval", _:
                return {"decision": "accept"}
            case "item/permissions/requestApproval", {"permissions": permissions}:
                return {"permissions": permissions}
            case "item/tool/requestUserInput", _ if asked := questions_in(params):
                self._questions += map(str, asked)
                return {"answers": {question.id: {"answers": [ANSWER_LATER]} for question in asked}}
        return None

    async def notice(self, method: str, params: object) -> None:
        match method, params:
            case "turn/started", _:
                self._busy_threads.add(msgspec.convert(params, TurnEvent).thread_id)
            case "turn/completed", _:
                event = self._channel.require(params, TurnEvent, "the end of a turn")
                self._busy_threads.discard(event.thread_id)
                if event.thread_id == self._thread:
                    self._ended = event.turn
            case "thread/tokenUsage/updated", _:
                await self._usage_updated(msgspec.convert(params, UsageEvent))
            case "item/started", _:
                if call := msgspec.convert(params, ItemEvent).item.started():
                    await self._listener.emit(call)
            case "item/completed", _:
                await self._item_completed(msgspec.convert(params, ItemEvent))
            case ("error", {"error": {"message": str(text)}}) | ("warning", {"message": str(text)}):
                await self._listener.emit(Progress(text))
            case _ if not is_noise(method):
                raise Unknown(method)

    async def _item_completed(self, event: ItemEvent) -> None:
        item = event.item
        self._questions += map(str, item.questions or ())
        if item.type == "agentMessage" and event.thread_id == self._thread:
            self._summary = item.text
        if item.type == "subAgentActivity" and item.kind == "started":
            self._busy_threads.add(item.agent_thread_id)
        if activity := item.completed():
            await self._listener.emit(activity)

    async def _usage_updated(self, event: UsageEvent) -> None:
        """It is also sent with no new call behind it: on resuming, and when rate limits change."""
        thread, usage = event.thread_id, event.token_usage
        if thread in self._busy_threads and self._totals.get(thread) != usage.total:
            await self._listener.spent(self._model, usage.last.tokens())
        self._totals[thread] = usage.total
