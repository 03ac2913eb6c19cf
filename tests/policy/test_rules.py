import re
from pathlib import Path

import pytest
from policy.samples import change, ran, result, task

from orchestrata.domain.records import Criterion
from orchestrata.policy.facts import Ruling
from orchestrata.policy.gates import rule_files

GUIDE = Path(__file__).parents[2] / "docs" / "rules.md"


async def test_the_documented_examples(gates, rules):
    files = rules("\n".join(re.findall(r"```prolog\n(.*?)```", GUIDE.read_text(), re.S)))

    async def refusals(*changes):
        return (await gates.may_complete(result(changes=changes), files)).refusals

    assert await gates.may_execute(task(labels=("security",)), files) == Ruling()
    assert await gates.may_execute(task(labels=("security",), agent="qa"), files) == Ruling(
        refusals=("Only claude may take security tasks.",)
    )
    assert await refusals(change("migrations/2.sql", action="added")) == ()
    assert await refusals(change("migrations/1.sql")) == (
        "Add a new migration and leave migrations/1.sql as it was.",
    )
    assert await refusals(change("src/a.py"), change("tests/unit/test_a.py")) == ()
    assert await refusals(change("src/a.py")) == ("A change to src/ needs a change to a test.",)


@pytest.mark.parametrize(
    ("goal", "reason"),
    [
        (
            "task_text(R, X), mentions(R, 'DATE parser'), \\+ mentions(R, zone)",
            "Fix the Date parser",
        ),
        ("project(R, P), harness(R, H), model(R, M), X = [A, P, H, M]", "[qa, dates, codex, m-1]"),
        ("agent(R, A), attempt(R, N), change_count(R, C), X is N + C", "4"),
        ("allowlist(R, X), check(R, 'pytest -q'), \\+ read_only(R)", "**"),
        ("check_passed(R, X), \\+ check_failed(R, _), answer(R, 'Done.')", "pytest -q"),
        ("criterion(R, X, met), child(R, tsk_2, landed)", "Fast"),
        ("changed(R, X, deleted), under(X, 'src/'), under(X, src), \\+ under(X, sr)", "src/é.py"),
        ("changed(R, X), matches(X, '*.{txt,md}')", "a.txt"),
        ('changed(R, "a.txt"), X = "strings are atoms"', "strings are atoms"),
        ('changed(R, P), split_string(P, "/", "", ["src", X])', "é.py"),
        ('string_upper("é", U), string_concat(U, "!", S), atom_string(X, S), X == "É!"', "É!"),
        ('format(string(X), "~d of ~a", [1, b]), X == "1 of b"', "1 of b"),
        ("aggregate_all(count, changed(R, _), N), X = too_many(N, _)", "too_many(2, A)"),
        ("setof(P, K^changed(R, P, K), Ps), maplist([P1, N]>>atom_length(P1, N), Ps, X)", "[5, 8]"),
        ("catch(_ is a + 1, error(type_error(X, _), _), true)", "evaluable"),
    ],
)
async def test_vocabulary(gates, rules, goal, reason):
    facts = result(
        task=task(
            text="Fix the Date parser",
            agent="qa",
            harness="codex",
            model="m-1",
            allow=("**",),
            attempt=2,
        ),
        changes=(change(), change("src/é.py", action="deleted")),
        criteria=(Criterion("Fast", "met"),),
        children=(("tsk_2", "landed"),),
    )
    files = rules(f"deny_complete(A, R, X) :- {goal}.")
    assert await gates.may_complete(facts, files) == Ruling(refusals=(reason,))


async def test_a_rule_without_a_reason_is_named_by_its_file(gates, rules):
    files = rules("deny_execute(claude, _, _).")
    ruling = await gates.may_execute(task(), files)
    assert ruling == Ruling(refusals=(f"A rule in {files[0]} refuses this.",))


async def test_rules_add_to_the_built_in_refusals(gates, rules):
    files = rules("deny_complete(_, R, 'Ask for help.') :- check_failed(R, _).")
    ruling = await gates.may_complete(result(checks=(ran(exit_code=None),)), files)
    assert ruling.refusals == ("The check `pytest -q` was stopped at a limit.", "Ask for help.")


async def test_a_denial_of_the_sample_result_does_not_stop_execution(gates, rules):
    assert await gates.may_execute(task(), rules("deny_complete(_, _, never).")) == Ruling()


async def test_an_edit_applies_to_the_next_query(gates, rules):
    for word in ("one", "two", "one"):
        files = rules(f"word({word}). deny_execute(_, _, Word) :- word(Word).")
        assert (await gates.may_execute(task(), files)).refusals == (word,)
    assert await gates.may_execute(task(), []) == Ruling()


async def test_no_fact_outlives_its_query(gates, rules):
    files = rules("deny_execute(_, _, X) :- label(_, X) ; changed(_, X).")
    assert (await gates.may_execute(task(labels=("old",)), files)).refusals == ("old",)
    await gates.may_complete(result(), files)
    assert await gates.may_execute(task(), files) == Ruling()


async def test_files_of_one_folder_share_predicates_but_not_cuts(gates, rules):
    rules("limit(a, 1). deny_execute(_, _, _) :- !, fail. deny_execute(_, _, cut).", "policy/a.pl")
    files = rules("limit(b, 2). deny_execute(_, _, X) :- limit(X, _).", "policy/b.pl")
    assert (await gates.may_execute(task(), files)).refusals == ("a", "b")


async def test_a_folder_cannot_weaken_or_see_another(gates, rules):
    mine = rules("good(qa). deny_execute(A, _, no) :- \\+ good(A).", "user/a.pl")
    theirs = rules("good(claude).", "project/a.pl")
    assert (await gates.may_execute(task(), theirs + mine)).refusals == ("no",)

    nosy = rules("deny_execute(_, _, A) :- good(A).", "other/a.pl")
    assert "good/1, which is unknown" in (await gates.may_execute(task(), nosy)).refusals[0]


@pytest.mark.parametrize(
    "start",
    [
        "\ufeff% café\r\n",
        ":- dynamic frozen/1, thawed/2.\ndeny_execute(_, _, X) :- frozen(X).\n",
        ":- dynamic([deny_execute/3, changed/2]).\n:- multifile deny_execute/3.\n",
        ":- discontiguous deny_execute/3.\n:- use_module(library(lists)).\n",
        ":- module(mine, [deny_execute/3]).\n:- encoding(utf8).\n",
        "deny_list(nobody).\ndeny_execute(A, _, listed) :- deny_list(A).\n",
    ],
)
async def test_habits_are_harmless(gates, rules, start):
    files = rules(start + "deny_execute(_, T, 'Déjà vu.') :-\r\n  attempt(T, 1).")
    assert await gates.may_execute(task(), files) == Ruling(refusals=("Déjà vu.",))


async def test_an_empty_file_refuses_nothing(gates, rules):
    assert await gates.may_complete(result(), rules("")) == Ruling(verified=True)


def test_rule_files_are_sorted_within_each_folder(tmp_path, rules):
    for name in ("z/b.pl", "z/a.pl", "z/.#a.pl", "z/a.pl~", "z/x.cedar", "y/c.pl"):
        rules("", name)
    found = rule_files(tmp_path / "z", tmp_path / "absent", tmp_path / "y")
    assert found == [tmp_path / name for name in ("z/a.pl", "z/b.pl", "y/c.pl")]
