"""Linear on loopback, with one team, one project and one person, whose key we hold.

    with MockLinear() as linear:            # linear.url, linear.env, SLUG
        issue = linear.add("Mend it")       # an id; every method also takes "ENG-1"
        linear.reply(issue, "The first.")
        linear.move(issue, "Done")
        linear.comments(issue), linear.state(issue), len(linear.requests)

It is also a `support.trackers.Bench`.
"""

import json
import threading
import time
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from orchestrata.domain.issues import TrackerSettings
from support.linear_graphql import Refused, answer, complexity

KEY = "lin_api_" + "dummy0" * 6
SLUG = "shop-0123456789ab"
STATES = {
    "Backlog": "backlog",
    "Todo": "unstarted",
    **dict.fromkeys(("In Progress", "Human Review", "Merging", "Rework"), "started"),
    "Done": "completed",
    "Canceled": "canceled",
}


def record(**fields):
    return {"id": str(uuid.uuid4()), **fields}


class MockLinear:
    """`requests` has each request's JSON. `before` and `after` are called with it, if set."""

    active, closed, page = "Todo", "Done", 50

    def __init__(self, folder="."):
        self.requests, self.points = [], []
        self.before = self.after = None
        self.headers = {}
        self.down = False
        self._failures, self._issues, self._comments = [], [], []
        self._clock, self._lock = 0, threading.RLock()
        self.person = record(name="Ada", displayName="ada", email="ada@example.com", app=False)
        self.team = record(key="ENG", name="Engineering", issues=self._issues)
        self.team["states"] = [record(name=n, type=t, team=self.team) for n, t in STATES.items()]
        self.states = {state["name"]: state for state in self.team["states"]}
        self.project = record(slugId=SLUG, name="Shop")
        self.elsewhere = record(slugId="secret-ba9876543210", name="Secret")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.linear = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/graphql"
        self.env = {"LINEAR_API_KEY": KEY}
        provider = {"endpoint": self.url, "project_slug": SLUG}
        self.settings = TrackerSettings(kind="linear", folder=str(folder), provider=provider)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, title, *, description=None, state=None, labels=(), blocked_by=(), **fields):
        """`fields` are Linear's own, such as `priority` or `project=linear.elsewhere`."""
        with self._lock:
            number, now = len(self._issues) + 1, self._now()
            issue = record(identifier=f"ENG-{number}", number=number, title=title, priority=0.0)
            issue |= {"description": description, "createdAt": now, "updatedAt": now}
            issue |= {"url": f"https://linear.example/ENG-{number}", "branchName": f"eng-{number}"}
            issue |= {"state": self.states[state or "Todo"], "team": self.team}
            issue |= {"project": self.project, "labels": [record(name=name) for name in labels]}
            issue |= {name: [] for name in ("comments", "attachments", "children", "relations")}
            issue |= {"creator": self.person, "history": []}
            issue["inverseRelations"] = [
                record(type="blocks", issue=self.issue(other), relatedIssue=issue)
                for other in blocked_by
            ]
            issue |= fields
            self._issues.append(issue)
            return issue["id"]

    def issue(self, name):
        """The record itself, which a test may change."""
        return _one(self._issues, "Issue", name)

    def state(self, name):
        return self.issue(name)["state"]["name"]

    def move(self, name, state):
        self.issue(name).update(state=self.states[state], updatedAt=self._now())

    def label(self, name, *labels):
        self.issue(name)["labels"] = [record(name=label) for label in labels]

    def note(self, name, **change):
        """An entry in its history, by the person unless `change` has another `actor`."""
        now = self._now()
        entry = record(createdAt=now, updatedAt=now, actor=self.person)
        self.issue(name)["history"].append(entry | change)

    def reply(self, name, text, **fields):
        """By the person, unless `fields` has another `user`, a `botActor` or an `externalUser`."""
        with self._lock:
            issue = self.issue(name)
            comment = record(body=text, issue=issue, user=self.person, createdAt=self._now())
            comment |= {"url": f"{issue['url']}#comment", "children": [], **fields}
            issue["comments"].append(comment)
            self._comments.append(comment)
            return comment["id"]

    def comments(self, name):
        return [comment["body"] for comment in self.issue(name)["comments"]]

    def remove(self, name):
        self.issue(name)["project"] = self.elsewhere

    def corrupt(self, name):
        self.issue(name)["title"] = None

    def go_down(self):
        """Connections are dropped, until `down` is set to False."""
        self.down = True

    def fail(self, status=500, body="", times=1, headers=None):
        """The next requests get this, and have no effect."""
        self._failures += [(status, body, headers or {})] * times

    def rate_limit(self, until, times=1):
        body = _errors("Rate limit exceeded", "RATELIMITED")
        requests = {"Limit": 2500, "Remaining": 0, "Reset": int(until * 1000)}
        points = {"Limit": 3_000_000, "Remaining": 2_000_000, "Reset": int(until * 1000) + 9000}
        headers = {f"X-RateLimit-Requests-{name}": n for name, n in requests.items()}
        headers |= {f"X-RateLimit-Complexity-{name}": n for name, n in points.items()}
        self.fail(400, body, times, headers)

    def serve(self, request, key):
        self.requests.append(request)
        if self.before:
            self.before(request)
        with self._lock:
            reply = self._failures.pop(0) if self._failures else self._reply(request, key)
        if self.after:
            self.after(request)
        return reply

    def _reply(self, request, key):
        if key != KEY:
            return 401, _errors("Authentication required", "AUTHENTICATION_ERROR"), {}
        self.points.append(complexity(request))
        if self.points[-1] > 10_000:
            return 400, _errors("Query too complex", "INPUT_ERROR"), {}
        projects = [self.project, self.elsewhere]
        root = {
            "viewer": self.person,
            "issues": self._issues,
            "comments": self._comments,
            "projects": projects,
            "teams": [self.team],
            "workflowStates": self.team["states"],
            "issue": lambda id: self.issue(id),
            "comment": lambda id: _one(self._comments, "Comment", id),
            "project": lambda id: _one(projects, "Project", id),
            "team": lambda id: _one([self.team], "Team", id),
            "organization": {"name": "Example"},
            "__type": lambda name: {"name": name},
            "commentCreate": self._create_comment,
            "commentUpdate": self._update_comment,
            "issueUpdate": self._update_issue,
        }
        try:
            return 200, {"data": answer(root, request)}, self.headers
        except Refused as error:
            return 200, _errors(str(error), "INPUT_ERROR") | {"data": None}, self.headers

    def _create_comment(self, input):
        id = input.get("id") or str(uuid.uuid4())
        if uuid.UUID(id).version != 4 or any(each["id"] == id for each in self._comments):
            raise Refused("The id is not a fresh UUID v4.")
        self.reply(input["issueId"], input["body"], id=id, parentId=input.get("parentId"))
        return {"success": True, "comment": self._comments[-1]}

    def _update_comment(self, id, input):
        comment = _one(self._comments, "Comment", id)
        comment.update(input)
        return {"success": True, "comment": comment}

    def _update_issue(self, id, input):
        self.move(id, _one(self.team["states"], "WorkflowState", input["stateId"])["name"])
        return {"success": True, "issue": self.issue(id)}

    def _now(self):
        """No two things happen in the same millisecond."""
        self._clock = max(self._clock + 1, int(time.time() * 1000) + 1)
        moment = datetime.fromtimestamp(self._clock / 1000, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _one(records, kind, name):
    for each in records:
        if name in (each["id"], each.get("identifier")):
            return each
    raise Refused(f"Entity not found: {kind}")


def _errors(message, code):
    return {"errors": [{"message": message, "extensions": {"code": code}}]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        linear = self.server.linear
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = linear.down or linear.serve(request, self.headers["Authorization"])
        if linear.down:
            self.close_connection = True
            return
        status, body, headers = reply
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
