import click

from orchestrata.cli import common
from orchestrata.cli.output import note, say, say_json, say_table
from orchestrata.cli.progress import working
from orchestrata.config.units import format_size
from orchestrata.domain.storage import Collect, Collected
from orchestrata.domain.text import counted


@click.command()
@click.option("--dry-run", "-n", is_flag=True, help="List what would go, and remove nothing.")
@click.option("--older-than", metavar="TIME", help="Such as 7d; `storage.keep` by default.")
@common.json_option
def gc(dry_run: bool, older_than: str | None, as_json: bool) -> None:
    """Remove old transcripts, refs, workspaces and caches.

    The daemon does this by itself. Work that is neither landed nor rejected is never removed.
    """
    with working("looking for what is old" if dry_run else "removing what is old"):
        result = common.connect().call("storage.gc", Collect(dry_run, older_than), Collected)
    for problem in result.problems:
        note(problem, "yellow")
    if as_json:
        say_json(result)
        return
    if dry_run and result.removed:
        say_table([(e.kind, e.name, format_size(e.size) if e.size else "") for e in result.removed])
    kinds = [each.kind for each in result.removed]
    counts = ", ".join(counted(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))
    size = format_size(sum(each.size for each in result.removed))
    done = f"{'Would remove' if dry_run else 'Removed'} {counts}: {size}."
    say(done if kinds else "Nothing is old enough to remove.")
    if result.open_tasks:
        note(f"Kept the work of {counted(result.open_tasks, 'open task')}.")
