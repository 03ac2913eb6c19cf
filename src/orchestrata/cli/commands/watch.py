import click
import msgspec

from orchestrata.cli import common, exit_codes
from orchestrata.cli.follow import stream
from orchestrata.cli.narration import line_for
from orchestrata.cli.output import say, say_json
from orchestrata.cli.render import show_task
from orchestrata.domain.events import decode_event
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
@click.option("--json", "as_json", is_flag=True, help="Print each event as one line of JSON.")
def watch(task_id: str | None, no_follow: bool, start: int, as_json: bool) -> int:
    """Follow the event stream.

    For one task, it ends when the task settles, with that task's exit code. With no TASK, it
    follows what is running in this checkout, or else replays the latest task; with --no-follow
    it prints all of this checkout's events.
    """
    request = Watch(task_id, start, follow=not no_follow)
    task = stream(common.connect(), request, say_json if as_json else _tell)
    if task is None or no_follow:
        return exit_codes.SUCCESS
    if not as_json:
        say()
        show_task(task)
    return exit_codes.for_task(task)


def _tell(raw: msgspec.Raw) -> None:
    event = decode_event(raw)
    if line := line_for(event):
        say(f"{event.seq:>6}  {event.task_id}  {line}")
