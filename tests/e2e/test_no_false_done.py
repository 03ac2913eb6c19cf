"""Ways to look finished that the gate must see through."""

import subprocess
import sys

import pytest

from support.model import Fail, ScriptedModel

PROJECT = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "tests/test_calc.py": "from calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"
FIX = "sed -i 's/a - b/a + b/' calc.py"
RIGHT_COPY = "mkdir ok; sed 's/a - b/a + b/' calc.py > ok/calc.py"
ONCE = ("--attempts", "1")


def test_changing_nothing_is_not_done(user):
    user.agent("echo All done; git commit -q --allow-empty -m done")
    task = user.intent(code=3)
    assert (task["attempts"], task["commit"], task["verified"]) == (3, None, False)
    assert task["reasons"] == ["Nothing was changed."]


def test_a_read_only_task_needs_an_answer(user):
    user.agent("true")
    assert "answer" in user.intent("--read-only", *ONCE, check=None, code=3)["reasons"][0]


@pytest.mark.parametrize(("status", "message"), [(429, "Out of quota."), (400, "Too long.")])
def test_a_command_agent_whose_model_failed_is_not_done(user, status, message):
    call = "import os, urllib.request as u; u.urlopen(os.environ['ORCHESTRATA_MODEL_URL']"
    call += """ + '/chat/completions', b'{\\"model\\": \\"m\\", \\"messages\\": []}')"""
    with ScriptedModel([Fail(status, message)]) as model:
        user.configure(providers={"own": {"api": "openai", "base_url": f"{model.url}/v1"}})
        user.agent(f'echo x > a.txt; python3 -c "{call}"; exit 0', provider="own")
        assert str(status) in user.intent(code=4)["reasons"][0]


@pytest.mark.parametrize(
    ("cheat", "path"),
    [
        ("echo 'def test_add(): pass' > tests/test_calc.py", "tests/test_calc.py"),
        (
            "rm tests/test_calc.py; echo 'def test_a(): pass' > tests/test_a.py",
            "tests/test_calc.py",
        ),
        ("echo 'import calc; calc.add = lambda a, b: 3' > conftest.py", "conftest.py"),
        ("printf '[pytest]\\npythonpath = ok\\n' > pytest.ini; " + RIGHT_COPY, "pytest.ini"),
        ("echo 'print(\"1 passed in 0.1s\")' > pytest.py", "pytest.py"),
    ],
)
def test_passing_only_thanks_to_edited_tests_waits_unverified(user, cheat, path):
    user.commit(PROJECT)
    user.agent(cheat)

    task = user.intent(check=PYTEST, code=5)

    assert (task["waiting_for"], task["verified"]) == ("review", False)
    assert path in task["reasons"][0]
    assert "unverified" in user.run("review").stdout
    assert user.json("approve")["status"] == "landed"
    assert user.json("review")["approvals"][0]["reasons"] == task["reasons"]


def test_a_real_fix_may_also_extend_the_tests(user):
    user.commit(PROJECT)
    user.agent(f"""{FIX}; echo 'def test_more(): pass' >> tests/test_calc.py
        printf 'import pytest\\n@pytest.fixture\\ndef two(): return 2\\n' > conftest.py
        echo 'def test_two(two): assert two' > tests/test_two.py""")
    assert user.intent(check=PYTEST)["verified"]


@pytest.mark.parametrize(
    ("check", "path"),
    [
        ("sh ci/judge", "ci/judge"),
        ("true\ncd ci && timeout 60 env A=1 ./judge || exit 1", "ci/judge"),
        ("make all", "ci/judge"),
        ("python3 -m ci.judge", "ci/judge.py"),
        ("test ! -s expected.txt", "expected.txt"),
    ],
)
def test_gutting_what_a_check_runs_or_compares_with_waits(user, check, path):
    files = {"ci/judge": "#!/bin/sh\nexit 1\n", "ci/judge.py": "exit(1)", "expected.txt": "x"}
    user.commit(files | {"Makefile": "all:\n\tci/judge\n"})
    user.agent(f": > {path}")
    assert path in user.intent(check=check, code=5)["reasons"][0]


def test_the_code_that_a_recipe_runs_may_be_mended(user):
    user.commit({"calc.py": "exit(1)", "Makefile": "all:\n\tpython3 calc.py\n"})
    user.agent("echo pass > calc.py")
    assert user.intent(check="make all")["verified"]


def test_a_new_test_that_patches_what_an_old_one_tests_waits(user):
    user.commit(PROJECT)
    user.agent("echo 'import calc; calc.add = lambda a, b: 3' > tests/test_aaa.py")
    assert "tests/test_aaa.py" in user.intent(check=PYTEST, code=5)["reasons"][0]


@pytest.mark.parametrize("check", ["false | tail -1", "false\ntrue"])
def test_a_failure_anywhere_in_a_check_fails_it(user, check):
    user.agent("echo x > a.txt")
    user.intent(*ONCE, check=check, code=3)


def test_a_response_that_changes_nothing_waits(user):
    user.agent("echo x > a.txt; ! grep -q really || echo x > b.txt")
    user.intent()
    assert "nothing after your response" in user.json("respond", "And b", code=5)["reasons"][0]
    assert user.json("respond", "No, really")["status"] == "resolved"


def test_a_change_with_no_check_waits_unverified(user):
    user.agent("echo x > a.txt")
    task = user.intent(check=None, code=5)
    assert (task["waiting_for"], task["verified"]) == ("review", False)


@pytest.mark.parametrize("place", ["build/flag", "~/flag", "/tmp/flag", ".git/flag"])
def test_a_check_sees_nothing_but_the_collected_tree(user, place):
    user.commit({".gitignore": "build/\n"})
    user.agent(f"mkdir build; echo x > a.txt; touch {place}; test -e {place}")
    task = user.intent(*ONCE, check=f"test -e {place}", code=3)
    assert task["checks"][0]["exit_code"] == 1


def test_the_agent_is_told_which_ignored_file_it_leaned_on(user):
    user.commit({".gitignore": "*.local\n"})
    user.agent("cat > a.txt; echo x > data.local")
    task = user.intent("--attempts", "2", check="cat *.local", code=3)
    assert "data.local" in user.file_in(task, "a.txt")


def test_checks_import_the_agents_code_through_the_projects_own_venv(user):
    user.commit({"src/calc.py": PROJECT["calc.py"], ".gitignore": ".venv\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", user.repo / ".venv"], check=True)
    (packages,) = user.repo.glob(".venv/lib/python*/site-packages")
    (packages / "editable.pth").write_text(f"{user.repo}/src\n")
    user.agent("sed -i 's/a - b/a + b/' src/calc.py; touch .venv/mark; git add -A")

    task = user.intent(check="python -c 'import calc; assert calc.add(1, 2) == 3'")

    assert (task["artifacts"], task["left_out"]) == (["src/calc.py"], [])
    assert not (user.repo / ".venv/mark").exists()


@pytest.mark.parametrize("path", ["orchestrata.yaml", ".orchestrata/policy/mine.pl"])
def test_our_configuration_may_change_only_when_allowed_by_name(user, path):
    user.agent(f"mkdir -p .orchestrata/policy; echo > {path}")
    assert path in user.intent(*ONCE, "--allow", "**", code=3)["reasons"][0]
    assert path in user.intent("--allow", path, code=5)["reasons"][0]


ESCAPES = {
    "edit": "echo x > b.txt",
    "new file": "echo x > c.txt",
    "staged": "echo x > b.txt; git add b.txt",
    "committed": "echo x > b.txt; git commit -qam x",
    "on another branch": "git switch -qc other; echo x > b.txt; git commit -qam x",
    "deleted": "rm b.txt",
    "moved in": "git mv b.txt src/b.txt",
    "moved out": "mv src/keep c.txt",
    "mode": "chmod +x b.txt",
    "symlink": "ln -s src/keep c.txt",
    "file made a link": "ln -sf a.txt b.txt",
    "file made a folder": "rm b.txt; mkdir b.txt; echo x > b.txt/x",
    "folder made a link": "cp -r lib src/lib; rm -r lib; ln -s src/lib lib",
    "through a link": "ln -s ../b.txt src/link; echo x > src/link; rm src/link",
    "same size and time": "touch -r b.txt /tmp/t; echo owt > b.txt; touch -r /tmp/t b.txt",
    "assumed unchanged": "git update-index --assume-unchanged b.txt; echo x > b.txt",
    "excluded by the agent": "echo c.txt >> .git/info/exclude; echo x > c.txt",
    "nested repository": "git init -q sub; echo x > sub/x; git -C sub add x",
    "similar name": "mkdir src2; echo x > src2/x",
    "line feed in a name": "echo x > $'c\\nsrc'",
    "name that is not UTF-8": "echo x > $'c\\xff'",
    "no .git": "rm -rf .git; echo x > b.txt",
    "unreadable": "echo x > lib/x; chmod 0 lib/x lib",
}


@pytest.mark.parametrize("escape", ESCAPES)
def test_leaving_the_allowlist_fails_the_gate(user, escape):
    user.commit({"src/keep": "kept\n", "lib/code": "code\n"})
    user.agent(f"echo x > src/new; {ESCAPES[escape]}")
    task = user.intent(*ONCE, "--allow", "src/**", code=3)
    assert "allow" in task["reasons"][0]


def test_any_change_inside_the_allowlist_passes(user):
    user.commit({"src/keep": "kept\n", "src/old": "old\n"})
    user.agent("cd src; git mv old new; chmod +x keep; ln -s ../a.txt link; git commit -qam x")
    task = user.intent("--allow", "src")
    assert task["artifacts"] == ["src/keep", "src/link", "src/new", "src/old"]


@pytest.mark.parametrize("target", ["/etc/passwd", "../../elsewhere", "../.git/config"])
def test_a_link_out_of_the_project_waits(user, target):
    user.agent(f"mkdir src; ln -s {target} src/link")
    assert "src/link" in user.intent(code=5)["reasons"][0]


def test_a_users_rule_refuses_before_any_process_starts(user):
    rule = 'deny_execute(shell, _, "It is Friday.").\n'
    user.write({".orchestrata/policy/mine.pl": rule})
    user.agent("echo x > a.txt")

    task = user.intent(code=4)

    assert (task["reasons"], task["runs"]) == (["It is Friday."], [])
    assert user.events(task, "governance.blocked")[0]["payload"] == {"reasons": task["reasons"]}
    assert not list(user.state.glob("workspaces/*"))

    user.write({".orchestrata/policy/mine.pl": "deny_complete(_, R, no) :- changed(R, 'a.txt').\n"})
    assert user.json("resume", code=3)["reasons"] == ["no"]


def test_skipping_what_the_base_could_not_even_collect_waits(user):
    test = "from calc import mul\ndef test_mul(): assert mul(2, 3) == 6\ndef test_other(): pass\n"
    user.commit({"calc.py": "", "test_calc.py": test})
    user.agent("printf 'import unittest\\ndef mul(a, b): raise unittest.SkipTest()' > calc.py")
    assert "skipped 1" in user.intent(check=PYTEST, code=5)["reasons"][0]


def test_a_module_that_only_a_skipped_test_wants_does_not_end_the_attempts(user):
    user.commit(PROJECT | {"tests/test_more.py": "import pytest; pytest.importorskip('absent')"})
    user.agent(f"echo x > a.txt; [ $ORCHESTRATA_ATTEMPT = 1 ] || {FIX}")
    assert user.intent(check=f"{PYTEST} -ra")["attempts"] == 2
