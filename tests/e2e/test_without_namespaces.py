"""The path that macOS takes, on Linux, with a `sandbox-exec` that confines nothing."""

import subprocess
import sys

import pytest

from support.model import Say, ScriptedModel
from support.site import fetch
from support.user import eventually, processes_with

AS_ON_MACOS = "from orchestrata.config import system; system.SANDBOX = system.SEATBELT\n"
ON_TRUST = "from orchestrata.sandbox import process; process._passed_self_test = True\n"
STAND_IN = '#!/bin/sh\nshift 2\nwhile [ "${1#-D}" != "$1" ]; do shift; done\nexec "$@"\n'


@pytest.fixture
def serve(user):
    (user.bin / "sandbox-exec").write_text(STAND_IN)
    (user.bin / "sandbox-exec").chmod(0o755)
    (user.bin / "bwrap").unlink()
    daemons = []

    def serve(patch=""):
        program = f"{AS_ON_MACOS}{patch}from orchestrata.cli.main import main; main()"
        command = [sys.executable, "-c", program, "serve"]
        daemons.append(subprocess.Popen(command, cwd=user.repo, env=user.env))
        eventually((user.state / "daemon.sock").exists)

    yield serve
    user.run("stop")
    for daemon in daemons:
        daemon.wait(30)


def test_nothing_runs_if_the_self_test_fails(user, serve):
    user.agent(f"touch {user.folder}/ran")
    serve()

    (reason,) = user.intent(code=4)["reasons"]

    assert all(f"can {flaw}" in reason for flaw in ("read a file", "reach a port", "signal"))
    assert "cannot" not in reason
    assert not (user.folder / "ran").exists()


def test_a_task_lands_from_where_its_workspace_really_is_and_leaves_no_process(user, serve):
    user.commit({".gitignore": "node_modules\n", "package.json": "{}"})
    user.write({"node_modules/lib/index.js": "installed\n"})
    straggler = f"setsid bash -c 'sleep 600; : {user.folder}/straggler' >/dev/null 2>&1 &"
    user.agent(f"{straggler} git log -1 >&2 && cp node_modules/lib/index.js a.txt; echo $PWD $HOME")
    serve(ON_TRUST)

    task = user.intent(check="cmp a.txt node_modules/lib/index.js && git log -1")

    tree = user.workspace(task)
    assert task["summary"] == f"{tree} {tree.parents[1]}/home"
    assert (task["artifacts"], task["left_out"]) == (["a.txt"], [])
    assert processes_with(f"{user.folder}/straggler") == []
    user.run("approve")
    assert (user.repo / "a.txt").read_text() == "installed\n"


def test_on_a_shared_loopback_the_gateway_and_the_proxy_ask_for_the_runs_token(user, serve):
    post = 'curl -s -d \'{"model": "m", "messages": []}\' -w " %{http_code}\\n" -o /dev/null'
    page = fetch("http://docs.example.test/")
    script = f"""
        {post} $ORCHESTRATA_MODEL_URL/chat/completions
        {post} ${{ORCHESTRATA_MODEL_URL%/*/v1}}/v1/chat/completions
        {page} 2>&1; http_proxy=http://${{http_proxy#*@}} {page} 2>&1; true"""
    with ScriptedModel([Say("Hello.")]) as model:
        user.configure(providers={"own": {"api": "openai", "base_url": f"{model.url}/v1"}})
        user.agent(script, provider="own")
        serve(ON_TRUST)
        said = user.intent("--read-only", check=None)["summary"]

    assert said.split()[:2] == ["200", "404"]
    assert said.index("egress allowlist") < said.index("only its own sandbox")


def test_the_daemons_death_ends_the_agent(user, serve):
    user.agent(f"echo started; sleep 600; : {user.folder}/agent")
    serve(ON_TRUST)
    user.wait_until_said(user.intent("--detach"), "started")
    assert processes_with(f"{user.folder}/agent")

    user.kill_daemon()

    eventually(lambda: not processes_with(f"{user.folder}/agent"))
