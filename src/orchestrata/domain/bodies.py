"""Reading an HTTP reply's body, within a limit on its size."""

from collections.abc import AsyncIterable

MAX_REPLY_BYTES = 32 * 2**20


async def whole(chunks: AsyncIterable[bytes]) -> bytes | None:
    """The whole body, or None if it is larger than `MAX_REPLY_BYTES`."""
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        if len(data) > MAX_REPLY_BYTES:
            return None
    return bytes(data)
