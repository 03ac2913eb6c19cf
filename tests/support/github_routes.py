"""The mock GitHub's routes, with paging, ETags and refusals as GitHub documents them."""

import base64
import contextlib
import hashlib
import json
import os
import re
import subprocess
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "dummy-forge-" + "0a" * 12
REPO, REPO_ID = "acme/shop", 77


class Refused(Exception):
    def __init__(self, status, message, headers=None, **more):
        self.reply = status, {"message": message, **more}, headers or {}


def account(login):
    return {"login": login, "id": len(login), "type": "Bot" if login.endswith("[bot]") else "User"}


def public(value):
    if isinstance(value, dict):
        return {k: public(v) for k, v in value.items() if not k.startswith("_") or k[1] == "_"}
    return [public(each) for each in value] if isinstance(value, list) else value


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.github = github = self.server.github
        target = urlsplit(self.path)
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if target.path.startswith(f"/{REPO}.git/"):
            return self.serve_git(target, data)
        if target.path.startswith("/storage/"):
            assert "Authorization" not in self.headers
            return self.send(200, github.logs[int(target.path[9:])].encode(), {})
        self.query, self.body = dict(parse_qsl(target.query)), json.loads(data or "null")
        self.more = {}
        if github.before:
            github.before(self.command, target.path)
        try:
            with github.lock:
                value = public(self.route(target.path))
            status, headers = 201 if self.command == "POST" else 200, self.more
        except Refused as refused:
            status, value, headers = refused.reply
        data = json.dumps(value).encode()
        if status == 200 and self.command == "GET":
            headers["ETag"] = f'W/"{hashlib.sha256(data).hexdigest()}"'
            if self.headers["If-None-Match"] == headers["ETag"]:
                status, data = 304, b""
        github.requests.append((self.command, self.path, self.body, status))
        if github.after:
            github.after(self.command, target.path)
        return self.send(status, data, headers)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def send(self, status, data, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def serve_git(self, target, data):
        secret = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {secret}":
            return self.send(401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        if self.github.before:
            self.github.before(self.command, target.path)
        env = {"PATH": os.environ["PATH"], "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "ada"}
        env |= {"GIT_PROJECT_ROOT": str(self.github.bare), "REQUEST_METHOD": self.command}
        env |= {"PATH_INFO": target.path.partition(".git")[2], "QUERY_STRING": target.query}
        env |= {"CONTENT_TYPE": self.headers.get("Content-Type", "")}
        done = subprocess.run(["git", "http-backend"], env=env, input=data, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        if self.github.after:
            self.github.after(self.command, target.path)
        return self.send(200, body, dict(x.split(": ", 1) for x in head.decode().splitlines()))

    def route(self, path):
        github = self.github
        if github.down:
            raise Refused(503, "Service Unavailable")
        if github.failures:
            status, headers, message = github.failures.pop(0)
            raise Refused(status, message, dict(headers))
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            raise Refused(401, "Bad credentials")
        if path in github.moved:
            raise Refused(301, "Moved Permanently", {"Location": github.url + github.moved[path]})
        path = re.sub(rf"^/(repos/{REPO}|repositories/{REPO_ID})(?=/|$)", "~", path)
        for pattern, serve in ROUTES.items():
            if found := re.fullmatch(pattern, f"{self.command} {path}"):
                return serve(self, *found.groups())
        raise Refused(404, "Not Found")

    def paged(self, items):
        size, page = min(int(self.query.get("per_page", 30)), 100), int(self.query.get("page", 1))
        if page * size < len(items):
            path = urlsplit(self.path).path.replace(f"/repos/{REPO}", f"/repositories/{REPO_ID}")
            following = f"{self.github.url}{path}?{urlencode(self.query | {'page': page + 1})}"
            self.more["Link"] = f'<{following}>; rel="next"'
        return items[(page - 1) * size : page * size]

    def of(self, items, owner):
        return self.paged([each for each in items if str(each["_of"]) == owner])

    def repo(self):
        about = {"id": REPO_ID, "full_name": REPO, "private": self.github.private}
        return about | {"temp_clone_token": "a-token-for-cloning"}

    def permission(self, login):
        otherwise = "none" if self.github.private else "read"
        return {"permission": self.github.access.get(login, otherwise)}

    def listed(self, items):
        state = self.query.get("state", "open")
        kept = [i for i in items if state in ("all", i["state"]) and "_deleted" not in i]
        return self.paged(kept if self.query.get("direction") == "asc" else kept[::-1])

    def issue(self, number):
        if not (issue := self.github.issues.get(int(number))):
            raise Refused(404, "Not Found")
        if "_deleted" in issue:
            raise Refused(410, "This issue was deleted")
        return issue

    def change(self, number):
        self.github.edit(self.issue(number)["number"], **self.body)
        return self.issue(number)

    def comments(self, number=None):
        end, since = f"/{self.issue(number)['number']}" if number else "", self.query.get("since")
        notes = (each for each in self.github.notes if each["issue_url"].endswith(end))
        return self.paged([each for each in notes if each["updated_at"] >= (since or "")])

    def change_comment(self, number):
        [note] = [each for each in self.github.notes if each["id"] == int(number)]
        note |= self.body
        return note

    def pulls(self):
        head = self.query.get("head")
        return self.listed([p for p in self.github.pulls if head in (None, p["head"]["label"])])

    def open_pull(self):
        github, head, base = self.github, self.body["head"], self.body["base"]
        problem = None
        if any(p["head"]["ref"] == head and p["state"] == "open" for p in github.pulls):
            problem = f"A pull request already exists for acme:{head}."
        elif not github.git("rev-list", f"refs/heads/{base}..refs/heads/{head}", check=False):
            problem = f"No commits between {base} and {head}"
        if problem:
            raise Refused(422, "Validation Failed", errors=[{"code": "custom", "message": problem}])
        sides = {"head": {"ref": head, "label": f"acme:{head}"}, "base": {"ref": base}}
        number = github.add(self.body["title"], description=self.body["body"], **sides)
        url = f"{github.url}/{REPO}/pull/{number}"
        github.issue(number).update(html_url=url, merged_at=None, pull_request={"html_url": url})
        return github.issue(number)

    def job_log(self, job):
        raise Refused(302, "Found", {"Location": f"{self.github.url}/storage/{job}"})

    def history(self):
        issue = self.issue(self.body["variables"]["number"])
        edits = issue["_edits"][::-1]
        found = {
            "title": issue["title"],
            "body": issue["body"] or "",
            "lastEditedAt": edits[0]["editedAt"] if edits else None,
            "editor": edits[0]["editor"] if edits else None,
            "userContentEdits": {"totalCount": len(edits), "nodes": edits[:100]},
            "timelineItems": {"nodes": issue["_events"][-100:]},
        }
        return {"data": {"repository": {"issue": found}}}


ROUTES = {
    "GET /user": lambda h: account("ada"),
    "POST /graphql": Handler.history,
    "GET ~": Handler.repo,
    r"GET ~/collaborators/([^/]+)/permission": Handler.permission,
    "GET ~/issues": lambda h: h.listed([*h.github.issues.values()]),
    "GET ~/issues/comments": Handler.comments,
    r"GET ~/(?:issues|pulls)/(\d+)": Handler.issue,
    r"PATCH ~/(?:issues|pulls)/(\d+)": Handler.change,
    r"GET ~/issues/(\d+)/comments": Handler.comments,
    r"POST ~/issues/(\d+)/comments": lambda h, number: h.github.reply(number, h.body["body"]),
    r"PATCH ~/issues/comments/(\d+)": Handler.change_comment,
    "GET ~/pulls": Handler.pulls,
    "POST ~/pulls": Handler.open_pull,
    r"GET ~/pulls/(\d+)/reviews": lambda h, number: h.of(h.github.reviews, number),
    r"GET ~/pulls/(\d+)/comments": lambda h, number: h.of(h.github.line_comments, number),
    r"GET ~/commits/(\w+)/check-runs": lambda h, sha: {"check_runs": h.of(h.github.checks, sha)},
    r"GET ~/commits/(\w+)/status": lambda h, sha: {"statuses": h.of(h.github.statuses, sha)},
    r"GET ~/actions/jobs/(\d+)/logs": Handler.job_log,
}
