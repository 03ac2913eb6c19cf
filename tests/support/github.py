"""GitHub on loopback, beside a real bare repository. The token is that of `ada`, who may write.

    with MockGitHub(folder) as github:      # github.url, github.env, github.bare, REPO
        github.adopt(user)                  # it becomes `origin`, and the user gets `env`
        issue = github.add("Mend it", labels=["agent"])     # "1"; numbers may be text or int
        github.reply(issue, "The first.", by="eve")         # eve has no access
        [pull] = github.pulls               # as the API has them
        github.review_comment(pull["number"], "Rename it.")
        github.fail_ci(pull["number"], log="1 failed")
        github.commits(pull["number"]), github.comments(issue), github.merge(pull["number"])

It is also a `support.trackers.Bench`.
"""

import os
import subprocess
import threading
import time
from datetime import UTC, datetime
from http.server import ThreadingHTTPServer
from pathlib import Path

from orchestrata.domain.issues import TrackerSettings
from support.github_routes import REPO, TOKEN, Handler, account

__all__ = ["REPO", "TOKEN", "MockGitHub"]


class MockGitHub:
    """`requests` has each request's method, target, body and status.

    `before` and `after` are called with the method and the path, if set, and `after` before the
    reply is sent. `failures` holds a status, headers and a message for each of the next requests.
    """

    active, closed, page = "open", "closed", 100

    def __init__(self, folder, *, private=False):
        self.bare = Path(folder, "shop.git")
        self.private = private
        self.access = {"ada": "admin", "bob": "write", "tom": "read"}
        self.requests, self.failures = [], []
        self.before = self.after = None
        self.down = False
        self.issues, self.moved, self.logs = {}, {}, {}
        self.notes, self.reviews, self.line_comments, self.checks, self.statuses = (
            [] for _ in range(5)
        )
        self.lock, self._clock, self._ids = threading.RLock(), 0, 1000
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"GITHUB_TOKEN": TOKEN, "GITHUB_API_URL": self.url, "GITHUB_REPOSITORY": REPO}
        provider = {"api_url": self.url, "repo": REPO}
        self.settings = TrackerSettings(kind="github", folder=str(folder), provider=provider)

    def __enter__(self):
        self.bare.mkdir()
        self.git("init", "-q", "--bare", "-b", "main")
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def git(self, *arguments, stdin="", check=True, **env):
        env |= {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": str(self.bare)}
        command = ["git", "-c", "user.name=Bob", "-c", "user.email=bob@example.com", *arguments]
        done = subprocess.run(command, env=env, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.strip()

    def adopt(self, user, *, over_http=False):
        user.git("push", "-q", str(self.bare), "main")
        user.git("remote", "add", "origin", f"{self.url}/{REPO}.git" if over_http else self.bare)
        user.env |= self.env

    def now(self):
        """To the second, as GitHub has it, and never the same twice."""
        self._clock = max(self._clock + 1, int(time.time()))
        return datetime.fromtimestamp(self._clock, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def record(self, by, **fields):
        self._ids += 1
        now = self.now()
        made = {"id": self._ids, "created_at": now, "updated_at": now}
        return made | {"user": account(by), "author_association": "MEMBER", **fields}

    # Issues

    def add(self, title, *, description=None, state=None, labels=(), by="ada", **fields):
        with self.lock:
            number = max(self.issues, default=0) + 1
            self.issues[number] = self.record(
                by, number=number, title=title, body=description, state=state or "open"
            ) | {"html_url": f"{self.url}/{REPO}/issues/{number}", "labels": [], "assignee": None}
            self.issues[number] |= {"node_id": f"I_{number}", "_events": [], "_edits": [], **fields}
            for name in labels:
                self.label(number, name, by=by)
        return str(number)

    def issue(self, number):
        return self.issues[int(str(number).removeprefix("GH-"))]

    def label(self, number, name, by="ada"):
        with self.lock:
            issue = self.issue(number)
            issue["labels"].append({"name": name})
            self._happen(issue, "LabeledEvent", by, label={"name": name})

    def edit(self, number, by="ada", **fields):
        """Change `title`, `body` or `state`."""
        with self.lock:
            issue = self.issue(number)
            issue |= fields | {"updated_at": self.now()}
            if "title" in fields:
                self._happen(issue, "RenamedTitleEvent", by)
            if "body" in fields:
                issue["_edits"].append({"editedAt": issue["updated_at"], "editor": _actor(by)})

    def move(self, number, state):
        self.edit(number, state=state)

    def state(self, number):
        return self.issue(number)["state"]

    def reply(self, number, text, by="ada"):
        """A comment on an issue, or in a pull request's conversation."""
        with self.lock:
            issue = self.issue(number)
            url = f"{self.url}/repos/{REPO}/issues/{issue['number']}"
            self.notes.append(note := self.record(by, body=text, issue_url=url))
            issue["updated_at"] = note["created_at"]
        return note

    def comments(self, number):
        end = f"/{self.issue(number)['number']}"
        return [each["body"] for each in self.notes if each["issue_url"].endswith(end)]

    def remove(self, number):
        self.issue(number)["_deleted"] = True

    def corrupt(self, number):
        self.issue(number)["title"] = None

    def go_down(self):
        self.down = True

    def _happen(self, issue, kind, by, **fields):
        issue["updated_at"] = now = self.now()
        event = {"__typename": kind, "createdAt": now, "actor": _actor(by), **fields}
        issue["_events"].append(event)

    # Pull requests

    @property
    def pulls(self):
        return [each for each in [*self.issues.values()] if "pull_request" in each]

    def tip(self, number):
        return self.git("rev-parse", self.issue(number)["head"]["ref"])

    def commits(self, number):
        """The oldest first."""
        pull = self.issue(number)
        span = f"{pull['base']['ref']}..{pull['head']['ref']}"
        return self.git("rev-list", "--reverse", span).split()

    def file(self, number, name):
        return self.git("show", f"{self.tip(number)}:{name}")

    def push(self, number, files):
        """Someone else adds a commit to the pull request."""
        parent, index = self.tip(number), {"GIT_INDEX_FILE": str(self.bare / "scratch")}
        self.git("read-tree", parent, **index)
        for name, text in files.items():
            blob = self.git("hash-object", "-w", "--stdin", stdin=text)
            self.git("update-index", "--add", "--cacheinfo", f"100644,{blob},{name}", **index)
        commit = self.git(
            "commit-tree", "-p", parent, "-m", "Mine", self.git("write-tree", **index)
        )
        self.git("update-ref", f"refs/heads/{self.issue(number)['head']['ref']}", commit)
        return commit

    def review(self, number, text, state="CHANGES_REQUESTED", by="bob"):
        self.reviews.append(review := self.record(by, body=text, state=state, _of=int(number)))
        return review

    def review_comment(self, number, text, path="a.txt", line=1, by="bob", review=None):
        place = {"path": path, "line": line, "diff_hunk": "@@ -1 +1 @@\n+the line"}
        place["pull_request_review_id"] = review and review["id"]
        self.line_comments.append(self.record(by, body=text, _of=int(number), **place))

    def fail_ci(self, number, log="", name="tests", conclusion="failure"):
        """A job of GitHub Actions ends, on the commit that the pull request now has."""
        run = self.record("ada", name=name, conclusion=conclusion, _of=self.tip(number))
        self.logs[run["id"]] = log
        self.checks.append(run | {"app": {"slug": "github-actions"}, "output": {"title": None}})

    def merge(self, number):
        pull = self.issue(number)
        self.git("update-ref", f"refs/heads/{pull['base']['ref']}", self.tip(number))
        self.edit(number, state="closed", merged_at=self.now())


def _actor(login):
    return {"login": login, "__typename": account(login)["type"]}
