"""What a user sets out to do. Each has a start, a next step, and effects that are counted."""

import contextlib
import json
import time

from faults.trial import WORK

from support.github import MockGitHub
from support.serving import comments_on, file_issue, reply_to, write_workflow
from support.team import APPROVE, hire, says

INTENT = {"text": "Do the work", "checks": ["ls work-*"]}


class Scenario:
    """`prepare` runs once, with no fault. Every trial starts from a copy of what it leaves."""

    def prepare(self, trial):
        trial.user.agent(WORK)

    def around(self, user):
        return contextlib.nullcontext()


class Task(Scenario):
    """From `intent` to its verdict."""

    def step(self, trial):
        if not (task := trial.settled()):
            trial.call("task.create", **INTENT)
        return task

    def count(self, trial, task):
        assert (task["status"], task["verified"]) == ("resolved", True), task["reasons"]
        assert (len(trial.tasks()), trial.finished_runs(task)) == (1, 1)
        assert len(trial.events(task, "verdict")) == 1
        assert trial.seen <= set(task["artifacts"])


class Landing(Scenario):
    """`approve`, on a branch that has moved."""

    dirty = False

    def prepare(self, trial):
        trial.user.agent(f"{WORK}; echo more >> a.txt")
        trial.user.write({"b.txt": "not committed\n"})
        trial.call("task.create", **INTENT, dirty=self.dirty)
        trial.settled()
        if not self.dirty:
            trial.user.commit({"c.txt": "since\n"})

    def step(self, trial):
        task = trial.settled()
        if task["status"] == "resolved":
            is_in = (trial.user.repo / "a.txt").read_text() != "one\n"
            assert trial.may_fail or not is_in, "it has landed, and does not say so"
            trial.call("task.approve", task=task["id"])
            return None
        return task

    def count(self, trial, task):
        user = trial.user
        assert (task["status"], task["attempts"]) == ("landed", 1), task["reasons"]
        assert len(trial.events(task, "landed")) == 1
        assert len(trial.call("task.review", task=task["id"])["approvals"]) == 1
        assert (user.repo / "a.txt").read_text() == "one\nmore\n"
        assert (user.repo / "b.txt").read_text() == "not committed\n"
        assert user.git("rev-list", "--count", "HEAD") == ("1" if self.dirty else "3")
        if not self.dirty:
            assert user.git("status", "--short") == "M b.txt"
            assert user.git("rev-parse", "HEAD") == task["commit"]


class DirtyLanding(Landing):
    """`approve`, for a task that started from uncommitted work."""

    dirty = True


class Conflict(Scenario):
    """`approve` meets a conflict, the agent mends it, and the second `approve` lands."""

    def prepare(self, trial):
        trial.user.agent(f"{WORK}; grep -q conflict && echo both > a.txt || echo mine > a.txt")
        trial.call("task.create", **INTENT)
        trial.settled()
        trial.user.commit({"a.txt": "theirs\n"})

    def step(self, trial):
        if (task := trial.settled())["status"] == "resolved":
            trial.call("task.approve", task=task["id"])
            return None
        return task

    def count(self, trial, task):
        assert (task["status"], trial.finished_runs(task)) == ("landed", 2), task["reasons"]
        assert (trial.user.repo / "a.txt").read_text() == "both\n"
        assert trial.user.git("rev-list", "--count", "HEAD") == "3"


class Delegation(Task):
    """A parent whose child asks for a review."""

    def prepare(self, trial):
        user = trial.user
        user.agent(f"{WORK}; echo x >> child.txt; {says({'needs_review': True})}", "child")
        delegate = "[ -e child.txt ] || tool delegate agent=child task=Work"
        user.agent_with_tools(f"{WORK}; {delegate}; {delegate}; true")

    def count(self, trial, task):
        assert (task["status"], task["waiting_for"]) == ("waiting", "review"), task["reasons"]
        assert (trial.user.file_in(task, "child.txt"), trial.finished_runs(task)) == ("x", 1)
        statuses = [child["status"] for child in trial.tasks()[1:]]
        assert statuses.count("landed") == 1, statuses


class Build(Scenario):
    """A card, through its coder and its reviewer."""

    def prepare(self, trial):
        hire(trial.user, coder=WORK, checker=says(APPROVE))
        card = trial.call("board.create", **INTENT)["id"]
        for agent, role in (("coder", "coder"), ("checker", "reviewer")):
            trial.call("board.assign", task=card, agent=agent, role=role)
        trial.call("board.move", task=card, column="spec_review")
        trial.call("board.approve_spec", task=card)

    def step(self, trial):
        card = trial.settled()
        if card["column"] == "ready_for_build":
            trial.call("build.start", task=card["id"])
            return None
        return card

    def count(self, trial, card):
        assert (card["column"], card["verified"]) == ("human_review", True), card["reasons"]
        children = trial.tasks()[1:]
        assert [trial.finished_runs(child) for child in children] == [1, 1]
        assert [each["message"]["author"] for each in trial.events(card, "message")][1:] == [
            "checker"
        ]
        assert trial.seen <= set(card["artifacts"])


def is_answered(pull):
    return not (pull["owes_reply"] or pull["is_set_back"])


class PullRequest(Scenario):
    """`approve --pr`, a reviewer's comment, the agent's second commit and reply, and the merge."""

    def prepare(self, trial):
        trial.user.agent(f"grep -c heron > heard; {WORK}")
        trial.call("task.create", **INTENT)
        trial.settled()

    @contextlib.contextmanager
    def around(self, user):
        with MockGitHub(user.folder) as self.github:
            self.github.adopt(user)
            self.commented = False
            yield

    def step(self, trial):
        github, task = self.github, trial.settled()
        pull = task["pull_request"]
        if pull is None:
            trial.call("task.approve", task=task["id"], pr=True)
        elif not self.commented:
            self.commented = True
            github.review_comment(1, "Add a heron.")
        elif task["status"] not in ("resolved", "queued", "running"):
            return task
        elif pull["handled"] and is_answered(pull) and github.pulls[0]["state"] == "open":
            self.commits = github.commits(1)
            github.merge(1)
        trial.nudge()
        return None

    def count(self, trial, task):
        assert (task["status"], trial.finished_runs(task)) == ("landed", 2), task["reasons"]
        assert (len(self.github.pulls), len(self.commits)) == (1, 2)
        *setbacks, reply = self.github.comments(1)
        assert len(setbacks) <= trial.resumes and f"Pushed {self.commits[1]}" in reply
        assert len(trial.events(task, "answer")) == 1
        assert trial.user.file_in(task, "heard") == "1"


class Issue(Scenario):
    """A tracker's issue: a question and its answer, the hand-in, a reply, and a second hand-in."""

    def prepare(self, trial):
        ask = "grep -q Green <<<$prompt || tool ask_human question=Colour?"
        trial.user.agent_with_tools(f"prompt=$(cat); {WORK}; {ask}")

    @contextlib.contextmanager
    def around(self, user):
        write_workflow(user)
        file_issue(user, "one", "Paint it")
        yield

    def step(self, trial):
        trial.settled()
        said = comments_on(trial.user, "one")
        for seen, reply in (("Colour?", "Green"), ("is resolved", "Add a heron")):
            if seen in said and reply not in said:
                reply_to(trial.user, "one", reply)
        time.sleep(0.05)
        return said.count("is resolved") > 1 and trial.settled()

    def count(self, trial, task):
        said = comments_on(trial.user, "one")
        assert (said.count("It asks: Colour?"), said.count("is resolved")) == (1, 2), said
        brief = json.loads((trial.user.state / f"briefs/{task['id']}.json").read_text())
        for heard in (str(brief["responses"]), str(trial.events(task, "answer"))):
            assert (heard.count("Green"), heard.count("heron")) == (1, 1), heard
        assert len(trial.tasks()) == 1


SCENARIOS = {
    "task": Task,
    "landing": Landing,
    "dirty-landing": DirtyLanding,
    "conflict": Conflict,
    "delegation": Delegation,
    "build": Build,
    "pull-request": PullRequest,
    "issue": Issue,
}
