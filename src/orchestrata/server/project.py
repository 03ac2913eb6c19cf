"""Setting a project up: its first configuration file, and trust in what a file asks for."""

import json
from pathlib import Path

from msgspec.structs import replace

from orchestrata.config.agents import default_or_problem, installed_harnesses
from orchestrata.config.files import PROJECT_FILE
from orchestrata.config.hosts import parse_host
from orchestrata.config.propose import propose_checks, propose_setup
from orchestrata.domain.errors import UsageError
from orchestrata.domain.project import Allow, Initialised, Setting
from orchestrata.domain.text import allow_command, visible
from orchestrata.policy.cedar.rulebook import digest_of
from orchestrata.server import workflow_trust
from orchestrata.server.caller import Caller


async def initialise(caller: Caller) -> Initialised:
    """Write and trust the file. It names no agent, so each user's own default applies."""
    checkout = caller.repository.checkout
    file = checkout / PROJECT_FILE
    written = not file.exists() and not file.is_symlink()
    if written:
        proposed = propose_checks(checkout)
        setup = propose_setup(checkout) if proposed else []
        file.write_text(_template(setup, proposed), encoding="utf-8")
        await trust(caller, tuple(power.digest for power in caller.policies.configuration().powers))
    configuration = caller.kernel.services.configuration(caller.repository, caller.env)
    logins = caller.kernel.services.lender.logins
    agent, problem = default_or_problem(configuration, caller.env, logins)
    return Initialised(
        file=str(file),
        written=written,
        harnesses=installed_harnesses(caller.env),
        agent=agent,
        setup=configuration.settings.setup,
        checks=configuration.settings.checks or (),
        problem=problem,
    )


async def settings(caller: Caller) -> list[Setting]:
    configuration = caller.kernel.services.configuration(caller.repository, caller.env)
    rulebook = await caller.policies.rulebook()
    return [
        *(
            Setting(power.key, power.value, power.digest, power not in configuration.withheld)
            for power in configuration.powers
        ),
        *(
            Setting(
                visible(f"{Path(rule.file).name}, line {rule.line}"),
                "".join(f"\n    | {visible(line)}" for line in rule.text.split("\n")),
                digest_of(rule),
                rule not in rulebook.withheld,
            )
            for rule in rulebook.grants
        ),
        *await workflow_trust.in_project(caller),
    ]


async def trust(caller: Caller, digests: tuple[str, ...]) -> list[Setting]:
    """The digests are those that the user was shown, whatever the file has become since."""
    await workflow_trust.grant(caller, caller.session.project_root, digests)
    return await settings(caller)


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


def _template(setup: list[str], checks: list[str]) -> str:
    def listed(key: str, commands: list[str], example: str) -> str:
        lines = [f"{key}:", *(f"  - {json.dumps(each)}" for each in commands or [example])]
        return "".join(f"{'' if commands else '# '}{line}\n" for line in lines)

    return (
        "# These install what the project needs, in the sandbox and with the public network.\n"
        + listed("setup", setup, "make install")
        + "\n# A change is done only if these commands pass on a clean checkout of it.\n"
        + listed("checks", checks, "make test")
        + "\n# Without this, a task uses the first harness that is installed and has its key.\n"
        "# default_agent: claude\n"
        "\n# limits: {attempts: 3, timeout: 30m, tokens: 2000000, usd: 10}\n"
    )
