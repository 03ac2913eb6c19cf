"""The daemon as a client meets it."""

import contextlib
import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

from orchestrata.client import Client
from support.user import eventually, processes_with


def test_commands_that_race_share_one_daemon_and_one_session(user):
    user.agent("echo x > a.txt")
    racers = [user.start("intent", "Do it", "--check", "true", "--json") for _ in range(6)]

    tasks = [json.loads(racer.communicate()[0]) for racer in racers]

    assert {task["status"] for task in tasks} == {"resolved"}
    assert len({task["session_id"] for task in tasks}) == 1
    eventually(lambda: processes_with(f"server\0{user.state}") == [user.daemon_pid()])


def test_the_daemon_inherits_no_key(user):
    user.run("task", "list", env={"ANTHROPIC_API_KEY": "plum-orchard"})
    assert b"plum" not in Path(f"/proc/{user.daemon_pid()}/environ").read_bytes()


def test_a_state_folder_may_have_a_long_path(user):
    user.state = user.state.rename(user.folder / ("long" * 40))
    user.env["ORCHESTRATA_HOME"] = str(user.state)
    assert user.json("task", "list") == []


def test_serve_takes_over_from_an_idle_daemon_and_stop_ends_it(user):
    user.run("task", "list")
    server = user.start("serve", "--json")
    assert json.loads(server.stdout.readline())["pid"] == server.pid == user.daemon_pid()

    user.run("stop")

    assert server.wait() == 0
    assert "not running" in user.run("stop").stdout


def serve_with(user, setup, idle):
    program = f"""import orchestrata, pathlib; {setup}
from orchestrata.server.daemon import serve
serve(pathlib.Path({str(user.state)!r}), {idle}, lambda: print(flush=True))"""
    server = subprocess.Popen([sys.executable, "-c", program], env=user.env, stdout=subprocess.PIPE)
    server.stdout.readline()
    return server


def test_an_idle_daemon_exits_and_a_busy_one_does_not(user):
    user.agent("sleep 4; echo x > a.txt")
    server = serve_with(user, "", idle=3)

    # However long the command takes to start, the daemon is not idle until it has its task.
    with contextlib.closing(Client.open(str(user.repo), user.env)):
        task = user.intent("--detach")

    assert server.wait(60) == 0
    assert user.json("task", "show", task["id"])["attempts"] == 1
    assert user.json("run", "show")["passed"]


def test_a_newer_client_replaces_an_idle_older_daemon(user):
    server = serve_with(user, "orchestrata.__version__ = '0.0.1'", idle=None)
    user.run("task", "list")
    assert server.wait(60) == 0
    assert user.daemon_pid() != server.pid


def test_bad_requests_get_json_rpc_errors_and_the_connection_lives_on(user, monkeypatch):
    user.run("task", "list")
    monkeypatch.chdir(user.state)
    requests = [
        "{",
        "[1]",
        '{"jsonrpc": "2.0", "id": 1, "method": "nothing"}',
        '{"jsonrpc": "2.0", "id": 2, "method": "task.list", "params": {"limit": "x"}}',
        '{"jsonrpc": "2.0", "method": "task.list"}',
        '{"jsonrpc": "2.0", "id": "last", "method": "task.list"}',
    ]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect("daemon.sock")
        connection.sendall("\n".join([*requests, ""]).encode())
        connection.shutdown(socket.SHUT_WR)
        *errors, last = map(json.loads, connection.makefile())

    assert [error["error"]["code"] for error in errors] == [-32700, -32600, -32601, -32602]
    assert last == {"jsonrpc": "2.0", "id": "last", "result": []}


def test_everyday_commands_import_only_the_client_and_the_domain(user):
    user.agent("echo x > a.txt")
    for command in (["intent", "Do it", "--check", "true"], ["task", "list"], ["review"]):
        log = user.run(*command, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        names = [line.rpartition("| ")[2].strip().split(".") for line in log.splitlines()]
        assert {n[1] for n in names if n[0] == "orchestrata" and n[1:]} == {
            "__main__",
            "cli",
            "client",
            "domain",
        }
        assert not {"rich", "asyncio", "aiohttp", "yaml"} & {name[0] for name in names}


def test_a_daemon_that_another_clients_has_beaten_does_not_wait_to_take_over(user, monkeypatch):
    user.run("task", "list")
    started, popen = [], subprocess.Popen

    def start(*arguments, **options):
        started.append(popen(*arguments, **options))
        return started[-1]

    answers = iter([None])
    running = Client.running
    monkeypatch.setattr(subprocess, "Popen", start)
    monkeypatch.setattr(Client, "running", lambda env: next(answers, True) and running(env))
    Client.open(str(user.repo), user.env).close()
    assert [each.returncode for each in started] == [-signal.SIGKILL]
