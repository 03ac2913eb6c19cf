"""Claude Code, over its two-way stream-json protocol."""

import msgspec

from orchestrata.config.harnesses import claude
from orchestrata.config.launch import Launch, Turn
from orchestrata.domain.events import Progress, ToolResult
from orchestrata.drivers import subscriptions
from orchestrata.drivers.base import ConversationLost, Listener, Pipe, Reply
from orchestrata.drivers.channel import Channel
from orchestrata.drivers.claude_messages import (
    Assistant,
    ControlCancel,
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
from orchestrata.drivers.person import refusal
from orchestrata.drivers.questions import questions_in
from orchestrata.models.trouble import UsedUp


class ClaudeDriver:
    name = "headless:claude"

    def launch(self, turn: Turn) -> Launch:
        return claude.launch(turn)

    async def converse(self, turn: Turn, pipe: Pipe, listener: Listener) -> Reply:
        channel = Channel(turn.agent, pipe, listener)
        return await channel.outcome(_Exchange(turn, channel, listener).run())


class _Exchange:
    """One turn: our message, then Claude Code's, up to its result."""

    def __init__(self, turn: Turn, channel: Channel, listener: Listener) -> None:
        self._turn = turn
        self._channel = channel
        self._listener = listener
        self._started = False
        self._result: Result | None = None
        self._spending = Spending()
        self._used_up: UsedUp | None = None

    async def run(self) -> Reply:
        turn = self._turn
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
            return Reply(
                failure=f"Claude Code failed: {self._result.reason}", used_up=self._used_up
            )
        return Reply(self._result.result)

    async def _handle(self, line: msgspec.Raw) -> None:
        """Claude Code waits after a request and after its result, so neither can be passed over."""
        match kind_of(line):
            case "control_request":
                asked = self._channel.require(
                    msgspec.json.decode(line), ControlRequest, "a request"
                )
                await self._channel.serve(asked.request_id, self._respond(asked))
            case "control_cancel_request":
                self._channel.withdraw(msgspec.json.decode(line, type=ControlCancel).request_id)
            case "rate_limit_event":
                self._used_up = subscriptions.in_claude_event(msgspec.json.decode(line))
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
            self._channel.identify(notice.claude_code_version, self._turn.shell)
            await self._listener.remember(notice.session_id)
        elif notice.subtype == "api_retry":
            text = f"The model call failed ({notice.error}). Retry {notice.attempt}."
            await self._listener.emit(Progress(text))
        elif notice.content:
            await self._listener.emit(Progress(notice.content))

    async def _respond(self, asked: ControlRequest) -> None:
        response = {"request_id": asked.request_id, **await self._answer(asked.request)}
        self._channel.send({"type": "control_response", "response": response})

    async def _answer(self, request: Request) -> dict[str, object]:
        if request.subtype != "can_use_tool":
            return {"subtype": "error", "error": f"Unsupported request: {request.subtype}"}
        given = request.input
        if request.tool_name == "AskUserQuestion":
            if not (asked := questions_in(given)):
                return {"subtype": "error", "error": "The questions could not be read."}
            given["answers"] = {
                each.question: await self._listener.ask(str(each)) for each in asked
            }
        elif request.tool_name in claude.SHELL_TOOLS:
            why = await refusal(self._turn, self._listener, str(given.get("command")))
            if why is not None:
                return {"subtype": "success", "response": {"behavior": "deny", "message": why}}
        return {"subtype": "success", "response": {"behavior": "allow", "updatedInput": given}}
