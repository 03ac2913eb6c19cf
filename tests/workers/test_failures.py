"""Workers, Redis and the coordinator each fail in mid-run, and every task settles once."""

import signal

from support.fleet import join
from support.user import eventually

# The first run of a task never ends by itself. A later one adds its own line.
ONCE_SLOW = """echo "$ORCHESTRATA_ATTEMPT {name}" >> a.txt; echo "at work on {name}"
if [ $ORCHESTRATA_ATTEMPT = 1 ]; then {then}; fi"""


def saved(user, task):
    return eventually(lambda: user.json("task", "show", task["id"])["commit"])


def ends(user, task):
    return [each["kind"] for each in user.events(task) if each["kind"] in ("verdict", "resolved")]


def test_a_killed_a_frozen_and_a_stopped_worker_are_each_taken_over(user, redis, machine):
    join(user, redis, lease="4s")
    workers = {name: machine(name, lease="4s") for name in ("killed", "frozen", "stopped", "heir")}
    late = "while [ ! -e ~/wake ]; do sleep 0.05; done; echo late >> a.txt"
    for name, each in workers.items():
        each.agent(ONCE_SLOW.format(name=name, then=late))

    killed, frozen, stopped, heir = workers.values()
    for each in (killed, frozen, stopped):
        each.work("--slots", "1", wait=False)
    for each in (killed, frozen, stopped):
        each.ready()
    started = [user.intent("--attempts", "1", "--detach") for _ in range(3)]
    for task in started:
        saved(user, task)
    tasks = {user.said(task).split()[-1]: task for task in started}
    heir.work("--slots", "3")

    killed.end()
    frozen.process.send_signal(signal.SIGSTOP)
    stopped.process.send_signal(signal.SIGTERM)
    stopped.logs("Draining")
    assert stopped.end(signal.SIGTERM) == 0
    for name, task in tasks.items():
        tasks[name] = user.settle(task)
        assert user.file_in(tasks[name], "a.txt").split("\n") == ["one", f"1 {name}", "2 heir"]
        assert ends(user, task) == ["verdict", "resolved"]
    assert "The worker killed was not heard from for 4s." in user.said(tasks["killed"])

    task = tasks["frozen"]
    before = user.events(task), user.git("for-each-ref")
    (frozen.state / "workers/frozen/workspaces" / task["id"] / "home/wake").touch()
    frozen.process.send_signal(signal.SIGCONT)
    eventually(lambda: frozen.log.count("attempt 1") == 2)
    assert frozen.end(signal.SIGTERM) == 0
    assert (user.events(task), user.git("for-each-ref")) == before


def test_runs_outlive_an_empty_redis_and_a_dead_coordinator_and_a_drain_lets_them_end(
    user, redis, machine
):
    box = machine("box")
    box.agent("""echo "run $ORCHESTRATA_ATTEMPT" >> a.txt
        for n in $(seq 1000); do echo $n; [ ! -e ~/go ] || exit 0; sleep 0.05; done""")
    box.work("--slots", "1")

    def let_go(task):
        home = box.state / "workers/box/workspaces" / task["id"] / "home"
        eventually(home.exists)
        (home / "go").touch()

    running = user.intent("--detach")
    user.wait_until_said(running, "2")
    queued = user.intent("--detach")
    user.wait_until_said(queued, "It waits for a free slot")
    redis.stop()
    box.logs("cannot be used")
    redis.start()
    for task in (running, queued):
        let_go(task)
        assert user.settle(task)["attempts"] == 1
        assert ends(user, task) == ["verdict", "resolved"]
    lines = user.said(running).split()
    assert lines == [str(n + 1) for n in range(len(lines))], "no line is lost or repeated"

    orphan = user.intent("--detach")
    saved(user, orphan)
    user.kill_daemon()
    eventually(lambda: user.json("task", "show", orphan["id"])["attempts"] == 2)
    eventually(
        lambda: [e for e in user.events(orphan, "stage_progress") if e["payload"]["text"] == "1"][
            1:
        ]
    )
    box.process.send_signal(signal.SIGTERM)
    box.logs("Draining")
    let_go(orphan)
    assert user.file_in(user.settle(orphan), "a.txt") == "one\nrun 1\nrun 2"
    assert box.process.wait(60) == 0
