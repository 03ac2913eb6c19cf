"""Which of a user's variables a task may store. Keys and other secrets stay in memory only."""

from collections.abc import Mapping

from orchestrata.config.defaults import BASE_URL_VARIABLES
from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.overlay import OVERLAY_VARIABLE
from orchestrata.config.proxies import AUTHORITY_VARIABLES
from orchestrata.domain.errors import UsageError
from orchestrata.kernel.environment.access import PROXY_VARIABLES
from orchestrata.kernel.job import Job
from orchestrata.redaction.names import looks_secret
from orchestrata.redaction.redactor import Redactor
from orchestrata.sandbox.installs import CACHE_VARIABLES
from orchestrata.sandbox.mirrors import MIRROR_VARIABLES
from orchestrata.sandbox.toolchain import TOOL_VARIABLES
from orchestrata.workspace.repository import GIT_VARIABLES

STORED_VARIABLES = (
    *(*GIT_VARIABLES, *TOOL_VARIABLES, *CACHE_VARIABLES, *MIRROR_VARIABLES, *PROXY_VARIABLES),
    *AUTHORITY_VARIABLES,
    *("ORCHESTRATA_HOME", OVERLAY_VARIABLE, *BASE_URL_VARIABLES.values()),
    *(each.folder_variable for each in HARNESSES.values() if each.folder_variable),
    # A `notify` command finds the desktop by these.
    *("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"),
)
NETWORK_VARIABLES = (*PROXY_VARIABLES, *AUTHORITY_VARIABLES)


class MissingKey(UsageError):
    def __init__(self, name: str, needed_by: str, cure: str = "") -> None:
        super().__init__(
            f"{needed_by} needs ${name}, which is not set.",
            cure or f"Run `export {name}=...` and try again.",
        )
        self.name = name


def is_secret(name: str, value: str, redactor: Redactor) -> bool:
    return looks_secret(name) or redactor.redact(value) != value


def sort_environment(job: Job, env: Mapping[str, str]) -> dict[str, str]:
    """Put in the brief what may be stored of the environment, and return the secrets it needs."""
    redactor = job.services.redactor
    wanted = {name: env[name] for name in (*STORED_VARIABLES, *job.passed_names) if name in env}
    secrets = {name: value for name, value in wanted.items() if is_secret(name, value, redactor)}
    variables = job.key_variables
    job.brief.spare_keys |= {source: name for source, name in variables.items() if env.get(name)}
    keys = {name: env[name] for name in variables.values() if env.get(name)}
    job.brief.env = {name: value for name, value in wanted.items() if name not in secrets | keys}
    # After a restart it waits for these. Any provider may come to serve a team, and a role's
    # default models depend on which keys there are.
    lineups = [each.lineup for each in (job.choice, job.stand_in) if each and each.lineup]
    of_roles = {model.provider.key_variable for lineup in lineups for model in lineup.models}
    needed = secrets | {name: keys[name] for name in keys if job.brief.flow or name in of_roles}
    job.brief.secret_names = tuple(needed)
    for value in needed.values():
        redactor.add_secret(value)
    return secrets | keys


def require_secrets(names: tuple[str, ...], env: Mapping[str, str]) -> None:
    for name in names:
        if name not in env:
            raise MissingKey(name, "The task")
