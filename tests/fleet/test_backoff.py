from orchestrata.domain import backoff


def test_pauses_double_up_to_the_longest_and_start_over_after_a_try_that_lasted(monkeypatch):
    now, seen = 0, []
    monkeypatch.setattr(backoff.time, "monotonic", lambda: now)
    pauses = backoff.pauses(1, 5, settled=3)
    for lasted in (0, 0, 3, 0, 4, 0):
        seen.append(next(pauses))
        now += seen[-1] + lasted
    assert seen == [1, 2, 4, 5, 5, 1]
