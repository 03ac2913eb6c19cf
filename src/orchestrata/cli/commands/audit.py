import click

from orchestrata.cli import common, exit_codes
from orchestrata.cli.output import note, say, say_json, say_table
from orchestrata.cli.progress import working
from orchestrata.domain.audit import AuditEntry, ListAudit, Verification
from orchestrata.domain.requests import Params
from orchestrata.domain.text import one_line

_HEADINGS = ("ENTRY", "TIME", "TASK", "WHO", "KIND", "ACTION", "OUTCOME", "WHAT")
_WIDTH = 80


@click.group()
def audit() -> None:
    """Read or verify the record of verdicts, permissions and approvals."""


@audit.command("list")
@common.task_argument
@common.entries_option
@common.json_option
def list_entries(task_id: str | None, limit: int, as_json: bool) -> None:
    """List the latest entries of one task, or of every project, the oldest first."""
    entries = common.connect().call("audit.list", ListAudit(task_id, limit), list[AuditEntry])
    if as_json:
        say_json(entries)
    elif entries:
        say_table([_HEADINGS, *map(_cells, entries)])
    else:
        note("There are no entries yet.")


@audit.command()
@common.json_option
def verify(as_json: bool) -> int:
    """Name the first entry that is altered or missing, and exit with 1 if there is one."""
    with working("verifying the audit chain"):
        result = common.connect().call("audit.verify", Params(), Verification)
    if as_json:
        say_json(result)
    elif result.intact:
        say(f"The audit chain is intact. Entries: {result.entries:,}.", "green")
    elif (result.first_bad, result.problem) == (1, "altered"):
        say("Entry 1 is altered, or audit.key is not the one that belongs to this ledger.", "red")
    else:
        say(f"Entry {result.first_bad} is {result.problem}. Those before it are sound.", "red")
    return exit_codes.SUCCESS if result.intact else exit_codes.FAILURE


def _cells(entry: AuditEntry) -> tuple[str, ...]:
    who = (entry.user or entry.agent) if entry.kind == "approval" else (entry.agent or entry.user)
    what = entry.detail or " ".join(entry.reasons) or (entry.commit or "")[:12]
    facts = (entry.task_id or "", who or "", entry.kind, entry.action, entry.outcome)
    return str(entry.seq), entry.ts, *facts, one_line(what, _WIDTH)
