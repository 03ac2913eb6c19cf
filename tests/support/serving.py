"""A user who runs `orchestrata serve` on a workflow."""

import contextlib
import json
import urllib.error
import urllib.request
from pathlib import Path

from support.user import eventually

# Its prompt starts with the issue's description, which is a command.
TEMPLATE = "{{ issue.description }}\n\n{{ issue.identifier }} attempt={{ attempt }}"


def write_workflow(user, template=TEMPLATE, **settings):
    settings = {"polling": {"interval_ms": 100}, "checks": ["true"], **settings}
    (user.repo / "issues").mkdir(exist_ok=True)
    user.write({"WORKFLOW.md": f"---\n{json.dumps(settings)}\n---\n{template}\n"})


def file_issue(user, name, text, **fields):
    front = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
    user.save(user.repo / f"issues/{name}.md", f"---\n{front}---\n# {name}\n{text}\n")


def comments_on(user, name):
    file = user.repo / f"issues/{name}.comments.md"
    return file.read_text() if file.exists() else ""


def reply_to(user, name, text):
    with open(user.repo / f"issues/{name}.comments.md", "a") as file:
        file.write(f"\n{text}\n")


class Serving:
    def __init__(self, user, *arguments, sink=None, **options):
        self.user = user
        self.log_file = user.folder / "serve.log"
        self.log_file.touch()
        with open(sink or self.log_file, "a") as log:
            self.process = user.start("serve", *arguments, "--json", stderr=log, **options)
        line = self.process.stdout.readline()
        assert line, self.log
        self.facts = json.loads(line)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.process.poll() is None:
            self.process.terminate()
            assert self.process.wait(60) == 0
        print(self.log)
        assert "Traceback" not in self.log

    @property
    def log(self):
        return self.log_file.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def api(self, path, method="GET", **headers):
        token = Path(self.facts["token_file"]).read_text().strip()
        headers = {"Authorization": f"Bearer {token}", **headers}
        request = urllib.request.Request(
            f"{self.facts['api']}/api/v1/{path}", None, headers, method=method
        )
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as error:
            response = error
        with contextlib.closing(response):
            return response.status, json.load(response)

    def task(self, identifier, status=None):
        """Waits until the issue has a task, with that status."""

        def found():
            task = self.api(identifier)[1].get("tracked", {}).get("task")
            return task and status in (None, task["status"]) and task

        return eventually(found)

    def polls(self, count=2):
        """Waits until that many more have been made."""
        for _ in range(count):
            self.api("refresh", "POST")
            eventually(lambda: not self.api("refresh", "POST")[1]["coalesced"])


def serve(user, **options):
    return Serving(user, "WORKFLOW.md", "--port", "0", **options)
