import click
import msgspec

from orchestrata.cli import common, exit_codes
from orchestrata.cli.follow import stream
from orchestrata.cli.narration import line_for
from orchestrata.cli.output import say, say_json
from orchestrata.cli.render import show_facts, show_task
from orchestrata.domain.events import decode_if_known
from orchestrata.domain.extras import needing
from orchestrata.domain.records import Task
from orchestrata.domain.requests import Watch


@click.command()
@common.task_argument
@click.option("--no-follow", is_flag=True, help="Print what has happened so far, and exit with 0.")
@click.option(
    "--from",
    "start",
    metavar="SEQ",
    type=click.IntRange(0, 2**62),
    default=0,
    help="Start at the event with this sequence number.",
)
@click.option("--redis", is_flag=True, help="Read the stream from `redis.url`, on any machine.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as one line of JSON.")
def watch(task_id: str | None, no_follow: bool, start: int, redis: bool, as_json: bool) -> int:
    """Follow the event stream.

    For one task, it ends when the task settles, with that task's exit code. With no TASK, it
    follows what is running in this checkout, or else replays the latest task; with --no-follow
    it prints all of this checkout's events.

    With --redis, it needs no daemon and no checkout, and with no TASK follows every project
    until you stop it.
    """
    request = Watch(task_id, start, follow=not no_follow)
    on_event = say_json if as_json else _tell
    task: Task | None = (
        needing("fleet", "orchestrata.cli.redis_watch").stream(request, on_event)
        if redis
        else stream(common.connect(), request, on_event)
    )
    if task is None or no_follow:
        return exit_codes.SUCCESS
    if not as_json:
        say()
        (show_facts if redis else show_task)(task)
    return exit_codes.for_task(task)


def _tell(raw: msgspec.Raw) -> None:
    if (event := decode_if_known(raw)) and (line := line_for(event)):
        say(f"{event.seq:>6}  {event.task_id:<10}  {line}")
