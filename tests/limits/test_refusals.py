"""Far past a limit, the real CLI and its daemon refuse within a cap on memory and CPU time."""

import json
import resource
import socket
import subprocess

import pytest

from orchestrata.domain.places import SOCKET_NAME
from support.user import User

INTENT = ("intent", "Do it", "--check", "true")
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 99}]\n" for n in range(9))


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (512 * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """The daemon inherits the caps of the command that starts it, and must outlive every test."""
    user = User(tmp_path_factory.mktemp("limits"))
    user.commit({"a.txt": "one\n"})
    user.agent("echo x > a.txt")
    user.run("task", "list", preexec_fn=cap)
    daemon = user.daemon_pid()
    assert resource.prlimit(daemon, resource.RLIMIT_CPU) == (15, 15)
    yield user
    last, log = user.daemon_pid(), user.leave()
    assert (last, "Traceback" in log) == (daemon, False), log


@pytest.mark.parametrize(
    ("arguments", "cause", "cure"),
    [
        ((*INTENT, *["--accept=a"] * 5_000), "--accept at most 200", "task's text"),
        ((*INTENT, *["--check=true"] * 5_000), "--check at most 200", "script"),
        ((*INTENT, *["--allow=a"] * 5_000), "--allow at most 1,000", "folders"),
        ((*INTENT, "--allow", "*" * 100_000), "1,024 characters", "folder"),
        ((*INTENT, "--label", "a" * 100_000), "10,000 characters", "task's text"),
        (("memory", "put", "key", "a" * 100_000), "32,000 characters", "Shorten"),
        (("plan", "All", "--steps", "/dev/zero"), "16 MiB", "Shorten"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_arguments(user, arguments, cause, cure):
    message = user.error(*arguments, preexec_fn=cap)
    assert cause in message and cure in message


def test_input_that_never_ends(user):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        process = user.start("intent", "-", preexec_fn=cap, stdin=endless.stdout)
        assert "16 MiB. Shorten" in process.communicate()[1]
    assert "1,000,000 characters" in user.error("intent", "-", stdin="a" * 15_000_000)


@pytest.mark.parametrize(
    ("name", "text", "arguments", "cause"),
    [
        ("orchestrata.yaml", None, INTENT, "256 KiB"),
        ("orchestrata.yaml", "checks: " + "[" * 500 + "]" * 500, INTENT, "too deeply"),
        ("steps.yaml", ALIASES, ("plan", "All", "--steps", "steps.yaml"), "fewer aliases"),
        ("a.md", None, ("workflow", "check", "a.md"), "1 MiB"),
        (".orchestrata/policy/a.cedar", None, INTENT, "1 MiB"),
        (".orchestrata/policy/a.cedar", "permit " + "(" * 900_000, INTENT, "30"),
    ],
    ids=lambda each: each[:12] if isinstance(each, str) else "",
)
def test_files(user, name, text, arguments, cause):
    """With no text, it is 100 GB of nothing."""
    user.write({name: text or ""})
    with (user.repo / name).open("a") as file:
        file.truncate(len(text) if text else 10**11)
    done = user.run(*arguments, code=None, preexec_fn=cap)
    (user.repo / name).unlink()
    assert done.returncode and cause in done.stderr


@pytest.mark.parametrize(
    ("frame", "cause"),
    [(b"a" * (2**24 + 1), "16 MiB"), (b'{"params":' + b"[" * 10**6, "depth")],
    ids=len,
)
def test_frames(user, frame, cause, monkeypatch):
    monkeypatch.chdir(user.state)
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.connect(SOCKET_NAME)
        daemon.sendall(frame + b"\n" * (len(frame) < 2**24))
        assert cause in json.loads(daemon.makefile().readline())["error"]["message"]


def test_an_agent_that_prints_and_asks_far_too_much(user):
    """Its line is larger than the daemon's whole memory."""
    user.agent_with_tools(
        "head -c 600M /dev/zero; echo; tool ask_human question=$(printf %09000d 0);"
        'head -c 50M /dev/zero | "$ORCHESTRATA_MCP"; echo x > a.txt'
    )
    said = user.said(user.intent(preexec_fn=cap))
    assert "8,000 characters. Shorten" in said and "larger than 256 KiB" in said
