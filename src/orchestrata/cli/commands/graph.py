import json

import click

from orchestrata.cli import common
from orchestrata.cli.output import note, say, say_json, say_table
from orchestrata.cli.progress import working
from orchestrata.domain.errors import UsageError
from orchestrata.domain.graph import Query, Rebuilt, Table
from orchestrata.domain.requests import Params
from orchestrata.domain.text import counted, encodable, one_line

_CELL_CHARS = 200


@click.group()
def graph() -> None:
    """Query the knowledge graph of tasks, files, runs and verdicts."""


@graph.command()
@click.argument("cypher")
@click.option(
    "--param",
    "parameters",
    metavar="NAME=TEXT",
    multiple=True,
    help="A value for $NAME; NAME:=JSON gives a number or a list. Repeatable.",
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 3600, min_open=True),
    default=30,
    help="Stop the query after this long; 30 by default.",
)
@common.json_option
def query(cypher: str, parameters: tuple[str, ...], timeout: float, as_json: bool) -> None:
    """Bring the graph up to date, and run a query that reads it.

    With - for CYPHER, it is read from stdin.
    """
    request = Query(encodable(common.text_of(cypher)), dict(map(_parameter, parameters)), timeout)
    with working("updating and querying the graph"):
        table = common.connect().call("graph.query", request, Table)
    if as_json:
        say_json([dict(zip(table.columns, row, strict=True)) for row in table.rows])
    elif table.rows:
        say_table([list(map(_cell, row)) for row in (table.columns, *table.rows)])
    else:
        note("No rows.")


@graph.command()
@common.json_option
def rebuild(as_json: bool) -> None:
    """Make the graph again from the ledger."""
    with working("rebuilding the graph"):
        rebuilt = common.connect().call("graph.rebuild", Params(), Rebuilt)
    if as_json:
        say_json(rebuilt)
    else:
        say(f"The graph ({rebuilt.store}) was rebuilt from {counted(rebuilt.tasks, 'task')}.")


def _parameter(given: str) -> tuple[str, object]:
    name, equals, value = encodable(given).partition("=")
    if not equals:
        raise UsageError(f"--param {one_line(given, 40)} has no value.", "Write NAME=TEXT.")
    name = name.removeprefix("$")
    try:
        return (name[:-1], json.loads(value)) if name.endswith(":") else (name, value)
    except ValueError as error:
        raise UsageError(f"--param {name}= is not JSON: {error}.") from error


def _cell(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return one_line(text, _CELL_CHARS)
