"""The `orchestrata` command."""

import importlib
import os
import signal
import sys
from typing import NoReturn

import click

from orchestrata import __version__
from orchestrata.cli.exit_codes import CANCELLED, for_error
from orchestrata.cli.output import note, ready_streams
from orchestrata.domain.errors import OrchestrataError

SECTIONS = {
    "Everyday": ("intent", "review", "approve", "respond", "watch"),
    "Steering": ("web", "tui", "cancel", "resume", "reject", "task", "run", "memory"),
    "Teams": ("plan", "roadmap", "board", "council", "build", "mcp"),
    "Trackers": ("workflow",),
    "Machines": ("worker", "fleet"),
    "Authority": ("approval", "policy", "totp", "audit"),
    "Models": ("models", "usage", "freeauto", "kilo"),
    "Analysis": ("why", "graph", "trace"),
    "Companions": ("rpc", "token", "irc"),
    "Storage": ("backup", "restore", "repair", "gc"),
    "Set-up": ("demo", "init", "login", "trust", "allow", "doctor", "completion"),
    "The daemon": ("serve", "stop"),
}
_PIPE_CLOSED = 128 + signal.SIGPIPE
_ELSEWHERE_CALLED = {
    **dict.fromkeys(("status", "list", "ls"), "task list"),
    "show": "task show",
    "diff": "review",
    "log": "watch",
    "logs": "watch",
    "help": "--help",
    "version": "--version",
}


class _Commands(click.Group):
    """Imports a command only when it is wanted, which keeps the start quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not ctx.resilient_parsing:
            from difflib import get_close_matches

            near = get_close_matches(args[0], names, 1)
            if meant := _ELSEWHERE_CALLED.get(args[0]) or (near and near[0]):
                ctx.fail(f"No such command {args[0]!r}. Did you mean `orchestrata {meant}`?")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Click would exit with 1, which means that the command failed.
            os._exit(_PIPE_CLOSED)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name, _load(name).get_short_help_str(68)) for name in names])


def _load(name: str) -> click.Command:
    command: click.Command = getattr(
        importlib.import_module(f"{__package__}.commands.{name}"), name
    )
    return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="orchestrata %(version)s")
def orchestrata() -> None:
    """Hand a coding task to an agent, walk away, and come back to a proven commit."""


def main() -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    ready_streams()
    try:
        if "KILO_PID" in os.environ:
            from orchestrata.cli.kilo.bridge import refuse_what_is_the_users

            refuse_what_is_the_users(sys.argv[1:], os.environ)
        code = orchestrata.main(prog_name="orchestrata", standalone_mode=False) or 0
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = error.exit_code
    except OrchestrataError as error:
        note(f"Error: {error}")
        code = for_error(error)
    except (click.Abort, KeyboardInterrupt):
        code = CANCELLED
    except BrokenPipeError:
        code = _PIPE_CLOSED
    except OSError as error:
        note(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        code = 1
    sys.stderr.flush()
    # Everything is written, and tearing the interpreter down would only add to each command's time.
    os._exit(code)
