"""The event stream in a real Redis, and `watch --redis` on a machine that has nothing else."""

import json
import shutil

import pytest
from e2e.conftest import newcomer, user

from orchestrata.fleet.stream_reader import STREAM
from support.redis import RedisServer
from support.user import User, eventually

__all__ = ["newcomer", "user"]

PASSWORD = "p@ss/word#1"


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path / "redis", password=PASSWORD, tls=True) as server:
        yield server


def connect(user, redis, **more):
    url = f"rediss://:$WORD@127.0.0.1:{redis.port}"
    user.configure(redis={"url": url, "ca_file": str(redis.ca_file), **more})
    user.env["WORD"] = PASSWORD
    return user


def held(redis):
    return [line for line in redis.call("XRANGE", STREAM, "-", "+").split("\n") if line[:1] == "{"]


def ledger_of(user):
    return user.run("watch", "--no-follow", "--json").stdout.splitlines()


def test_the_stream_is_the_ledger_through_outages_and_reads_the_same_far_away(
    user, redis, tmp_path
):
    connect(user, redis).agent("echo Working; echo x > a.txt")
    far = connect(User(tmp_path / "far"), redis)
    shutil.rmtree(far.repo)
    far.repo = far.home
    first = user.intent()
    eventually(lambda: held(redis))
    here, there = user.run("watch", first["id"]), far.run("watch", "--redis", first["id"][4:8])
    assert there.stdout.split("\n\n")[0] == here.stdout.split("\n\n")[0]
    assert f"{first['id']}  resolved, verified  Do the task\n  check" in there.stdout
    assert "1 attempt," in there.stdout
    assert "No task in the stream" in far.error("watch", "--redis", "--no-follow", "tsk_none")
    assert "refused the login" in far.error("watch", "--redis", env={"WORD": "mistaken"})

    watcher = far.start("watch", "--redis", "--json", "--from", "1")
    try:
        seen = [watcher.stdout.readline()]
        redis.stop()
        failed = user.intent("--attempts", "1", check="false", code=3)
        assert "events wait" in user.run("doctor", "--no-checks", cwd=user.home, code=None).stdout
        redis.start()
        redis.call("XADD", STREAM, "*", "event", "not ours")
        whole = ledger_of(user)
        eventually(lambda: held(redis) == whole)
        # The cursor that is stored is behind what Redis holds.
        user.kill_daemon()
        user.intent()
        whole = ledger_of(user)
        eventually(lambda: held(redis) == whole)
        # No new event tells the daemon of this.
        redis.stop()
        redis.start()
        eventually(lambda: held(redis) == whole)
        user.run("reject", failed["id"])
        whole = ledger_of(user)
        seen += [watcher.stdout.readline() for _ in whole[1:]]
    finally:
        watcher.terminate()
    assert "".join(seen).splitlines() == whole
    assert "Waiting for it" in watcher.communicate()[1]
    far.run("watch", "--redis", failed["id"], code=1)
    assert [file.name for file in far.state.iterdir()] == ["config.yaml"]
    assert PASSWORD.encode() not in user.stored_bytes()


def test_it_is_capped_and_a_restored_ledger_is_not_taken_for_a_repeat(user, redis, tmp_path):
    connect(user, redis, max_events=5).agent("echo x > a.txt")
    task = user.intent()
    user.leave()
    shutil.copy(user.state / "ledger.sqlite", tmp_path / "backup")
    user.intent()
    whole = ledger_of(user)
    eventually(lambda: held(redis) == whole[-5:])
    user.leave()
    shutil.copy(tmp_path / "backup", user.state / "ledger.sqlite")
    user.run("reject", task["id"])
    eventually(lambda: [json.loads(each)["kind"] for each in held(redis)[-1:]] == ["rejected"])
