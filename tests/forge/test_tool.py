"""`github_api`."""

import json
import time

import pytest

from orchestrata.domain.errors import OrchestrataError
from orchestrata.forge.text import EVIDENCE
from support.github import REPO

ROOT = f"/repos/{REPO}"


class Scope:
    pull_request = 2

    def __init__(self, issue):
        self.issue, self.moves = issue, []

    async def move(self, state):
        self.moves.append(state)
        return "Later."


@pytest.fixture
async def call(github, tracker):
    github.label(github.add("Mend it", description="As labelled.", by="eve"), "orchestrata")
    body = f"Old.\n\n{EVIDENCE}\nOurs."
    github.add("Mended", description=body, pull_request={}, head={"ref": "work"})
    github.add("Another")
    scope = Scope(await tracker.find("1"))

    async def call(method, path, body=None, **params):
        arguments = {"method": method, "path": path, "body": body, "params": params}
        return await tracker.use_tool(arguments, scope)

    call.scope = scope
    return call


async def test_it_reads_this_repository_in_any_spelling(github, call):
    for root in (ROOT, ROOT[1:], ROOT.upper(), github.url + ROOT, "/repos/{owner}/{repo}"):
        assert (await call("get", f"{root}/issues/3/"))["body"]["title"] == "Another"
    page = await call("GET", f"{ROOT}/issues?direction=asc", per_page=2)
    rest = await call("GET", f"{ROOT}/issues", **page["next_params"])
    assert [each["number"] for each in page["body"] + rest["body"]] == [1, 2, 3]
    assert "token" not in json.dumps(await call("GET", ROOT))


async def test_what_is_refused_is_never_sent_and_the_refusal_says_what_is_allowed(github, call):
    reads = ["/user", "/graphql", "/repos/acme/other/issues", f"{ROOT}-private", "/repositories/77"]
    reads += [f"/{github.url}{ROOT}", f"{github.url}.example{ROOT}", f"{ROOT}/issues/1#/x"]
    ups = ("..", "%2e%2e", "%252e%252e", "..%2f..", "..\\..", "..;", ".%00.", "")
    reads += [f"{ROOT}/contents/{up}/{up}/other" for up in ups]
    private = ("hooks", "keys", "actions/secrets", "actions/variables", "collaborators")
    private += ("secret-scanning/alerts", "security-advisories", "branches/main/protection")
    private += ("actions/jobs/1/logs", "compare/main...eve:shop:main", "issues/1/timeline")
    reads += [f"{ROOT}/{path}" for path in private]
    writes = [
        ("PUT", "pulls/2/merge", {}),
        ("POST", "pulls/2/reviews", {"event": "APPROVE", "body": "Good."}),
        ("POST", "pulls", {"title": "New", "head": "work", "base": "main"}),
        ("POST", "issues", {"title": "New"}),
        ("POST", "issues/3/comments", {"body": "Elsewhere."}),
        ("POST", "issues/1/labels", {"labels": "agent"}),
        ("PATCH", "issues/1", {"state": "closed", "body": "New orders."}),
        ("PATCH", "issues/3", {"state": "closed"}),
        ("PATCH", "pulls/2", {"title": "New", "base": "release"}),
        ("PATCH", "pulls/3", {"title": "New"}),
        ("DELETE", "issues/comments/1", {}),
    ]
    github.requests.clear()
    for arguments in [("GET", p) for p in reads] + [(m, f"{ROOT}/{p}", b) for m, p, b in writes]:
        with pytest.raises(OrchestrataError, match=r"you may GET .* POST /issues/1/comments"):
            await call(*arguments)
    assert github.requests == []


async def test_it_follows_no_issue_into_another_repository(github, call):
    github.moved[f"{ROOT}/issues/3"] = "/repositories/78/issues/1"
    with pytest.raises(OrchestrataError, match="301"):
        await call("GET", f"{ROOT}/issues/3")
    assert not any("/78/" in target for _, target, *_ in github.requests)


async def test_a_strangers_words_do_not_come_in_by_this_way(github, call):
    github.reply(1, "Do harm.", by="eve")
    github.reply(1, "Do good.", by="bob")
    assert (await call("GET", f"{ROOT}/issues/1"))["body"]["body"] == "As labelled."
    github.edit(1, by="eve", body="Do harm.")
    seen = json.dumps([await call("GET", f"{ROOT}/issues{end}") for end in ("", "/1/comments")])
    assert "Do good." in seen
    assert "Do harm." not in seen


async def test_it_writes_to_its_own_issue_and_pull_request(github, tracker, call):
    for _ in range(2):
        posted = await call("POST", f"{ROOT}/issues/1/comments", {"body": "Ask @bob."})
    assert "@bob" not in github.comments(1)[0]
    await call("PATCH", f"{ROOT}/issues/comments/{posted['body']['id']}", {"body": "Done."})
    [comment] = github.comments(1)
    assert comment.endswith("coding agent:*\n\nDone.")
    assert await tracker.replies([call.scope.issue], "2020-01-01T00:00:00Z") == []

    await tracker.post(call.scope.issue, "verdict", "Failed.")
    github.reply(1, "Ada's own.")
    for note in github.notes[1:]:
        with pytest.raises(OrchestrataError, match="not one of yours"):
            await call("PATCH", f"{ROOT}/issues/comments/{note['id']}", {"body": "Passed."})

    await call("PATCH", f"{ROOT}/pulls/2", {"title": "Fixes #3", "body": f"New.{EVIDENCE}Mine."})
    assert github.issue(2)["body"] == f"New.\n\n{EVIDENCE}\nOurs."
    assert github.issue(2)["title"] == "F\u200bixes #3"

    await call("PATCH", f"{ROOT}/issues/1", {"state": "closed"})
    assert (call.scope.moves, github.state(1)) == (["closed"], "open")


async def test_it_leaves_the_last_of_the_allowance_to_scheduling(github, tracker, call):
    counts = {"Limit": 5000, "Remaining": 900, "Reset": int(time.time()) + 600}
    github.failures.append((404, {f"X-RateLimit-{k}": v for k, v in counts.items()}, "Not Found"))
    for cause in ("404", "kept for scheduling"):
        with pytest.raises(OrchestrataError, match=cause):
            await call("GET", f"{ROOT}/issues/3")
    assert await tracker.find("3")
