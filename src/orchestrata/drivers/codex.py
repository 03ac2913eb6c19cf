"""Codex, over its app-server's JSON-RPC protocol."""

import msgspec

from orchestrata import __version__
from orchestrata.config.harnesses import codex
from orchestrata.config.harnesses.codex import MAX_INPUT, MESSAGE_FILE
from orchestrata.config.launch import Launch, Turn
from orchestrata.domain.events import Progress
from orchestrata.drivers import subscriptions
from orchestrata.drivers.base import ConversationLost, Listener, Pipe, Reply
from orchestrata.drivers.channel import Channel
from orchestrata.drivers.codex_messages import (
    CommandRequest,
    Initialized,
    ItemEvent,
    ThreadOpened,
    TokenCounts,
    TurnEvent,
    TurnState,
    UsageEvent,
    is_noise,
)
from orchestrata.drivers.memory_bound import MemoryBound
from orchestrata.drivers.person import refusal
from orchestrata.drivers.questions import questions_in
from orchestrata.drivers.rpc import Refused, Rpc, Unknown
from orchestrata.models.trouble import UsedUp

_READ_THE_FILE = f"My message is too long to send. Read it in {MESSAGE_FILE}, and do what it asks."
# No setting turns off the tool that sends one.
_ON_MESSAGES = "No message to the user gets a reply. To ask, use `ask_human`, which waits."


class CodexDriver:
    name = "headless:codex"

    def launch(self, turn: Turn) -> Launch:
        return codex.launch(turn)

    async def converse(self, turn: Turn, pipe: Pipe, listener: Listener) -> Reply:
        channel = Channel(turn.agent, pipe, listener)
        return await channel.outcome(_Exchange(turn, channel, listener).run())


class _Exchange:
    """One turn on one thread. Subagents have threads of their own, on the same connection."""

    def __init__(self, turn: Turn, channel: Channel, listener: Listener) -> None:
        self._turn = turn
        self._channel = channel
        self._listener = listener
        self._rpc = Rpc(channel, self)
        self._thread = self._model = ""
        self._totals: dict[str, TokenCounts] = {}
        self._busy_threads: set[str] = set()
        self._bound = MemoryBound()
        self._ended: TurnState | None = None
        self._summary = ""
        self._reset: float | None = None

    async def run(self) -> Reply:
        turn = self._turn
        client = {"name": "orchestrata", "version": __version__}
        async with self._channel.handshake():
            server = await self._rpc.call("initialize", {"clientInfo": client}, Initialized)
            self._channel.identify(server.version, turn.shell)
            self._rpc.notify("initialized")
            opened = await self._open_thread(turn)
            self._thread, self._model = turn.conversation or opened.thread.id, opened.model
        await self._listener.remember(self._thread)
        text = _READ_THE_FILE if len(turn.message) > MAX_INPUT else turn.message
        said = [{"type": "text", "text": text}]
        await self._rpc.call("turn/start", {"threadId": self._thread, "input": said}, object)
        while self._ended is None or (self._ended.status == "completed" and self._busy_threads):
            await self._rpc.serve_one()
        # The turn is saved before it is reported, and with an MCP server Codex takes 2 s to exit.
        if self._ended.status == "completed":
            return Reply(self._summary)
        error = self._ended.error
        reason = error.message if error else f"its turn ended as {self._ended.status}."
        used_up = error is not None and error.codex_error_info == "usageLimitExceeded"
        report = UsedUp(self._reset) if used_up else None
        return Reply(failure=f"Codex failed: {reason}", used_up=report)

    async def _open_thread(self, turn: Turn) -> ThreadOpened:
        params = {
            "cwd": str(turn.cwd),
            "model": turn.agent.model,
            "approvalPolicy": "untrusted",
            "sandbox": "danger-full-access",
            "approvalsReviewer": "user",
            "developerInstructions": _ON_MESSAGES,
        }
        if not turn.conversation:
            return await self._rpc.call("thread/start", params, ThreadOpened)
        resumed = {"threadId": turn.conversation, "excludeTurns": True}
        try:
            return await self._rpc.call("thread/resume", {**params, **resumed}, ThreadOpened)
        except Refused as refused:
            raise ConversationLost(str(refused)) from refused

    async def answer(self, method: str, params: object) -> object:
        match method, params:
            case "item/commandExecution/requestApproval", _:
                request = self._channel.require(params, CommandRequest, "a request to run")
                return {"decision": await self._decide(request)}
            case "item/fileChange/requestApproval", _:
                return {"decision": "accept"}
            case "item/permissions/requestApproval", {"permissions": permissions}:
                return {"permissions": permissions}
            case "item/tool/requestUserInput", _ if asked := questions_in(params):
                answers = {each.id: await self._listener.ask(str(each)) for each in asked}
                return {"answers": {key: {"answers": [text]} for key, text in answers.items()}}
        return None

    async def _decide(self, request: CommandRequest) -> str:
        if (why := await refusal(self._turn, self._listener, request.line)) is None:
            return "accept"
        # A decision has no room for a reason.
        said = [{"type": "text", "text": f"A command was refused. {why}"}]
        place = {"threadId": request.thread_id, "expectedTurnId": request.turn_id}
        self._rpc.tell("turn/steer", {**place, "input": said})
        return "decline"

    async def notice(self, method: str, params: object) -> None:
        match method, params:
            case "turn/started", _:
                self._started(msgspec.convert(params, TurnEvent).thread_id)
            case "turn/completed", _:
                event = self._channel.require(params, TurnEvent, "the end of a turn")
                self._busy_threads.discard(event.thread_id)
                if event.thread_id == self._thread:
                    self._ended = event.turn
            case "serverRequest/resolved", {"requestId": request_id}:
                self._channel.withdraw(request_id)
            case "thread/tokenUsage/updated", _:
                await self._usage_updated(msgspec.convert(params, UsageEvent))
            case "account/rateLimits/updated", _:
                self._reset = subscriptions.codex_reset(params) or self._reset
            case "item/started", _:
                if call := msgspec.convert(params, ItemEvent).item.started():
                    await self._listener.emit(call)
            case "item/completed", _:
                await self._item_completed(msgspec.convert(params, ItemEvent))
            case ("error", {"error": {"message": str(text)}}) | ("warning", {"message": str(text)}):
                await self._listener.emit(Progress(text))
            case _ if not is_noise(method):
                raise Unknown(method)

    def _started(self, thread: str) -> None:
        self._bound.keep(thread)
        self._busy_threads.add(thread)

    async def _item_completed(self, event: ItemEvent) -> None:
        item = event.item
        if item.type == "agentMessage" and event.thread_id == self._thread:
            self._summary = item.text
        if item.type == "subAgentActivity" and item.kind == "started":
            self._started(item.agent_thread_id)
        if activity := item.completed():
            await self._listener.emit(activity)

    async def _usage_updated(self, event: UsageEvent) -> None:
        """It is also sent with no new call behind it: on resuming, and when rate limits change."""
        thread, usage = event.thread_id, event.token_usage
        if thread in self._busy_threads and self._totals.get(thread) != usage.total:
            await self._listener.spent(self._model, usage.last.tokens())
        self._bound.keep(thread)
        self._totals[thread] = usage.total
