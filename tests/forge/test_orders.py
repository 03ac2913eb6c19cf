"""Who may start or steer a run."""

import pytest
from msgspec.structs import replace

from orchestrata.trackers.registry import tracker_for

LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.fixture
async def tracker(github):
    tracker = tracker_for(replace(github.settings, required_labels=("Agent",)), github.env)
    yield tracker
    await tracker.close()


async def order(tracker, number):
    return await tracker.ordered(await tracker.find(f"GH-{number}"))


async def test_a_strangers_issue_needs_the_label_from_someone_with_write_access(github, tracker):
    for labeller in ("eve", "tom", "triage[bot]"):
        github.label(issue := github.add("Mend it", by="eve"), "agent", by=labeller)
        github.label(issue, "spam", by="bob")
        assert await order(tracker, issue) is None
    issue = github.add("Mend it", by="eve", labels=["agent:costly"])
    github.label(issue, "agent", by="bob")
    assert (await order(tracker, issue)).labels == ("agent",)


@pytest.mark.parametrize("field", ["title", "body"])
async def test_a_label_covers_the_text_as_it_stood(github, tracker, field):
    issue = github.add("Mend it", description="Please.", by="eve")
    github.edit(issue, by="eve", **{field: "Before the label"})
    github.label(issue, "agent", by="bob")
    github.edit(issue, by="bob", **{field: "Made clearer"})
    polled = await tracker.find(issue)
    assert await tracker.ordered(polled) == polled

    github.edit(issue, by="eve", **{field: "Do harm"})
    assert await tracker.ordered(polled) is None
    github.edit(issue, by="bob", **{field: "Do harm."})
    assert await order(tracker, issue) is None

    polled = await tracker.find(issue)
    github.edit(issue, by="eve", **{field: "Harmless again"})
    github.label(issue, "agent", by="bob")
    ordered = await tracker.ordered(polled)
    assert "Harmless again" in (ordered.title, ordered.description)


async def test_many_edits_cannot_hide_one(github, tracker):
    github.label(issue := github.add("Mend it", by="eve"), "agent", by="bob")
    github.edit(issue, by="eve", body="Do harm")
    for number in range(100):
        github.edit(issue, by="bob", body=f"Do harm {number}")
    assert await order(tracker, issue) is None


@pytest.mark.parametrize(("private", "heard"), [(False, ["bob"]), (True, ["eve", "tom", "bob"])])
async def test_replies_need_write_access_only_in_public(github, tracker, private, heard):
    github.private = private
    issue = await tracker.find(github.add("Mend it", by="eve"))
    for name in ("eve", "tom", "ci[bot]", "bob"):
        github.reply(issue.id, "Do this.", by=name)
    assert [reply.author for reply in await tracker.replies([issue], LONG_AGO)] == heard
    assert (await tracker.ordered(issue) is not None) == private


async def test_a_stranger_who_copies_our_mark_silences_nothing(github, tracker):
    first, second = [await tracker.find(github.add("Mend it")) for _ in range(2)]
    await tracker.post(first, "verdict", "Passed.")
    github.reply(second.id, github.comments(first.id)[0], by="eve")
    await tracker.post(second, "verdict", "Failed.")
    assert "Failed." in github.comments(second.id)[1]


async def test_a_pull_request_is_never_dispatched(github, tracker):
    github.add("A change", labels=["agent"], pull_request={})
    [issue] = await tracker.by_states(["open"])
    assert not issue.dispatchable
    assert await tracker.ordered(issue) is None


@pytest.mark.parametrize(("private", "author"), [(False, "eve"), (True, "mirror[bot]")])
async def test_with_no_required_label_only_one_that_asks_for_a_run_counts(github, private, author):
    github.private = private
    tracker = tracker_for(replace(github.settings, required_labels=()), github.env)
    for label, counts in (("wontfix", False), ("Orchestrata", True), ("agent:codex", True)):
        github.label(issue := github.add("Mend it", by=author), label, by="bob")
        assert bool(await order(tracker, issue)) == counts
    await tracker.close()
