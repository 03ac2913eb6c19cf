"""Any agent that speaks the Agent Client Protocol. A profile says how each is launched."""

from collections.abc import Callable

from orchestrata import __version__
from orchestrata.config.settings import AgentKind
from orchestrata.drivers.acp_messages import (
    VERSION,
    Capabilities,
    Initialized,
    PermissionRequest,
    SessionOpened,
    TurnEnded,
)
from orchestrata.drivers.acp_transcript import Transcript
from orchestrata.drivers.base import ConversationLost, Launch, Listener, Pipe, Reply, Turn
from orchestrata.drivers.channel import Channel, HarnessFailed
from orchestrata.drivers.rpc import Refused, Rpc, Unknown

# Text that starts with one of these would be run as one of the agent's own commands.
_COMMAND_MARKS = ("/", "$")


class AcpDriver:
    """Unless the agent `saves_as_it_goes`, it gets time to save its conversation and exit."""

    def __init__(
        self, kind: AgentKind, launch: Callable[[Turn], Launch], *, saves_as_it_goes: bool = False
    ) -> None:
        self.name = f"headless:{kind}"
        self._launch = launch
        self._saves_as_it_goes = saves_as_it_goes

    def launch(self, turn: Turn) -> Launch:
        return self._launch(turn)

    async def converse(self, turn: Turn, pipe: Pipe, listener: Listener) -> Reply:
        channel = Channel(turn.agent, pipe, listener)
        reply = await channel.outcome(_Exchange(channel, listener).run(turn))
        if not self._saves_as_it_goes and not reply.breach:
            await channel.close()
        return reply


class _Exchange:
    """One prompt in one session. We offer no files and no terminal, so the agent uses its own."""

    def __init__(self, channel: Channel, listener: Listener) -> None:
        self._channel = channel
        self._listener = listener
        self._rpc = Rpc(channel, self)
        self._transcript = Transcript(listener)
        self._session: str | None = None
        self._cancelled = False

    async def run(self, turn: Turn) -> Reply:
        async with self._channel.handshake():
            self._session = await self._open_session(turn, await self._initialize())
            # With a login, Kimi Code takes its model from nowhere else.
            if turn.agent.kind == "kimi" and turn.agent.model and not turn.model_url:
                option = {
                    "sessionId": self._session,
                    "configId": "model",
                    "value": turn.agent.model,
                }
                await self._rpc.call("session/set_config_option", option, object)
        await self._listener.remember(self._session)
        text = turn.message
        if text.lstrip().startswith(_COMMAND_MARKS):
            text = f"My message:\n\n{text}"
        prompt = {"sessionId": self._session, "prompt": [{"type": "text", "text": text}]}
        try:
            ended = await self._rpc.call("session/prompt", prompt, TurnEnded)
            reason = ended.stop_reason
            await self._listener.spent(*ended.spent(turn.agent.model or ""))
        except Refused:
            # Some agents report the cancellation that we asked for as an error.
            if not self._cancelled:
                raise
        finally:
            await self._transcript.end_message()
        if self._cancelled or reason == "end_turn":
            questions = tuple(dict.fromkeys(self._transcript.questions))
            return Reply(self._transcript.summary, questions)
        raise HarnessFailed(f"failed: its turn ended as {reason}.", is_breach=False)

    async def _initialize(self) -> Capabilities:
        hello = {
            "protocolVersion": VERSION,
            "clientCapabilities": {},
            "clientInfo": {"name": "orchestrata", "version": __version__},
        }
        agent = await self._rpc.call("initialize", hello, Initialized)
        self._channel.version = agent.agent_info.version if agent.agent_info else ""
        if agent.protocol_version != VERSION:
            spoken = agent.protocol_version
            raise HarnessFailed(f"speaks version {spoken} of ACP, and not {VERSION}")
        return agent.agent_capabilities

    async def _open_session(self, turn: Turn, capabilities: Capabilities) -> str:
        place: dict[str, object] = {"cwd": str(turn.cwd), "mcpServers": []}
        if not turn.conversation:
            return (await self._rpc.call("session/new", place, SessionOpened)).session_id
        if not (method := capabilities.resume_method):
            raise ConversationLost("The agent resumes no conversations.")
        try:
            await self._rpc.call(method, {**place, "sessionId": turn.conversation}, object)
        except Refused as refusal:
            raise ConversationLost(str(refusal)) from refusal
        return turn.conversation

    async def notice(self, method: str, params: object) -> None:
        match method, params:
            case "session/update", {"update": {"sessionUpdate": str(kind)} as update}:
                # What comes before the session is open is its history.
                if self._session is not None:
                    await self._transcript.update(kind, update)
                    self._stop_at_a_question()
            case _:
                raise Unknown(method)

    async def answer(self, method: str, params: object) -> object:
        if method != "session/request_permission":
            return None
        request = self._channel.require(params, PermissionRequest, "a request for permission")
        # The request's own description of the call can be poorer than the one that follows it.
        if request.tool_call.status:
            await self._transcript.tool(request.tool_call)
            await self._transcript.announce(request.tool_call.tool_call_id)
        self._stop_at_a_question()
        option = request.allowing()
        if self._cancelled or option is None:
            return {"outcome": {"outcome": "cancelled"}}
        return {"outcome": {"outcome": "selected", "optionId": option}}

    def _stop_at_a_question(self) -> None:
        """A question tool cannot be told to wait, so the turn ends and the next one answers."""
        if self._transcript.questions and not self._cancelled:
            self._cancelled = True
            self._rpc.notify("session/cancel", {"sessionId": self._session})
