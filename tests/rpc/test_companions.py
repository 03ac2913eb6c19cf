"""The typed client and the examples. Telegram is a server of the test's own."""

import asyncio
import json
import re
import sys
from typing import get_type_hints
from unittest import mock

import msgspec
from aiohttp import web
from aiohttp.test_utils import TestServer

from orchestrata.client import Message
from orchestrata.client.aio import AsyncClient
from orchestrata.client.methods import Method, Methods
from orchestrata.server.methods import TABLE
from support.user import ROOT

OWNER, STRANGER = 41, 42


def test_the_typed_methods_have_the_tables_own_types():
    typed = [each for each in vars(Methods).values() if isinstance(each, Method)]
    assert typed
    for method in typed:
        hints = get_type_hints(TABLE.entries[method.name].handler)
        assert (method.params, method.result) == (hints["params"], hints["return"])
        assert method.name in TABLE.scopes


async def test_a_subscription_passes_over_what_only_a_newer_daemon_knows():
    names = dict.fromkeys(
        ("ts", "project", "session_id", "task_id", "run_id", "volk", "driver"), ""
    )
    events = [
        names | {"seq": seq, "stage": "execute", "kind": kind, "payload": {"text": "Which?"}}
        for seq, kind in enumerate(("prophecy", "question"), 1)
    ]
    replies = [{"result": {"subscription": 1, "after": 0}}, {"params": {"events": events}}]
    link = mock.AsyncMock()
    link.receive.side_effect = [msgspec.json.decode(json.dumps(e), type=Message) for e in replies]

    async with AsyncClient(mock.AsyncMock(return_value=link)).subscribe() as subscription:
        assert (await anext(subscription)).seq == 2


async def test_the_relay_asks_its_owner_and_heeds_nobody_else(daemon):
    told, presses = asyncio.Queue(), asyncio.Queue()

    async def api(request):
        if request.match_info["method"] == "getUpdates":
            result = [await presses.get()]
        else:
            result = True
            told.put_nowait(await request.json())
        return web.json_response({"ok": True, "result": result})

    def press(user, button):
        query = {"id": f"by {user}", "from": {"id": user}, "data": button["callback_data"]}
        presses.put_nowait({"update_id": 1, "callback_query": query})

    application = web.Application()
    application.router.add_post("/bot1:dummy/{method}", api)
    earlier = daemon.settled("Store\nsay: plain words", agent="storer")["id"]
    async with TestServer(application) as telegram, asyncio.timeout(60):
        env = {"ORCHESTRATA_URL": daemon.url, "ORCHESTRATA_TOKEN": daemon.tokens["full"]}
        env |= {"TELEGRAM_API": f"http://127.0.0.1:{telegram.port}"}
        env |= {"TELEGRAM_BOT_TOKEN": "1:dummy", "TELEGRAM_USER_ID": str(OWNER)}
        example = ROOT / "examples/telegram_approvals.py"
        relay = await asyncio.create_subprocess_exec(sys.executable, example, env=env)
        try:
            asked = await told.get()
            assert asked["chat_id"] == OWNER and "plain words" in asked["text"]
            [[approve, deny]] = asked["reply_markup"]["inline_keyboard"]
            press(STRANGER, deny)
            press(OWNER, approve)
            assert await told.get() == {"callback_query_id": "by 41", "text": "It is approved."}

            later = daemon.start("Store\nsay: PASSWORD=hunter2xyz99", agent="storer")
            asked = await told.get()
            [[deny]] = asked["reply_markup"]["inline_keyboard"]
            assert "hunter2xyz99" not in asked["text"]
            press(OWNER, deny)
            assert (await told.get())["text"] == "It is denied."
        finally:
            relay.kill()
            await relay.wait()

    [message] = daemon.admin.call("message.list", task=earlier)
    assert (message["channel"], message["body"]) == ("telegram", approve["callback_data"])
    for task in (earlier, later):
        daemon.admin.call("task.reject", task=task)


def test_the_editors_tasks_run_in_their_order(user):
    user.agent('if [ -w a.txt ]; then date +%N >> a.txt; fi; grep -F "; exit 9"')
    user.configure(checks=["true"])
    values = {"file": str(user.repo / "a.txt"), "relativeFile": "a.txt", "lineNumber": "1"}
    example = json.loads((ROOT / "examples/vscode/tasks.json").read_text())
    values |= {f"input:{each['id']}": "--as typed; exit 9" for each in example["inputs"]}

    printed = {}
    for task in example["tasks"]:
        assert (task["type"], task["command"]) == ("process", "orchestrata")
        arguments = [re.sub(r"\$\{(.*?)\}", lambda m: values[m[1]], each) for each in task["args"]]
        printed[task["label"].removeprefix("Orchestrata: ")] = user.run(*arguments).stdout

    assert "About a.txt, line 1: --as typed; exit 9" in printed["ask about this file"]
    assert "--as typed; exit 9" in printed["why is this file so?"]
    assert user.git("rev-list", "--count", "HEAD") == "2"
