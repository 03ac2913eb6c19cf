from types import SimpleNamespace

from orchestrata.domain import backoff
from orchestrata.fleet.wire import post


def test_pauses_double_up_to_the_longest_and_start_over_after_a_try_that_lasted(monkeypatch):
    now, seen = 0, []
    monkeypatch.setattr(backoff.time, "monotonic", lambda: now)
    pauses = backoff.pauses(1, 5, settled=3)
    for lasted in (0, 0, 3, 0, 4, 0):
        seen.append(next(pauses))
        now += seen[-1] + lasted
    assert seen == [1, 2, 4, 5, 5, 1]


async def test_the_first_pause_after_a_long_session_with_redis_is_the_shortest(monkeypatch):
    now, seen = 0, []

    async def sleep(seconds):
        nonlocal now
        now += seconds
        seen.append(seconds)

    monkeypatch.setattr(backoff, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(post, "asyncio", SimpleNamespace(sleep=sleep))
    tries = post.Post.tries(SimpleNamespace(beat=2))
    for lasted in (0, 0, 0, 60, 0):
        await anext(tries)
        now += lasted
    assert seen == [0.1, 0.2, 0.4, 0.1]
