import textwrap

import click

from orchestrata.cli import common, completing, exit_codes
from orchestrata.cli.output import note, say, say_json
from orchestrata.domain.policy import Explain, Explanation, PolicyFile
from orchestrata.domain.requests import Params

_LAYERS = {"tool": 1, "delegation": 2, "user": 3}
_DECISIONS = {
    "allowed": ("Allowed.", "green"),
    "needs_approval": ("It needs a person's approval.", "yellow"),
    "needs_second_factor": ("It needs a person, with a code from their second factor.", "yellow"),
    "denied": ("Denied.", "red"),
}


@click.group()
def policy() -> None:
    """Check your policies and rules, or ask what they decide."""


@policy.command()
@common.json_option
def check(as_json: bool) -> int:
    """Validate your own and the project's files. It runs none of them."""
    files = common.connect().call("policy.check", Params(), list[PolicyFile])
    if as_json:
        say_json(files)
    elif not files:
        note("There are no policy files. The project's go in .orchestrata/policy/.")
    for each in () if as_json else files:
        say(f"problem  {each.problem}" if each.problem else f"ok       {each.file}")
        for line in each.untrusted:
            say(f"         The permit on line {line} waits for `orchestrata trust`.")
        for name in each.unknown_agents:
            say(f"         No agent here is named `{name}`. Check its spelling.")
    return exit_codes.USAGE if any(each.problem for each in files) else exit_codes.SUCCESS


@policy.command()
@click.argument("action")
@click.argument("detail", metavar="[COMMAND]", default="")
@click.option(
    "--agent",
    "agents",
    shell_complete=completing.agents,
    metavar="NAME",
    multiple=True,
    help="Who acts; the default agent if left out. Repeat it for a chain of delegation.",
)
@click.option("--to", "target", metavar="AGENT", help="For `delegate`: who would do the work.")
@common.json_option
def explain(
    action: str, detail: str, agents: tuple[str, ...], target: str | None, as_json: bool
) -> None:
    """Say which policy decides an action, layer by layer, and why.

    ACTION is a tool such as shell or memory_upsert, or a command of yours such as memory.clear.
    COMMAND is the shell command, or the arguments as JSON.
    """
    request = Explain(action, agents, detail, target)
    result = common.connect().call("policy.explain", request, Explanation)
    if as_json:
        say_json(result)
        return
    say(*_DECISIONS[result.decision])
    for each in result.layers:
        verb = "allows" if each.allowed else "refuses" if result.decision == "denied" else "holds"
        say(f"\nLayer {_LAYERS[each.layer]} ({each.layer}) {verb} it for {each.principal}.")
        say(f"  {each.why}")
        for rule in () if each.allowed else each.rules:
            say(textwrap.indent(rule.text, "  | "))
    for notice in result.notices:
        note(notice)
