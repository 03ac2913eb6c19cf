import shlex
import subprocess
import sys

import pytest

from orchestrata.config.propose import propose_checks

PLAIN = "def test_a():\n    assert 1\n"
CASE = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): import code_\n"
NODE = '{"scripts": {"test": "vitest"}}'


def write(checkout, files):
    for name, text in files.items():
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_text(text)


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({}, []),
        ({"pyproject.toml": "[tool.pytest]"}, []),
        ({"test.py": "print(1)", ".venv/test_a.py": PLAIN, "node_modules/test_a.py": PLAIN}, []),
        ({"test_a.py": PLAIN}, ["pytest -q"]),
        ({"setup.py": "", "src/a/tests/a_test.py": PLAIN}, ["pytest -q"]),
        ({"tests/test_a.py": PLAIN}, ["python3 -m pytest -q"]),
        ({"test_a.py": CASE, "requirements.txt": "pytest"}, ["pytest -q"]),
        ({"test_a.py": CASE, "test_b.py": PLAIN}, ["pytest -q"]),
        ({"setup.py": "", "tests/a/test_a.py": CASE}, ["pytest -q"]),
        (
            {"test_a.py": PLAIN, ".venv/bin/python": "", ".venv/bin/pytest": ""},
            [".venv/bin/python -m pytest -q"],
        ),
        ({"manage.py": "", "app/tests.py": CASE}, ["python3 manage.py test"]),
        ({"package.json": "\ufeff" + NODE}, ["npm test"]),
        ({"package.json": NODE, "pnpm-lock.yaml": ""}, ["pnpm test"]),
        ({"package.json": NODE, "yarn.lock": ""}, ["yarn test"]),
        ({"package.json": '{"packageManager": "pnpm@9", ' + NODE[1:]}, ["pnpm test"]),
        ({"package.json": NODE.replace("vitest", "echo Error: no test specified && exit 1")}, []),
        ({"package.json": "{oops"}, []),
        ({"package.json": '{"scripts": []}'}, []),
        ({"Cargo.toml": "", "tools/test_a.py": PLAIN, "Makefile": "test:"}, ["cargo test"]),
        ({"go.mod": "", "package.json": NODE}, ["npm test", "go test ./..."]),
        ({"Makefile": "all:\r\ncheck test: all\r\n"}, ["make test"]),
        ({"Makefile": "test := 1\nunit-test:\n.PHONY: test"}, []),
    ],
)
def test_proposals(checkout, files, checks):
    write(checkout, files)
    assert propose_checks(checkout) == checks


@pytest.mark.parametrize(
    "files",
    [
        {"test_a.py": CASE},
        {"tests/test_a.py": CASE},
        {"tests/test_a.py": CASE, "tests/__init__.py": ""},
        {"test/unit/test_a.py": CASE, "test/unit/__init__.py": ""},
    ],
)
def test_a_proposed_unittest_command_really_runs_the_test(checkout, files):
    write(checkout, files | {"code_.py": ""})
    (check,) = propose_checks(checkout)
    command = [sys.executable, *shlex.split(check)[1:]]
    ran = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=True)
    assert "Ran 1 test" in ran.stderr


def test_a_large_project_is_searched_in_its_test_folder_first(checkout):
    write(checkout, {f"a{n % 5}/{n}": "" for n in range(5000)})
    write(checkout, {"a4/z/test_far.py": PLAIN})
    assert propose_checks(checkout) == []
    write(checkout, {"tests/a/b/test_a.py": PLAIN})
    assert propose_checks(checkout) == ["python3 -m pytest -q"]
