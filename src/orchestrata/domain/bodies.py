"""Reading a reply that another machine could make endless."""

from collections.abc import AsyncIterable

MAX_REPLY_BYTES = 32 * 2**20


async def whole(chunks: AsyncIterable[bytes]) -> bytes | None:
    """None if it is too long."""
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        if len(data) > MAX_REPLY_BYTES:
            return None
    return bytes(data)
