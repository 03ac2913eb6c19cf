"""Merge the layers: built-in, the user's file, the project's file, then a workflow's."""

import os
from collections.abc import Collection, Mapping
from functools import reduce
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from orchestrata.config.defaults import built_in
from orchestrata.config.files import ASSIGNMENTS_FILE, PROJECT_FILE, PROJECT_FOLDER, read_file
from orchestrata.config.fleet_values import fleet_variables
from orchestrata.config.layer import Setting, apply, read_layer
from orchestrata.config.limits import lowered
from orchestrata.config.overlay import Overlay
from orchestrata.config.settings import Agent, Limits, ModelFacts, Settings
from orchestrata.config.trust import Power, is_restricted, power_of
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import config_folder

_FLEET_TIMEOUT_SECONDS = 60 * 60


class Configuration(Struct, frozen=True):
    """`powers` are the project's settings that need trust; the `withheld` ones are not applied.

    `written` tells what a file set from what is built in. It holds keys such as `agents.qa` and
    `providers.openai.base_url`. `role_files` has the last file that set each role. `discovered`
    is what discovery found, by the provider's address and then by model.
    """

    settings: Settings
    powers: tuple[Power, ...]
    withheld: tuple[Power, ...]
    written: frozenset[str] = frozenset()
    role_files: dict[str, Path] = {}
    discovered: dict[str, dict[str, ModelFacts]] = {}


def user_file(env: Mapping[str, str]) -> Path:
    return Path(config_folder(env), "config.yaml")


def rule_folders(env: Mapping[str, str], checkout: Path | None) -> tuple[Path, ...]:
    """The user's gate rules, then the project's."""
    own = Path(config_folder(env), "policy")
    return (own, checkout / PROJECT_FOLDER / "policy") if checkout else (own,)


def load(own_file: Path, checkout: Path | None, trusted: Collection[str]) -> Configuration:
    """`trusted` holds the digests of the powers that the user has granted to this project."""
    settings = built_in()
    user = read_file(own_file, settings)
    user += read_file(own_file.with_name(ASSIGNMENTS_FILE), reduce(apply, user, settings))
    _keep_keys_out(user, settings)
    settings = reduce(apply, user, settings)
    if checkout is None:
        return Configuration(settings, (), (), _written(user), _role_files(user))

    # A project could otherwise displace the user's one agent, just by defining a second.
    own = [each.name for each in user if each.section == "agents"]
    if len(own) == 1 and not settings.default_agent and is_restricted(own[0], settings):
        settings = replace(settings, default_agent=own[0])
    project = _read_project(checkout, settings, user)
    powers = [power for each in project if (power := power_of(each, settings, checkout))]
    withheld = {power.key: power for power in powers if power.digest not in trusted}
    applied = [each for each in project if each.key not in withheld]
    return Configuration(
        reduce(apply, applied, settings),
        tuple(powers),
        tuple(withheld.values()),
        _written(user + project),
        _role_files(user + applied),
    )


def overlaid(below: Configuration, overlay: Overlay | None) -> Configuration:
    """With a workflow's settings on top. An overlay holds only what has been trusted."""
    if overlay is None:
        return below
    layer = read_layer(overlay.settings, below.settings)
    _refuse_global_settings(layer)
    settings = reduce(apply, layer, below.settings)
    _keep_keys_out(layer, below.settings)
    limits = lowered(settings.limits, {"attempts": overlay.max_turns})
    if "limits.concurrency" not in below.written:
        limits = replace(limits, concurrency=max(limits.concurrency, overlay.slots))
    return replace(
        below,
        settings=replace(settings, limits=limits),
        written=below.written | _written(layer),
        role_files=below.role_files | _role_files(layer),
    )


def limits_for(agent: Agent, configuration: Configuration) -> Limits:
    if agent.kind == "fleet" and "limits.timeout" not in configuration.written:
        return replace(configuration.settings.limits, timeout=_FLEET_TIMEOUT_SECONDS)
    return configuration.settings.limits


def _read_project(checkout: Path, below: Settings, user: list[Setting]) -> list[Setting]:
    file = checkout / PROJECT_FILE
    try:
        project = read_file(file, below)
        _keep_keys_out(user + project, built_in())
        _refuse_global_settings(project)
    except UsageError:
        if Path(os.path.realpath(file)).is_relative_to(os.path.realpath(checkout)):
            raise
        raise UsageError(
            f"{file} is a link that leads out of the checkout, and not to valid settings.",
            "Replace the link with a copy of the file to see what is wrong.",
        ) from None
    return project


def _refuse_global_settings(layer: list[Setting]) -> None:
    for setting in layer:
        if setting.key in ("limits.concurrency", "traces", "graph", "storage", "irc"):
            raise setting.node.error(
                "covers every project, so one project cannot set it",
                "Move it to your own config.yaml.",
            )


def _keep_keys_out(settings: list[Setting], below: Settings) -> None:
    """Refuse to pass a variable that holds a key in any layer, even an overridden one."""
    providers = [*built_in().providers.items(), *below.providers.items()]
    providers += [(each.name, each.value) for each in settings if each.section == "providers"]
    owners = {provider.api_key: name for name, provider in providers}
    of_fleet = fleet_variables(reduce(apply, settings, below)).values()
    for setting in settings:
        for variable in setting.value if setting.key == "sandbox.env" else ():
            if variable in of_fleet:
                raise setting.node.error(
                    f"names {variable}, with which an agent could join your fleet", "Remove it."
                )
            if owner := owners.get(f"${variable}"):
                raise setting.node.error(
                    f"names {variable}, which holds the key of the provider `{owner}`",
                    "Remove it: keys never enter the sandbox, and the gateway adds this one.",
                )


def _role_files(settings: list[Setting]) -> dict[str, Path]:
    return {each.name: each.node.file for each in settings if each.section == "roles"}


def _written(settings: list[Setting]) -> frozenset[str]:
    fields = {f"{setting.key}.{field}" for setting in settings for field in setting.given}
    return frozenset(fields | {setting.key for setting in settings})
