"""What Kilo is told of the bridge: how to start it, and which commands are the user's alone."""

import sys
from collections.abc import Mapping
from typing import Any

from orchestrata.domain.places import config_folder

# Each approves something, grants power, or would take these rules away.
FOR_THE_USER = (
    *("approve", "approval approve", "board approve-spec", "board approve-review"),
    *("trust", "init", "allow", "login", "totp", "models assign", "serve", "kilo"),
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
