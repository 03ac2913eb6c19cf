"""The demo itself: the real path, from intent to landing, in a temporary folder."""

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from orchestrata.cli import exit_codes
from orchestrata.cli.commands.review import show_review
from orchestrata.cli.demo import sample
from orchestrata.cli.demo.model import scripted_model
from orchestrata.cli.follow import narrate
from orchestrata.cli.output import note, say
from orchestrata.cli.render import show_task
from orchestrata.client import Client
from orchestrata.config.system import GIT, locate, which
from orchestrata.domain.records import Task
from orchestrata.domain.requests import Approve, Intent, OneTask, Review
from orchestrata.workspace.git import NO_USER_CONFIG, Git


def run_demo(as_json: bool) -> int:
    note("The model in this demo is scripted, so it needs no key and costs nothing.")
    note("The sandbox, the gateway, the checks, the gates and the commits are real.")
    with tempfile.TemporaryDirectory(prefix="orchestrata-demo-") as name, scripted_model() as url:
        folder = Path(name).resolve()
        # Our own Python comes first, so that the sample's `python3` is certain to exist.
        python = os.path.dirname(os.path.realpath(sys.executable))
        env = {
            **{name: os.environ[name] for name in ("HOME", "PYTHONPATH") if name in os.environ},
            **NO_USER_CONFIG,
            "PATH": f"{python}:{os.environ.get('PATH', '')}",
            "ORCHESTRATA_HOME": str(folder / "state"),
        }
        _set_up(folder, url, env)
        try:
            task = _play(lambda: Client.open(str(folder / "sample"), env), as_json)
        finally:
            if client := Client.running(env):
                client.stop()
    show_task(task, as_json)
    if task.status == "landed" and not as_json:
        # `scripts/demo` runs it from an environment that is not on the PATH.
        program = "orchestrata" if which("orchestrata", None) else os.path.abspath(sys.argv[0])
        command = f'{shlex.quote(program)} intent "..." --check "your test command"'
        say(f"\nNow in a repository of yours: {command}")
    return exit_codes.for_task(task)


def _set_up(folder: Path, url: str, env: dict[str, str]) -> None:
    configuration = {
        "agents": {
            "demo": {"kind": "command", "command": ["python3", "agent.py"], "provider": "scripted"}
        },
        "providers": {"scripted": {"api": "openai", "base_url": url}},
    }
    files = {f"sample/{name}": text for name, text in sample.FILES.items()}
    for name, text in (files | {"state/config.yaml": json.dumps(configuration)}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    identity = ("user.name=Orchestrata", "user.email=orchestrata@localhost")
    git = Git(locate(GIT, None), folder / "sample", env, identity)
    git("init", "--initial-branch=main")
    git("add", "--all")
    git("commit", "--message=Add the date parser")


def _play(connect: Callable[[], Client], as_json: bool) -> Task:
    client = connect()
    note(f'\n$ orchestrata intent "{sample.INTENT}" --check "{sample.CHECK}"', "cyan")
    task = client.call("task.create", Intent(sample.INTENT, checks=(sample.CHECK,)), Task)
    task = narrate(client, task, connect)
    if task.status != "resolved":
        return task
    if not as_json:
        note("\n$ orchestrata review", "cyan")
        show_review(client.call("task.review", OneTask(), Review))
    note("\n$ orchestrata approve", "cyan")
    return client.call("task.approve", Approve(commit=task.commit), Task)
