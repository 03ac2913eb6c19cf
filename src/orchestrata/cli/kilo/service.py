"""The files that make systemd or launchd start the daemon when the user logs in."""

import plistlib
import sys
from collections.abc import Mapping
from pathlib import Path

from orchestrata.cli.kilo.settings import config_home
from orchestrata.domain.places import LOG_NAME, config_folder, home_folder, state_folder

_UNIT = "orchestrata.service"
_LABEL = "orchestrata.daemon"
_PASSED = ("PATH", "LANG", "XDG_STATE_HOME", "XDG_CONFIG_HOME")


def service_files(env: Mapping[str, str], platform: str) -> dict[Path, bytes | Path]:
    """A `Path` is a link's target. No key is in any of them."""
    command = [sys.executable, "-P", "-X", "utf8", "-m", "orchestrata", "serve"]
    variables = {name: env[name] for name in _PASSED if env.get(name)}
    if env.get("ORCHESTRATA_HOME"):
        variables["ORCHESTRATA_HOME"] = config_folder(env)
    if platform == "darwin":
        job = {
            "Label": _LABEL,
            "ProgramArguments": command,
            "EnvironmentVariables": variables,
            "RunAtLoad": True,
            "KeepAlive": {"Crashed": True},
            "StandardErrorPath": f"{state_folder(env)}/{LOG_NAME}",
        }
        return {Path(home_folder(env), f"Library/LaunchAgents/{_LABEL}.plist"): plistlib.dumps(job)}
    lines = [
        *("[Unit]", "Description=Orchestrata's daemon, which serves FreeAuto", "", "[Service]"),
        "ExecStart=" + " ".join(map(_quoted, command)),
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
        # The daemon ends its own sandboxes, once it has saved their work.
        *("KillMode=mixed", "Restart=on-abnormal", "", "[Install]", "WantedBy=default.target", ""),
    ]
    folder = config_home(env) / "systemd/user"
    return {
        folder / _UNIT: "\n".join(lines).encode(errors="surrogateescape"),
        # This link is all that `systemctl --user enable` would make.
        folder / "default.target.wants" / _UNIT: folder / _UNIT,
    }


def _quoted(word: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        word = word.replace(special, escaped)
    return f'"{word}"'
