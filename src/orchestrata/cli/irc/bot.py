"""The bot's life: join, serve until a signal comes, and leave."""

import asyncio
import contextlib
import signal
from collections.abc import Callable

from orchestrata.cli.irc.digest import Digest
from orchestrata.cli.irc.hearing import Hearing
from orchestrata.cli.irc.orders import Orders
from orchestrata.cli.irc.projects import Project, Projects
from orchestrata.cli.irc.results import Results
from orchestrata.cli.output import note
from orchestrata.client.aio import Subscription
from orchestrata.config.settings import IrcSettings
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import STATUSES
from orchestrata.fleet.irc.channel import Channel
from orchestrata.fleet.irc.login import passwords_of
from orchestrata.fleet.irc.visit import Said
from orchestrata.redaction.redactor import Redactor


class _Stopped(Exception):
    pass


async def serve(settings: IrcSettings, env: dict[str, str], ready: Callable[[], None]) -> None:
    def hear(said: Said) -> None:
        hearing.hear(said)

    redactor, channel = Redactor(), Channel(settings, env, settings.nick, hear, _report)
    for password in filter(None, passwords_of(settings, env)):
        redactor.add_secret(password)
    redactor.add_environment(env)
    digest = Digest(channel, settings.pace)

    async def relay(project: Project, events: Subscription) -> None:
        async for event in events:
            results.changed(event.task_id)
            digest.changed(project, event.task_id)

    async with contextlib.AsyncExitStack() as stack:
        projects = await Projects.open(settings.projects, env, stack)
        streams = [
            await stack.enter_async_context(
                each.client.subscribe(project=each.root, kinds=STATUSES)
            )
            for each in projects.listed
        ]
        await stack.enter_async_context(channel.joined())
        try:
            async with asyncio.TaskGroup() as tasks:
                results = Results(channel, tasks, settings.patches_for, redactor)
                orders = Orders(settings.channel, projects, results)
                hearing = Hearing(settings.accounts, orders, results, tasks)
                tasks.create_task(digest.run())
                for project, events in zip(projects.listed, streams, strict=True):
                    tasks.create_task(relay(project, events))
                await _signalled(ready)
        except* _Stopped:
            pass
        except* OrchestrataError as group:
            raise group.exceptions[0] from None


async def _signalled(ready: Callable[[], None]) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    ready()
    await stop.wait()
    raise _Stopped


def _report(error: OrchestrataError | None) -> None:
    note(f"{error} Connecting again." if error else "Back in the channel.", "yellow")
