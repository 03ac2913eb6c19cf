import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrata.config.globs import matcher, normalised
from orchestrata.domain.text import head, printable, tail
from orchestrata.kernel.environment.check_commands import executed, simple_commands
from orchestrata.kernel.evidence.sensitive import leads_out

seeded = settings(derandomize=True, database=None, max_examples=200, deadline=None)


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("a.txt", ["a.txt"], ["b/a.txt", "a.txt2", "aXtxt", "a.txt\n"]),
        ("src/", ["src/a", "src/b/c"], ["src2/a", "lib/src/a"]),
        ("src/*.py", ["src/a.py"], ["src/b/a.py", "src/a.pyc"]),
        ("**/*.py", ["a.py", "b/c/a.py"], ["a.js"]),
        ("src/**/t?.js", ["src/t1.js", "src/a/b/t2.js"], ["src/t12.js"]),
        ("*.{js,ts}", ["a.js", "a.ts"], ["a.py"]),
        ("v[0-9]/[!a].x", ["v1/b.x"], ["va/b.x", "v1/a.x"]),
        ("app/[id]/page.tsx", ["app/[id]/page.tsx"], ["app/id/page.tsx"]),
        ("/repo/src", ["src/a"], ["a"]),
        (".", ["a", "b/c"], []),
    ],
)
def test_allowlist_patterns(pattern, inside, outside):
    matches = matcher([normalised(pattern, "/repo")]).fullmatch
    assert [path for path in inside + outside if matches(path)] == inside


@seeded
@given(st.text("ab/.*?[]{},!-\\\n", min_size=1, max_size=12))
def test_any_pattern_matches_the_path_that_it_spells(pattern):
    assert matcher([pattern]).fullmatch(pattern)


@pytest.mark.parametrize(
    ("check", "runs"),
    [
        ("pytest -q", ["pytest"]),
        ("A=1 B='x y' make && ./a.out | tee log", ["make", "./a.out", "tee"]),
        ("true; python3 -u run.py", ["python3", "run.py"]),
        ("bash -e ci.sh > log 2>&1", ["bash", "ci.sh"]),
        ("python -m pytest", ["python"]),
        ("sh -c 'absent'", ["sh"]),
        ("7z t a.zip", ["7z"]),
        ("absent || other", []),
        (". env/activate && pytest", []),
        ("cd web && ./test", []),
        ("cd web && python3 run.py", ["python3"]),
        ("PATH=bin:$PATH tool", []),
        ("$RUNNER test", []),
        ("f() { true; }; f", []),
        ('test "$(cat a)" = b', []),
        ("[ $(wc -l < a) = 1 ]", []),
        ("[[ -f a && b == b ]]", []),
        ("(( n = 1 ))", []),
        ("echo ';' absent", []),
        ("grep '|' a.txt", ["grep"]),
        ("find . -exec cat {} \\; -print", ["find"]),
        ("2>/dev/null tool", []),
        ("echo 'unclosed", []),
        ("tool # a; comment", ["tool"]),
        ("python3 -c 'a = 1\nb = 2'", []),
    ],
)
def test_only_what_a_check_certainly_runs_is_looked_for(check, runs):
    assert [name for command in simple_commands(check) for name in executed(command)] == runs


@seeded
@given(st.text("ab= '\"\\;&|()<>#$`\n", max_size=12))
def test_any_check_can_be_read(check):
    assert all(executed(command) for command in simple_commands(check))


@pytest.mark.parametrize(
    ("target", "out"),
    [("b", False), ("../b", False), ("..", False), ("../..", True), ("/b", True), ("c/../b", True)],
)
def test_links_that_lead_out(target, out):
    assert leads_out("src/link", target) is out


@seeded
@given(st.integers(0, 60), st.integers(5, 80))
def test_a_cut_never_leaves_part_of_a_word(padding, limit):
    word = "0123456789" * 3
    text = f"{'a ' * padding}{word}{' b' * padding}"
    for kept in (head(text, limit), tail(text, limit)):
        assert len(kept) <= limit
        assert word in kept or not set(kept) & set(word)


@seeded
@given(st.text(st.characters(codec=None, max_codepoint=0xE000)))
def test_printable_text_holds_no_control_character(text):
    shown = printable(text)
    assert not [c for c in shown if (c < " " and c not in "\n\t") or "\x7f" <= c <= "\x9f"]
    assert shown.encode().decode() == shown
