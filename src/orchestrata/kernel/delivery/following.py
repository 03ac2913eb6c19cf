"""Following a task's pull request: its feedback, its merge or its closing."""

from msgspec.structs import replace

from orchestrata.domain.places import Env
from orchestrata.domain.pulls import Feedback, News, PullRequest, PullState
from orchestrata.domain.records import CLOSED, Task
from orchestrata.forge import feedback, pulls
from orchestrata.kernel.delivery import pull_text
from orchestrata.kernel.delivery.origin import origin_of
from orchestrata.kernel.delivery.publishing import full_env, tell_setback
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel

CI_ROUNDS = 3
_ROUND_CHARS = 60_000


async def news(kernel: Kernel, task: Task, env: Env) -> News:
    """The state of the task's pull request, and the feedback that its agent has not had.

    CI is left out once the task has a newer commit.
    """
    pull = task.pull_request
    assert pull
    github = (await origin_of(kernel.services, task, env)).github
    state = pulls.state_of(await pulls.numbered(github, pull.number, pull.branch))
    if state != "open":
        return News(state)
    said = await feedback.from_people(github, pull.number, pull.handled)
    if task.commit == pull.commit:
        said += await feedback.from_ci(github, pull.head, pull.handled)
    return News(state, tuple(said))


async def follow_up(kernel: Kernel, task_id: str, env: Env) -> bool:
    """Act on the news. True if the task has gone back to its agent, or has been closed."""
    seen = kernel.stored(task_id)
    if seen.pull_request is None or seen.status in CLOSED:
        return False
    env = full_env(kernel, task_id, env)
    # GitHub may be slow, and nobody's `cancel` should wait for it.
    found = await news(kernel, seen, env)
    async with kernel.holding(task_id) as journal:
        task, pull = journal.task, journal.task.pull_request
        if pull is None or task.status in CLOSED:
            return False
        if found.state != "open":
            await _close(kernel, journal, found.state)
            return True
        if task.status in ("needs_work", "blocked"):
            lead = "The work on this feedback has stopped, and nothing was pushed:"
            origin = await origin_of(kernel.services, task, env)
            await tell_setback(journal, origin, lead, kernel.stored(task_id).reasons)
        if pull != seen.pull_request or task_id in kernel.services.live:
            return False
        return await _hand_over(kernel, journal, env, _due(task, pull, found.feedback))


def _due(task: Task, pull: PullRequest, found: tuple[Feedback, ...]) -> list[Feedback]:
    """The feedback to give the agent now. A task that the user has stopped stays stopped."""
    if (task.waiting_for or task.status) not in ("resolved", "needs_work", "review", "answer"):
        return []
    is_current = task.status == "resolved" and task.commit == pull.commit
    due, room = [], _ROUND_CHARS
    for each in found:
        if room > 0 and (each.kind != "ci" or is_current):
            due.append(each)
            room -= len(each.text) + len(each.place)
    return due


async def _hand_over(kernel: Kernel, journal: Journal, env: Env, due: list[Feedback]) -> bool:
    """The ids are stored in the transaction that queues the task, so each counts exactly once."""
    task, pull = journal.task, journal.task.pull_request
    if not (pull and due):
        return False
    rounds = pull.ci_rounds + 1 if all(each.kind == "ci" for each in due) else 0
    pull = replace(pull, handled=(*pull.handled, *(each.id for each in due)), ci_rounds=rounds)
    if rounds > CI_ROUNDS:
        words = (
            f"CI still fails after {CI_ROUNDS} tries to mend it, so the agent has stopped. "
            "A comment from someone with write access sets it to work again."
        )
        github = (await origin_of(kernel.services, task, env)).github
        await github.post(pull.number, f"{task.id} ci {pull.head}", words)
        notices = tuple(dict.fromkeys((*task.notices, words)))
        await journal.record(pull_request=pull, notices=notices)
        return False
    words = kernel.services.redactor.without_held(pull_text.for_agent(pull.number, due))
    # A comment may be a question or praise, so it is no fault to change nothing.
    pull = replace(pull, owes_reply=True)
    await kernel.pass_on(journal, env, words, wants_change=False, pull_request=pull)
    return True


async def _close(kernel: Kernel, journal: Journal, state: PullState) -> None:
    await kernel.dispatcher.stop(journal, "cancelled")
    task, pull = journal.task, journal.task.pull_request
    assert pull
    reasons = [] if state == "merged" else ["Its pull request was closed."]
    if task.commit and task.commit != pull.commit:
        reasons.append(f"Its latest work, {task.commit[:12]}, was not pushed. It is kept.")
    await journal.become(
        "landed" if state == "merged" else "rejected",
        reasons=tuple(reasons),
        pull_request=replace(pull, state=state, problem=None),
    )
    await kernel.close(journal)
