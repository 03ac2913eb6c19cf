"""What people with write access, and CI, have said of a pull request."""

import contextlib
import logging
import re
from collections.abc import Collection, Iterator

from orchestrata.domain.pulls import Feedback
from orchestrata.domain.text import head, tail
from orchestrata.forge import text
from orchestrata.forge.errors import GitHubError
from orchestrata.forge.github import GitHub
from orchestrata.forge.records import (
    Account,
    CheckRun,
    CheckRuns,
    LineComment,
    Review,
    Statuses,
)

_CHARS = 8_000
_HUNK_LINES = 6
_LOG_BYTES = 2**20
_MAX_LOGS = 5
_LOG_NOISE = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;]*m", re.MULTILINE)

log = logging.getLogger(__name__)


async def from_people(github: GitHub, number: int, handled: Collection[str]) -> list[Feedback]:
    # Read in this order, a review that is submitted meanwhile is left whole for the next time.
    reviews = await github.api.all(f"/pulls/{number}/reviews", Review)
    on_lines = await github.api.all(f"/pulls/{number}/comments", LineComment)
    sent = {None, *(each.id for each in reviews if each.state not in ("PENDING", "DISMISSED"))}
    found: list[Feedback] = []

    async def add(name: str, user: Account | None, body: str | None, place: str = "") -> None:
        is_new = name not in handled and not text.is_marked(body)
        if is_new and user and body and body.strip() and await github.may_write(user):
            is_review = name.startswith("review")
            said = head(body.strip(), _CHARS)
            found.append(
                Feedback(name, "review" if is_review else "comment", user.login, said, place)
            )

    for review in reviews:
        if review.state in ("CHANGES_REQUESTED", "COMMENTED"):
            await add(f"review-{review.id}", review.user, review.body)
    for line in on_lines:
        if line.pull_request_review_id in sent:
            await add(f"line-{line.id}", line.user, line.body, _place(line))
    for comment in await github.comments(number):
        await add(f"comment-{comment.id}", comment.user, comment.body)
    return found


async def from_ci(github: GitHub, commit: str, handled: Collection[str]) -> list[Feedback]:
    """A job that was cancelled, or waits for leave to run, says nothing of the change."""
    found: list[Feedback] = []
    with _if_permitted():
        pages = await github.api.pages(f"/commits/{commit}/check-runs", CheckRuns)
        for run in (run for page in pages for run in page.check_runs):
            if run.conclusion in ("failure", "timed_out") and f"check-{run.id}" not in handled:
                said = await _said_by(github, run, with_log=len(found) < _MAX_LOGS)
                found.append(Feedback(f"check-{run.id}", "ci", run.name, said))
    with _if_permitted():
        for page in await github.api.pages(f"/commits/{commit}/status", Statuses):
            found += [
                Feedback(f"status-{each.id}", "ci", each.context, each.description or "")
                for each in page.statuses
                if each.state in ("failure", "error") and f"status-{each.id}" not in handled
            ]
    return found


def _place(comment: LineComment) -> str:
    """A hunk ends at the line that is meant."""
    line = comment.line or comment.original_line
    if line is None:
        return comment.path
    hunk = "\n".join(comment.diff_hunk.splitlines()[-_HUNK_LINES:])
    return f"{comment.path}:{line}\n{tail(hunk, _CHARS // 4)}".strip()


async def _said_by(github: GitHub, run: CheckRun, *, with_log: bool) -> str:
    output = "\n".join(filter(None, (run.output.title, run.output.summary, run.output.text)))
    parts = ["It timed out." * (run.conclusion == "timed_out"), head(output, _CHARS // 2)]
    if with_log and run.app and run.app.slug == "github-actions":
        try:
            parts.append(_failure_in(await github.api.log(job_log(run.id), _LOG_BYTES)))
        except GitHubError as error:
            if error.fault == "rate_limited":
                raise
            parts.append(f"Its log could not be read. {error}")
    return "\n".join(filter(None, parts))


def job_log(check_run: int) -> str:
    """A job of GitHub Actions has the id of its check run."""
    return f"/actions/jobs/{check_run}/logs"


def _failure_in(whole: str) -> str:
    """What leads up to the last error. The clean-up steps come after it."""
    before, error, after = _LOG_NOISE.sub("", whole).rpartition("##[error]")
    return tail(before + error + after.partition("\n")[0] if error else after, _CHARS).strip()


@contextlib.contextmanager
def _if_permitted() -> Iterator[None]:
    """A token that may not read CI can still bring the reviews."""
    try:
        yield
    except GitHubError as error:
        if error.status != 403:
            raise
        log.warning("CI is not followed. %s", error)
