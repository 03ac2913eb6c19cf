"""Saving a workspace to commits in the user's repository. Every ending comes through here."""

from msgspec.structs import replace

from orchestrata.domain.events import Artifact
from orchestrata.domain.records import Task
from orchestrata.domain.text import head, printable
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.services import Services
from orchestrata.redaction.redactor import Redactor
from orchestrata.workspace import refs
from orchestrata.workspace.base import Collected, Workspace
from orchestrata.workspace.clone import is_unsaved
from orchestrata.workspace.repository import Repository
from orchestrata.workspace.review import holding

_MESSAGE_CHARS = 2_000
_LISTED = 200
_HOLDS_A_TOKEN = "(not saved: a token of the login is in it)"


async def save_work(
    services: Services,
    repository: Repository,
    workspace: Workspace,
    journal: Journal,
    summary: str = "",
    *,
    amend: bool = False,
) -> None:
    """With `amend`, the task keeps its commit unless the change itself is now another."""
    task = journal.task
    if not is_unsaved(services.workspaces / task.id):
        return
    with journal.stage("collect"):
        collected = await workspace.collect()
        services.lender.recall(workspace.home)
        if tokens := services.lender.tokens_in(task):
            collected = await off_loop(_without, tokens, repository, task.base, collected)
        message = await message_for(services.redactor, journal, summary)
        await record_work(repository, journal, collected, message, amend=amend)
    workspace.mark_saved()


async def record_work(
    repository: Repository,
    journal: Journal,
    collected: Collected,
    message: str,
    *,
    amend: bool = False,
    quietly: bool = False,
) -> None:
    """Make it the task's latest work. What a run saves as it goes is recorded `quietly`."""
    commit, aside, paths = await off_loop(
        commit_work, repository, journal.task, collected, message, amend
    )
    left_out = collected.left_out[:_LISTED]
    if more := len(collected.left_out) - len(left_out):
        left_out += (f"{more:,} more",)
    journal.amend_run(commit=commit)
    await journal.record(
        *([Artifact(commit, paths)] if commit and not quietly else []),
        commit=commit,
        off_branch=collected.holds_a_token,
        artifacts=paths,
        left_out=left_out,
        left_out_commit=aside,
    )


async def message_for(redactor: Redactor, journal: Journal, summary: str) -> str:
    """A run's summary may repeat a secret that the redactor meets in an event not yet written."""
    await journal.record()
    return commit_message(redactor, journal.task, summary)


def commit_message(redactor: Redactor, task: Task, summary: str) -> str:
    paragraphs = (task.title, head(summary, _MESSAGE_CHARS), f"Orchestrata-Task: {task.id}\n")
    return printable(redactor.redact("\n\n".join(filter(None, paragraphs))))


def set_aside(repository: Repository, collected: Collected, parent: str) -> str:
    """A commit that holds everything the workspace did, including what is no part of the change."""
    parents = dict.fromkeys([parent, *collected.own_commits])
    return repository.commit(collected.whole_tree, parents, "Work that was left out\n")


def _without(tokens: set[str], repository: Repository, base: str, work: Collected) -> Collected:
    """The gate sees only the change, so what is saved beside that must hold no token."""
    change = repository.commit(work.tree, [base], "Searched\n")
    whole = repository.commit(work.whole_tree, [change], "Searched\n")
    leaks = holding(repository, whole, tokens)
    dropped = [each for each in repository.changes(change, whole) if each.path in leaks]
    notes = [f"{each.path} {_HOLDS_A_TOKEN}" for each in dropped]
    own = work.own_commits
    history = repository.git.text("rev-list", *own, f"^{base}").split() if own else []
    if any(holding(repository, commit, tokens) for commit in history):
        own, notes = (), [*notes, f"the agent's own commits {_HOLDS_A_TOKEN}"]
    return replace(
        work,
        whole_tree=repository.undoing(whole, dropped),
        own_commits=own,
        holds_a_token=bool(holding(repository, change, tokens)),
        left_out=(*notes, *(name for name in work.left_out if name not in leaks)),
    )


def commit_work(
    repository: Repository, task: Task, collected: Collected, message: str, amend: bool = False
) -> tuple[str | None, str | None, tuple[str, ...]]:
    """The change is always one commit on the base. Each run's own stays under a ref."""
    whole = repository.commit(collected.tree, [task.base], message)
    if amend and task.commit:
        if repository.changes(task.commit, whole):
            refs.pin(repository, task.id, {"amended": task.commit})
        else:
            whole = task.commit
    paths = tuple(change.path for change in repository.changes(task.base, whole))
    commit = whole if paths else None
    aside = None
    if collected.whole_tree != collected.tree or collected.own_commits:
        aside = set_aside(repository, collected, commit or task.base)
    run = task.runs[-1]
    pins = {name: oid for name, oid in ((run, commit), (f"{run}-left-out", aside)) if oid}
    # A branch is pushed by `git push --all`, and a pin is not.
    shown = None if collected.holds_a_token else commit
    refs.publish(repository, task.id, pins, task.branch, (task.commit, shown))
    return commit, aside, paths
