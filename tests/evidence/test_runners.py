"""Telling which test runners a check starts."""

import json

import pytest

from orchestrata.kernel.evidence.runners import Recipes
from orchestrata.workspace.repository import Repository
from support.user import User

SCRIPTS = {
    "test": "npm run lint && npm run unit",
    "unit": "NODE_ENV=test vitest run",
    "lint": "eslint test",
    "loop": "npm run loop",
}
MAKEFILE = """\
PYTHON ?= .venv/bin/python
RUN := $(PYTHON) -m \\
    pytest
.PHONY: all test lint
all: lint test  # everything
lint:
\truff check test

test unit: lint
\t# go test comes later
\t@$(RUN) -q
rust: ; $(MAKE) inner
inner:
\tcargo +stable test
"""
PROJECT = {
    "package.json": json.dumps({"scripts": SCRIPTS}),
    "web/package.json": json.dumps({"scripts": {"spec": "jest"}}),
    "broken/package.json": "{",
    "Makefile": MAKEFILE,
    "tox.ini": "[testenv]\ncommands = pytest {posargs}\n",
    "ci.sh": "#!/bin/sh\ngo test ./...\n",
    "own.py": "import unittest\nunittest.main()\n",
    "mocks.py": "from unittest import mock\nimport unittest.mock\n",
}


@pytest.fixture(scope="module")
def recipes(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("runners"))
    commit = user.commit(PROJECT)
    return Recipes(Repository.find(user.repo, user.env), commit)


SURELY = {
    "pytest": [
        *("pytest -qq", ".venv/bin/pytest", "python3.12 -X dev -m pytest", "cd api && pytest"),
        *("uv run --extra dev pytest", "CI=1 timeout 60 poetry run python -m pytest | tail"),
        *("coverage run -m pytest", "ruff check . && pytest -k 'a or b'"),
        *("make", "make test", "make -j 2 unit"),
    ],
    "unittest": ["python -m unittest discover", "python manage.py test", "./manage.py test"],
    "jest": ["npx jest", "pnpm exec jest --ci", "yarn jest", "node_modules/.bin/jest"],
    "vitest": ["npm test", "npm t", "npm run unit -- --silent", "pnpm test", "yarn unit"],
    "cargo": ["cargo test -q", "make rust"],
    "go": ["go test ./...", "go vet ./... && go test -race ./..."],
}
PERHAPS = {
    "pytest": ["tox -e py", "uv run tox"],
    "unittest": ["python own.py"],
    "jest": ["cd web && npm run spec", "pnpm -r spec", "turbo run spec"],
    "go": ["./ci.sh", "bash ci.sh quick"],
}


@pytest.mark.parametrize(
    ("check", "runner", "surely"),
    [
        (check, runner, table is SURELY)
        for table in (SURELY, PERHAPS)
        for runner, checks in table.items()
        for check in checks
    ],
)
def test_a_check_that_starts_a_runner(recipes, check, runner, surely):
    assert recipes.runners(check) == {runner: surely}


@pytest.mark.parametrize(
    "check",
    [
        *("true", "grep -q pytest tox.ini", "test -f jest.config.js", "echo 'a; pytest'"),
        *("python -c 'import pytest'", "python -c pytest", "pytest --version", "pytest --co -q"),
        *("cargo test --no-run", "cargo build", "go test -c", "go vet ./...", "python mocks.py"),
        *("make lint", "make absent", "npm run lint", "npm run loop", "npm install jest", "./gone"),
        *("pip install pytest", "FOO=1", "it's", "time " * 500),
    ],
    ids=lambda check: check[:30],
)
def test_a_check_that_starts_none(recipes, check):
    assert recipes.runners(check) == {}
