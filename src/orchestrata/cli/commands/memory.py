import click

from orchestrata.cli import common
from orchestrata.cli.output import note, say, say_json, say_table
from orchestrata.domain.memory import Entry, ListEntries, OneEntry, Put, Search
from orchestrata.domain.requests import Params
from orchestrata.domain.text import one_line

_scope_option = click.option("--scope", metavar="SCOPE", help="A task's id, or `user`.")


@click.group()
def memory() -> None:
    """Search and edit what the project's agents remember."""


@memory.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True)
@click.option("--limit", metavar="N", type=click.IntRange(1, 50), default=10, help="10 by default.")
@common.json_option
def search(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Find entries by their words, the best match first."""
    request = Search(" ".join(words), limit)
    _show_all(common.connect().call("memory.search", request, list[Entry]), as_json)


@memory.command("list")
@common.entries_option
@common.json_option
def list_entries(limit: int, as_json: bool) -> None:
    """List the entries, the newest first."""
    entries = common.connect().call("memory.list", ListEntries(limit + 1), list[Entry])
    if len(entries) > limit:
        note(f"These are the newest {limit}; --limit shows more.")
    _show_all(entries[:limit], as_json)


@memory.command()
@click.argument("key")
@_scope_option
@common.json_option
def get(key: str, scope: str | None, as_json: bool) -> None:
    """Print the newest entry with this key."""
    entry = common.connect().call("memory.get", OneEntry(key, scope), Entry)
    if as_json:
        say_json(entry)
    else:
        note(f"By {entry.author} in {entry.scope}, at {entry.updated}; {', '.join(entry.tags)}")
        say(entry.value)


@memory.command()
@click.argument("key")
@click.argument("value")
@click.option("--tag", "tags", multiple=True, help="In place of the project's name. Repeatable.")
@common.json_option
def put(key: str, value: str, tags: tuple[str, ...], as_json: bool) -> None:
    """Store an entry for agents to find.

    A run sees it if its task has one of the tags as a label. With - for VALUE, it is read from
    stdin.
    """
    entry = common.connect().call("memory.put", Put(key, common.text_of(value), tags), Entry)
    _done(entry, f"Stored {entry.key}, for tasks tagged {', '.join(entry.tags)}.", as_json)


@memory.command()
@click.argument("key")
@_scope_option
@common.json_option
def delete(key: str, scope: str | None, as_json: bool) -> None:
    """Delete one entry."""
    entry = common.connect().call("memory.delete", OneEntry(key, scope), Entry)
    _done(entry, f"Deleted {entry.key} from {entry.scope}.", as_json)


@memory.command()
@common.json_option
def clear(as_json: bool) -> None:
    """Delete all of the project's entries."""
    count = common.connect().call("memory.clear", Params(), int)
    _done({"deleted": count}, f"Entries deleted: {count:,}.", as_json)


def _done(result: object, words: str, as_json: bool) -> None:
    if as_json:
        say_json(result)
    else:
        say(words)


def _show_all(entries: list[Entry], as_json: bool) -> None:
    if as_json:
        say_json(entries)
    elif entries:
        rows = [
            (
                one_line(e.key, 40),
                e.scope,
                e.author,
                one_line(",".join(e.tags), 30),
                one_line(e.value, 80),
            )
            for e in entries
        ]
        say_table([("KEY", "SCOPE", "AUTHOR", "TAGS", "VALUE"), *rows])
    else:
        note("No entries.")
