"""Setting a project up: its first configuration file, and trust in what a file asks for."""

import json

from msgspec.structs import replace

from orchestrata.config.agents import choose_agent, installed_harnesses
from orchestrata.config.hosts import parse_host
from orchestrata.config.load import PROJECT_FILE
from orchestrata.config.propose import propose_checks
from orchestrata.domain.errors import UsageError
from orchestrata.domain.requests import Allow, Initialised, Setting
from orchestrata.domain.text import allow_command
from orchestrata.server.caller import Caller


def initialise(caller: Caller) -> Initialised:
    """What it writes needs no trust. It names no agent: whoever runs a task uses what they have."""
    file = caller.repository.checkout / PROJECT_FILE
    written = not file.exists() and not file.is_symlink()
    if written:
        file.write_text(_template(propose_checks(caller.repository.checkout)), encoding="utf-8")
    configuration = caller.kernel.services.configuration(caller.repository, caller.env)
    agent = problem = None
    try:
        agent = choose_agent(
            configuration, None, caller.env, caller.kernel.services.lender.logins
        ).name
    except UsageError as error:
        problem = str(error)
    checks = configuration.settings.checks or ()
    return Initialised(str(file), written, installed_harnesses(caller.env), agent, checks, problem)


def settings(caller: Caller) -> list[Setting]:
    configuration = caller.kernel.services.configuration(caller.repository, caller.env)
    return [
        Setting(power.key, power.value, power.digest, power not in configuration.withheld)
        for power in configuration.powers
    ]


async def trust(caller: Caller, digests: tuple[str, ...]) -> list[Setting]:
    """The digests are those that the user was shown, whatever the file has become since."""
    known = caller.ledger.trust(caller.session.project_root)
    await caller.ledger.writer.write(replace(known, digests=tuple({*known.digests, *digests})))
    return settings(caller)


async def allow(caller: Caller, request: Allow) -> tuple[str, ...]:
    """Returns every host that `allow` has added to the project for that kind of run."""
    trust = caller.ledger.trust(caller.session.project_root)
    known = trust.login_hosts if request.with_login else trust.hosts
    try:
        named = [str(parse_host(host)) for host in request.hosts]
    except ValueError as problem:
        raise UsageError(str(problem)) from None
    if not request.remove:
        hosts = tuple(dict.fromkeys([*known, *named]))
    elif absent := [host for host in named if host not in known]:
        raise UsageError(
            f"{absent[0]} was not added with `{allow_command(request.with_login)}`.",
            "Look for it under `sandbox.egress`.",
        )
    else:
        hosts = tuple(host for host in known if host not in named)
    field = "login_hosts" if request.with_login else "hosts"
    await caller.ledger.writer.write(replace(trust, **{field: hosts}))
    return hosts


def _template(checks: list[str]) -> str:
    listed = "".join(f"\n  - {json.dumps(check)}" for check in checks)
    return (
        "# A change is done only if these commands pass on a clean checkout of it.\n"
        + (f"checks:{listed}\n" if checks else '# checks:\n#   - "make test"\n')
        + "\n# Without this, a task uses the first harness that is installed and has its key.\n"
        "# default_agent: claude\n"
        "\n# limits: {attempts: 3, timeout: 30m, tokens: 2000000, usd: 10}\n"
    )
