import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrata.config.units import (
    format_duration,
    format_size,
    parse_count,
    parse_duration,
    parse_size,
    parse_usd,
)

PARSERS = (parse_count, parse_duration, parse_size, parse_usd)
seeded = settings(derandomize=True, database=None, deadline=None)


@pytest.mark.parametrize(
    ("parse", "texts", "value"),
    [
        (parse_duration, ["1h30m", "1.5h", "90m", "5400", "1h 30m", "90 Minutes", " 5400s "], 5400),
        (parse_duration, ["500ms", ".5", "0.5s"], 0.5),
        (parse_size, ["4G", "4GB", "4GiB", "4 gib", "4096M", "4Gi", "4294967296"], 4 * 1024**3),
        (parse_count, ["2_000_000", "2e6", "2,000,000", "2 000 000", "2M", "2000k"], 2_000_000),
        (parse_count, ["1.1k", "1100.0", "+1100"], 1100),
        (parse_usd, ["10", "$10", "10.00", "10 USD", "10$"], 10),
    ],
)
def test_spellings_of_one_amount(parse, texts, value):
    assert [parse(text) for text in texts] == [value] * len(texts)


@pytest.mark.parametrize("parse", PARSERS)
@pytest.mark.parametrize(
    "text", ["0", "0m", "-1", "-1m", "nan", ".inf", "inf", "1e999", "true", "", "1,5", "5 apples"]
)
def test_nothing_means_unlimited(parse, text):
    with pytest.raises(ValueError, match="above zero"):
        parse(text)


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (parse_duration, "1:30"),
        (parse_duration, "1h30"),
        (parse_size, "512"),
        (parse_count, "2.5"),
        (parse_count, "2.000"),
        (parse_usd, "1,000"),
    ],
)
def test_an_ambiguous_amount_is_not_guessed(parse, text):
    with pytest.raises(ValueError, match="such as"):
        parse(text)


def test_formats():
    assert list(map(format_duration, (0, 0.5, 90, 1800, 5400))) == [
        *("0s", "0.5s", "1m30s", "30m", "1h30m")
    ]
    assert list(map(format_size, (0, 1023, 1536, 8 * 1024**3))) == [
        *("0 B", "1023 B", "1.5 KiB", "8 GiB")
    ]


@seeded
@given(st.integers(1, 10**13))
def test_what_is_formatted_parses_back(amount):
    assert parse_duration(format_duration(amount / 1000)) == pytest.approx(amount / 1000)
    assert parse_size(format_size(amount)) == pytest.approx(amount, rel=0.005)
