"""The registry's tools, as one run may use them."""

import asyncio

import msgspec

from orchestrata.config.settings import AgentKind
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.events import ToolCall, ToolResult
from orchestrata.domain.text import one_line
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.tools.protocol import Toolbox
from orchestrata.ledger.stamps import new_id

CALL_SECONDS = 30
_BLOCKING = ("ask_human", "delegate")


class ForHarness:
    """Adapts a toolbox to one kind of agent."""

    def __init__(self, tools: Toolbox, kind: AgentKind, journal: Journal) -> None:
        self._tools = tools
        self._kind = kind
        self._journal = journal

    def listing(self) -> list[dict[str, object]]:
        # Claude Code makes calls at the same time only of tools that are marked read-only.
        marked = "delegate" if self._kind == "claude" else None
        return [
            tool | ({"annotations": {"readOnlyHint": True}} if tool["name"] == marked else {})
            for tool in self._tools.listing()
        ]

    async def call(self, name: str, arguments: object) -> object:
        if self._kind != "command":
            return await self._tools.call(name, arguments)
        # A harness reports its own calls. A `command` agent does not, so they are recorded here.
        emit, call_id = self._journal.emit, new_id("call")
        await emit(ToolCall(call_id, name, _json(arguments)))
        try:
            result = await self._tools.call(name, arguments)
        except OrchestrataError as error:
            await emit(ToolResult(call_id, False, str(error)))
            raise
        await emit(ToolResult(call_id, True, result if isinstance(result, str) else _json(result)))
        return result


class RunToolbox:
    def __init__(self, run: LiveRun) -> None:
        self._run = run
        self._registry = run.job.services.tools

    def listing(self) -> list[dict[str, object]]:
        return [*map(self._registry.as_tool, self._offered())]

    def _offered(self) -> list[str]:
        run, entries = self._run, self._registry.entries
        return [
            name for name in entries if entries[name].serves(run) and run.authority.offers(name)
        ]

    async def call(self, name: str, arguments: object) -> object:
        if name not in self._registry.entries or not self._registry.entries[name].serves(self._run):
            known = ", ".join(self._offered())
            raise UsageError(f"There is no tool `{one_line(name, 80)}`.", f"There are: {known}.")
        if isinstance(arguments, dict):
            # Gemini CLI adds this to every tool's schema for its own use, and then passes it on.
            arguments.pop("wait_for_previous", None)
        params = self._registry.parse(name, arguments)
        await self._run.authority.require(name, _json(params))
        try:
            async with asyncio.timeout(None if name in _BLOCKING else CALL_SECONDS):
                return await self._registry.entries[name].handler(self._run, params)
        except TimeoutError:
            raise OrchestrataError(f"`{name}` did not finish in {CALL_SECONDS} seconds.") from None


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
