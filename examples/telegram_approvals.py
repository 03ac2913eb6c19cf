"""Ask on Telegram whenever an agent needs an approval, and pass the answer on.

docs/companions.md says how to set it up.
"""

import asyncio
import os
import sys
from typing import Any

import aiohttp

from orchestrata.client.aio import AsyncClient
from orchestrata.domain.authority import DenyApproval, OneApproval
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import ApprovalRequested
from orchestrata.domain.messages import PostMessage
from orchestrata.domain.text import visible

API = os.environ.get("TELEGRAM_API", "https://api.telegram.org")
BOT = f"{API}/bot{os.environ['TELEGRAM_BOT_TOKEN']}"
# The one person who is asked, and whose answers count.
OWNER = int(os.environ["TELEGRAM_USER_ID"])
# Telegram takes 4,096 characters in a message, and 200 in the answer to a button.
DETAIL_CHARS, ANSWER_CHARS = 1_800, 100


async def telegram(http: aiohttp.ClientSession, method: str, **arguments: object) -> Any:
    """Waits out an outage or a rate limit. Returns None if Telegram refuses."""
    while True:
        try:
            async with http.post(f"{BOT}/{method}", json=arguments) as response:
                reply = await response.json()
        except (aiohttp.ClientError, TimeoutError):
            reply = {"error_code": 503}
        if reply.get("ok"):
            return reply["result"]
        if reply["error_code"] != 429 and reply["error_code"] < 500:
            print(f"Telegram refused {method}: {reply['description']}", file=sys.stderr)
            return None
        await asyncio.sleep(reply.get("parameters", {}).get("retry_after", 5))


async def ask(client: AsyncClient, http: aiohttp.ClientSession) -> None:
    """From the first event, so that what came while the bot was away is asked too."""
    seen = set()
    async with client.subscribe(kinds=["approval.requested"], after=0) as events:
        async for event in events:
            wanted = event.payload
            # A child's request is also told in each task above it.
            if not isinstance(wanted, ApprovalRequested) or wanted.approval_id in seen:
                continue
            seen.add(wanted.approval_id)
            approval = await client.approval_get(OneApproval(wanted.approval_id))
            if approval.status != "pending":
                continue
            # Only redacted text leaves the machine, and nobody approves what they cannot see.
            detail = visible(wanted.detail)
            is_whole = wanted.detail == approval.detail and len(detail) <= DETAIL_CHARS
            answers = ["approve", "deny"] if is_whole and not wanted.second_factor else ["deny"]
            text = (
                f"{event.project}: {event.volk} asks for {wanted.action}\n\n{detail[:DETAIL_CHARS]}"
            )
            if "approve" not in answers:
                text += f"\n\nTo approve it, start from: orchestrata approval show {approval.id}"
            buttons = [{"text": a.title(), "callback_data": f"{a} {approval.id}"} for a in answers]
            keyboard = {"inline_keyboard": [buttons]}
            await telegram(http, "sendMessage", chat_id=OWNER, text=text, reply_markup=keyboard)


async def listen(client: AsyncClient, http: aiohttp.ClientSession) -> None:
    poll: dict[str, object] = {"timeout": 50, "allowed_updates": ["callback_query"]}
    while (updates := await telegram(http, "getUpdates", **poll)) is not None:
        for update in updates:
            poll["offset"] = update["update_id"] + 1
            if (press := update.get("callback_query")) and press["from"]["id"] == OWNER:
                told = (await answer(client, press.get("data", "")))[:ANSWER_CHARS]
                await telegram(
                    http, "answerCallbackQuery", callback_query_id=press["id"], text=told
                )
    raise OrchestrataError("The bot cannot hear answers.", "Check TELEGRAM_BOT_TOKEN.")


async def answer(client: AsyncClient, data: str) -> str:
    verb, _, name = data.partition(" ")
    try:
        if verb == "approve":
            approval = await client.approval_approve(OneApproval(name))
        else:
            approval = await client.approval_deny(DenyApproval(name, "Denied on Telegram."))
        said = PostMessage(task=approval.task_id, channel="telegram", sender=str(OWNER), body=data)
        await client.message_post(said)
    except OrchestrataError as error:
        return error.cause
    return f"It is {approval.status}."


async def main() -> None:
    url = os.environ.get("ORCHESTRATA_URL", "ws://127.0.0.1:8765/rpc")
    client = AsyncClient.websocket(url, os.environ["ORCHESTRATA_TOKEN"])
    async with client, aiohttp.ClientSession() as http:
        await asyncio.gather(ask(client, http), listen(client, http))


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except OrchestrataError as error:
        sys.exit(f"Error: {error}")
