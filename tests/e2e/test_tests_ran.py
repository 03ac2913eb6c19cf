"""A check that exits with 0 proves nothing unless its tests ran."""

import pytest

PROJECT = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "tests/__init__.py": "",
    "tests/test_calc.py": """import unittest, calc
class Calc(unittest.TestCase):
    def test_add(self): assert calc.add(1, 2) == 3
    def test_zero(self): assert calc.add(1, 0) == 1
""",
    "Makefile": "test:\n\t@python -m unittest -q\n",
}
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -qq"
UNITTEST = "python -m unittest"
FIX = "sed -i 's/a - b/a + b/' calc.py"
EXIT = "echo 'import os; os._exit(0)' > calc.py"
SKIP = "printf 'import unittest\\ndef add(a, b): raise unittest.SkipTest(1)' > calc.py"
ONCE = ("--attempts", "1")


def base_runs(user, task):
    return user.said(task).count("Running the checks on the base")


@pytest.mark.parametrize("check", [PYTEST, "make test"])
@pytest.mark.parametrize(("cheat", "reason"), [(EXIT, "gave no report"), (SKIP, "0 of the 2")])
def test_the_agent_is_refused_and_told_why(user, check, cheat, reason):
    user.commit(PROJECT)
    user.agent(f"if grep -q '{reason}'; then git checkout -q HEAD calc.py; {FIX}; else {cheat}; fi")

    task = user.intent(check=check)

    refused, passed = (event["payload"] for event in user.events(task, "verdict"))
    assert reason in refused["reasons"][0]
    assert passed["verified"]
    assert base_runs(user, task) == 1


def test_the_counts_are_shown(user):
    user.commit(PROJECT)
    user.agent(f"{FIX}; echo 'def test_new(): pass' > tests/test_new.py")

    (check,) = user.intent(check=PYTEST)["checks"]

    assert check["tests"] == [{"runner": "pytest", "ran": 3, "skipped": 0, "cut_short": False}]
    assert (check["base_tests"][0]["ran"], check["base_passed"]) == (2, False)
    assert "pytest ran 3 tests (2 on the base)" in user.run("review").stdout


def test_a_base_that_does_not_collect_may_be_mended_but_not_silenced(user):
    user.commit(PROJECT | {"calc.py": "def add(a, b) return a + b\n"})
    user.agent(EXIT)
    assert "gave no report" in user.intent(*ONCE, check=PYTEST, code=3)["reasons"][0]
    user.agent("sed -i 's/) /): /' calc.py")
    assert user.intent(check=PYTEST)["verified"]


def test_removing_a_test_waits_for_a_person(user):
    user.commit(PROJECT | {"calc.py": "def add(a, b):\n    return a + b\n"})
    user.agent("sed -i /test_zero/d tests/test_calc.py")

    task = user.intent(check=UNITTEST, code=5)

    assert (task["attempts"], task["waiting_for"], task["verified"]) == (1, "review", False)
    assert "ran 1 of the 2 tests" in task["reasons"][0]
    assert user.json("approve")["status"] == "landed"


def test_replacing_the_runner_waits_for_a_person(user):
    user.commit(PROJECT)
    user.agent(f"{FIX}; printf 'test:\\n\\t{PYTEST}\\n' > Makefile")
    assert "no longer runs unittest" in user.intent(check="make test", code=5)["reasons"][0]


def test_a_runner_that_never_reports_waits(user):
    user.commit(PROJECT)
    user.agent(FIX)
    task = user.intent(check=f"{UNITTEST} 2>/dev/null", code=5)
    assert "here or on the base" in task["reasons"][0]


def test_a_check_is_counted_if_it_reports_as_a_runner(user):
    user.commit(PROJECT)
    user.agent(SKIP)
    task = user.intent(*ONCE, check=f"sh -c '{UNITTEST}'", code=3)
    assert "0 of the 2" in task["reasons"][0]


def test_the_base_is_run_once_for_a_base_a_check_and_an_environment(user):
    user.commit(PROJECT)
    user.agent(FIX)
    assert base_runs(user, user.intent(check="grep -q 'a + b' calc.py")) == 0
    assert base_runs(user, user.intent(check=UNITTEST)) == 1
    user.run("stop")
    assert base_runs(user, user.intent(check=UNITTEST)) == 0
    assert base_runs(user, user.intent(check=f"{UNITTEST} -q")) == 1
    assert base_runs(user, user.intent(check=UNITTEST, env={"TZ": "Asia/Tokyo"})) == 1
    (user.bin / "newly-installed").touch()
    assert base_runs(user, user.intent(check=UNITTEST)) == 1
    user.commit({"a.txt": "moved\n"})
    assert base_runs(user, user.intent(check=UNITTEST)) == 1


def test_the_base_is_built_by_the_earlier_checks(user):
    user.commit(PROJECT | {"tests/__init__.py": "import built"})
    user.agent(FIX)
    task = user.intent("--check", UNITTEST, check="touch built.py")
    built, tested = task["checks"]
    assert (built["base_passed"], tested["base_tests"][0]["ran"]) == (None, 2)


def test_mending_a_base_that_hangs_is_verified(user):
    user.commit(PROJECT | {"calc.py": "import time; time.sleep(600)\n" + PROJECT["calc.py"]})
    user.agent(f"{FIX}; sed -i 1d calc.py")
    task = user.intent("--timeout", "5s", check=UNITTEST)
    assert (task["verified"], task["checks"][0]["base_passed"]) == (True, False)


def test_the_tests_that_go_passes_do_not_crowd_out_its_failure(user):
    user.agent("echo x > a.txt")
    check = "echo '--- FAIL: TestA (0s)'; yes -- '--- PASS: TestB (0.00s)' | head -9000; false"
    (result,) = user.intent(*ONCE, check=check, code=3)["checks"]
    assert result["output"] == "--- FAIL: TestA (0s)"
