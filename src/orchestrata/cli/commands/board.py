from typing import get_args

import click

from orchestrata.cli import common, completing
from orchestrata.cli.board import show_board, show_card
from orchestrata.cli.commands.approve import report_landing
from orchestrata.cli.output import note, say_json
from orchestrata.cli.progress import working
from orchestrata.domain import team_requests as rq
from orchestrata.domain.records import Task
from orchestrata.domain.requests import Intent, OneTask, Params
from orchestrata.domain.teams import COLUMNS, CardRole, Column

_message_option = click.option("--message", "-m", default="", help="To keep with your approval.")


@click.group()
def board() -> None:
    """Keep cards, from an idea to landed work. None of this starts an agent."""


@board.command()
@click.argument("title")
@click.option("--description", metavar="TEXT", default="", help="More about it; - for stdin.")
@common.check_option
@common.allow_option
@common.accept_option
@common.label_option
@common.json_option
def create(
    title: str,
    description: str,
    checks: tuple[str, ...],
    allow: tuple[str, ...],
    accept: tuple[str, ...],
    label: tuple[str, ...],
    as_json: bool,
) -> None:
    """Add a card to `ideas`."""
    text = f"{common.text_of(title)}\n\n{common.text_of(description)}"
    _call("board.create", Intent(text, None, checks or None, allow, accept, label), as_json)


@board.command("list")
@common.json_option
def list_cards(as_json: bool) -> None:
    """Draw the project's board."""
    cards = common.connect().call("board.list", Params(), list[Task])
    if as_json:
        say_json(cards)
    elif cards:
        show_board(cards)
    else:
        note("There are no cards here yet. Add one with `orchestrata board create`.")


@board.command()
@common.card_argument
@common.json_option
def show(card_id: str, as_json: bool) -> None:
    """Show a card, with its spec and its messages."""
    show_card(common.connect().call("board.get", OneTask(card_id), Task), as_json, in_full=True)


@board.command()
@common.card_argument
@click.argument("column", metavar="COLUMN", type=click.Choice(COLUMNS))
@common.json_option
def move(card_id: str, column: Column, as_json: bool) -> None:
    """Move a card among the columns before its approval, or back."""
    _call("board.move", rq.MoveCard(card_id, column), as_json)


@board.command()
@common.card_argument
@click.argument("agent", shell_complete=completing.agents)
@click.option("--role", type=click.Choice(get_args(CardRole)), required=True)
@click.option("--remove", is_flag=True, help="Take the assignment away.")
@common.json_option
def assign(card_id: str, agent: str, role: CardRole, remove: bool, as_json: bool) -> None:
    """Give an agent a role on a card."""
    _call("board.assign", rq.Assign(card_id, agent, role, remove), as_json)


@board.command()
@common.card_argument
@click.option("--spec", metavar="TEXT", required=True, help="The whole new spec; - for stdin.")
@common.json_option
def edit(card_id: str, spec: str, as_json: bool) -> None:
    """Write a card's spec. A change withdraws its approval."""
    _call("board.edit", rq.EditCard(card_id, common.text_of(spec)), as_json)


@board.command()
@common.card_argument
@click.argument("text")
@common.json_option
def comment(card_id: str, text: str, as_json: bool) -> None:
    """Add a message to a card, for people to read."""
    _call("board.comment", rq.Remark(card_id, common.text_of(text)), as_json)


@board.command("approve-spec")
@common.card_argument
@_message_option
@common.json_option
def approve_spec(card_id: str, message: str, as_json: bool) -> None:
    """Approve a card's spec, so that it can be built."""
    _call("board.approve_spec", rq.Remark(card_id, message), as_json)


@board.command("approve-review")
@common.card_argument
@_message_option
@click.option("--commit", metavar="ID", help="Refuse unless this is still the card's commit.")
@common.json_option
def approve_review(card_id: str, message: str, commit: str | None, as_json: bool) -> int:
    """Accept a card's build, and land it."""
    client = common.connect()
    with working("landing"):
        card = client.call("board.approve_review", rq.AcceptCard(card_id, message, commit), Task)
    return report_landing(card, as_json)


def _call(method: str, params: Params, as_json: bool) -> None:
    show_card(common.connect().call(method, params, Task), as_json)
