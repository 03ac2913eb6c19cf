"""Telling the user, by a command or a webhook, that a task waits, pauses or has ended."""

import contextlib
import logging
import subprocess
from http.client import HTTPException
from urllib.parse import urlsplit
from urllib.request import (
    HTTPHandler,
    HTTPSHandler,
    OpenerDirector,
    ProxyHandler,
    Request,
    UnknownHandler,
)

import msgspec

from orchestrata.config.proxies import proxy_to, users_authorities
from orchestrata.config.settings import Notify
from orchestrata.config.system import which
from orchestrata.domain.events import Event, Paused, Progress, StatusChange
from orchestrata.domain.places import Env, expanded, home_folder
from orchestrata.domain.records import ACTIVE, Task
from orchestrata.domain.text import one_line, printable
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.services import Services
from orchestrata.ledger.rows import Record

_SECONDS = 10
_REASON_CHARS = 300
# Chat services and desktops read these as mentions, links and markup.
_INERT = str.maketrans("<>@", "\u2039\u203a\uff20")

log = logging.getLogger(__name__)


class Notifier:
    """It follows the ledger, so it holds up no task, and sends only what has been redacted."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._watched: dict[str, tuple[Notify, Env]] = {}
        services.ledger.writer.followers.append(self._committed)

    def watch(self, task_id: str, notify: Notify, env: Env) -> None:
        self.forget(task_id)
        if notify != Notify():
            self._watched[task_id] = notify, env
        if url := _url(notify, env):
            self._services.redactor.add_secret(url)

    def forget(self, task_id: str) -> None:
        self._watched.pop(task_id, None)

    def _committed(self, batch: list[Record]) -> None:
        for event in batch if self._watched else ():
            match event:
                case Event(payload=StatusChange(status)) if status not in ACTIVE:
                    self._send(event.task_id, status)
                case Event(payload=Paused(reason=reason)):
                    self._send(event.task_id, None, reason)

    def _send(self, task_id: str, status: str | None, pause: str = "") -> None:
        task = task_id in self._watched and self._services.ledger.task(task_id)
        if task and status in (None, task.status):
            self._services.later(self._tell(task, _text(task, pause), *self._watched[task_id]))

    async def _tell(self, task: Task, text: str, notify: Notify, env: Env) -> None:
        body = msgspec.json.encode({"text": text, "task": task})
        async with self._services.lock(f"notify {task.id}"):
            failures = (
                [await off_loop(_run, notify.command, text, body, env)] if notify.command else []
            )
            if notify.webhook:
                failures.append(await off_loop(_post, _url(notify, env), body, env))
        for failure in filter(None, failures):
            log.warning("No notice of %s was sent: %s", task.id, failure)
            journal = Journal(self._services.ledger, task)
            await journal.record(Progress(f"[`notify` failed: {failure}]"))


def notices(notify: Notify, env: Env) -> list[str]:
    """Warnings of a `notify` setting that is sure to fail."""
    found = []
    if notify.command and not which(expanded(notify.command[0], env), env.get("PATH", "")):
        found.append(f"`notify.command` will fail: `{notify.command[0]}` is not on your PATH.")
    if notify.webhook and not _url(notify, env):
        found.append(f"`notify.webhook` will fail: {notify.webhook} is not set.")
    return found


def _text(task: Task, pause: str) -> str:
    """The notice. It starts with the task's id, so that no program takes it for an option."""
    status = "paused" if pause else task.status.replace("_", " ")
    unverified = ", unverified" if task.status == "resolved" and not task.verified else ""
    lines = [f"{task.id} {status}{unverified}: {task.title}"]
    lines += [
        one_line(reason, _REASON_CHARS) for reason in ([pause] if pause else task.reasons[:1])
    ]
    return printable("\n".join(lines)).translate(_INERT)


def _url(notify: Notify, env: Env) -> str:
    hook = notify.webhook or ""
    return env.get(hook[1:], "").strip() if hook.startswith("$") else hook


def _run(command: tuple[str, ...], text: str, body: bytes, env: Env) -> str | None:
    """Returns why it failed. It runs in the home folder, away from any file of an agent's."""
    try:
        done = subprocess.run(
            [*(expanded(word, env) for word in command), text],
            input=body,
            cwd=home_folder(env),
            env=env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"the command did not end within {_SECONDS} seconds"
    except OSError as error:
        return f"the command could not start: {error.strerror}"
    return f"the command exited with {done.returncode}" if done.returncode else None


def _post(url: str, body: bytes, env: Env) -> str | None:
    """This opener knows only http and https, and follows no redirect."""
    try:
        parts, opener = urlsplit(url), OpenerDirector()
        proxy = proxy_to(env, parts)
        opener.add_handler(ProxyHandler({parts.scheme: proxy[1]} if proxy else {}))
        secure = HTTPSHandler(context=users_authorities(env))
        for handler in (HTTPHandler(), secure, UnknownHandler()):
            opener.add_handler(handler)
        request = Request(url, body, {"Content-Type": "application/json"})
        with contextlib.closing(opener.open(request, timeout=_SECONDS)) as reply:
            return None if 200 <= reply.status < 300 else f"the webhook answered {reply.status}"
    except (OSError, ValueError, HTTPException) as error:
        return f"the webhook could not be reached: {error}"
