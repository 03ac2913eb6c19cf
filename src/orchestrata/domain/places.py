"""Where a user's state and configuration live."""

import os.path
from collections.abc import Mapping

# Environment variables: a command's, or those that a task has kept.
Env = Mapping[str, str]

SOCKET_NAME = "daemon.sock"
LOG_NAME = "daemon.log"
# A command's umask, in octal. The daemon's own is that of whichever command started it.
UMASK_VARIABLE = "ORCHESTRATA_UMASK"


def state_folder(env: Env) -> str:
    return _folder(env, "XDG_STATE_HOME", ".local/state")


def config_folder(env: Env) -> str:
    return _folder(env, "XDG_CONFIG_HOME", ".config")


def home_folder(env: Env) -> str:
    return os.path.abspath(env.get("HOME") or os.path.expanduser("~"))


def expanded(path: str, env: Env) -> str:
    """The path, with a leading `~` replaced by the home folder that `env` names."""
    if path == "~" or path.startswith("~/"):
        return os.path.normpath(os.path.join(home_folder(env), path[2:]))
    return path


def _folder(env: Env, variable: str, default: str) -> str:
    if env.get("ORCHESTRATA_HOME"):
        return os.path.abspath(expanded(env["ORCHESTRATA_HOME"], env))
    parent = env.get(variable, "")
    if not os.path.isabs(parent):
        parent = os.path.join(home_folder(env), default)
    return os.path.join(parent, "orchestrata")
