import click

from orchestrata.cli import common
from orchestrata.cli.follow import see_through
from orchestrata.domain.records import Task
from orchestrata.domain.team_requests import StartCard


@click.group()
def council() -> None:
    """Have a card's agents agree on its spec."""


@council.command()
@common.card_argument
@common.limit_options
@common.detach_option
@common.json_option
def start(card_id: str, detach: bool, as_json: bool, **limits: str | None) -> int:
    """Run the card's agents, read-only, in moderated rounds.

    Their consensus becomes its spec, and the card moves to `spec_review`.
    """
    client = common.connect()
    request = StartCard(card_id, None, common.given(limits))
    card = client.call("council.start", request, Task)
    return see_through(client, card, as_json=as_json, detach=detach, is_new=True)
