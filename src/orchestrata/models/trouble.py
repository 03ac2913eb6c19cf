"""What a provider's failure means for the calls that come after it."""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from orchestrata.models.resets import LONGEST_SECONDS, pacific_midnight, reset_time

# A limit that lifts within this time is waited out inside the gateway.
SHORT_SECONDS = 90
# For a quota that will come back, if nobody says when.
UNSTATED_QUOTA_SECONDS = 1800

Kind = Literal["fault", "limit", "quota", "dry", "key", "request"]

# The codes of Anthropic, OpenAI and Moonshot for an account that is out of money.
_BILLING_CODES = re.compile(
    r"billing_error|insufficient_quota|credit_balance_exhausted|exceeded_current_quota_error"
    r"|(?:spend|usage)_limit_(?:exceeded|reached)"
)
# Anthropic says these with a 400, and Moonshot with a 403.
_BILLING_WORDS = re.compile(
    r"(?i)credit balance is too low|insufficient balance|reached your [\w ]{0,30}usage limit"
)
_SUBSCRIPTION_WORDS = re.compile(
    r"(?i)usage limit|exhausted your (?:capacity|daily quota)"
    r"|(?<!disk )quota (?:exceeded|will reset)"
)
# As Anthropic, Google, Groq, Moonshot and xAI put it. The others name the context.
_TOO_LONG = re.compile(
    r"(?i)context[ _](?:length|window|size|limit)|prompt is too long|input token count"
    r"|reduce the length|model token limit|maximum prompt length"
)
# OpenRouter, Groq and OpenAI's Responses say these with a 400.
_NO_SUCH_MODEL = re.compile(r"is not a valid model ID|model_decommissioned|model_not_found")
_DAILY = re.compile(r"(?i)per[ _-]?day|daily|\b[RT]PD\b")
_PASSING = re.compile(r"(?i)per[ _-]?min|check quota")
# The codes with which Responses fails a reply for what its request holds.
_OF_THE_REQUEST = re.compile(r"^invalid_prompt$|image|_policy|^data_residency_mismatch$")
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "context_length_exceeded": 400,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "insufficient_quota": 429,
    "overloaded_error": 529,
}


class Trouble(Struct, frozen=True):
    """A `fault` is an outage, and a `limit` lifts within moments. A `quota` comes back later by
    itself, and an account that is `dry` needs a person, as does a `key`. If the `request` is at
    fault, neither waiting nor another route would help.

    `until` is None if the provider gave no time. `whole` is true if all of its models are affected.
    """

    kind: Kind
    reason: str
    until: float | None = None
    whole: bool = False


class UsedUp(Struct, frozen=True):
    """A harness's own report that its subscription has run out."""

    until: float | None = None
    one_model: bool = False


def of_subscription(report: UsedUp | None, failure: str, reason: str, now: float) -> Trouble | None:
    """A harness with no such report says it only in the words of its failure."""
    if report is None and not _SUBSCRIPTION_WORDS.search(failure):
        return None
    report = report or UsedUp(reset_time({}, failure, now))
    stated = report.until and now < report.until <= now + LONGEST_SECONDS
    until = report.until if stated else now + UNSTATED_QUOTA_SECONDS
    return Trouble("quota", reason, until, whole=not report.one_model)


def is_too_long(refusal: str) -> bool:
    return bool(_TOO_LONG.search(refusal))


def lacks_model(status: int, error: object) -> bool:
    return status == 404 or (status == 400 and bool(_NO_SUCH_MODEL.search(str(error))))


def status_of(error: object) -> int:
    """For an error inside a reply that began with a 200."""
    fields = error if isinstance(error, dict) else {}
    code = fields.get("code")
    if isinstance(code, int) and 400 <= code < 600:
        return code
    if _OF_THE_REQUEST.search(str(code)):
        return 400
    return _STATUS_OF_TYPE.get(str(code)) or _STATUS_OF_TYPE.get(str(fields.get("type")), 502)


def classify(
    status: int, headers: Mapping[str, str], error: object, reason: str, now: float
) -> Trouble:
    until, text = reset_time(headers, error, now), str(error)
    if status == 402 or (status in (400, 403, 429) and _is_billing(error)):
        return Trouble("quota" if until else "dry", reason, until, whole=True)
    if status == 429 and "Request too large" not in text:
        return _limit(text, reason, until, now)
    if status >= 500 or status == 408:
        return Trouble("fault", reason, until and min(until, now + UNSTATED_QUOTA_SECONDS))
    return Trouble("request", reason)


def _is_billing(error: object) -> bool:
    """Only from the start of a message, as the rest of a 400 can quote the request."""
    fields = error if isinstance(error, dict) else {"message": error}
    codes = " ".join(str(fields.get(name)) for name in ("type", "code", "details"))
    message = str(fields.get("message"))[:160]
    return bool(_BILLING_CODES.search(codes) or _BILLING_WORDS.search(message))


def _limit(text: str, reason: str, until: float | None, now: float) -> Trouble:
    if "PerDay" in text:
        # Google gives a delay of some seconds even when it is the day's quota that has gone.
        return Trouble("quota", reason, pacific_midnight(now))
    if until and until - now > SHORT_SECONDS:
        return Trouble("quota", reason, until, whole="free-models-per-day" in text)
    if until or _PASSING.search(text):
        return Trouble("limit", reason, until)
    if _DAILY.search(text):
        return Trouble("quota", reason, now + UNSTATED_QUOTA_SECONDS)
    return Trouble("dry" if "quota" in text.lower() else "limit", reason)
