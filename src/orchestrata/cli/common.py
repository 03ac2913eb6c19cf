"""What many commands share: their connection, and their options."""

import os
import sys
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

import click

from orchestrata.cli import completing
from orchestrata.cli.output import can_prompt, note, without_live_line
from orchestrata.client import Client
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.places import UMASK_VARIABLE
from orchestrata.domain.requests import MAX_REQUEST_BYTES, Params
from orchestrata.domain.text import decoded, encodable, some

F = TypeVar("F", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
task_argument = click.argument(
    "task_id", metavar="[TASK]", required=False, shell_complete=completing.tasks
)
card_argument = click.argument("card_id", metavar="CARD", shell_complete=completing.cards)
everywhere_option = click.option(
    "--all", "everywhere", is_flag=True, help="Every project's, not only this one's."
)
detach_option = click.option("--detach", is_flag=True, help="Return at once; the task goes on.")
no_checks_option = click.option(
    "--no-checks", is_flag=True, help="Do not try the project's checks in the sandbox."
)
limit_option = click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(1, 10**9),
    default=100,
    help="Go back this many tasks; 100 by default.",
)
entries_option = click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(1, 100_000),
    default=100,
    help="Show the latest N; 100 by default.",
)
check_option = click.option(
    "--check",
    "checks",
    metavar="CMD",
    multiple=True,
    help="A shell command that must pass, in place of the configured checks. Repeatable.",
)
allow_option = click.option(
    "--allow",
    metavar="GLOB",
    multiple=True,
    # Other patterns start at the repository's root.
    callback=lambda _context, _option, patterns: tuple(
        os.path.abspath(each) if each.split("/")[0] in (".", "..") else each for each in patterns
    ),
    help="A path it may change. Repeatable.",
)

accept_option = click.option(
    "--accept", metavar="CRITERION", multiple=True, help="What must be so. Repeatable."
)
label_option = click.option(
    "--label", metavar="LABEL", multiple=True, help="A label for rules and memory. Repeatable."
)
dirty_option = click.option(
    "--dirty/--no-dirty", default=None, help="Start from your uncommitted work, or not."
)

_LIMITS = (
    ("--concurrency", "concurrency", "N", "How many of its agents may work at once."),
    ("--max-usd", "usd", "N", "Stop once the task has cost this much."),
    ("--max-tokens", "tokens", "N", "Stop once the task has used this many tokens."),
    ("--timeout", "timeout", "TIME", "The longest one run or check may take, such as 45m."),
    ("--attempts", "attempts", "N", "How many runs the agent gets to pass the gate."),
)


def limit_options(command: F) -> F:
    for flag, name, metavar, text in _LIMITS:
        command = click.option(flag, name, metavar=metavar, help=text)(command)
    return command


def given(limits: dict[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in limits.items() if value is not None}


def current_folder() -> str:
    try:
        cwd = os.getcwd()
    except FileNotFoundError as error:
        raise UsageError("The current folder no longer exists.", "Change to another.") from error
    if encodable(cwd) != cwd:
        raise UsageError(f"The path {cwd} is not UTF-8.", "Rename the folder.")
    return cwd


def connect() -> Client:
    os.umask(umask := os.umask(0o077))
    client = Client.open(current_folder(), {**os.environ, UMASK_VARIABLE: f"{umask:o}"})
    client.ask_code = _ask_code
    return client


def _ask_code(why: str) -> str:
    if code := os.environ.get("ORCHESTRATA_TOTP"):
        return code
    if not can_prompt():
        raise OrchestrataError(why, "Run it on a terminal, or with ORCHESTRATA_TOTP=CODE.")
    with without_live_line():
        note(why)
        return str(click.prompt("Code", err=True))


def text_of(argument: str) -> str:
    if argument != "-":
        return argument
    return text_in(sys.stdin.buffer)


def text_in(file: BinaryIO) -> str:
    name = "stdin" if file is sys.stdin.buffer else file.name
    if len(data := file.read(MAX_REQUEST_BYTES + 1)) > MAX_REQUEST_BYTES:
        raise UsageError(
            f"The text in {name} is larger than {MAX_REQUEST_BYTES // 2**20} MiB.",
            "Shorten it, or commit it as a file and refer to that.",
        )
    try:
        return decoded(data)
    except UnicodeDecodeError as error:
        raise UsageError(f"The text in {name} is not UTF-8.", "Save it as UTF-8.") from error


def from_uncommitted(client: Client, dirty: bool | None, text: str) -> bool:
    """Unless a flag has said, a terminal asks."""
    if dirty is not None or not (can_prompt() and text.strip()):
        return bool(dirty)
    if paths := client.call("session.uncommitted", Params(), list[str]):
        note(f"You have uncommitted work: {some(paths)}.")
    return bool(paths) and click.confirm("Should the agent start from it?", err=True)
