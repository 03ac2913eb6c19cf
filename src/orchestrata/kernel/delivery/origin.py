"""The `origin` of a task's checkout, as a git remote and as a repository on GitHub."""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

from orchestrata.domain.records import Task
from orchestrata.domain.threads import off_loop
from orchestrata.forge.address import address_of
from orchestrata.forge.github import GitHub
from orchestrata.kernel.agents.keys import NETWORK_VARIABLES
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks.cleanup import repository_of
from orchestrata.redaction.public import for_public
from orchestrata.workspace.remote import Remote, origin_url
from orchestrata.workspace.repository import Repository


class Origin(NamedTuple):
    repository: Repository
    remote: Remote
    github: GitHub
    for_public: Callable[[str], str]


async def origin_of(services: Services, task: Task, env: Mapping[str, str]) -> Origin:
    """It uses no network. A repository's tasks share a client, with its cache and its limits."""
    repository = await repository_of(task.checkout, env)
    url = await off_loop(origin_url, repository)
    address = address_of(url, env)
    services.redactor.add_secret(address.token)
    network = {name: env[name] for name in NETWORK_VARIABLES if name in env}
    key = (address, *network.items())
    if key not in services.forges:
        services.forges[key] = GitHub(address, network)
    remote = Remote(repository, url, env, address.token if address.serves(url) else None)
    clean = functools.partial(for_public, services.redactor, env)
    return Origin(repository, remote, services.forges[key], clean)
