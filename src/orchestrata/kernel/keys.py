"""Keys and other secret values. They come from a user's environment, and stay in memory."""

import subprocess
from collections.abc import Mapping

from orchestrata.config.defaults import BASE_URL_VARIABLES
from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.overlay import OVERLAY_VARIABLE
from orchestrata.config.providers import known_key, lacks_key
from orchestrata.config.proxies import AUTHORITY_VARIABLES, require_usable_proxy
from orchestrata.config.roles import Model
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import home_folder
from orchestrata.domain.text import tail
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.access import PROXY_VARIABLES
from orchestrata.kernel.job import Job
from orchestrata.models.grant import Route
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
_KEY_COMMAND_SECONDS = 60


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


async def route_to(model: Model, redactor: Redactor, env: Mapping[str, str]) -> Route:
    provider, name = model.provider, model.source
    key = known_key(provider, env)
    if provider.api_key_command:
        key = await off_loop(_ask_for_key, name, provider.api_key_command, env)
    elif variable := lacks_key(provider, env):
        raise MissingKey(variable, f"The provider `{name}`")
    if key is not None:
        redactor.add_secret(key)
        if not (key.isascii() and key.isprintable()):
            raise UsageError(
                f"The key for the provider `{name}` holds a line break or an unusual character.",
                "Copy it again.",
            )
    require_usable_proxy(env, provider.base_url)
    network = {each: env[each] for each in NETWORK_VARIABLES if each in env}
    return Route(name, provider, key, network, model.name)


def _ask_for_key(provider: str, command: tuple[str, ...], env: Mapping[str, str]) -> str:
    """It runs in the home folder, so that it cannot pick up a file that an agent wrote."""
    cause = f"The `api_key_command` of the provider `{provider}` gave no key"
    try:
        done = subprocess.run(
            command,
            cwd=home_folder(env),
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_KEY_COMMAND_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"{cause}: {error}.", "Try it in a terminal.") from error
    if done.returncode or not done.stdout.strip():
        said = tail(done.stderr.strip(), 500) or f"it exited with {done.returncode}"
        raise UsageError(f"{cause}: {said}.", "Try it in a terminal.")
    return done.stdout.strip().splitlines()[0]
