import click

from orchestrata.cli import common, exit_codes
from orchestrata.cli.output import say_json


@click.command()
@click.option(
    "--fix", is_flag=True, help="Install the missing system packages, with sudo if need be."
)
@common.no_checks_option
@common.json_option
def doctor(fix: bool, no_checks: bool, as_json: bool) -> int:
    """Check that this machine can run tasks, and say how to mend it.

    It tests the sandbox, and starts each harness in it. In a project it also runs the checks there.
    It reports a collector, Redis or graph server that the daemon cannot keep up to date.
    """
    from orchestrata.cli.doctor import feeds, findings, machine, project

    if fix:
        machine.install_missing()
    found, checkout = machine.examine()
    can_confine = any((each.subject, each.status) == ("sandbox", "ok") for each in found)
    found += project.examine(checkout, can_confine=can_confine)
    found += feeds.examine()
    broken = any(each.status == "problem" for each in found)
    if not as_json:
        findings.show(found)
    checks = project.try_checks() if checkout and not broken and not no_checks else []
    if as_json:
        say_json([*found, *checks])
    else:
        findings.show(checks)
    return exit_codes.FAILURE if broken else exit_codes.SUCCESS
