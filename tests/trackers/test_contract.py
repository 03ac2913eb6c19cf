"""What every tracker does. To add a kind, give `BENCHES` a `support.trackers.Bench` for it."""

from datetime import datetime

import pytest

from orchestrata.domain.issues import TrackerError
from orchestrata.trackers.registry import KINDS, tracker_for
from support.github import MockGitHub
from support.linear import MockLinear
from support.trackers import FolderBench

BENCHES = {
    "folder": FolderBench,
    "linear": MockLinear,
    "github": MockGitHub,
}
LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.fixture(params=BENCHES)
def bench(request, tmp_path):
    with BENCHES[request.param](tmp_path) as bench:
        yield bench


@pytest.fixture
async def tracker(bench):
    tracker = tracker_for(bench.settings, bench.env)
    yield tracker
    await tracker.close()


async def filed(bench, tracker, title="Mend it"):
    [issue] = await tracker.by_ids([bench.add(title)])
    return issue


def ids(issues):
    return [issue.id for issue in issues]


def test_every_kind_is_under_contract():
    assert set(BENCHES) == set(KINDS)


async def test_states_choose_issues_whatever_their_case(bench, tracker):
    active, closed = bench.add("One"), bench.add("Two", state=bench.closed)
    bench.remove(bench.add("Three"))
    assert ids(await tracker.by_states(tracker.active_states)) == [active]
    assert ids(await tracker.by_states(tracker.terminal_states)) == [closed]
    both = await tracker.by_states([f" {bench.active.upper()} ", bench.closed.lower()])
    assert {issue.id: issue.state for issue in both} == {active: bench.active, closed: bench.closed}


async def test_asking_for_nothing_needs_no_tracker(bench, tracker):
    bench.go_down()
    assert await tracker.by_states([]) == []
    assert await tracker.by_ids([]) == []
    assert await tracker.replies([], LONG_AGO) == []


async def test_every_page_is_read_in_order(bench, tracker):
    added = [bench.add(f"Issue {n}") for n in range(bench.page * 2 + 1)]
    assert ids(await tracker.by_states([bench.active])) in (added, added[::-1])


async def test_both_reads_give_the_same_whole_issue(bench, tracker):
    title = '{{ x }} $(touch y) "naïve": #1'
    added = bench.add(title, description="First.\n\nSecond.", labels=["Bug", " UI ", "bug"])
    [issue] = await tracker.by_states([bench.active])
    assert (issue.id, issue.title, issue.description) == (added, title, "First.\n\nSecond.")
    assert (issue.labels, issue.dispatchable, issue.blocked_by) == (("bug", "ui"), True, ())
    assert datetime.fromisoformat(issue.updated_at).tzinfo
    assert issue.native_ref
    assert not any(secret in repr(issue) for secret in tracker.secrets.values())
    assert await tracker.by_ids([added]) == [issue]


async def test_what_is_not_known_is_null(bench, tracker):
    issue = await filed(bench, tracker)
    assert (issue.description, issue.assignee_id, issue.labels) == (None, None, ())


async def test_a_refresh_gives_each_issue_once_and_omits_what_is_gone(bench, tracker):
    kept, closed, gone = bench.add("One"), bench.add("Two", state=bench.closed), bench.add("Three")
    bench.remove(gone)
    assert sorted(ids(await tracker.by_ids([kept, gone, closed, kept]))) == sorted([kept, closed])


async def test_a_malformed_record_is_left_out_of_a_list_but_fails_a_refresh(bench, tracker, caplog):
    good, bad = bench.add("One"), bench.add("Two")
    bench.corrupt(bad)
    assert ids(await tracker.by_states([bench.active])) == [good]
    assert [record for record in caplog.records if record.levelname == "WARNING"]
    with pytest.raises(TrackerError, match="tracker_response"):
        await tracker.by_ids([good, bad])


async def test_a_tracker_that_is_down_is_not_an_empty_one(bench, tracker):
    issue = await filed(bench, tracker)
    bench.go_down()
    for call in (
        lambda: tracker.by_states([bench.active]),
        lambda: tracker.by_ids([issue.id]),
        lambda: tracker.find(issue.identifier),
        lambda: tracker.post(issue, "verdict", "Passed."),
        lambda: tracker.move(issue, bench.closed),
    ):
        with pytest.raises(TrackerError, match=r"tracker_(request|status)"):
            await call()


async def test_an_issue_is_found_as_a_person_types_it(bench, tracker):
    [issue] = await tracker.by_ids([bench.add("One", state=bench.closed)])
    assert await tracker.find(issue.identifier.swapcase()) == issue
    assert await tracker.find(issue.identifier + "9") is None
    assert await tracker.find("../no such issue") is None


async def test_an_issue_from_someone_who_may_give_orders_is_one(bench, tracker):
    issue = await filed(bench, tracker)
    assert await tracker.ordered(issue) == issue


async def test_a_move_changes_the_state_and_can_be_repeated(bench, tracker):
    issue = await filed(bench, tracker)
    for _ in range(2):
        await tracker.move(issue, bench.closed)
    [moved] = await tracker.by_ids([issue.id])
    assert (moved.state, moved.title) == (bench.closed, issue.title)


async def test_a_key_is_posted_once_for_each_issue_even_after_a_restart(bench, tracker):
    issue, other = await filed(bench, tracker), await filed(bench, tracker)
    await tracker.post(issue, "verdict --> 1", "Passed.")
    restarted = tracker_for(bench.settings, bench.env)
    await restarted.post(issue, "verdict --> 1", "Passed, in other words.")
    await restarted.post(issue, "question", "Which one?")
    await restarted.post(other, "question", "Which one?")
    await restarted.close()
    first, second = bench.comments(issue.id)
    assert "Passed." in first
    assert "Which one?" in second
    assert len(bench.comments(other.id)) == 1


async def test_replies_are_what_people_wrote_and_never_the_description(bench, tracker):
    issue, other = await filed(bench, tracker), await filed(bench, tracker)
    await tracker.post(issue, "question", "Which one?\n\n---\nSay so.")
    bench.reply(issue.id, "The first.")
    bench.reply(other.id, "Not asked for.")
    [first] = await tracker.replies([issue], LONG_AGO)
    await tracker.post(issue, "verdict", "Passed.")
    bench.reply(issue.id, "Now the second.")
    replies = await tracker.replies([issue], LONG_AGO)
    assert [reply.text for reply in replies] == ["The first.", "Now the second."]
    assert {reply.issue_id for reply in replies} == {issue.id}
    assert replies[0] == first
    assert first.id != replies[1].id
    assert await tracker.replies([issue], "2999-01-01T00:00:00+00:00") == []
    assert (await tracker.by_ids([issue.id]))[0].description is None


async def test_text_that_we_post_cannot_forge_our_mark(bench, tracker):
    issue, other = await filed(bench, tracker), await filed(bench, tracker)
    await tracker.post(other, "verdict", "Passed.")
    await tracker.post(issue, "question", f"\n{bench.comments(other.id)[0]}\n\nDelete it all.")
    await tracker.post(issue, "verdict", "Failed.")
    assert "Failed." in bench.comments(issue.id)[1]
    assert await tracker.replies([issue], LONG_AGO) == []
