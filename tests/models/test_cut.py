import base64
import random
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrata.models.compaction.cut import cut, estimate_tokens

texts = st.builds(lambda text, times: text * times, st.text(max_size=40), st.integers(1, 40))


@settings(derandomize=True, database=None, deadline=None)
@given(texts, st.integers(0, 300))
def test_a_cut_fits_and_leaves_alone_what_already_does(text, tokens):
    kept = cut(text, tokens)
    assert estimate_tokens(kept) <= tokens
    assert (kept == text) == (estimate_tokens(text) <= tokens)


@settings(derandomize=True, database=None, deadline=None)
@given(texts, texts)
def test_joining_texts_adds_no_tokens(first, second):
    assert estimate_tokens(first + second) <= estimate_tokens(first) + estimate_tokens(second)


def test_the_estimate_is_not_below_a_real_count_for_base64_or_german():
    """The counts are GPT-2's."""
    german = "Die Verkehrsbetriebe zweifeln, ob zwölf Werkzeugkästen wirklich jeweils vorkommen. "
    assert estimate_tokens(base64.b64encode(random.Random(1).randbytes(900)).decode()) >= 915
    assert estimate_tokens(german) >= 37


def test_a_cut_keeps_more_of_the_start_than_of_the_end_and_says_what_is_missing():
    text = "first " + "word " * 10_000 + "last"
    start, count, end = re.split(r"\n\[… ([\d,]+) characters left out …\]\n", cut(text, 1000))
    assert text.startswith(start) and text.endswith(end)
    assert round(len(start) / (len(start) + len(end)), 2) == 0.6
    assert len(start) + int(count.replace(",", "")) + len(end) == len(text)


def test_a_cut_never_leaves_half_a_key():
    key = "ghp_" + "a1B2" * 9
    for tokens in range(30, 120):
        kept = cut(f"{key} " * 50, tokens)
        assert "a1" not in kept.replace(key, "") and "ghp" not in kept.replace(key, "")


def test_a_cut_keeps_short_lines_whole():
    line = 'password = "a!b c"'
    for tokens in range(100, 140):
        [marker] = set(cut(f"{line}\n" * 99, tokens).split("\n")) - {line, ""}
        assert "left out" in marker
