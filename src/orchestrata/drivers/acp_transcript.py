"""Turns an ACP agent's stream of fragments into whole events."""

import msgspec

from orchestrata.domain.events import Progress
from orchestrata.drivers.acp_messages import NOISE, Chunk, Tool
from orchestrata.drivers.base import Listener
from orchestrata.drivers.memory_bound import MemoryBound
from orchestrata.drivers.rpc import Unknown

# A longer message is emitted in parts, so that an endless one cannot fill the daemon's memory.
MAX_MESSAGE_CHARS = 256 * 1024
_CARRIED_CHARS = 4096


class Transcript:
    """`summary` is the agent's last message."""

    def __init__(self, listener: Listener) -> None:
        self.summary = ""
        self._listener = listener
        self._text = ""
        self._message_id: str | None = None
        self._tools: dict[str, Tool] = {}
        self._announced: set[str] = set()
        self._bound = MemoryBound()

    async def update(self, kind: str, update: object) -> None:
        if kind == "agent_message_chunk":
            await self._chunk(msgspec.convert(update, Chunk))
        elif kind in ("tool_call", "tool_call_update"):
            tool = msgspec.convert(update, Tool)
            if kind == "tool_call" and tool.tool_call_id not in self._tools:
                # Some models give every call the same id.
                self._announced.discard(tool.tool_call_id)
            await self.tool(tool)
        elif kind not in NOISE:
            raise Unknown(kind)

    async def tool(self, update: Tool) -> None:
        """A call is announced once it runs: while it is pending, its arguments may be missing."""
        call_id = update.tool_call_id
        self._tools[call_id] = tool = self._tools.get(call_id, update).updated(update)
        self._bound.keep(call_id, 0 if tool.finished else len(msgspec.json.encode(tool)))
        if tool.status in (None, "pending"):
            await self.end_message()
            return
        await self.announce(call_id)
        if tool.finished:
            del self._tools[call_id]
            await self._listener.emit(tool.result())

    async def announce(self, call_id: str) -> None:
        if call_id in self._tools and call_id not in self._announced:
            self._announced.add(call_id)
            tool = self._tools[call_id]
            await self.end_message()
            await self._listener.emit(tool.call())

    async def end_message(self) -> None:
        text, self._text = self._text.strip(), ""
        if text:
            self.summary = text
            await self._listener.emit(Progress(text))

    async def _chunk(self, chunk: Chunk) -> None:
        if chunk.message_id != self._message_id:
            await self.end_message()
        elif len(self._text) > MAX_MESSAGE_CHARS:
            # A secret that was parted here could not be redacted, so the last line goes on.
            end = self._text[-_CARRIED_CHARS:]
            carried = end[end.rfind("\n") if "\n" in end else max(end.find(" "), 0) :]
            self._text = self._text.removesuffix(carried)
            await self.end_message()
            self._text = carried
        self._message_id = chunk.message_id
        self._text += chunk.content.text
