"""A worker's start: its own state folder, and a check of all that it will need."""

import asyncio
import fcntl
import logging
import os
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from coredis import Redis

from orchestrata.config.agents import choose_agent, configured_agents, missing_key
from orchestrata.config.fleet_values import NAME
from orchestrata.config.load import Configuration
from orchestrata.config.settings import REMOTE_KINDS
from orchestrata.config.system import GIT, PROLOG, SANDBOX, locate, which
from orchestrata.domain.errors import UsageError
from orchestrata.domain.fleet import WorkerView
from orchestrata.domain.places import state_folder
from orchestrata.fleet.connection import once, probe
from orchestrata.fleet.wire.fleet import Fleet, fleet_of
from orchestrata.fleet.wire.letters import Presence
from orchestrata.fleet.worker.service import Worker
from orchestrata.kernel.agents.loans import Lender
from orchestrata.kernel.services import Services
from orchestrata.ledger.soundness import Damaged, Gone
from orchestrata.redaction.logs import log_through

_OLDEST_REDIS = 7

log = logging.getLogger(__name__)


def serve(
    name: str,
    slots: int | None,
    drain_seconds: float,
    env: dict[str, str],
    ready: Callable[[WorkerView], None],
) -> None:
    """Run until a signal has drained it."""
    home = Path(state_folder(env)).resolve()
    for folder in (home, home / "workers", state := home / "workers" / name):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    async def run() -> None:
        services = Services(state)
        # The logins are the ones that `orchestrata login` made on this machine.
        services.lender = Lender(home, services.redactor)
        services.redactor.add_environment(env)
        log_through(services.redactor, "%(asctime)s %(message)s", "%H:%M:%S")
        logging.getLogger("orchestrata.fleet").setLevel(logging.INFO)
        try:
            configuration = services.own_configuration(env)
            fleet = fleet_of(configuration.settings, env, services.redactor)
            for program in (GIT, SANDBOX, PROLOG):
                locate(program, env.get("PATH"))
            offer = _offer(services, configuration, env, slots)
            await _require_redis(fleet)
            view = WorkerView(name, "ready", offer.agents, offer.slots)
            await Worker(name, services, env, fleet, offer).run(drain_seconds, lambda: ready(view))
        finally:
            await services.close()

    with (state / "worker.pid").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"The worker {name} is already running here.", "Give this one another --name."
            ) from None
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        try:
            asyncio.run(run())
        except (Gone, Damaged) as error:
            cure = f"Run `ORCHESTRATA_HOME={shlex.quote(str(state))} orchestrata repair`."
            raise UsageError(error.cause, cure) from error


def _offer(
    services: Services, configuration: Configuration, env: Mapping[str, str], slots: int | None
) -> Presence:
    """The agents that have their program and their key."""
    settings, logins = configuration.settings, services.lender.logins
    agents: dict[str, str] = {}
    for name in [n for n, agent in settings.agents.items() if agent.kind not in REMOTE_KINDS]:
        try:
            choice = choose_agent(configuration, name, env, logins)
            if variable := not choice.lineup and missing_key(choice, env):
                raise UsageError(f"It needs ${variable}, which is not set.")
            program = choice.agent.command[0]
            if choice.agent.kind not in ("command", "direct") and not which(
                program, env.get("PATH", "")
            ):
                raise UsageError(f"It needs `{program}`, which is not installed.")
            if not NAME.fullmatch(name):
                raise UsageError("Its name is longer than 64 characters, or is not ASCII.")
            agents[name] = choice.agent.kind
        except UsageError as error:
            if name in configured_agents(configuration):
                log.warning("The agent `%s` is not on offer. %s", name, error)
    if not agents:
        raise UsageError(
            "This machine has no agent that could work.",
            "Install a harness and set its key, or add `agents` to your config.yaml.",
        )
    preferred = (settings.default_agent, *configured_agents(configuration), *agents)
    default = next(name for name in preferred if name in agents)
    return Presence(agents, default, slots or settings.limits.concurrency)


async def _require_redis(fleet: Fleet) -> None:
    """Only at the start is an outage an error: it is then most likely a mistake in the settings."""

    async def version_of(redis: Redis[str]) -> Any:
        await probe(redis)
        return redis.server_version

    version = await once(fleet.address, version_of)
    if version and version.major < _OLDEST_REDIS:
        raise UsageError(f"Redis at {fleet.address} is {version}.", "The fleet needs 7.0 or later.")
