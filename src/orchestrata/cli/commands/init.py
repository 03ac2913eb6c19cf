import click
from msgspec.structs import asdict

from orchestrata.cli import common
from orchestrata.cli.output import say, say_json, say_table
from orchestrata.domain.project import Initialised
from orchestrata.domain.requests import Params


@click.command()
@common.no_checks_option
@common.json_option
def init(no_checks: bool, as_json: bool) -> None:
    """Find your harnesses and checks, and write orchestrata.yaml.

    A file that exists is left as it is. The checks are then tried in the sandbox.
    """
    from orchestrata.cli.doctor import findings, project

    result = common.connect().call("project.init", Params(), Initialised)
    if not as_json:
        _show(result)
    tried = project.try_checks() if result.checks and not no_checks else []
    if as_json:
        say_json({**asdict(result), "findings": tried})
        return
    findings.show(tried)
    say('\nNext: orchestrata intent "what you want done"')


def _show(result: Initialised) -> None:
    say(f"Wrote {result.file}." if result.written else f"{result.file} exists, and is unchanged.")
    no_check = "none found: name one in the file, or every change will wait for your review"
    say_table(
        [
            *(("  harness", f"{kind} at {path}") for kind, path in result.harnesses.items()),
            ("  agent", result.agent or f"none yet. {result.problem}"),
            *(("  setup", command) for command in result.setup),
            *(("  check", check) for check in result.checks or [no_check]),
        ]
    )
