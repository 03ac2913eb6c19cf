"""A user with a home folder, a repository and the real CLI, and nothing of this machine's own."""

import contextlib
import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

from orchestrata.client import Client, DaemonLost

ROOT = Path(__file__).parents[2]
# Where `scripts/setup.sh` puts the harnesses, and a Node for them if the machine's is too old.
TOOL_FOLDERS = ("node/bin", "harnesses/node_modules/.bin", "acp/node_modules/.bin")
TOOL_PATH = ":".join(str(ROOT / ".tools" / folder) for folder in TOOL_FOLDERS)
# For each harness: how its default provider's variables are named, and where its URL ends.
PROVIDERS = {
    "claude": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""),
    "codex": ("OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"),
    "opencode": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""),
    "kimi": ("KIMI_API_KEY", "KIMI_BASE_URL", "/v1"),
    "kilo": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", ""),
}
CLI = Path(sys.executable).with_name("orchestrata")
PYTHON = os.path.realpath(sys.executable)
PROGRAMS = ("bwrap", "swipl", "git", "node")


def installed(kind):
    """Our own install of a harness, never one that the machine has."""
    path = shutil.which(kind, path=TOOL_PATH)
    assert path, "run scripts/test, which installs the harnesses"
    return path


def eventually(condition, seconds=60):
    """A condition that runs a command rests for longer, to leave the cores to what it awaits."""
    deadline = (asked := time.monotonic()) + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(min(0.02 + 2 * (time.monotonic() - asked), 0.3))
        asked = time.monotonic()
    return result


def contents(files):
    """What these files hold, less any that a live daemon has removed since they were listed."""
    found = []
    for file in files:
        with contextlib.suppress(FileNotFoundError):
            found.append(file.read_bytes())
    return b"".join(found)


def files_under(folder):
    """Unlike `rglob`, it passes over a folder that is removed meanwhile."""
    found = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return [file for file in found if file.is_file()]


def command_lines():
    """By process id. A `glob` would raise if one of them ended as it looked."""
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/cmdline", "rb", 0) as file:
            found[int(name)] = file.read()
    return found


def processes_with(marker):
    """The ids of live processes whose command line holds the marker."""
    return [pid for pid, line in command_lines().items() if marker.encode() in line]


def long_sleep():
    """Seconds for `sleep`, which no other test's command line holds."""
    return f"600.{uuid.uuid4().int % 10**12:012}"


@contextlib.contextmanager
def ending(pid):
    """Waits after the block until the process has ended, and so let go of its locks and sockets."""
    with open(os.pidfd_open(pid)) as process:
        yield
        ended = select.poll()
        ended.register(process, select.POLLIN)
        assert ended.poll(60_000), "it never ended"


class User:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.state = folder / "state"
        self.repo = self.home / "project"
        self.bin = folder / "bin"
        for each in (self.repo, self.state, self.bin):
            each.mkdir(parents=True)
        for name in PROGRAMS:
            (self.bin / name).symlink_to(shutil.which(name) or f"{name} is not installed")
        self.env = {
            "PATH": f"{self.bin}:{CLI.parent}",
            "HOME": str(self.home),
            "ORCHESTRATA_HOME": str(self.state),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(folder),
            "LANG": "C.UTF-8",
        }
        self.configuration = {}
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments, cwd=None):
        env = self.env | {"PATH": self.env["PATH"] + ":/usr/bin:/bin"}
        done = subprocess.run(
            ["git", *arguments], cwd=cwd or self.repo, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            path = self.repo / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            if text.startswith("#!"):
                path.chmod(0o755)

    def save(self, path, text):
        """Whole at once, so that a live daemon never reads a half of it."""
        (draft := self.folder / "draft").write_text(text)
        draft.rename(path)

    def commit(self, files):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-qm", "A commit of the user's")
        return self.git("rev-parse", "HEAD")

    def configure(self, **sections):
        for name, value in sections.items():
            if isinstance(value, dict):
                value = self.configuration.get(name, {}) | value
            self.configuration[name] = value
        self.save(self.state / "config.yaml", json.dumps(self.configuration))

    def agent(self, script, name="shell", **settings):
        """Make a shell script the default agent."""
        agent = {"kind": "command", "command": ["bash", "-c", script], **settings}
        self.configure(agents={name: agent}, default_agent=name)

    def agent_with_tools(self, script, name="shell", **settings):
        """As `agent`, with a function `tool NAME key=value ...` that calls an agent tool."""
        program = shlex.join([PYTHON, "-I", "-c", Path(__file__).with_name("tool.py").read_text()])
        self.agent(f'tool() {{ {program} "$@"; }}\n{script}', name, **settings)

    def through_a_child(self, script, before="", after=""):
        """As `agent`, but the default agent hands the script's work to another."""
        self.agent(script, "child")
        self.agent_with_tools(f"{before}\ntool delegate agent=child task=Work >&2\n{after}")

    def harness(self, kind, model, key="the-real-key-0123456789"):
        """Make a real harness the default agent, as a user with no configuration has it."""
        self.install(kind)
        key_variable, url_variable, path = PROVIDERS[kind]
        self.env |= {key_variable: key, url_variable: model.url + path}

    def install(self, kind):
        (self.bin / kind).symlink_to(installed(kind))
        (self.bin / "node").unlink()
        (self.bin / "node").symlink_to(shutil.which("node", path=TOOL_PATH) or shutil.which("node"))

    def start(self, *arguments, cwd=None, env=None, **options):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [CLI, *arguments],
            cwd=cwd or self.repo,
            env=self.env | (env or {}),
            encoding="utf-8",
            **streams | options,
        )

    def run(self, *arguments, code=0, stdin="", **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(stdin, timeout=120)
        assert "Traceback" not in stderr
        assert code is None or process.returncode == code, stdout + stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def intent(self, *arguments, text="Do the task", check="true", **options):
        checks = ["--check", check] if check else []
        return self.json("intent", text, *checks, *arguments, **options)

    def error(self, *arguments, code=2, **options):
        """The message of a command that must fail, and print no result."""
        done = self.run(*arguments, code=code, **options)
        assert done.stdout == ""
        assert done.stderr.count("Error:") == 1
        return done.stderr

    def events(self, task, kind=None):
        lines = self.run("watch", task["id"], "--no-follow", "--json").stdout.split("\n")[:-1]
        return [event for event in map(json.loads, lines) if kind in (None, event["kind"])]

    def said(self, task):
        return "\n".join(event["payload"]["text"] for event in self.events(task, "stage_progress"))

    def wait_until_said(self, task, text):
        eventually(lambda: text in self.said(task))

    def settle(self, task, code=0, **options):
        self.run("watch", task["id"], code=code, **options)
        return self.json("task", "show", task["id"])

    def file_in(self, task, name):
        return self.git("show", f"{task['commit']}:{name}")

    def workspace(self, task):
        return self.state / "workspaces" / task["id"] / "clone/tree"

    def daemon_pid(self):
        return int((self.state / "daemon.pid").read_text())

    def kill_daemon(self):
        with ending(pid := self.daemon_pid()):
            os.kill(pid, signal.SIGKILL)

    def ledger_bytes(self):
        """The log is read first, as what leaves it goes to the main file."""
        return contents(sorted(self.state.glob("ledger.sqlite*"), reverse=True))

    def stored_bytes(self):
        """Everything that the daemon keeps outside its workspaces."""
        others = (*self.state.glob("briefs/*"), self.state / "daemon.log")
        return self.ledger_bytes() + contents(others)

    def leave(self):
        if client := Client.running(self.env):
            with contextlib.closing(client), contextlib.suppress(DaemonLost):
                client.stop()
        log = self.state / "daemon.log"
        return log.read_text() if log.exists() else ""
