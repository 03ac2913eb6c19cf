"""Limits hold while a run is live, and nothing outlives its sandbox."""

import re
from pathlib import Path

import pytest

from support.caller import at_noon
from support.model import ScriptedModel
from support.user import eventually, long_sleep, processes_with


@pytest.mark.parametrize("ending", ["finish", "cancel", "timeout", "crash"])
def test_no_process_survives(user, ending):
    marker = long_sleep()
    user.agent(f"""echo x > a.txt
        setsid sh -c 'trap "" TERM HUP INT; sleep {marker[:4]}$1' - {marker[4:]} &> /dev/null &
        until [ -e {user.bin}/go ]; do sleep 0.05; done""")
    task = user.intent("--detach", "--timeout", "3s" if ending == "timeout" else "5m")
    eventually(lambda: processes_with(marker))

    if ending == "finish":
        (user.bin / "go").touch()
        user.settle(task)
    elif ending == "cancel":
        user.run("cancel")
    elif ending == "timeout":
        user.settle(task, code=4)
    else:
        user.kill_daemon()
        eventually(lambda: not processes_with(marker))

    assert not processes_with(marker)


def test_silence_ends_at_the_timeout_with_stderr_and_work_kept(user):
    user.agent("echo half > a.txt; echo last words >&2; sleep 600")
    task = user.intent("--timeout", "2s", code=4)
    assert re.search("timed out.*last words", task["reasons"][0], re.DOTALL)
    assert user.file_in(task, "a.txt") == "half"


def test_a_check_that_hangs_fails_at_the_timeout(user):
    user.agent("echo x > a.txt")
    task = user.intent("--timeout", "2s", "--attempts", "1", check="sleep 600", code=3)
    assert task["checks"][0]["exit_code"] is None


def test_floods_of_output_cost_bounded_memory(user):
    flood = "head -c 300M /dev/zero | tr '\\0' x"
    user.agent(f"echo x > a.txt; {flood}; echo; {flood} >&2; seq 20000")

    task = user.intent(check=f"{flood}; seq 200000")

    status = Path(f"/proc/{user.daemon_pid()}/status").read_text()
    assert int(re.search(r"VmHWM:\s+(\d+)", status)[1]) < 150_000
    assert user.said(task).splitlines()[1:] == [str(n) for n in range(1, 20001)]
    assert task["checks"][0]["output"].endswith("\n200000")


@pytest.mark.parametrize(
    ("limit", "low", "greed"),
    [
        ("memory", "64M", "python3 -c 'import time; x = b\"x\" * 2**27; time.sleep(WAIT)'"),
        ("processes", 30, "for i in $(seq 50); do sleep WAIT & done; wait"),
        ("disk", "8M", "for i in 1 2 3; do head -c 4M /dev/zero > ~/$i; done; sleep WAIT"),
    ],
)
def test_a_greedy_agent_is_stopped_at_its_limit(user, limit, low, greed):
    user.agent(f"echo x > a.txt; {greed.replace('WAIT', '0.6')}")
    assert user.intent()["status"] == "resolved"

    user.configure(limits={limit: low})
    user.agent(f"echo x > a.txt; {greed.replace('WAIT', '600')}")
    task = user.intent(code=4)

    assert f"limits.{limit}" in task["reasons"][0]
    assert user.file_in(task, "a.txt") == "x"


def test_the_days_spending_stops_new_tasks(user):
    at_noon(user)
    with ScriptedModel() as model:
        user.harness("claude", model)
        user.configure(limits={"usd_per_day": 0.000001})
        user.intent("--read-only", check=None)
        task = user.intent("--read-only", check=None, code=4)

    assert "usd_per_day" in task["reasons"][0]
    assert len(model.requests) == 1
