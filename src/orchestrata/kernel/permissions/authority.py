"""What one live run may do. Each request has its token verified, is decided, and is audited."""

import contextvars
from collections.abc import Callable, Mapping

import msgspec
from msgspec.structs import replace

from orchestrata.config.agents import Choice
from orchestrata.config.settings import Agent, Limits
from orchestrata.domain.audit import AuditKind
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Approval
from orchestrata.domain.text import encodable
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.permissions.approvals import Pending
from orchestrata.kernel.permissions.policies import ADMIN, actor, actors, local_user, tools_of
from orchestrata.kernel.permissions.run_audit import RunAudit
from orchestrata.kernel.permissions.shell_and_edit import may_edit, shell_guard
from orchestrata.kernel.permissions.tokens import BadToken, Hop, Token
from orchestrata.kernel.running.waiting import Waits
from orchestrata.ledger.stamps import new_id, now
from orchestrata.policy.cedar.requests import Decision, Needs, Request

MAX_APPROVAL_CHARS = 64_000
# A run may launch its harness up to four times, each with the whole of its timeout.
_LAUNCHES = 4
_MARGIN_SECONDS = 600

# The arguments of the `delegate` call that is being served: `require` sets them for `delegate`.
_arguments: contextvars.ContextVar[str] = contextvars.ContextVar("arguments")

_Asking = Callable[[Request, Mapping[str, Agent]], Request]


class Denied(OrchestrataError):
    """An action was refused. The agent is told why, and its run goes on."""


class Authority:
    """Raises `Denied` if the job's token is bad, so that such a run never starts."""

    def __init__(self, job: Job, journal: Journal, waits: Waits) -> None:
        self._job = job
        self._services = job.services
        self._journal = journal
        self._waits = waits
        self._audit = RunAudit(journal, job.services.redactor)
        self.token = job.brief.token or self._mint()
        try:
            token = self._verified()
        except BadToken as bad:
            raise self._refusal("authorisation", "run", "", str(bad)) from None
        self._audit.user = token.user
        self._hop, self.depth = token.hops[-1], len(token.hops)
        self.shell = shell_guard(job)
        self._edits = may_edit(job)
        outcomes = {"free": "allowed", "each": "by command", "none": "denied"}
        self._audit.add("authorisation", "shell", outcomes[self.shell], "")
        self._audit.add("authorisation", "edit", "allowed" if self._edits else "denied", "")

    def offers(self, tool: str) -> bool:
        if tool == "shell":
            return self.shell != "none"
        return self._edits if tool == "edit" else tool in self._hop.tools

    def usable_tools(self) -> list[str]:
        """The tools for the prompt to mention. At the deepest level, `delegate` is not one."""
        is_deepest = self.depth >= self._job.limits.depth
        return [tool for tool in self._hop.tools if not (tool == "delegate" and is_deepest)]

    async def require(self, tool: str, detail: str = "") -> None:
        """Raises `Denied`. `detail` is the command, or the arguments of the call as JSON."""
        if tool == "delegate" and self.offers(tool):
            # All three layers judge it in `delegate`, so that a person is asked only once.
            _arguments.set(detail)
            return
        await self._authorise("authorisation", tool, detail, lambda request, _: request)
        await self._journal.record()

    async def delegate(
        self,
        target: Choice,
        task_id: str,
        *,
        tools: tuple[str, ...] | None,
        allow: tuple[str, ...],
        limits: Limits,
    ) -> str:
        """Raises `Denied`, or returns the child's token. `tools` of None means all it can have."""

        def asking(request: Request, agents: Mapping[str, Agent]) -> Request:
            child, parent = actor(target.name, agents.get(target.name)), request.agents[-1]
            both = [each.facts.tools if each.facts else () for each in (parent, child)]
            shared = tuple(t for t in tools_of(target.agent) if all(t in each for each in both))
            return replace(request, target=child, tools=shared if tools is None else tools)

        detail = _arguments.get(msgspec.json.encode({"agent": target.name}).decode())
        hop = Hop(task_id, target.name, (), allow or self._hop.allow, limits, self._hop.expires)
        if hop.widens(self._hop):
            reason = "A child's budget must come out of its parent's."
            raise self._refusal("delegation", "delegate", detail, reason)
        token, request = await self._authorise("delegation", "delegate", detail, asking)
        hop = replace(hop, tools=request.tools)
        self._audit.add("delegation", "token", "issued", msgspec.json.encode(hop).decode())
        await self._journal.record()
        return self._services.signer.sign(replace(token, hops=(*token.hops, hop)))

    def refuse_delegation(self, reason: str) -> Denied:
        """Audit a refusal that was decided elsewhere. Raise the result."""
        return self._refusal("delegation", "delegate", _arguments.get(""), reason)

    def close(self) -> None:
        for pending in list(self._services.approvals.values()):
            if pending.approval.task_id == self._journal.task.id:
                pending.expire()

    async def _authorise(
        self, kind: AuditKind, action: str, detail: str, asking: _Asking
    ) -> tuple[Token, Request]:
        """After a person approves, it is decided again: a policy may have changed meanwhile."""
        given, approval_id = Needs.NOTHING, None
        while True:
            if self._audit.is_full:
                raise Denied("This run has made more calls than can be audited. Finish without.")
            try:
                token, request, decision = await self._decide(action, detail, asking)
            except OrchestrataError as error:
                raise self._refusal(kind, action, detail, str(error)) from None
            if decision.needs <= given:
                self._audit.add(kind, action, "allowed", detail, approval_id=approval_id)
                return token, request
            if decision.needs is Needs.REFUSED:
                raise self._refusal(kind, action, detail, *decision.reasons)
            approval = await self._ask(kind, action, detail, decision)
            given, approval_id = decision.needs, approval.id

    async def _decide(
        self, action: str, detail: str, asking: _Asking
    ) -> tuple[Token, Request, Decision]:
        policies = self._job.policies
        rulebook = await policies.rulebook()
        token, agents = self._verified(), policies.agents()
        request = Request(
            action=action,
            user=policies.user(token.user, token.role),
            project=policies.project,
            agents=actors(token.hops, agents, self._job.choice.name),
            detail=detail,
        )
        request = asking(request, agents)
        await rulebook.ready_for(request)
        return token, request, rulebook.decide(request)

    async def _ask(self, kind: AuditKind, action: str, detail: str, decision: Decision) -> Approval:
        if len(detail) > MAX_APPROVAL_CHARS:
            reason = (
                f"It needs approval, and at over {MAX_APPROVAL_CHARS:,} characters is too long."
            )
            raise self._refusal(kind, action, detail, reason)
        services = self._services
        asked = Approval(
            id=new_id("apr"),
            task_id=self._journal.task.id,
            project_root=self._journal.task.project_root,
            action=action,
            status="pending",
            detail=encodable(detail),
            reasons=decision.reasons,
            second_factor=decision.needs is Needs.SECOND_FACTOR,
            requested=now(),
        )
        self._audit.count(asked, self.depth)
        approval = await Pending(services, self._journal, self._waits, asked).wait()
        if approval.status != "approved":
            reason = f"It needed a person's approval, which was {approval.status}. {approval.note}"
            raise self._refusal(kind, action, detail, reason.strip())
        return approval

    def _mint(self) -> str:
        job, task = self._job, self._journal.task
        expires = self._waits.time() + _LAUNCHES * job.limits.timeout + _MARGIN_SECONDS
        tools, allow = tools_of(job.choice.agent), job.brief.intent.allow
        hop = Hop(task.id, job.choice.name, tools, allow, job.limits, expires)
        return self._services.signer.sign(Token(local_user(), ADMIN, task.runs[-1], (hop,)))

    def _verified(self) -> Token:
        """Raises `BadToken`. Time that the top run spends waiting does not count to expiry."""
        token = self._services.signer.verify(self.token, self._journal.task.id)
        first = self._services.live.get(token.hops[0].task)
        task, waits = (
            (first.journal.task, first.waits) if first else (self._journal.task, self._waits)
        )
        if token.run not in task.runs[-1:] or waits.time() >= token.hops[-1].expires:
            raise BadToken("has expired")
        return token

    def _refusal(self, kind: AuditKind, action: str, detail: str, *reasons: str) -> Denied:
        self._audit.add(kind, action, "denied", detail, reasons=reasons)
        return Denied(f"`{action}` was refused. {' '.join(reasons)}")
