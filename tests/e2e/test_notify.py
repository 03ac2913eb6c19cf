"""The user hears when a task waits or ends."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.redis import certify
from support.user import eventually

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
APPEND = ["/bin/sh", "-c", 'printf "%s|" "$1" >> told', "sh"]


@pytest.fixture
def hook(user):
    """Its certificate is from an authority that only the user's environment names."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.heard.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.status = [], 204
        user.env["SSL_CERT_FILE"] = str(certificate := certify(user.folder))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, certificate.with_name("key.pem"))
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"https://127.0.0.1:{server.server_port}/hooks/private-path"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_a_command_and_a_webhook_get_redacted_text_when_a_task_waits_and_ends(user, hook):
    user.env["HOOK"] = hook.url
    user.configure(notify={"command": APPEND, "webhook": "$HOOK"})
    user.agent_with_tools(f"tool ask_human question='Use {TOKEN}, <!all> $(touch ran)?' > a.txt")
    task = user.intent(code=5)
    eventually(lambda: hook.heard)
    user.run("respond", "No")
    eventually(lambda: len(hook.heard) == 2)

    assert [each["task"]["status"] for each in hook.heard] == ["waiting", "resolved"]
    first, last, _ = (user.home / "told").read_text().split("|")
    assert [first, last] == [each["text"] for each in hook.heard]
    assert last == f"{task['id']} resolved: Do the task"
    assert "$(touch ran)" in first
    assert "<" not in first
    assert TOKEN not in json.dumps(hook.heard)
    assert not (user.home / "ran").exists()
    user.run("reject")
    eventually(lambda: hook.heard[-1]["task"]["status"] == "rejected")


def test_a_projects_notify_needs_trust_and_a_failure_is_shown(user, hook):
    hook.status = 500
    settings = {"notify": {"command": ["absent"], "webhook": hook.url}}
    user.write({"orchestrata.yaml": json.dumps(settings)})
    user.agent("echo x > a.txt")
    assert "`notify`" in user.intent()["notices"][0]
    assert "private-path" not in user.run("trust", "--yes").stdout
    assert hook.heard == []

    task = user.intent()
    assert task["status"] == "resolved"
    assert "`absent` is not on your PATH" in task["notices"][0]
    user.wait_until_said(task, "the webhook answered 500")
    assert b"private-path" not in user.stored_bytes()
