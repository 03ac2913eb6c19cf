import os
import shlex
import textwrap
from datetime import datetime

import click

from orchestrata.cli import common, completing
from orchestrata.cli.output import note, say, say_json
from orchestrata.cli.progress import working
from orchestrata.domain.graph import Change, History, Why
from orchestrata.domain.text import counted, encodable, one_line, visible

_LINE_CHARS = 400
_PATHS = 8


@click.command()
@click.argument("path", shell_complete=completing.files)
@click.option(
    "--limit", metavar="N", type=click.IntRange(1, 1000), default=10, help="10 by default."
)
@common.json_option
def why(path: str, limit: int, as_json: bool) -> None:
    """Tell which tasks changed a file or a folder.

    It says why each did, and with what verdict.
    """
    client = common.connect()
    request = Why(encodable(os.path.expanduser(path)), limit, os.getcwd())
    with working("reading the history"):
        history = client.call("why.show", request, History)
    if as_json:
        say_json(history)
        return
    name = visible(history.path)
    if not history.total:
        note(f"No task has changed {name}.")
        for each in history.similar:
            note(f"Did you mean {shlex.quote(visible(each))}?")
        return
    say(f"{counted(history.total, 'task')} changed {name}.")
    for change in history.changes:
        _show(change, history.path)
    if history.total > limit:
        note(f"\nThese are the latest {limit}; --limit shows more.")


def _show(change: Change, path: str) -> None:
    day = datetime.fromisoformat(change.changed).astimezone().strftime("%Y-%m-%d %H:%M")
    whole, colour = change.part_of, "green" if change.landed else "yellow"
    say(f"\n{change.task}  {day}  {_status_of(change)}  {change.title}", colour)
    more = change.path_count - _PATHS
    files = ", ".join(map(visible, change.paths[:_PATHS])) + f" and {more:,} more" * (more > 0)
    checks = change.checks.items()
    rows = [
        ("asked", change.text),
        *(("then", each) for each in change.responses),
        ("part of", whole and f"{whole.task} ({whole.status.replace('_', ' ')}): {whole.title}"),
        ("issue", change.issue),
        ("agent", f"{change.agent}: {change.summary}" if change.summary else change.agent),
        ("verdict", f"{change.verdict or 'none'}, {'' if change.verified else 'un'}verified"),
        *(("reason", each) for each in change.reasons),
        *(("check", f"{command}: {'passed' if ok else 'failed'}") for command, ok in checks),
        ("changed", files if change.paths != (path,) else None),
        ("commit", change.commit and change.commit[:12]),
        ("pull", change.pull_request),
    ]
    for label, value in rows:
        if value:
            lines = textwrap.wrap(one_line(value, _LINE_CHARS), 88, break_long_words=False)
            say(f"  {label:<10}" + f"\n{'':12}".join(lines))


def _status_of(change: Change) -> str:
    if change.status == "landed" and not change.landed:
        return "landed only in its parent"
    return change.status.replace("_", " ")
