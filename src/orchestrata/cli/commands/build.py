import click

from orchestrata.cli import common
from orchestrata.cli.follow import see_through
from orchestrata.domain.records import Task
from orchestrata.domain.team_requests import StartCard


@click.group()
def build() -> None:
    """Have a card's coders build it, and its reviewers read it."""


@build.command()
@common.card_argument
@common.check_option
@common.limit_options
@common.detach_option
@common.json_option
def start(
    card_id: str, checks: tuple[str, ...], detach: bool, as_json: bool, **limits: str | None
) -> int:
    """Build an approved card, and leave it in `human_review`."""
    client = common.connect()
    request = StartCard(card_id, checks or None, common.given(limits))
    card = client.call("build.start", request, Task)
    return see_through(client, card, as_json=as_json, detach=detach, is_new=True)
