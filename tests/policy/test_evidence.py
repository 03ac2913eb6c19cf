"""How the completion gate weighs the counts of tests."""

import random

import pytest
from policy.samples import change, result, task

from orchestrata.domain.records import CheckResult, Tally
from orchestrata.policy.facts import RunnerFacts

CHECK = "make test"


def counted(now, before, *, base_passed=True, edits_tests=False, starts=("pytest", True)):
    """`now` and `before` are pytest's counts, or None if it gave no report."""
    tests, base = ((Tally("pytest", *each),) if each else () for each in (now, before))
    return result(
        task=task(checks=(CHECK,)),
        changes=(change(edits_tests=edits_tests),),
        checks=(CheckResult(CHECK, 0, "", 1, tests, base, base_passed),),
        runners=(RunnerFacts(CHECK, *starts),) if starts else (),
    )


CASES = {
    "verified": {
        "as many": counted((3, 1), (3, 1)),
        "more": counted((4, 0), (3, 1)),
        "the base does not collect": counted((3, 0), (0, 0), base_passed=False),
        "the base gives no report": counted((3, 0), None, base_passed=False),
        "a script only names a runner": counted(None, None, starts=("pytest", False)),
        "no report ever ends": counted((3, 0, True), (3, 0, True)),
    },
    "refused": {
        "no report": counted(None, (3, 0), edits_tests=True),
        "no report from a script": counted(None, (0, 0), starts=("pytest", False)),
        "all skipped": counted((0, 3), (3, 0)),
        "all skipped in the tests": counted((0, 3), (3, 0), edits_tests=True),
        "all skipped, on a broken base": counted((0, 3), (0, 0), base_passed=False),
        "one skipped by the code": counted((2, 1), (3, 0)),
        "none found": counted((0, 0), (3, 0)),
        "ended early": counted((2, 0, True), (3, 0), edits_tests=True),
        "ended at once, on a broken base": counted((0, 0, True), None, base_passed=False),
    },
    "held": {
        "a skip that a new test makes up for": counted((3, 1), (3, 0)),
        "one removed": counted((2, 0), (3, 0), edits_tests=True),
        "the last removed": counted((0, 0), (3, 0), edits_tests=True),
        "one marked as skipped": counted((2, 1), (3, 0), edits_tests=True),
        "a case gone with its code": counted((2, 0), (3, 0)),
        "the runner replaced": counted(None, (3, 0), starts=None),
        "never any tests": counted((0, 0), (0, 0)),
        "always all skipped": counted((0, 4), (0, 3)),
        "never a report": counted(None, None),
        "a silent script, on a broken base": counted(
            None, None, base_passed=False, starts=("pytest", False)
        ),
        "ended early, on a broken base": counted((1, 0, True), (0, 0), base_passed=False),
    },
}


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in CASES for name in CASES[kind]])
async def test_ruling(gates, kind, name):
    ruling = await gates.may_complete(CASES[kind][name], [])
    assert not ruling.broken
    found = (ruling.verified, bool(ruling.refusals), bool(ruling.holds))
    assert found == (kind == "verified", kind == "refused", kind == "held")
    assert all(CHECK in reason for reason in (*ruling.refusals, *ruling.holds))


async def test_one_runners_tests_do_not_make_up_for_anothers(gates):
    tests, before = (Tally("pytest", 0, 2), Tally("go", 9)), (Tally("pytest", 2), Tally("go", 1))
    facts = result(checks=(CheckResult("pytest -q", 0, "", 1, tests, before, True),))
    (reason,) = (await gates.may_complete(facts, [])).refusals
    assert "pytest ran 0 of the 2 tests" in reason


async def test_verified_means_some_tests_and_no_fewer(gates):
    chance = random.Random(22)

    def counts():
        return chance.choice([None, *[(chance.randrange(4), chance.randrange(3), False)] * 5])

    for _ in range(300):
        now, before = counts(), counts()
        flags = {name: chance.random() < 0.5 for name in ("base_passed", "edits_tests")}
        ruling = await gates.may_complete(counted(now, before, **flags), [])
        enough = bool(now and now[0] >= max(1, before[0] if before else 0))
        may_hide_a_failure = now and before and now[1] > before[1]
        assert ruling.verified == (enough and not may_hide_a_failure)
        assert ruling.verified != bool(ruling.refusals or ruling.holds)


async def test_a_users_rule_reads_the_counts(gates, rules):
    rule = """deny_complete(_, R, 'Add a test.') :-
        tests_ran(R, Check, Runner, Ran, _), base_tests_ran(R, Check, Runner, Ran, _)."""
    same = await gates.may_complete(counted((3, 0), (3, 0)), rules(rule))
    assert same.refusals == ("Add a test.",)
    assert (await gates.may_complete(counted((4, 0), (3, 0)), rules(rule))).verified
