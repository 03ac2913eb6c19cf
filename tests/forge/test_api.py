"""The client: paging, conditional requests, limits, errors, and where a token may go."""

import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from orchestrata.domain.errors import UsageError
from orchestrata.domain.issues import TrackerError
from orchestrata.forge import pace
from orchestrata.forge.address import address_of
from orchestrata.forge.text import inert
from orchestrata.trackers.registry import tracker_for
from support.github import REPO

KEY = {"GH_TOKEN": "dummy-token"}


async def failure(tracker):
    with pytest.raises(TrackerError) as raised:
        await tracker.by_states(["open"])
    return raised.value


async def test_an_unchanged_page_is_not_sent_again_and_a_new_one_is_found(github, tracker):
    for count in (200, 1):
        for _ in range(count):
            github.add("Mend it")
        assert len(await tracker.by_states(["open"])) == len(github.issues)
    github.requests.clear()
    github.edit(201, title="Changed")
    assert (await tracker.by_states(["open"]))[-1].title == "Changed"
    assert [status for *_, status in github.requests] == [304, 304, 200]


async def test_nothing_is_sent_while_a_limit_lasts(github, tracker, monkeypatch):
    now = int(time.time())
    monkeypatch.setattr(pace.time, "time", lambda: now)
    primary = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": now + 900}
    secondary = "You have exceeded a secondary rate limit."
    for status, headers, message, seconds in (
        (403, primary, "API rate limit exceeded", 900),
        (429, {"Retry-After": 7}, secondary, 7),
        (403, {}, secondary, 60),
        (403, {}, secondary, 120),
    ):
        github.requests.clear()
        github.failures.append((status, headers, message))
        for error in (await failure(tracker), await failure(tracker)):
            assert (error.code, error.retry_at) == ("tracker_rate_limited", now + seconds)
        assert len(github.requests) == 1
        now += seconds
    assert await tracker.by_states(["open"]) == []


async def test_a_refusal_gives_its_cure(github, tracker):
    github.failures.append((403, {"X-Accepted-GitHub-Permissions": "issues=read"}, "No access"))
    error = await failure(tracker)
    assert (error.code, error.retry_at) == ("tracker_status", None)
    assert "No access. Give the token this permission: issues=read" in str(error)


async def test_an_issue_is_gone_only_if_its_repository_is_not(github, tracker):
    kept, moved = github.add("Renamed with its repository"), github.add("Transferred")
    github.moved[f"/repos/{REPO}/issues/1"] = "/repositories/77/issues/1"
    github.moved[f"/repos/{REPO}/issues/2"] = "/repositories/78/issues/1"
    assert [issue.id for issue in await tracker.by_ids([kept, moved])] == [kept]
    github.failures += [(404, {}, "Not Found")] * 2
    with pytest.raises(TrackerError, match="the token cannot see it"):
        await tracker.by_ids([kept])


def test_settings_that_cannot_work_are_refused(github):
    provider = github.settings.provider
    for change in (
        {"provider": provider | {"api_url": "http://github.example"}},
        {"provider": provider | {"repo": "acme/.."}},
        {"active_states": ("Todo",)},
        {"review_state": "In Review"},
    ):
        with pytest.raises(TrackerError, match="invalid_tracker_config"):
            tracker_for(replace(github.settings, **change), github.env)


def test_a_remote_says_where_the_api_is_only_on_github_itself():
    starts = ("git@github.com:", "ssh://git@ssh.github.com:443/", "https://me:pw@github.com/")
    for url in (f"{start}acme/shop{end}" for start in starts for end in ("", ".git", ".git/")):
        address = address_of(url, KEY | {"GITHUB_REPOSITORY": "other/one"})
        assert (address.api_url, address.repository) == ("https://api.github.com", "acme/shop")
        assert address.serves(url) == url.startswith("https")
    for url in ("https://github.com.example/acme/shop", "http://github.com.example/a/b", "/a/b"):
        assert not address.serves(url)
        with pytest.raises(UsageError, match="GITHUB_API_URL"):
            address_of(url, KEY)
    with pytest.raises(UsageError, match="GITHUB_TOKEN"):
        address_of("git@github.com:acme/shop", {"GITHUB_TOKEN": " "})


WORDS = ("@", "bob", "Fixes", "closed", "resolve", ":", " ", "\n", "#", "1", "GH-", "a/b", "*")
WORDS += ("<!--", "&#64;", "![", "[skip ci]", "/merge", "https://github.com/a/b/issues/")
ACTIVE = re.compile(
    r"\B@\w|<!--|&#\d+;|!\[|\[skip ci\]|^/\w"
    r"|\b(fixes|closed|resolve)\W*(#|GH-|a/b#|https://github.com/a/b/issues/)\d",
    re.IGNORECASE | re.MULTILINE,
)


@settings(derandomize=True, database=None, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=12).map("".join))
def test_inert_text_reads_the_same_and_does_nothing(text):
    for written in (text, f"{text} Fixes: #1 {text}"):
        assert not ACTIVE.search(inert(written))
        assert inert(written).replace("\u200b", "") == written
        assert inert(inert(written)) == inert(written)


async def test_a_mistyped_proxy_does_not_show_its_password(github):
    settings = replace(github.settings, provider={"api_url": "https://api.invalid", "repo": REPO})
    tracker = tracker_for(settings, github.env | {"HTTPS_PROXY": "http://ada:hunter2@127.0.0.1:x"})
    said = str(await failure(tracker))
    await tracker.close()
    assert "the proxy's URL" in said and "hunter2" not in said
