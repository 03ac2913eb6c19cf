"""Whether a job may run commands and edit files. Both are decided before the harness starts."""

import contextlib

from orchestrata.config.launch import ShellGuard
from orchestrata.domain.errors import UsageError
from orchestrata.kernel.job import Job
from orchestrata.kernel.permissions.policies import actor, actors
from orchestrata.kernel.permissions.tokens import BadToken
from orchestrata.policy.cedar.requests import Actor, Decision, Needs, Request


def shell_guard(job: Job) -> ShellGuard:
    """It is "each" only if the policy's answer could depend on the command, or needs a person."""
    request = _request(job, "shell")
    if not _is_listed(request):
        return "none"
    rulebook = job.policies.rulebook_now()
    guard = rulebook.for_every_command(request)
    if guard != "free":
        _require_sound(rulebook.decide(request))
    return guard


def may_edit(job: Job) -> bool:
    """If not, its workspace is mounted read-only."""
    request = _request(job, "edit")
    if not _is_listed(request):
        return False
    return _require_sound(job.policies.rulebook_now().decide(request)).needs is Needs.NOTHING


def _request(job: Job, tool: str) -> Request:
    policies, choice = job.policies, job.choice
    user = policies.user()
    agents: tuple[Actor, ...] = (actor(choice.name, choice.agent),)
    if job.brief.token is not None:
        # `Authority` refuses a bad one, and audits that, before the harness starts.
        with contextlib.suppress(BadToken):
            token = job.services.signer.verify(job.brief.token, job.brief.task_id)
            user = policies.user(token.user, token.role)
            agents = actors(token.hops, policies.agents(), choice.name)
    return Request(action=tool, user=user, project=policies.project, agents=agents)


def _is_listed(request: Request) -> bool:
    return all(each.facts and request.action in each.facts.tools for each in request.agents)


def _require_sound(decision: Decision) -> Decision:
    for ruling in decision.rulings:
        if ruling.broken:
            raise UsageError(ruling.why, "Correct the policy or remove it.")
    return decision
