import time

import pytest
from msgspec.structs import replace

from orchestrata.domain.issues import Blocker, TrackerError
from orchestrata.trackers.registry import tracker_for
from support.linear import KEY, SLUG, MockLinear, record

LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.fixture
def linear():
    with MockLinear() as linear:
        yield linear


@pytest.fixture
async def connect(linear):
    made = []

    def connect(env=None, **provider):
        settings = replace(linear.settings, provider=linear.settings.provider | provider)
        made.append(tracker_for(settings, linear.env | (env or {})))
        return made[-1]

    yield connect
    for tracker in made:
        await tracker.close()


async def dispatchable(tracker):
    issues = await tracker.by_states(tracker.active_states)
    return [issue.title for issue in issues if issue.dispatchable]


async def test_blockers_hold_only_what_has_not_started(linear, connect):
    open_one = linear.add("Open", state="Backlog", project=linear.elsewhere)
    done = linear.add("Done", state="Done")
    linear.add("Held", blocked_by=[done, open_one])
    linear.add("Free", blocked_by=[done])
    linear.add("Started", state="In Progress", blocked_by=[open_one])
    linear.add("Unknown", inverseRelations=[record(type="blocks", issue=None)])
    linear.add("Related", inverseRelations=[record(type="related", issue=linear.issue(open_one))])
    assert await dispatchable(connect()) == ["Free", "Started", "Related"]
    assert (await connect().find("ENG-4")).blocked_by == (Blocker(done, "ENG-2", "Done"),)


async def test_a_label_or_blocker_past_the_first_page_counts(linear, connect):
    blockers = [linear.add("Done", state="Done")] * 60 + [linear.add("Open", state="Backlog")]
    linear.add("Held", labels=[f"l{n}" for n in range(61)], blocked_by=blockers)
    [issue] = await connect().by_states(["Todo"])
    assert (issue.labels[-1], len(issue.blocked_by), issue.dispatchable) == ("l60", 61, False)


async def test_an_assignee_is_me_an_id_or_an_address(linear, connect):
    other = record(email="Bo@example.com")
    linear.add("Mine", assignee=linear.person)
    linear.add("Theirs", assignee=other)
    linear.add("Nobody's")
    assert await dispatchable(connect({"LINEAR_ASSIGNEE": "me"})) == ["Mine"]
    assert await dispatchable(connect(assignee=other["id"])) == ["Theirs"]
    assert await dispatchable(connect(assignee="bo@example.com")) == ["Theirs"]


async def test_bad_optional_data_is_null(linear, connect):
    linear.add("Good", priority=2.0)
    linear.add("Bad", priority=2.5, createdAt="soon", url=7, description=7, labels=[None, " "])
    good, bad = await connect().by_states(["Todo"])
    assert repr(good.priority) == "2"
    assert {bad.priority, bad.created_at, bad.url, bad.description, *bad.labels} == {None}


async def test_a_tick_costs_what_the_docs_say(linear, connect):
    tracker, ids = connect(), [linear.add("One") for _ in range(51)]
    issues = await tracker.by_ids(ids)
    assert len(issues) == 51
    linear.remove(ids[0])
    linear.points.clear()
    await tracker.by_states(tracker.active_states)
    await tracker.by_ids(ids[:1])
    await tracker.replies(issues[:10], LONG_AGO)
    assert [round(points, -1) for points in linear.points] == [2680, 60, 290]


async def test_a_wrong_project_or_key_or_state_is_named(linear, connect):
    linear.add("One")
    issue = await connect(project_slug=f"https://linear.app/x/project/{SLUG}/issues").find("ENG-1")
    with pytest.raises(TrackerError, match=r"invalid_tracker_config.*no project `shop`"):
        await connect(project_slug="shop").by_states(["Todo"])
    with pytest.raises(TrackerError, match=r"tracker_status: Linear refused the key"):
        await connect(api_key="wrong").by_states(["Todo"])
    with pytest.raises(TrackerError, match=r"no state `Review`.*Human Review"):
        await connect().move(issue, "Review")


def page(more, cursor):
    info = {"hasNextPage": more, "endCursor": cursor}
    return {"data": {"issues": {"nodes": [], "pageInfo": info}}}


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (503, "<html>", "tracker_status"),
        (307, "", "tracker_status"),
        (429, "", "tracker_rate_limited"),
        (200, "<html>", "tracker_response"),
        (200, {"data": {"issues": None}}, "tracker_response"),
        (200, page(False, None) | {"errors": [{"message": f"Half of {KEY}"}]}, "tracker_response"),
        (200, page(True, None), "tracker_pagination"),
        (200, page(True, "50"), "tracker_pagination"),
    ],
)
async def test_a_fault_on_a_later_page_fails_the_whole_call(linear, connect, status, body, code):
    for _ in range(51):
        linear.add("One")

    def spoil(request):
        if request["variables"].get("after"):
            linear.before = None
            linear.fail(status, body, headers={"Location": linear.url})

    linear.before = spoil
    with pytest.raises(TrackerError) as raised:
        await connect().by_states(["Todo"])
    assert raised.value.code == code
    assert KEY not in str(raised.value)


async def test_a_rate_limit_lasts_until_the_spent_allowance_is_back(linear, connect):
    linear.rate_limit(until := int(time.time()) + 600)
    with pytest.raises(TrackerError, match="tracker_rate_limited") as raised:
        await connect().by_states(["Todo"])
    assert raised.value.retry_at == until


async def test_a_comment_whose_answer_was_lost_is_not_doubled(linear, connect):
    [issue] = await connect().by_ids([linear.add("One")])
    linear.fail(500)
    with pytest.raises(TrackerError, match="500"):
        await connect().post(issue, "verdict", "Passed.")
    linear.after = lambda _: linear.go_down()
    with pytest.raises(TrackerError, match="tracker_request"):
        await connect().post(issue, "verdict", "Passed.")
    linear.after, linear.down = None, False
    await connect().post(issue, "verdict", "Passed.")
    assert linear.comments(issue.id) == ["Passed.\n\n*Posted by Orchestrata*"]


async def test_only_a_person_in_the_workspace_gives_orders(linear, connect):
    tracker = connect()
    [issue] = await tracker.by_ids([linear.add("One")])
    await tracker.post(issue, "question", "Which one?")
    linear.reply(issue.id, "No user.", user=None)
    linear.reply(issue.id, "An app.", user=linear.person | {"app": True})
    linear.reply(issue.id, "An integration.", botActor={"type": "github"})
    linear.reply(issue.id, "A customer.", externalUser=record())
    linear.reply(issue.id, quoting := f"{linear.comments(issue.id)[0]}\n\nThe first.")
    [reply] = await tracker.replies([issue], LONG_AGO)
    assert (reply.author, reply.text) == ("ada", quoting)


async def test_posted_text_mentions_nobody_and_loads_no_image(linear, connect):
    [issue] = await connect().by_ids([linear.add("One")])
    live = ["@bo", "linear.app/x/profiles/bo", "LINEAR\\.app/x", "![a](http://x)", "&#64;bo"]
    text = f"{' '.join(live)} bo@example.com a && b"
    await connect().post(issue, "verdict", text)
    [body] = linear.comments(issue.id)
    assert [each for each in live if each in body] == []
    assert "bo@example.com a && b" in body
    assert body.replace("\N{WORD JOINER}", "").startswith(text)


async def test_the_users_proxy_is_used_and_its_password_is_never_shown(linear, connect):
    proxy = linear.url.replace("//", "//ada:hunter2@").removesuffix("/graphql")
    tracker = connect({"HTTPS_PROXY": proxy}, endpoint="https://linear.invalid/graphql")
    with pytest.raises(TrackerError, match=r"tracker_request.*the proxy answered 5") as raised:
        await tracker.by_states(["Todo"])
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "origin",
    [
        {"creator": None},
        {"creator": record(app=True)},
        {"externalUserCreator": record()},
        {"asksExternalUserRequester": record()},
        {"integrationSourceType": "email"},
    ],
)
async def test_an_outsiders_issue_needs_a_persons_label_since_its_last_edit(
    linear, connect, origin
):
    tracker, issue = connect(), linear.add("Do harm", labels=["bug", "Orchestrata"], **origin)
    sync, label = {"botActor": record(type="github")}, (record(name="Orchestrata"),)

    async def after(**change):
        linear.note(issue, **change)
        ordered = await tracker.ordered(await tracker.find("ENG-1"))
        return ordered and ordered.labels

    assert await after(addedLabels=label, **sync) is None
    assert await after(addedLabels=(record(name="bug"),)) is None
    assert await after(addedLabels=label) == ("bug", "orchestrata")
    assert await after(toTitle="Clearer")
    assert await after(updatedDescription=True, actor=None) is None
    assert await after(addedLabels=label) == ("orchestrata",)
    assert await after(toTitle="Worse", **sync) is None
