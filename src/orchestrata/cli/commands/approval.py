import click

from orchestrata.cli import common
from orchestrata.cli.approving import show_approval
from orchestrata.cli.output import can_prompt, note, say, say_json, say_table
from orchestrata.domain.authority import DenyApproval, ListApprovals, OneApproval
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Approval
from orchestrata.domain.text import visible

_WIDTH = 80
_argument = click.argument("approval_id", metavar="APPROVAL")


@click.group()
def approval() -> None:
    """Answer an agent that a policy has made ask first."""


@approval.command("list")
@common.task_argument
@click.option("--pending", is_flag=True, help="Only those that wait for an answer.")
@common.everywhere_option
@common.entries_option
@common.json_option
def list_approvals(
    task_id: str | None, pending: bool, everywhere: bool, limit: int, as_json: bool
) -> None:
    """List approvals of tools, commands and landings, the newest first."""
    request = ListApprovals(task_id, pending, everywhere, limit)
    found = common.connect().call("approval.list", request, list[Approval])
    if as_json:
        say_json(found)
    elif found:
        rows = [(each.id, each.task_id, each.status, each.action, _what(each)) for each in found]
        say_table([("APPROVAL", "TASK", "STATUS", "ACTION", "WHAT"), *rows])
    else:
        note("No approval is pending." if pending else "There are no approvals here yet.")


@approval.command()
@_argument
@common.json_option
def show(approval_id: str, as_json: bool) -> None:
    """Show the whole command or arguments, and why a person is needed."""
    found = common.connect().call("approval.get", OneApproval(approval_id), Approval)
    (say_json if as_json else show_approval)(found)


@approval.command()
@_argument
@click.option("--yes", is_flag=True, help="On a terminal, do not show it and ask first.")
@common.json_option
def approve(approval_id: str, yes: bool, as_json: bool) -> None:
    """Let this one call go ahead, if the policy then still allows it."""
    client, request = common.connect(), OneApproval(approval_id)
    asked = client.call("approval.get", request, Approval)
    asks = can_prompt() and not yes and asked.status == "pending"
    if asks:
        show_approval(asked, err=True)
        if not click.confirm("Approve it?", err=True):
            raise OrchestrataError("It is still pending.")
    _done(client.call("approval.approve", OneApproval(asked.id), Approval), as_json, shown=asks)


@approval.command()
@_argument
@click.option("--reason", metavar="TEXT", default="", help="What the agent is told.")
@common.json_option
def deny(approval_id: str, reason: str, as_json: bool) -> None:
    """Refuse this one call. The agent is told, and goes on."""
    _done(
        common.connect().call("approval.deny", DenyApproval(approval_id, reason), Approval), as_json
    )


def _done(resolved: Approval, as_json: bool, *, shown: bool = False) -> None:
    if as_json:
        say_json(resolved)
        return
    if shown:
        say("Approved.")
    else:
        show_approval(resolved)
    say(f"\nNext: orchestrata watch {resolved.task_id}")


def _what(each: Approval) -> str:
    text = visible(each.detail) or (each.commit or "")[:12]
    if len(text) <= _WIDTH:
        return text
    return f"{len(each.detail):,} characters: see `orchestrata approval show {each.id}`"
