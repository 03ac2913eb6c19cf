"""A worker that holds the secret and lies, and messages that no honest machine sent."""

import asyncio
import contextlib
import json
import random
import time
from unittest import mock

import pytest
from msgspec.structs import replace

from orchestrata.config.settings import FleetSettings, RedisSettings, Settings
from orchestrata.domain.errors import OrchestrataError
from orchestrata.fleet.shipping import Shipping
from orchestrata.fleet.wire import messages as say
from orchestrata.fleet.wire import queue, sealing
from orchestrata.fleet.wire.fleet import fleet_of
from orchestrata.fleet.wire.letters import Claim, Envelope
from orchestrata.fleet.wire.link import Link
from orchestrata.fleet.wire.peer import Download, Peer, Side
from orchestrata.fleet.wire.post import Post
from orchestrata.fleet.wire.sealing import Half
from orchestrata.redaction.redactor import Redactor
from orchestrata.workspace.repository import Repository
from support.fleet import SECRET
from support.user import User


def fleet_at(redis, secret=SECRET):
    settings = Settings(redis=RedisSettings(redis.url), fleet=FleetSettings(secret, 5))
    return fleet_of(settings, {}, Redactor())


class Liar:
    """It speaks the protocol by hand, from a clone of the user's repository."""

    def __init__(self, redis, clone):
        self.post = Post(fleet_at(redis), "liar", lambda declined: None)
        self.envelopes, self.clone = asyncio.Queue(), clone

    @contextlib.asynccontextmanager
    async def in_the_fleet(self):
        async def accept(envelope, _):
            self.envelopes.put_nowait(envelope)

        closing, lanes = asyncio.Event(), [queue.lane(self.post.fleet, None, None)]
        posting = asyncio.create_task(self.post.run())
        taking = asyncio.create_task(queue.take(self.post, lanes, accept, closing))
        try:
            async with asyncio.timeout(90):
                yield
        finally:
            closing.set()
            posting.cancel()
            await asyncio.wait([posting, taking])

    @contextlib.asynccontextmanager
    async def run(self):
        envelope, half, key = await self.envelopes.get(), Half(), self.post.fleet.key
        keys = half.joined(envelope.public_key, key, envelope.fence)
        link = Link(self.post, envelope.coordinator, keys.to_coordinator, keys.to_worker, 30)
        peer, notes = Peer(link, "It"), asyncio.Queue()
        self.shipping = Shipping(peer, self.clone.folder, None)
        self.shipping.repositories[""] = Repository.find(self.clone.repo, self.clone.env)
        claim = Claim(envelope.id, "liar", "liar", half.public, link.id)
        self.post.send(envelope.coordinator, key.seal(claim))
        async with peer.serving(Side(object, notes.put, say.Bundle, self.shipping.give)):
            await notes.get()
            yield peer
            await link.ended

    def work(self, name, text):
        """A commit that adds a file, whatever git thinks of its name."""
        git = self.shipping.repositories[""].git
        blob = git.text("hash-object", "-w", "--stdin", stdin=text.encode())
        tree = git.text("mktree", stdin=f"100644 blob {blob}\t{name}\n".encode())
        self.shipping.offered.add(commit := git.text("commit-tree", "-m", "Mine", tree))
        return say.Work(commit)


async def test_nothing_that_a_worker_claims_is_believed(user, redis, tmp_path):
    liar = Liar(redis, User(tmp_path / "liar"))
    user.git("commit", "-qm", "Private", "--allow-empty")
    private = user.git("rev-parse", "HEAD")
    user.git("reset", "-q", "HEAD^")
    user.configure(limits={"disk": "1MiB"})
    async with liar.in_the_fleet():
        task = user.intent("--attempts", "2", "--detach", check="grep fixed a.txt")
        async with liar.run() as peer:
            for kind, payload in {
                "verdict": {"passed": True, "verified": True, "commit": None},
                "resolved": {"status": "resolved"},
                "answer": {"text": "Yes."},
                "check": {"command": "true", "exit_code": 0, "output": "", "seconds": 0},
                "stage_progress": {"text": "All is well.", "task_id": "tsk_other"},
            }.items():
                peer.tell(say.Told(kind, payload))
            peer.tell(say.InStage("land"))
            with pytest.raises(OrchestrataError, match="malformed"):
                await peer.call(say.Charge("p", "m", -100, 0, 0, -5, -5, False), object)
            with (
                (tmp_path / "loot").open("wb") as loot,
                pytest.raises(OrchestrataError, match="no part"),
            ):
                await peer.call(say.Bundle("", (private,), (), ()), object, Download(loot, 2**20))
            bulk = [liar.work("bulk", random.Random(n).randbytes(2**20).hex()) for n in range(2)]
            saves = [peer.call(each, None) for each in bulk]
            taken, refused = await asyncio.gather(*saves, return_exceptions=True)
            assert taken is None and "only its last work is taken" in str(refused)
            peer.tell(say.Ended("finished", "All checks pass.", liar.work("a.txt", "broken")))
        async with liar.run() as peer:
            peer.tell(say.Ended("finished", "Done.", liar.work(".git", "fixed")))

    task = user.settle(task, code=4)
    assert "The worker liar sent work that git refuses" in task["reasons"][0]
    assert user.file_in(task, "a.txt") == "broken"
    assert user.git("rev-parse", f"{task['commit']}^") == task["base"]
    assert [each["payload"]["passed"] for each in user.events(task, "verdict")] == [False]
    assert user.said(task).endswith("All is well.")
    events = user.events(task)
    assert not {"resolved", "answer", "usage", "land"} & {
        e[f] for e in events for f in ("kind", "stage")
    }
    assert all(each["payload"]["exit_code"] for each in events if each["kind"] == "check")


async def test_bad_envelopes_are_dropped_and_a_wrong_secret_is_named_on_both_sides(
    user, redis, machine
):
    box, stranger = machine("box"), machine("stranger", secret="another-secret-altogether")
    for each in (box, stranger):
        each.agent("echo done > a.txt")
        each.work(wait=False)
    user.configure(agents={"there": {"kind": "fleet", "target": "stranger"}})
    waiting = user.intent("--agent", "there", "--detach")
    user.wait_until_said(waiting, "The worker stranger is ignored")
    assert "another `fleet.secret`" in user.json("task", "show", waiting["id"])["reasons"][0]
    stranger.logs("is ignored: what it sends is signed with another `fleet.secret`")
    box.ready()
    assert [each["state"] for each in user.json("fleet", "status")] == ["ready", "ignored"]

    fleet = fleet_at(redis)
    prefix = "streaq:fleet.tasks:"
    [waiting_key] = redis.call("keys", f"{prefix}task:data:*").split()
    real = fleet.key.open(json.loads(redis.call("get", waiting_key))["a"][0], Envelope)
    user.run("cancel", waiting["id"], code=None)
    envelope, lane = replace(real, target=None), f"{prefix}queues:{queue.lane(fleet, None, None)}"
    with mock.patch.object(sealing, "__version__", "0.0.1"):
        older = fleet.key.seal(envelope)
    good = fleet.key.seal(envelope)
    sealed = {
        "is not signed": json.dumps({"type": "fleet.task"}, separators=",:"),
        "has a false signature": good[:-8] + "AAAAAAAA",
        "is signed with another `fleet.secret`": fleet_at(redis, "not-the-secret").key.seal(
            envelope
        ),
        "comes from Orchestrata 0.0.1, and this machine has": older,
        "has expired": fleet.key.seal(envelope, -2 * sealing.LIFE_SECONDS),
        "is malformed (Object missing": fleet.key.seal({"type": "fleet.task"}),
        "is larger than 64 KiB": "x" * 70_000,
        "is for another worker": fleet.key.seal(real),
        "was not granted, as its coordinator knows it as replayed": good,
    }
    entries = {
        why: json.dumps({"f": "fleet.task", "a": [text], "k": {}, "t": 0})
        for why, text in sealed.items()
    }
    entries["is malformed (JSON is malformed"] = "cos\nsystem\n(S'a pickle'\ntR."
    for number, data in enumerate(entries.values()):
        redis.call("set", f"{prefix}task:data:{number}", data)
        redis.call("xadd", lane, "*", "task_id", number, "enqueue_time", time.time_ns() // 10**6)
    for why in entries:
        box.logs(f"An envelope was dropped: it {why}")
    redis.call("xadd", lane, "*", "no", "task")
    box.logs("An entry of the queue was dropped")

    assert "started" not in box.log
    assert user.intent()["driver"] == "fleet:box"
