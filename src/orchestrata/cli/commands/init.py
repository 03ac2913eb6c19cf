import click

from orchestrata.cli import common
from orchestrata.cli.output import say, say_json, say_table
from orchestrata.domain.requests import Initialised, Params


@click.command()
@common.json_option
def init(as_json: bool) -> None:
    """Find your harnesses, and write orchestrata.yaml with the project's checks.

    A file that exists is left as it is.
    """
    result = common.connect().call("project.init", Params(), Initialised)
    if as_json:
        say_json(result)
        return
    say(f"Wrote {result.file}." if result.written else f"{result.file} exists, and is unchanged.")
    no_check = "none found: name one in the file, or every change will wait for your review"
    say_table(
        [
            *(("  harness", f"{kind} at {path}") for kind, path in result.harnesses.items()),
            ("  agent", result.agent or f"none yet. {result.problem}"),
            *(("  check", check) for check in result.checks or [no_check]),
        ]
    )
    say('\nNext: orchestrata intent "what you want done"')
