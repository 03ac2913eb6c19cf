"""The one judge: a candidate in, a verdict out. Its evidence is the collected tree alone."""

import asyncio
import os
import re

from msgspec import Struct
from msgspec.structs import replace

from orchestrata.config.globs import matcher
from orchestrata.config.overlay import served_in
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import Verdict
from orchestrata.domain.records import CheckResult, Task
from orchestrata.domain.threads import off_loop
from orchestrata.domain.work import SYMLINK_MODE, Candidate, Change
from orchestrata.kernel import prompt
from orchestrata.kernel.evidence import sensitive, tampering
from orchestrata.kernel.evidence.added_secrets import added_secrets
from orchestrata.kernel.evidence.gather import Evidence, gather
from orchestrata.kernel.evidence.lacking import block_if_lacking
from orchestrata.kernel.evidence.runners import Recipes
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.policy.facts import ChangeFacts, ResultFacts
from orchestrata.workspace.review import holding

_CONFLICT_MARKER = re.compile(rb"^(<{7} target|>{7} task)", re.MULTILINE)


class Judgement(Struct, frozen=True):
    """`feedback` is the refusal in full, for the agent. If `rules_failed`, nothing was judged."""

    verdict: Verdict
    checks: tuple[CheckResult, ...]
    feedback: str
    rules_failed: bool


async def judge(job: Job, journal: Journal, base: str, candidate: Candidate) -> Judgement:
    task, commit = journal.task, candidate.commit
    changes = await off_loop(job.repository.changes, base, commit) if commit else []
    searching = asyncio.create_task(
        off_loop(added_secrets, job.repository, base, changes, job.services.redactor)
    )
    try:
        evidence = await gather(job, journal, base, commit) if commit and job.checks else Evidence()
    finally:
        secrets = await searching
    checks = evidence.checks
    job = replace(job, checks=tuple(check for check in job.checks if check not in evidence.excused))
    children = job.services.ledger.tasks(parent_id=task.id)
    propping: tuple[str, ...] = ()
    if commit and checks and all(check.passed for check in checks):
        propping = await _propping_edits(job, base, commit, changes, checks)
    await block_if_lacking(job, base, checks)
    sent_back = job.brief.responded_to
    is_same = commit and sent_back and not await off_loop(job.repository.changes, sent_back, commit)
    own = job.facts(task, task.attempts)
    if job.duty == "turn" and not commit:
        # In a team's turn an agent may answer, and change nothing.
        own = replace(own, read_only=True, checks=())
    facts = ResultFacts(
        task=own,
        objections=(*candidate.unmet, *_objections(job, task, candidate.summary)),
        answer=candidate.summary,
        changes=await off_loop(_describe, job, task, commit, changes, secrets),
        checks=checks,
        criteria=task.acceptance,
        questions=candidate.questions,
        children=tuple((child.id, child.status) for child in children),
        held_children=tuple(child.id for child in children if _is_held(child)),
        props=propping,
        ignored_response=bool(is_same),
        submodule_edits=candidate.submodule_edits,
        runners=evidence.runners,
    )
    ruling = await job.gates.may_complete(facts, job.rule_files())
    holds = () if ruling.refusals else ruling.holds
    verdict = Verdict(not ruling.refusals, ruling.verified, commit, ruling.refusals, holds)
    feedback = (
        prompt.refusal(ruling.refusals, checks, candidate.left_out) if ruling.refusals else ""
    )
    return Judgement(verdict, checks, feedback, ruling.broken)


def _objections(job: Job, task: Task, answer: str) -> tuple[str, ...]:
    """A parent may need the answer in a form that it can read, as the ledger will hold it."""
    parent = job.services.live.get(task.parent_id or "")
    try:
        if parent and (read := parent.readers.get(task.id)):
            read(job.services.redactor.redact(answer))
    except OrchestrataError as unreadable:
        return (str(unreadable),)
    return ()


def _is_held(child: Task) -> bool:
    return child.status == "landed" and child.output is not None and child.output.needs_review


async def _propping_edits(
    job: Job, base: str, commit: str, changes: list[Change], checks: tuple[CheckResult, ...]
) -> tuple[str, ...]:
    """The agent's edits to tests and to the runner's files, if the checks fail without them."""
    props = await off_loop(_suspects, job, base, changes)
    # A new test may need a new fixture. It goes too, unless a check asks for it by name.
    new_tests = [
        change
        for change in changes
        if change.action == "added"
        and tampering.is_test(change.path)
        and not any(change.path in check for check in job.checks)
    ]
    # Importing a new test can patch what an old one tests.
    if not props and any(
        c.base_passed is False and any(t.ran for t in c.base_tests) for c in checks
    ):
        props, new_tests = new_tests, []
    if not props:
        return ()
    tree = await off_loop(job.repository.undoing, commit, [*props, *new_tests])
    without = await off_loop(job.repository.commit, tree, [base], "Without its edits to tests\n")
    results = await job.checker.run(job.checks, base, without)
    return () if all(each.passed for each in results) else tuple(each.path for each in props)


def _suspects(job: Job, base: str, changes: list[Change]) -> list[Change]:
    recipes = Recipes(job.repository, base)
    return tampering.suspect_edits(changes, {check: recipes.scripts(check) for check in job.checks})


def _describe(
    job: Job, task: Task, commit: str | None, changes: list[Change], secrets: dict[str, int]
) -> tuple[ChangeFacts, ...]:
    repository, allow = job.repository, job.brief.intent.allow
    allowlists = list(map(matcher, job.allowlists()))
    served = served_in(job.services.state, job.policies.root)
    our_files = sensitive.configuration_of(repository.checkout, served)
    # Our own files may change only if the user asked for that by name.
    asked = matcher([pattern for pattern in allow if our_files.fullmatch(pattern)])
    host_files = sensitive.HostFiles(repository, changes)
    tokens = job.services.lender.tokens_in(task)
    leaks = holding(repository, commit, tokens) if tokens and commit else set()

    def describe(change: Change) -> ChangeFacts:
        path, ours = change.path, bool(our_files.fullmatch(change.path))
        return ChangeFacts(
            path=path,
            action=change.action,
            allowed=all(each.fullmatch(path) for each in allowlists),
            configuration=ours and not asked.fullmatch(path),
            host_runs="Orchestrata's own configuration" if ours else host_files.describe(path),
            escapes=change.new_mode == SYMLINK_MODE
            and sensitive.leads_out(path, os.fsdecode(repository.blob(change.new_blob))),
            credential=path in leaks,
            secret_line=secrets.get(path),
            edits_tests=tampering.edits_tests(change),
            conflict_markers=path in job.brief.conflicts
            and change.new_mode.startswith("100")
            and bool(_CONFLICT_MARKER.search(repository.blob(change.new_blob))),
        )

    return tuple(map(describe, changes))
