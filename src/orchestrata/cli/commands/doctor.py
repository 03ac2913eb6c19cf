import click

from orchestrata.cli import common, exit_codes
from orchestrata.cli.output import say, say_json

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


@click.command()
@click.option(
    "--fix", is_flag=True, help="Install the missing system packages, with sudo if need be."
)
@common.json_option
def doctor(fix: bool, as_json: bool) -> int:
    """Check that this machine can run tasks, and say how to mend it."""
    from orchestrata.cli import diagnosis

    if fix:
        diagnosis.install_missing()
    findings = diagnosis.examine()
    if as_json:
        say_json(findings)
    else:
        for each in findings:
            say(f"{each.status:<8}{each.subject:<15}{each.detail}", _COLOURS[each.status])
    broken = any(each.status == "problem" for each in findings)
    return exit_codes.FAILURE if broken else exit_codes.SUCCESS
