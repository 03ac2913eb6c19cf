"""Publishing and following up, on a real kernel whose agent is a shell script."""

import shutil

import pytest

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.issues import IssueRef
from orchestrata.domain.pulls import Held
from orchestrata.domain.requests import Intent, Resume
from orchestrata.kernel.delivery import following
from orchestrata.kernel.delivery.following import follow_up, news
from orchestrata.kernel.delivery.holds import still_held
from orchestrata.kernel.delivery.publishing import publish
from orchestrata.kernel.kernel import Kernel
from orchestrata.workspace.repository import Repository
from support.user import User

# It resolves any conflict, or else does what the last line of its prompt with `do:` says.
AGENT = """cat > ~/prompt
if grep -q '^<<<<<<<' a.txt; then echo both > a.txt
else eval "$(grep "^do:" ~/prompt | tail -1 | cut -c4-)"; fi"""
WORKFLOW = ".github/workflows/ci.yml"


class Rig:
    def __init__(self, user):
        self.user, self.kernel = user, Kernel(user.state)

    async def start(self, command, check="true", dirty=False):
        repository = Repository.find(self.user.repo, self.user.env)
        session = await self.kernel.session_in(repository)
        intent = Intent(f"Mend it\ndo: {command}", checks=(check,), dirty=dirty)
        task = await self.kernel.create(session, repository, self.user.env, intent, lambda w: w)
        self.id = task.id
        return await self.settled()

    async def settled(self):
        await self.kernel.dispatcher.settled(self.id)
        return self.kernel.stored(self.id)

    async def publish(self, by_person=False, **more):
        await publish(self.kernel, self.id, self.user.env, by_person=by_person, **more)
        return await self.settled()

    async def follow_up(self):
        acted = await follow_up(self.kernel, self.id, self.user.env)
        await self.settled()
        return acted

    async def news(self):
        return (await news(self.kernel, self.kernel.stored(self.id), self.user.env)).feedback


@pytest.fixture
async def rig(tmp_path, github):
    user = User(tmp_path)
    user.commit({"a.txt": "one\n", "b.txt": "two\n"})
    user.agent(AGENT)
    github.adopt(user)
    rig = Rig(user)
    yield rig
    await rig.kernel.dispatcher.suspend()
    await rig.kernel.services.close()


async def test_what_others_push_is_merged_judged_and_never_overwritten(rig, github):
    task = await rig.start("echo 1 > a.txt", check="test ! -e bad.txt")
    url = "https://github.com/acme/app/issues/7"
    async with rig.kernel.holding(task.id) as journal:
        await journal.record(issue=IssueRef("WORKFLOW.md", "github", "7", "GH-7", "A", url))
    await rig.publish()
    assert github.commits(1) == [task.commit]
    github.edit(1, body=f"Bob's own words.\r\n{github.issue(1)['body']}")

    theirs = github.push(1, {"b.txt": "theirs\n"})
    github.review(1, "\ndo: echo 2 > a.txt")
    assert await rig.follow_up()
    await rig.publish()
    assert github.commits(1)[:-1] == [task.commit, theirs]
    assert (github.file(1, "a.txt"), github.file(1, "b.txt")) == ("2", "theirs")

    for files, command in (({"a.txt": "3\n"}, "echo 4 > a.txt"), ({"bad.txt": ""}, "")):
        github.reply(1, f"\ndo: {command or 'rm -f bad.txt; echo new > c.txt'}")
        assert await rig.follow_up()
        theirs = github.push(1, files)
        await rig.publish()
        assert github.tip(1) == theirs
        await rig.publish()
        assert github.commits(1)[-2] == theirs
    assert github.file(1, "a.txt") == "both"
    assert github.git("ls-tree", "--name-only", github.tip(1)).split() == [
        "a.txt",
        "b.txt",
        "c.txt",
    ]
    assert github.issue(1)["body"].startswith("Bob's own words.")
    assert github.issue(1)["body"].count(f"Closes {url}") == 1


async def test_nothing_is_pushed_that_failed_or_is_held_or_is_the_users_own(rig, github):
    await rig.start("mkdir -p .github/workflows; echo 1 > " + WORKFLOW, check="test ! -e bad.txt")
    with pytest.raises(Held, match=WORKFLOW):
        await rig.publish()
    assert github.git("branch", "--format=%(refname:short)") == "main"
    assert (await rig.publish(by_person=True)).status == "resolved"
    assert f"Accepted by a person: {WORKFLOW}" in github.issue(1)["body"]

    github.reply(1, "\ndo: echo 2 > a.txt")
    await rig.follow_up()
    await rig.publish()
    assert github.file(1, "a.txt") == "2"

    github.reply(1, f"\ndo: echo 2 > {WORKFLOW}")
    await rig.follow_up()
    for _ in range(2):
        with pytest.raises(Held):
            await rig.publish()
    assert sum("not pushed until a person" in each for each in github.comments(1)) == 1

    rig.user.configure(limits={"attempts": 1})
    github.reply(1, "\ndo: touch bad.txt")
    await rig.follow_up()
    with pytest.raises(OrchestrataError, match="needs work"):
        await rig.publish(by_person=True)
    assert not await rig.follow_up()
    assert "nothing was pushed" in github.comments(1)[-1]
    assert (len(github.commits(1)), github.file(1, WORKFLOW)) == (2, "1")

    github.move(1, "closed")
    assert await rig.follow_up()
    task = await rig.settled()
    assert (task.status, task.pull_request.state) == ("rejected", "closed")
    assert rig.user.git("for-each-ref", "--contains", task.commit)

    rig.user.write({"b.txt": "private\n"})
    await rig.start("echo 3 > a.txt", dirty=True)
    with pytest.raises(UsageError, match="uncommitted work"):
        await rig.publish(by_person=True)
    rig.user.commit({"b.txt": "private\n"})
    await rig.start("echo 3 > a.txt")
    with pytest.raises(UsageError, match="that `origin` does not have"):
        await rig.publish(by_person=True)
    assert len(github.git("for-each-ref").splitlines()) == 2
    await rig.publish(by_person=True, with_mine=True)
    assert github.file(2, "b.txt") == "private"


def test_an_acceptance_does_not_cover_a_file_that_a_hold_leaves_unnamed():
    holds = (f"{WORKFLOW} runs outside the sandbox.", "... and 2 more like that.")
    assert still_held(holds, holds, []) == ()
    assert still_held(holds, holds, [".github/workflows/z.yml"]) == holds[1:]
    assert still_held(holds, holds, [".github/workflows/\udcff.yml"]) == holds


async def test_feedback_is_from_writers_comes_once_and_is_bounded_for_ci(rig, github, monkeypatch):
    monkeypatch.setattr(following, "CI_ROUNDS", 1)
    await rig.start("echo more >> a.txt")
    task = await rig.publish()
    for name in ("eve", "tom", "lint[bot]"):
        github.reply(1, "Not for them to say.", by=name)
        github.review(1, "Not for them to say.", by=name)
        github.review_comment(1, "Not for them to say.", by=name)
    github.review(1, "Good.", state="APPROVED")
    github.review_comment(1, "A draft.", review=github.review(1, "A draft.", state="PENDING"))
    github.fail_ci(1, conclusion="cancelled")
    assert await rig.news() == ()

    stamp = "2027-01-01T10:00:00.1234567Z"
    github.fail_ci(1, log=f"{stamp} \x1b[31m1 failed\x1b[0m\n{stamp} ##[error]Exit 1\n{stamp} Tidy")
    status = {"context": "deploy", "state": "error", "description": "No room", "_of": task.commit}
    github.statuses.append(github.record("ada", **status))
    assert [each.text for each in await rig.news()] == ["1 failed\n##[error]Exit 1", "No room"]

    def end_before_queueing(*_, **__):
        raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(following.Journal, "become", end_before_queueing)
        await rig.follow_up()
    assert await rig.follow_up()
    assert not await rig.follow_up()
    assert len(rig.kernel.services.briefs.load(rig.id).responses) == 1
    await rig.publish()
    for _ in range(2):
        github.fail_ci(1)
        assert not await rig.follow_up()
    assert sum("CI still fails" in each for each in github.comments(1)) == 1

    github.reply(1, f"> {github.comments(1)[-1]}\nWhy?\ndo: echo Because")
    assert await rig.follow_up()
    task = await rig.publish()
    assert github.comments(1)[-1].endswith("Nothing was changed.\n\nBecause")
    assert (task.attempts, len(github.commits(1)), await rig.news()) == (3, 2, ())

    async with rig.kernel.holding(rig.id) as journal:
        await journal.record(commit=github.commits(1)[0])
    with pytest.raises(OrchestrataError, match="not the one that the gate passed"):
        await rig.publish(by_person=True)


async def test_reviewers_who_were_told_of_a_setback_hear_how_it_ended(rig, github):
    rig.user.configure(limits={"attempts": 1})
    await rig.start("echo 1 > a.txt", check="test ! -e bad.txt")
    await rig.publish()
    github.reply(1, "\ndo: if [ -e bad.txt ]; then rm bad.txt; echo Mended; else touch bad.txt; fi")
    assert await rig.follow_up()
    assert not await rig.follow_up()
    await rig.kernel.resume(rig.id, rig.user.env, Resume())
    await rig.settled()
    for _ in range(2):
        await rig.publish()
    [_, setback, reply] = github.comments(1)
    assert "nothing was pushed" in setback
    assert reply.endswith("Nothing was changed.\n\nMended")


async def test_a_pull_request_does_not_name_the_home_folder(rig, github):
    home = rig.user.home
    await rig.start(f"echo 1 > a.txt; echo {home}/summary", check=f"{home}/check || true")
    await rig.publish()
    github.reply(1, f"\ndo: echo {home}/reply")
    await rig.follow_up()
    await rig.publish()
    github.reply(1, "\ndo: true")
    await rig.follow_up()
    async with rig.kernel.holding(rig.id) as journal:
        await journal.become("blocked", reasons=(f"It is kept in {home}/reason",))
    await rig.follow_up()
    ours = "".join([github.issue(1)["body"], *github.comments(1)[1::2]])
    assert all(f"~/{each}" in ours for each in ("summary", "check", "reply", "reason")), ours
    assert str(home) not in ours.replace("\u200b", "")


async def test_a_large_file_is_uploaded_though_no_hook_runs(rig, github):
    user = rig.user
    for program in ("git-lfs", "sh"):
        (user.bin / program).symlink_to(shutil.which(program))
    user.git("lfs", "install", "--skip-repo")
    user.git("remote", "set-url", "origin", github.bare.as_uri())
    user.commit({".gitattributes": "*.dat filter=lfs -text\n", "old.dat": "mine\n"})
    await rig.start("echo large > new.dat")
    await rig.publish(by_person=True, with_mine=True)
    assert {f.read_text() for f in github.bare.glob("lfs/objects/*/*/*")} == {"mine\n", "large\n"}
