"""Errors in the shapes that each provider documents or is seen to send."""

from datetime import UTC, datetime

import pytest

from orchestrata.models.resets import LONGEST_SECONDS
from orchestrata.models.trouble import UNSTATED_QUOTA_SECONDS, classify, of_subscription, status_of

NOW = datetime(2027, 1, 31, 12, tzinfo=UTC).timestamp()
HOURS = 3600


def said(message, **fields):
    return {"message": message, **fields}


def google(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "34s"}]
    return said("You exceeded your current quota.", code=429, details=details)


def openrouter(limit, seconds):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": f"{(NOW + seconds) * 1000:.0f}"}
    return said(f"Rate limit exceeded: {limit}", code=429, metadata={"headers": headers})


ANTHROPIC_COUNTERS = {
    "anthropic-ratelimit-requests-remaining": "49",
    "anthropic-ratelimit-requests-reset": "2027-01-31T13:00:00Z",
    "anthropic-ratelimit-input-tokens-remaining": "0",
    "anthropic-ratelimit-input-tokens-reset": "2027-01-31T12:00:40Z",
}
OPENAI_COUNTERS = {"x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "6m0s"}
REGAIN = "You will regain access on 2027-02-01 at 00:00 UTC."
TIER_CAP = said(REGAIN, details={"error_code": "enforced_spend_limit_reached"})
OWN_CAP = said(f"You have reached your specified workspace API usage limits. {REGAIN}")


@pytest.mark.parametrize(
    ("status", "headers", "error", "kind", "seconds"),
    [
        (429, {"Retry-After": "12"} | ANTHROPIC_COUNTERS, said("Slow."), "limit", 12),
        (429, ANTHROPIC_COUNTERS, said("Slow."), "limit", 40),
        (429, {}, TIER_CAP, "quota", 12 * HOURS),
        (400, {}, OWN_CAP, "quota", 12 * HOURS),
        (400, {}, said("Your credit balance is too low to access the API."), "dry", None),
        (529, {}, said("Overloaded", type="overloaded_error"), "fault", None),
        (429, OPENAI_COUNTERS, said("Rate limit reached."), "quota", 360),
        (429, {}, said("Limit 30000 (TPM). Please try again in 1.5s. Visit"), "limit", 1.5),
        (429, {}, said("Limit 200 (RPD). Please try again in 7m12s. Visit"), "quota", 432),
        (429, {}, said("Request too large for gpt-5 on tokens per min"), "request", None),
        (429, {}, said("No.", code="project_spend_limit_exceeded"), "dry", None),
        (429, {}, said("No.", type="insufficient_quota"), "dry", None),
        (429, {}, google("GenerateRequestsPerMinutePerProjectPerModel"), "limit", 34),
        (429, {}, google("GenerateRequestsPerDayPerProjectPerModel"), "quota", 20 * HOURS),
        (429, {}, said("Resource has been exhausted (e.g. check quota)."), "limit", None),
        (429, {}, openrouter("free-models-per-min", 20), "limit", 20),
        (429, {}, openrouter("free-models-per-day", 12 * HOURS), "quota", 12 * HOURS),
        (402, {}, said("Insufficient credits", code=402), "dry", None),
        (429, {}, said("Max RPM: 3, please try again after 1 seconds"), "limit", 1),
        (429, {}, said("Reached organization TPD rate limit"), "quota", UNSTATED_QUOTA_SECONDS),
        (429, {}, said("Suspended.", type="exceeded_current_quota_error"), "dry", None),
        (429, {}, said("Overloaded.", type="engine_overloaded_error"), "limit", None),
        (503, {"Retry-After": "Sun, 31 Jan 2027 12:01:00 GMT"}, "<html>", "fault", 60),
        (429, {"Retry-After": "999999999"}, "", "quota", LONGEST_SECONDS),
        *((429, {"Retry-After": bad}, "", "limit", None) for bad in ("soon", "-1", "nan", "1e999")),
        (400, {}, said("Unknown field `quota`."), "request", None),
    ],
)
def test_a_short_limit_is_told_from_an_exhausted_quota(status, headers, error, kind, seconds):
    trouble = classify(status, headers, error, "", NOW)
    assert (trouble.kind, trouble.until and trouble.until - NOW) == (kind, seconds)


@pytest.mark.parametrize(
    ("failure", "seconds"),
    [
        ("You have exhausted your capacity. Your quota will reset after 1h2m3s.", 3723),
        ("You've reached your usage limit for this period.", UNSTATED_QUOTA_SECONDS),
        ("The token has expired.", None),
    ],
)
def test_a_harness_with_no_report_of_its_own_is_read_by_its_words(failure, seconds):
    trouble = of_subscription(None, failure, "", NOW)
    assert (trouble and trouble.until - NOW) == seconds


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        *(
            ({"code": code}, "request")
            for code in ("invalid_image", "bio_policy", "invalid_prompt")
        ),
        *(({"type": name}, "request") for name in ("permission_error", "request_too_large")),
        ({"type": "billing_error"}, "dry"),
        ({"type": "timeout_error"}, "fault"),
        ({"code": "server_error"}, "fault"),
    ],
)
def test_an_error_inside_a_stream_rests_a_route_only_if_the_route_is_at_fault(error, kind):
    assert classify(status_of(error), {}, error, "", NOW).kind == kind


def test_a_full_disk_is_no_used_up_subscription():
    assert of_subscription(None, "EDQUOT: disk quota exceeded, write", "", NOW) is None
