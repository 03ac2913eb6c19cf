import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrata.cli import common, completing
from orchestrata.cli.output import say, say_json, say_table

if TYPE_CHECKING:
    from orchestrata.trackers.workflow.check import Report


@click.group()
def workflow() -> None:
    """Check a WORKFLOW.md, which turns a tracker's issues into tasks."""


@workflow.command()
@click.argument("file", default="WORKFLOW.md", shell_complete=completing.files)
@common.json_option
def check(file: str, as_json: bool) -> None:
    """Validate a workflow file, and say what it needs and how it will run here.

    It uses no network, runs nothing and trusts nothing. FILE is ./WORKFLOW.md by default.
    """
    from orchestrata.trackers.workflow import check as checking

    report = checking.check(Path(file), os.environ)
    if as_json:
        say_json(report)
    else:
        _show(report)


def _show(report: "Report") -> None:
    say(f"{report.file} is valid.", "green")
    say(f"Tracker: {report.tracker}, with issues in {', '.join(report.active_states)}")
    agents = [f"{name} ({model})" if model else name for name, model in report.agents.items()]
    default = f"; by default, {report.default_agent}" if len(agents) > 1 else ""
    say(f"Agents: {', '.join(agents) or report.default_agent or 'as for any task'}{default}")
    for title, lines in (("What is different here", report.differences), ("Notes", report.notes)):
        if lines:
            say(f"\n{title}:\n" + "\n".join(f"  - {line}" for line in lines))
    for title, needs, unmet in (
        ("Hosts", report.hosts, "not in `egress_allowlist`"),
        ("Tools", report.tools, "not on PATH"),
    ):
        if needs:
            say(f"\n{title} that it seems to need:")
            say_table(
                [(f"  {n.name}", ", ".join(n.used_by), "" if n.met else unmet) for n in needs]
            )
