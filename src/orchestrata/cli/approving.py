"""Showing an approval, and asking for one on a terminal."""

import click

from orchestrata.cli.output import note, say
from orchestrata.client import Client, DaemonLost
from orchestrata.domain.authority import DenyApproval, ListApprovals, OneApproval
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Approval
from orchestrata.domain.text import visible


def prompt_for_approval(client: Client, task_id: str) -> bool:
    """Ask about the oldest approval that the task or a child of it waits for.

    False if the user leaves it for later, or there is none. Call it with no live view showing.
    """
    pending = client.call("approval.list", ListApprovals(task_id, pending=True), list[Approval])
    if not pending:
        return False
    show_approval(approval := pending[-1], err=True)
    choices = click.Choice(["y", "n", "l", "yes", "no", "later"], case_sensitive=False)
    question = "Approve it? [y]es, [n]o or [l]ater"
    answer = click.prompt(question, type=choices, show_choices=False, err=True)
    try:
        if answer.startswith("y"):
            client.call("approval.approve", OneApproval(approval.id), Approval)
        elif answer.startswith("n"):
            client.call("approval.deny", DenyApproval(approval.id), Approval)
    except DaemonLost:
        raise
    except OrchestrataError as error:
        note(str(error), "red")
    return not answer.startswith("l")


def show_approval(approval: Approval, *, err: bool = False) -> None:
    """All of the command, with a bar before each line, so that none can pass for our own."""
    wants = " and a code" if approval.second_factor else ""
    status = f"needs approval{wants}" if approval.status == "pending" else approval.status
    lines = [f"{approval.id}  {status}  {approval.action}, for {approval.task_id}"]
    lines += [f"  | {visible(line)}" for line in approval.detail.split("\n") if approval.detail]
    rows = [("commit", approval.commit), *(("reason", reason) for reason in approval.reasons)]
    rows += [("by", approval.by), ("note", approval.note)]
    lines += [f"  {label:<8}{visible(value)}" for label, value in rows if value]
    say("\n".join(lines), err=err)
