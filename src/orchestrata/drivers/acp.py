"""Any agent that speaks the Agent Client Protocol. A profile says how each is launched."""

from orchestrata import __version__
from orchestrata.config.harness import Permission
from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.launch import MCP_NAME, Launch, Turn
from orchestrata.config.settings import AgentKind
from orchestrata.drivers.acp_forms import Form
from orchestrata.drivers.acp_messages import (
    VERSION,
    Capabilities,
    Initialized,
    PermissionRequest,
    SessionOpened,
    Tool,
    TurnEnded,
)
from orchestrata.drivers.acp_transcript import Transcript
from orchestrata.drivers.base import ConversationLost, Listener, Pipe, Reply
from orchestrata.drivers.channel import Channel, HarnessFailed
from orchestrata.drivers.person import choice, refusal
from orchestrata.drivers.rpc import Refused, Rpc, Unknown

# Text that starts with one of these would be run as one of the agent's own commands.
_COMMAND_MARKS = ("/", "$")


class AcpDriver:
    """For a known harness, or with the kind `acp` for any command that speaks it."""

    def __init__(self, kind: AgentKind) -> None:
        self.name = f"headless:{kind}"
        self._known = HARNESSES.get(kind)

    def launch(self, turn: Turn) -> Launch:
        return self._known.launch(turn) if self._known else Launch(turn.agent.command)

    async def converse(self, turn: Turn, pipe: Pipe, listener: Listener) -> Reply:
        channel = Channel(turn.agent, pipe, listener)
        reply = await channel.outcome(_Exchange(turn, channel, listener).run())
        if not (self._known and self._known.saves_as_it_goes) and not reply.breach:
            await channel.close()
        return reply


class _Exchange:
    """One prompt in one session. We offer no files and no terminal, so the agent uses its own."""

    def __init__(self, turn: Turn, channel: Channel, listener: Listener) -> None:
        self._turn = turn
        self._known = HARNESSES.get(turn.agent.kind)
        self._channel = channel
        self._listener = listener
        self._rpc = Rpc(channel, self)
        self._transcript = Transcript(listener)
        self._session: str | None = None

    async def run(self) -> Reply:
        turn, known = self._turn, self._known
        async with self._channel.handshake():
            self._session = await self._open_session(turn, await self._initialize())
            if known and known.model_is_an_option and turn.agent.model and not turn.model_url:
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
            await self._listener.spent(*ended.spent(turn.agent.model or ""))
        finally:
            await self._transcript.end_message()
        if ended.stop_reason == "end_turn":
            return Reply(self._transcript.summary)
        raise HarnessFailed(f"failed: its turn ended as {ended.stop_reason}.", is_breach=False)

    async def _initialize(self) -> Capabilities:
        hello = {
            "protocolVersion": VERSION,
            "clientCapabilities": {"elicitation": {"form": {}}},
            "clientInfo": {"name": "orchestrata", "version": __version__},
        }
        agent = await self._rpc.call("initialize", hello, Initialized)
        self._channel.identify(
            agent.agent_info.version if agent.agent_info else "", self._turn.shell
        )
        if agent.protocol_version != VERSION:
            spoken = agent.protocol_version
            raise HarnessFailed(f"speaks version {spoken} of ACP, and not {VERSION}")
        return agent.agent_capabilities

    async def _open_session(self, turn: Turn, capabilities: Capabilities) -> str:
        server = {"name": MCP_NAME, "command": turn.mcp, "args": (), "env": ()}
        known = self._known
        # In a harness's settings, unlike here, a server takes a timeout.
        servers = [server] if turn.mcp and not (known and known.mcp_in_settings) else []
        place = {"cwd": str(turn.cwd), "mcpServers": servers}
        if not turn.conversation:
            return (await self._rpc.call("session/new", place, SessionOpened)).session_id
        if not (method := capabilities.resume_method):
            raise ConversationLost("The agent resumes no conversations.")
        try:
            await self._rpc.call(method, {**place, "sessionId": turn.conversation}, object)
        except Refused as refused:
            raise ConversationLost(str(refused)) from refused
        return turn.conversation

    async def notice(self, method: str, params: object) -> None:
        match method, params:
            case "session/update", {"update": {"sessionUpdate": str(kind)} as update}:
                # What comes before the session is open is its history.
                if self._session is not None:
                    await self._transcript.update(kind, update)
            case "$/cancel_request", {"requestId": request_id}:
                self._channel.withdraw(request_id)
            case _:
                raise Unknown(method)

    async def answer(self, method: str, params: object) -> object:
        match method, params:
            case "session/request_permission", _:
                request = self._channel.require(
                    params, PermissionRequest, "a request for permission"
                )
                if (option := await self._decide(request)) is None:
                    return {"outcome": {"outcome": "cancelled"}}
                return {"outcome": {"outcome": "selected", "optionId": option}}
            case "elicitation/create", _:
                return await self._channel.require(params, Form, "a form").fill(self._listener)
            # From our plugin in OpenCode and Kilo.
            case "_orchestrata/permit", {"command": command}:
                return {"refusal": await refusal(self._turn, self._listener, str(command))}
        return None

    async def _decide(self, request: PermissionRequest) -> str | None:
        call = request.tool_call
        # The request's own description of the call can be poorer than the one that follows it.
        if call.status:
            await self._transcript.tool(call)
            await self._transcript.announce(call.tool_call_id)
        if answers := request.answers:
            text = "\n".join(call.texts) or call.title or ""
            chosen = await choice(self._listener, text, [answer.name for answer in answers])
            return None if chosen is None else answers[chosen].option_id
        command = self._command_in(call)
        if command is not None and await refusal(self._turn, self._listener, command) is not None:
            return request.option("reject_once")
        # A lasting permission can write a settings file.
        return request.option("allow_once") or request.option("allow_always")

    def _command_in(self, call: Tool) -> str | None:
        find = self._known.command_in if self._known else None
        return find(Permission(call.kind or "", call.title or "", call.texts)) if find else None
