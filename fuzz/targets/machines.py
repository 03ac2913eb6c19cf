"""What other machines say, on IRC and through Redis."""

import asyncio
import base64
import contextlib
import io
from types import SimpleNamespace

import msgspec
from irctokens import tokenise

from orchestrata.cli.irc.hearing import Hearing
from orchestrata.cli.irc.orders import Orders
from orchestrata.cli.irc.projects import Project, Projects
from orchestrata.config.settings import IrcSettings
from orchestrata.fleet.irc import wording
from orchestrata.fleet.irc.link import Lost
from orchestrata.fleet.irc.visit import Visit
from orchestrata.fleet.wire import letters, messages
from orchestrata.fleet.wire.sealing import Dropped, Half, Key, key_id_in
from targets import lines

_CHANNEL = b""":bot!b@h JOIN #a
:server 353 bot = #a :@me other bot
:server 366 bot #a :End
@account=me :me!m@h PRIVMSG #a :bot: MORE First this
@account=me :me!m@h PRIVMSG #a :\x02bot\x02: TASK --read-only Fix it in shop.
@account=me :me!m@h PRIVMSG #a :bot, respond tsk_1 Yes
@account=me :me!m@h PRIVMSG #a :bot: deny apr_1 No
:other!o@h NICK third
:third!o@h PRIVMSG #a :bot: approve tsk_1
:server 330 bot me me :is logged in as
:me!m@h KICK #a third
"""


def irc(_):
    """Nothing is ordered without the listed account, and every answer fits on one clean line."""
    run = asyncio.Runner().run
    settings = IrcSettings("a.test", 81, channel="#a", nick="bot", accounts=("me",))
    found = SimpleNamespace(
        id="tsk_1", task_id="tsk_1", project_root="/shop", status="rejected", waiting_for=None
    )

    async def answer(nick, word, text):
        line = wording.line(f"someone: {word}", text)
        assert line.isprintable() and len(line.encode()) <= wording.LINE_BYTES

    async def serve(data):
        async def call(method, params, kind):
            assert b"account=" in data
            msgspec.json.encode(params)
            return found

        async def receive():
            await asyncio.sleep(0)
            for line in unread:
                with contextlib.suppress(ValueError, IndexError):
                    return tokenise(line[:8_703])
            raise Lost("The server closed the connection.")

        unread = iter(data.split(b"\n"))
        projects = Projects([Project("shop", "/shop", SimpleNamespace(call=call))])
        results = SimpleNamespace(answer=answer, follow=lambda *_: None, forget=lambda *_: False)
        link = SimpleNamespace(receive=receive, begin=lambda: None, send_now=lambda *_: None)
        async with asyncio.TaskGroup() as tasks:
            orders = Orders(settings.channel, projects, results)
            hearing = Hearing(settings.accounts, orders, results, tasks)
            visit = Visit(link, "bot", "#a", True, hearing.hear)
            with contextlib.suppress(Lost):
                await visit.join(None)
                await visit.stay()

    def target(data):
        with contextlib.redirect_stderr(io.StringIO()):
            run(serve(data))

    return target, [_CHANNEL]


def fleet(_):
    """The input comes once from a stranger, and once from someone who has the key."""
    key, half = Key(b"a secret"), Half()
    shapes = (
        letters.Presence | letters.Envelope | letters.Claim | letters.Declined,
        messages.CoordinatorNote | messages.CoordinatorCall,
        messages.WorkerNote | messages.WorkerCall,
    )

    def target(data):
        key_id_in(text := data.decode(errors="replace"))
        with contextlib.suppress(Dropped):
            key.open(text, shapes[0])
        sealed = key.seal(msgspec.Raw(data))
        for shape in shapes:
            with contextlib.suppress(Dropped):
                msgspec.json.encode(message := key.open(sealed, shape))
                if isinstance(message, letters.Envelope):
                    half.joined(message.public_key, key, message.fence)

    names = dict.fromkeys(("id", "session_id", "task_id", "run_id", "agent", "target"), "a")
    offer = {"coordinator": "c", "attempt": 1, "lease": 30}
    offer["public_key"] = base64.b64encode(Half().public).decode()
    said = [
        {"type": "fleet.task", **names, **offer},
        letters.Presence({"qa": "codex"}, "qa", 2, 1, ("tsk_a",)),
        messages.Ended("finished", "Done.", messages.Work("a" * 40, None, ("b",))),
        messages.Charge("p", "m", 1, 2, 3, 0.5, 0.5, False),
        messages.Told("stage_progress", {"text": "Hi"}),
        messages.Bundle("", ("a" * 40,), (), ()),
        messages.UseTool("memory_get", {"key": "a"}),
    ]
    return target, [key.seal(said[1]).encode(), *map(lines, msgspec.to_builtins(said))]
