"""When a provider says that a limit lifts. Each has its own way. Times are seconds since 1970."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from orchestrata.config.units import parse_duration

# No provider's period is longer than a month.
LONGEST_SECONDS = 32 * 86400

_IN_WORDS = re.compile(
    r"(?i)(?:try again|retry|reset)s? (?:in|after) "
    r"((?:[\d.]+ ?(?:ms|[dhms][a-z]*)\b ?|[\d.]+[dhm])+)"
)
_ON_A_DAY = re.compile(r"regain access on (\d{4}-\d\d-\d\d)(?: at (\d\d:\d\d) UTC)?")
_COUNTER = re.compile(r"(?:x|anthropic)-ratelimit-.*remaining.*")


def reset_time(headers: Mapping[str, str], error: object, now: float) -> float | None:
    """From the most exact source that gives a time still to come."""
    named = {name.lower(): value for name, value in headers.items()}
    match error:
        # OpenRouter repeats its headers here, and inside a stream has no other place for them.
        case {"metadata": {"headers": dict(repeated)}}:
            named |= {name.lower(): str(value) for name, value in repeated.items()}
    for times in (_retry_after(named, now), _in_error(error, now), _of_counters(named, now)):
        if coming := [time for time in times if time and time > now]:
            return min(max(coming), now + LONGEST_SECONDS)
    return None


def pacific_midnight(now: float) -> float:
    """When Google's daily quotas start afresh."""
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        here = datetime.fromtimestamp(now, ZoneInfo("America/Los_Angeles"))
    except ZoneInfoNotFoundError:
        return now + 3600
    return (here + timedelta(days=1)).replace(hour=0, minute=0, second=0, microsecond=0).timestamp()


def _retry_after(headers: Mapping[str, str], now: float) -> Iterator[float | None]:
    if "retry-after-ms" in headers:
        yield _moment(f"{headers['retry-after-ms']}ms", now)
    elif "retry-after" in headers:
        yield _moment(headers["retry-after"], now)


def _in_error(error: object, now: float) -> Iterator[float | None]:
    fields = error if isinstance(error, dict) else {"message": error}
    details = fields.get("details")
    for detail in details if isinstance(details, list) else ():
        if isinstance(detail, dict) and "retryDelay" in detail:
            yield _moment(str(detail["retryDelay"]), now)
    message = str(fields.get("message"))[:2000]
    if found := _IN_WORDS.search(message):
        yield _moment(found[1], now)
    if found := _ON_A_DAY.search(message):
        yield _moment(f"{found[1]}T{found[2] or '00:00'}Z", now)


def _of_counters(headers: Mapping[str, str], now: float) -> Iterator[float | None]:
    """Every counter has its reset on every reply, so only one that is at zero tells anything."""
    for name, value in headers.items():
        if _COUNTER.fullmatch(name) and value.strip() == "0":
            yield _moment(headers.get(name.replace("remaining", "reset"), ""), now)


def _moment(text: str, now: float) -> float | None:
    """From a duration, seconds or milliseconds since 1970, or a date in RFC 3339 or HTTP form."""
    with contextlib.suppress(ValueError):
        amount = parse_duration(text)
        return amount / 1000 if amount > 1e12 else amount if amount > 1e9 else now + amount
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with contextlib.suppress(ValueError, OverflowError):
            moment = parse(text.strip())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
