import random

import pytest
from policy.samples import change, ran, result, task

from orchestrata.domain.records import Criterion
from orchestrata.policy.facts import Ruling

READ_ONLY = task(read_only=True, checks=())


async def test_an_ordinary_task_may_execute(gates):
    assert await gates.may_execute(task(), []) == Ruling()


async def test_used_up_limits_and_missing_commands_refuse_execution(gates):
    facts = task(exhausted=("All 3 attempts are used.",), missing_commands=(("tox -q", "tox"),))
    ruling = await gates.may_execute(facts, [])
    limit, command = ruling.refusals
    assert limit == "All 3 attempts are used."
    assert command.startswith("The check `tox -q` needs `tox`")
    assert all(cure in command for cure in ("PATH", "sandbox.read", "resume --check CMD"))
    assert not ruling.broken


@pytest.mark.parametrize(
    "different",
    [
        {},
        {"criteria": (Criterion("a", "met"), Criterion("b", "unverified"))},
        {"children": (("tsk_2", "resolved"), ("tsk_3", "cancelled"))},
        {"answer": ""},
    ],
)
async def test_a_checked_change_is_verified(gates, different):
    assert await gates.may_complete(result(**different), []) == Ruling(verified=True)


async def test_an_answer_completes_a_read_only_task_unverified(gates):
    assert await gates.may_complete(result(task=READ_ONLY, changes=(), checks=()), []) == Ruling()


@pytest.mark.parametrize(
    ("different", "reason"),
    [
        ({"changes": ()}, "Nothing was changed."),
        ({"changes": (), "checks": ()}, "Nothing was changed."),
        ({"task": READ_ONLY}, "The task is read-only, but it changed a.txt."),
        (
            {"task": READ_ONLY, "changes": (), "answer": " \n\t\u2003"},
            "The task is read-only and needs an answer, but none was given.",
        ),
        (
            {"changes": (change(), change("b", allowed=False), change("c", allowed=False))},
            "Changed outside the allowlist: b, c.",
        ),
        (
            {"changes": (change("orchestrata.yaml", configuration=True),)},
            "Changed Orchestrata's own configuration: orchestrata.yaml.",
        ),
        ({"changes": (change(conflict_markers=True),)}, "Merge conflict markers remain in a.txt."),
        ({"checks": (ran(exit_code=1),)}, "The check `pytest -q` failed with exit code 1."),
        ({"checks": (ran(), ran(exit_code=-9))}, "The check `pytest -q` failed with exit code -9."),
        ({"checks": (ran(), ran("ruff", 2))}, "The check `ruff` failed with exit code 2."),
        ({"checks": (ran(exit_code=None),)}, "The check `pytest -q` was stopped at a limit."),
        ({"checks": (ran("true"),)}, "The check `pytest -q` has not run."),
        ({"criteria": (Criterion("Fast", "unmet"),)}, "An acceptance criterion is not met: Fast"),
        ({"questions": ("Which zone?",)}, "A question is still open: Which zone?"),
        ({"children": (("tsk_2", "queued"),)}, "The child task tsk_2 is still queued."),
        ({"children": (("tsk_2", "running"),)}, "The child task tsk_2 is still running."),
        ({"children": (("tsk_2", "waiting"),)}, "The child task tsk_2 is still waiting."),
    ],
)
async def test_refusals(gates, different, reason):
    assert await gates.may_complete(result(**different), []) == Ruling(refusals=(reason,))


@pytest.mark.parametrize(
    ("different", "hold", "verified"),
    [
        ({"task": task(checks=()), "checks": ()}, "No check ran", False),
        ({"props": ("conftest.py",)}, "own edits to conftest.py.", False),
        (
            {"changes": (change(".husky/x", host_runs="a git hook"),)},
            ".husky/x is a git hook",
            True,
        ),
        ({"changes": (change("link", escapes=True),)}, "link is a symlink that leads out", True),
    ],
)
async def test_holds_matter_only_without_a_refusal(gates, different, hold, verified):
    ruling = await gates.may_complete(result(**different), [])
    assert [hold in each for each in ruling.holds] == [True]
    assert (ruling.refusals, ruling.verified) == ((), verified)

    refused = await gates.may_complete(result(**different, questions=("Why?",)), [])
    assert refused == Ruling(refusals=("A question is still open: Why?",))


async def test_twenty_thousand_changes_are_judged_and_the_lists_capped(gates, rules):
    files = rules("deny_complete(_, R, Path) :- changed(R, Path), \\+ changed(R, Path, added).")
    changes = tuple(change(f"src/{n}.py", allowed=n >= 2000) for n in range(20_000))
    ruling = await gates.may_complete(result(changes=changes), files)
    assert not ruling.broken
    assert ruling.refusals[0].endswith("src/19.py and 1,980 more.")
    assert ruling.refusals[-2:] == ("src/19.py", "... and 19,980 more like that.")
    assert await gates.may_complete(result(), []) == Ruling(verified=True)


async def test_a_long_text_is_cut_short(gates):
    (reason,) = (await gates.may_complete(result(questions=("x" * 2_000_000,)), [])).refusals
    assert reason == f"A question is still open: {'x' * 1000}..."


async def test_any_text_arrives_and_returns_as_data(gates):
    pieces = [*"\"'\\\0\n\r\t\x7f\x85\u2028\ufeff\uffff\U0010ffffé日😀%~`[],."]
    pieces += ["\\u0041", "\\x41\\", "~w", '"]], halt. ', "{|a||b|}", "/*", "0'", "end_of_file"]
    chance = random.Random(1)
    texts = ["".join(chance.choices(pieces, k=chance.randrange(12))) for _ in range(300)]
    for text in [*texts, "".join(map(chr, range(1000)))]:
        ruling = await gates.may_execute(task(id=text, text=text, exhausted=(text,)), [])
        assert ruling == Ruling(refusals=(text,))


async def test_a_path_that_is_not_utf8_is_named_in_valid_text(gates):
    ruling = await gates.may_complete(result(changes=(change("a\udcff\ud800", allowed=False),)), [])
    assert ruling.refusals == ("Changed outside the allowlist: a\ufffd\ufffd.",)
