"""Durations, sizes, counts and money, as people type and read them.

Every parser takes only a finite amount above zero. Its ValueError says what to write instead.
"""

import re
from collections.abc import Callable, Mapping

from orchestrata.domain.errors import UsageError

_NUMBER = r"(?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?"
_AMOUNT = re.compile(rf"\+?({_NUMBER})\s*([a-z]*)\s*")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:[,\s][0-9]{3})+")
_DOT_GROUPED = re.compile(r"[0-9]+\.[0-9]{3}")
_LARGEST = 2**62
_MIB = 1024**2

_SECONDS = {
    name: seconds
    for names, seconds in (
        ("ms", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
    )
    for name in names.split()
}
_BYTES = {"b": 1} | {
    prefix + suffix: 1024**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix in ("", "b", "i", "ib")
}


def parse_duration(text: str) -> float:
    """Seconds, from `90`, `30m`, `1.5h` or `1h30m`."""
    text = text.strip().lower()
    amounts = list(_AMOUNT.finditer(text))
    units = _SECONDS | {"": 1} if len(amounts) == 1 else _SECONDS
    parts = [_scaled(amount[0], units) for amount in amounts]
    if "".join(amount[0] for amount in amounts) != text or not 0 < sum(parts) < _LARGEST:
        raise ValueError("a duration above zero, such as 90s, 1h30m or 7d")
    return sum(parts)


def parse_size(text: str) -> int:
    """Bytes, from `512M`, `4GB` or `4GiB`. Every prefix is a power of 1024."""
    size = _scaled(text, _BYTES | {"": 1})
    forgot_unit = text.strip()[-1:].isdigit() and size < _MIB
    if forgot_unit or not 1 <= size < _LARGEST:
        raise ValueError("a size above zero with its unit, such as 512M or 4GiB")
    return round(size)


def parse_count(text: str) -> int:
    """A whole number, from `3`, `2_000_000`, `2,000,000`, `2e6`, `500k` or `2M`."""
    text = text.strip()
    if _GROUPED.fullmatch(text):
        text = re.sub(r"\D", "", text)
    count = round(_scaled(text, {"": 1, "k": 1e3, "m": 1e6}), 6)
    if _DOT_GROUPED.fullmatch(text) or not 1 <= count < _LARGEST or not count.is_integer():
        raise ValueError("a whole number above zero, such as 3 or 2_000_000")
    return int(count)


def parse_usd(text: str) -> float:
    """Dollars, from `10`, `$0.50` or `10 USD`."""
    usd = _scaled(text.strip().strip("$"), {"": 1, "usd": 1})
    if not 0 < usd < _LARGEST:
        raise ValueError("an amount of dollars above zero, such as 10 or 0.50")
    return usd


def parse_flag(flag: str, text: str, parse: Callable[[str], float]) -> float:
    """One of the parsers above, with an error that names the flag."""
    try:
        return parse(text)
    except ValueError as wanted:
        raise UsageError(f"{flag} cannot be `{text}`.", f"Give {wanted}.") from None


def _scaled(text: str, units: Mapping[str, float]) -> float:
    """A number times its unit; NaN, which is within no range, if the text is anything else."""
    amount = _AMOUNT.fullmatch(text.strip().lower())
    if amount is None or amount[2] not in units:
        return float("nan")
    return float(amount[1]) * units[amount[2]]


def format_duration(seconds: float) -> str:
    """Such as `30m`, `1h30m` or `0.5s`."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, f"{hours}h"), (minutes, f"{minutes}m")]
    parts.append((milliseconds, f"{milliseconds / 1000:g}s"))
    return "".join(text for amount, text in parts if amount) or "0s"


def format_size(size: int) -> str:
    """Such as `8 GiB` or `1.5 MiB`."""
    units = ("B", "KiB", "MiB", "GiB", "TiB")
    power = min(max(size.bit_length() - 1, 0) // 10, len(units) - 1)
    return f"{round(size / 1024**power, 2):.15g} {units[power]}"
