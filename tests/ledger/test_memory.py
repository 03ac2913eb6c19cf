"""Who may read an entry, and how entries are ranked."""

import contextlib

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestrata.domain.memory import Entry
from orchestrata.ledger.memory import Memory, Reader, store
from orchestrata.ledger.opening import open_migrated

ALL = Reader("/a")
quick = settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture
def filled(tmp_path):
    def fill(*entries):
        with contextlib.closing(open_migrated(tmp_path / "ledger")) as database:
            database.execute("BEGIN")
            for key, value, *more in entries:
                place = {"tags": (), "scope": "s", "project_root": "/a"} | dict(*more)
                entry = Entry(key=key, value=value, author="x", updated="", **place)
                store(database, msgspec.to_builtins(entry))
            database.execute("COMMIT")
        return Memory(tmp_path / "ledger")

    return fill


def keys(memory, text, reader=ALL, limit=10):
    return [entry.key for entry in memory.search(reader, text, limit)]


def test_a_reader_sees_its_scope_and_shared_tags_within_its_project(filled):
    names = ["", "a", "A", "a b", "a OR b", '"', "all", "é"]
    places = [
        {"project_root": root, "scope": scope, "tags": (tag,)}
        for root in ("/a", "/a/b")
        for scope in names
        for tag in names
    ]
    memory = filled(*((f"k{n}", "word", place) for n, place in enumerate(places)))
    for place in places[::5]:
        root, scope, tags = place.values()
        allowed = {
            f"k{n}"
            for n, other in enumerate(places)
            if other["project_root"] == root and (other["scope"] == scope or other["tags"] == tags)
        }
        reader = Reader(root, scope, tags)
        assert set(keys(memory, "word", reader, 200)) == allowed
        assert {entry.key for entry in memory.newest(reader, 200)} == allowed
        assert bool(memory.newest(reader, 1, "k9")) == ("k9" in allowed)


def test_any_text_is_a_search_and_finds_an_entry_that_holds_it(filled):
    memory = filled(("k", "needle"), ("other", "needle", {"project_root": "/b"}))
    syntax = st.sampled_from([*"\"'()*:^{}-+,\0\ud800", " AND ", " NOT ", " NEAR(", "marks:"])

    @quick
    @given(st.lists(syntax | st.text(max_size=3), max_size=8).map("".join))
    def holds(text):
        memory.search(ALL, text, 10)
        assert keys(memory, f"{text} needle {text}") == ["k"]

    holds()


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("parsing DATES", "The date parser is parse_date, in src/dates.py"),
        ("resume", "Re\u0301sume\u0301"),
        ("日付", "この日付は古い"),
        ("हिन्दी", "यह हिन्दी है"),
    ],
)
def test_a_word_is_found_in_its_other_forms_and_scripts(filled, query, value):
    assert keys(filled(("k", value), ("other", "nothing")), query) == ["k"]


def test_the_best_match_comes_first_however_old_it_is(filled):
    chatter = [(f"n{n}", "how do we do it") for n in range(1100)]
    memory = filled(("both", "we parse dates in UTC"), ("one", "dates are hard"), *chatter)
    assert keys(memory, "how do we parse dates")[:2] == ["both", "one"]
    assert keys(memory, "we dates")[:2] == ["both", "one"]


def test_a_rewritten_entry_loses_its_old_words(filled):
    memory = filled(("k", "old"), ("k", "new"))
    assert (keys(memory, "old"), keys(memory, "new"), memory.count("/a")) == ([], ["k"], 1)
