"""Finding, opening and describing the one pull request of a branch."""

from orchestrata.domain.pulls import PullState
from orchestrata.domain.text import one_line
from orchestrata.forge import text
from orchestrata.forge.errors import GitHubError
from orchestrata.forge.github import GitHub
from orchestrata.forge.records import Pull


def state_of(pull: Pull) -> PullState:
    return "merged" if pull.merged_at else pull.state


async def numbered(github: GitHub, number: int, branch: str) -> Pull:
    pull = await github.api.get(f"/pulls/{number}", Pull)
    if pull.head.ref != branch:
        raise GitHubError(
            "response",
            f"{pull.html_url} is not the pull request of `{branch}`.",
            "Check the remote `origin` and $GITHUB_REPOSITORY.",
        )
    return pull


async def of_branch(github: GitHub, branch: str) -> Pull | None:
    owner = (await github.repo()).full_name.partition("/")[0]
    found = await github.api.all("/pulls", Pull, {"head": f"{owner}:{branch}", "state": "all"})
    own = (each for each in found if each.head.ref == branch)
    return min(own, key=lambda each: each.state != "open", default=None)


async def create(github: GitHub, branch: str, base: str, title: str, body: str) -> Pull:
    fields = {"head": branch, "base": base, "title": as_title(title), "body": body}
    try:
        return await github.api.write("POST", "/pulls", fields, Pull)
    except GitHubError as error:
        # GitHub refuses a second one for a branch, and an earlier request may only now have ended.
        if error.status == 422 and (pull := await of_branch(github, branch)):
            return pull
        raise


async def describe(github: GitHub, pull: Pull, title: str | None, body: str | None) -> Pull:
    wanted = {"title": title and as_title(title), "body": body}
    changes = {name: new for name, new in wanted.items() if new and new != getattr(pull, name)}
    if not changes:
        return pull
    return await github.api.write("PATCH", f"/pulls/{pull.number}", changes, Pull)


def as_title(words: str) -> str:
    return text.inert(one_line(words, text.TITLE_CHARS))
