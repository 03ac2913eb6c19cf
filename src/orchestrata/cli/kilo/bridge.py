"""What Kilo is told of the bridge: how to start it, and which commands are the user's alone."""

import glob
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.places import config_folder, state_folder

# Each approves something, grants power, or would take these rules away.
FOR_THE_USER = (
    *("approve", "approval approve", "board approve-spec", "board approve-review"),
    *("trust", "init", "allow", "login", "totp", "models assign", "serve", "kilo"),
    *("web", "tui", "irc", "rpc", "token"),
)
_TIMEOUT_MS = 60_000


def server_entry(env: Mapping[str, str]) -> dict[str, Any]:
    entry = {
        "type": "local",
        "command": [sys.executable, "-P", "-m", "orchestrata", "mcp"],
        "timeout": _TIMEOUT_MS,
    }
    home = {"ORCHESTRATA_HOME": config_folder(env)} if env.get("ORCHESTRATA_HOME") else {}
    return entry | ({"environment": home} if home else {})


def denials() -> dict[str, Any]:
    """Kilo matches each command of a line whole. There, a final ` *` also matches nothing."""
    return {f"*orchestrata {command} *": "deny" for command in FOR_THE_USER}


def refuse_what_is_the_users(arguments: Sequence[str], env: Mapping[str, str]) -> None:
    """A second guard, for a command that Kilo started: an agent's `permission` outranks ours."""
    line = " ".join([*(word for word in arguments if word != "--"), ""])
    command = next((each for each in FOR_THE_USER if line.startswith(f"{each} ")), None)
    if command and glob.glob("kilo-*.json", root_dir=state_folder(env)):
        raise OrchestrataError(
            f"`orchestrata {command}` is for the user, and Kilo may not run it.",
            "Ask the user to run it in a terminal of their own.",
        )
