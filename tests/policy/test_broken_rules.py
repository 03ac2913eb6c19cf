import subprocess
from pathlib import Path

import pytest
from policy.samples import change, result, task

import orchestrata.policy
from orchestrata.policy.facts import Ruling
from orchestrata.policy.gates import Gates

HELPERS = """\
spin :- spin.  stubborn :- catch(spin, _, true), stubborn.
swell(Atom) :- atom_concat(Atom, Atom, Twice), swell(Twice).
"""


async def assert_broken(gates, files, problem, line=3):
    ruling = await gates.may_execute(task(), files)
    (reason,) = ruling.refusals
    assert ruling.broken
    assert f"{files[0]}, line {line}," in reason
    assert problem in reason
    assert await gates.may_complete(result(), []) == Ruling(verified=True)


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("a b", "does not parse"),
        ("X = 'unclosed", "does not parse"),
        ("chnaged(R, X)", "chnaged/2, which is unknown"),
        ("fail, changed(R)", "changed/1, which is unknown"),
        ("throw(oops)", "threw oops"),
        ("X is a + 1", "threw type_error"),
        ("catch(throw(a), b, true)", "threw a"),
        ("spin", "did not finish."),
        ("deny_complete(_, R, X)", "did not finish."),
        ("catch(spin, _, fail)", "did not finish."),
        ("stubborn", "did not finish."),
        ("length(X, 1000000000)", "ran out of memory"),
        ("catch(length(X, 1000000000), _, fail)", "ran out of memory"),
        ("swell(a)", "memory"),
        ("sleep(60)", "unsafe"),
        ("halt", "unsafe"),
        ("assertz(seen)", "unsafe"),
        ("nb_setval(seen, 1)", "unsafe"),
        ("set_prolog_flag(occurs_check, error)", "unsafe"),
        ('writeln(\'["ruling",[],[],"verified"]\')', "unsafe"),
    ],
)
async def test_a_broken_completion_rule_is_found_before_execution(gates, rules, body, problem):
    await assert_broken(gates, rules(f"{HELPERS}deny_complete(_, R, X) :- {body}."), problem)


@pytest.mark.parametrize(
    ("clause", "problem"),
    [
        ("may_complete(_, ruling([], [], verified)).", "may_complete/2, which is built in"),
        ("check_exit(_, _, 0).", "check_exit/3, which is built in"),
        ("member(_, _).", "member/2, which is built in"),
        ("shell(_, _).", "shell/2, which is built in"),
        ("vocabulary:read_only(_).", "not a plain clause"),
        ("a --> b.", "not a plain clause"),
        ("42.", "not a plain clause"),
        ("X.", "not a plain clause"),
        ("deny_complet(_, _, no).", "deny_complet/3, which no gate asks"),
        ("deny_execute(_, no).", "deny_execute/2, which no gate asks"),
        (":- use_module('/tmp/other').", "directive"),
    ],
)
async def test_clauses_that_cannot_be_added(gates, rules, clause, problem):
    await assert_broken(gates, rules(HELPERS + clause), problem)


@pytest.mark.parametrize(
    "clause",
    [
        ":- TOUCH.",
        ":- initialization(TOUCH).",
        "?- TOUCH.",
        "term_expansion(_, _) :- TOUCH.",
        "DENY TOUCH.",
        "DENY system:TOUCH.",
        "DENY G = TOUCH, G.",
        "DENY G = TOUCH, call(call, G).",
        "DENY G = TOUCH, setof(x, _^G, _).",
        "DENY maplist(call, [TOUCH]).",
        "DENY maplist([_]>>TOUCH, [a]).",
        "DENY maplist([]>>call, [TOUCH]).",
        "DENY catch(throw(a), _, TOUCH).",
        "DENY \\+ \\+ ( fail ; true -> TOUCH ).",
        "DENY ( fail | TOUCH ).",
        "DENY aggregate_all(count, TOUCH, _).",
        "DENY format(atom(_), '~@', [TOUCH]).",
        "DENY format(atom(_), '~1@', [TOUCH]).",
        "DENY F = '~@', format(atom(_), F, [TOUCH]).",
        "DENY print_message(error, format('~@', [TOUCH])).",
    ],
)
async def test_a_rule_cannot_touch_the_host(gates, rules, tmp_path, clause):
    marker = tmp_path / "marker"
    clause = clause.replace("DENY", "deny_execute(_, _, no) :-")
    files = rules(clause.replace("TOUCH", f"open('{marker}', write, _)"))
    ruling = await gates.may_execute(task(), files)
    assert not marker.exists()
    assert ruling.broken


def test_library_sandbox_also_holds_every_pure_predicate_safe():
    # wildcard_match/2 only compares two texts, but that library does not list it.
    goal = """
        forall(( safe:pure(All), member(Name/Arity, All), functor(Goal, Name, Arity),
                 \\+ catch(safe_goal(Goal), _, fail) ),
               writeln(Name/Arity))
    """
    safe = Path(orchestrata.policy.__file__).with_name("prolog") / "safe.pl"
    command = ["swipl", "-f", "none", "-g", "use_module(library(sandbox))", "-g", goal]
    output = subprocess.check_output([*command, "-t", "halt", safe], text=True)
    assert set(output.split()) <= {"wildcard_match/2"}


async def test_a_rule_that_breaks_only_on_the_real_result_refuses_it(gates, rules):
    files = rules(f"{HELPERS}deny_complete(_, R, no) :- changed(R, 'b.txt'), spin.")
    assert await gates.may_execute(task(), files) == Ruling()
    ruling = await gates.may_complete(result(changes=(change("b.txt"),)), files)
    assert (ruling.broken, ruling.verified) == (True, False)


async def test_the_deadline_ends_arithmetic_that_no_other_limit_sees(rules):
    gates = Gates("swipl", deadline_seconds=1)
    slow = "between(1, inf, N), 7 ** (10 ** 7 + N) < 0"
    await assert_broken(gates, rules(f"\n\ndeny_execute(_, _, no) :- {slow}."), "within 1 seconds")
    await gates.close()


async def test_a_file_in_another_encoding_is_named(gates, rules):
    await assert_broken(gates, rules("\n\n% café".encode("latin-1")), "UTF-8")


async def test_an_unreadable_file_is_never_skipped(gates, rules, tmp_path):
    rules("")
    (tmp_path / "policy" / "gone.pl").symlink_to("nowhere")
    ruling = await gates.may_execute(task(), rules(""))
    assert ruling.broken
    assert "gone.pl cannot be read" in ruling.refusals[0]
