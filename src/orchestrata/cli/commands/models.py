import os
from collections.abc import Iterator
from typing import get_args

import click

from orchestrata.cli import common
from orchestrata.cli.commands.discover import discover
from orchestrata.cli.output import note, say_json, say_table
from orchestrata.domain.model_requests import Assign, RoleView
from orchestrata.domain.requests import Params
from orchestrata.domain.usage import Strategy

_HEADINGS = ("ROLE", "STRATEGY", "SET IN", "AGENTS", "MODELS", "API", "")
# Roles that Orchestrata uses itself, with no agent.
_OUR_OWN = ("router", "summariser")


@click.group()
def models() -> None:
    """Show or choose the models that serve each role."""


models.add_command(discover)


@models.command("list")
@common.json_option
def list_roles(as_json: bool) -> None:
    """List each role with its main model, and then its backups."""
    roles = common.connect().call("models.list", Params(), list[RoleView])
    if as_json:
        say_json(roles)
        return
    say_table([_HEADINGS, *(row for role in roles for row in _rows(role))])
    if not all(role.models for role in roles):
        note("\nGive a role models with `orchestrata models assign ROLE PROVIDER/MODEL`.")


@models.command()
@click.argument("role")
@click.argument("names", metavar="[MODEL]...", nargs=-1)
@click.option(
    "--strategy",
    metavar="NAME",
    type=click.Choice(get_args(Strategy)),
    help=f"How a run picks its model: {', '.join(get_args(Strategy))}.",
)
@click.option(
    "--free-only/--no-free-only", default=None, help="Never call a paid or unpriced model."
)
@click.option("--clear", is_flag=True, help="Forget what this command has assigned to the role.")
@common.json_option
def assign(
    role: str,
    names: tuple[str, ...],
    strategy: Strategy | None,
    free_only: bool | None,
    clear: bool,
    as_json: bool,
) -> None:
    """Give a role its main model, and then any backups.

    Each MODEL is written PROVIDER/NAME, such as anthropic/claude-sonnet-4-5. The assignment holds
    in every project that does not set the role itself.
    """
    request = Assign(role, names, strategy, free_only, clear)
    assigned = common.connect().call("models.assign", request, RoleView)
    if as_json:
        say_json(assigned)
    else:
        say_table([_HEADINGS, *_rows(assigned)])
    if assigned.file and assigned.file.endswith("orchestrata.yaml"):
        note(f"In this project, {assigned.file} sets the role and comes first.")
    if not (clear or assigned.agents or role in _OUR_OWN):
        note(
            f"No agent has the role `{role}`, so only FreeAuto uses it, and tasks keep their"
            f" models. To change that, set `agents.NAME.role: {role}` in your config.yaml."
        )


@models.command()
@common.json_option
def reset(as_json: bool) -> None:
    """Try every exhausted or failing provider again now.

    Use it after adding credit or raising a limit. Tasks that wait for a quota go on at once.
    """
    lifted = common.connect().call("models.reset", Params(), list[str])
    if as_json:
        say_json(lifted)
    else:
        note("\n".join(f"Forgotten: {each}" for each in lifted) or "No provider was held back.")


def _rows(role: RoleView) -> Iterator[tuple[str, ...]]:
    strategy = role.strategy + ", free only" * role.free_only
    lead = (
        role.role,
        strategy,
        os.path.basename(role.file or "default"),
        ", ".join(role.agents) or "-",
    )
    if not role.models:
        yield *lead, "none", "", role.problem or ""
    for model in role.models:
        yield *lead, model.model, model.api, model.problem or "free" * model.free
        lead = ("", "", "", "")
