import click

from orchestrata.cli import common
from orchestrata.cli.output import say, say_json


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@common.json_option
def completion(shell: str, as_json: bool) -> None:
    """Print the script that makes Tab complete in your shell.

    It completes commands, flags, tasks and agents. Put the line for your shell in its file:

    \b
      ~/.bashrc                    eval "$(orchestrata completion bash)"
      ~/.zshrc, after compinit     eval "$(orchestrata completion zsh)"
      ~/.config/fish/config.fish   orchestrata completion fish | source
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    kind = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    root = click.get_current_context().find_root().command
    script = kind(root, {}, "orchestrata", "_ORCHESTRATA_COMPLETE").source()
    if as_json:
        say_json({"shell": shell, "script": script})
    else:
        say(script)
